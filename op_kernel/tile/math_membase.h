// Tile arithmetic for A2 and A3, whose instructions work from UB to UB on 32-byte blocks. The
// planner sees to it that sums are in float32 and their runs start on blocks.
#pragma once

#include "op_kernel/tile/lowering.h"
#include "op_kernel/tile/tile.h"

namespace ascops {
namespace membase {

ASCOPS_INLINE __aicore__ uint8_t Blocks(int32_t floats) {
  return static_cast<uint8_t>(static_cast<uint32_t>(floats) / kBlockFloats);
}

using Operation = Instruction::Operation;

template <Operation kOperation>
ASCOPS_INLINE __aicore__ void IssueEach(const Bytes& dst, const Bytes& src, const Instruction& in) {
  Floats to = dst.ReinterpretCast<float>()[in.dst];
  Floats from = src.ReinterpretCast<float>()[in.src];
  const auto count = static_cast<int32_t>(in.count);
  const uint64_t mask = in.count;
  const auto src_stride = static_cast<uint8_t>(in.src_repeat_stride);
  const AscendC::UnaryRepeatParams strides{in.dst_block_stride, in.src_block_stride,
                                           in.dst_repeat_stride, src_stride};
  for (uint32_t done = 1;; ++done) {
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
    if (done == in.loop.count) return;
    const auto step = static_cast<int32_t>(done);
    to = dst.ReinterpretCast<float>()[in.dst + step * in.loop.dst_step];
    from = src.ReinterpretCast<float>()[in.src + step * in.loop.src_step];
    if (kOperation == Operation::kAddScaled || kOperation == Operation::kAddScaledRun) {
      if (in.loop.dst_step == 0) AscendC::PipeBarrier<PIPE_V>();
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
  if (op.waits) AscendC::PipeBarrier<PIPE_V>();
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

// Between different dtypes, only a flat copy is possible.
template <typename Sink>
ASCOPS_INLINE __aicore__ void LowerSum(const RowSum& sum, Dtype dst, Dtype src, Sink& sink) {
  using membase::Operation;
  if (dst == src) return SweepLowering<Sink>::Lower(sum, sink);
  VectorOp cast{};
  cast.count = sum.run;
  if (src == Dtype::kFloat16) cast.operation = Operation::kFromHalf;
  if (src == Dtype::kBfloat16) cast.operation = Operation::kFromBfloat16;
  if (dst == Dtype::kFloat16) cast.operation = Operation::kToHalf;
  if (dst == Dtype::kBfloat16) cast.operation = Operation::kToBfloat16;
  sink.Take(cast);
}

__aicore__ inline void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor) {
  AscendC::Duplicate(dst.As<float>(), divisor, static_cast<int32_t>(count));
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Div(dst.As<float>(), src.As<float>(), dst.As<float>(), static_cast<int32_t>(count));
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
