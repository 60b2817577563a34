// Reads and writes every dtype in plain C++, for the AI CPU.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "op_kernel/common/basics.h"

namespace ascops {

// A 16-bit float with kDigits stored mantissa bits. Conversions go straight from and to double, so
// nothing is rounded twice.
template <int kDigits>
struct ShortFloat {
  static constexpr int kTopExponent = (1 << (15 - kDigits)) - 1;
  static constexpr int kBias = kTopExponent / 2;
  static constexpr int kShift = 52 - kDigits;

  ShortFloat() = default;
  template <typename T>
  explicit ShortFloat(T number) {
    const auto value = static_cast<double>(number);
    const double magnitude = std::fabs(value);
    const int exponent = std::clamp(std::ilogb(magnitude), 1 - kBias, kBias + 1);
    // The leading bit, or a carry out of the mantissa, adds one to the exponent field.
    const double code = std::ldexp(exponent + kBias - 1, kDigits) +
                        std::nearbyint(std::ldexp(magnitude, kDigits - exponent));
    const int finite =
        std::isnan(value) ? 0x7fff : static_cast<int>(std::fmin(code, kTopExponent << kDigits));
    bits = static_cast<uint16_t>(finite | (std::signbit(value) ? 0x8000 : 0));
  }

  template <typename T>
  explicit operator T() const {
    const uint64_t magnitude = bits & 0x7fffU;
    const bool special = magnitude >> kDigits == kTopExponent;
    const uint64_t wide =
        uint64_t{bits} >> 15 << 63 | magnitude << kShift | (special ? uint64_t{0x7ff} << 52 : 0);
    double value;
    std::memcpy(&value, &wide, sizeof(value));
    return static_cast<T>(value * (kDigits == 10 ? 0x1p1008 : 0x1p896));  // Corrects the bias.
  }

  uint16_t bits;
};

// Any byte but 0 counts as 1, whatever a `bool` would make of it.
struct Flag {
  Flag() = default;
  template <typename T>
  explicit Flag(T number) : byte(number != 0) {}
  template <typename T>
  explicit operator T() const {
    return byte != 0;
  }
  uint8_t byte;
};

// Calls visit(T{}) with the C++ type of a dtype.
template <typename Visit>
void WithType(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::kFloat32:
      return visit(float{});
    case Dtype::kFloat16:
      return visit(ShortFloat<10>{});
    case Dtype::kBfloat16:
      return visit(ShortFloat<7>{});
    case Dtype::kFloat64:
      return visit(double{});
    case Dtype::kInt8:
      return visit(int8_t{});
    case Dtype::kInt16:
      return visit(int16_t{});
    case Dtype::kInt32:
      return visit(int32_t{});
    case Dtype::kInt64:
      return visit(int64_t{});
    case Dtype::kUint8:
      return visit(uint8_t{});
    case Dtype::kUint16:
      return visit(uint16_t{});
    case Dtype::kUint32:
      return visit(uint32_t{});
    case Dtype::kUint64:
      return visit(uint64_t{});
    case Dtype::kBool:
      return visit(Flag{});
  }
}

// A stride of 1 has a loop of its own, which the compiler can vectorise.
template <typename Visit>
void ForEachStrided(int64_t count, int64_t stride, Visit visit) {
  if (stride == 1) {
    for (int64_t i = 0; i < count; ++i) visit(i, i);
  } else {
    for (int64_t i = 0; i < count; ++i) visit(i, i * stride);
  }
}

template <typename Wide>
void ReadRun(Wide* to, const uint8_t* from, int64_t stride, uint32_t count, Dtype dtype) {
  WithType(dtype, [&](auto type) {
    const auto* values = reinterpret_cast<const decltype(type)*>(from);
    ForEachStrided(count, stride,
                   [&](int64_t i, int64_t at) { to[i] = static_cast<Wide>(values[at]); });
  });
}

template <typename Wide>
void WriteRun(uint8_t* to, int64_t stride, const Wide* from, uint32_t count, Dtype dtype) {
  WithType(dtype, [&](auto type) {
    auto* values = reinterpret_cast<decltype(type)*>(to);
    ForEachStrided(count, stride, [&](int64_t i, int64_t at) {
      values[at] = static_cast<decltype(type)>(from[i]);
    });
  });
}

// Gives each value the precision and range of a dtype.
template <typename Wide>
void RoundRun(Wide* values, uint32_t count, Dtype dtype) {
  WithType(dtype, [&](auto type) {
    for (uint32_t i = 0; i < count; ++i) {
      values[i] = static_cast<Wide>(static_cast<decltype(type)>(values[i]));
    }
  });
}

}  // namespace ascops
