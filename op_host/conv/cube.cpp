// Chooses the cube kernels' products, and what they keep in L1.
#include <cmath>
#include <stdexcept>

#include "op_host/conv/tiles.h"

namespace ascops {
namespace {

uint32_t WholeFractalsIn(uint64_t count) { return count / kFractalRows * kFractalRows; }

// The deepest product that L0A and L0B hold.
uint32_t DepthFor(const CubeTile& tile, Dtype dtype, const Chip& chip) {
  const uint32_t most = chip.l0_bytes / tile.queue_depth / SizeOf(dtype) / std::max(tile.m, tile.n);
  return std::min(WholeFractalsIn(most), chip.is_host ? 128U : 256U);
}

bool OnlyCopies(const ConvAxis& axis) {
  return axis.taps == 1 && axis.pad_front == 0 && axis.src_size == axis.dst_size &&
         (axis.stride == 1 || axis.dst_size == 1);
}
bool IsPointwise(const ConvShape& shape) {
  return std::all_of(shape.axes, shape.axes + 3, OnlyCopies);
}
bool GradChannelsLast(const ConvShape& shape) {
  return shape.grad.channel == 1 || shape.out_channels <= 1;
}
bool CellChannelsLast(const ConvShape& shape) {
  return shape.cells.channel == 1 || shape.in_channels == 1;
}

// Without taps, rows and images that follow one another are one long row.
void JoinRows(ConvShape& shape, bool images_too) {
  ConvAxis& w = shape.axes[2];
  const auto join = [&](int64_t& count, int64_t grad_step, int64_t cell_step) {
    if (w.dst_size == 1 && count > 1) {
      if ((!GradChannelsLast(shape) && grad_step != 1) ||
          (!CellChannelsLast(shape) && cell_step != 1))
        return;
      shape.grad.cell[2] = grad_step;
      shape.cells.cell[2] = cell_step;
    }
    if (grad_step != w.dst_size * shape.grad.cell[2] ||
        cell_step != w.dst_size * shape.cells.cell[2])
      return;
    w.src_size = w.dst_size *= std::exchange(count, 1);
    w.stride = w.tap_step = 1;
  };
  for (uint32_t i = 2; i-- > 0;) {
    join(shape.axes[i].dst_size, shape.grad.cell[i], shape.cells.cell[i]);
    shape.axes[i].src_size = shape.axes[i].dst_size;
  }
  if (images_too) join(shape.images, shape.grad.image, shape.cells.image);
}

class InputSearch {
 public:
  InputSearch(const ConvShape& shape, const Chip& chip, int64_t parts)
      : chip_(chip),
        cores_(CoresForProducts(shape, chip.cube_cores, chip)),
        search_(trial_, [this](const TileSizes& sizes) { return Price(sizes); }) {
    trial_.shape = shape;
    if (IsPointwise(shape)) JoinRows(trial_.shape, parts == 1);
    trial_.parts = parts;
    trial_.part_channels = CeilDiv(shape.out_channels, parts);
    trial_.tile.queue_depth = QueueDepth(chip);
    trial_.cells_along_n = !CellChannelsLast(shape);
    if (!GradChannelsLast(shape)) {
      trial_.grad_order =
          IsPointwise(shape) ? GradOrder::kTransposedByLoad : GradOrder::kTransposedByCopy;
    }
    const int64_t units = CeilDiv<int64_t>(shape.in_channels, kFractalRows);
    const int64_t rows = shape_.axes[1].dst_size;
    search_.AddAxis(units, std::min<int64_t>(units, 1024));
    search_.AddAxis(rows, trial_.grad_order == GradOrder::kTransposedByLoad ? 1 : rows);
    search_.AddAxis(shape_.axes[2].dst_size, shape_.axes[2].dst_size);
  }

