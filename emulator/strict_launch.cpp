#include <algorithm>
#include <cmath>
#include <vector>

#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/launch.h"

namespace emulator {
namespace {

void RunOnAiCores(const Grid& grid, LaunchContext& context, const std::function<void()>& kernel,
                  Site site) {
  const Machine& machine = context.machine;
  const uint32_t blocks = grid.blocks;
  // More blocks than cores would run in waves. No plan asks for that, and it rules out SyncAll.
  CheckField(site, "the number of blocks", blocks, 1, machine.cores);
  GlobalMemory global(context.regions);
  LaunchReport& report = context.report;
  const double launch_us = hardware::kLaunchUs + kChip.launch_us_per_core * (blocks - 1) +
                           (grid.declared_ub_bytes > 0 ? cost::kSimtLaunchUs : 0);
  double slowest_us = 0;
  for (uint32_t index = 0; index < blocks; ++index) {
    Core core(machine, global, index, blocks, grid.declared_ub_bytes);
    block = {index, blocks, nullptr};
    core.pipes().RunScalar(
        std::ceil(static_cast<double>(grid.argument_bytes) / cost::kScalarCacheLineBytes) *
        cost::kScalarCacheMissCycles);
    kernel();
    core.pipes().RunScalar(0);
    core.CheckControlWrites();
    core.CheckNothingLeaked();
    const double finish_us = core.pipes().FinishCycle() / machine.mhz;
    if (finish_us <= slowest_us) continue;
    slowest_us = finish_us;
    report.timeline = core.pipes().Timeline(launch_us, machine.mhz);
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      report.busy_us[pipe] = core.pipes().BusyCycles(static_cast<Pipe>(pipe)) / machine.mhz;
    }
  }
  global.CheckOutputsComplete(site);
  report.bytes_read = global.bytes_read();
  report.bytes_written = global.bytes_written();
  const double memory_us = static_cast<double>(report.bytes_read + report.bytes_written) /
                           (1000.0 * machine.hbm_gb_per_s);
  report.estimated_us = launch_us + std::max(slowest_us, memory_us);
}

// Plain C++ has no instructions to check or time. Its traffic is taken to be its tensors.
void RunOnAiCpu(const Grid& grid, LaunchContext& context, const std::function<void()>& kernel,
                Site site) {
  CheckField(site, "the number of AI CPU blocks", grid.blocks, 1, 1);
  block = {0, 1, nullptr};
  kernel();
  LaunchReport& report = context.report;
  for (const Region& region : context.regions) {
    (region.output ? report.bytes_written : report.bytes_read) += region.payload_bytes;
  }
  report.estimated_us =
      hardware::kLaunchUs + static_cast<double>(report.bytes_read + report.bytes_written) /
                                (1000.0 * context.machine.hbm_gb_per_s);
}

}  // namespace

void Launch(const Grid& grid, void* stream, const std::function<void()>& kernel, Site site) {
  auto& context = *static_cast<LaunchContext*>(stream);
  try {
    (grid.processor == Processor::kAiCore ? RunOnAiCores : RunOnAiCpu)(grid, context, kernel, site);
  } catch (const Refusal& refusal) {
    context.refusal = refusal.what();
  }
}

}  // namespace emulator
