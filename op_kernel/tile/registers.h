// Moves one register of float32 lanes from and to UB memory of any float type and alignment.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/common/basics.h"

namespace ascops {

namespace reg = AscendC::Reg;
using FloatRegister = reg::RegTensor<float>;

constexpr uint32_t kLanes = AscendC::GetVecLen() / sizeof(float);

constexpr reg::CastTrait kWiden = {reg::RegLayout::ZERO, reg::SatMode::UNKNOWN,
                                   reg::MaskMergeMode::ZEROING, AscendC::RoundMode::UNKNOWN};
constexpr reg::CastTrait kNarrow = {reg::RegLayout::ZERO, reg::SatMode::NO_SAT,
                                    reg::MaskMergeMode::ZEROING, AscendC::RoundMode::CAST_RINT};

// Reads a whole register's bytes, so every buffer ends in kRepeatBytes of slack.
template <typename T>
__simd_callee__ inline void LoadLanes(FloatRegister& lanes, __ubuf__ T* address,
                                      reg::MaskReg& all) {
  if constexpr (sizeof(T) == sizeof(float)) {
    reg::Load<T>(lanes, address);
  } else {
    reg::RegTensor<T> narrow;
    reg::Load<T>(narrow, address);
    reg::UnPack((reg::RegTensor<uint32_t>&)narrow, (reg::RegTensor<uint16_t>&)narrow);
    reg::Cast<float, T, kWiden>(lanes, narrow, all);
  }
}

// Rounds float32 lanes to T, ready for reg::Store.
template <typename T>
__simd_callee__ inline void Narrow(reg::RegTensor<T>& narrow, FloatRegister& lanes,
                                   reg::MaskReg& all) {
  if constexpr (sizeof(T) == sizeof(float)) {
    narrow = lanes;
  } else {
    reg::Cast<T, float, kNarrow>(narrow, lanes, all);
    reg::Pack((reg::RegTensor<uint16_t>&)narrow, (reg::RegTensor<uint32_t>&)narrow);
  }
}

template <typename T>
__simd_callee__ inline void StoreLanes(__ubuf__ T* address, FloatRegister& lanes, uint32_t count,
                                       reg::MaskReg& all) {
  reg::RegTensor<T> narrow;
  Narrow<T>(narrow, lanes, all);
  reg::Store<T>(address, narrow, count);
}

// The same two for addresses on a block, which are quicker.
template <typename T>
__simd_callee__ inline void LoadWidened(FloatRegister& lanes, __ubuf__ T* from, reg::MaskReg& all) {
  if constexpr (kIsSame<T, float>) {
    reg::LoadAlign<float>(lanes, from);
  } else {
    reg::RegTensor<T> narrow;
    reg::LoadAlign<T, reg::LoadDist::DIST_UNPACK_B16>(narrow, from);
    reg::Cast<float, T, kWiden>(lanes, narrow, all);
  }
}

template <typename T>
__simd_callee__ inline void StoreNarrowed(__ubuf__ T* to, FloatRegister& lanes,
                                          reg::MaskReg& mask) {
  if constexpr (kIsSame<T, float>) {
    reg::StoreAlign<float>(to, lanes, mask);
  } else {
    reg::RegTensor<T> narrow;
    reg::Cast<T, float, kNarrow>(narrow, lanes, mask);
    reg::StoreAlign<T, reg::StoreDist::DIST_PACK_B32>(to, narrow, mask);
  }
}

}  // namespace ascops