  PricedLaunch Run() {
    const TileSizes& limits = search_.limits();
    PatchPlan::ForEachSharing(shape_, [&](uint32_t apart) {
      for (const bool resident_weights : {true, false}) {
        trial_.method = {apart, resident_weights};
        const int64_t columns =
            EvenPiece(limits[2], 128 * std::min<int64_t>(shape_.axes[2].stride, 16));
        if (!search_.Grow({1, std::min(shape_.axes[1].stride, limits[1]), columns}))
          search_.Grow({1, 1, 1});
      }
    });
    if (search_.best_cycles() == kImpossible) throw std::logic_error("no patch fits this filter");
    search_.Refine();
    const ConvInputTiling& best = search_.best();
    const CubeTile& tile = best.tile;
    return {MakeConvLaunch("conv_backprop_input", best, std::min(cores_, best.tiles), best.tiles,
                           " tiles of ", best.patching.cells[0], " x ", best.patching.cells[1],
                           " cells and ", best.slice, " channels\nproducts of ", tile.m, " x ",
                           tile.n, " x ", tile.k, best.cells_along_n ? ", transposed" : "",
                           "\nL1: ", best.L1Bytes(), " bytes",
                           best.resident_weights ? ", with the weights" : ""),
            search_.best_cycles()};
  }

 private:
  struct Method {
    uint32_t apart;
    bool resident_weights;
  };
  struct Trial : ConvInputTiling {
    Method method;
  };

  double Price(const TileSizes& sizes) {
    // A transposed product's rows of cells must start on fractals, to be stored.
    const PatchPlan patch(shape_, sizes[1], sizes[2], trial_.method.apart,
                          trial_.cells_along_n ? kFractalRows : 1);
    if (!patch.Fits() || patch.RegionSize() > PatchPlan::kLongestSide - 2 * kFractalRows)
      return kImpossible;
    trial_.patching = patch.patching;
    trial_.resident_weights = trial_.method.resident_weights;
    trial_.slice = sizes[0] * kFractalRows;
    CubeTile& tile = trial_.tile;
    const uint32_t channels = EvenPiece(trial_.slice, 128, kFractalRows);
    const uint32_t room =
        WholeFractalsIn(chip_.l0c_bytes / tile.queue_depth / sizeof(float) / channels);
    const uint32_t cells = EvenPiece(patch.PhaseLength(), std::min(room, 256U), kFractalRows);
    tile.m = trial_.cells_along_n ? channels : cells;
    tile.n = trial_.cells_along_n ? cells : channels;
    tile.k = EvenPiece(trial_.part_channels, DepthFor(tile, shape_.dtype, chip_), kFractalRows);
    // A load takes whole fractals from wherever its tap starts.
    trial_.region_size =
        RoundUp(patch.RegionSize() + (shape_.Taps() > 1 ? kFractalRows - 1 : 0), kFractalRows);
    const int64_t chunks = std::max<int64_t>(CeilDiv<int64_t>(trial_.part_channels, tile.k), 1);
    // These two tests keep the byte counts from overflowing.
    if (static_cast<double>(shape_.Taps()) * static_cast<double>(chunks) > chip_.l1_bytes &&
        trial_.resident_weights)
      return kImpossible;
    const bool deep = chunks * tile.k * trial_.region_size <= chip_.l1_bytes;
    trial_.region_channels = (deep ? chunks : 1) * tile.k;
    if (trial_.L1Bytes() > chip_.l1_bytes) trial_.region_channels = tile.k;
    if (trial_.L1Bytes() > chip_.l1_bytes) return kImpossible;
    const int64_t slices =
        shape_.groups * trial_.parts * CeilDiv<int64_t>(shape_.in_channels, trial_.slice);
    trial_.tiles = slices * patch.patches;
    return Cycles(patch);
  }

  // Of `count` bursts that are `pitch` elements apart.
  double Moving(double count, int64_t elements, int64_t pitch, Dtype dtype, bool load) const {
    const int64_t bytes = elements * SizeOf(dtype);
    if (chip_.is_host) return count * (chip_.costs->burst + static_cast<double>(bytes) / 6);
    const double each = pitch == elements
                            ? static_cast<double>(bytes) / chip_.costs->bytes_per_cycle
                            : BurstCycles(bytes, pitch * SizeOf(dtype), *chip_.costs, load);
    return count * each * chip_.cube_cores / chip_.vector_cores;
  }

