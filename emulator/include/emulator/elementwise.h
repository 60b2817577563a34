// The memory-based instructions that work on `count` neighbouring elements. Both modes have these.
#pragma once

#include "emulator/deferred.h"
#include "emulator/vector_unit.h"

namespace emulator {

// Fast mode's instruction. Without a second source, `scalar` stands in every lane.
template <LaneOp op, typename Dst, bool kTwoSources>
void RunLanes(Dst* dst, void* first, void* second, uint32_t scalar, uint32_t count) {
  const auto lanes_at = [](const void* source, uint32_t i) {
    return simd::Load<simd::U32>(static_cast<const uint32_t*>(source) + i);
  };
  const auto result = [&](uint32_t i) {
    return Compute(op, lanes_at(first, i), kTwoSources ? lanes_at(second, i) : simd::U32{} + scalar,
                   op == LaneOp::kAxpy ? lanes_at(dst, i) : simd::U32{});
  };
  if constexpr (sizeof(Dst) == sizeof(int64_t)) {
    // The result often goes straight to global memory.
    constexpr uint32_t kLine = kCacheLine / sizeof(Dst);
    const auto* narrow = static_cast<const int32_t*>(first);
    uint32_t i = 0;
    for (; i + kLine <= count; i += kLine) {
      using Narrow = typename simd::VectorOf<int32_t, kLine * sizeof(int32_t)>::Type;
      using Wide = typename simd::VectorOf<Dst, kCacheLine>::Type;
      PrefetchLine<true>(dst + i, kAheadBytes);
      simd::Store(dst + i, __builtin_convertvector(simd::Load<Narrow>(narrow + i), Wide));
    }
    std::copy(narrow + i, narrow + count, dst + i);
  } else {
    uint32_t i = 0;
    for (; i + simd::kLanes <= count; i += simd::kLanes) simd::Store(dst + i, result(i));
    if (i < count) simd::StoreFirst(dst + i, result(i), (count - i) * sizeof(Dst));
  }
}

// `second` is a tensor or a scalar.
template <LaneOp op, typename Dst, typename Src, typename Second>
void Elementwise(const AscendC::LocalTensor<Dst>& dst, const AscendC::LocalTensor<Src>& src,
                 const Second& second, int64_t count, [[maybe_unused]] Site site) {
  constexpr bool kTwoSources = std::is_same_v<Second, AscendC::LocalTensor<Src>>;
#if ASCOPS_STRICT
  if constexpr (kTwoSources) {
    Dense(op, dst, src, second).RunCount(count, site);
  } else {
    Dense(op, dst, src).With(second).RunCount(count, site);
  }
#else
  void* other = nullptr;
  uint32_t scalar = 0;
  if constexpr (kTwoSources) other = second.GetPhyAddr();
  if constexpr (!kTwoSources) std::memcpy(&scalar, &second, sizeof(second));
  deferred.Call<RunLanes<op, Dst, kTwoSources>, op == LaneOp::kAxpy ? simd::kBytes : 0>(
      dst.GetPhyAddr(), src.GetPhyAddr(), other, scalar, static_cast<uint32_t>(count));
#endif
}

// For an instruction that is emulated for float, and for int32 if `on_integers` differs.
template <LaneOp on_floats, LaneOp on_integers = on_floats, typename T, typename Second>
void Arithmetic(const char* name, const AscendC::LocalTensor<T>& dst,
                const AscendC::LocalTensor<T>& src, const Second& second, int64_t count,
                Site site) {
  constexpr bool kIntegers = std::is_same_v<T, int32_t> && on_integers != on_floats;
  if (!kIntegers) RequireFloat<T>(name, site);
  Elementwise<kIntegers ? on_integers : on_floats>(dst, src, second, count, site);
}

inline void AddToEach(int64_t* dst, int64_t* src, int64_t scalar, int32_t count) {
  for (int32_t i = 0; i < count; ++i) dst[i] = src[i] + scalar;
}

inline void FillCounting(float* dst, float first, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i) dst[i] = first + static_cast<float>(i);
}

}  // namespace emulator

