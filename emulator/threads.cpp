// OpenMP, because PyTorch uses it too: with one runtime in the process the two share a pool and a
// thread count, where two pools would spin against each other.
#include "emulator/threads.h"

#include <pthread.h>

#include <atomic>
#include <new>

namespace emulator {
namespace {

// A forked child inherits the pool without its threads, and would wait for them forever.
std::atomic<bool> forked = false;
const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

void ForEachOnThreads(int64_t count, const std::function<void(int64_t)>& work) {
  if (count <= 1 || forked) {
    for (int64_t index = 0; index < count; ++index) work(index);
    return;
  }
  std::atomic<bool> out_of_memory = false;
#pragma omp parallel for schedule(static)
  for (int64_t index = 0; index < count; ++index) {
    try {
      work(index);
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  }
  if (out_of_memory) throw std::bad_alloc();
}

}  // namespace emulator
