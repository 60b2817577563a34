// The memory-based arithmetic instructions. Only A2 kernels use them, so only strict mode has them.
#pragma once

#include "emulator/vector_unit.h"

#if ASCOPS_STRICT
namespace emulator {

template <typename T>
void WithScalar(const char* name, LaneOp op, const AscendC::LocalTensor<T>& dst,
                const AscendC::LocalTensor<T>& src, T scalar, int64_t count, Site site) {
  if (op != LaneOp::kAddInt) RequireFloat<T>(name, site);
  Dense(op, dst, src).With(scalar).RunCount(count, site);
}

template <typename T>
constexpr LaneOp kAddOf = std::is_same_v<T, int32_t> ? LaneOp::kAddInt : LaneOp::kAdd;

}  // namespace emulator

namespace AscendC {

template <typename T>
void Adds(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar("Adds", emulator::kAddOf<T>, dst, src, scalarValue, count, site);
}

template <typename T>
void Muls(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar("Muls", emulator::LaneOp::kMul, dst, src, scalarValue, count, site);
}

template <typename T>
void Maxs(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar("Maxs", emulator::LaneOp::kMax, dst, src, scalarValue, count, site);
}

template <typename T>
void Mins(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar("Mins", emulator::LaneOp::kMin, dst, src, scalarValue, count, site);
}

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
void Axpy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue,
          const int32_t& count, EMULATOR_SITE) {
  emulator::WithScalar("Axpy", emulator::LaneOp::kAxpy, dst, src, scalarValue, count, site);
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
         const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  if (kAddOf<T> != LaneOp::kAddInt) RequireFloat<T>("Add", site);
  Dense(kAddOf<T>, dst, src0, src1).RunCount(count, site);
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
void Div(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  RequireFloat<T>("Div", site);
  Dense(LaneOp::kDiv, dst, src0, src1).RunCount(count, site);
}

inline void Cast(const LocalTensor<int32_t>& dst, const LocalTensor<int64_t>& src,
                 const RoundMode& roundMode, uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  if (roundMode != RoundMode::CAST_NONE)
    Refuse(site, "rounding", "int64 to int32 takes CAST_NONE only");
  Dense(LaneOp::kCopy, dst, src).RunCount(count, site);
}

template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& roundMode,
          uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  if constexpr (std::is_same_v<U, float> && sizeof(T) == sizeof(U)) {
    if (roundMode != RoundMode::CAST_FLOOR)
      Refuse(site, "rounding", "a Cast to whole numbers is emulated for CAST_FLOOR only");
    const auto floor = std::is_same_v<T, float> ? LaneOp::kFloor : LaneOp::kFloorToInt;
    return Dense(floor, dst, src).RunCount(count, site);
  }
  constexpr bool kWiden = std::is_same_v<T, float>;
  constexpr bool kHalf = std::is_same_v<T, half> || std::is_same_v<U, half>;
  if (kWiden == std::is_same_v<U, float>) {
    Refuse(site, "dtype", "Cast converts between float and a 16-bit type");
  }
  if (kWiden ? roundMode != RoundMode::CAST_NONE : !kHalf && roundMode != RoundMode::CAST_RINT) {
    Refuse(site, "rounding",
           kWiden ? "a widening Cast takes CAST_NONE only"
                  : "float to bfloat16 needs an explicit rounding mode");
  }
  if (!kWiden) Core::Current().CheckKeepsNonFinite(site);
  const auto convert = kWiden ? (kHalf ? LaneOp::kFromHalf : LaneOp::kFromBfloat16)
                              : (kHalf ? LaneOp::kToHalf : LaneOp::kToBfloat16);
  Dense(convert, dst, src).RunCount(count, site);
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
