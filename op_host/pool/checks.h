// What all pools check.
#pragma once

#include <algorithm>

#include "op_host/common/windows.h"

namespace ascops {

inline void RequireAtMostHalfPadded(const WindowAxis& window, const char* name,
                                    const Sizes& padding) {
  Require(std::max(window.front, window.back) <= window.kernel / 2, name, " is ", padding,
          "; it may be at most half of the kernel size ", window.kernel);
}

// From PyTorch's arguments. An empty stride is the kernel size.
inline WindowAxes PoolWindows(size_t axes, const Sizes& kernel_size, const Sizes& stride,
                              const Sizes& padding, const Sizes& dilation = {1}) {
  const Sizes kernels = PerAxis(kernel_size, "kernelSize", axes, 1);
  const Sizes strides = stride.empty() ? kernels : PerAxis(stride, "stride", axes, 1);
  const Sizes pads = PerAxis(padding, "padding", axes, 0);
  const Sizes dilations = PerAxis(dilation, "dilation", axes, 1);
  WindowAxes windows;
  for (size_t i = 0; i < axes; ++i) {
    windows.push_back({kernels[i], strides[i], pads[i], pads[i], dilations[i]});
    RequireSpan(windows.back());
    RequireAtMostHalfPadded(windows.back(), "padding", pads);
  }
  return windows;
}

// An input with `axes` spatial axes, batched or not.
inline void RequirePoolInput(const Tensor& input, size_t axes) {
  RequireRealFloat(input);
  RequireRank(input, axes + 1, axes + 2);
  RequireChannelsFirst(input);
}

// A gradient or an output of that input.
inline void RequireLikeInput(const Tensor& tensor, const Tensor& input) {
  RequireSameType(tensor, input);
  RequireRank(tensor, input.rank(), input.rank());
  RequireChannelsFirst(tensor);
}

}  // namespace ascops
