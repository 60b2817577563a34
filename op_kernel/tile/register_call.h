// Turns a RowSum into the call of a register function, for the 950 and the CPU.
#pragma once

#include "op_kernel/tile/row_sum.h"

namespace ascops::regbase {

enum class Method : uint8_t {
  kAdd,
  kZero,
  kCopy,
  kAcross,
  kOneTap,
  kTwoTaps,
  kThreeTaps,
  kAnyTaps
};
// Of the result and the source. Float16 and bfloat16 meet only through float32.
enum class Types : uint8_t {
  kFloats,
  kHalves,
  kFromHalf,
  kToHalf,
  kBfloat16s,
  kFromBfloat16,
  kToBfloat16
};

ASCOPS_SHARED inline Method MethodFor(const RowSum& sum, bool converts) {
  if (sum.accumulate) return Method::kAdd;
  if (sum.width > 1) return Method::kAnyTaps;
  if (sum.taps == 0) return Method::kZero;
  if (sum.taps == 1) return sum.IsCopy() && !converts ? Method::kCopy : Method::kOneTap;
  if (sum.taps <= kMostTapsOneByOne) return sum.taps == 2 ? Method::kTwoTaps : Method::kThreeTaps;
  return sum.IsAcrossLanes() ? Method::kAcross : Method::kAnyTaps;
}

ASCOPS_SHARED inline Types TypesFor(Dtype dst, Dtype src) {
  if (src == Dtype::kFloat16) return dst == src ? Types::kHalves : Types::kFromHalf;
  if (src == Dtype::kBfloat16) return dst == src ? Types::kBfloat16s : Types::kFromBfloat16;
  if (dst == src) return Types::kFloats;
  return dst == Dtype::kFloat16 ? Types::kToHalf : Types::kToBfloat16;
}

// A register function's arguments, and a loop around its call.
struct Call {
  Method method;
  Types types;
  uint16_t taps;
  uint16_t width;
  float scale;
  int32_t dst;
  int32_t src;
  Loop loops[RowSum::kLoops];
  uint32_t run;
  int32_t tap_step;
  int32_t width_step;

  template <typename Sink>
  ASCOPS_INLINE ASCOPS_SHARED static void Lower(const RowSum& sum, Dtype dst, Dtype src,
                                                Sink& sink) {
    sink.Take(Call{MethodFor(sum, dst != src),
                   TypesFor(dst, src),
                   static_cast<uint16_t>(sum.taps),
                   static_cast<uint16_t>(sum.width),
                   sum.Scale(),
                   sum.dst,
                   sum.src,
                   {sum.loops[0], sum.loops[1], sum.loops[2]},
                   sum.run,
                   sum.tap_step,
                   sum.width_step},
              /*waits=*/false);
  }
};

}  // namespace ascops::regbase
