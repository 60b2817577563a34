// Chooses the depthwise kernel's slices and patches.
#include <cmath>
#include <numeric>

#include "op_host/conv/tiles.h"

namespace ascops {
namespace {

// More taps than this would make the vector unit's sums too long to stay accurate, as would a
// weight gradient's patch with a longer side.
constexpr int64_t kMostTaps = 240;
constexpr int64_t kLongestWeightSide = 96;

class DepthwiseSearch {
 public:
  DepthwiseSearch(const ConvShape& shape, const Layout& grads, const Layout& cells,
                  bool for_weights, const Chip& chip)
      : shape_(shape),
        chip_(chip),
        cores_(CoresForProducts(shape, chip.vector_cores, chip)),
        search_(trial_, [this](const TileSizes& sizes) { return Price(sizes); }) {
    trial_.shape = shape;
    trial_.for_weights = for_weights;
    trial_.grad_bytes = grads.SpanBytes();
    if (!for_weights) trial_.dst_bytes = cells.SpanBytes();
    const int64_t units = CeilDiv<int64_t>(shape.groups, kTransposeRows);
    search_.AddAxis(units, std::min<int64_t>(units, 16));
    for (const ConvAxis& axis : {shape.axes[1], shape.axes[2]}) {
      const int64_t longest = kLongestWeightSide * std::min<int64_t>(axis.stride, 64);
      search_.AddAxis(axis.dst_size,
                      for_weights ? std::min(axis.dst_size, longest) : axis.dst_size);
    }
  }

  Launch Run(int64_t& parts) {
    const ConvAxis& w = shape_.axes[2];
    const bool planes = chip_.regbase && !trial_.for_weights &&
                        !HasChannelsLast(shape_.grad, w.src_size) &&
                        !HasChannelsLast(shape_.cells, w.dst_size);
    const TileSizes& limits = search_.limits();
    PatchPlan::ForEachSharing(shape_, [&](uint32_t apart) {
      for (const Method method : {Method{apart}, Method::ByRows(apart), Method::ByPlane(apart)}) {
        if ((method.by_plane && !planes) || (method.by_rows && trial_.for_weights)) continue;
        trial_.method = method;
        const bool whole_rows = search_.Grow({1, 1, limits[2]});
        const bool full_lanes =
            search_.Grow({method.by_plane ? 1 : std::min<int64_t>(limits[0], 4), 1, 1});
        if (!whole_rows && !full_lanes) search_.Grow({1, 1, 1});
      }
    });
    if (search_.best_cycles() == kImpossible) throw NoFit("no patch fits this filter");
    search_.Refine();
    const DepthwiseTiling& best = search_.best();
    parts = best.parts;
    const int64_t slices = CeilDiv<int64_t>(shape_.groups, best.slice);
    return MakeConvLaunch("conv_backprop_depthwise", best, std::min(cores_, slices * parts),
                          slices * best.tiles, " tiles of ", best.patching.cells[0], " x ",
                          best.patching.cells[1], " cells and ", best.slice,
                          " channels\nlocal buffers: ", best.buffers.TotalBytes(), " bytes");
  }

 private:
  struct Method {
    uint32_t apart;
    bool by_plane = false;
    bool by_rows = false;

    static Method ByRows(uint32_t apart) { return {apart, /*by_plane=*/false, /*by_rows=*/true}; }
    static Method ByPlane(uint32_t apart) { return {apart, /*by_plane=*/true}; }
  };
  struct Trial : DepthwiseTiling {
    Method method;
  };

  // A single channel counts as first, unless its rows are strided.
  bool HasChannelsLast(const ImageStrides& image, int64_t columns) const {
    if (shape_.groups > 1) return image.channel == 1;
    return image.cell[2] != 1 && columns > 1;
  }

