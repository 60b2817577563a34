#pragma once

#include "op_host/chip.h"
#include "op_host/plan.h"

namespace ascops {

// Operands: grad_output, grad_input. `padding` is in PyTorch's order, the last axis first.
Plan PlanPadGrad(const Layout& grad_output, const Layout& grad_input, const Sizes& padding,
                 bool reflects, const Chip& chip);

}  // namespace ascops
