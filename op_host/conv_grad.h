#pragma once

#include <optional>

#include "op_host/reduce_mean.h"
#include "op_host/window_axis.h"

namespace ascops {

// Channels come first in every shape. `input` is read only for the weight gradient.
struct ConvProblem {
  Placed grad_output;
  Placed input;
  Placed weight;
  WindowAxes windows;
  int64_t groups;
  std::optional<Placed> grad_input;
  std::optional<Placed> grad_weight;
  std::optional<Placed> grad_bias;
};

Plan PlanConvGrad(ConvProblem problem, const Chip& chip);

}  // namespace ascops
