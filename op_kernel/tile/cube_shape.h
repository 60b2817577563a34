#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

constexpr uint32_t kFractalRows = 16;
// The widest fields of a copy into NZ: pitches in GM, and rows or strides in L1.
constexpr int64_t kMostNdPitch = UINT16_MAX;
constexpr uint32_t kMostNzRows = 16384;

// The largest product, and with it the buffers in L0. The sizes are multiples of 16.
struct CubeTile {
  uint32_t m;
  uint32_t n;
  uint32_t k;
  uint8_t operand_buffers;
  uint8_t sum_buffers;

  ASCOPS_SHARED uint32_t ABytes(uint32_t size) const { return m * k * size; }
  ASCOPS_SHARED uint32_t BBytes(uint32_t size) const { return n * k * size; }
  ASCOPS_SHARED uint32_t SumBytes() const { return m * n * sizeof(float); }
  // A strip of zeros and a strip of ones, in L1.
  ASCOPS_SHARED uint32_t ConstantBytes() const { return 2 * Max(m, n) * kBlockBytes; }
};

}  // namespace ascops
