// Plans A2's scatter with 64 planes as the lanes.
#pragma once

#include "op_host/pool/max_pool_method.h"

namespace ascops {

class PlaneMethod final : public MaxPoolMethod {
 public:
  PlaneMethod(const MaxPoolWindows& pool, const Chip& chip)
      : MaxPoolMethod(pool, chip, {0, 1, 2, 3, 4}) {}

  bool HasPlanesAsLanes() const override { return true; }

 private:
  std::optional<uint64_t> SizeBuffers() override {
    PlaneTiling& own = trial_.planes = {};
    MaxPoolInputs& inputs = own.inputs = {chunk_, chunk_, 0, 0};
    Arrange(inputs.grads, &TiledAxis<MaxMap>::src_stride);
    Arrange(inputs.indices, &TiledAxis<MaxMap>::src_stride, trial_.index_strides);
    uint32_t window_cells = 1;
    for (uint32_t i = 0; i < 3; ++i) {
      const TiledAxis<MaxMap>& axis = trial_.axes[2 + i];
      own.window[i] =
          CeilDiv(std::min<int64_t>(axis.map.windows.span, axis.tile), axis.map.dilation);
      window_cells *= own.window[i];
    }
    const uint32_t sums = LaneLayout::Cells(trial_.out) * kRepeatBytes;
    const uint32_t size = SizeOf(trial_.dtype);
    MaxPoolOutputBuffers& buffers = trial_.buffers;
    buffers.out_bytes = trial_.out.Padded() * size;
    const bool in_place = trial_.out.transposed && trial_.dtype == Dtype::kFloat32 && !piles_up_;
    buffers.sum_bytes = in_place ? 0 : sums;
    own.grad_lanes_bytes = LaneLayout::Cells(inputs.grads) * kRepeatBytes;
    own.index_lanes_bytes = LaneLayout::Cells(inputs.indices) * kRepeatBytes;
    own.scratch_bytes = std::max({window_cells * kRepeatBytes, trial_.out.transposed ? 0 : sums,
                                  own.grad_lanes_bytes, own.index_lanes_bytes});
    own.offsets_bytes = window_cells * kBlockBytes;
    own.matches_bytes = kRepeatBytes + RoundUp(window_cells * kRepeatFloats / 8, kBlockBytes);
    // The first test keeps the byte counts above from having overflowed.
    const uint32_t most_cells =
        std::max({LaneLayout::Cells(trial_.out), LaneLayout::Cells(inputs.grads),
                  LaneLayout::Cells(inputs.indices)});
    if (most_cells > UINT16_MAX || window_cells > kMostRepeats) return std::nullopt;
    return SizeInputs(inputs) + own.grad_lanes_bytes + own.index_lanes_bytes + own.scratch_bytes +
           own.offsets_bytes + own.matches_bytes;
  }

  TileCycles PriceChunk(const TileWalk<MaxMap>& walk, const TileShape& /*out*/,
                        double /*chunks*/) const override {
    const TileShape grads = walk.ChunkShape(trial_.planes.inputs.grads);
    const TileShape indices = walk.ChunkShape(trial_.planes.inputs.indices);
    int64_t grad_strides[kMaxPoolAxes];
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) grad_strides[i] = trial_.axes[i].src_stride;
    const auto windows =
        static_cast<double>(walk.src(2).size() * walk.src(3).size() * walk.src(4).size());
    const uint32_t* window = trial_.planes.window;
    const double instructions = 3 + window[0] * std::min(window[1], window[2]);
    const double each =
        instructions * chip_.costs->instruction + 3.0 * window[0] * window[1] * window[2];
    return {windows * each + 10 * chip_.costs->instruction,
            PriceCopy(grads, grad_strides, SizeOf(trial_.dtype), chip_, true).cycles +
                PriceCopy(indices, trial_.index_strides, IndexBytes(), chip_, true).cycles,
            0, 0};
  }
};

}  // namespace ascops
