// Evenly spaced pooling windows along one axis. In a gradient, the windows are the sources and the
// cells that they cover are the outputs.
#pragma once

#include "op_kernel/common.h"

namespace ascops {

struct Windows {
  int64_t src_size;
  int64_t dst_size;
  int64_t span;  // From a window's first cell to its last.
  int64_t stride;
  int64_t lead;  // The padding in front.

  ASCOPS_SHARED Range Cells(int64_t window) const {
    return Range{0, span}.Shifted(window * stride - lead);
  }
  ASCOPS_SHARED Range Sources(Range dst) const {
    const Range windows = {FloorDiv(dst.begin + lead - span, stride) + 1,
                           CeilDiv(dst.end + lead, stride)};
    return windows.Within({0, src_size});
  }
  ASCOPS_SHARED int64_t NextSource(Range /*dst*/, int64_t from) const { return from; }

  // How many windows a tile of this many cells can meet, wherever it starts.
  ASCOPS_SHARED int64_t MostSources(int64_t cells) const {
    const bool in_step = cells % stride == 0;
    const int64_t in_step_count = CeilDiv(cells + lead, stride) - FloorDiv(lead - span, stride) - 1;
    return Min(src_size, in_step ? in_step_count : CeilDiv(cells + span - 1, stride));
  }
};

}  // namespace ascops
