// Transposes a float32 tile.
#pragma once

#include "op_kernel/tile/tile.h"
#include "op_kernel/tile/transpose_lowering.h"

namespace ascops {

// Writing these takes longer than issuing the instruction, so each is kept while its tile stays
// put.
class AddressLists {
 public:
  __aicore__ inline void Forget() { from_[0] = from_[1] = to_[0] = to_[2] = UINT64_MAX; }

  // Forget comes before the first call.
  ASCOPS_INLINE __aicore__ void Issue(const Bytes& dst, const Bytes& src, const TransposeOp& op) {
    const uint64_t from = (uint64_t)src.GetPhyAddr() + op.src;
    const uint64_t to = (uint64_t)dst.GetPhyAddr() + op.dst;
    if (from != from_[0] || from + op.src_pitch != from_[1])
      Write(from_, from, op.src_pitch, 2 * op.src_pitch);
    // Each row of the result is two blocks.
    if (to != to_[0] || to + op.dst_pitch != to_[2]) Write(to_, to, kBlockBytes, op.dst_pitch);
    AscendC::TransDataTo5HD<float>(
        to_, from_,
        AscendC::TransDataTo5HDParams{false, false, op.repeats, op.dst_step, op.src_step});
  }

 private:
  ASCOPS_INLINE __aicore__ static void Write(uint64_t* list, uint64_t address, uint64_t step,
                                             uint64_t pair_step) {
#pragma GCC unroll 8
    for (uint32_t i = 0; i < kTransposeRows; i += 2, address += pair_step) {
      list[i] = address;
      list[i + 1] = address + step;
    }
  }

  uint64_t from_[kTransposeRows];
  uint64_t to_[kTransposeRows];
};

__aicore__ inline void Transpose(const Floats& dst, const Floats& src, uint32_t rows,
                                 uint32_t columns) {
  struct Issuer {
    Bytes dst;
    Bytes src;
    ASCOPS_INLINE __aicore__ void Take(const TransposeOp& op) const {
      AddressLists lists;
      lists.Forget();
      lists.Issue(dst, src, op);
    }
  } issuer = {dst.ReinterpretCast<uint8_t>(), src.ReinterpretCast<uint8_t>()};
  LowerTranspose(rows, columns, issuer);
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
