// Tile sizes for the convolution kernels. Each launch is returned without its arguments.
#pragma once

#include "op_host/chip.h"
#include "op_host/plan.h"
#include "op_kernel/conv_grad.h"

namespace ascops {

// The number of partial sums that keep each cell of the input gradient accurate. Usually 1.
int64_t InputGradientParts(const ConvShape& shape);

// The kernel writes `parts` times as many images.
Launch TileInputGradient(const ConvShape& shape, const Chip& chip, int64_t parts);

// Sets `parts` to the number of partial sums that the kernel leaves for each weight.
Launch TileWeightGradient(const ConvShape& shape, const Chip& chip, int64_t& parts);

}  // namespace ascops
