// The register-level (RegBase) instructions, over 32-bit lanes. In fast mode a RegTensor is one of
// the host's SIMD registers, and each call is an instruction or two.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "emulator/bursts.h"
#include "emulator/core.h"
#include "emulator/costs.h"
#include "emulator/deferred.h"
#include "emulator/simd.h"
#include "emulator/vector_unit.h"

#if ASCOPS_REGBASE
// Strict mode's wide registers live in memory anyway, and inlining them takes minutes to compile.
#if ASCOPS_STRICT
#define EMULATOR_REGISTER_CALL __attribute__((noinline)) inline
#else
#define EMULATOR_REGISTER_CALL EMULATOR_INLINE
#endif

namespace emulator {

// `front` and `low_halves` are copies of parts of `lanes`. They spare a 16-bit load, unpack and
// cast any shuffle, and the compiler drops those that nothing reads.
struct __attribute__((may_alias)) Register {
  simd::F32 lanes{};  // As floats, or the compiler would copy each sum in every turn of a loop.
  simd::U16 front{};  // The first half of the bytes.
  simd::U16 low_halves{};  // The low 16 bits of each lane.
  simd::U32 taints = simd::U32{} + kNeverWritten * 0x01010101U;

  EMULATOR_INLINE void Set(simd::U32 value, simd::U32 value_taints) {
    lanes = reinterpret_cast<simd::F32>(value);
    front = simd::Load<simd::U16>(&value);
    low_halves = simd::LowHalves(value);
    taints = value_taints;
  }
  EMULATOR_INLINE void Read(const void* address, simd::U32 value_taints) {
    Set(simd::Load<simd::U32>(address), value_taints);
    front = simd::Load<simd::U16>(address);
  }
  EMULATOR_INLINE void SetWidened(simd::U16 values, simd::U32 value_taints) {
    Set(simd::ZeroExtend(values), value_taints);
    low_halves = values;
  }
  EMULATOR_INLINE simd::F32 floats() const { return lanes; }
  EMULATOR_INLINE simd::U32 bits() const { return reinterpret_cast<simd::U32>(lanes); }
};

EMULATOR_INLINE void Charge(Core::Unit unit, double cycles, Site site) {
  if constexpr (kStrict) Core::Current().ChargeFunction(unit, cycles, site);
}

// The chip's Div takes a subnormal operand or quotient as zero. Fast mode need not.
EMULATOR_INLINE simd::F32 FlushSubnormals(simd::F32 value) {
  if constexpr (!kStrict) return value;
  const auto bits = reinterpret_cast<simd::U32>(value);
  const auto normal = reinterpret_cast<simd::U32>((bits & 0x7f800000U) != 0);
  return reinterpret_cast<simd::F32>(bits & (normal | 0x80000000U));
}

// Finishes an arithmetic instruction: lanes outside the mask become zero.
template <typename Vector>
EMULATOR_INLINE void SetResult(Register& dst, Vector value, simd::U32 taints, simd::U32 mask,
                               Site site, double cycles = cost::kRepeatCycles) {
  Charge(Core::kArithmeticUnit, cycles, site);
  dst.Set(reinterpret_cast<simd::U32>(value) & mask, taints & mask);
}

// What the running function has stored is stale to a load.
EMULATOR_INLINE simd::U32 AsLoaded(simd::U32 taints) {
  const simd::U32 unfenced = taints & (kUnfenced * 0x01010101U);
  return (taints ^ unfenced) | unfenced / (kUnfenced / kStaleLoad);
}

// Checks and charges a load, and returns the taints of its bytes.
template <typename Vector>
EMULATOR_INLINE Vector CheckLoad(const void* address, uint32_t alignment, double cycles,
                                 Site site) {
  simd::U32 taints{};
  if constexpr (kStrict) {
    Charge(Core::kLoadUnit, cycles, site);
    Core::Current().CheckAligned(address, alignment);
    std::memcpy(&taints, Core::Current().Read(address, sizeof(Vector), true), sizeof(Vector));
    taints = AsLoaded(taints);
  }
  return simd::Load<Vector>(&taints);
}

EMULATOR_INLINE void CheckStore(void* address, const void* taints, uint32_t bytes,
                                uint32_t alignment, double cycles, Site site) {
  if constexpr (kStrict) {
    Charge(Core::kStoreUnit, cycles, site);
    Core::Current().CheckAligned(address, alignment);
    if (bytes > 0)
      Core::Current().StoreInFunction(address, static_cast<const uint8_t*>(taints), bytes);
  }
}

}  // namespace emulator

