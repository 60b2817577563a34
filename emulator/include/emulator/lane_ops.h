// What a memory-based arithmetic instruction computes in each 32-bit lane, in either mode.
#pragma once

#include <cstdint>

#include "emulator/simd.h"

namespace emulator {

enum class LaneOp : uint8_t {
  // clang-format off
  kFill, kCopy, kFloor, kFloorToInt, kFromInt, kFromHalf, kFromBfloat16, kToHalf, kToBfloat16,
  kAdd, kAddInt, kMul, kMulInt, kMulAddDst, kAxpy, kDiv, kMax, kMin, kMinInt
  // clang-format on
};

template <typename Vector>
EMULATOR_INLINE simd::U32 Bits(Vector value) {
  return reinterpret_cast<simd::U32>(value);
}

// Saturates, as the chip does.
EMULATOR_INLINE simd::I32 FloorToInt(simd::F32 values) {
  const simd::F32 inside = values > -0x1p31F ? values : -0x1p31F - simd::F32{};
  const simd::I32 whole =
      __builtin_convertvector(inside < 0x1p31F ? inside : simd::F32{}, simd::I32);
  const simd::I32 floors = __builtin_convertvector(whole, simd::F32) > inside ? whole - 1 : whole;
  return inside < 0x1p31F ? floors : INT32_MAX - simd::I32{};
}

EMULATOR_INLINE simd::U32 Floor(simd::F32 values) {
  const simd::F32 floors = __builtin_convertvector(FloorToInt(values), simd::F32);
  return Bits(reinterpret_cast<simd::F32>(Bits(values) & 0x7fffffffU) < 0x1p23F ? floors : values);
}

// `second` is the second source, or else the scalar in every lane. `before` is the destination.
EMULATOR_INLINE simd::U32 Compute(LaneOp op, simd::U32 first, simd::U32 second, simd::U32 before) {
  const auto a = reinterpret_cast<simd::F32>(first);
  const auto b = reinterpret_cast<simd::F32>(second);
  const auto whole = reinterpret_cast<simd::I32>(first);
  // clang-format off
  switch (op) {
    case LaneOp::kFill: return second;
    case LaneOp::kFloor: return Floor(a);
    case LaneOp::kFloorToInt: return Bits(FloorToInt(a));
    case LaneOp::kFromInt: return Bits(__builtin_convertvector(whole, simd::F32));
    case LaneOp::kFromHalf: return Bits(simd::FromHalf(simd::LowHalves(first)));
    case LaneOp::kFromBfloat16: return first << 16;
    case LaneOp::kToHalf: return simd::ZeroExtend(simd::ToHalf(a));
    case LaneOp::kToBfloat16: return simd::ToBfloat16(a);
    case LaneOp::kAdd: return Bits(a + b);
    case LaneOp::kAddInt: return first + second;
    case LaneOp::kMul: return Bits(a * b);
    case LaneOp::kMulInt: return first * second;
    case LaneOp::kAxpy:
    case LaneOp::kMulAddDst: return Bits(a * b + reinterpret_cast<simd::F32>(before));
    case LaneOp::kDiv: return Bits(a / b);
    case LaneOp::kMax: return simd::Select(a < b, second, first);
    case LaneOp::kMin: return simd::Select(a > b, second, first);
    case LaneOp::kMinInt: return simd::Select(whole > reinterpret_cast<simd::I32>(second), second, first);
    case LaneOp::kCopy: break;
  }
  // clang-format on
  return first;
}

}  // namespace emulator