  double Price(const TileSizes& sizes) {
    if (trial_.method.by_plane && sizes[0] > 1) return kImpossible;
    const PatchPlan patch(shape_, sizes[1], sizes[2], trial_.method.apart);
    const int64_t* cells = patch.patching.cells;
    const auto lanes =
        static_cast<uint32_t>(trial_.method.by_plane ? 1 : sizes[0] * kTransposeRows);
    if (!patch.Fits() || std::max(patch.RegionSize(), cells[0] * cells[1]) * lanes > UINT16_MAX) {
      return kImpossible;
    }
    trial_.patching = patch.patching;
    trial_.slice = lanes;
    trial_.tiles = patch.patches;
    const auto order = [&](const ImageStrides& image, int64_t columns, int64_t rows,
                           int64_t width) {
      if (HasChannelsLast(image, columns)) return SliceOrder::kChannelsLast;
      return rows == 1 || image.cell[1] == width ? SliceOrder::kPlanes : SliceOrder::kRows;
    };
    const ConvAxis& w = shape_.axes[2];
    trial_.grad_order =
        order(shape_.grad, w.src_size, patch.present[0], patch.whole_rows ? w.src_size : -1);
    trial_.cell_order =
        order(shape_.cells, w.dst_size, cells[0], cells[1] >= w.dst_size ? w.dst_size : -1);
    const auto channels = static_cast<uint32_t>(std::min<int64_t>(lanes, shape_.groups));
    const Rectangle windows(trial_.grad_order, shape_.grad, channels, patch.present[0],
                            patch.present[1]);
    const Rectangle tile(trial_.cell_order, shape_.cells, channels, cells[0], cells[1]);
    const auto covers = [](const ConvAxis& axis) {
      return axis.tap_step == axis.stride && axis.taps >= axis.stride;
    };
    trial_.one_pass = trial_.method.apart == 0 && shape_.axes[0].taps <= shape_.axes[0].tap_step &&
                      covers(shape_.axes[1]) && covers(w);
    if (!trial_.one_pass && trial_.method.by_rows) return kImpossible;
    trial_.by_rows = trial_.method.by_rows;
    trial_.direct = trial_.one_pass && !trial_.for_weights && !tile.NeedsTranspose(trial_.slice) &&
                    (lanes == 1 || shape_.groups % kTransposeRows == 0) &&
                    ((chip_.regbase && !trial_.by_rows) || shape_.result_dtype == Dtype::kFloat32);
    if (!SizeBuffers(patch, windows, tile)) return kImpossible;

    const int64_t slices = CeilDiv<int64_t>(shape_.groups, lanes);
    trial_.parts = std::min(trial_.tiles, cores_ / std::gcd(cores_, slices));
    if (trial_.for_weights)
      trial_.parts = LimitParts(std::max(trial_.parts, trial_.tiles / 32), shape_);
    const int64_t items = CeilDiv(slices * trial_.parts, cores_);
    const TileCycles cycles = PricePatch(patch, windows, tile);
    return TotalCycles(cycles, items * CeilDiv(trial_.tiles, trial_.parts), 1, chip_) +
           static_cast<double>(items) * chip_.costs->chunk;
  }

  bool SizeBuffers(const PatchPlan& patch, const Rectangle& windows, const Rectangle& tile) {
    const bool for_weights = trial_.for_weights;
    const auto bytes = [&](std::initializer_list<int64_t> cells, Dtype dtype = Dtype::kFloat32) {
      // A sum may run on to the end of its period, and a register load beyond that.
      return RoundUp(std::max(cells) * trial_.slice * SizeOf(dtype), kBlockBytes) +
             2 * kRepeatBytes;
    };
    const int64_t taps = RoundUp(shape_.Taps(), kTransposeRows);
    const int64_t loaded = std::max<int64_t>(windows.Cells(), for_weights ? tile.Cells() : taps);
    const uint32_t period = for_weights ? trial_.slice : std::max(trial_.slice, kRepeatFloats);
    trial_.buffers = {
        QueueDepth(chip_),
        bytes({loaded}, shape_.dtype),
        bytes({for_weights ? taps : tile.Cells()}, shape_.result_dtype),
        bytes({patch.RegionSize(), loaded, tile.NeedsTranspose(trial_.slice) ? tile.Cells() : 0}),
        bytes({loaded, for_weights ? 1 + patch.phase_cells[1] : 0,
               for_weights || trial_.by_rows ? 0 : patch.PhaseLength()}),
        bytes({trial_.direct ? 0 : tile.Cells()}),
        static_cast<uint32_t>(shape_.Taps() * period * sizeof(float) + kRepeatBytes)};
    return trial_.buffers.TotalBytes() <= chip_.ub_bytes;
  }

