#include "op_api/runtime/executor.h"

#include <cmath>
#include <cstring>
#include <memory>
#include <sstream>

#include "hardware/figures.h"
#include "op_host/common/default_rule.h"

namespace ascops {
namespace {

// Callers hold this as an aclOpExecutor, which CANN's own functions must never be given.
struct Executor {
  std::string_view entry;
  Chip chip;
  std::vector<Operand> operands;
  std::shared_ptr<const Plan> plan;
  std::vector<Launcher> launchers;
  std::vector<Argument> uses;  // Of each operand, by the plan.
};

const Executor& Open(const aclOpExecutor* handle) {
  RequireNotNull(handle, "executor");
  return *reinterpret_cast<const Executor*>(handle);
}

std::vector<void*> OwnAddresses(const Executor& executor) {
  std::vector<void*> addresses;
  addresses.reserve(executor.operands.size());
  for (const Operand& operand : executor.operands) addresses.push_back(operand.data);
  return addresses;
}

void CheckAddresses(const Executor& executor, void* const* addresses) {
  const auto& uses = executor.uses;
  for (size_t i = 0; i < uses.size(); ++i) {
    const Tensor& tensor = executor.operands[i].tensor;
    if (uses[i].span_bytes == 0) continue;
    if (addresses[i] == nullptr) Fail(ACLNN_ERR_PARAM_NULLPTR, tensor.name, " has no data");
    const auto begin = reinterpret_cast<uintptr_t>(addresses[i]);
    Require(begin % SizeOf(tensor.dtype) == 0, tensor.name, " is at ", addresses[i],
            "; it must be aligned to ", SizeOf(tensor.dtype), " bytes");
    for (size_t j = 0; j < uses.size() && uses[i].output; ++j) {
      const auto other = reinterpret_cast<uintptr_t>(addresses[j]);
      Require(j == i || uses[j].span_bytes == 0 || begin >= other + uses[j].span_bytes ||
                  other >= begin + uses[i].span_bytes,
              tensor.name, " overlaps ", executor.operands[j].tensor.name,
              "; an output needs memory of its own");
    }
  }
}

void Run(const Executor& executor, void* const* addresses, void* workspace, aclrtStream stream) {
  const Plan& plan = *executor.plan;
  if (plan.workspace_bytes > 0) {
    RequireNotNull(workspace, "workspace");
    Require(reinterpret_cast<uintptr_t>(workspace) % sizeof(double) == 0, "workspace is at ",
            workspace, "; it must be aligned to 8 bytes");
  }
  CheckAddresses(executor, addresses);
  if (plan.check_contents && backend::DataIsOnHost())
    plan.check_contents(addresses, backend::ForEachOnHost);
  backend::BeginRun(executor.chip);
  float probed = 0;
  for (size_t i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    if (launch.role == Launch::Role::kRepair && std::isfinite(probed)) continue;
    LaunchArguments arguments{launch.blocks, stream, {}, launch.tiling.get()};
    for (size_t j = 0; j < launch.arguments.size(); ++j) {
      const Argument& argument = launch.arguments[j];
      void* base = argument.operand == Tensor::kWorkspace ? workspace : addresses[argument.operand];
      arguments.tensors[j] = static_cast<uint8_t*>(base) + argument.offset;
    }
    backend::Start(executor.chip, launch, executor.launchers[i], arguments);
    if (launch.role == Launch::Role::kProbe) std::memcpy(&probed, workspace, sizeof(probed));
  }
}

std::string Quoted(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) quoted += letter == '\n' ? "\\n" : std::string(1, letter);
  return quoted + '"';
}

template <typename Write>
const char* Json(const char* entry, Write write) {
  thread_local std::string text;
  const aclnnStatus status = Guard(entry, [&] {
    std::ostringstream json;
    json.imbue(std::locale::classic());
    write(json);
    text = json.str();
  });
  return status == ACLNN_SUCCESS ? text.c_str() : nullptr;
}

}  // namespace

