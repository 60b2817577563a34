// What the max-pool gradient's methods share: the tiles, the output's buffers and their price. Each
// method adds its own buffers, and prices one chunk.
#pragma once

#include <cmath>
#include <numeric>

#include "op_host/common/tile_cost.h"
#include "op_host/common/tile_search.h"
#include "op_host/pool/max_pool_windows.h"

namespace ascops {

class MaxPoolMethod {
 public:
  virtual ~MaxPoolMethod() = default;

  MaxPoolGradTiling& tiling() { return trial_; }
  int64_t cores() const { return cores_; }
  virtual bool HasPlanesAsLanes() const { return false; }

  // Makes the tiling for these tile sizes, and returns its cycles.
  double Price(const TileSizes& sizes) {
    if (!SetSizes(sizes)) return kImpossible;
    Arrange(trial_.out, &TiledAxis<MaxMap>::dst_stride);
    const MaxPoolOutputBuffers& buffers = trial_.buffers;
    const std::optional<uint64_t> own_bytes = SizeBuffers();
    if (!own_bytes) return kImpossible;
    const uint64_t bytes = *own_bytes + uint64_t{buffers.queue_depth} * buffers.out_bytes +
                           uint64_t{1 + buffers.levels} * buffers.sum_bytes;
    if (bytes > chip_.ub_bytes) return kImpossible;
    trial_.ub_bytes = bytes;

    const TileWalk<MaxMap> walk = MiddleTile(trial_.axes, kMaxPoolAxes);
    const TileShape out = trial_.OutShape(walk);
    const CoreCosts& costs = *chip_.costs;
    const double chunks = ChunksPerTile(trial_.axes, kMaxPoolAxes, walk);
    int64_t dst_strides[kMaxPoolAxes];
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) dst_strides[i] = trial_.axes[i].dst_stride;
    TileCycles tile = PriceChunk(walk, out, chunks);
    const double passes = (chip_.regbase ? 1 : 3) + (piles_up_ ? 3 * chunks : 0);
    const double vectors =
        HasPlanesAsLanes() ? LaneLayout::Cells(out) : out.Elements() / costs.lanes;
    tile.vector = chunks * tile.vector + passes * (costs.instruction + vectors * costs.load);
    const CopyCost store = PriceCopy(out, dst_strides, SizeOf(trial_.dtype), chip_, false);
    tile.memory = chunks * tile.memory + store.cycles;
    tile.chunks = chunks;
    // A scatter touches few lines of a tile that is zeroed in place.
    tile.touched_bytes = static_cast<double>(bytes - (store.in_place ? buffers.out_bytes : 0)) / 4;
    const double excess = (SourceReads(trial_.axes, kMaxPoolAxes) - 1) * source_bytes_ / bytes_;
    return TotalCycles(tile, trial_.tiles, cores_, chip_) * TrafficPenalty(excess, chip_);
  }

 protected:
  using Order = std::array<uint32_t, kMaxPoolAxes>;

