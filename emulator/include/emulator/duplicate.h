// Duplicate. Its count form is the one memory-based vector instruction that fast mode has too.
#pragma once

#include "emulator/deferred.h"
#include "emulator/vector_unit.h"

namespace emulator {

// Prefetches, because the destination may be global memory that is in no cache yet.
template <typename T>
void Fill(T* dst, T value, int32_t count) {
  constexpr int32_t kLine = kCacheLine / sizeof(T);
  using Vector = typename simd::VectorOf<T, std::min(simd::kBytes, 64U)>::Type;
  const Vector values = value - Vector{};
  // On CPUs with AVX-512 the C library clears whole lines without reading them. Elsewhere it is
  // slower than the loop below.
  if (simd::kBytes == 64 && value == T{} && count * sizeof(T) >= 2 * kAheadBytes &&
      std::is_integral_v<T>)
    return static_cast<void>(std::memset(dst, 0, count * sizeof(T)));
  if (count < kLine) return static_cast<void>(std::fill_n(dst, count, value));
  const auto fill_line = [&](T* line) {
    for (uint32_t i = 0; i < kLine; i += sizeof(Vector) / sizeof(T)) simd::Store(line + i, values);
  };
  fill_line(dst);
  T* last = dst + count - kLine;
  const size_t before_a_line = -reinterpret_cast<uintptr_t>(dst) % kCacheLine / sizeof(T);
  for (T* line = dst + before_a_line; line < last; line += kLine) {
    PrefetchLine<true>(line, kAheadBytes);
    fill_line(line);
  }
  fill_line(last);
}

}  // namespace emulator

namespace AscendC {

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, const int32_t& count,
               [[maybe_unused]] EMULATOR_SITE) {
  using namespace emulator;
#if ASCOPS_STRICT
  Dense(LaneOp::kFill, dst).With(scalarValue).RunCount(count, site);
#else
  deferred.Call<Fill<T> >(dst.GetPhyAddr(), scalarValue, count);
#endif
}

#if ASCOPS_STRICT
template <typename T>
void Duplicate(const LocalTensor<T>& dst, const T& scalarValue, uint64_t mask,
               emulator::Field<uint8_t> repeatTime, emulator::Field<uint16_t> dstBlockStride,
               emulator::Field<uint8_t> dstRepeatStride, EMULATOR_SITE) {
  using namespace emulator;
  static_assert(sizeof(T) == 4, "only the 32-bit form is emulated");
  const UnaryRepeatParams params{dstBlockStride, 0, dstRepeatStride, 0};
  const Operand to = Strided(LaneOp::kFill, dst, dst, params, site).dst;
  VectorInstruction{LaneOp::kFill, to, {}}.With(scalarValue).RunRepeats(mask, repeatTime, site);
}
#endif

}  // namespace AscendC
