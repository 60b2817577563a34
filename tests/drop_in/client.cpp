// Calls entries as torch_npu does: each symbol is looked up alone, CANN's cache is asked first, and
// second phases run from a queue on another thread.
//
//   drop_in_client SOC REPEATS CALL...
//
// It prints each call's status, first element and cache hits, then how many KiB the peak memory
// grew in the second half of the repeats.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <functional>
#include <future>
#include <sstream>
#include <string>
#include <vector>

#include "ascops/emulate.h"
#include "ascops/reduce.h"

void SetPTAHashKey(uint64_t);
aclOpExecutor* PTAGetExecCache(uint64_t, uint64_t*);

namespace {

void* LookUp(const char* name) {
  std::vector<std::string> libraries;
  std::istringstream roots(std::getenv("ASCEND_CUSTOM_OPP_PATH"));
  for (std::string root; std::getline(roots, root, ':');)
    libraries.push_back(root + "/op_api/lib/libcust_opapi.so");
  libraries.emplace_back("libopapi.so");
  for (const std::string& library : libraries) {
    void* handle = dlopen(library.c_str(), RTLD_LAZY);
    if (void* found = handle != nullptr ? dlsym(handle, name) : nullptr) return found;
  }
  return nullptr;
}

#define LOOK_UP(name) reinterpret_cast<decltype(&name)>(LookUp(#name))

long PeakKib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  long kib = 0;
  return status >> kib ? kib : throw std::runtime_error("no VmHWM in /proc/self/status");
}

using Sizes = std::vector<int64_t>;

aclTensor* Describe(const Sizes& shape, aclDataType dtype, aclFormat format, void* data) {
  return aclCreateTensor(shape.data(), shape.size(), dtype, nullptr, 0, format, shape.data(),
                         shape.size(), data);
}

// A float32 mean of ones in float16 or float32. CANN would cast the first kind in a separate pass.
struct Call {
  explicit Call(const std::string& kind) : name(kind) {
    const bool halves = kind != "float32" && kind != "in_place" && kind != "other_entry";
    const int64_t rows = kind == "large" ? 2048 : 1;
    const int64_t columns = kind == "large" ? 2048 : 4;
    input.assign(rows * columns, halves ? 0x3C003C00 : 0x3F800000);
    output.assign(rows, 0);
    result = kind == "in_place" ? reinterpret_cast<float*>(input.data()) : output.data();
    constexpr auto kFractalNz = static_cast<aclFormat>(29);
    self = Describe({rows, columns}, halves ? ACL_FLOAT16 : ACL_FLOAT,
                    kind == "private_format" ? kFractalNz : ACL_FORMAT_ND, input.data());
    out = kind == "null" ? nullptr : Describe({rows}, ACL_FLOAT, ACL_FORMAT_ND, result);
    const int64_t axis = 1;
    dim = aclCreateIntArray(&axis, 1);
  }

  // Returns what is left for the queue.
  std::function<void()> Begin(bool cached) {
    static const auto first = LOOK_UP(aclnnMeanGetWorkspaceSize);
    static const auto first_of_other = LOOK_UP(aclnnMeanV2GetWorkspaceSize);
    static const auto second = LOOK_UP(aclnnMean);
    static const auto second_of_other = LOOK_UP(aclnnMeanV2);
    static const auto set_key = LOOK_UP(SetPTAHashKey);
    static const auto from_cache = LOOK_UP(PTAGetExecCache);
    const bool other = name == "other_entry";
    const uint64_t key = cached ? reinterpret_cast<uintptr_t>(this) : 0;
    uint64_t size = 0;
    set_key(key);
    aclOpExecutor* executor = from_cache(key, &size);
    hits += executor != nullptr ? 1 : 0;
    if (executor == nullptr) {
      status = other ? first_of_other(self, dim, false, false, out, &size, &executor)
                     : first(self, dim, false, ACL_FLOAT, out, &size, &executor);
    }
    if (status != ACLNN_SUCCESS) return [] {};
    return [=] {
      std::vector<double> workspace(size / sizeof(double) + 1);
      if ((other ? second_of_other : second)(workspace.data(), size, executor, nullptr) != 0)
        std::abort();
    };
  }

  std::string name;
  std::vector<uint32_t> input;
  std::vector<float> output;
  float* result;
  aclTensor* self;
  aclTensor* out;
  aclIntArray* dim;
  aclnnStatus status = ACLNN_SUCCESS;
  int hits = 0;
};

}  // namespace

int main(int count, char** words) {
  if (ascopsEmulate(std::string(words[1]) == "fast" ? nullptr : words[1]) != 0) return 1;
  const int repeats = std::stoi(words[2]);
  std::vector<Call> calls(words + 3, words + count);
  const bool cached = std::getenv("NO_CACHE") == nullptr;

  // One batch of second phases runs while the next one's first phases do.
  constexpr int kBatch = 500;
  std::future<void> queue;
  long halfway = 0;
  for (int done = 0; done < repeats; done += kBatch) {
    std::vector<std::function<void()>> tasks;
    for (int i = done; i < std::min(done + kBatch, repeats); ++i) {
      for (Call& call : calls) tasks.push_back(call.Begin(cached));
    }
    if (queue.valid()) queue.get();
    if (done <= repeats / 2) halfway = PeakKib();
    queue = std::async(std::launch::async, [tasks = std::move(tasks)] {
      for (const auto& task : tasks) task();
    });
  }
  queue.get();
  for (const Call& call : calls)
    std::printf("%s %d %g %d\n", call.name.c_str(), call.status, *call.result, call.hits);
  std::printf("growth %ld\n", PeakKib() - halfway);
}
