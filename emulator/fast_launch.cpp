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

void Launch(const Grid& grid, void* stream, const std::function<void()>& kernel, Site /*site*/) {
  auto& context = *static_cast<LaunchContext*>(stream);
  context.for_each(grid.blocks, [&](int64_t index) {
    block = {static_cast<uint32_t>(index), grid.blocks, ThreadMemory(context.machine.ub_bytes)};
    kernel();
  });
}

}  // namespace emulator
