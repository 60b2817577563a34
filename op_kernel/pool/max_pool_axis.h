// The windows of a max pool along one axis.
#pragma once

#include "op_kernel/common/windows.h"

namespace ascops::maxpool {

// Every max-pool kernel sees five axes. One of N and C is kPlanes, and the other kOtherPlanes.
constexpr uint32_t kDepth = 0, kHeight = 1, kWidth = 2, kOtherPlanes = 3, kPlanes = 4;
constexpr uint32_t kSpatialAxes = 3;
constexpr uint32_t kPoolAxes = 5;
// The kernels compute their tables of offsets in floats, which divide exactly below this.
constexpr int64_t kExactInTables = 1 << 21;

struct PoolAxis {
  int64_t cells;
  int64_t windows;
  Windows even;  // Adaptive windows of unequal sizes have a stride of 0, and the longest's span.
  int64_t dilation;

  ASCOPS_SHARED bool adaptive() const { return even.stride == 0; }
  // A tap is a cell of a window that dilation does not skip.
  ASCOPS_SHARED int64_t Taps() const { return (even.span - 1) / dilation + 1; }

  // From a window's first tap to its last, padding included.
  ASCOPS_SHARED Range Cells(int64_t window) const {
    if (!adaptive()) return even.Cells(window);
    return {window * cells / windows, CeilDiv((window + 1) * cells, windows)};
  }
  // Starts on a tap.
  ASCOPS_SHARED Range CellsWithin(int64_t window, Range bounds) const {
    Range taps = Cells(window);
    if (taps.begin < bounds.begin)
      taps.begin += CeilDiv(bounds.begin - taps.begin, dilation) * dilation;
    return taps.Within(bounds);
  }
  ASCOPS_SHARED Range CellsInside(int64_t window) const { return CellsWithin(window, {0, cells}); }

  // The windows that span any of these cells.
  ASCOPS_SHARED Range WindowsOver(Range some) const {
    if (!adaptive()) return even.Over(some).Within({0, windows});
    return {some.begin * windows / cells, CeilDiv(some.end * windows, cells)};
  }
};

// What a step along each spatial axis adds to an index.
ASCOPS_SHARED inline int64_t IndexStep(const PoolAxis* axes, uint32_t axis) {
  return axis == kWidth ? 1 : axes[kWidth].cells * (axis == kDepth ? axes[kHeight].cells : 1);
}

// Float64 pools run on the AI CPU, which needs no tiles.
struct MaxPoolAiCpuTiling {
  PoolAxis axes[kSpatialAxes];
  int64_t planes[2];  // Along kOtherPlanes and kPlanes.
  int64_t cell_strides[kPoolAxes];
  int64_t value_strides[kPoolAxes];
  int64_t index_strides[kPoolAxes];
  int64_t index_bias;  // As in MaxPoolTiling.
  bool wide_indices;
  bool compensates;  // The gradient's sums are long.
};

}  // namespace ascops::maxpool
