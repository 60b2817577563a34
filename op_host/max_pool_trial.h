// Turns tile sizes into a max-pool gradient's tiling, and prices it: for SIMT, or for A2's planes
// or lines as lanes.
#pragma once

#include <cmath>
#include <numeric>

#include "op_host/max_pool_grad.h"
#include "op_host/tile_cost.h"
#include "op_host/tile_search.h"

namespace ascops {

class MaxPoolTrial {
 public:
  MaxPoolTrial(const MaxPoolProblem& problem, const Chip& chip, bool by_lines)
      : on_aicpu_(!OnAiCore(problem.out.dtype)), chip_(on_aicpu_ ? AiCpuOf(chip) : chip) {
    std::array<uint32_t, kMaxPoolAxes> order{};
    std::iota(order.begin(), order.end(), 0);
    const Layout& out = problem.out;
    const auto stride = [&](uint32_t i) { return out.sizes[i] == 1 ? INT64_MAX : out.strides[i]; };
    if (chip_.regbase || by_lines) {
      std::stable_sort(order.begin(), order.end(),
                       [&](uint32_t a, uint32_t b) { return stride(a) > stride(b); });
    }
    if (by_lines) {
      std::stable_partition(order.begin(), order.end(),
                            [](uint32_t i) { return i == 2 || i == 3; });
      std::sort(order.begin(), order.begin() + 2);
    }
    trial_.by_lines = by_lines;
    double terms = 1;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      const uint32_t axis = order[i];
      const MaxMap& map = problem.maps[axis];
      trial_.axes[i] = {map, problem.grads.strides[axis], out.strides[axis], 1, 1};
      trial_.index_strides[i] = problem.indices.strides[axis];
      if (axis >= 2) trial_.spatial[axis - 2] = i;
      terms *= static_cast<double>(map.Cover());
      overlapping_axes_ += map.Cover() > 1 ? 1 : 0;
    }
    piles_up_ = terms > kMostTerms;
    trial_.dtype = out.dtype;
    trial_.dst_bytes = out.SpanBytes();
    trial_.windows_meet = terms > 1;
    trial_.wide_indices = problem.indices.dtype == Dtype::kInt64;
    trial_.threads = chip_.is_host ? 1 : kSimtThreads;
    source_bytes_ =
        static_cast<double>(problem.grads.PayloadBytes() + problem.indices.PayloadBytes());
    bytes_ = source_bytes_ + static_cast<double>(out.PayloadBytes());
    cores_ = CoresFor(bytes_, chip_);
  }

  const MaxPoolGradTiling& tiling() const { return trial_; }
  int64_t cores() const { return cores_; }
  bool ByPlanes() const { return !chip_.regbase && !trial_.by_lines; }