aclOpExecutor* MakeExecutor(std::string_view entry, const Chip& chip, std::vector<Operand> operands,
                            std::shared_ptr<const Plan> plan) {
  auto made = std::make_unique<Executor>(
      Executor{entry, chip, std::move(operands), std::move(plan), {}, {}});
  made->uses.resize(made->operands.size());
  for (const Launch& launch : made->plan->launches) {
    made->launchers.push_back(FindLauncher(backend::KernelLibrary(chip), launch.kernel));
    backend::Prepare(launch);
    for (const Argument& argument : launch.arguments) {
      if (argument.operand == Tensor::kWorkspace) continue;
      made->uses[argument.operand] = argument;
      made->uses[argument.operand].span_bytes = made->operands[argument.operand].tensor.SpanBytes();
    }
  }
  return reinterpret_cast<aclOpExecutor*>(made.release());
}

aclnnStatus SecondPhase(const char* entry, void* workspace, uint64_t workspace_size,
                        aclOpExecutor* executor, aclrtStream stream) {
  return Guard(entry, [&] {
    const std::unique_ptr<const Executor> used_up(&Open(executor));
    const uint64_t needed = used_up->plan->workspace_bytes;
    if (needed > 0) RequireNotNull(workspace, "workspace");
    Require(workspace_size >= needed, "workspaceSize is ", workspace_size, "; the plan needs ",
            needed);
    Run(*used_up, OwnAddresses(*used_up).data(), workspace, stream);
  });
}

}  // namespace ascops

using namespace ascops;

const char* ascopsGetLastError() { return last_error.c_str(); }

aclnnStatus ascopsRunExecutor(const aclOpExecutor* executor, void* const* addresses,
                              void* workspace, aclrtStream stream) {
  return Guard(executor != nullptr ? Open(executor).entry : "ascopsRunExecutor", [&] {
    RequireNotNull(addresses, "addresses");
    Run(Open(executor), addresses, workspace, stream);
  });
}

aclnnStatus ascopsCheckAddresses(const aclOpExecutor* executor) {
  return Guard("ascopsCheckAddresses",
               [&] { CheckAddresses(Open(executor), OwnAddresses(Open(executor)).data()); });
}

void ascopsDestroyExecutor(aclOpExecutor* executor) {
  delete reinterpret_cast<Executor*>(executor);
}

bool ascopsExpectsWin(const aclOpExecutor* executor, double overhead_us) {
  return executor != nullptr &&
         ExpectsWin(*Open(executor).plan, Open(executor).chip, overhead_us).wins;
}

const char* ascopsDescribeExecutor(const aclOpExecutor* executor) {
  return Json("ascopsDescribeExecutor", [&](std::ostream& json) {
    const Plan& plan = *Open(executor).plan;
    const Chip& chip = Open(executor).chip;
    const Prices prices = PricesOf(plan, chip);
    json << R"({"workspace_bytes": )" << plan.workspace_bytes << R"(, "price_us": )"
         << prices.our_us << R"(, "peer_us": )" << prices.peer_us << R"(, "reason": )"
         << Quoted(ExpectsWin(plan, chip, 0).reason) << R"(, "launches": [)";
    for (const Launch& launch : plan.launches) {
      json << (&launch == plan.launches.data() ? "" : ", ") << R"({"kernel": )"
           << Quoted(launch.kernel) << R"(, "cores": )" << launch.blocks << R"(, "plan": )"
           << Quoted((launch.role == Launch::Role::kRepair ? "only after a non-finite sum\n" : "") +
                     launch.describe())
           << '}';
    }
    json << "]}";
  });
}

const char* ascopsDescribeShapes() { return inferred_shapes.c_str(); }

const char* ascopsDescribeChip() {
  return Json("ascopsDescribeChip", [](std::ostream& json) {
    const Chip& chip = backend::CurrentChip();
    json << R"({"name": ")" << chip.name << R"(", "kernels": ")" << chip.kernels
         << R"(", "vector_cores": )" << chip.vector_cores << R"(, "regbase": )"
         << (chip.regbase ? "true" : "false") << R"(, "bytes_per_us": )"
         << 1000 * chip.hbm_gb_per_s;
    // Each cycle, a cube adds to 16 x 16 sums.
    const int64_t sums_per_us = int64_t{256} * chip.cube_cores * chip.mhz;
    json << R"(, "multiply_adds_per_us": {"float16": )" << 16 * sums_per_us << R"(, "bfloat16": )"
         << 16 * sums_per_us << R"(, "hf32": )" << hardware::kHf32DepthPerCycle * sums_per_us
         << R"(, "float32": )" << hardware::Of(chip.regbase).float_depth_per_cycle * sums_per_us
         << "}}";
  });
}
