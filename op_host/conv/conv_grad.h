// The gradients of a convolution. Channels come first in every shape.
#pragma once

#include "op_host/common/problem.h"
#include "op_host/common/windows.h"

namespace ascops {

// The outputs are the gradients of the input, the weight and the bias.
struct ConvGrad {
  Tensor grad;
  Tensor input;  // Read only for the weight gradient.
  Tensor weight;
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  bool transposed;
  Sizes output_padding;
  int64_t groups;
  int8_t cube_math_type;  // Each only allows less precision, and none is taken up.
  ASCOPS_PLAN_KEY(grad, input, weight, stride, padding, dilation, transposed, output_padding,
                  groups, cube_math_type)

  Shapes OutputShapes() const;
  Plan PlanFor(const Outputs& outputs, const Chip& chip) const;
  WindowAxes Windows() const;
};

// The input gradient alone, from the input's shape.
struct ConvInputGrad {
  Tensor grad;
  Tensor weight;
  Sizes input_size;
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  int64_t groups;
  ASCOPS_PLAN_KEY(grad, weight, input_size, stride, padding, dilation, groups)

  Shapes OutputShapes() const { return {InFull().OutputShapes()[0]}; }
  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    return InFull().PlanFor({outputs[0], std::nullopt, std::nullopt}, chip);
  }

 private:
  ConvGrad InFull() const {
    const Tensor input = ShapeOnly(input_size, "inputSize", 3, 5);
    return {grad, input, weight, stride, padding, dilation, /*transposed=*/false, {}, groups, 0};
  }
};

// In launches.cpp, for a problem and outputs that have been checked.
Plan PlanConvLaunches(ConvGrad problem, Outputs outputs, const Chip& chip);

}  // namespace ascops
