// Average pooling and its gradient by PyTorch's rules, and the gradient by the graph operators'.
#pragma once

#include "op_host/common/problem.h"
#include "op_host/fold/search.h"
#include "op_host/fold/sum.h"
#include "op_host/pool/checks.h"
#include "op_kernel/pool/average_map.h"
#include "op_kernel/pool/window_map.h"

namespace ascops {

// The windows lie over the last axes. A divisor of 0 means each window's own size, with or without
// its padding.
template <typename Map>
Plan PlanAverages(const char* kernel, const Tensor& src, const Tensor& dst, const Layout& cells,
                  const WindowAxes& windows, bool counts_padding, int64_t divisor,
                  const Chip& chip) {
  auto fold = Fold<Map>::Between(src, dst);
  const size_t leading = dst.rank() - windows.size();
  for (size_t axis = dst.rank(); axis-- > 0;) {
    const int64_t size = cells.sizes[axis];
    Map map = {src.sizes[axis], dst.sizes[axis], AveragedWindows::OfOneCell(size)};
    if (axis >= leading) {
      const WindowAxis& window = windows[axis - leading];
      map.windows.at = {window.kernel, window.stride, window.front};
      if (counts_padding) map.windows.counted = {-window.front, size + window.back};
      if (divisor == 0) map.windows.divisor = 0;
      // A fixed divisor goes on the first axis that has work to do anyway.
      if (divisor != 0 && (!map.IsIdentity() || axis == leading))
        map.windows.divisor = std::exchange(divisor, 1);
    }
    fold.Add(map, src.strides[axis], dst.strides[axis]);
  }
  return PlanFold(kernel, fold, src, dst, chip);
}

inline Plan PlanAvgPool(const Tensor& input, const Tensor& result, const WindowAxes& windows,
                        bool counts_padding, int64_t divisor, const Chip& chip) {
  Tensor read = input;
  bool is_mean = divisor == 0 && input.Count() > 0;
  for (size_t i = 0, axis = input.rank() - windows.size(); i < windows.size(); ++i, ++axis) {
    const WindowAxis& window = windows[i];
    const int64_t used = (result.sizes[axis] - 1) * window.stride + window.kernel - window.front;
    const bool copies = window.kernel == 1 && window.stride == 1;
    is_mean = is_mean && window.front == 0 && (copies || window.kernel == input.sizes[axis]);
    // Cells after the last window are read only if they are few.
    if (used > 0 && 2 * used < input.sizes[axis]) read.sizes[axis] = used;
  }
  if (is_mean) return PlanPlainMean(input, result, chip);
  return PlanAverages<WindowMap>("avg_pool", read, result, input, windows, counts_padding, divisor,
                                 chip);
}

inline Plan PlanAvgPoolGrad(const Tensor& grad, const Tensor& result, const WindowAxes& windows,
                            bool counts_padding, int64_t divisor, const Chip& chip) {
  return PlanAverages<AverageMap>("avg_pool_grad", grad, result, result, windows, counts_padding,
                                  divisor, chip);
}

struct AvgPool {
  size_t axes;
  Tensor input;
  Sizes kernel_size;
  Sizes stride;
  Sizes padding;
  bool ceil_mode;
  bool counts_padding;
  int64_t divisor;
  int8_t cube_math_type = 0;  // None lowers the precision: the cube is not used.
  ASCOPS_PLAN_KEY(axes, input, kernel_size, stride, padding, ceil_mode, counts_padding, divisor,
                  cube_math_type)

