#pragma once

#include "op_host/chip.h"
#include "op_host/plan.h"
#include "op_kernel/reduce_mean.h"

namespace ascops {

// Operands: input, output. `reduced` has a flag for each axis of the input, and the output has the
// input's rank. Each element is converted to `cast` first, which drops an imaginary part unless
// `cast_is_complex`.
Plan PlanReduceMean(const Layout& input, const std::vector<bool>& reduced, Dtype cast,
                    bool cast_is_complex, const Layout& output, const Chip& chip);

// The number of axes left, once neighbours that are both reduced or both kept are merged.
size_t MergedRank(const Layout& input, const std::vector<bool>& reduced, const Layout& output);

// A tensor of a plan that has several launches.
struct Placed {
  Layout layout;
  int operand;  // Or Argument::kWorkspace.
  uint64_t offset = 0;

  Argument As(bool output) const {
    return {operand, offset, layout.SpanBytes(), layout.PayloadBytes(), output};
  }
};

// Adds the launches that sum a real tensor over the axes where `to` has size 1. They may use the
// workspace from `free_offset` on.
void AppendSum(Plan& plan, const Placed& from, const Placed& to, uint64_t free_offset,
               const Chip& chip);

struct CopyPlan {
  ReduceMeanTiling tiling;
  uint32_t blocks;
  std::string description;
};

// The same sum in one launch. With nothing to sum, it changes a tensor's strides and dtype.
CopyPlan PlanCopy(const Placed& from, const Placed& to, const Chip& chip);

}  // namespace ascops
