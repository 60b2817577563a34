// What the max pools' methods share: the price of their work, and the search for tiles.
#pragma once

#include <cmath>

#include "op_host/common/tile_cost.h"
#include "op_host/common/tile_search.h"
#include "op_host/pool/max_pool_boxes.h"
#include "op_host/pool/max_pool_windows.h"

namespace ascops::maxpool {

// Cycles of one core's three pipes.
class Work {
 public:
  explicit Work(const Chip& chip) : chip_(&chip) {}

  // Instructions that each take `cycles` for every vector of these words.
  void Vector(double instructions, double words, double cycles = 1) {
    constexpr double kIssueCycles = 33;
    const double start = chip_->is_host ? 0 : (chip_->regbase ? 30 : 22);
    vector += instructions * (start + std::ceil(words / chip_->costs->lanes) * cycles);
    scalar += instructions * kIssueCycles;
  }

  void Copy(const BoxLayout& box, const Extents& size, bool load) {
    double length = 1;
    double bursts = 1;
    double copies = 1;
    for (uint32_t i = 0; i < kPoolAxes; ++i) {
      if ((box.outside_burst >> i & 1) == 0) {
        length += (size[i] - 1) * box.pitches[i];
      } else {
        (box.IsAcrossCopies(i) ? copies : bursts) *= size[i];
      }
    }
    const auto burst_bytes = static_cast<int64_t>(length) * box.element_bytes;
    const int64_t pitch =
        bursts > 1 ? box.strides[box.burst_axis] * box.element_bytes : burst_bytes;
    const CoreCosts& costs = *chip_->costs;
    double each = BurstCycles(burst_bytes, pitch, costs, load);
    if (chip_->is_host && bursts * copies > 1) {
      constexpr double kStagedBytesPerCycle = 16;
      each = static_cast<double>(burst_bytes) *
                 (1 / costs.bytes_per_cycle + 1 / kStagedBytesPerCycle) +
             costs.burst + std::min<double>(static_cast<double>(std::abs(pitch - burst_bytes)), 60);
    }
    (load ? loads : stores) += copies * std::max(costs.copy, bursts * each);
    scalar += 100 + copies * 60;
  }

  // Between a box as the DMA has it and as the vector unit does.
  void Convert(const BoxLayout& box) {
    if (box.transposed_planes == 0 || box.element_bytes != sizeof(float)) {
      Vector(1, box.elements, box.element_bytes == sizeof(int64_t) ? 2 : 1);
      scalar += 40;
    }
    if (box.transposed_planes == 0) return;
    const double instructions =
        std::min(box.transposed_planes / kBlockFloats, box.pitches[kPlanes] / kTransposeRows);
    Vector(instructions, box.elements / instructions,
           chip_->is_host ? chip_->costs->lanes / 4 : 0.5);
    scalar += 30 + instructions * (instructions > 1 ? 80 : 45);
  }

  void Add(const Work& other, double times) {
    vector += times * other.vector;
    scalar += times * other.scalar;
    loads += times * other.loads;
    stores += times * other.stores;
    waits += times * other.waits;
  }

  double vector = 0;
  double scalar = 0;
  double loads = 0;
  double stores = 0;
  double waits = 0;  // Of the loads and stores, for a buffer.

 private:
  const Chip* chip_;
};

template <typename Tiling>
struct MaxPoolChoice {
  double cycles = kImpossible;
  Tiling tiling{};
  int64_t cores = 0;
  uint64_t ub_bytes = 0;
  double excess = 0;       // The share of the compulsory bytes that is moved again.
  double price_share = 1;  // Of the cycles, which also hold what only ranks the tilings.
};

template <typename Tiling>
class MaxPoolMethod {
 public:
  virtual ~MaxPoolMethod() = default;
  MaxPoolMethod(const MaxPoolMethod&) = delete;
  MaxPoolMethod& operator=(const MaxPoolMethod&) = delete;

