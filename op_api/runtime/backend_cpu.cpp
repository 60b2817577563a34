// Runs kernels on the emulator.
#include <sstream>
#include <vector>

#include "ascops/emulate.h"
#include "emulator/launch_context.h"
#include "emulator/threads.h"
#include "op_api/runtime/backend.h"

namespace ascops {
namespace {

thread_local const Chip* emulated = nullptr;
thread_local std::vector<std::string> checked_launches;

std::string ToJson(const Launch& launch, const emulator::LaunchReport& report) {
  std::ostringstream json;
  json.imbue(std::locale::classic());
  json.precision(12);
  json << R"({"kernel": ")" << launch.kernel << R"(", "cores": )" << launch.blocks
       << R"(, "bytes_read": )" << report.bytes_read << R"(, "bytes_written": )"
       << report.bytes_written << R"(, "estimated_us": )" << report.estimated_us
       << R"(, "busy_us": {)";
  for (int pipe = 0; pipe < emulator::kPipeCount; ++pipe) {
    json << (pipe == 0 ? "\"" : ", \"") << emulator::kPipeNames[pipe]
         << "\": " << report.busy_us[pipe];
  }
  json << R"(}, "timeline": [)";
  for (const emulator::Span& span : report.timeline) {
    json << (&span == report.timeline.data() ? "[\"" : ", [\"")
         << emulator::kPipeNames[static_cast<int>(span.pipe)] << "\", " << span.start_us << ", "
         << span.duration_us << ']';
  }
  json << "]}";
  return json.str();
}

}  // namespace

namespace backend {

const Chip& CurrentChip() { return emulated != nullptr ? *emulated : HostChip(); }

std::string KernelLibrary(const Chip& chip) {
  return (chip.is_host ? "fast_" : "strict_") + std::string(chip.kernels);
}

bool DataIsOnHost() { return true; }

void ForEachOnHost(int64_t shares, const std::function<void(int64_t)>& check) {
  emulator::ForEachOnThreads(shares, check);
}

void Prepare(const Launch& /*launch*/) {}

void BeginRun(const Chip& chip) {
  if (!chip.is_host) checked_launches.clear();
}

void Start(const Chip& chip, const Launch& launch, Launcher launcher, LaunchArguments arguments) {
  emulator::LaunchContext context;
  context.machine = {
      chip.vector_cores, chip.ub_bytes,
      chip.mhz,          chip.hbm_gb_per_s,
      chip.cube_cores,   {chip.l1_bytes, chip.l0_bytes, chip.l0_bytes, chip.l0c_bytes}};
  context.for_each = emulator::ForEachOnThreads;
  for (size_t i = 0; i < launch.arguments.size() && !chip.is_host; ++i) {
    const Argument& argument = launch.arguments[i];
    context.regions.push_back(
        {arguments.tensors[i], argument.span_bytes, argument.payload_bytes, argument.output});
  }
  arguments.stream = &context;
  launcher(arguments);
  if (!context.refusal.empty()) {
    Fail(ACLNN_ERR_RUNTIME_ERROR, "strict mode refused the kernel ", launch.kernel, " on ",
         chip.name, ": ", context.refusal);
  }
  if (!chip.is_host) checked_launches.push_back(ToJson(launch, context.report));
}

}  // namespace backend
}  // namespace ascops

aclnnStatus ascopsEmulate(const char* soc) {
  using namespace ascops;
  return Guard("ascopsEmulate", [&] {
    const Chip* chip = soc != nullptr ? FindChip(soc) : nullptr;
    if (soc != nullptr && chip == nullptr) {
      std::string names;
      for (const Chip& listed : AscendChips()) names += " " + std::string(listed.name);
      Fail(ACLNN_ERR_PARAM_INVALID, "soc is '", soc, "'; it must be one of", names);
    }
    emulated = chip;
  });
}

const char* ascopsDescribeLaunches() {
  thread_local std::string json;
  json = "[";
  for (const std::string& launch : ascops::checked_launches) {
    json += (json.size() > 1 ? ", " : "") + launch;
  }
  return (json += "]").c_str();
}

const char* aclGetRecentErrMsg() { return ascops::last_error.c_str(); }
