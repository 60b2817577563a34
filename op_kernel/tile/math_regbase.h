// Tile arithmetic in registers, for the 950 and the CPU. Runs may start anywhere, and a sum widens
// its sources and rounds its result in the same pass.
//
// Register functions take only scalars, and their loops count a uint16_t from 0 with no branch
// inside, so that the chip runs them as hardware loops.
#pragma once

#include "op_kernel/tile/registers.h"
#include "op_kernel/tile/row_sum.h"
#include "op_kernel/tile/tile.h"

namespace ascops {
namespace regbase {

// A run is covered by groups of four registers, then single ones, then one partial register.
enum class Span : uint8_t { kFour, kOne, kPart };

template <typename Src>
__simd_callee__ inline void AddTap(FloatRegister& sum, __ubuf__ Src* address, float scale,
                                   reg::MaskReg& all) {
  FloatRegister tap;
  LoadLanes(tap, address, all);
  reg::Axpy(sum, tap, scale, all);
}

// kTaps is 0 where `taps` and `width` are left to run time; otherwise the width is 1.
template <typename Dst, typename Src, Span kSpan, uint16_t kTaps>
__simd_callee__ inline void SumSpan(__ubuf__ Dst* dst, __ubuf__ Src* src, uint32_t lanes,
                                    uint16_t taps, int32_t tap_step, uint16_t width,
                                    int32_t width_step, float scale, reg::MaskReg& all) {
  constexpr bool kFour = kSpan == Span::kFour;
  FloatRegister sum0, sum1, sum2, sum3;
  reg::Duplicate(sum0, 0.0F);
  if constexpr (kFour) sum3 = sum2 = sum1 = sum0;
  const uint16_t tap_count = kTaps == 0 ? taps : kTaps;
  for (uint16_t tap = 0; tap < tap_count; ++tap, src += tap_step) {
    AddTap(sum0, src, scale, all);
    if constexpr (kFour) {
      AddTap(sum1, src + kLanes, scale, all);
      AddTap(sum2, src + 2 * kLanes, scale, all);
      AddTap(sum3, src + 3 * kLanes, scale, all);
    }
  }
  reg::RegTensor<Dst> out0, out1, out2, out3;
  Narrow<Dst>(out0, sum0, all);
  if constexpr (kFour) {
    Narrow<Dst>(out1, sum1, all);
    Narrow<Dst>(out2, sum2, all);
    Narrow<Dst>(out3, sum3, all);
  }
  const uint16_t copies = kTaps == 0 ? width : 1;
  for (uint16_t copy = 0; copy < copies; ++copy, dst += width_step) {
    reg::Store<Dst>(dst, out0, kSpan == Span::kPart ? lanes : kLanes);
    if constexpr (kFour) {
      reg::Store<Dst>(dst + kLanes, out1, kLanes);
      reg::Store<Dst>(dst + 2 * kLanes, out2, kLanes);
      reg::Store<Dst>(dst + 3 * kLanes, out3, kLanes);
    }
  }
}

template <typename Dst, typename Src, uint16_t kTaps>
__simd_vf__ inline void SumAlongLanes(__ubuf__ Dst* dst, __ubuf__ Src* src, uint16_t outer,
                                      int32_t outer_dst, int32_t outer_src, uint16_t inner,
                                      int32_t inner_dst, int32_t inner_src, uint32_t run,
                                      uint16_t taps, int32_t tap_step, uint16_t width,
                                      int32_t width_step, float scale) {
  reg::MaskReg all = reg::CreateMask<float>();
  const auto fours = static_cast<uint16_t>(run / (4 * kLanes));
  const auto ones = static_cast<uint16_t>(run / kLanes % 4);
  const uint32_t lanes = run % kLanes;
  const uint16_t wholes = run >= kLanes ? outer : 0;
  for (uint16_t i = 0; i < wholes; ++i) {
    __ubuf__ Dst* row_dst = dst + i * outer_dst;
    __ubuf__ Src* row_src = src + i * outer_src;
    for (uint16_t j = 0; j < inner; ++j, row_dst += inner_dst, row_src += inner_src) {
      __ubuf__ Dst* to = row_dst;
      __ubuf__ Src* from = row_src;
      for (uint16_t k = 0; k < fours; ++k, to += 4 * kLanes, from += 4 * kLanes) {
        SumSpan<Dst, Src, Span::kFour, kTaps>(to, from, 0, taps, tap_step, width, width_step, scale,
                                              all);
      }
      for (uint16_t k = 0; k < ones; ++k, to += kLanes, from += kLanes) {
        SumSpan<Dst, Src, Span::kOne, kTaps>(to, from, 0, taps, tap_step, width, width_step, scale,
                                             all);
      }
    }
  }
  const uint16_t parts = lanes != 0 ? outer : 0;
  for (uint16_t i = 0; i < parts; ++i) {
    __ubuf__ Dst* to = dst + i * outer_dst + (run - lanes);
    __ubuf__ Src* from = src + i * outer_src + (run - lanes);
    for (uint16_t j = 0; j < inner; ++j, to += inner_dst, from += inner_src) {
      SumSpan<Dst, Src, Span::kPart, kTaps>(to, from, lanes, taps, tap_step, width, width_step,
                                            scale, all);
    }
  }
}

template <typename Src>
__simd_vf__ inline void AddRows(__ubuf__ float* dst, __ubuf__ Src* src, uint16_t outer,
                                int32_t outer_dst, int32_t outer_src, uint16_t inner,
                                int32_t inner_dst, int32_t inner_src, uint32_t run, float scale) {
  reg::MaskReg all = reg::CreateMask<float>();
  const auto ones = static_cast<uint16_t>(run / kLanes);
  const uint32_t lanes = run % kLanes;
  const uint16_t parts = lanes != 0;
  FloatRegister sum;
  for (uint16_t i = 0; i < outer; ++i, dst += outer_dst, src += outer_src) {
    for (uint16_t j = 0; j < inner; ++j) {
      __ubuf__ float* to = dst + j * inner_dst;
      __ubuf__ Src* from = src + j * inner_src;
      for (uint16_t k = 0; k < ones; ++k, to += kLanes, from += kLanes) {
        LoadLanes(sum, to, all);
        AddTap(sum, from, scale, all);
        StoreLanes(to, sum, kLanes, all);
      }
      for (uint16_t k = 0; k < parts; ++k) {
        LoadLanes(sum, to, all);
        AddTap(sum, from, scale, all);
        StoreLanes(to, sum, lanes, all);
      }
    }
  }
}

template <bool kZeros>
__simd_callee__ inline void MoveWords(__ubuf__ uint16_t* to, __ubuf__ uint16_t* from,
                                      uint32_t count) {
  reg::RegTensor<uint16_t> words;
  if constexpr (kZeros) {
    reg::Duplicate(words, uint16_t{0});
  } else {
    reg::Load<uint16_t>(words, from);
  }
  reg::Store<uint16_t>(to, words, count);
}

// Copies or zeroes 16-bit words, so it serves every dtype and changes no bit.
template <bool kZeros>
__simd_vf__ inline void CopyRows(__ubuf__ uint16_t* dst, __ubuf__ uint16_t* src, uint16_t outer,
                                 int32_t outer_dst, int32_t outer_src, uint16_t inner,
                                 int32_t inner_dst, int32_t inner_src, uint32_t run) {
  constexpr uint32_t kWords = 2 * kLanes;
  const auto pairs = static_cast<uint16_t>((run - 1) / kWords / 2);
  const auto ones = static_cast<uint16_t>((run - 1) / kWords % 2);
  const uint32_t last = (run - 1) % kWords + 1;
  for (uint16_t i = 0; i < outer; ++i, dst += outer_dst, src += outer_src) {
    for (uint16_t j = 0; j < inner; ++j) {
      __ubuf__ uint16_t* to = dst + j * inner_dst;
      __ubuf__ uint16_t* from = src + j * inner_src;
      for (uint16_t k = 0; k < pairs; ++k, to += 2 * kWords, from += 2 * kWords) {
        MoveWords<kZeros>(to, from, kWords);
        MoveWords<kZeros>(to + kWords, from + kWords, kWords);
      }
      for (uint16_t k = 0; k < ones; ++k, to += kWords, from += kWords)
        MoveWords<kZeros>(to, from, kWords);
      MoveWords<kZeros>(to, from, last);
    }
  }
}

template <typename Dst, typename Src>
__simd_vf__ inline void SumAcrossLanes(__ubuf__ Dst* dst, __ubuf__ Src* src, uint16_t outer,
                                       int32_t outer_dst, int32_t outer_src, uint16_t inner,
                                       int32_t inner_dst, int32_t inner_src, uint32_t taps,
                                       float scale) {
  reg::MaskReg all = reg::CreateMask<float>();
  const uint32_t whole = (taps - 1) / kLanes;
  const auto fours = static_cast<uint16_t>(whole / 4);
  const auto ones = static_cast<uint16_t>(whole % 4);
  uint32_t last_lanes = taps - whole * kLanes;
  reg::MaskReg last = reg::UpdateMask<float>(last_lanes);
  FloatRegister sum0, sum1, sum2, sum3;
  for (uint16_t i = 0; i < outer; ++i, dst += outer_dst, src += outer_src) {
    for (uint16_t j = 0; j < inner; ++j) {
      __ubuf__ Src* from = src + j * inner_src;
      reg::Duplicate(sum0, 0.0F);
      sum3 = sum2 = sum1 = sum0;
      for (uint16_t k = 0; k < fours; ++k, from += 4 * kLanes) {
        AddTap(sum0, from, scale, all);
        AddTap(sum1, from + kLanes, scale, all);
        AddTap(sum2, from + 2 * kLanes, scale, all);
        AddTap(sum3, from + 3 * kLanes, scale, all);
      }
      reg::Add(sum0, sum0, sum1, all);
      for (uint16_t k = 0; k < ones; ++k, from += kLanes) AddTap(sum2, from, scale, all);
      LoadLanes(sum1, from, all);
      reg::Muls(sum1, sum1, scale, last);  // The mask also clears what lies beyond the row.
      reg::Add(sum1, sum1, sum3, all);
      reg::Add(sum0, sum0, sum2, all);
      reg::Add(sum0, sum0, sum1, all);
      reg::Reduce<reg::ReduceType::SUM>(sum0, sum0, all);
      StoreLanes(dst + j * inner_dst, sum0, 1, all);
    }
  }
}

__simd_vf__ inline void DivideRun(__ubuf__ float* dst, __ubuf__ float* src, uint32_t count,
                                  float divisor) {
  reg::MaskReg all = reg::CreateMask<float>();
  const auto ones = static_cast<uint16_t>((count - 1) / kLanes);
  FloatRegister divisors, lanes;
  reg::Duplicate(divisors, divisor);
  for (uint16_t i = 0; i < ones; ++i, dst += kLanes, src += kLanes) {
    LoadLanes(lanes, src, all);
    reg::Div(lanes, lanes, divisors, all);
    StoreLanes(dst, lanes, kLanes, all);
  }
  LoadLanes(lanes, src, all);
  reg::Div(lanes, lanes, divisors, all);
  StoreLanes(dst, lanes, (count - 1) % kLanes + 1, all);
}

template <typename Dst, typename Src>
__aicore__ inline void SumRowsAs(const Tile& dst_tile, const Tile& src_tile, const RowSum& sum) {
  __ubuf__ Dst* dst = AddressOf<Dst>(dst_tile) + sum.dst;
  __ubuf__ Src* src = AddressOf<Src>(src_tile) + sum.src;
  const Loop& outer = sum.loops[1];
  const Loop& inner = sum.loops[2];
  const auto outers = static_cast<uint16_t>(outer.count);
  const auto inners = static_cast<uint16_t>(inner.count);
  const auto taps = static_cast<uint16_t>(sum.taps);
  const auto width = static_cast<uint16_t>(sum.width);
  const float scale = sum.factor / static_cast<float>(sum.divisor);
#define ASCOPS_ROWS outers, outer.dst_step, outer.src_step, inners, inner.dst_step, inner.src_step
#define ASCOPS_SUM_ALONG(kTaps)                                                                   \
  asc_vf_call<SumAlongLanes<Dst, Src, kTaps>>(dst, src, ASCOPS_ROWS, sum.run, taps, sum.tap_step, \
                                              width, sum.width_step, scale)
#define ASCOPS_COPY(kZeros)                                                               \
  asc_vf_call<CopyRows<kZeros>>((__ubuf__ uint16_t*)dst, (__ubuf__ uint16_t*)src, outers, \
                                outer.dst_step * kWords, outer.src_step * kWords, inners, \
                                inner.dst_step * kWords, inner.src_step * kWords,         \
                                sum.run * kWords)
  constexpr int32_t kWords = sizeof(Dst) / sizeof(uint16_t);
  for (uint32_t i = 0; i < sum.loops[0].count; ++i) {
    if (sum.accumulate) {
      asc_vf_call<AddRows<Src>>((__ubuf__ float*)dst, src, ASCOPS_ROWS, sum.run, scale);
    } else if (taps == 0 && width == 1) {
      ASCOPS_COPY(true);
    } else if (sum.IsCopy() && dst_tile.dtype == src_tile.dtype) {
      ASCOPS_COPY(false);
    } else if (sum.IsAcrossLanes() && taps > kMostTapsOneByOne) {
      asc_vf_call<SumAcrossLanes<Dst, Src>>(dst, src, ASCOPS_ROWS, sum.taps, scale);
    } else if (width == 1 && taps == 1) {
      ASCOPS_SUM_ALONG(1);
    } else if (width == 1 && taps == 2) {
      ASCOPS_SUM_ALONG(2);
    } else if (width == 1 && taps == 3) {
      ASCOPS_SUM_ALONG(3);
    } else {
      ASCOPS_SUM_ALONG(0);
    }
    dst += sum.loops[0].dst_step;
    src += sum.loops[0].src_step;
  }
#undef ASCOPS_SUM_ALONG
#undef ASCOPS_COPY
#undef ASCOPS_ROWS
}

template <typename T>
__aicore__ inline void SumNarrowRows(const Tile& dst, const Tile& src, const RowSum& sum) {
  if (dst.dtype == src.dtype) {
    SumRowsAs<T, T>(dst, src, sum);
  } else if (dst.dtype == Dtype::kFloat32) {
    SumRowsAs<float, T>(dst, src, sum);
  } else {
    SumRowsAs<T, float>(dst, src, sum);
  }
}

}  // namespace regbase

// Float16 and bfloat16 meet only through float32.
__aicore__ inline void SumRows(const Tile& dst, const Tile& src, const RowSum& sum) {
  if (dst.dtype == Dtype::kFloat16 || src.dtype == Dtype::kFloat16) {
    regbase::SumNarrowRows<half>(dst, src, sum);
  } else if (dst.dtype == Dtype::kBfloat16 || src.dtype == Dtype::kBfloat16) {
    regbase::SumNarrowRows<bfloat16_t>(dst, src, sum);
  } else {
    regbase::SumRowsAs<float, float>(dst, src, sum);
  }
}

__aicore__ inline void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor) {
  asc_vf_call<regbase::DivideRun>(AddressOf<float>(dst), AddressOf<float>(src), count, divisor);
}

}  // namespace ascops
