// Plans the max pool that takes one window at a time, with channels in the lanes.
#pragma once

#include "op_host/pool/max_pool_method.h"
#include "op_kernel/pool/max_pool.h"

namespace ascops::maxpool {

class DirectMethod final : public MaxPoolMethod<DirectMaxPoolTiling> {
 public:
  // With the channels along kPlanes.
  static bool Suits(const MaxPoolWindows& pool, const Chip& chip) {
    const auto last = [](const Tensor& tensor) { return tensor.strides[kPlanes] == 1; };
    return chip.regbase && pool.cells.sizes[kPlanes] > 1 && last(pool.cells) && last(pool.values) &&
           last(pool.indices) && pool.index_bias == 0 && pool.PlaneCells() <= INT32_MAX;
  }

  DirectMethod(const MaxPoolWindows& pool, const Chip& chip)
      : MaxPoolMethod(pool, chip, BoxForm::kSideBySide, kPlanes),
        input_(pool.cells, false, form_),
        outputs_(pool.values, true, form_, &pool.indices) {
    SetLengths({pool.axes[kDepth].windows, pool.axes[kHeight].windows, pool.axes[kWidth].windows});
    lengths_[kOtherPlanes] = 1;
    tiling_.buffers = QueueDepth(chip);
  }

 private:
  double Price(const TileSizes& sizes) override {
    SetPlanes(sizes);
    std::array<double, kSpatialAxes> shared{};
    double taps = 1;
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      const PoolAxis& axis = tiles_.axes[i];
      const int64_t own = std::min(axis.Taps(), CeilDiv(axis.cells, axis.dilation));
      const long double span = sizes[i] > 1 ? SpanOf(axis, sizes[i]) : own;
      if (std::min<long double>(span, axis.cells) > UINT16_MAX || sizes[i] > UINT16_MAX)
        return kImpossible;
      tiles_.tile[i] = sizes[i];
      tiles_.chunk[i] = static_cast<uint32_t>(std::min<long double>(span, axis.cells));
      shared[i] = SharedCells(axis, sizes[i] > 1 ? axis.even.span : own);
      taps *= std::min(MeanTaps(axis), static_cast<double>(own));
    }
    CountTiles(pool_.values, pool_.cells, input_bytes_, shared);
    const auto input = input_.Arrange(ChunkSize(), WholePlanes(),
                                      {tiles_.CellStep(0), tiles_.CellStep(1), tiles_.CellStep(2)});
    const auto values = outputs_.Arrange(TileSize(), Whole(TileSize(), pool_.values));
    if (!input || !values || !IsAligned(*input) || !IsAligned(*values)) return kImpossible;
    tiling_.input = *input;
    tiling_.values = *values;
    tiling_.indices = outputs_.ForTwin(*values);

    // The windows at the ends of a row take a call each, and so do adaptive ones.
    const PoolAxis& width = tiles_.axes[kWidth];
    const double rows = tiles_.tile[kDepth] * tiles_.tile[kHeight];
    const int64_t alike = width.adaptive() ? 0 : width.even.Inside({0, width.cells}).size();
    const double odd = 1 - static_cast<double>(alike) / static_cast<double>(width.windows);
    const double calls = rows * (1 + std::max(odd, 0.0) * tiles_.tile[kWidth]);
    const double registers =
        rows * tiles_.tile[kWidth] * std::ceil(tiles_.tile[kPlanes] / chip_.costs->lanes);
    const double casts = input->dtype == Dtype::kFloat32 ? 0 : 1;
    Work tile(chip_);
    tile.Copy(*input, ChunkSize(), true);
    tile.Vector(calls, 0);
    tile.vector += registers * (chip_.is_host ? 6 + taps * 3 : 2 + taps * (6 + casts));
    tile.scalar += 300 + calls * (chip_.is_host ? 30 : 120);
    tile.Convert(tiling_.indices);
    for (const BoxLayout* box : {&tiling_.values, &tiling_.indices})
      tile.Copy(*box, TileSize(), false);
    return Total(Work(chip_), tile, 1,
                 QueueBytes(*input, tiling_.buffers) + QueueBytes(*values, tiling_.buffers) +
                     QueueBytes(tiling_.indices, 1) + WordBytes(tiling_.PlaceWords()));
  }

  bool IsAligned(const BoxLayout& box) const {
    return chip_.is_host ||
           std::all_of(box.pitches, box.pitches + kSpatialAxes, [&](uint32_t pitch) {
             return pitch * box.element_bytes % kBlockBytes == 0;
           });
  }

  BoxArranger input_, outputs_;
  double input_bytes_ = pool_.cells.PayloadBytes();
};

}  // namespace ascops::maxpool
