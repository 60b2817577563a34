// The windows of a pooling or convolution call, as the entries state them.
#pragma once

#include "op_host/common/checks.h"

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

// One value for each axis, from an array with that many or with one for all.
inline Sizes PerAxis(Sizes values, const char* name, size_t axes, int64_t least) {
  Require(values.size() == 1 || values.size() == axes, name, " is ", values, "; it must have 1 or ",
          axes, " values");
  for (const int64_t value : values) {
    Require(value >= least, name, " is ", values, "; each value must be at least ", least);
  }
  values.resize(axes, values[0]);
  return values;
}

inline void RequireSpan(const WindowAxis& window) {
  Require(static_cast<long double>(window.kernel) * window.dilation <= kLargestSize, "a kernel of ",
          window.kernel, " with dilation ", window.dilation, " spans more than 2^56 cells");
}

// The shape that the windows give over the last axes of `input`.
inline Sizes WindowedShape(const Tensor& input, const WindowAxes& windows, bool ceil_mode,
                           int64_t least_count = 1) {
  Sizes shape = input.sizes;
  for (size_t i = 0; i < windows.size(); ++i) {
    const size_t axis = shape.size() - windows.size() + i;
    const int64_t size = shape[axis];
    shape[axis] = size == 0 ? 0 : windows[i].Count(size, ceil_mode);
    Require(size == 0 || shape[axis] >= least_count, "a window spans ", windows[i].Span(),
            " cells, but axis ", axis, " of ", input.name, " has only ",
            size + windows[i].front + windows[i].back, " with its padding");
  }
  return shape;
}

}  // namespace ascops