  // Replaces `best` if this method has a cheaper tiling.
  void Improve(MaxPoolChoice<Tiling>& best) {
    TileSizes cheapest{};
    TileSearch<MaxPoolChoice<Tiling>> search(trial_, [&](const TileSizes& sizes) {
      trial_.cycles = Price(sizes);
      if (trial_.cycles < search.best_cycles()) cheapest = sizes;
      return trial_.cycles;
    });
    for (const int64_t length : lengths_) search.AddAxis(length, length);
    const TileSizes& limits = search.limits();
    const auto grow_from = [&](TileSizes start) {
      for (const uint32_t axis : {kDepth, kHeight, kWidth}) {
        while (start[axis] > 1 && search.Try(start) == kImpossible) start[axis] /= 2;
      }
      search.Grow(start);
    };
    // Also from whole windows, rows, planes and so on: their gain may lie beyond a step that costs.
    TileSizes sizes{};
    std::fill_n(sizes.begin(), lengths_.size(), 1);
    search.Grow(sizes);
    std::copy(starts_.begin(), starts_.end(), sizes.begin());
    for (const uint32_t axis : {kOtherPlanes, kPlanes}) {
      const int64_t most = axis == kPlanes ? kRepeatFloats / kBlockFloats : limits[axis];
      if (pool_.cells.strides[axis] == 1) sizes[axis] = std::min(limits[axis], most);
    }
    grow_from(sizes);
    for (const uint32_t axis : {kWidth, kHeight, kDepth}) {
      if (std::exchange(sizes[axis], limits[axis]) != limits[axis]) grow_from(sizes);
    }
    if (own_start_) {
      for (size_t i = 0; i < lengths_.size(); ++i) sizes[i] = std::min((*own_start_)[i], limits[i]);
      grow_from(sizes);
    }
    // Where wide windows are still read many times, try whole planes, however short their bursts.
    if (!chip_.is_host && search.best().excess > 0.5) {
      for (const int64_t rows : {limits[kHeight], std::min<int64_t>(limits[kHeight], 8)}) {
        sizes = cheapest;
        sizes[kOtherPlanes] = sizes[kPlanes] = 1;
        sizes[kWidth] = limits[kWidth];
        sizes[kHeight] = rows;
        if (own_start_) sizes[kPoolAxes + kHeight] = CeilDiv(limits[kHeight], rows);
        grow_from(sizes);
      }
    }
    if (search.best_cycles() > 1.6 * best.cycles || search.best_cycles() == kImpossible) return;
    search.Refine();
    // Once the UB is full, one axis can grow only if another shrinks.
    for (size_t pair = 0, rank = lengths_.size(); pair < 2 * rank * rank; ++pair) {
      const size_t grown = pair % rank;
      const size_t shrunk = pair / rank % rank;
      sizes = cheapest;
      if (grown == shrunk || sizes[grown] == limits[grown] || sizes[shrunk] == 1) continue;
      const int64_t quarters = pair < rank * rank ? 8 : 5;
      sizes[grown] = std::min(CeilDiv<int64_t>(sizes[grown] * quarters, 4), limits[grown]);
      sizes[shrunk] = std::max<int64_t>(sizes[shrunk] * 4 / quarters, 1);
      search.Try(sizes);
    }
    search.Refine();
    if (search.best_cycles() < best.cycles) best = search.best();
  }

 protected:
  MaxPoolMethod(const MaxPoolWindows& pool, const Chip& chip, BoxForm form, uint32_t fastest)
      : pool_(pool), chip_(chip), form_(form) {
    std::copy(pool.axes.begin(), pool.axes.end(), tiles_.axes);
    tiles_.planes[0] = pool.cells.sizes[kOtherPlanes];
    tiles_.planes[1] = pool.cells.sizes[kPlanes];
    tiles_.fastest = fastest;
    for (const Tensor* tensor : {&pool.cells, &pool.values, &pool.indices})
      bytes_ += static_cast<double>(tensor->PayloadBytes());
  }

  // Makes the tiling of these sizes, and returns its cycles.
  virtual double Price(const TileSizes& sizes) = 0;

  // The search's first five axes. Planes that lie side by side count in blocks.
  void SetLengths(const std::array<int64_t, kSpatialAxes>& spatial) {
    const int64_t planes = form_ == BoxForm::kAsStored ? tiles_.planes[1]
                           : form_ == BoxForm::kSideBySide
                               ? CeilDiv<int64_t>(tiles_.planes[1], kBlockFloats)
                               : 1;
    lengths_ = {spatial[0], spatial[1], spatial[2], tiles_.planes[0], planes};
  }
  void SetPlanes(const TileSizes& sizes) {
    tiles_.tile[kOtherPlanes] = sizes[kOtherPlanes];
    tiles_.tile[kPlanes] = sizes[kPlanes] * (form_ == BoxForm::kSideBySide ? kBlockFloats : 1);
  }

