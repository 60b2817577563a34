// What differs between the CPU library and the NPU library.
#pragma once

#include <string>

#include "op_api/runtime/status.h"
#include "op_host/common/chip.h"
#include "op_host/common/plan.h"
#include "op_kernel/common/launch.h"

namespace ascops {

using Launcher = void (*)(const LaunchArguments&);

// Loads `libascops_<library>.so` from beside this library, once, and finds a kernel's launcher.
Launcher FindLauncher(const std::string& library, const std::string& kernel);

namespace backend {

// The chip that the calling thread's work goes to.
const Chip& CurrentChip();

std::string KernelLibrary(const Chip& chip);

// Whether the host can read the tensors, and so check their contents before a launch.
bool DataIsOnHost();
// Runs such a check's shares, on threads where there are some.
void ForEachOnHost(int64_t shares, const std::function<void(int64_t)>& check);

// Phase 1 calls this for each launch, so that phase 2 need not allocate.
void Prepare(const Launch& launch);
void BeginRun(const Chip& chip);
void Start(const Chip& chip, const Launch& launch, Launcher launcher, LaunchArguments arguments);

}  // namespace backend
}  // namespace ascops
