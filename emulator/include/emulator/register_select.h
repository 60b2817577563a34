// The register instructions that gather, compare and select, over 32-bit lanes.
#pragma once

#include "emulator/lane_ops.h"
#include "emulator/register.h"

#if ASCOPS_REGBASE
namespace emulator {

// Lane i of the result is at `base` + index[i / n] * `scale` + i % n * 4, for pieces of n lanes.
template <uint32_t kPieceBytes>
EMULATOR_INLINE void GatherPieces(Register& dst, const void* base, const Register& index,
                                  uint32_t scale, Site site) {
  const auto* bytes = static_cast<const uint8_t*>(base);
  simd::U32 taints{};
  if constexpr (kStrict) {
    Charge(Core::kLoadUnit, kChip.gather_cycles, site);
    Core::Current().CheckAligned(base, kBlockBytes);
    for (uint32_t i = 0; i < simd::kBytes / kPieceBytes; ++i) {
      if (index.taints[i] != 0) Refuse(site, "undefined", "index ", i, " was never written");
      const uint8_t* piece = bytes + uint64_t{index.bits()[i]} * scale;
      Core::Current().CheckAligned(piece, kPieceBytes);
      std::memcpy(reinterpret_cast<uint8_t*>(&taints) + i * kPieceBytes,
                  Core::Current().Read(piece, kPieceBytes, true), kPieceBytes);
    }
    taints = AsLoaded(taints);
  }
  simd::U32 bits;
  if constexpr (kPieceBytes == sizeof(float)) {
#pragma GCC unroll 16
    for (uint32_t i = 0; i < simd::kLanes; ++i)
      bits[i] = simd::Load<uint32_t>(bytes + uint64_t{index.bits()[i]} * scale);
  } else {
    if constexpr (!kStrict) PrefetchLine<false>(bytes + index.bits()[0], kAheadBytes);
    bits = simd::FromBlocks(
        [&](uint32_t i) { return simd::Load<simd::Block>(bytes + index.bits()[i]); });
  }
  dst.Set(bits, taints);
}

}  // namespace emulator

namespace AscendC::Reg {

// These take every lane: `mask` must be whole.
EMULATOR_INLINE void RequireWhole(const MaskReg& mask, emulator::Site site) {
  if constexpr (emulator::kStrict)
    emulator::CheckField(site, "the mask's bytes", mask.bytes, GetVecLen(), GetVecLen());
}

// The index counts elements.
EMULATOR_REGISTER_CALL void Gather(RegTensor<float>& dstReg, float* baseAddr,
                                   RegTensor<uint32_t>& index, MaskReg& mask, EMULATOR_SITE) {
  RequireWhole(mask, site);
  emulator::GatherPieces<sizeof(float)>(dstReg, baseAddr, index, sizeof(float), site);
}

// The first lanes of the index hold each block's offset in bytes.
EMULATOR_REGISTER_CALL void GatherB(RegTensor<float>& dstReg, float* baseAddr,
                                    RegTensor<uint32_t>& index, MaskReg& mask, EMULATOR_SITE) {
  RequireWhole(mask, site);
  emulator::GatherPieces<sizeof(emulator::simd::Block)>(dstReg, baseAddr, index, 1, site);
}

// Unlike A2's, this NE is true for NaN. No store takes the resulting mask.
template <typename T, CMPMODE mode>
EMULATOR_REGISTER_CALL void Compare(MaskReg& dst, RegTensor<T>& srcReg0, RegTensor<T>& srcReg1,
                                    MaskReg& mask, EMULATOR_SITE) {
  using namespace emulator;
  static_assert(std::is_same_v<T, float> && (mode == CMPMODE::GT || mode == CMPMODE::NE));
  Charge(Core::kArithmeticUnit, cost::kRepeatCycles, site);
  const simd::F32 a = srcReg0.floats();
  const simd::F32 b = srcReg1.floats();
  const simd::U32 holds = mode == CMPMODE::GT ? Bits(a > b) : Bits(a != b);
  dst = {holds & mask.lanes, 0, 0, (srcReg0.taints | srcReg1.taints) & mask.lanes};
}

EMULATOR_REGISTER_CALL void Or(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask,
                               EMULATOR_SITE) {
  using namespace emulator;
  Charge(Core::kArithmeticUnit, cost::kRepeatCycles, site);
  dst = {(src0.lanes | src1.lanes) & mask.lanes, 0, 0, src0.taints | src1.taints};
}

EMULATOR_REGISTER_CALL void Select(RegTensor<float>& dstReg, RegTensor<float>& srcReg0,
                                   RegTensor<float>& srcReg1, MaskReg& mask, EMULATOR_SITE) {
  using namespace emulator;
  const auto either = [&](simd::U32 chosen, simd::U32 other) {
    return simd::Select(reinterpret_cast<simd::I32>(mask.lanes), chosen, other);
  };
  SetResult(dstReg, either(srcReg0.bits(), srcReg1.bits()),
            either(srcReg0.taints, srcReg1.taints) | mask.taints, ~simd::U32{}, site);
}

}  // namespace AscendC::Reg
#endif
