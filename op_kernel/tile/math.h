// The tile primitives in which the chips differ:
//
//   // Calls sink.Take(op, waits) for each op. One that waits touches the results of those before.
//   void VectorOp::Lower(const RowSum& sum, Dtype dst, Dtype src, Sink& sink);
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
    __aicore__ inline void Take(const VectorOp& op, bool waits) const {
      if (waits) AscendC::PipeBarrier<PIPE_V>();
      Issue(dst, src, op);
    }
  } issuer = {dst.bytes, src.bytes};
  VectorOp::Lower(sum, dst.dtype, src.dtype, issuer);
  // A register function returns only when its stores are done.
  if (!ASCOPS_REGBASE) AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
