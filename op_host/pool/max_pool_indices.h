#pragma once

#include "op_host/common/plan.h"
#include "op_host/pool/max_pool_windows.h"

namespace ascops::maxpool {

// Refuses indices, in host memory, of which one lies outside its own window.
void CheckIndices(const MaxPoolWindows& pool, const void* indices, ForEach for_each);

}  // namespace ascops::maxpool
