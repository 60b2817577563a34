// The memory-based instructions that gather, compare and select. Only strict mode has them.
#pragma once

#include "emulator/vector_unit.h"

#if ASCOPS_STRICT
namespace emulator {

template <typename T>
Comparison ComparisonOf(AscendC::CMPMODE mode, Site site) {
  using AscendC::CMPMODE;
  if (std::is_same_v<T, int32_t>) {
    if (mode != CMPMODE::EQ) Refuse(site, "dtype", "int32 is compared for EQ only");
    return Comparison::kSameBits;
  }
  RequireFloat<T>("Compare", site);
  if (mode == CMPMODE::NE) Refuse(site, "chip", "A2's NE is false for NaN; use EQ and Not");
  return mode == CMPMODE::GT ? Comparison::kGreater : Comparison::kEqual;
}

}  // namespace emulator

namespace AscendC {

enum class SELMODE : uint8_t { VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

struct GatherRepeatParams {
  emulator::Field<uint8_t> dstBlkStride, dstRepStride;
};
struct BrcbRepeatParams {
  emulator::Field<uint16_t> dstBlkStride, dstRepStride;
};

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
            const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, uint32_t count,
            EMULATOR_SITE) {
  using namespace emulator;
  static_assert(sizeof(T) == 4, "only the 32-bit form is emulated");
  Core::Current().CheckAligned(src.GetPhyAddr(), kBlockBytes);
  GatherWords(Operand::Dense(dst), Operand::Dense(src).address + srcBaseAddr,
              Operand::Dense(srcOffset), count, site);
}

inline void Gatherb(const LocalTensor<uint32_t>& dst, const LocalTensor<uint32_t>& src,
                    const LocalTensor<uint32_t>& offset, emulator::Field<uint8_t> repeatTime,
                    const GatherRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  params.dstBlkStride.Check(site, "dstBlkStride", 1);
  params.dstRepStride.Check(site, "dstRepStride");
  FillBlocks(Operand::Strided(dst, params.dstBlkStride, params.dstRepStride),
             Operand::Dense(src).address, Operand::Dense(offset).address, repeatTime, site);
}

inline void Brcb(const LocalTensor<uint32_t>& dst, const LocalTensor<uint32_t>& src,
                 emulator::Field<uint8_t> repeatTime, const BrcbRepeatParams& params,
                 EMULATOR_SITE) {
  using namespace emulator;
  params.dstBlkStride.Check(site, "dstBlkStride", 1);
  params.dstRepStride.Check(site, "dstRepStride");
  FillBlocks(Operand::Strided(dst, params.dstBlkStride, params.dstRepStride), nullptr,
             Operand::Dense(src).address, repeatTime, site);
}

inline void CompareScalar(const LocalTensor<uint8_t>& dst, const LocalTensor<int32_t>& src0,
                          int32_t src1Scalar, CMPMODE cmpMode, uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  CompareLanes(dst.GetPhyAddr(), Operand::Dense(src0), nullptr, src1Scalar,
               ComparisonOf<int32_t>(cmpMode, site), count, site);
}

template <typename T>
void Compare(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& src0,
             const LocalTensor<T>& src1, CMPMODE cmpMode, uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  const Operand second = Operand::Dense(src1);
  CompareLanes(dst.GetPhyAddr(), Operand::Dense(src0), &second, 0, ComparisonOf<T>(cmpMode, site),
               count, site);
}

inline void Not(const LocalTensor<uint16_t>& dst, const LocalTensor<uint16_t>& src,
                const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  CombineBits(Operand::Dense(dst).address, Operand::Dense(src).address, nullptr, 2 * count, site);
}

inline void And(const LocalTensor<uint16_t>& dst, const LocalTensor<uint16_t>& src0,
                const LocalTensor<uint16_t>& src1, const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  CombineBits(Operand::Dense(dst).address, Operand::Dense(src0).address,
              Operand::Dense(src1).address, 2 * count, site);
}

inline void Select(const LocalTensor<float>& dst, const LocalTensor<uint8_t>& selMask,
                   const LocalTensor<float>& src0, float src1, SELMODE /*selMode*/, uint32_t count,
                   EMULATOR_SITE) {
  using namespace emulator;
  SpillScalar(site);
  SelectLanes(Operand::Dense(dst), selMask.GetPhyAddr(), Operand::Dense(src0), nullptr,
              simd::Load<uint32_t>(&src1), kRepeatLanes, (count + kRepeatLanes - 1) / kRepeatLanes,
              (count - 1) % kRepeatLanes + 1, site);
}

// The two forms of Select below take their lanes from SetVectorMask, and from SetCmpMask either the
// scalar or the address of their bits.
template <typename T>
__attribute__((noinline)) void SetVectorMask(int32_t len, EMULATOR_SITE) {
  using namespace emulator;
  static_assert(sizeof(T) == 4, "only 32-bit lanes are emulated");
  CheckField(site, "the mask", len, 1, kRepeatLanes);
  Core::Current().pipes().Enqueue(Pipe::kVector, cost::kScalarSyncCycles);
  Core::Current().select_registers().lanes = len;
}

template <typename T>
void SetCmpMask(const LocalTensor<T>& src, EMULATOR_SITE) {
  emulator::LoadCompareRegister(emulator::Operand::Dense(src).address, site);
}

template <typename T, typename U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
            emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Select", site);
  const VectorInstruction operands = Strided(LaneOp::kCopy, dst, src0, src0, params, site);
  const auto [lanes, scalar] = Core::Current().select_registers().Read(site);
  SelectLanes(operands.dst, Operand::Dense(selMask).address, operands.sources[0], nullptr, scalar,
              lanes, repeatTime, lanes, site);
  Core::Current().select_registers().lanes = lanes;
}

template <typename T, SELMODE selMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
            emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  static_assert(selMode == SELMODE::VSEL_TENSOR_TENSOR_MODE);
  RequireFloat<T>("Select", site);
  const VectorInstruction operands = Strided(LaneOp::kCopy, dst, src0, src1, params, site);
  const auto [lanes, address] = Core::Current().select_registers().Read(site);
  // A UB address has 32 bits. The host's others are those of any nearby buffer.
  const uint8_t* near = operands.dst.address;
  const uint8_t* bits = near + static_cast<int32_t>(address - reinterpret_cast<uint64_t>(near));
  SelectLanes(operands.dst, bits, operands.sources[0], &operands.sources[1], 0, lanes, repeatTime,
              lanes, site);
  Core::Current().select_registers().lanes = lanes;
}

}  // namespace AscendC
#endif