  static double MeanTaps(const PoolAxis& axis) {
    if (!axis.adaptive()) return static_cast<double>(axis.Taps());
    return static_cast<double>(axis.cells + axis.windows - 1) / static_cast<double>(axis.windows);
  }

  // The most cells that so many neighbouring windows span, and how many the next ones read again.
  static long double SpanOf(const PoolAxis& axis, int64_t windows) {
    const long double step = axis.adaptive() ? 1.0L * axis.cells / axis.windows : axis.even.stride;
    return std::ceil((windows - 1) * step) + axis.even.span;
  }
  static double SharedCells(const PoolAxis& axis, int64_t loaded) {
    return axis.adaptive() ? 1
                           : static_cast<double>(std::max<int64_t>(loaded - axis.even.stride, 0));
  }

  Extents TileSize() const {
    const uint32_t* tile = tiles_.tile;
    return {tile[0], tile[1], tile[2], tile[3], tile[4]};
  }
  Extents ChunkSize() const {
    Extents size = TileSize();
    std::copy_n(tiles_.chunk, kSpatialAxes, size.begin());
    return size;
  }
  // Whether every box of this size has all of each axis, given which of them all tiles do.
  std::array<bool, kPoolAxes> Whole(const Extents& size, const Tensor& tensor) const {
    std::array<bool, kPoolAxes> whole{};
    for (uint32_t i = 0; i < kPoolAxes; ++i) whole[i] = size[i] == tensor.sizes[i];
    return whole;
  }
  // What a chunk holds depends on its tile, so only its planes are sure to be whole.
  std::array<bool, kPoolAxes> WholePlanes() const {
    return {false, false, false, tiles_.tile[kOtherPlanes] == tiles_.planes[0],
            tiles_.tile[kPlanes] == tiles_.planes[1]};
  }

  // Counts the tiles, and the traffic. Neighbours along each axis read `shared` sources twice.
  void CountTiles(const Tensor& result, const Tensor& source, double source_bytes,
                  const std::array<double, kSpatialAxes>& shared) {
    double reads = 1;
    tiles_.count = 1;
    for (uint32_t i = 0; i < kPoolAxes; ++i) {
      along_[i] = CeilDiv<int64_t>(result.sizes[i], tiles_.tile[i]);
      tiles_.count *= along_[i];
      if (i < kSpatialAxes && source.sizes[i] > 0)
        reads *= 1 + static_cast<double>(along_[i] - 1) * shared[i] /
                         static_cast<double>(source.sizes[i]);
    }
    trial_.excess = (reads - 1) * source_bytes / bytes_;
  }

  // How often a tile differs from the one before along an axis, where the planes go fastest.
  double Changes(uint32_t axis) const {
    if (along_[axis] == 1) return 0;
    double faster = 1;
    for (uint32_t i = axis + 1; i < kPoolAxes; ++i) faster *= static_cast<double>(along_[i]);
    const bool adaptive = tiles_.axes[axis].adaptive();
    return (adaptive ? 1 : std::min(1.0, 3 / static_cast<double>(along_[axis]))) / faster;
  }

