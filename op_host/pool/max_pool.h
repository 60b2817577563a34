// Max pooling with indices, and its gradient from the indices that a forward pass chose.
#pragma once

#include "op_host/common/problem.h"
#include "op_host/common/windows.h"

namespace ascops {

struct MaxPool {
  size_t axes;
  Tensor input;
  std::optional<Sizes> output_size;  // With one, the pool is adaptive.
  Sizes kernel_size = {};
  Sizes stride = {};
  Sizes padding = {};
  Sizes dilation = {};
  bool ceil_mode = false;
  ASCOPS_PLAN_KEY(axes, input, output_size, kernel_size, stride, padding, dilation, ceil_mode)

  Shapes OutputShapes() const;
  Plan PlanFor(const Outputs& outputs, const Chip& chip) const;
  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;
  WindowAxes Windows() const;
};

struct MaxPoolGrad {
  size_t axes;
  Tensor grad;
  Tensor input;
  Tensor indices;
  std::optional<Sizes> kernel_size = std::nullopt;  // Without one, the pool is adaptive.
  Sizes stride = {};
  Sizes padding = {};
  Sizes dilation = {};
  bool ceil_mode = false;
  ASCOPS_PLAN_KEY(axes, grad, input, indices, kernel_size, stride, padding, dilation, ceil_mode)

  Shapes OutputShapes() const;
  Plan PlanFor(const Outputs& outputs, const Chip& chip) const;
  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;
  WindowAxes Windows() const;
};

}  // namespace ascops
