// Prices a fold's tiling, by going through one typical tile as the kernel would.
#pragma once

#include <algorithm>
#include <cmath>

#include "op_host/chip.h"
#include "op_host/fold_problem.h"
#include "op_kernel/tile_bursts.h"

namespace ascops {

inline double SumCycles(const RowSum& sum, const Chip& chip, bool narrow_copy) {
  const CoreCosts& costs = *chip.costs;
  const double rows = sum.Rows();
  const double vectors = std::ceil(sum.run / costs.lanes / (narrow_copy ? 2 : 1));
  if (!chip.regbase) {
    if (sum.IsAcrossLanes()) {
      return costs.instruction * std::ceil(rows / kMostRepeats) + rows * costs.across_lanes;
    }
    return costs.instruction * Sweep(sum).instructions +
           rows * sum.width * std::max(sum.taps, 1U) * vectors * costs.load;
  }
  const double calls = costs.instruction * sum.loops[0].count * (sum.accumulate ? sum.width : 1);
  if (sum.IsAcrossLanes() && sum.taps > kMostTapsOneByOne) {
    return calls + rows * (costs.row + costs.across_lanes + std::ceil(sum.taps / costs.lanes) * costs.load);
  }
  const double loads = sum.accumulate ? 2 * sum.width : sum.taps;
  return calls + rows * (costs.row + vectors * (loads * costs.load + sum.width * costs.store));
}

inline double TransposeCycles(const TileShape& shape, const CoreCosts& costs) {
  const double row_groups = CeilDiv(shape.Rows(), kTransposeRows);
  const double column_groups = CeilDiv(shape.Columns(), kBlockFloats);
  return 2 * costs.instruction * std::min(row_groups, column_groups) +
         costs.transpose * row_groups * column_groups;
}

struct CopyCost {
  double cycles = 0;
  bool in_place = false;  // The host reads the tile where it is.
};

inline CopyCost PriceCopy(const TileShape& shape, const int64_t* strides, uint32_t element_bytes,
                          const Chip& chip, bool load) {
  if (shape.Elements() == 0) return {};
  const CoreCosts& costs = *chip.costs;
  const TileBursts bursts(shape, strides, element_bytes);
  const double count = bursts.along().count;
  const double transfer = bursts.bytes() / costs.bytes_per_cycle;
  if (!chip.is_host) {
    return {bursts.Passes() * std::max(costs.copy, count * std::max(transfer, costs.burst))};
  }
  constexpr double kStagedBytesPerCycle = 24;
  constexpr double kCacheLine = 64;
  const bool in_place = load && count == 1 && bursts.Passes() == 1;
  const auto gap = static_cast<double>(bursts.along().global_step - bursts.bytes());
  const double staging = in_place ? 0 : costs.burst + bursts.bytes() / kStagedBytesPerCycle;
  const double jump = costs.gap * std::min(1.0, gap / (2 * kCacheLine));
  return {bursts.Passes() * (costs.copy + costs.gap + count * (transfer + staging + jump)), in_place};
}

// The cycles that the busiest of `cores` takes.
template <typename Map>
double FoldCycles(const FoldTiling<Map>& tiling, const Chip& chip, bool on_aicpu, int64_t cores) {
  const CoreCosts& costs = *chip.costs;
  const uint32_t rank = tiling.loaded.rank;
  int64_t middle = 0;
  int64_t src_strides[kMostTileAxes];
  int64_t dst_strides[kMostTileAxes];
  for (uint32_t i = 0; i < rank; ++i) {
    const int64_t tiles = CeilDiv<int64_t>(tiling.axes[i].map.dst_size, tiling.axes[i].tile);
    middle = middle * tiles + (tiles - 1) / 2;
    src_strides[i] = tiling.axes[i].src_stride;
    dst_strides[i] = tiling.axes[i].dst_stride;
  }
  const FoldWalk<Map> walk(tiling, middle);
  double chunks = 1;  // In an average tile.
  for (uint32_t i = 0; i < rank; ++i) {
    const FoldAxis<Map>& axis = tiling.axes[i];
    const auto tiles = static_cast<double>(CeilDiv<int64_t>(axis.map.dst_size, axis.tile));
    const auto here = CeilDiv<int64_t>(axis.map.Sources(walk.dst(i)).size(), axis.chunk);
    chunks *= std::max({1.0, static_cast<double>(here),
                        static_cast<double>(axis.map.src_size) / axis.chunk / tiles});
  }

  TileShape shape = walk.ChunkShape();
  const auto copy = [&](const int64_t* strides, Dtype dtype, bool load) {
    if (!on_aicpu) return PriceCopy(shape, strides, SizeOf(dtype), chip, load);
    return CopyCost{shape.Elements() * (costs.load + SizeOf(dtype) / costs.bytes_per_cycle)};
  };
  const CopyCost load = copy(src_strides, tiling.src_dtype, true);
  double vector = 0;
  double times = chunks;
  Dtype dtype = tiling.src_dtype;
  for (uint32_t i = 0; i < tiling.step_count; ++i) {
    const FoldStep& step = tiling.steps[i];
    if (walk.Skips(step)) continue;
    const bool narrow = dtype == step.dtype && dtype != Dtype::kFloat32;
    double cycles = costs.instruction;
    if (step.kind == StepKind::kTranspose) {
      cycles += TransposeCycles(shape, costs);
      Reshape(shape, step, 0);
    } else if (step.kind == StepKind::kConvert || step.kind == StepKind::kAccumulate ||
               step.kind == StepKind::kDivide) {
      cycles += SumCycles(RowSum::Flat(shape.Elements(), step.kind != StepKind::kConvert), chip, narrow);
    } else {
      StepSums<Map> sums(tiling, step, walk, shape);
      for (RowSum sum; sums.Next(sum);) cycles += SumCycles(sum, chip, narrow && sum.IsCopy());
    }
    vector += times * cycles;
    if (step.kind == StepKind::kAccumulate) times = 1;
    dtype = step.dtype;
  }
  const double memory = chunks * load.cycles + copy(dst_strides, tiling.dst_dtype, false).cycles;
  const double scalar = chunks * costs.chunk;
  const auto rounds = static_cast<double>(CeilDiv(tiling.tiles, cores));
  if (chip.is_host) {
    const auto touched = static_cast<double>(tiling.buffers.TotalBytes() -
                                             (load.in_place ? tiling.buffers.in_bytes : 0));
    const double spill = std::max(0.0, 1 - costs.cache_bytes / touched);
    return rounds * (vector * (1 + spill) + memory * (1 + 0.2 * spill) + scalar);
  }
  // The pipes overlap, except while the first chunk arrives and the last leaves.
  const double busiest = std::max({vector, memory, scalar});
  const double others = vector + memory + scalar - busiest;
  return rounds * (busiest + 0.1 * others) + others / chunks;
}

}  // namespace ascops
