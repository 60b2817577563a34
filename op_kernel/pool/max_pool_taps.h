// Finds the greatest of the taps that a table names. The first of equal values wins, and the last
// NaN. A2 works from UB to UB, and the 950 and the CPU in registers.
#pragma once

#include "op_kernel/pool/max_pool.h"
#include "op_kernel/pool/max_pool_tables.h"

namespace ascops::maxpool {

// Values, and where in the chunk each came from.
struct Maxima {
  Floats values;
  Floats places;

  ASCOPS_INLINE __aicore__ Maxima operator[](uint32_t offset) const {
    return {values[offset], places[offset]};
  }
};

#if ASCOPS_REGBASE
constexpr uint32_t kRegisterBlocks = (kLanes + kBlockFloats - 1) / kBlockFloats;

__simd_callee__ inline void KeepGreater(FloatRegister& best, FloatRegister& place,
                                        FloatRegister& value, FloatRegister& its_place,
                                        reg::MaskReg& all) {
  reg::MaskReg wins;
  reg::MaskReg is_nan;
  reg::Compare<float, AscendC::CMPMODE::GT>(wins, value, best, all);
  reg::Compare<float, AscendC::CMPMODE::NE>(is_nan, value, value, all);
  reg::Or(wins, wins, is_nan, all);
  reg::Select(best, value, best, wins);
  reg::Select(place, its_place, place, wins);
}

// In the first pass, the places are a table like that of the offsets.
template <bool kBlocks, bool kFirstPass>
__simd_callee__ inline void GatherTap(FloatRegister& value, FloatRegister& place,
                                      __ubuf__ float* values, __ubuf__ float* places,
                                      __ubuf__ uint32_t* table, reg::MaskReg& all) {
  reg::RegTensor<uint32_t> offsets;
  reg::LoadAlign<uint32_t>(offsets, table);
  if constexpr (kBlocks) {
    reg::GatherB(value, values, offsets, all);
    if constexpr (kFirstPass) reg::LoadAlign<float, reg::LoadDist::DIST_E2B_B32>(place, places);
    if constexpr (!kFirstPass) reg::GatherB(place, places, offsets, all);
  } else {
    reg::Gather(value, values, offsets, all);
    if constexpr (kFirstPass) reg::LoadAlign<float>(place, places);
    if constexpr (!kFirstPass) reg::Gather(place, places, offsets, all);
  }
}

template <bool kBlocks, bool kFirstPass>
__simd_vf__ inline void ScanTaps(__ubuf__ float* best_values, __ubuf__ float* best_places,
                                 __ubuf__ float* values, __ubuf__ float* places,
                                 __ubuf__ uint32_t* table, uint16_t registers, uint16_t taps) {
  constexpr uint32_t kOffsets = kBlocks ? kRegisterBlocks : kLanes;
  reg::MaskReg all = reg::CreateMask<float>();
  for (uint16_t i = 0; i < registers; ++i) {
    FloatRegister best, place, value, its_place;
    __ubuf__ uint32_t* offsets = table + i * kOffsets;
    __ubuf__ float* own_places = places + (kFirstPass ? i * kOffsets : 0);
    GatherTap<kBlocks, kFirstPass>(best, place, values, own_places, offsets, all);
    for (uint16_t tap = 1; tap < taps; ++tap) {
      offsets += registers * kOffsets;
      if constexpr (kFirstPass) own_places += registers * kOffsets;
      GatherTap<kBlocks, kFirstPass>(value, its_place, values, own_places, offsets, all);
      KeepGreater(best, place, value, its_place, all);
    }
    reg::StoreAlign<float>(best_values + i * kLanes, best, all);
    reg::StoreAlign<float>(best_places + i * kLanes, place, all);
  }
}

__simd_vf__ inline void MergeMaxima(__ubuf__ float* best_values, __ubuf__ float* best_places,
                                    __ubuf__ float* values, __ubuf__ float* places,
                                    uint16_t registers) {
  reg::MaskReg all = reg::CreateMask<float>();
  for (uint16_t i = 0; i < registers; ++i) {
    FloatRegister best, place, value, its_place;
    reg::LoadAlign<float>(best, best_values + i * kLanes);
    reg::LoadAlign<float>(place, best_places + i * kLanes);
    reg::LoadAlign<float>(value, values + i * kLanes);
    reg::LoadAlign<float>(its_place, places + i * kLanes);
    KeepGreater(best, place, value, its_place, all);
    reg::StoreAlign<float>(best_values + i * kLanes, best, all);
    reg::StoreAlign<float>(best_places + i * kLanes, place, all);
  }
}

class TapScanner {
 public:
  __aicore__ inline TapScanner(AscendC::TPipe& /*pipe*/, uint32_t /*bit_words*/) {}

  // What an offset counts for each word.
  __aicore__ inline static uint32_t Scale(const MaxPoolPass& pass) {
    return pass.unit == 1 ? 1 : sizeof(float);
  }