// A register function takes only pointers and scalars.
template <auto funcPtr, typename... Args>
EMULATOR_INLINE std::enable_if_t<(std::is_scalar_v<std::decay_t<Args>> && ...)> asc_vf_call(
    Args&&... args) {
  using emulator::Core;
  if constexpr (emulator::kStrict) {
    Core::Current().pipes().RunScalar(sizeof...(Args) * emulator::cost::kScalarInstructionCycles);
    Core::Current().BeginFunction(emulator::Site());
    funcPtr(args...);
    Core::Current().EndFunction(emulator::cost::kVectorStartupCycles);
  } else {
    emulator::deferred.Call<funcPtr, emulator::simd::kBytes>(args...);
  }
}

namespace AscendC {

constexpr uint32_t GetVecLen() { return emulator::simd::kBytes; }

namespace Reg {

enum class RegLayout : uint8_t { UNKNOWN, ZERO };
enum class SatMode : uint8_t { UNKNOWN, NO_SAT };
enum class MaskMergeMode : uint8_t { ZEROING };
enum class MaskPattern : uint8_t { ALL };
enum class ReduceType : uint8_t { SUM };
enum class LoadDist : uint8_t { DIST_NORM, DIST_UNPACK_B16, DIST_E2B_B32 };
enum class StoreDist : uint8_t { DIST_NORM, DIST_PACK_B32 };

struct CastTrait {
  RegLayout layoutMode;
  SatMode satMode;
  MaskMergeMode mrgMode;
  RoundMode roundMode;
};

template <typename T>
struct __attribute__((may_alias)) RegTensor : emulator::Register {};

// A mask covers the first `bytes` of a register, unless a comparison made it.
struct MaskReg {
  emulator::simd::U32 lanes;
  uint32_t bytes;
  uint32_t element_bytes;
  emulator::simd::U32 taints{};
};

template <typename T, MaskPattern mode = MaskPattern::ALL>
EMULATOR_REGISTER_CALL MaskReg CreateMask() {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "only masks of 16 and 32 bits are emulated");
  return {~emulator::simd::U32{}, GetVecLen(), sizeof(T)};
}

template <typename T>
EMULATOR_REGISTER_CALL MaskReg UpdateMask(uint32_t& scalarValue) {
  using namespace emulator;
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "only masks of 16 and 32 bits are emulated");
  const uint32_t count = std::min<uint32_t>(scalarValue, simd::kBytes / sizeof(T));
  const uint32_t bytes = count * sizeof(T);
  scalarValue -= count;
  return {reinterpret_cast<simd::U32>(simd::LaneNumbers() * 4 < static_cast<int32_t>(bytes)), bytes,
          sizeof(T)};
}

template <typename T>
EMULATOR_REGISTER_CALL void Load(RegTensor<T>& dstReg, T* srcAddr, EMULATOR_SITE) {
  using namespace emulator;
  dstReg.Read(srcAddr, CheckLoad<simd::U32>(srcAddr, sizeof(T),
                                            hardware::kUnalignedRegisterAccessCycles, site));
}

// DIST_UNPACK_B16 reads half a register, and widens each element to a lane with zeros.
// DIST_E2B_B32 fills each block with one element.
template <typename T, LoadDist dist = LoadDist::DIST_NORM>
EMULATOR_REGISTER_CALL void LoadAlign(RegTensor<T>& dstReg, T* srcAddr, EMULATOR_SITE) {
  using namespace emulator;
  if constexpr (dist == LoadDist::DIST_NORM) {
    dstReg.Read(srcAddr,
                CheckLoad<simd::U32>(srcAddr, kBlockBytes, cost::kRegisterAccessCycles, site));
  } else if constexpr (dist == LoadDist::DIST_E2B_B32) {
    static_assert(sizeof(T) == 4);
    const auto taints =
        CheckLoad<simd::Block>(srcAddr, kBlockBytes, cost::kRegisterAccessCycles, site);
    const auto spread = [&](uint32_t i) {
      return simd::Block{} + simd::Load<uint32_t>(srcAddr + i);
    };
    dstReg.Set(simd::FromBlocks(spread),
               simd::FromBlocks([&](uint32_t i) { return simd::Block{} + taints[i]; }));
  } else {
    static_assert(sizeof(T) == 2);
    const auto taints =
        CheckLoad<simd::U16>(srcAddr, kBlockBytes, cost::kRegisterAccessCycles, site);
    if constexpr (!kStrict) PrefetchLine<false>(srcAddr, kAheadBytes);
    dstReg.SetWidened(simd::Load<simd::U16>(srcAddr), simd::ZeroExtend(taints));
  }
}

