// The keywords and scalar types that CANN's compiler builds in, and the mode being compiled.
#pragma once

#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are the vendor's.
#define __global__
#define __aicore__
#define __aicpu__
#define __vector__
#define __cube__
#define __gm__
#define __ubuf__
#define __simd_vf__ __attribute__((noinline))
#define __simt_vf__ __attribute__((noinline))
#define __simt_callee__ __attribute__((always_inline))
#define __launch_bounds__(threads)
#define __simd_callee__ __attribute__((always_inline))
// NOLINTEND(bugprone-reserved-identifier)
#define GM_ADDR uint8_t*

#define EMULATOR_INLINE __attribute__((always_inline)) inline

// Storage only: the kernels widen before they compute.
struct half {
  uint16_t bits;
};
struct bfloat16_t {
  uint16_t bits;
};

namespace emulator {

constexpr bool kStrict = ASCOPS_STRICT;
constexpr bool kRegBase = ASCOPS_REGBASE;
constexpr uint32_t kBlockBytes = 32;

// Rounds a byte count up to the 32-byte blocks that local memory is made of.
constexpr uint64_t WholeBlocks(uint64_t bytes) {
  return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
}

}  // namespace emulator