  __aicore__ inline void Scan(const Maxima& best, const Maxima& src, const Floats& table,
                              const MaxPoolPass& pass) {
    if (pass.unit > 1) {
      pass.axis == kWidth ? Call<true, true>(best, src, table, pass)
                          : Call<true, false>(best, src, table, pass);
    } else {
      pass.axis == kWidth ? Call<false, true>(best, src, table, pass)
                          : Call<false, false>(best, src, table, pass);
    }
  }

  __aicore__ inline void Merge(const Maxima& best, const Maxima& later, uint32_t count) {
    asc_vf_call<MergeMaxima>(At(best.values), At(best.places), At(later.values), At(later.places),
                             static_cast<uint16_t>(CeilDiv(count, kLanes)));
  }

 private:
  __aicore__ inline static __ubuf__ float* At(const Floats& words) {
    return (__ubuf__ float*)words.GetPhyAddr();
  }
  template <bool kBlocks, bool kFirstPass>
  __aicore__ inline static void Call(const Maxima& best, const Maxima& src, const Floats& table,
                                     const MaxPoolPass& pass) {
    asc_vf_call<ScanTaps<kBlocks, kFirstPass>>(
        At(best.values), At(best.places), At(src.values), At(src.places),
        (__ubuf__ uint32_t*)table.GetPhyAddr(), static_cast<uint16_t>(pass.Words() / kLanes),
        pass.taps);
  }
};
#else
class TapScanner {
 public:
  __aicore__ inline TapScanner(AscendC::TPipe& pipe, uint32_t bit_words)
      : bits_(pipe, 2 * bit_words),
        stays_(bits_.ReinterpretCast<uint16_t>()),
        is_number_(bits_[bit_words].ReinterpretCast<uint16_t>()) {
    SetCompareRegister(bits_, static_cast<uint32_t>((uint64_t)bits_.GetPhyAddr()));
  }

  __aicore__ inline static uint32_t Scale(const MaxPoolPass& /*pass*/) { return sizeof(float); }

  // The taps after the first are gathered behind `best`.
  __aicore__ inline void Scan(const Maxima& best, const Maxima& src, const Floats& table,
                              const MaxPoolPass& pass) {
    const uint32_t count = pass.Words();
    const uint32_t unit = pass.unit;
    const Maxima later = best[2 * count];
    for (uint32_t tap = 0; tap < pass.taps; ++tap) {
      const uint32_t first = tap * (count / unit);
      const Floats offsets = table[first];
      const Maxima& to = tap == 0 ? best : later;
      GatherWords(to.values, src.values, offsets, unit, count);
      // In the first pass, the places are a table like that of the offsets.
      if (pass.axis != kWidth) {
        GatherWords(to.places, src.places, offsets, unit, count);
      } else if (unit > 1) {
        AscendC::Brcb(to.places.ReinterpretCast<uint32_t>(),
                      src.places[first].ReinterpretCast<uint32_t>(), RepeatsFor(count),
                      AscendC::BrcbRepeatParams{1, kBlockFloats});
      } else {
        AscendC::Adds(AsIntegers(to.places), AsIntegers(src.places[first]), 0,
                      static_cast<int32_t>(count));
      }
      AscendC::PipeBarrier<PIPE_V>();
      if (tap > 0) Merge(best, later, count);
    }
  }

  // Every comparison with NaN is false on A2, NE included. So `best` stays where the later value is
  // not greater, and equals itself. `count` is whole repeats, or a part of one.
  __aicore__ inline void Merge(const Maxima& best, const Maxima& later, uint32_t count) {
    using AscendC::CMPMODE;
    constexpr auto kMode = AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE;
    const uint32_t lanes = Min(count, kRepeatFloats);
    count = Max(count, kRepeatFloats);
    const auto halves = static_cast<int32_t>(count / 16);
    const auto repeats = static_cast<uint8_t>(count / kRepeatFloats);
    AscendC::Compare(stays_.ReinterpretCast<uint8_t>(), later.values, best.values, CMPMODE::GT,
                     count);
    AscendC::Compare(is_number_.ReinterpretCast<uint8_t>(), later.values, later.values, CMPMODE::EQ,
                     count);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::Not(stays_, stays_, halves);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::And(stays_, stays_, is_number_, halves);
    AscendC::PipeBarrier<PIPE_V>();
    AscendC::SetVectorMask<float>(static_cast<int32_t>(lanes));
    AscendC::Select<float, kMode>(best.values, best.values, later.values, repeats, dense_);
    AscendC::Select<float, kMode>(best.places, best.places, later.places, repeats, dense_);
    AscendC::PipeBarrier<PIPE_V>();
  }

 private:
  Words bits_;
  AscendC::LocalTensor<uint16_t> stays_, is_number_;
  AscendC::BinaryRepeatParams dense_ = DenseRepeats();
};
#endif

}  // namespace ascops::maxpool
