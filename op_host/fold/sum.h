// Folds that sum a tensor over the axes where the result has size 1. With no such axis, they change
// its strides and dtype.
#pragma once

#include "op_host/common/chip.h"
#include "op_host/common/plan.h"
#include "op_kernel/fold/bin_map.h"

namespace ascops {

// Adds one or two launches, which may use the workspace from `free_offset` on.
void AppendSum(Plan& plan, const Tensor& from, const Tensor& to, uint64_t free_offset,
               const Chip& chip);

// The same, divided by the number of terms. Each is converted to `cast` first.
Plan PlanMean(const Tensor& from, Type cast, const Tensor& to, const Chip& chip);
// As one launch, without a workspace.
Plan PlanPlainMean(const Tensor& from, const Tensor& to, const Chip& chip);

}  // namespace ascops
