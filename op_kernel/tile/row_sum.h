// The one computation that the fold kernels do, described in elements of a tile.
#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

// With registers, up to this many neighbours are added by shifted loads rather than across lanes.
constexpr uint32_t kMostTapsOneByOne = 3;

struct Loop {
  uint32_t count;
  int32_t src_step;
  int32_t dst_step;
};

// For every position of the three loops: add `taps` runs of the source, divide, and write the
// result to `width` runs of the destination, or add it to them.
struct RowSum {
  static constexpr uint32_t kLoops = 3;

  int32_t src = 0;
  int32_t dst = 0;
  Loop loops[kLoops] = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}};  // Outermost first.
  uint32_t run = 0;
  uint32_t taps = 1;
  int32_t tap_step = 0;
  uint32_t width = 1;
  int32_t width_step = 0;
  int64_t divisor = 1;
  float factor = 1;
  bool accumulate = false;  // Only with one tap and a width of 1, into float32.

  ASCOPS_SHARED static RowSum Flat(uint32_t count, bool add = false) {
    RowSum sum;
    sum.run = count;
    sum.accumulate = add;
    return sum;
  }

  ASCOPS_INLINE ASCOPS_SHARED uint32_t Rows() const {
    return loops[0].count * loops[1].count * loops[2].count;
  }
  ASCOPS_INLINE ASCOPS_SHARED float Scale() const { return factor / static_cast<float>(divisor); }
  ASCOPS_INLINE ASCOPS_SHARED bool Empty() const { return run == 0 || Rows() == 0; }
  ASCOPS_INLINE ASCOPS_SHARED bool IsCopy() const {
    return taps == 1 && width == 1 && divisor == 1 && factor == 1 && !accumulate;
  }
  // Sums neighbours into one value each, so the vector unit adds across its lanes.
  ASCOPS_INLINE ASCOPS_SHARED bool IsAcrossLanes() const {
    return run == 1 && tap_step == 1 && width == 1 && taps > 0 && !accumulate;
  }

  // Joins loops that continue one another or the run, and moves the rest innermost.
  ASCOPS_SHARED void Simplify() {
    uint32_t kept = kLoops;
    for (uint32_t i = kLoops; i-- > 0;) {
      Loop loop = loops[i];
      loops[i] = {1, 0, 0};
      if (loop.count == 1) continue;
      if (taps == 0) loop.src_step = loop.dst_step;
      const auto length = static_cast<int32_t>(run);
      if (kept == kLoops && loop.src_step == length && loop.dst_step == length) {
        run *= loop.count;
      } else if (kept < kLoops && Continues(loop, loops[kept])) {
        loops[kept].count *= loop.count;
      } else {
        loops[--kept] = loop;
      }
    }
  }

 private:
  ASCOPS_INLINE ASCOPS_SHARED static bool Continues(const Loop& outer, const Loop& inner) {
    const auto count = static_cast<int32_t>(inner.count);
    return outer.src_step == count * inner.src_step && outer.dst_step == count * inner.dst_step;
  }
};

}  // namespace ascops
