// The tile primitives in which the chips differ:
//
//   void SumRows(const Tile& dst, const Tile& src, const RowSum& sum);
//   void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor);  // In float32.
#pragma once

#if ASCOPS_REGBASE
#include "op_kernel/tile/math_regbase.h"
#else
#include "op_kernel/tile/math_membase.h"
#endif
