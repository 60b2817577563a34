// Reads and checks the window arguments of the pooling and convolution entries.
#pragma once

#include "op_api/checks.h"
#include "op_host/window_axis.h"

namespace ascops {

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

inline void RequireAtMostHalfPadded(const WindowAxis& window, const char* name,
                                    const Sizes& padding) {
  Require(std::max(window.front, window.back) <= window.kernel / 2, name, " is ", padding,
          "; it may be at most half of the kernel size ", window.kernel);
}

// PyTorch's pooling arguments. An empty stride is the kernel size.
inline WindowAxes ReadPooling(size_t axes, const aclIntArray* kernelSize, const aclIntArray* stride,
                              const aclIntArray* padding, const aclIntArray* dilation = nullptr) {
  const Sizes kernels = PerAxis(ReadArray(kernelSize, "kernelSize"), "kernelSize", axes, 1);
  const Sizes given = ReadArray(stride, "stride");
  const Sizes strides = given.empty() ? kernels : PerAxis(given, "stride", axes, 1);
  const Sizes pads = PerAxis(ReadArray(padding, "padding"), "padding", axes, 0);
  const Sizes dilations = PerAxis(dilation != nullptr ? ReadArray(dilation, "dilation") : Sizes{1},
                                  "dilation", axes, 1);
  WindowAxes windows;
  for (size_t i = 0; i < axes; ++i) {
    windows.push_back({kernels[i], strides[i], pads[i], pads[i], dilations[i]});
    RequireSpan(windows.back());
    RequireAtMostHalfPadded(windows.back(), "padding", pads);
  }
  return windows;
}

// The shape that the windows give over the last axes of `input`.
inline Sizes PooledShape(const Tensor& input, const WindowAxes& windows, bool ceil_mode,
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

// The three tensors of a pooling gradient over `axes` spatial axes, but for the pooled shape.
inline void RequirePoolGradient(const Tensor& grad, const Tensor& input, const Tensor& result,
                                size_t axes) {
  RequireRealFloat(input);
  RequireSameType(grad, input);
  RequireSameType(result, input);
  RequireRank(input, axes + 1, axes + 2);
  RequireRank(grad, input.rank(), input.rank());
  RequireShape(result, input.sizes);
  for (const Tensor* tensor : {&grad, &input, &result}) RequireChannelsFirst(*tensor);
}

inline void RequireCubeMathType(int8_t type) {
  Require(type >= 0 && type <= 3, "cubeMathType is ", +type, "; it must be from 0 to 3");
}

}  // namespace ascops
