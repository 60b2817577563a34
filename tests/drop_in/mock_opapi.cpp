// Stands for CANN's libopapi.so: aclnnMean, and the cache that torch_npu asks first. Its result
// is a mark in the output's first element.
#include <cstdlib>
#include <map>

#include "ascops/reduce.h"
#include "opdev/common_types.h"

namespace {

constexpr uint64_t kMagic = 0xC0FFEE;
constexpr uint64_t kWorkspaceBytes = 96;
constexpr float kMark = -7;

struct Executor {
  uint64_t magic;
  void* out;
};

thread_local uint64_t hash_key = 0;
thread_local std::map<uint64_t, Executor> cache;

aclOpExecutor* Hand(const Executor& executor, uint64_t* workspace_size) {
  *workspace_size = kWorkspaceBytes;
  return reinterpret_cast<aclOpExecutor*>(new Executor(executor));
}

aclnnStatus FirstPhase(const aclTensor* out, uint64_t* workspace_size, aclOpExecutor** executor) {
  if (out == nullptr) return ACLNN_ERR_PARAM_NULLPTR;
  const Executor made{kMagic, out->GetStorageAddr()};
  if (hash_key != 0) cache[hash_key] = made;
  *executor = Hand(made, workspace_size);
  return ACLNN_SUCCESS;
}

aclnnStatus SecondPhase(uint64_t workspace_size, aclOpExecutor* handle) {
  const auto* executor = reinterpret_cast<Executor*>(handle);
  if (executor->magic != kMagic || workspace_size != kWorkspaceBytes) std::abort();
  *static_cast<float*>(executor->out) = kMark;
  delete executor;
  return ACLNN_SUCCESS;
}

}  // namespace

ASCOPS_API void SetPTAHashKey(uint64_t key) { hash_key = key; }

ASCOPS_API aclOpExecutor* PTAGetExecCache(uint64_t key, uint64_t* workspace_size) {
  return cache.count(key) == 1 ? Hand(cache[key], workspace_size) : nullptr;
}

aclnnStatus aclnnMeanGetWorkspaceSize(const aclTensor*, const aclIntArray*, bool, aclDataType,
                                      aclTensor* out, uint64_t* size, aclOpExecutor** executor) {
  return FirstPhase(out, size, executor);
}

aclnnStatus aclnnMean(void*, uint64_t size, aclOpExecutor* executor, aclrtStream) {
  return SecondPhase(size, executor);
}