namespace AscendC {

#define EMULATOR_WITH_SCALAR(name, ...)                                                 \
  template <typename T>                                                                 \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const T& scalarValue, \
            const int32_t& count, EMULATOR_SITE) {                                      \
    using emulator::LaneOp;                                                             \
    emulator::Arithmetic<__VA_ARGS__>(#name, dst, src, scalarValue, count, site);       \
  }
#define EMULATOR_WITH_TENSOR(name, ...)                                                        \
  template <typename T>                                                                        \
  void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
            const int32_t& count, EMULATOR_SITE) {                                             \
    using emulator::LaneOp;                                                                    \
    emulator::Arithmetic<__VA_ARGS__>(#name, dst, src0, src1, count, site);                    \
  }

EMULATOR_WITH_SCALAR(Adds, LaneOp::kAdd, LaneOp::kAddInt)
EMULATOR_WITH_SCALAR(Muls, LaneOp::kMul, LaneOp::kMulInt)
EMULATOR_WITH_SCALAR(Maxs, LaneOp::kMax)
EMULATOR_WITH_SCALAR(Mins, LaneOp::kMin, LaneOp::kMinInt)
EMULATOR_WITH_SCALAR(Axpy, LaneOp::kAxpy)
EMULATOR_WITH_TENSOR(Add, LaneOp::kAdd, LaneOp::kAddInt)
EMULATOR_WITH_TENSOR(Min, LaneOp::kMin)
EMULATOR_WITH_TENSOR(Div, LaneOp::kDiv)

inline void Adds(const LocalTensor<int64_t>& dst, const LocalTensor<int64_t>& src,
                 const int64_t& scalarValue, const int32_t& count, EMULATOR_SITE) {
  using namespace emulator;
  if (!kRegBase) Refuse(site, "dtype", "A2 has no int64 Adds");
#if ASCOPS_STRICT
  CheckAddToEach(Operand::Dense(dst), Operand::Dense(src), count, site);
  AddToEach(dst.GetPhyAddr(), src.GetPhyAddr(), scalarValue, count);
#else
  deferred.Call<AddToEach>(dst.GetPhyAddr(), src.GetPhyAddr(), scalarValue, count);
#endif
}

inline void CreateVecIndex(LocalTensor<float> dst, const float& firstValue, uint32_t count,
                           [[maybe_unused]] EMULATOR_SITE) {
#if ASCOPS_STRICT
  emulator::CountUp(emulator::Operand::Dense(dst), firstValue, count, site);
#else
  emulator::deferred.Call<emulator::FillCounting>(dst.GetPhyAddr(), firstValue, count);
#endif
}

// Fast mode has the conversions between 32-bit types, and from int32 to int64.
template <typename T, typename U>
void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, const RoundMode& roundMode,
          uint32_t count, EMULATOR_SITE) {
  using namespace emulator;
  static_assert(kStrict || (sizeof(U) == 4 && sizeof(T) >= 4));
  constexpr bool kToFloat = std::is_same_v<T, float>;
  constexpr bool kFromFloat = std::is_same_v<U, float>;
  if constexpr (std::is_integral_v<T> && std::is_integral_v<U>) {
    if (roundMode != RoundMode::CAST_NONE)
      Refuse(site, "rounding", "a Cast between int64 and int32 takes CAST_NONE only");
    Elementwise<LaneOp::kCopy>(dst, src, 0, count, site);
  } else if constexpr (kToFloat && std::is_same_v<U, int32_t>) {
    if (roundMode != RoundMode::CAST_RINT)
      Refuse(site, "rounding", "int32 to float is emulated for CAST_RINT only");
    Elementwise<LaneOp::kFromInt>(dst, src, 0, count, site);
  } else if constexpr (kFromFloat && sizeof(T) == sizeof(U)) {
    if (roundMode != RoundMode::CAST_FLOOR)
      Refuse(site, "rounding", "a Cast to whole numbers is emulated for CAST_FLOOR only");
    Elementwise<kToFloat ? LaneOp::kFloor : LaneOp::kFloorToInt>(dst, src, 0, count, site);
  } else {
    constexpr bool kHalf = std::is_same_v<T, half> || std::is_same_v<U, half>;
    if (kToFloat == kFromFloat)
      Refuse(site, "dtype", "Cast converts between float and a 16-bit type");
    if (kToFloat ? roundMode != RoundMode::CAST_NONE
                 : !kHalf && roundMode != RoundMode::CAST_RINT) {
      Refuse(site, "rounding",
             kToFloat ? "a widening Cast takes CAST_NONE only"
                      : "float to bfloat16 needs an explicit rounding mode");
    }
    if (!kToFloat) Core::Current().CheckKeepsNonFinite(site);
    constexpr LaneOp kWiden = kHalf ? LaneOp::kFromHalf : LaneOp::kFromBfloat16;
    constexpr LaneOp kNarrow = kHalf ? LaneOp::kToHalf : LaneOp::kToBfloat16;
    Elementwise<kToFloat ? kWiden : kNarrow>(dst, src, 0, count, site);
  }
}

}  // namespace AscendC
