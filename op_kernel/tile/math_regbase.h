// Tile arithmetic in registers, for the 950 and the CPU. Runs may start anywhere, and a sum widens
// its sources and rounds its result in the same pass.
//
// Register functions take only scalars, and their loops count a uint16_t from 0 with no branch
// inside, so that the chip runs them as hardware loops.
#pragma once

#include "op_kernel/tile/register_call.h"
#include "op_kernel/tile/registers.h"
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
ASCOPS_INLINE __aicore__ void CallOnce(__ubuf__ Dst* dst, __ubuf__ Src* src, const Call& call) {
  const Loop& outer = call.loops[1];
  const Loop& inner = call.loops[2];
  constexpr int32_t kWords = sizeof(Dst) / sizeof(uint16_t);
#define ASCOPS_ROWS(scaled)                                                             \
  static_cast<uint16_t>(outer.count), outer.dst_step*(scaled), outer.src_step*(scaled), \
      static_cast<uint16_t>(inner.count), inner.dst_step*(scaled), inner.src_step*(scaled)
#define ASCOPS_SUM_ALONG(kTaps)                                                              \
  asc_vf_call<SumAlongLanes<Dst, Src, kTaps>>(dst, src, ASCOPS_ROWS(1), call.run, call.taps, \
                                              call.tap_step, call.width, call.width_step,    \
                                              call.scale)
#define ASCOPS_COPY(kZeros)                                                       \
  asc_vf_call<CopyRows<kZeros>>((__ubuf__ uint16_t*)dst, (__ubuf__ uint16_t*)src, \
                                ASCOPS_ROWS(kWords), call.run * kWords)
  switch (call.method) {
    case Method::kAdd:
      return asc_vf_call<AddRows<Src>>((__ubuf__ float*)dst, src, ASCOPS_ROWS(1), call.run,
                                       call.scale);
    case Method::kZero:
      return ASCOPS_COPY(true);
    case Method::kCopy:
      return ASCOPS_COPY(false);
    case Method::kAcross:
      return asc_vf_call<SumAcrossLanes<Dst, Src>>(dst, src, ASCOPS_ROWS(1), uint32_t{call.taps},
                                                   call.scale);
    case Method::kOneTap:
      return ASCOPS_SUM_ALONG(1);
    case Method::kTwoTaps:
      return ASCOPS_SUM_ALONG(2);
    case Method::kThreeTaps:
      return ASCOPS_SUM_ALONG(3);
    case Method::kAnyTaps:
      return ASCOPS_SUM_ALONG(0);
  }
#undef ASCOPS_SUM_ALONG
#undef ASCOPS_COPY
#undef ASCOPS_ROWS
}

template <typename Dst, typename Src>
__attribute__((noinline)) __aicore__ void CallEach(const Bytes& dst, const Bytes& src,
                                                   const Call& call) {
  __ubuf__ Dst* to = (__ubuf__ Dst*)dst.GetPhyAddr() + call.dst;
  __ubuf__ Src* from = (__ubuf__ Src*)src.GetPhyAddr() + call.src;
  const Loop& loop = call.loops[0];
  for (uint32_t i = 0; i < loop.count; ++i, to += loop.dst_step, from += loop.src_step)
    CallOnce(to, from, call);
}

}  // namespace regbase

using VectorOp = regbase::Call;

ASCOPS_INLINE __aicore__ void Issue(const Bytes& dst, const Bytes& src, const VectorOp& op) {
  using regbase::CallEach;
  using regbase::Types;
  switch (op.types) {
    case Types::kFloats:
      return CallEach<float, float>(dst, src, op);
    case Types::kHalves:
      return CallEach<half, half>(dst, src, op);
    case Types::kFromHalf:
      return CallEach<float, half>(dst, src, op);
    case Types::kToHalf:
      return CallEach<half, float>(dst, src, op);
    case Types::kBfloat16s:
      return CallEach<bfloat16_t, bfloat16_t>(dst, src, op);
    case Types::kFromBfloat16:
      return CallEach<float, bfloat16_t>(dst, src, op);
    case Types::kToBfloat16:
      return CallEach<bfloat16_t, float>(dst, src, op);
  }
}

__aicore__ inline void Divide(const Tile& dst, const Tile& src, uint32_t count, float divisor) {
  asc_vf_call<regbase::DivideRun>(AddressOf<float>(dst), AddressOf<float>(src), count, divisor);
}

}  // namespace ascops