  // The cycles that the busiest core takes.
  double Cycles(const PatchPlan& patch) const {
    const auto real = [](int64_t value) { return static_cast<double>(value); };
    const int64_t depth = std::max<int64_t>(trial_.part_channels, 1);
    const int64_t slice = std::min<int64_t>(trial_.slice, shape_.in_channels);
    const double taps = patch.depth_taps * real(shape_.axes[1].taps * shape_.axes[2].taps);
    const double cell_tiles = real(CeilDiv<int64_t>(patch.PhaseLength(), trial_.Cells()));
    const double channel_tiles = real(CeilDiv<int64_t>(slice, trial_.Channels()));
    const double products = cell_tiles * channel_tiles;

    const auto [rows, columns] = patch.present;
    const double region =
        trial_.grad_order == GradOrder::kChannelsLast
            ? Moving(real(rows * columns), depth, shape_.grad.cell[2], shape_.dtype, true)
            : Moving(real(rows * depth), columns, shape_.grad.channel, shape_.dtype, true);
    const bool one_region = patch.regions <= 1 && trial_.region_channels >= depth;
    const double regions =
        one_region ? patch.regions : products * std::min(taps, patch.phases * patch.regions);
    const double tap_weights = Moving(real(slice), depth, shape_.out_channels, shape_.dtype, true);
    const double lines = patch.phases * real(patch.phase_cells[0]);
    const int64_t width = patch.phase_cells[1];
    const double store =
        trial_.cells_along_n
            ? Moving(lines * real(slice * CeilDiv<int64_t>(width, trial_.Cells())),
                     std::min<int64_t>(width, trial_.Cells()), shape_.cells.channel,
                     shape_.result_dtype, false)
            : Moving(lines * real(width) * channel_tiles,
                     std::min<int64_t>(slice, trial_.Channels()),
                     shape_.cells.cell[2] * shape_.axes[2].stride, shape_.result_dtype, false);
    const double memory =
        regions * region + store + (trial_.resident_weights ? 0 : cell_tiles * taps * tap_weights);

    // Elements that pass through L0 for each term, and the multiply-adds.
    const double length =
        RoundUp(patch.PhaseLength(), chip_.is_host && !trial_.cells_along_n ? 1 : kFractalRows);
    const double channels = RoundUp(slice, kFractalRows);
    const double a = taps * real(depth) *
                     (trial_.cells_along_n ? channels * cell_tiles : length * channel_tiles);
    const double b = taps * real(depth) *
                     (trial_.cells_along_n ? length * channel_tiles : channels * cell_tiles);
    const double terms = taps * real(depth) * length * channels;
    const double calls =
        products * (taps * real(CeilDiv<int64_t>(depth, trial_.tile.k)) + patch.phases);
    const double rounds = real(CeilDiv(trial_.tiles, cores_));
    const double kept = trial_.resident_weights ? real(shape_.Taps()) * tap_weights *
                                                      std::ceil(rounds / real(patch.patches))
                                                : 0;
    // A CPU does one thing at a time: nearly two FMAs a cycle while L1's contents fit in its L2,
    // and a transposing pack of each B.
    if (chip_.is_host) {
      const double spill = std::max(0.0, 1 - (256 << 10) / real(trial_.L1Bytes()));
      return rounds * (terms / (1.7 * chip_.costs->lanes) * (1 + 0.2 * spill) + 0.15 * a + 0.4 * b +
                       400 * calls + memory) +
             kept;
    }
    // A chip overlaps the cube, the loads into L0 (A2's B at half the rate), issue and memory.
    const bool wide = shape_.dtype == Dtype::kFloat32;
    const double size = SizeOf(shape_.dtype);
    const double cube = terms / (wide ? (chip_.regbase ? 256 : 1024) : 4096) + 10 * calls;
    const double strips = chip_.regbase ? 2 : 1 + trial_.tile.k * size / kBlockBytes;
    const double loads = (a + (chip_.regbase ? 1 : 2) * b) * size / 256 + 10 * strips * calls;
    const double scalar =
        (80 + 12 * strips) * calls + 12 * (lines * channel_tiles + regions * real(rows));
    // Traffic counts even where it is hidden, and the first region is never hidden.
    return rounds * (std::max({cube, loads, scalar, memory}) + 0.5 * memory) + 1.5 * kept + region;
  }

