#pragma once

#include "op_kernel/fold/bin_map.h"

namespace ascops {

// Two copies in one launch, each on its own cores.
struct RepackTiling {
  FoldTiling<BinMap> copies[2];
  uint32_t first_blocks;
};

}  // namespace ascops
