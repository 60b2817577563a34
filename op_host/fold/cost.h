// Prices a fold's tiling, by going through one typical tile as the kernel would.
#pragma once

#include <algorithm>
#include <cmath>

#include "op_host/common/chip.h"
#include "op_host/common/tile_cost.h"
#include "op_host/fold/problem.h"

namespace ascops {

// The cycles that the busiest of `cores` takes.
template <typename Map>
double FoldCycles(const FoldTiling<Map>& tiling, const Chip& chip, bool on_aicpu, int64_t cores) {
  const CoreCosts& costs = *chip.costs;
  const uint32_t rank = tiling.loaded.rank;

  int64_t src_strides[kMostTileAxes];
  int64_t dst_strides[kMostTileAxes];
  for (uint32_t i = 0; i < rank; ++i) {
    src_strides[i] = tiling.axes[i].src_stride;
    dst_strides[i] = tiling.axes[i].dst_stride;
  }
  const TileWalk<Map> walk = MiddleTile(tiling.axes, rank);
  const double chunks = ChunksPerTile(tiling.axes, rank, walk);
  TileShape shape = walk.ChunkShape(tiling.loaded);
  const auto copy = [&](bool in_source, bool may_alias) {
    const uint32_t size = SizeOf(in_source ? tiling.src_dtype : tiling.dst_dtype);
    const int64_t* strides = in_source ? src_strides : dst_strides;
    if (!on_aicpu) return PriceCopy(shape, strides, size, chip, in_source, may_alias);
    // The AI CPU finds its own runs, and converts each element of any but a packed float64 source.
    TileShape runs = shape;
    while (runs.split + 1 < rank && !RowsAreContiguous(tiling.axes, runs, in_source)) ++runs.split;
    CopyCost cost = PriceCopy(runs, strides, size, chip, in_source,
                              in_source && tiling.src_dtype == Dtype::kFloat64);
    if (!cost.in_place) cost.cycles += runs.Rows() * costs.burst + runs.Elements() * costs.load;
    return cost;
  };
  const CopyCost load = copy(true, true);
  double vector = 0;
  double times = chunks;
  Dtype dtype = tiling.src_dtype;
  for (uint32_t i = 0; i < tiling.step_count; ++i) {
    const FoldStep& step = tiling.steps[i];
    if (Skips(tiling, step, walk)) continue;
    const bool narrow = dtype == step.dtype && dtype != Dtype::kFloat32;
    double cycles = costs.instruction;
    if (step.kind == StepKind::kTranspose) {
      cycles += TransposeCycles(shape, costs);
      Reshape(shape, step, 0);
    } else if (step.kind == StepKind::kConvert || step.kind == StepKind::kAccumulate ||
               step.kind == StepKind::kDivide || step.kind == StepKind::kMultiply) {
      cycles += SumCycles(CopyOf(shape, step.row_alignment, step.kind != StepKind::kConvert), chip,
                          narrow);
      shape.row_alignment = step.row_alignment;
    } else {
      StepSums<Map> sums(tiling, step, walk, shape);
      for (RowSum sum; sums.Next(sum);) cycles += SumCycles(sum, chip, narrow && sum.IsCopy());
    }
    vector += times * cycles;
    if (step.kind == StepKind::kAccumulate) times = 1;
    dtype = step.dtype;
  }
  const bool transposes_last =
      !on_aicpu && tiling.steps[tiling.step_count - 1].kind == StepKind::kTranspose;
  const CopyCost store = copy(false, !transposes_last);
  const double memory = chunks * load.cycles + store.cycles;
  const FoldBuffers& buffers = tiling.buffers;
  const uint64_t input = on_aicpu ? 3 * buffers.scratch_bytes / 2 : buffers.in_bytes;
  const uint64_t touched =
      buffers.TotalBytes() - (load.in_place ? input : 0) - (store.in_place ? buffers.out_bytes : 0);
  return TotalCycles({vector, memory, chunks, static_cast<double>(touched)}, tiling.tiles, cores,
                     chip);
}

}  // namespace ascops
