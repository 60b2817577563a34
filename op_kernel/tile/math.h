// The tile primitives in which the chips differ:
//
//   void LowerSum(const RowSum& sum, Dtype dst, Dtype src, Sink& sink);  // Calls sink.Take(op).
//   void Issue(const Bytes& dst, const Bytes& src, const VectorOp& op);
//   void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor);  // In float32.
#pragma once

#if ASCOPS_REGBASE
#include "op_kernel/tile/math_regbase.h"
#else
#include "op_kernel/tile/math_membase.h"
#endif

namespace ascops {

__aicore__ inline void SumRows(const Tile& dst, const Tile& src, const RowSum& sum) {
  struct Issuer {
    const Bytes& dst;
    const Bytes& src;
    __aicore__ inline void Take(const VectorOp& op) const { Issue(dst, src, op); }
  } issuer = {dst.bytes, src.bytes};
  LowerSum(sum, dst.dtype, src.dtype, issuer);
  // A register function returns only when its stores are done.
  if (!ASCOPS_REGBASE) AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