  TileCycles PricePatch(const PatchPlan& patch, const Rectangle& windows,
                        const Rectangle& tile) const {
    const CoreCosts& costs = *chip_.costs;
    const uint32_t lanes = trial_.slice;
    const auto pass = [&](uint32_t run, int64_t rows = 1, int64_t columns = 1) {
      RowSum sum = RowSum::Flat(run);
      sum.loops[1] = {static_cast<uint32_t>(rows), 0, 0};
      sum.loops[2] = {static_cast<uint32_t>(columns), 0, 0};
      return SumCycles(sum, chip_, false);
    };
    const auto convert = [&](const Rectangle& cells) {
      const TileShape matrix = {{lanes, cells.Cells()}, 2, 1, 1, false};
      const bool casts =
          shape_.dtype != Dtype::kFloat32 && (cells.NeedsTranspose(trial_.slice) || !chip_.regbase);
      return (casts ? pass(cells.Cells() * lanes) : 0) +
             (cells.NeedsTranspose(trial_.slice) ? TransposeCycles(matrix, costs) : 0);
    };
    const double taps =
        patch.depth_taps * static_cast<double>(shape_.axes[1].taps * shape_.axes[2].taps);
    const auto [rows, columns] = patch.phase_cells;
    const double product = chip_.regbase ? costs.load : 2;
    double vector =
        convert(tile) + patch.regions * (convert(windows) + pass(patch.RegionSize() * lanes) / 2 +
                                         pass(windows.columns * lanes, windows.rows));
    const uint32_t period =
        trial_.for_weights || trial_.by_rows ? lanes : DepthwiseTiling::Period(lanes);
    const double vectors = std::ceil(period / costs.lanes);
    if (trial_.for_weights) {
      const double calls = 3 + (chip_.regbase ? 2 : vectors * static_cast<double>(rows));
      vector += pass(tile.Cells() * lanes) +
                taps * (calls * costs.instruction +
                        2 * product * vectors * static_cast<double>((rows + 1) * columns));
    } else {
      const double sums = std::min(taps, patch.phases * patch.regions);
      const auto repeats = static_cast<double>(
          trial_.by_rows ? rows * columns : CeilDiv<int64_t>(patch.PhaseLength() * lanes, period));
      const auto calls = static_cast<double>(trial_.by_rows ? rows : 1);
      const double place =
          shape_.axes[2].stride == 1 ? pass(columns * lanes, rows) : pass(lanes, rows, columns);
      vector += vectors * repeats * (1.25 * product * taps + sums * costs.store) +
                (trial_.by_rows ? 0 : sums * place) +
                calls * costs.instruction * (chip_.regbase ? 2 * sums : vectors * taps);
      if (!trial_.direct && !tile.NeedsTranspose(trial_.slice))
        vector += pass(tile.Cells() * lanes);
    }
    const uint32_t size = SizeOf(shape_.dtype);
    const double memory =
        patch.regions * PriceCopy(windows.shape, windows.strides, size, chip_, true).cycles +
        PriceCopy(tile.shape, tile.strides, size, chip_, trial_.for_weights, trial_.direct).cycles;
    return {vector, memory, std::max(patch.regions, 1.0),
            static_cast<double>(trial_.buffers.TotalBytes()) / 2};
  }

  const ConvShape& shape_;
  const Chip& chip_;
  int64_t cores_;
  Trial trial_{};
  TileSearch<Trial> search_;
};

}  // namespace

bool IsDepthwise(const ConvShape& shape) {
  return shape.in_channels == 1 && shape.out_channels == 1 && shape.Taps() <= kMostTaps;
}

Launch TileDepthwise(const ConvShape& shape, const Layout& grads, const Layout& cells,
                     bool for_weights, const Chip& chip, int64_t& parts) {
  return DepthwiseSearch(shape, grads, cells, for_weights, chip).Run(parts);
}

}  // namespace ascops
