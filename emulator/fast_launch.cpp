#include <algorithm>
#include <memory>
#include <numeric>

#include "emulator/launch.h"

namespace emulator {
namespace {

uint8_t* ThreadMemory(uint32_t bytes) {
  struct alignas(64) CacheLine {
    uint8_t bytes[64];
  };
  constexpr uint32_t kMostBuffers = 64;  // Each is rounded up to a whole line.
  // It is left uninitialised, so the pages that no kernel touches cost nothing.
  thread_local std::unique_ptr<CacheLine[]> memory;
  thread_local uint32_t capacity = 0;
  if (bytes > capacity) {
    memory.reset(new CacheLine[bytes / sizeof(CacheLine) + kMostBuffers]);
    capacity = bytes;
  }
  return memory[0].bytes;
}

}  // namespace

void Launch(const Grid& grid, void* stream, const std::function<void()>& kernel, Site /*site*/) {
  auto& context = *static_cast<LaunchContext*>(stream);
  const Machine& machine = context.machine;
  const uint32_t bytes =
      std::max({machine.ub_bytes, static_cast<uint32_t>(grid.declared_ub_bytes),
                std::accumulate(machine.cube_bytes.begin(), machine.cube_bytes.end(), 0U)});
  context.for_each(grid.blocks, [&](int64_t index) {
    block = {static_cast<uint32_t>(index), grid.blocks, ThreadMemory(bytes)};
    kernel();
  });
}

}  // namespace emulator
