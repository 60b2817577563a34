// Plans A2's scatter with one row of a few planes as the lanes.
#pragma once

#include "op_host/pool/max_pool_method.h"

namespace ascops {

class LineMethod final : public MaxPoolMethod {
 public:
  LineMethod(const MaxPoolWindows& pool, const Chip& chip)
      : MaxPoolMethod(pool, chip, LineOrder(pool.out)) {
    trial_.by_lines = true;
  }

 private:
  // D and H, and then the axes along a line.
  static Order LineOrder(const Layout& out) {
    Order order = MemoryOrder(out);
    std::stable_partition(order.begin(), order.end(), [](uint32_t i) { return i == 2 || i == 3; });
    std::sort(order.begin(), order.begin() + 2);
    return order;
  }

  // Puts a chunk's axes, and its strides, in its own memory order.
  void ArrangeInput(uint32_t source, TileShape& shape) {
    uint8_t* order = trial_.lines.input_axes[source];
    const auto stride = [&](uint32_t i) {
      return source == 0 ? trial_.axes[i].src_stride : trial_.index_strides[i];
    };
    const auto extent = [&](uint32_t i) { return stride(i) == 0 ? 1 : trial_.axes[i].chunk; };
    const auto rank = [&](uint32_t i) {
      return std::pair(extent(i) == 1 ? INT64_MAX : stride(i), -int64_t{i});
    };
    std::iota(order, order + kMaxPoolAxes, 0);
    std::sort(order, order + kMaxPoolAxes, [&](uint8_t a, uint8_t b) { return rank(a) > rank(b); });
    std::array<TiledAxis<MaxMap>, kMaxPoolAxes> axes{};
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      axes[i] = trial_.axes[order[i]];
      axes[i].src_stride = input_strides_[source][i] = stride(order[i]);
      shape.extents[i] = extent(order[i]);
    }
    shape.row_alignment = kTransposeRows;
    for (shape.split = 0; !RowsAreContiguous(axes.data(), shape, true);) ++shape.split;
  }

  std::optional<uint64_t> SizeBuffers() override {
    const TiledAxis<MaxMap>& w = trial_.axes[trial_.spatial[2]];
    const uint32_t slot = LineLayout::Slot(trial_.out);
    if (piles_up_ || slot > LineLayout::kLongest || !LineLayout::LastWindow(w.map).IsExact(w.tile))
      return std::nullopt;
    LineTiling& own = trial_.lines = {};
    MaxPoolInputs& inputs = own.inputs = {chunk_, chunk_, 0, 0};
    ArrangeInput(0, inputs.grads);
    ArrangeInput(1, inputs.indices);
    const uint32_t size = SizeOf(trial_.dtype);
    const uint32_t line = slot * sizeof(float);
    const bool narrow = trial_.dtype != Dtype::kFloat32;
    MaxPoolOutputBuffers& buffers = trial_.buffers;
    buffers.out_bytes = trial_.out.Padded() * size;
    buffers.sum_bytes = narrow ? trial_.out.Padded() * sizeof(float) : 0;
    own.widened_bytes = narrow ? inputs.grads.Padded() * sizeof(float) : kBlockBytes;
    own.scratch_bytes = LineLayout::kScratchLines * line;
    own.tables_bytes = LineLayout::kTables * trial_.colours[trial_.spatial[2]] * line;
    own.matches_bytes = RoundUp(slot / 8, kBlockBytes);
    return SizeInputs(inputs) + own.widened_bytes + own.scratch_bytes + own.tables_bytes +
           own.matches_bytes;
  }

  TileCycles PriceChunk(const TileWalk<MaxMap>& walk, const TileShape& out,
                        double chunks) const override {
    constexpr double kGatherRepeat = 13;
    const uint32_t w = trial_.spatial[2];
    const double colours = trial_.colours[w];
    const double repeats = LineLayout::Slot(out) / chip_.costs->lanes;
    const double pass = chip_.costs->instruction + repeats;
    double window_rows = colours;
    double lines = colours;
    for (uint32_t i = 0; i < 2; ++i) {
      const MaxMap& map = trial_.axes[i].map;
      window_rows *= static_cast<double>(walk.src(i).size());
      lines *= static_cast<double>(
          std::min(walk.src(i).size() * std::min<int64_t>(map.windows.span, out.extents[i]),
                   map.windows.span * CeilDiv(out.extents[i] * map.src_size, map.dst_size) + 1));
    }
    const bool tables_change = chunks > 1 || trial_.axes[w].tile < trial_.axes[w].map.dst_size;
    double memory =
        PriceCopy(trial_.lines.inputs.grads, input_strides_[0], SizeOf(trial_.dtype), chip_, true)
            .cycles;
    memory +=
        PriceCopy(trial_.lines.inputs.indices, input_strides_[1], IndexBytes(), chip_, true).cycles;
    return {window_rows * (3 * pass + 2 * kGatherRepeat * repeats) +
                (3 * lines - out.extents[0] * out.extents[1]) * pass +
                (tables_change ? 1 : 0.3) * (30 + 18 * colours) * pass,
            memory, 0, 0};
  }

  int64_t input_strides_[2][kMaxPoolAxes] = {};
};

}  // namespace ascops
