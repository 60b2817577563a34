// Runs a kernel's blocks: over threads in fast mode, one by one under the checker in strict mode.
#pragma once

#include <cstdint>
#include <functional>

#include "emulator/launch_context.h"
#include "emulator/refusal.h"

namespace emulator {

struct BlockState {
  uint32_t index;
  uint32_t count;
  uint8_t* memory;  // Fast mode's local memory.
};
inline thread_local BlockState block;

enum class Processor : uint8_t { kAiCore, kAiCpu };

// The middle argument of `<<<>>>`: null, or the UB that a SIMT kernel uses.
constexpr uint64_t DeclaredUb(std::nullptr_t) { return 0; }
constexpr uint64_t DeclaredUb(uint32_t bytes) { return bytes; }

struct Grid {
  Processor processor;
  uint32_t blocks;
  uint64_t declared_ub_bytes = 0;  // SIMT's data cache takes the rest of the UB.
  uint64_t argument_bytes = 0;
};

template <typename... Args>
constexpr uint64_t BytesOf(const Args&...) {
  return (sizeof(Args) + ...);
}

// `stream` is a LaunchContext. Defined by fast_launch.cpp or strict_launch.cpp.
void Launch(const Grid& grid, void* stream, const std::function<void()>& kernel, EMULATOR_SITE);

}  // namespace emulator

// These stand in for `<<<>>>`, which only CANN's compiler parses.
#define ASCOPS_START(kernel, blocks, ub_bytes, stream, ...)                                     \
  ::emulator::Launch({::emulator::Processor::kAiCore, blocks, ::emulator::DeclaredUb(ub_bytes), \
                      ::emulator::BytesOf(__VA_ARGS__)},                                        \
                     stream, [&] { kernel(__VA_ARGS__); })
#define ASCOPS_START_AICPU(kernel, blocks, stream, arguments)               \
  ::emulator::Launch({::emulator::Processor::kAiCpu, blocks}, stream, [&] { \
    auto own = arguments;                                                   \
    own.block = ::emulator::block.index;                                    \
    kernel(&own);                                                           \
  })

namespace AscendC {

inline int64_t GetBlockIdx() { return emulator::block.index; }
inline int64_t GetBlockNum() { return emulator::block.count; }

}  // namespace AscendC
