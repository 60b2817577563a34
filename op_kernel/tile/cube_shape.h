#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

constexpr uint32_t kFractalRows = 16;

// The largest product, and with it the buffers in L0. All are multiples of 16.
struct CubeTile {
  uint32_t m;
  uint32_t n;
  uint32_t k;
  uint32_t queue_depth;

  ASCOPS_SHARED uint32_t ABytes(uint32_t size) const { return m * k * size; }
  ASCOPS_SHARED uint32_t BBytes(uint32_t size) const { return n * k * size; }
  ASCOPS_SHARED uint32_t SumBytes() const { return m * n * sizeof(float); }
  ASCOPS_SHARED uint32_t ZeroBytes() const { return Max(m, n) * kBlockBytes; }  // In L1.
};

}  // namespace ascops
