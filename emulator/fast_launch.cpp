#include <atomic>
#include <new>
#include <vector>

#include "emulator/launch.h"

namespace emulator {
namespace {

uint8_t* ThreadMemory(uint32_t bytes) {
  struct alignas(64) CacheLine {
    uint8_t bytes[64];
  };
  constexpr uint32_t kMostBuffers = 64;  // Each is rounded up to a whole line.
  thread_local std::vector<CacheLine> memory;
  memory.resize(bytes / sizeof(CacheLine) + kMostBuffers);
  return memory.front().bytes;
}

}  // namespace

// OpenMP, because PyTorch uses it too: with one runtime in the process the two share a pool and a
// thread count, where two pools would spin against each other.
void Launch(Processor /*processor*/, uint32_t blocks, void* stream,
            const std::function<void()>& kernel, Site /*site*/) {
  auto& context = *static_cast<LaunchContext*>(stream);
  std::atomic<bool> out_of_memory = false;
  const auto run = [&](uint32_t index) {
    try {
      block = {index, blocks, ThreadMemory(context.machine.ub_bytes)};
      kernel();
    } catch (const std::bad_alloc&) {
      out_of_memory = true;
    }
  };
  if (blocks == 1 || !context.threaded) {
    for (uint32_t index = 0; index < blocks; ++index) run(index);
  } else {
#pragma omp parallel for schedule(static)
    for (uint32_t index = 0; index < blocks; ++index) run(index);
  }
  context.out_of_memory = out_of_memory;
}

}  // namespace emulator