template <typename T>
EMULATOR_REGISTER_CALL void Store(T* dstAddr, RegTensor<T>& srcReg, uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  const uint32_t bytes = count * sizeof(T);
  if constexpr (kStrict) CheckField(site, "count", count, 1, simd::kBytes / sizeof(T));
  CheckStore(dstAddr, &srcReg.taints, bytes, sizeof(T), hardware::kUnalignedRegisterAccessCycles,
             site);
  if (sizeof(T) == 2 && bytes <= sizeof(srcReg.front)) {
    simd::StoreFirst(dstAddr, srcReg.front, bytes);
  } else {
    simd::StoreFirst(dstAddr, srcReg.bits(), bytes);
  }
}

// DIST_PACK_B32 stores the low half of each lane, under a mask of 32-bit lanes.
template <typename T, StoreDist dist = StoreDist::DIST_NORM>
EMULATOR_REGISTER_CALL void StoreAlign(T* dstAddr, RegTensor<T>& srcReg, MaskReg& mask,
                                       EMULATOR_SITE) {
  using namespace emulator;
  constexpr uint32_t kLaneBytes = dist == StoreDist::DIST_NORM ? sizeof(T) : 4;
  if (kStrict && mask.element_bytes != kLaneBytes) {
    Refuse(site, "dtype", "a store of ", 8 * kLaneBytes, "-bit lanes has a mask of ",
           8 * mask.element_bytes, "-bit ones");
  }
  if constexpr (dist == StoreDist::DIST_NORM) {
    CheckStore(dstAddr, &srcReg.taints, mask.bytes, kBlockBytes, cost::kRegisterAccessCycles, site);
    simd::StoreFirst(dstAddr, srcReg.bits(), mask.bytes);
  } else {
    static_assert(sizeof(T) == 2);
    const simd::U16 taints = simd::LowHalves(srcReg.taints);
    CheckStore(dstAddr, &taints, mask.bytes / 2, kBlockBytes, cost::kRegisterAccessCycles, site);
    simd::StoreFirst(dstAddr, srcReg.low_halves, mask.bytes / 2);
  }
}

// The first half of the elements, each widened to a lane.
EMULATOR_REGISTER_CALL void UnPack(RegTensor<uint32_t>& dstReg, RegTensor<uint16_t>& srcReg,
                                   EMULATOR_SITE) {
  using namespace emulator;
  Charge(Core::kArithmeticUnit, cost::kRepeatCycles, site);
  const simd::U32 taints = srcReg.taints;
  dstReg.SetWidened(srcReg.front, simd::ZeroExtend(simd::Load<simd::U16>(&taints)));
}

// The low half of each lane, gathered into the first half of the register.
EMULATOR_REGISTER_CALL void Pack(RegTensor<uint16_t>& dstReg, RegTensor<uint32_t>& srcReg,
                                 EMULATOR_SITE) {
  using namespace emulator;
  Charge(Core::kArithmeticUnit, cost::kRepeatCycles, site);
  const simd::U16 packed = srcReg.low_halves;
  simd::U32 bits{};
  simd::U32 taints = simd::U32{} + kNeverWritten * 0x01010101U;
  simd::Store(&bits, packed);
  simd::Store(&taints, simd::LowHalves(srcReg.taints));
  dstReg.Set(bits, taints);
  dstReg.front = packed;
}

template <typename T, typename U, const CastTrait& trait>
EMULATOR_REGISTER_CALL void Cast(RegTensor<T>& dstReg, RegTensor<U>& srcReg, MaskReg& mask,
                                 EMULATOR_SITE) {
  using namespace emulator;
  constexpr bool kWiden = std::is_same_v<T, float>;
  static_assert(kWiden != std::is_same_v<U, float> && trait.layoutMode == RegLayout::ZERO);
  static_assert(trait.satMode == (kWiden ? SatMode::UNKNOWN : SatMode::NO_SAT) &&
                    trait.roundMode == (kWiden ? RoundMode::UNKNOWN : RoundMode::CAST_RINT),
                "the chip does not take this CastTrait for these types");
  // Once there is a TPipe, the control register decides on saturation, not the trait.
  if constexpr (kStrict && !kWiden) Core::Current().CheckKeepsNonFinite(site);
  const simd::U32 taints = (kWiden ? srcReg.taints : srcReg.taints | srcReg.taints >> 16) & 0xffffU;
  if constexpr (std::is_same_v<U, half>) {
    SetResult(dstReg, simd::FromHalf(srcReg.low_halves), taints | taints << 16, mask.lanes, site);
  } else if constexpr (std::is_same_v<U, bfloat16_t>) {
    SetResult(dstReg, srcReg.bits() << 16, taints | taints << 16, mask.lanes, site);
  } else if constexpr (std::is_same_v<T, half>) {
    Charge(Core::kArithmeticUnit, cost::kRepeatCycles, site);
    dstReg.SetWidened(simd::ToHalf(reinterpret_cast<simd::F32>(srcReg.bits() & mask.lanes)),
                      taints & mask.lanes);
  } else {
    SetResult(dstReg, simd::ToBfloat16(srcReg.floats()), taints, mask.lanes, site);
  }
}

