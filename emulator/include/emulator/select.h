// The memory-based instructions that index, compare and select. Only strict mode has them.
#pragma once

#include "emulator/vector_unit.h"

#if ASCOPS_STRICT
namespace AscendC {

enum class CMPMODE : uint8_t { EQ };
enum class SELMODE : uint8_t { VSEL_TENSOR_SCALAR_MODE };

inline void CreateVecIndex(LocalTensor<float> dst, const float& firstValue, uint32_t count,
                           EMULATOR_SITE) {
  emulator::CountUp(emulator::Operand::Dense(dst), firstValue, count, site);
}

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

inline void CompareScalar(const LocalTensor<uint8_t>& dst, const LocalTensor<int32_t>& src0,
                          int32_t src1Scalar, CMPMODE /*cmpMode*/, uint32_t count, EMULATOR_SITE) {
  emulator::CompareWithScalar(dst.GetPhyAddr(), emulator::Operand::Dense(src0), src1Scalar, count,
                              site);
}

// A2 ignores the mask and the destination's strides.
inline void Compare(const LocalTensor<uint8_t>& dst, const LocalTensor<int32_t>& src0,
                    const LocalTensor<int32_t>& src1, CMPMODE /*cmpMode*/, uint64_t mask,
                    emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
                    EMULATOR_SITE) {
  using namespace emulator;
  const auto sources = Strided(LaneOp::kCopy, src0, src0, src1, params, site).sources;
  CheckField(site, "Compare's mask", static_cast<int64_t>(mask), kRepeatLanes, kRepeatLanes);
  CompareEqual(dst.GetPhyAddr(), sources[0], sources[1], repeatTime, site);
}

inline void Select(const LocalTensor<float>& dst, const LocalTensor<uint8_t>& selMask,
                   const LocalTensor<float>& src0, float src1, SELMODE /*selMode*/, uint64_t mask,
                   emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
                   EMULATOR_SITE) {
  using namespace emulator;
  const VectorInstruction operands = Strided(LaneOp::kCopy, dst, src0, src0, params, site);
  const auto lanes = static_cast<int64_t>(mask);
  SelectOrScalar(operands.dst, selMask.GetPhyAddr(), operands.sources[0], src1, lanes, repeatTime,
                 lanes, site);
}

inline void Select(const LocalTensor<float>& dst, const LocalTensor<uint8_t>& selMask,
                   const LocalTensor<float>& src0, float src1, SELMODE /*selMode*/, uint32_t count,
                   EMULATOR_SITE) {
  using namespace emulator;
  SelectOrScalar(Operand::Dense(dst), selMask.GetPhyAddr(), Operand::Dense(src0), src1,
                 kRepeatLanes, (count + kRepeatLanes - 1) / kRepeatLanes,
                 (count - 1) % kRepeatLanes + 1, site);
}

}  // namespace AscendC
#endif
