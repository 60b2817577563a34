// Transposes a float32 tile.
#pragma once

#include "op_kernel/tile/shape.h"
#include "op_kernel/tile/tile.h"

namespace ascops {

// One TransDataTo5HD. Offsets and pitches count bytes, and steps count blocks.
struct TransposeOp {
  uint32_t src;
  uint32_t dst;
  uint32_t src_pitch;
  uint32_t dst_pitch;
  uint16_t src_step;
  uint16_t dst_step;
  uint8_t repeats;
};

// Writing these takes longer than issuing the instruction, so each is kept while its tile stays
// put.
class AddressLists {
 public:
  __aicore__ inline void Forget() { from_[0] = to_[0] = UINT64_MAX; }

  // The lists must be forgotten, or have been written for this instruction.
  ASCOPS_INLINE __aicore__ void Issue(const Bytes& dst, const Bytes& src, const TransposeOp& op) {
    const uint64_t from = (uint64_t)src.GetPhyAddr() + op.src;
    const uint64_t to = (uint64_t)dst.GetPhyAddr() + op.dst;
    if (from != from_[0]) Write(from_, from, op.src_pitch, 2 * op.src_pitch);
    // Each row of the result is two blocks.
    if (to != to_[0]) Write(to_, to, kBlockBytes, op.dst_pitch);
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

// Calls sink.Take(op) for each instruction. Both buffers hold whole 16 x 16 squares; what lies
// beyond the tile is moved along unread.
template <typename Sink>
__aicore__ inline void LowerTranspose(uint32_t rows, uint32_t columns, Sink& sink) {
  constexpr uint32_t kSize = sizeof(float);
  const uint32_t src_pitch = RoundUp(columns, kTransposeRows);
  const uint32_t dst_pitch = RoundUp(rows, kTransposeRows);
  const uint32_t row_groups = dst_pitch / kTransposeRows;
  const uint32_t column_groups = CeilDiv(columns, kBlockFloats);
  // The instruction repeats along whichever side has more groups.
  const bool across = column_groups >= row_groups;
  const uint32_t repeats = across ? column_groups : row_groups;
  TransposeOp op = {0, 0, src_pitch * kSize, dst_pitch * kSize, 0, 0, 0};
  for (uint32_t done = 0; done < repeats; done += kMostRepeats) {
    op.repeats = static_cast<uint8_t>(Min(repeats - done, kMostRepeats));
    // With one repeat, the chip adds the strides before it starts.
    op.src_step = static_cast<uint16_t>(op.repeats == 1 ? 0 : (across ? 1 : 2 * src_pitch));
    op.dst_step = static_cast<uint16_t>(op.repeats == 1 ? 0 : (across ? dst_pitch : 2));
    for (uint32_t pass = 0; pass < (across ? row_groups : column_groups); ++pass) {
      const uint32_t row = (across ? pass : done) * kTransposeRows;
      const uint32_t column = (across ? done : pass) * kBlockFloats;
      op.src = row * op.src_pitch + column * kSize;
      op.dst = column * op.dst_pitch + row * kSize;
      sink.Take(op);
    }
  }
}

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
