#pragma once

#include <array>

#include "op_host/chip.h"
#include "op_host/plan.h"
#include "op_host/window_axis.h"
#include "op_kernel/max_pool_grad.h"

namespace ascops {

// A max-pool gradient with its tensors brought to the axes N, C, D, H, W.
struct MaxPoolProblem {
  // With no `windows`, the pool is adaptive.
  MaxPoolProblem(const Layout& grad_output, const Layout& index_tensor, const Layout& grad_input,
                 size_t spatial_axes, const WindowAxes& windows);

  Layout grads;
  Layout indices;
  Layout out;
  std::array<MaxMap, kMaxPoolAxes> maps{};
  bool adaptive;
};

// Operands: grad_output, indices, grad_input.
Plan PlanMaxPoolGrad(const MaxPoolProblem& problem, const Chip& chip);

}  // namespace ascops
