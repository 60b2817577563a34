// Turns a RowSum into A2's instructions, as its Sweep says.
#pragma once

#include "op_kernel/tile/sweep.h"

namespace ascops {

// One of A2's vector instructions, issued `times` times. Offsets and steps count elements,
// and strides count blocks.
struct Instruction {
  // Those on a run, and the casts, take `count` neighbours. For the others it is the mask of each
  // repeat.
  enum class Operation : uint8_t {
    kZeroRun,
    kScaleRun,
    kAddScaledRun,
    kScaleResultRun,
    kZero,
    kScale,
    kAddScaled,
    kAddRepeats,  // Adds all the repeats into one run, which only Add may do.
    kReduce,
    kFromHalf,
    kFromBfloat16,
    kToHalf,
    kToBfloat16,
  };

  Operation operation;
  uint8_t repeats;
  uint8_t dst_block_stride;
  uint8_t src_block_stride;
  uint8_t dst_repeat_stride;
  uint16_t src_repeat_stride;
  uint16_t count;  // The UB holds fewer than 2^16 floats.
  uint16_t dst;
  uint16_t src;
  uint16_t times;
  int32_t dst_step;
  int32_t src_step;
  float scale;

  // Between different dtypes, only a flat copy is possible.
  template <typename Sink>
  ASCOPS_INLINE ASCOPS_SHARED static void Lower(const RowSum& sum, Dtype dst, Dtype src,
                                                Sink& sink);
};

// Lowers a float32 sum.
template <typename Sink>
class SweepLowering {
 public:
  // `in` is the instruction that would scale one run.
  ASCOPS_INLINE ASCOPS_SHARED static void Lower(const RowSum& sum, Instruction& in, Sink& sink) {
    if (sum.IsAcrossLanes()) return AcrossLanes(sum, in, sink);
    if (sum.taps != 1 || sum.width != 1 || sum.Rows() != 1)
      return SweepLowering(sum, in, sink).AlongLanes();
    if (sum.accumulate) in.operation = Operation::kAddScaledRun;
    sink.Take(in, sum.accumulate);
  }

 private:
  using Operation = Instruction::Operation;

  ASCOPS_INLINE ASCOPS_SHARED SweepLowering(const RowSum& sum, Instruction& in, Sink& sink)
      : sum_(sum), sweep_(sum), in_(in), sink_(sink) {}

  ASCOPS_INLINE ASCOPS_SHARED static uint8_t Blocks(int32_t floats) {
    return static_cast<uint8_t>(static_cast<uint32_t>(floats) / kBlockFloats);
  }

  // Each row is at most one repeat long.
  ASCOPS_SHARED static void AcrossLanes(const RowSum& sum, Instruction& in, Sink& sink) {
    constexpr uint32_t kBatch = kMostRepeats / kBlockFloats * kBlockFloats;  // Ends on a block.
    const Loop& rows = sum.loops[RowSum::kLoops - 1];
    in.operation = Operation::kReduce;
    in.count = static_cast<uint16_t>(sum.taps);
    in.dst_repeat_stride = static_cast<uint8_t>(rows.dst_step);
    in.src_repeat_stride = static_cast<uint16_t>(rows.src_step / kBlockFloats);
    for (uint32_t done = 0; done < rows.count; done += kBatch) {
      in.repeats = static_cast<uint8_t>(Min(rows.count - done, kBatch));
      in.dst = static_cast<uint16_t>(done * rows.dst_step);
      in.src = static_cast<uint16_t>(done * rows.src_step);
      sink.Take(in, false);
    }
  }

  ASCOPS_INLINE ASCOPS_SHARED void AlongLanes() {
    const int32_t second = sum_.src + sum_.tap_step;
    if (sweep_.repeats_along == Sweep::kTaps) {
      const float scale = in_.scale;
      in_.scale = 1;
      Runs(Operation::kScaleRun, sum_.src, Once());
      Repeats(Operation::kAddRepeats, sum_.dst, second, lanes_, {sum_.taps - 1, sum_.tap_step, 0},
              Once());
      in_.scale = scale;
      waits_ = true;
      if (sum_.divisor != 1) Runs(Operation::kScaleResultRun, 0, Once());
      return;
    }
    if (sweep_.repeats_along != Sweep::kRun) TakeLoops();
    Pass(sum_.taps == 0 ? Operation::kZero
                        : (sum_.accumulate ? Operation::kAddScaled : Operation::kScale),
         sum_.src, Once());
    waits_ = true;
    if (sum_.taps > 1) Pass(Operation::kAddScaled, second, {sum_.taps - 1, sum_.tap_step, 0});
  }

  // Moves the loops that the instruction's strides follow out of the scalar code's.
  ASCOPS_INLINE ASCOPS_SHARED void TakeLoops() {
    Loop* loops = sweep_.loops;
    repeats_ = loops[sweep_.repeats_along];
    loops[sweep_.repeats_along].count = 1;
    if (sweep_.blocks_along == Sweep::kRun) return;
    Loop& blocks = loops[sweep_.blocks_along];
    in_.dst_block_stride = Blocks(blocks.dst_step);
    in_.src_block_stride = Blocks(blocks.src_step);
    lanes_ = blocks.count * kBlockFloats;
    if (sweep_.blocks_along == sweep_.repeats_along) {
      constexpr int32_t kEach = Sweep::kRepeatBlocks;
      lanes_ = kRepeatFloats;
      last_lanes_ = repeats_.count % kEach * kBlockFloats;
      repeats_ = {repeats_.count / kEach, repeats_.src_step * kEach, repeats_.dst_step * kEach};
    }
    blocks = {sum_.run / kBlockFloats, kBlockFloats, kBlockFloats};
  }

