// One spatial axis of a pooling or convolution call, as the entries state it.
#pragma once

#include <cstdint>
#include <vector>

#include "op_kernel/common.h"

namespace ascops {

struct WindowAxis {
  int64_t kernel;
  int64_t stride;
  int64_t front;  // Padding.
  int64_t back;
  int64_t dilation = 1;

  int64_t Span() const { return (kernel - 1) * dilation + 1; }

  // The number of windows over `size` cells; not positive if none fits. Under ceil_mode the last
  // may hang over the padding's end, but must start before the cells do end.
  int64_t Count(int64_t size, bool ceil_mode) const {
    const int64_t room = size + front + back - Span();
    const int64_t count = FloorDiv(room + (ceil_mode ? stride - 1 : 0), stride) + 1;
    return ceil_mode && (count - 1) * stride >= size + front ? count - 1 : count;
  }
};

using WindowAxes = std::vector<WindowAxis>;

}  // namespace ascops
