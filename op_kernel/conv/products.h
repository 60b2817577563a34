// Adds sums of products to a float32 tile, on the vector unit.
#pragma once

#include "op_kernel/conv/depthwise_tiling.h"
#include "op_kernel/tile/math.h"

namespace ascops {

// A loop over terms, with its steps through the two tiles.
struct Terms {
  uint32_t count;
  int32_t first_step;
  int32_t second_step;
};

// Makes `count` sums, each a run of lanes. They all take the same runs of the second tile.
struct ProductSums {
  int32_t first;
  int32_t second;
  int32_t dst;
  uint32_t count;
  int32_t first_step;
  int32_t dst_step;
  Terms rows;
  Terms columns;
  uint32_t run;  // A multiple of 16, like every step.
};

#if ASCOPS_REGBASE
namespace regbase {

// So many sums at once hide the latency of a multiply-add.
constexpr uint32_t kSumsAtOnce = 8;

template <bool kWanted>
__simd_callee__ inline void AddProduct(FloatRegister& sum, __ubuf__ float* first,
                                       FloatRegister& factor, reg::MaskReg& all) {
  if constexpr (kWanted) {
    FloatRegister lanes;
    reg::LoadAlign<float>(lanes, first);
    reg::MulAddDst(sum, lanes, factor, all);
  }
}

template <bool kWanted>
__simd_callee__ inline void AddToMemory(__ubuf__ float* dst, FloatRegister& sum,
                                        reg::MaskReg& mask) {
  if constexpr (kWanted) {
    FloatRegister before;
    reg::LoadAlign<float>(before, dst);
    reg::Add(sum, sum, before, mask);
    reg::StoreAlign<float>(dst, sum, mask);
  }
}

template <uint32_t kSums>
__simd_vf__ inline void AddProductSums(__ubuf__ float* dst, __ubuf__ float* first,
                                       __ubuf__ float* second, uint32_t run, uint16_t batches,
                                       int32_t dst_step, int32_t first_step, uint16_t rows,
                                       int32_t first_row, int32_t second_row, uint16_t columns,
                                       int32_t first_column, int32_t second_column) {
  const auto registers = static_cast<uint16_t>((run + kLanes - 1) / kLanes);
  const int64_t to_step = dst_step;
  const int64_t step = first_step;
  reg::MaskReg all = reg::CreateMask<float>();
  for (uint16_t batch = 0; batch < batches;
       ++batch, dst += kSums * to_step, first += kSums * step) {
    uint32_t lanes_left = run;
    for (uint16_t i = 0; i < registers; ++i) {
      FloatRegister sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7, factor;
      reg::Duplicate(sum0, 0.0F);
      sum7 = sum6 = sum5 = sum4 = sum3 = sum2 = sum1 = sum0;
      for (uint16_t row = 0; row < rows; ++row) {
        __ubuf__ float* left = first + i * kLanes + row * first_row;
        __ubuf__ float* right = second + i * kLanes + row * second_row;
        for (uint16_t j = 0; j < columns; ++j, left += first_column, right += second_column) {
          reg::LoadAlign<float>(factor, right);
          AddProduct<true>(sum0, left, factor, all);
          AddProduct<(kSums > 1)>(sum1, left + step, factor, all);
          AddProduct<(kSums > 2)>(sum2, left + 2 * step, factor, all);
          AddProduct<(kSums > 3)>(sum3, left + 3 * step, factor, all);
          AddProduct<(kSums > 4)>(sum4, left + 4 * step, factor, all);
          AddProduct<(kSums > 5)>(sum5, left + 5 * step, factor, all);
          AddProduct<(kSums > 6)>(sum6, left + 6 * step, factor, all);
          AddProduct<(kSums > 7)>(sum7, left + 7 * step, factor, all);
        }
      }
      reg::MaskReg mask = reg::UpdateMask<float>(lanes_left);
      __ubuf__ float* to = dst + i * kLanes;
      AddToMemory<true>(to, sum0, mask);
      AddToMemory<(kSums > 1)>(to + to_step, sum1, mask);
      AddToMemory<(kSums > 2)>(to + 2 * to_step, sum2, mask);
      AddToMemory<(kSums > 3)>(to + 3 * to_step, sum3, mask);
      AddToMemory<(kSums > 4)>(to + 4 * to_step, sum4, mask);
      AddToMemory<(kSums > 5)>(to + 5 * to_step, sum5, mask);
      AddToMemory<(kSums > 6)>(to + 6 * to_step, sum6, mask);
      AddToMemory<(kSums > 7)>(to + 7 * to_step, sum7, mask);
    }
  }
}

// Whole batches of kSums, and then one of the rest.
template <uint32_t kSums = kSumsAtOnce>
__aicore__ inline void AddBatches(__ubuf__ float* dst, __ubuf__ float* first,
                                  __ubuf__ float* second, const ProductSums& sums, uint32_t count,
                                  uint32_t rows, uint32_t columns) {
  const uint32_t done = count / kSums * kSums;
  if (done > 0) {
    asc_vf_call<AddProductSums<kSums>>(
        dst, first, second, sums.run, static_cast<uint16_t>(count / kSums), sums.dst_step,
        sums.first_step, static_cast<uint16_t>(rows), sums.rows.first_step, sums.rows.second_step,
        static_cast<uint16_t>(columns), sums.columns.first_step, sums.columns.second_step);
  }
  if constexpr (kSums > 1) {
    if (done == count) return;
    AddBatches<kSums - 1>(dst + done * sums.dst_step, first + done * sums.first_step, second, sums,
                          count - done, rows, columns);
  }
}

}  // namespace regbase

// Many terms are added a few at a time, so that no chain of roundings is long.
__aicore__ inline void AddProducts(const Tile& dst, const Tile& first, const Tile& second,
                                   const ProductSums& sums) {
  const Terms& rows = sums.rows;
  const Terms& columns = sums.columns;
  if (columns.count == 0) return;
  const uint32_t rows_at_once = Max(kTermsAtOnce / columns.count, 1U);
  for (uint32_t i = 0; i < rows.count; i += rows_at_once) {
    for (uint32_t j = 0; j < columns.count; j += kTermsAtOnce) {
      regbase::AddBatches(
          AddressOf<float>(dst) + sums.dst,
          AddressOf<float>(first) + sums.first + i * rows.first_step + j * columns.first_step,
          AddressOf<float>(second) + sums.second +
              static_cast<int32_t>(i * rows.second_step + j * columns.second_step),
          sums, sums.count, Min(rows.count - i, rows_at_once),
          Min(columns.count - j, kTermsAtOnce));
    }
  }
}
#else
// Each term is added in memory, so the planner keeps a sum's terms to kTermsAtOnce.
__aicore__ inline void AddProducts(const Tile& dst, const Tile& first, const Tile& second,
                                   const ProductSums& sums) {
  constexpr int32_t kLongestStep = UINT8_MAX * kBlockFloats;
  const uint32_t at_once = Max(sums.first_step, sums.dst_step) <= kLongestStep ? kMostRepeats : 1;
  const auto dst_blocks = static_cast<uint8_t>(sums.dst_step / kBlockFloats);
  const auto first_blocks = static_cast<uint8_t>(sums.first_step / kBlockFloats);
  const AscendC::BinaryRepeatParams steps{1, 1, 1, dst_blocks, first_blocks, 0};
  for (uint32_t done = 0; done < sums.count; done += at_once) {
    const auto repeats = static_cast<uint8_t>(Min(sums.count - done, at_once));
    for (uint32_t lane = 0; lane < sums.run; lane += kRepeatFloats) {
      const uint64_t mask = Min(sums.run - lane, kRepeatFloats);
      const Floats to = dst.As<float>()[sums.dst + done * sums.dst_step + lane];
      for (uint32_t i = 0; i < sums.rows.count; ++i) {
        uint32_t left = sums.first + done * sums.first_step + lane + i * sums.rows.first_step;
        uint32_t right = sums.second + lane + i * sums.rows.second_step;
        for (uint32_t j = 0; j < sums.columns.count; ++j) {
          AscendC::MulAddDst(to, first.As<float>()[left], second.As<float>()[right], mask, repeats,
                             steps);
          AscendC::PipeBarrier<PIPE_V>();
          left += sums.columns.first_step;
          right += sums.columns.second_step;
        }
      }
    }
  }
}
#endif

}  // namespace ascops
