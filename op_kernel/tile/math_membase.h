// Tile arithmetic for A2 and A3, whose instructions work from UB to UB on 32-byte blocks. The
// planner sees to it that sums are in float32 and their runs start on blocks.
#pragma once

#include "op_kernel/tile/lowering.h"
#include "op_kernel/tile/tile.h"

namespace ascops {
namespace membase {

using Operation = Instruction::Operation;

template <Operation kOperation>
ASCOPS_INLINE __aicore__ void IssueEach(const Bytes& dst, const Bytes& src, const Instruction& in) {
  uint32_t dst_offset = in.dst;
  uint32_t src_offset = in.src;
  const auto count = static_cast<int32_t>(in.count);
  const uint64_t mask = in.count;
  const auto src_stride = static_cast<uint8_t>(in.src_repeat_stride);
  const AscendC::UnaryRepeatParams strides{in.dst_block_stride, in.src_block_stride,
                                           in.dst_repeat_stride, src_stride};
  for (uint32_t left = in.times;; dst_offset += in.dst_step, src_offset += in.src_step) {
    const Floats to = dst.ReinterpretCast<float>()[dst_offset];
    const Floats from = src.ReinterpretCast<float>()[src_offset];
    if constexpr (kOperation == Operation::kZeroRun) AscendC::Duplicate(to, 0.0F, count);
    if constexpr (kOperation == Operation::kScaleRun) AscendC::Muls(to, from, in.scale, count);
    if constexpr (kOperation == Operation::kAddScaledRun) AscendC::Axpy(to, from, in.scale, count);
    if constexpr (kOperation == Operation::kScaleResultRun) AscendC::Muls(to, to, in.scale, count);
    if constexpr (kOperation == Operation::kZero)
      AscendC::Duplicate(to, 0.0F, mask, in.repeats, in.dst_block_stride, in.dst_repeat_stride);
    if constexpr (kOperation == Operation::kScale)
      AscendC::Muls(to, from, in.scale, mask, in.repeats, strides);
    if constexpr (kOperation == Operation::kAddScaled)
      AscendC::Axpy(to, from, in.scale, mask, in.repeats, strides);
    if constexpr (kOperation == Operation::kAddRepeats)
      AscendC::Add(to, from, to, mask, in.repeats,
                   AscendC::BinaryRepeatParams{1, 1, 1, 0, src_stride, 0});
    if (--left == 0) return;
    if (kOperation == Operation::kAddScaled || kOperation == Operation::kAddScaledRun) {
      if (in.dst_step == 0) AscendC::PipeBarrier<PIPE_V>();
    }
  }
}

}  // namespace membase

using VectorOp = Instruction;

ASCOPS_INLINE __aicore__ void Issue(const Bytes& dst, const Bytes& src, const VectorOp& op) {
  using membase::IssueEach;
  using membase::Operation;
  constexpr AscendC::RoundMode kExact = AscendC::RoundMode::CAST_NONE;
  constexpr AscendC::RoundMode kToEven = AscendC::RoundMode::CAST_RINT;
  switch (op.operation) {
    case Operation::kZeroRun:
      return IssueEach<Operation::kZeroRun>(dst, src, op);
    case Operation::kScaleRun:
      return IssueEach<Operation::kScaleRun>(dst, src, op);
    case Operation::kAddScaledRun:
      return IssueEach<Operation::kAddScaledRun>(dst, src, op);
    case Operation::kScaleResultRun:
      return IssueEach<Operation::kScaleResultRun>(dst, src, op);
    case Operation::kZero:
      return IssueEach<Operation::kZero>(dst, src, op);
    case Operation::kScale:
      return IssueEach<Operation::kScale>(dst, src, op);
    case Operation::kAddScaled:
      return IssueEach<Operation::kAddScaled>(dst, src, op);
    case Operation::kAddRepeats:
      return IssueEach<Operation::kAddRepeats>(dst, src, op);
    case Operation::kReduce:
      return AscendC::WholeReduceSum(dst.ReinterpretCast<float>()[op.dst],
                                     src.ReinterpretCast<float>()[op.src],
                                     static_cast<int32_t>(op.count), op.repeats,
                                     op.dst_repeat_stride, 1, op.src_repeat_stride);
    case Operation::kFromHalf:
      return AscendC::Cast(dst.ReinterpretCast<float>(), src.ReinterpretCast<half>(), kExact,
                           op.count);
    case Operation::kFromBfloat16:
      return AscendC::Cast(dst.ReinterpretCast<float>(), src.ReinterpretCast<bfloat16_t>(), kExact,
                           op.count);
    case Operation::kToHalf:
      return AscendC::Cast(dst.ReinterpretCast<half>(), src.ReinterpretCast<float>(), kToEven,
                           op.count);
    case Operation::kToBfloat16:
      return AscendC::Cast(dst.ReinterpretCast<bfloat16_t>(), src.ReinterpretCast<float>(), kToEven,
                           op.count);
  }
}

__aicore__ inline void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor) {
  AscendC::Duplicate(dst.As<float>(), divisor, static_cast<int32_t>(count));
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Div(dst.As<float>(), src.As<float>(), dst.As<float>(), static_cast<int32_t>(count));
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