  double Price(const TileSizes& sizes) {
    if (!SetSizes(sizes)) return kImpossible;
    Arrange(trial_.out, &TiledAxis<MaxMap>::dst_stride);
    if (!(chip_.regbase ? SizeSimtBuffers()
                        : (ByPlanes() ? SizeSelectBuffers() : SizeLineBuffers())))
      return kImpossible;

    const TileWalk<MaxMap> walk = MiddleTile(trial_.axes, kMaxPoolAxes);
    const TileShape out = trial_.OutShape(walk);
    const CoreCosts& costs = *chip_.costs;
    const double chunks = ChunksPerTile(trial_.axes, kMaxPoolAxes, walk);
    int64_t dst_strides[kMaxPoolAxes];
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) dst_strides[i] = trial_.axes[i].dst_stride;
    TileCycles tile =
        chip_.regbase ? PriceSimtChunk(walk, out)
                      : (ByPlanes() ? PriceSelectChunk(walk) : PriceLineChunk(walk, out, chunks));
    const double passes = (chip_.regbase ? 1 : 3) + (piles_up_ ? 3 * chunks : 0);
    const double vectors = ByPlanes() ? LaneLayout::Cells(out) : out.Elements() / costs.lanes;
    tile.vector = chunks * tile.vector + passes * (costs.instruction + vectors * costs.load);
    const CopyCost store = PriceCopy(out, dst_strides, SizeOf(trial_.dtype), chip_, false);
    tile.memory = chunks * tile.memory + store.cycles;
    tile.chunks = chunks;
    // A scatter touches few lines of a tile that is zeroed in place.
    tile.touched_bytes = static_cast<double>(trial_.buffers.TotalBytes() -
                                             (store.in_place ? trial_.buffers.out_bytes : 0)) /
                         4;
    const double excess = (SourceReads(trial_.axes, kMaxPoolAxes) - 1) * source_bytes_ / bytes_;
    return TotalCycles(tile, trial_.tiles, cores_, chip_) * TrafficPenalty(excess, chip_);
  }

 private:
  // Chains of additions no longer than this meet the accuracy rule.
  static constexpr int64_t kMostTerms = 128;
  // SIMT's data cache takes at least 32 KiB of the UB.
  static constexpr uint32_t kSimtCacheBytes = 32 * 1024;
  static constexpr uint32_t kSimtLineBytes = 128;
  static constexpr uint32_t kSimtThreads = 512;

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
      // One thread takes the windows in order anyway.
      trial_.colours[i] = trial_.threads == 1 ? 1 : std::clamp<int64_t>(map.Cover(), 1, axis.chunk);
      trial_.out.extents[i] = axis.tile;
      trial_.grads.extents[i] = trial_.indices.extents[i] = axis.chunk;
      trial_.tiles *= CeilDiv<int64_t>(map.dst_size, axis.tile);
      chunks_ *= CeilDiv<int64_t>(sources, axis.chunk);
      cells *= axis.tile;
      windows *= axis.chunk;
    }
    trial_.buffers = {};
    trial_.buffers.queue_depth = QueueDepth(chip_);
    trial_.buffers.levels = piles_up_ ? std::max(LevelsFor(chunks_), 1U) : 0;
    trial_.out.rank = trial_.grads.rank = trial_.indices.rank = kMaxPoolAxes;
    return std::max(cells, windows) <= 2 * TileSearch::kLargestSize;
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
    shape.flipped = ByPlanes() && planes.*stride == 1 && planes.tile > 1;
    shape.granule = on_aicpu_ ? 1 : (shape.flipped ? kRepeatFloats : kTransposeRows);
    shape.split = chip_.regbase ? 0 : LaneLayout::kPlaneAxis + 1;
    const bool in_source = stride == &TiledAxis<MaxMap>::src_stride;
    while (!on_aicpu_ && !RowsAreContiguous(axes.data(), shape, in_source)) ++shape.split;
  }

  // One thread takes a chunk's windows in memory order. Between two that share a cell, it stays
  // within one window's span of that cell, so sums further apart can share a place.
  uint64_t Ring() const {
    if (trial_.threads > 1 || piles_up_ || chunks_ > 1) return UINT64_MAX;
    uint32_t outer = 0;
    const auto map = [&]() -> const MaxMap& { return trial_.axes[outer].map; };
    while (outer + 1 < kMaxPoolAxes && map().windows.span == 1 && map().Cover() == 1) ++outer;
    const int64_t reach =
        std::min<int64_t>(map().windows.span, trial_.axes[outer].tile) * trial_.out.Stride(outer);
    int64_t size = kBlockFloats;
    while (size < reach) size *= 2;
    return size - 1;
  }

  bool SizeSimtBuffers() {
    MaxPoolBuffers& buffers = trial_.buffers;
    const uint32_t elements = RoundUp(trial_.out.Elements(), kTransposeRows);
    buffers.out_bytes = elements * SizeOf(trial_.dtype) + kRepeatBytes;
    trial_.ring = Ring();
    if (!on_aicpu_ && ((trial_.windows_meet && trial_.dtype != Dtype::kFloat32) || piles_up_)) {
      buffers.sum_bytes =
          (std::min<uint64_t>(elements - 1, trial_.ring) + 1) * sizeof(float) + kRepeatBytes;
    }
    return buffers.TotalBytes() <= chip_.ub_bytes - kSimtCacheBytes;
  }

  bool SizeSelectBuffers() {
    Arrange(trial_.grads, &TiledAxis<MaxMap>::src_stride);
    Arrange(trial_.indices, &TiledAxis<MaxMap>::src_stride, trial_.index_strides);
    uint32_t window_cells = 1;
    for (uint32_t i = 0; i < 3; ++i) {
      const TiledAxis<MaxMap>& axis = trial_.axes[2 + i];
      trial_.window[i] =
          CeilDiv(std::min<int64_t>(axis.map.windows.span, axis.tile), axis.map.dilation);
      window_cells *= trial_.window[i];
    }
    const uint32_t sums = LaneLayout::Cells(trial_.out) * kRepeatBytes;
    const uint32_t size = SizeOf(trial_.dtype);
    MaxPoolBuffers& buffers = trial_.buffers;
    buffers.out_bytes = trial_.out.Padded() * size;
    const bool in_place = trial_.out.flipped && trial_.dtype == Dtype::kFloat32 && !piles_up_;
    buffers.sum_bytes = in_place ? 0 : sums;
    buffers.grad_bytes = trial_.grads.Padded() * size;
    buffers.index_bytes = trial_.indices.Padded() * IndexBytes();
    buffers.grad_lanes_bytes = LaneLayout::Cells(trial_.grads) * kRepeatBytes;
    buffers.index_lanes_bytes = LaneLayout::Cells(trial_.indices) * kRepeatBytes;
    buffers.scratch_bytes = std::max({window_cells * kRepeatBytes, trial_.out.flipped ? 0 : sums,
                                      buffers.grad_lanes_bytes, buffers.index_lanes_bytes});
    buffers.offsets_bytes = window_cells * kBlockBytes;
    buffers.flags_bytes = kRepeatBytes + RoundUp(window_cells * kRepeatFloats / 8, kBlockBytes);
    // The first test keeps the byte counts above from having overflowed.
    const uint32_t most_cells =
        std::max({LaneLayout::Cells(trial_.out), LaneLayout::Cells(trial_.grads),
                  LaneLayout::Cells(trial_.indices)});
    return most_cells <= UINT16_MAX && window_cells <= kMostRepeats &&
           buffers.TotalBytes() <= chip_.ub_bytes;
  }

  // Puts a chunk's axes, and its strides, in its own memory order.
  void ArrangeLineSource(uint32_t source, TileShape& shape) {
    uint8_t* order = trial_.source_axes[source];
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
      axes[i].src_stride = line_strides_[source][i] = stride(order[i]);
      shape.extents[i] = extent(order[i]);
    }
    shape.granule = kTransposeRows;
    for (shape.split = 0; !RowsAreContiguous(axes.data(), shape, true);) ++shape.split;
  }

  bool SizeLineBuffers() {
    const TiledAxis<MaxMap>& w = trial_.axes[trial_.spatial[2]];
    const uint32_t slot = LineLayout::Slot(trial_.out);
    if (piles_up_ || slot > LineLayout::kLongest || !LineLayout::LastWindow(w.map).IsExact(w.tile))
      return false;
    ArrangeLineSource(0, trial_.grads);
    ArrangeLineSource(1, trial_.indices);
    const uint32_t size = SizeOf(trial_.dtype);
    const uint32_t line = slot * sizeof(float);
    const bool narrow = trial_.dtype != Dtype::kFloat32;
    MaxPoolBuffers& buffers = trial_.buffers;
    buffers.out_bytes = trial_.out.Padded() * size;
    buffers.sum_bytes = narrow ? trial_.out.Padded() * sizeof(float) : 0;
    buffers.grad_bytes = trial_.grads.Padded() * size;
    buffers.index_bytes = trial_.indices.Padded() * IndexBytes();
    buffers.grad_lanes_bytes = narrow ? trial_.grads.Padded() * sizeof(float) : kBlockBytes;
    buffers.scratch_bytes = LineLayout::kScratchLines * line;
    buffers.offsets_bytes = LineLayout::kTables * trial_.colours[trial_.spatial[2]] * line;
    buffers.flags_bytes = RoundUp(slot / 8, kBlockBytes);
    return buffers.TotalBytes() <= chip_.ub_bytes;
  }

  TileCycles PriceLineChunk(const TileWalk<MaxMap>& walk, const TileShape& out,
                            double chunks) const {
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
        PriceCopy(trial_.grads, line_strides_[0], SizeOf(trial_.dtype), chip_, true).cycles;
    memory += PriceCopy(trial_.indices, line_strides_[1], IndexBytes(), chip_, true).cycles;
    return {window_rows * (3 * pass + 2 * kGatherRepeat * repeats) +
                (3 * lines - out.extents[0] * out.extents[1]) * pass +
                (tables_change ? 1 : 0.3) * (30 + 18 * colours) * pass,
            memory, 0, 0};
  }

  uint32_t IndexBytes() const { return trial_.wide_indices ? sizeof(int64_t) : sizeof(int32_t); }

  TileCycles PriceSimtChunk(const TileWalk<MaxMap>& walk, const TileShape& out) const {
    const TileShape chunk = walk.ChunkShape(trial_.grads);
    const double windows = chunk.Product(0, kMaxPoolAxes);
    double turns = 1;
    for (const uint32_t colours : trial_.colours) turns *= colours;
    // A CPU mispredicts whether a window that straddles two tiles falls in this one.
    double inside = 1;
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
      const TiledAxis<MaxMap>& axis = trial_.axes[i];
      const bool aligned = axis.tile == axis.map.dst_size ||
                           (axis.map.Cover() == 1 && axis.tile % axis.map.windows.stride == 0);
      if (!aligned) inside *= std::max(0.0, 1 - 2.0 / std::max(chunk.extents[i], 1U));
    }
    const double each = (trial_.IsLinear(out) ? 1 : 6) * (chip_.is_host ? 4 : 0.25) +
                        (chip_.is_host ? 10 * (1 - inside) : 0);
    // SIMT reads whole cache lines, so each stretch of gradients and of indices wastes about one.
    double stretch = 1;
    for (uint32_t i = kMaxPoolAxes; i-- > 0;) {
      stretch *= chunk.extents[i];
      if (chunk.extents[i] < trial_.axes[i].map.src_size) break;
    }
    const double wasted = chip_.is_host ? 0 : 2 * kSimtLineBytes / std::max(stretch, 1.0);
    double bytes = windows * (SizeOf(trial_.dtype) + IndexBytes() + wasted);
    // Each turn reads the lines again, unless the cache holds them all.
    if (bytes > kSimtCacheBytes) bytes *= std::min(turns, 3.0);
    return {turns * 12 * chip_.costs->instruction + windows * each,
            bytes / chip_.costs->bytes_per_cycle, 0, 0};
  }

  TileCycles PriceSelectChunk(const TileWalk<MaxMap>& walk) const {
    const TileShape grads = walk.ChunkShape(trial_.grads);
    const TileShape indices = walk.ChunkShape(trial_.indices);
    int64_t grad_strides[kMaxPoolAxes];
    for (uint32_t i = 0; i < kMaxPoolAxes; ++i) grad_strides[i] = trial_.axes[i].src_stride;
    const auto windows =
        static_cast<double>(walk.src(2).size() * walk.src(3).size() * walk.src(4).size());
    const uint32_t* window = trial_.window;
    const double instructions = 3 + window[0] * std::min(window[1], window[2]);
    const double each =
        instructions * chip_.costs->instruction + 3.0 * window[0] * window[1] * window[2];
    return {windows * each + 10 * chip_.costs->instruction,
            PriceCopy(grads, grad_strides, SizeOf(trial_.dtype), chip_, true).cycles +
                PriceCopy(indices, trial_.index_strides, IndexBytes(), chip_, true).cycles,
            0, 0};
  }

  bool on_aicpu_;
  Chip chip_;

  double source_bytes_;
  double bytes_;  // The compulsory ones.
  int64_t cores_;
  int64_t line_strides_[2][kMaxPoolAxes] = {};
  int64_t chunks_ = 1;  // The most in a tile of the trial.
  int overlapping_axes_ = 0;
  bool piles_up_;  // So many windows can meet in a cell that their sum needs levels.
  MaxPoolGradTiling trial_{};
};

}  // namespace ascops
