// ACL on the CPU: one device, whose memory is the host's and whose streams are always idle.
#include "acl/acl.h"

#include <cstdlib>
#include <cstring>
#include <exception>

#include "aclnn/acl_meta.h"
#include "opdev/common_types.h"

namespace {

constexpr size_t kAlignment = 64;

aclError Require(bool condition) { return condition ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM; }

aclError CreateHandle(void** handle) {
  static char token;
  if (handle != nullptr) *handle = &token;
  return Require(handle != nullptr);
}

aclError Allocate(void** pointer, size_t size) {
  if (pointer == nullptr || size == 0) return ACL_ERROR_INVALID_PARAM;
  return posix_memalign(pointer, kAlignment, size) == 0 ? ACL_SUCCESS : ACL_ERROR_BAD_ALLOC;
}

aclError Free(void* pointer) {
  const aclError status = Require(pointer != nullptr);
  std::free(pointer);
  return status;
}

template <typename Array, typename T>
Array* CreateArray(const T* values, uint64_t size) try {
  if (values == nullptr && size != 0) return nullptr;
  return new Array{{std::vector<T>(values, values + size)}};
} catch (const std::exception&) {
  return nullptr;
}

template <typename T>
aclnnStatus Destroy(const T* descriptor) {
  delete descriptor;
  return ACL_SUCCESS;
}

}  // namespace

aclError aclInit(const char*) { return ACL_SUCCESS; }
aclError aclFinalize() { return ACL_SUCCESS; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  if (count != nullptr) *count = 1;
  return Require(count != nullptr);
}
aclError aclrtSetDevice(int32_t deviceId) { return Require(deviceId == 0); }
aclError aclrtResetDevice(int32_t deviceId) { return Require(deviceId == 0); }
aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
aclError aclrtCreateContext(aclrtContext* context, int32_t deviceId) {
  return deviceId == 0 ? CreateHandle(context) : ACL_ERROR_INVALID_PARAM;
}
aclError aclrtSetCurrentContext(aclrtContext context) { return Require(context != nullptr); }
aclError aclrtDestroyContext(aclrtContext context) { return Require(context != nullptr); }

aclError aclrtCreateStream(aclrtStream* stream) { return CreateHandle(stream); }
aclError aclrtSynchronizeStream(aclrtStream) { return ACL_SUCCESS; }
aclError aclrtDestroyStream(aclrtStream stream) { return Require(stream != nullptr); }

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy) {
  return Allocate(devPtr, size);
}
aclError aclrtMallocHost(void** hostPtr, size_t size) { return Allocate(hostPtr, size); }
aclError aclrtFree(void* devPtr) { return Free(devPtr); }
aclError aclrtFreeHost(void* hostPtr) { return Free(hostPtr); }

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count, aclrtMemcpyKind) {
  if (count == 0) return ACL_SUCCESS;
  if (dst == nullptr || src == nullptr || count > destMax) return ACL_ERROR_INVALID_PARAM;
  std::memmove(dst, src, count);
  return ACL_SUCCESS;
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  if (devPtr == nullptr || count > maxCount) return ACL_ERROR_INVALID_PARAM;
  std::memset(devPtr, value, count);
  return ACL_SUCCESS;
}

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t* stride, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageDimsNum,
                           void* tensorData) try {
  if ((viewDims == nullptr && viewDimsNum != 0) ||
      (storageDims == nullptr && storageDimsNum != 0)) {
    return nullptr;
  }
  std::vector<int64_t> strides(viewDimsNum);
  uint64_t dense = 1;  // Unsigned, so that absurd sizes wrap here and are refused by the entry.
  for (uint64_t axis = viewDimsNum; axis-- > 0; dense *= viewDims[axis]) {
    strides[axis] = stride != nullptr ? stride[axis] : static_cast<int64_t>(dense);
  }
  return new aclTensor{{{viewDims, viewDims + viewDimsNum}},
                       {{storageDims, storageDims + storageDimsNum}},
                       std::move(strides),
                       offset,
                       dataType,
                       format,
                       tensorData};
} catch (const std::exception&) {
  return nullptr;
}

aclIntArray* aclCreateIntArray(const int64_t* value, uint64_t size) {
  return CreateArray<aclIntArray>(value, size);
}
aclBoolArray* aclCreateBoolArray(const bool* value, uint64_t size) {
  return CreateArray<aclBoolArray>(value, size);
}
aclnnStatus aclDestroyTensor(const aclTensor* tensor) { return Destroy(tensor); }
aclnnStatus aclDestroyIntArray(const aclIntArray* array) { return Destroy(array); }
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array) { return Destroy(array); }
