// Runs kernels on the device.
#include <map>

#include "acl/acl.h"
#include "op_api/runtime/backend.h"

namespace ascops {
namespace {

void Check(aclError error, const char* call) {
  if (error == ACL_SUCCESS) return;
  const char* detail = aclGetRecentErrMsg();
  Fail(ACLNN_ERR_RUNTIME_ERROR, call, " returned ", error, ": ", detail != nullptr ? detail : "");
}

int32_t CurrentDevice() {
  int32_t device = 0;
  Check(aclrtGetDevice(&device), "aclrtGetDevice (set a device first)");
  return device;
}

uint32_t CountCores(int32_t device, aclrtDevAttr kind) {
  int64_t count = 0;
  Check(aclrtGetDeviceInfo(static_cast<uint32_t>(device), kind, &count), "aclrtGetDeviceInfo");
  return static_cast<uint32_t>(count);
}

// The table gives the buffers of the chip's family; the core counts vary within one.
Chip QueryChip(int32_t device) {
  const char* soc = aclrtGetSocName();
  const Chip* family = soc != nullptr ? FindFamily(soc) : nullptr;
  if (family == nullptr) {
    Fail(ACLNN_ERR_RUNTIME_ERROR, "the chip is ", soc != nullptr ? soc : "unknown",
         "; ascops has kernels for Ascend910B (A2), Ascend910_93 (A3) and Ascend950");
  }
  Chip chip = *family;
  chip.name = soc;
  chip.vector_cores = CountCores(device, ACL_DEV_ATTR_VECTOR_CORE_NUM);
  chip.cube_cores = CountCores(device, ACL_DEV_ATTR_CUBE_CORE_NUM);
  return chip;
}

// CANN does not let directly launched AI CPU and AI Core kernels share a stream. So AI CPU kernels
// take a stream of their own, tied into the caller's by two events, with no host sync.
struct AiCpuStream {
  aclrtStream stream = nullptr;
  aclrtEvent ready = nullptr;
  aclrtEvent done = nullptr;
};

// These live as long as their context, which frees them.
AiCpuStream& SideStream() {
  thread_local std::map<aclrtContext, AiCpuStream> streams;
  aclrtContext context = nullptr;
  Check(aclrtGetCurrentContext(&context), "aclrtGetCurrentContext");
  AiCpuStream& side = streams[context];
  if (side.done == nullptr) {
    Check(aclrtCreateStream(&side.stream), "aclrtCreateStream");
    Check(aclrtCreateEventExWithFlag(&side.ready, ACL_EVENT_SYNC), "aclrtCreateEventExWithFlag");
    Check(aclrtCreateEventExWithFlag(&side.done, ACL_EVENT_SYNC), "aclrtCreateEventExWithFlag");
  }
  return side;
}

void Order(aclrtStream first, aclrtEvent event, aclrtStream second) {
  Check(aclrtRecordEvent(event, first), "aclrtRecordEvent");
  Check(aclrtStreamWaitEvent(second, event), "aclrtStreamWaitEvent");
}

// `<<<>>>` returns nothing. It leaves its error with the thread, until someone reads it.
void LaunchChecked(Launcher launcher, const LaunchArguments& arguments) {
  aclrtGetLastError(ACL_RT_THREAD_LEVEL);  // Clears what earlier calls left.
  launcher(arguments);
  Check(aclrtGetLastError(ACL_RT_THREAD_LEVEL), "the kernel launch");
}

}  // namespace

namespace backend {

const Chip& CurrentChip() {
  thread_local std::map<int32_t, Chip> chips;
  const int32_t device = CurrentDevice();
  auto known = chips.find(device);
  if (known == chips.end()) known = chips.emplace(device, QueryChip(device)).first;
  return known->second;
}

std::string KernelLibrary(const Chip& chip) { return "npu_" + std::string(chip.kernels); }

bool DataIsOnHost() { return false; }

void ForEachOnHost(int64_t shares, const std::function<void(int64_t)>& check) {
  for (int64_t share = 0; share < shares; ++share) check(share);
}

void Prepare(const Launch& launch) {
  if (launch.on_aicpu) SideStream();
}

void BeginRun(const Chip& /*chip*/) {}

void Start(const Chip& /*chip*/, const Launch& launch, Launcher launcher,
           LaunchArguments arguments) {
  if (!launch.on_aicpu) return LaunchChecked(launcher, arguments);
  const AiCpuStream& side = SideStream();
  aclrtStream caller = arguments.stream;
  Order(caller, side.ready, side.stream);
  arguments.stream = side.stream;
  LaunchChecked(launcher, arguments);
  Order(side.stream, side.done, caller);
}

}  // namespace backend
}  // namespace ascops