  // `order` lists N, C, D, H and W as the tiles take them, from the outermost.
  MaxPoolMethod(const MaxPoolWindows& pool, const Chip& chip, const Order& order)
      : on_aicpu_(!OnAiCore(pool.out.dtype)), chip_(on_aicpu_ ? AiCpuOf(chip) : chip) {
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      const uint32_t axis = order[i];
      const MaxMap& map = pool.maps[axis];
      trial_.axes[i] = {map, pool.grads.strides[axis], pool.out.strides[axis], 1, 1};
      trial_.index_strides[i] = pool.indices.strides[axis];
      if (axis >= 2) trial_.spatial[axis - 2] = i;
      terms_ *= static_cast<double>(map.Cover());
      overlapping_axes_ += map.Cover() > 1 ? 1 : 0;
    }
    piles_up_ = terms_ > kMostTerms;
    trial_.dtype = pool.out.dtype;
    trial_.dst_bytes = pool.out.SpanBytes();
    trial_.wide_indices = pool.indices.dtype == Dtype::kInt64;
    source_bytes_ = static_cast<double>(pool.grads.PayloadBytes() + pool.indices.PayloadBytes());
    bytes_ = source_bytes_ + static_cast<double>(pool.out.PayloadBytes());
    cores_ = CoresFor(bytes_, chip_);
  }

  // Sizes the output's buffers and its own, and returns the bytes of its own.
  virtual std::optional<uint64_t> SizeBuffers() = 0;
  virtual TileCycles PriceChunk(const TileWalk<MaxMap>& walk, const TileShape& out,
                                double chunks) const = 0;

  static Order MemoryOrder(const Layout& out) {
    Order order = {0, 1, 2, 3, 4};
    const auto stride = [&](uint32_t i) { return out.sizes[i] == 1 ? INT64_MAX : out.strides[i]; };
    std::stable_sort(order.begin(), order.end(),
                     [&](uint32_t a, uint32_t b) { return stride(a) > stride(b); });
    return order;
  }

  // Makes the rows as long as the tensor's strides allow.
  void Arrange(TileShape& shape, int64_t TiledAxis<MaxMap>::* stride,
               const int64_t* strides = nullptr) {
    std::array<TiledAxis<MaxMap>, kMaxPoolAxes> axes{};
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      axes[i] = trial_.axes[i];
      if (strides != nullptr) axes[i].*stride = strides[i];
      if (axes[i].*stride == 0 && axes[i].map.index_step != 0) shape.extents[i] = 1;
    }
    const auto& planes = axes[LaneLayout::kPlaneAxis];
    shape.transposed = HasPlanesAsLanes() && planes.*stride == 1 && planes.tile > 1;
    shape.row_alignment = on_aicpu_ ? 1 : (shape.transposed ? kRepeatFloats : kTransposeRows);
    shape.split = chip_.regbase ? 0 : LaneLayout::kPlaneAxis + 1;
    const bool in_source = stride == &TiledAxis<MaxMap>::src_stride;
    while (!on_aicpu_ && !RowsAreContiguous(axes.data(), shape, in_source)) ++shape.split;
  }

  uint32_t IndexBytes() const { return trial_.wide_indices ? sizeof(int64_t) : sizeof(int32_t); }

  // For A2's methods, once the shapes are arranged. Returns the bytes of the queue.
  uint64_t SizeInputs(MaxPoolInputs& inputs) const {
    inputs.grad_bytes = inputs.grads.Padded() * SizeOf(trial_.dtype);
    inputs.index_bytes = inputs.indices.Padded() * IndexBytes();
    return uint64_t{trial_.buffers.queue_depth} * (inputs.grad_bytes + inputs.index_bytes);
  }

  bool on_aicpu_;
  Chip chip_;
  double terms_ = 1;    // The most windows over one cell.
  bool piles_up_;       // So many that their sum needs levels.
  int64_t chunks_ = 1;  // The most in a tile of the trial.
  TileShape chunk_{};   // The largest.
  MaxPoolGradTiling trial_{};

 private:
  // Chains of additions no longer than this meet the accuracy rule.
  static constexpr int64_t kMostTerms = 128;

  bool SetSizes(const TileSizes& sizes) {
    trial_.tiles = 1;
    chunks_ = 1;
    double cells = 1;
    double windows = 1;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      TiledAxis<MaxMap>& axis = trial_.axes[i];
      const MaxMap& map = axis.map;
      // Tiles that end where windows do read no window twice.
      const int64_t unit = map.adaptive || sizes[i] < map.windows.stride ? 1 : map.windows.stride;
      axis.tile = sizes[i] >= map.dst_size ? map.dst_size : sizes[i] / unit * unit;
      const int64_t sources = std::max<int64_t>(map.MostSources(axis.tile), 1);
      axis.chunk = std::min(sources, 2 * sizes[i] - 1);
      if (piles_up_ && !on_aicpu_ && map.Cover() > 1) {
        axis.chunk = std::min<int64_t>(axis.chunk,
                                       std::lround(std::pow(kMostTerms, 1.0 / overlapping_axes_)));
      }
      // A CPU's lone thread takes the windows in order anyway.
      trial_.colours[i] = chip_.is_host ? 1 : std::clamp<int64_t>(map.Cover(), 1, axis.chunk);
      trial_.out.extents[i] = axis.tile;
      chunk_.extents[i] = axis.chunk;
      trial_.tiles *= CeilDiv<int64_t>(map.dst_size, axis.tile);
      chunks_ *= CeilDiv<int64_t>(sources, axis.chunk);
      cells *= axis.tile;
      windows *= axis.chunk;
    }
    trial_.buffers = {};
    trial_.buffers.queue_depth = QueueDepth(chip_);
    trial_.buffers.levels = piles_up_ ? std::max(LevelsFor(chunks_), 1U) : 0;
    trial_.out.rank = chunk_.rank = kMaxPoolAxes;
    return std::max(cells, windows) <= 2 * kLongestTileSide;
  }

  double source_bytes_;
  double bytes_;  // The compulsory ones.
  int64_t cores_;
  int overlapping_axes_ = 0;
};

}  // namespace ascops
