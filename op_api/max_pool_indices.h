#pragma once

#include "op_host/max_pool_grad.h"

namespace ascops {

// Refuses indices, in host memory, of which one lies outside its own window.
void CheckIndices(const MaxPoolProblem& problem, const void* indices);

}  // namespace ascops