  const Chip& chip_;
  int64_t cores_;
  Trial trial_{};
  TileSearch<Trial> search_;
  const ConvShape& shape_ = trial_.shape;
};

}  // namespace

int64_t InputGradientParts(const ConvShape& shape) {
  constexpr int64_t kLongestPart = 16384;
  int64_t terms = shape.out_channels;
  int64_t cells = shape.images * shape.groups * shape.in_channels;
  for (const ConvAxis& axis : shape.axes) {
    terms *= std::min(CeilDiv(axis.taps, axis.tap_step), axis.src_size);
    cells *= axis.dst_size;
  }
  const int64_t most = std::min(shape.out_channels, kMostPartialBytes / 4 / cells);
  return std::max<int64_t>(std::min(CeilDiv(terms, kLongestPart), most), 1);
}

bool CubeReadsGradient(const ConvShape& shape, const Chip& chip) {
  constexpr int64_t kLongestPitch = (int64_t{1} << 40) - 1;
  if (GradChannelsLast(shape)) return true;
  if (shape.grad.cell[2] != 1 && shape.axes[2].src_size > 1) return false;
  return IsPointwise(shape) || (chip.regbase && !chip.is_host && shape.grad.channel >= 1 &&
                                shape.grad.channel <= kLongestPitch);
}

bool CubeWritesCells(const ConvShape& shape) {
  const ConvAxis& w = shape.axes[2];
  return CellChannelsLast(shape) || w.dst_size == 1 || (shape.cells.cell[2] == 1 && w.stride == 1);
}

PricedLaunch TileInputGradient(const ConvShape& shape, const Chip& chip, int64_t parts) {
  return InputSearch(shape, chip, parts).Run();
}

double RepackCycles(const Layout& tensor, const ConvShape& shape, const Chip& chip) {
  const auto bytes = static_cast<double>(tensor.PayloadBytes());
  if (chip.is_host)
    return bytes / 3 / static_cast<double>(CoresForProducts(shape, chip.cube_cores, chip));
  return LaunchCycles(chip) + 3.5 * bytes / chip.costs->bytes_per_cycle / chip.vector_cores;
}

Launch TileWeightGradient(const ConvShape& shape, const Chip& chip, int64_t& parts) {
  CubeTile tile{EvenPiece(shape.out_channels, 128, kFractalRows),
                EvenPiece(shape.in_channels, 128, kFractalRows), 0, QueueDepth(chip)};
  tile.k = DepthFor(tile, shape.dtype, chip);

  const int64_t tiles = shape.Taps() * shape.groups * CeilDiv<int64_t>(shape.out_channels, tile.m) *
                        CeilDiv<int64_t>(shape.in_channels, tile.n);
  // Parts keep the cores busy, and each one's chain of additions short.
  constexpr int64_t kLongestPart = 4096;
  const int64_t cores = CoresForProducts(shape, chip.cube_cores, chip);
  const int64_t windows = WindowCount(shape);
  parts = LimitParts(std::max(CeilDiv(windows, kLongestPart),
                              std::min(CeilDiv(2 * cores, tiles), windows / tile.k)),
                     shape);
  return MakeConvLaunch("conv_backprop_filter", ConvWeightTiling{shape, tile, parts, parts * tiles},
                        std::min(cores, parts * tiles), parts * tiles, " tiles, in ", parts,
                        " parts\nproducts of ", tile.m, " x ", tile.n, " x ", tile.k);
}

}  // namespace ascops
