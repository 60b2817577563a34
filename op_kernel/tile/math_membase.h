// Tile arithmetic for A2 and A3, whose instructions work from UB to UB on 32-byte blocks. The
// planner sees to it that sums are in float32 and their runs start on blocks.
#pragma once

#include "op_kernel/tile/row_sum.h"
#include "op_kernel/tile/tile.h"

namespace ascops {
namespace membase {

enum class Operation : uint8_t { kZero, kSet, kAdd };

__aicore__ inline uint8_t Blocks(int32_t floats) {
  return static_cast<uint8_t>(floats / static_cast<int32_t>(kBlockFloats));
}

__aicore__ inline void ApplyToRun(Operation operation, const Floats& dst, const Floats& src,
                                  uint32_t run, float scale) {
  const auto count = static_cast<int32_t>(run);
  if (operation == Operation::kZero) AscendC::Duplicate(dst, 0.0F, count);
  if (operation == Operation::kSet) AscendC::Muls(dst, src, scale, count);
  if (operation == Operation::kAdd) AscendC::Axpy(dst, src, scale, count);
}

// A destination step of 0 adds all the repeats into one run, which only Add may do.
__aicore__ inline void ApplyAlongLoop(Operation operation, const Floats& dst, const Floats& src,
                                      uint32_t run, float scale, const Loop& loop) {
  const uint8_t dst_blocks = Blocks(loop.dst_step);
  const uint8_t src_blocks = Blocks(loop.src_step);
  const AscendC::UnaryRepeatParams steps{1, 1, dst_blocks, src_blocks};
  for (uint32_t done = 0; done < loop.count; done += kMostRepeats) {
    const auto repeats = static_cast<uint8_t>(Min(loop.count - done, kMostRepeats));
    if (loop.dst_step == 0) AscendC::PipeBarrier<PIPE_V>();
    for (uint32_t column = 0; column < run; column += kRepeatFloats) {
      const uint64_t mask = Min(run - column, kRepeatFloats);
      const Floats to = dst[done * loop.dst_step + column];
      const Floats from = src[done * loop.src_step + column];
      if (operation == Operation::kZero) {
        AscendC::Duplicate(to, 0.0F, mask, repeats, 1, dst_blocks);
      } else if (operation == Operation::kSet) {
        AscendC::Muls(to, from, scale, mask, repeats, steps);
      } else if (loop.dst_step != 0) {
        AscendC::Axpy(to, from, scale, mask, repeats, steps);
      } else {
        AscendC::Add(to, from, to, mask, repeats,
                     AscendC::BinaryRepeatParams{1, 1, 1, 0, src_blocks, 0});
      }
    }
  }
}

__aicore__ inline void SumAlongLanes(const Floats& dst, const Floats& src, const RowSum& sum) {
  Sweep sweep(sum);
  const bool along_taps = sweep.repeated == Sweep::kAlongTaps;
  Loop repeated = {sum.taps - 1, sum.tap_step, 0};
  if (sweep.repeated < Sweep::kLoops) {
    repeated = sweep.loops[sweep.repeated];
    sweep.loops[sweep.repeated].count = 1;
  }
  const float scale = sum.factor / static_cast<float>(sum.divisor);
  const uint32_t passes = along_taps ? 2 : Max(sum.taps, 1U);
  const Loop* loops = sweep.loops;
  for (int32_t pass = 0; pass < static_cast<int32_t>(passes); ++pass) {
    Operation operation = pass > 0 || sum.accumulate ? Operation::kAdd : Operation::kSet;
    if (sum.taps == 0) operation = Operation::kZero;
    const bool by_run = sweep.repeated == Sweep::kAlongRun || (along_taps && pass == 0);
    int32_t positions[Sweep::kLoops] = {};
    for (bool more = true; more;) {
      int32_t to = sum.dst;
      int32_t from = sum.src + pass * sum.tap_step;
      for (uint32_t i = 0; i < Sweep::kLoops; ++i) {
        to += positions[i] * loops[i].dst_step;
        from += positions[i] * loops[i].src_step;
      }
      if (by_run) {
        ApplyToRun(operation, dst[to], src[from], sum.run, scale);
      } else {
        ApplyAlongLoop(operation, dst[to], src[from], sum.run, scale, repeated);
      }
      more = false;
      for (uint32_t i = Sweep::kLoops; i-- > 0 && !more;) {
        more = ++positions[i] < static_cast<int32_t>(loops[i].count);
        if (!more) positions[i] = 0;
      }
    }
    AscendC::PipeBarrier<PIPE_V>();
  }
}

// Each row is at most one repeat long.
__aicore__ inline void SumAcrossLanes(const Floats& dst, const Floats& src, const RowSum& sum) {
  constexpr uint32_t kBatch = kMostRepeats / kBlockFloats * kBlockFloats;  // Ends on a block.
  const Loop& rows = sum.loops[RowSum::kLoops - 1];
  for (uint32_t done = 0; done < rows.count; done += kBatch) {
    AscendC::WholeReduceSum(dst[done * rows.dst_step], src[done * rows.src_step],
                            static_cast<int32_t>(sum.taps),
                            static_cast<int32_t>(Min(rows.count - done, kBatch)), rows.dst_step, 1,
                            rows.src_step / static_cast<int32_t>(kBlockFloats));
  }
  AscendC::PipeBarrier<PIPE_V>();
}

template <typename T>
__aicore__ inline void Convert(const Tile& dst, const Tile& src, uint32_t count) {
  if (dst.dtype == Dtype::kFloat32) {
    AscendC::Cast(dst.As<float>(), src.As<T>(), AscendC::RoundMode::CAST_NONE, count);
  } else {
    AscendC::Cast(dst.As<T>(), src.As<float>(), AscendC::RoundMode::CAST_RINT, count);
  }
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace membase

// Between different dtypes, only a flat copy is possible.
__aicore__ inline void SumRows(const Tile& dst, const Tile& src, const RowSum& sum) {
  if (dst.dtype == Dtype::kFloat16 || src.dtype == Dtype::kFloat16) {
    membase::Convert<half>(dst, src, sum.run);
  } else if (dst.dtype == Dtype::kBfloat16 || src.dtype == Dtype::kBfloat16) {
    membase::Convert<bfloat16_t>(dst, src, sum.run);
  } else if (sum.IsAcrossLanes()) {
    membase::SumAcrossLanes(dst.As<float>(), src.As<float>(), sum);
  } else {
    membase::SumAlongLanes(dst.As<float>(), src.As<float>(), sum);
  }
}

__aicore__ inline void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor) {
  AscendC::Duplicate(dst.As<float>(), divisor, static_cast<int32_t>(count));
  AscendC::PipeBarrier<PIPE_V>();
  AscendC::Div(dst.As<float>(), src.As<float>(), dst.As<float>(), static_cast<int32_t>(count));
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace ascops