  // The busiest core's cycles.
  double Total(const Work& setup, Work tile, double steps, uint64_t ub_bytes) {
    if (ub_bytes > chip_.ub_bytes) return kImpossible;
    trial_.ub_bytes = ub_bytes;
    constexpr double kStartCycles = 2500;
    constexpr double kStepCycles = 220;
    constexpr double kExposed = 0.15;  // Of the time of the pipes other than the busiest.
    tile.scalar += steps * kStepCycles;
    const int64_t most = chip_.is_host ? CoresFor(bytes_, chip_) : chip_.vector_cores;
    const int64_t each = CeilDiv(tiles_.count, most);
    trial_.cores = CeilDiv(tiles_.count, each);
    if (chip_.is_host) {
      const double spill =
          std::max(0.0, 1 - chip_.costs->cache_bytes / static_cast<double>(ub_bytes));
      // With few threads, a tiling that adds work to make more tiles only loses.
      const auto at_once = static_cast<double>(AtOnce(most, chip_));
      const double rounds = std::ceil(static_cast<double>(trial_.cores) / at_once);
      const double blocks = 0.25 * rounds + 0.75 * static_cast<double>(RoundUp(trial_.cores, 2)) /
                                                std::max(at_once, 2.0);
      trial_.price_share = rounds / blocks;
      return blocks * (setup.vector + setup.scalar +
                       static_cast<double>(each) * (tile.vector * (1 + 0.3 * spill) + tile.scalar +
                                                    tile.loads + tile.stores));
    }
    // Few cores each get more of the bandwidth, up to three times their share.
    const auto cores = static_cast<double>(trial_.cores);
    const double slowness = std::max(cores / chip_.vector_cores, 1.0 / 3);
    const double memory = (tile.loads + tile.stores) * slowness + tile.waits;
    // The scalar unit's speed is the least certain, so it should not be the busiest pipe.
    const double scalar = tile.scalar + (setup.scalar + kStartCycles) / static_cast<double>(each);
    const double rivals = std::max({tile.vector + setup.vector / static_cast<double>(each),
                                    tile.loads * slowness, tile.stores * slowness});
    const double busiest = std::max({tile.vector, tile.scalar, memory});
    const double others = tile.vector + tile.scalar + memory - busiest;
    const double launch = cores * (chip_.regbase ? 0.011 : 0.075) * chip_.mhz;
    const double cycles =
        launch + std::max(setup.vector, setup.scalar) + std::min(memory, tile.vector) / steps +
        static_cast<double>(each) *
            (busiest + kExposed * others + std::clamp(scalar - rivals, 0.0, 0.1 * tile.scalar));
    // A little traffic beyond the compulsory bytes is worth some time.
    const double penalty = 1 + 1.5 * std::clamp(trial_.excess - 0.08, 0.0, 0.5) +
                           8 * std::clamp(trial_.excess - 0.23, 0.0, 0.06);
    return (cycles + 2 * chip_.mhz) * penalty - 2 * chip_.mhz;
  }

  static uint64_t WordBytes(uint64_t words) {
    return RoundUp(words * sizeof(float), kBlockBytes) + kBlockBytes;
  }
  static uint64_t QueueBytes(const BoxLayout& box, uint32_t buffers) {
    return uint64_t{buffers} * RoundUp(box.BufferBytes(), kBlockBytes);
  }

  const MaxPoolWindows& pool_;
  Chip chip_;
  BoxForm form_;
  MaxPoolChoice<Tiling> trial_;
  Tiling& tiling_ = trial_.tiling;
  MaxPoolTiles& tiles_ = tiling_.tiles;
  Sizes lengths_;                       // Of the search's axes.
  Sizes starts_;                        // Where its other searches start along the spatial ones.
  std::optional<TileSizes> own_start_;  // One more, for a method that knows its best shape.

 private:
  double bytes_ = 0;                        // The compulsory ones.
  std::array<int64_t, kPoolAxes> along_{};  // The number of tiles along each axis.
};

// The gradient's tiles are cells, and its chunks windows.
template <typename Tiling>
class MaxPoolGradMethod : public MaxPoolMethod<Tiling> {
 protected:
  MaxPoolGradMethod(const MaxPoolWindows& pool, const Chip& chip, BoxForm form, uint32_t fastest)
      : MaxPoolMethod<Tiling>(pool, chip, form, fastest),
        grads_(pool.values, false, form == BoxForm::kOnePlaneRows ? BoxForm::kOnePlane : form),
        indices_(pool.indices, false, form == BoxForm::kOnePlaneRows ? BoxForm::kOnePlane : form),
        out_(pool.cells, true, form) {
    // A size beyond the axis's cells still makes the chunk longer.
    const auto length = [&](uint32_t i) {
      return std::max(pool.axes[i].cells, pool.axes[i].windows);
    };
    this->SetLengths({length(kDepth), length(kHeight), length(kWidth)});
    // Tiles thinner than two windows read each window many times.
    for (const PoolAxis& axis : pool.axes)
      this->starts_.push_back(std::min({2 * axis.even.span - 1, axis.cells, kLongestTileSide}));
  }