  Shapes OutputShapes() const {
    RequirePoolInput(input, axes);
    RequireCubeMathType(cube_math_type);
    return {WindowedShape(input, Windows(), ceil_mode)};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    RequireLikeInput(Wanted(outputs), input);
    return PlanAvgPool(input, Wanted(outputs), Windows(), counts_padding, divisor, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

  WindowAxes Windows() const { return PoolWindows(axes, kernel_size, stride, padding); }
};

struct AvgPoolGrad {
  size_t axes;
  Tensor grad;
  Tensor input;
  Sizes kernel_size;
  Sizes stride;
  Sizes padding;
  bool ceil_mode;
  bool counts_padding;
  int64_t divisor;
  int8_t cube_math_type = 0;
  ASCOPS_PLAN_KEY(axes, grad, input, kernel_size, stride, padding, ceil_mode, counts_padding,
                  divisor, cube_math_type)

  Shapes OutputShapes() const {
    RequirePoolInput(input, axes);
    RequireLikeInput(grad, input);
    RequireShape(grad, WindowedShape(input, Windows(), ceil_mode));
    RequireCubeMathType(cube_math_type);
    return {input.sizes};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    RequireLikeInput(Wanted(outputs), input);
    return PlanAvgPoolGrad(grad, Wanted(outputs), Windows(), counts_padding, divisor, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

  WindowAxes Windows() const { return PoolWindows(axes, kernel_size, stride, padding); }
};

// AvgPoolV2Grad, or with the defaults TensorFlow's AvgPoolGrad.
struct GraphAvgPoolGrad {
  Tensor grad;
  Sizes input_shape;
  Sizes ksize;
  Sizes strides;
  std::string padding_mode;
  std::string data_format;
  std::optional<Sizes> pads = std::nullopt;  // Top, bottom, left, right.
  bool global_pooling = false;
  bool ceil_mode = false;
  bool exclusive = true;
  int64_t divisor = 0;
  ASCOPS_PLAN_KEY(grad, input_shape, ksize, strides, padding_mode, data_format, pads,
                  global_pooling, ceil_mode, exclusive, divisor)

  Shapes OutputShapes() const {
    Require(
        padding_mode == "SAME" || padding_mode == "VALID" || (pads && padding_mode == "CALCULATED"),
        pads ? "paddingMode is '" : "padding is '", padding_mode, "'; it must be ",
        pads ? "CALCULATED, " : "", "SAME or VALID");
    Require(ChannelsLast() || data_format == "NCHW", "dataFormat is '", data_format,
            "'; it must be NHWC or NCHW");
    RequireRealFloat(grad);
    const Tensor input = ChannelsFirst(ShapeOnly(input_shape, "origInputShape", 3, 4));
    RequireRank(grad, input.rank(), input.rank());
    const bool calculated = padding_mode == "CALCULATED" && !global_pooling;
    // TensorFlow lets VALID give no window at all.
    Sizes pooled =
        WindowedShape(input, Windows(input), calculated && ceil_mode, calculated ? 1 : 0);
    if (ChannelsLast()) std::rotate(pooled.end() - 3, pooled.end() - 2, pooled.end());
    RequireShape(grad, pooled);
    return {input_shape};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    RequireSameType(Wanted(outputs), grad);
    const Tensor result = ChannelsFirst(Wanted(outputs));
    return PlanAvgPoolGrad(ChannelsFirst(grad), result, Windows(result), !exclusive, divisor, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

 private:
  bool ChannelsLast() const { return data_format == "NHWC"; }

  // Only strides tell the kernel where the channels are.
  Tensor ChannelsFirst(Tensor tensor) const {
    for (Sizes* values : {&tensor.sizes, &tensor.strides}) {
      if (ChannelsLast()) std::rotate(values->end() - 3, values->end() - 1, values->end());
    }
    return tensor;
  }

  // From 1, 2 or 4 values.
  Sizes HeightAndWidth(const Sizes& values, const char* name) const {
    Require(values.size() == 1 || values.size() == 2 || values.size() == 4, name, " is ", values,
            "; it must have 1, 2 or 4 values");
    if (values.size() < 4) return PerAxis(values, name, 2, 1);
    const size_t height = ChannelsLast() ? 1 : 2;
    Require(values[0] == 1 && values[ChannelsLast() ? 3 : 1] == 1, name, " is ", values,
            "; its batch and channel values must be 1");
    return PerAxis({values[height], values[height + 1]}, name, 2, 1);
  }

  WindowAxes Windows(const Layout& input) const {
    const Sizes kernels = HeightAndWidth(ksize, "ksize");
    const Sizes steps = HeightAndWidth(strides, "strides");
    WindowAxes windows;
    for (size_t i = 0; i < 2; ++i) {
      const int64_t size = input.sizes[input.rank() - 2 + i];
      WindowAxis window = {kernels[i], steps[i], 0, 0};
      if (global_pooling) {
        window = {std::max<int64_t>(size, 1), 1, 0, 0};
      } else if (padding_mode == "SAME") {
        const int64_t covered = (CeilDiv(size, window.stride) - 1) * window.stride + window.kernel;
        const int64_t total = std::max<int64_t>(covered - size, 0);
        window.front = total / 2;
        window.back = total - window.front;
      } else if (pads && padding_mode == "CALCULATED") {
        Require(pads->size() == 4, "pads is ", *pads, "; it must have 4 values");
        window.front = PerAxis(*pads, "pads", 4, 0)[2 * i];
        window.back = (*pads)[2 * i + 1];
        RequireAtMostHalfPadded(window, "pads", *pads);
      }
      windows.push_back(window);
    }
    return windows;
  }
};

}  // namespace ascops
