// What host and device code both need.
#pragma once

#include <cstdint>

// Marks a function that the planner, the AI CPU and the AI Core all call. The device build defines
// it as __aicore__ for AI Core sources.
#ifndef ASCOPS_SHARED
#define ASCOPS_SHARED
#endif

// For small functions on the way from one instruction to the next, where a call would cost the
// scalar unit more than the body does.
#define ASCOPS_INLINE inline __attribute__((always_inline))

namespace ascops {

constexpr uint32_t kBlockBytes = 32;
constexpr uint32_t kBlockFloats = kBlockBytes / sizeof(float);
constexpr uint32_t kRepeatBytes = 256;  // One vector repeat on A2, one register on the 950.
constexpr uint32_t kRepeatFloats = kRepeatBytes / sizeof(float);
constexpr uint32_t kMostRepeats = 255;

// Real scalar types. A complex tensor reaches a kernel as a real one with an extra axis of 2.
enum class Dtype : uint8_t {
  kFloat32,
  kFloat16,
  kBfloat16,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kBool,
};

ASCOPS_SHARED constexpr bool OnAiCore(Dtype dtype) { return dtype <= Dtype::kBfloat16; }
ASCOPS_SHARED constexpr bool IsFloating(Dtype dtype) { return dtype <= Dtype::kFloat64; }

ASCOPS_SHARED constexpr uint32_t SizeOf(Dtype dtype) {
  switch (dtype) {
    case Dtype::kFloat64:
    case Dtype::kInt64:
    case Dtype::kUint64:
      return 8;
    case Dtype::kFloat32:
    case Dtype::kInt32:
    case Dtype::kUint32:
      return 4;
    case Dtype::kInt8:
    case Dtype::kUint8:
    case Dtype::kBool:
      return 1;
    default:
      return 2;
  }
}

template <typename T, typename U>
constexpr bool kIsSame = false;
template <typename T>
constexpr bool kIsSame<T, T> = true;

template <typename T>
ASCOPS_INLINE ASCOPS_SHARED constexpr T Min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
ASCOPS_INLINE ASCOPS_SHARED constexpr T Max(T a, T b) {
  return a < b ? b : a;
}
template <typename T>
ASCOPS_INLINE ASCOPS_SHARED constexpr T Clamp(T value, T least, T most) {
  return Min(Max(value, least), most);
}
template <typename T>
ASCOPS_INLINE ASCOPS_SHARED constexpr T CeilDiv(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}
ASCOPS_INLINE ASCOPS_SHARED constexpr int64_t FloorDiv(int64_t value, int64_t divisor) {
  return (value < 0 ? value - divisor + 1 : value) / divisor;
}
// `multiple` is a power of two.
ASCOPS_INLINE ASCOPS_SHARED constexpr uint32_t RoundUp(uint32_t value, uint32_t multiple) {
  return (value + multiple - 1) & ~(multiple - 1);
}

// Takes the next digit of a tile's number.
ASCOPS_SHARED constexpr int64_t TakeDigit(int64_t& number, int64_t base) {
  const int64_t digit = number % base;
  number /= base;
  return digit;
}

// The positions from begin up to, but without, end.
struct Range {
  int64_t begin;
  int64_t end;

  ASCOPS_INLINE ASCOPS_SHARED constexpr int64_t size() const { return end - begin; }
  ASCOPS_INLINE ASCOPS_SHARED constexpr bool empty() const { return end <= begin; }
  ASCOPS_INLINE ASCOPS_SHARED constexpr Range Within(Range bounds) const {
    const int64_t first = Clamp(begin, bounds.begin, bounds.end);
    return {first, Clamp(end, first, bounds.end)};
  }
  ASCOPS_INLINE ASCOPS_SHARED constexpr Range Shifted(int64_t by) const {
    return {begin + by, end + by};
  }
};

// One block's even share of `total` items. The larger shares are spread out, so that a CPU thread
// that takes several neighbouring blocks has an even share too.
ASCOPS_SHARED constexpr Range ShareOf(int64_t total, int64_t block, int64_t blocks) {
  const int64_t each = total / blocks;
  const int64_t extra = total % blocks;
  return {block * each + block * extra / blocks, (block + 1) * each + (block + 1) * extra / blocks};
}

}  // namespace ascops