  // How many windows span a stretch of cells, which starts at a multiple of `unit`.
  static int64_t MostWindows(const PoolAxis& axis, int64_t cells, int64_t unit) {
    const int64_t most =
        axis.adaptive()
            ? static_cast<int64_t>(std::ceil(1.0L * cells * axis.windows / axis.cells)) + 1
        : unit % axis.even.stride == 0 ? axis.even.Over({0, cells}).size()
                                       : CeilDiv(cells + axis.even.span - 1, axis.even.stride);
    return std::clamp<int64_t>(most, 1, std::max<int64_t>(axis.windows, 1));
  }
  static double Density(const PoolAxis& axis) {
    return static_cast<double>(axis.windows) / static_cast<double>(axis.cells);
  }
  // Tiles that end where windows do read no window twice.
  static int64_t Rounded(const PoolAxis& axis, int64_t size) {
    const int64_t unit = axis.adaptive() || size < axis.even.stride ? 1 : axis.even.stride;
    return size >= axis.cells ? axis.cells : size / unit * unit;
  }

  // Sets the tiles and arranges the chunks. Returns the number of chunks in a tile, or 0.
  double SetTiles(const TileSizes& sizes, bool one_chunk) {
    MaxPoolTiles& tiles = this->tiles_;
    this->SetPlanes(sizes);
    double chunks = 1;
    std::array<double, kSpatialAxes> shared{};
    for (uint32_t i = 0; i < kSpatialAxes; ++i) {
      const PoolAxis& axis = tiles.axes[i];
      tiles.tile[i] = Rounded(axis, sizes[i]);
      const bool aligned = !axis.adaptive() && tiles.tile[i] % axis.even.stride == 0;
      shared[i] =
          aligned
              ? static_cast<double>(axis.even.Over({-1, 0}).Within(axis.even.Over({0, 1})).size())
              : static_cast<double>(axis.even.span - 1) * Density(axis);
      const int64_t windows = MostWindows(axis, tiles.tile[i], tiles.tile[i]);
      if (one_chunk && windows > kLongestTileSide) return 0;
      tiles.chunk[i] = one_chunk ? windows : std::min(windows, 2 * sizes[i] - 1);
      // The walk skips the windows that a dilated tap does not bring into the tile.
      const int64_t for_a_tap =
          axis.dilation > 1 ? CeilDiv<int64_t>(tiles.tile[i], axis.even.stride) : windows;
      if (!one_chunk && axis.dilation > tiles.tile[i])
        tiles.chunk[i] = std::min(windows, for_a_tap);
      chunks *= std::min(static_cast<double>(CeilDiv<int64_t>(windows, tiles.chunk[i])),
                         static_cast<double>(axis.Taps()) *
                             static_cast<double>(CeilDiv<int64_t>(for_a_tap, tiles.chunk[i])));
    }
    const MaxPoolWindows& pool = this->pool_;
    this->CountTiles(pool.cells, pool.values, window_bytes_, shared);
    const auto grads = grads_.Arrange(this->ChunkSize(), this->WholePlanes());
    const auto indices = indices_.Arrange(this->ChunkSize(), this->WholePlanes());
    if (!grads || !indices) return 0;
    this->tiling_.grads = *grads;
    this->tiling_.indices = *indices;
    return chunks;
  }

  bool ArrangeOutput(const Extents& size) {
    const auto out = out_.Arrange(size, this->Whole(size, this->pool_.cells));
    if (out) this->tiling_.out = *out;
    return out.has_value();
  }

  // Whether a cell's place in the tile is a multiple of its index.
  bool IsLinear() const {
    const uint32_t* pitches = this->tiling_.out.pitches;
    const MaxPoolTiles& tiles = this->tiles_;
    bool inner_whole = true;
    for (uint32_t i = kSpatialAxes; i-- > 0;) {
      if (tiles.tile[i] > 1 &&
          !(inner_whole && pitches[i] == IndexStep(tiles.axes, i) * pitches[kWidth]))
        return false;
      inner_whole = inner_whole && tiles.tile[i] == tiles.axes[i].cells;
    }
    return true;
  }

  Work LoadWork() const {
    Work work(this->chip_);
    work.Copy(this->tiling_.grads, this->ChunkSize(), true);
    work.Copy(this->tiling_.indices, this->ChunkSize(), true);
    return work;
  }

  double ChunkWindows() const {
    const Extents size = this->ChunkSize();
    return std::accumulate(size.begin(), size.end(), 1.0, std::multiplies<>());
  }

 private:
  BoxArranger grads_, indices_, out_;
  double window_bytes_ = this->pool_.values.PayloadBytes() + this->pool_.indices.PayloadBytes();
};

}  // namespace ascops::maxpool
