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
  // How many windows a tile of this many cells can meet, wherever it starts.
  ASCOPS_SHARED int64_t MostOver(int64_t cells) const {
    return cells % stride == 0 ? Over({0, cells}).size() : CeilDiv(cells + span - 1, stride);
  }
};

}  // namespace ascops
