#pragma once

#include "op_host/chip.h"
#include "op_host/plan.h"

namespace ascops {

// Operands: input, output. `reduced` has a flag for each axis of the input, and the output has the
// input's rank. Each element is converted to `cast` first, which drops an imaginary part unless
// `cast_is_complex`.
Plan PlanReduceMean(const Layout& input, const std::vector<bool>& reduced, Dtype cast,
                    bool cast_is_complex, const Layout& output, const Chip& chip);

}  // namespace ascops
