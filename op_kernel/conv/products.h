// Sums of products on the vector unit.
#pragma once

#include "op_kernel/tile/math.h"

namespace ascops {

// For each of `repeats`, adds up products of runs of two float32 tiles. In each
// Loop, `src_step` moves in the first tile and `dst_step` in the second.
struct ProductSum {
  int32_t first;
  int32_t second;
  Loop repeats;
  Loop terms[2];
  uint32_t run;  // A multiple of 16.
  int32_t dst;
  int32_t dst_step;  // Between the repeats' sums.
};

#if ASCOPS_REGBASE
namespace regbase {

template <bool kShared>
__simd_callee__ inline void AddProduct(FloatRegister& sum, __ubuf__ float* first,
                                       FloatRegister& factor, __ubuf__ float* second,
                                       reg::MaskReg& all) {
  FloatRegister lanes;
  LoadLanes(lanes, first, all);
  if constexpr (!kShared) LoadLanes(factor, second, all);
  reg::MulAddDst(sum, lanes, factor, all);
}

// One register's worth of the runs of one or four repeats. With kShared, the repeats all take the
// same runs of the second tile.
template <bool kFour, bool kShared>
__simd_callee__ inline void SumProductSpan(__ubuf__ float* dst, __ubuf__ float* first,
                                           __ubuf__ float* second, int64_t dst_step, uint32_t lanes,
                                           int64_t first_step, int64_t second_step, uint16_t rows,
                                           int64_t first_row, int64_t second_row, uint16_t columns,
                                           int64_t first_column, int64_t second_column,
                                           reg::MaskReg& all) {
  FloatRegister sum0, sum1, sum2, sum3, factor;
  reg::Duplicate(sum0, 0.0F);
  if constexpr (kFour) sum3 = sum2 = sum1 = sum0;
  for (uint16_t i = 0; i < rows; ++i, first += first_row, second += second_row) {
    __ubuf__ float* left = first;
    __ubuf__ float* right = second;
    for (uint16_t j = 0; j < columns; ++j, left += first_column, right += second_column) {
      AddProduct<false>(sum0, left, factor, right, all);
      if constexpr (kFour) {
        AddProduct<kShared>(sum1, left + first_step, factor, right + second_step, all);
        AddProduct<kShared>(sum2, left + 2 * first_step, factor, right + 2 * second_step, all);
        AddProduct<kShared>(sum3, left + 3 * first_step, factor, right + 3 * second_step, all);
      }
    }
  }
  StoreLanes(dst, sum0, lanes, all);
  if constexpr (kFour) {
    StoreLanes(dst += dst_step, sum1, lanes, all);
    StoreLanes(dst += dst_step, sum2, lanes, all);
    StoreLanes(dst + dst_step, sum3, lanes, all);
  }
}

template <bool kFour, bool kShared>
__simd_vf__ inline void SumProductGroups(__ubuf__ float* dst, __ubuf__ float* first,
                                         __ubuf__ float* second, uint32_t run, uint16_t groups,
                                         int32_t dst_step, int32_t first_step, int32_t second_step,
                                         uint16_t rows, int32_t first_row, int32_t second_row,
                                         uint16_t columns, int32_t first_column,
                                         int32_t second_column) {
  constexpr int64_t kGroup = kFour ? 4 : 1;
  const auto ones = static_cast<uint16_t>(run / kLanes);
  const uint16_t parts = kLanes > 16 && run % kLanes != 0;
  reg::MaskReg all = reg::CreateMask<float>();
  for (uint16_t group = 0; group < groups; ++group, dst += kGroup * dst_step,
                first += kGroup * first_step, second += kGroup * second_step) {
    uint32_t lane = 0;
    for (uint16_t k = 0; k < ones; ++k, lane += kLanes) {
      SumProductSpan<kFour, kShared>(dst + lane, first + lane, second + lane, dst_step, kLanes,
                                     first_step, second_step, rows, first_row, second_row, columns,
                                     first_column, second_column, all);
    }
    for (uint16_t k = 0; k < parts; ++k) {
      SumProductSpan<kFour, kShared>(dst + lane, first + lane, second + lane, dst_step, run - lane,
                                     first_step, second_step, rows, first_row, second_row, columns,
                                     first_column, second_column, all);
    }
  }
}

template <bool kFour, bool kShared>
__aicore__ inline void SumProductsAs(const Tile& dst, const Tile& first, const Tile& second,
                                     const ProductSum& sum, uint32_t done, uint32_t groups) {
  if (groups == 0) return;
  const Loop& rows = sum.terms[0];
  const Loop& columns = sum.terms[1];
  asc_vf_call<SumProductGroups<kFour, kShared>>(
      AddressOf<float>(dst) + sum.dst + done * sum.dst_step,
      AddressOf<float>(first) + sum.first + done * sum.repeats.src_step,
      AddressOf<float>(second) + sum.second + done * sum.repeats.dst_step, sum.run,
      static_cast<uint16_t>(groups), sum.dst_step, sum.repeats.src_step, sum.repeats.dst_step,
      static_cast<uint16_t>(rows.count), rows.src_step, rows.dst_step,
      static_cast<uint16_t>(columns.count), columns.src_step, columns.dst_step);
}

}  // namespace regbase

__aicore__ inline void SumProducts(const Tile& dst, const Tile& first, const Tile& second,
                                   const ProductSum& sum) {
  const uint32_t fours = sum.repeats.count / 4;
  if (sum.repeats.dst_step == 0) {
    regbase::SumProductsAs<true, true>(dst, first, second, sum, 0, fours);
  } else {
    regbase::SumProductsAs<true, false>(dst, first, second, sum, 0, fours);
  }
  regbase::SumProductsAs<false, false>(dst, first, second, sum, 4 * fours, sum.repeats.count % 4);
}

#else
namespace membase {

__aicore__ inline void MultiplyRuns(const Floats& dst, const Floats& first, const Floats& second,
                                    const ProductSum& sum, bool accumulate) {
  const Loop& loop = sum.repeats;
  const AscendC::BinaryRepeatParams steps{
      1, 1, 1, Blocks(sum.dst_step), Blocks(loop.src_step), Blocks(loop.dst_step)};
  const uint32_t at_once =
      Max(loop.dst_step, sum.dst_step) <= Sweep::kLongestStep ? kMostRepeats : 1;
  for (uint32_t done = 0; done < loop.count; done += at_once) {
    const auto repeats = static_cast<uint8_t>(Min(loop.count - done, at_once));
    for (uint32_t column = 0; column < sum.run; column += kRepeatFloats) {
      const uint64_t mask = Min(sum.run - column, kRepeatFloats);
      const Floats to = dst[sum.dst + done * sum.dst_step + column];
      const Floats left = first[done * loop.src_step + column];
      const Floats right = second[done * loop.dst_step + column];
      if (accumulate) {
        AscendC::MulAddDst(to, left, right, mask, repeats, steps);
      } else {
        AscendC::Mul(to, left, right, mask, repeats, steps);
      }
    }
  }
  AscendC::PipeBarrier<PIPE_V>();
}

}  // namespace membase

__aicore__ inline void SumProducts(const Tile& dst, const Tile& first, const Tile& second,
                                   const ProductSum& sum) {
  for (uint32_t term = 0; term < sum.terms[0].count * sum.terms[1].count; ++term) {
    const auto i = static_cast<int32_t>(term / sum.terms[1].count);
    const auto j = static_cast<int32_t>(term % sum.terms[1].count);
    membase::MultiplyRuns(
        dst.As<float>(),
        first.As<float>()[sum.first + i * sum.terms[0].src_step + j * sum.terms[1].src_step],
        second.As<float>()[sum.second + i * sum.terms[0].dst_step + j * sum.terms[1].dst_step], sum,
        term > 0);
  }
}

#endif

}  // namespace ascops