  ASCOPS_SHARED void Pass(Operation operation, int32_t src, const Loop& taps) {
    if (sweep_.repeats_along == Sweep::kRun) {
      constexpr auto kToRun = static_cast<uint8_t>(Operation::kZero);
      return Runs(static_cast<Operation>(static_cast<uint8_t>(operation) - kToRun), src, taps);
    }
    Repeats(operation, sum_.dst, src, lanes_, repeats_, taps);
    if (last_lanes_ == 0) return;
    const auto done = static_cast<int32_t>(repeats_.count);
    Repeats(operation, sum_.dst + done * repeats_.dst_step, src + done * repeats_.src_step,
            last_lanes_, Once(), taps);
  }

  ASCOPS_INLINE ASCOPS_SHARED void Runs(Operation operation, int32_t src, const Loop& taps) {
    in_.operation = operation;
    in_.count = static_cast<uint16_t>(lanes_);
    Cover(sum_.dst, src, taps, Once());
  }

  ASCOPS_SHARED void Repeats(Operation operation, int32_t dst, int32_t src, uint32_t lanes,
                             const Loop& repeats, const Loop& taps) {
    in_.operation = operation;
    in_.dst_repeat_stride = Blocks(repeats.dst_step);
    in_.src_repeat_stride = Blocks(repeats.src_step);
    constexpr int32_t kLanes = kRepeatFloats;
    const Loop whole = {lanes / kRepeatFloats, kLanes * in_.src_block_stride,
                        kLanes * in_.dst_block_stride};
    const auto before_last = static_cast<int32_t>(whole.count);
    for (uint32_t left = repeats.count; left > 0; left -= in_.repeats) {
      in_.repeats = static_cast<uint8_t>(Min(left, kMostRepeats));
      waits_ = waits_ || operation == Operation::kAddRepeats;
      in_.count = kRepeatFloats;
      if (whole.count > 0) Cover(dst, src, taps, whole);
      in_.count = lanes % kRepeatFloats;
      if (in_.count > 0)
        Cover(dst + before_last * whole.dst_step, src + before_last * whole.src_step, taps, Once());
      dst += in_.repeats * repeats.dst_step;
      src += in_.repeats * repeats.src_step;
    }
  }

  // Goes through the scalar code's loops. The longest is left to the instruction itself.
  ASCOPS_SHARED void Cover(int32_t dst, int32_t src, const Loop& taps, const Loop& lanes) {
    Loop loops[Sweep::kMostLoops + 1];
    uint32_t count = 0;
    Loop longest = lanes;
    for (uint32_t i = 0; i <= sweep_.loop_count; ++i) {
      const Loop& loop = i < sweep_.loop_count ? sweep_.loops[i] : taps;
      if (loop.count == 1) continue;
      const bool longer = loop.count > longest.count;
      if (!longer || longest.count > 1) loops[count++] = longer ? longest : loop;
      if (longer) longest = loop;
    }
    in_.times = static_cast<uint16_t>(longest.count);
    in_.dst_step = longest.dst_step;
    in_.src_step = longest.src_step;
    uint32_t positions[Sweep::kMostLoops + 1];
    for (uint32_t i = 0; i < count; ++i) positions[i] = 0;
    for (uint32_t i = 0;; i = 0) {
      in_.dst = static_cast<uint16_t>(dst);
      in_.src = static_cast<uint16_t>(src);
      sink_.Take(in_, waits_);
      waits_ = false;
      for (; i < count && ++positions[i] == loops[i].count; positions[i++] = 0) {
        dst -= static_cast<int32_t>(loops[i].count - 1) * loops[i].dst_step;
        src -= static_cast<int32_t>(loops[i].count - 1) * loops[i].src_step;
      }
      if (i == count) return;
      dst += loops[i].dst_step;
      src += loops[i].src_step;
      waits_ = taps.count > 1;
    }
  }

  ASCOPS_INLINE ASCOPS_SHARED static Loop Once() { return {1, 0, 0}; }

  const RowSum& sum_;
  Sweep sweep_;
  Instruction& in_;
  Sink& sink_;
  uint32_t lanes_ = sum_.run;
  uint32_t last_lanes_ = 0;  // Of one more repeat, after the others.
  Loop repeats_ = Once();
  bool waits_ = sum_.accumulate;
};

template <typename Sink>
ASCOPS_INLINE ASCOPS_SHARED void Instruction::Lower(const RowSum& sum, Dtype dst, Dtype src,
                                                    Sink& sink) {
  Instruction in{};
  in.operation = Operation::kScaleRun;
  in.dst_block_stride = in.src_block_stride = in.times = 1;
  in.count = static_cast<uint16_t>(sum.run);
  in.dst = static_cast<uint16_t>(sum.dst);
  in.src = static_cast<uint16_t>(sum.src);
  in.scale = sum.Scale();
  if (dst == src) return SweepLowering<Sink>::Lower(sum, in, sink);
  if (src == Dtype::kFloat16) in.operation = Operation::kFromHalf;
  if (src == Dtype::kBfloat16) in.operation = Operation::kFromBfloat16;
  if (dst == Dtype::kFloat16) in.operation = Operation::kToHalf;
  if (dst == Dtype::kBfloat16) in.operation = Operation::kToBfloat16;
  sink.Take(in, false);
}

}  // namespace ascops
