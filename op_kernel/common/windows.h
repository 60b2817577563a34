// Evenly spaced pooling windows along one axis, without end in either direction.
#pragma once

#include "op_kernel/common/basics.h"

namespace ascops {

struct Windows {
  int64_t span;  // From a window's first cell to its last.
  int64_t stride;
  int64_t pad_front;  // The padding in front.

  ASCOPS_SHARED Range Cells(int64_t window) const {
    return Range{0, span}.Shifted(window * stride - pad_front);
  }
  // The windows that cover any of these cells.
  ASCOPS_SHARED Range Over(Range cells) const {
    return {FloorDiv(cells.begin + pad_front - span, stride) + 1,
            CeilDiv(cells.end + pad_front, stride)};
  }
  // The windows that cover no other cell.
  ASCOPS_SHARED Range Inside(Range cells) const {
    return {-FloorDiv(-cells.begin - pad_front, stride),
            FloorDiv(cells.end + pad_front - span, stride) + 1};
  }
  // How many windows a tile of this many cells can meet, wherever it starts.
  ASCOPS_SHARED int64_t MostOver(int64_t cells) const {
    return cells % stride == 0 ? Over({0, cells}).size() : CeilDiv(cells + span - 1, stride);
  }
};

struct AveragedWindows {
  Windows at;
  Range counted;    // A window is divided by the number of its cells in this range,
  int64_t divisor;  // unless this is not 0.

  ASCOPS_SHARED static AveragedWindows OfOneCell(int64_t count) {
    return {{1, 1, 0}, {0, count}, 1};
  }
  ASCOPS_SHARED int64_t Divisor(int64_t window) const {
    return divisor != 0 ? divisor : at.Cells(window).Within(counted).size();
  }
  ASCOPS_SHARED bool OnlyCopy(int64_t count, int64_t other_count) const {
    return at.span == 1 && count == other_count && (at.stride == 1 || count == 1) &&
           Divisor(0) == 1;
  }
};

}  // namespace ascops
