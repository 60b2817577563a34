#pragma once

#include "op_host/chip.h"
#include "op_host/plan.h"
#include "op_host/window_axis.h"

namespace ascops {

// Operands: grad_output, grad_input. The windows lie over the last axes. A divisor of 0 means each
// window's own size, with or without its padding.
Plan PlanAvgPoolGrad(const Layout& grad_output, const Layout& grad_input, const WindowAxes& windows,
                     bool counts_padding, int64_t divisor, const Chip& chip);

}  // namespace ascops
