// Tiles for conv_repack.
#pragma once

#include <string>

#include "op_host/common/chip.h"
#include "op_host/common/tensor.h"
#include "op_kernel/conv/repack_tiling.h"

namespace ascops {

// Whether the kernel can copy or sum these. It is for a chip; a CPU transposes faster by shuffles.
bool CanRepack(const Layout& from, const Layout& to, const Chip& chip);

struct PricedRepack {
  Repack tiling;
  double core_cycles;  // Of all its cores together.
};

// Sums over the axes where `to` has size 1. `cores` of the chip's vector cores are its share.
PricedRepack TileRepack(const Layout& from, const Layout& to, uint32_t cores, const Chip& chip);

std::string Describe(const Repack& plan);

}  // namespace ascops