EMULATOR_REGISTER_CALL void Duplicate(RegTensor<float>& dstReg, float scalarValue, EMULATOR_SITE) {
  using namespace emulator;
  SetResult(dstReg, scalarValue - simd::F32{}, simd::U32{}, ~simd::U32{}, site);
}

EMULATOR_REGISTER_CALL void Duplicate(RegTensor<uint16_t>& dstReg, uint16_t scalarValue,
                                      EMULATOR_SITE) {
  using namespace emulator;
  SetResult(dstReg, simd::U32{} + scalarValue * 0x10001U, simd::U32{}, ~simd::U32{}, site);
}

EMULATOR_REGISTER_CALL void Duplicate(RegTensor<uint32_t>& dstReg, uint32_t scalarValue,
                                      EMULATOR_SITE) {
  using namespace emulator;
  SetResult(dstReg, simd::U32{} + scalarValue, simd::U32{}, ~simd::U32{}, site);
}

EMULATOR_REGISTER_CALL void Add(RegTensor<float>& dstReg, RegTensor<float>& srcReg0,
                                RegTensor<float>& srcReg1, MaskReg& mask, EMULATOR_SITE) {
  emulator::SetResult(dstReg, srcReg0.floats() + srcReg1.floats(), srcReg0.taints | srcReg1.taints,
                      mask.lanes, site);
}

EMULATOR_REGISTER_CALL void MulAddDst(RegTensor<float>& dstReg, RegTensor<float>& srcReg0,
                                      RegTensor<float>& srcReg1, MaskReg& mask, EMULATOR_SITE) {
  emulator::SetResult(dstReg, srcReg0.floats() * srcReg1.floats() + dstReg.floats(),
                      srcReg0.taints | srcReg1.taints | dstReg.taints, mask.lanes, site);
}

EMULATOR_REGISTER_CALL void Div(RegTensor<float>& dstReg, RegTensor<float>& srcReg0,
                                RegTensor<float>& srcReg1, MaskReg& mask, EMULATOR_SITE) {
  using namespace emulator;
  SetResult(dstReg,
            FlushSubnormals(FlushSubnormals(srcReg0.floats()) / FlushSubnormals(srcReg1.floats())),
            srcReg0.taints | srcReg1.taints, mask.lanes, site, cost::kDivideRepeatCycles);
}

EMULATOR_REGISTER_CALL void Muls(RegTensor<float>& dstReg, RegTensor<float>& srcReg,
                                 float scalarValue, MaskReg& mask, EMULATOR_SITE) {
  emulator::SetResult(dstReg, srcReg.floats() * scalarValue, srcReg.taints, mask.lanes, site);
}

EMULATOR_REGISTER_CALL void Axpy(RegTensor<float>& dstReg, RegTensor<float>& srcReg,
                                 float scalarValue, MaskReg& mask, EMULATOR_SITE) {
  emulator::SetResult(dstReg, srcReg.floats() * scalarValue + dstReg.floats(),
                      srcReg.taints | dstReg.taints, mask.lanes, site);
}

// The sum goes to the first lane, and the others become zero.
template <ReduceType type>
EMULATOR_REGISTER_CALL void Reduce(RegTensor<float>& dstReg, const RegTensor<float>& srcReg,
                                   const MaskReg& mask, EMULATOR_SITE) {
  using namespace emulator;
  simd::U32 taints{};
  if constexpr (kStrict) {
    for (uint32_t lane = 0; lane < simd::kLanes; ++lane) {
      taints[0] |= srcReg.taints[lane] & mask.lanes[lane];
    }
  }
  const simd::F32 sum = {simd::SumLanes(reinterpret_cast<simd::F32>(srcReg.bits() & mask.lanes))};
  SetResult(dstReg, sum, taints, ~simd::U32{}, site);
}

}  // namespace Reg
}  // namespace AscendC
#endif
