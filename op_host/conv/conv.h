// A convolution and its gradients. Channels come first in every shape.
#pragma once

#include "op_host/common/problem.h"

namespace ascops {

struct Conv {
  Tensor input;
  Tensor weight;
  std::optional<Tensor> bias;
  Sizes stride;
  Sizes padding;
  Sizes dilation;
  bool transposed;
  Sizes output_padding;  // Ignored unless it is transposed.
  int64_t groups;
  int8_t cube_math_type;
  ASCOPS_PLAN_KEY(input, weight, bias, stride, padding, dilation, transposed, output_padding,
                  groups, cube_math_type)

  Shapes OutputShapes() const;
  Plan PlanFor(const Outputs& outputs, const Chip& chip) const;
  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;
};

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
  int8_t cube_math_type;
  ASCOPS_PLAN_KEY(grad, input, weight, stride, padding, dilation, transposed, output_padding,
                  groups, cube_math_type)

  Shapes OutputShapes() const;
  Plan PlanFor(const Outputs& outputs, const Chip& chip) const;
  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

 private:
  Conv Forward() const {
    return {input,    weight,     std::nullopt,   stride, padding,
            dilation, transposed, output_padding, groups, cube_math_type};
  }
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

}  // namespace ascops
