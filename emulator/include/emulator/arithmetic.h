// The memory-based arithmetic instructions with strides. Only A2 kernels use them, so only strict
// mode has them.
#pragma once

#include "emulator/vector_unit.h"

#if ASCOPS_STRICT
namespace AscendC {

template <typename T>
void Muls(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue, uint64_t mask,
          emulator::Field<uint8_t> repeatTime, const UnaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Muls", site);
  Strided(LaneOp::kMul, dst, src, params, site)
      .With(scalarValue)
      .RunRepeats(mask, repeatTime, site);
}

template <typename T>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue, uint64_t mask,
          emulator::Field<uint8_t> repeatTime, const UnaryRepeatParams& params, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Axpy", site);
  Strided(LaneOp::kAxpy, dst, src, params, site)
      .With(scalarValue)
      .RunRepeats(mask, repeatTime, site);
}

template <typename T>
void Add(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         uint64_t mask, emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
         EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Add", site);
  VectorInstruction instruction = Strided(LaneOp::kAdd, dst, src0, src1, params, site);
  instruction.may_accumulate = dst.GetPhyAddr() == src1.GetPhyAddr() &&
                               (params.dstRepStride == 0 || params.src1RepStride == 0);
  instruction.RunRepeats(mask, repeatTime, site);
}

template <typename T>
void Mul(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         uint64_t mask, emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
         EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Mul", site);
  Strided(LaneOp::kMul, dst, src0, src1, params, site).RunRepeats(mask, repeatTime, site);
}

template <typename T>
void MulAddDst(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
               uint64_t mask, emulator::Field<uint8_t> repeatTime, const BinaryRepeatParams& params,
               EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("MulAddDst", site);
  Strided(LaneOp::kMulAddDst, dst, src0, src1, params, site).RunRepeats(mask, repeatTime, site);
}

template <typename T>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t mask,
                    int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride,
                    int32_t srcRepStride, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("WholeReduceSum", site);
  SumEachRepeat(reinterpret_cast<uint8_t*>(dst.GetPhyAddr()), dstRepStride,
                Operand::Strided(src, srcBlkStride, srcRepStride), mask, repeatTime, site);
}

}  // namespace AscendC
#endif
