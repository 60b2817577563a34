// Chooses the depthwise kernel's slices and patches.
#include <numeric>

#include "op_host/conv/prices.h"
#include "op_kernel/conv/depthwise_tiling.h"

namespace ascops {
namespace {

class DepthwiseSearch {
 public:
  DepthwiseSearch(const DepthwiseTiling& start, PartLimits parts, const Chip& chip)
      : trial_(start),
        parts_(parts),
        chip_(chip),
        cores_(CoresForProduct(shape_, chip.vector_cores, chip)),
        search_(trial_, [this](const TileSizes& sizes) { return Price(sizes); }) {
    const int64_t units = CeilDiv<int64_t>(shape_.groups, kTransposeRows);
    search_.AddAxis(units, std::min<int64_t>(units, 16));
    for (const ConvAxis& axis : {shape_.axes[1], shape_.axes[2]}) {
      const int64_t strides = CeilDiv(axis.DstSize(shape_.to_cells), axis.Phases(shape_.to_cells));
      search_.AddAxis(strides, strides);
    }
  }

  PricedLaunch Run() {
    const TileSizes& limits = search_.limits();
    for (const int64_t units : {int64_t{1}, std::min<int64_t>(limits[0], 4)}) {
      search_.Grow({units, 1, limits[2]});
      search_.Grow({units, 1, 1});
    }
    if (search_.best_cycles() == kImpossible) return {};
    search_.Refine();
    const DepthwiseTiling& best = search_.best();
    const int64_t slices = CeilDiv<int64_t>(shape_.groups, best.slice);
    const int64_t blocks = std::min(cores_, slices * best.parts);
    const bool forward = !shape_.to_cells && !shape_.for_weights;
    return {
        MakeConvLaunch(forward ? "conv_forward_depthwise" : "conv_backprop_depthwise", best, blocks,
                       "patches of ", best.patch[0], " x ", best.patch[1], ", slices of ",
                       best.slice, " groups\nlocal buffers: ", best.buffers.TotalBytes(), " bytes"),
        search_.best_cycles() / chip_.mhz, shape_.for_weights ? best.parts : 1};
  }

 private:
  // A single group counts as first, unless its rows are strided.
  SliceOrder OrderOf(const ImageStrides& image, int64_t width, int64_t rows,
                     bool whole_rows) const {
    if (shape_.groups > 1 ? image.group == 1 : image.cell[2] != 1 && width > 1)
      return SliceOrder::kChannelsLast;
    return rows == 1 || (whole_rows && image.cell[1] == width) ? SliceOrder::kPlanes
                                                               : SliceOrder::kRows;
  }

  // The sizes count 16 groups, and then whole strides of the cells or single windows.
  double Price(const TileSizes& sizes) {
    const bool to_cells = shape_.to_cells;
    const auto lanes = static_cast<uint32_t>(sizes[0] * kTransposeRows);
    trial_.slice = lanes;
    trial_.patches = shape_.images * shape_.axes[0].DstSize(to_cells);
    int64_t wanted[2];
    int64_t present[2];
    for (size_t i = 0; i < 2; ++i) {
      const ConvAxis& axis = shape_.axes[1 + i];
      trial_.patch[i] = std::min(sizes[1 + i] * axis.Phases(to_cells), axis.DstSize(to_cells));
      trial_.patches *= CeilDiv(axis.DstSize(to_cells), trial_.patch[i]);
      wanted[i] = std::max<int64_t>(axis.Sources(to_cells, {0, trial_.patch[i]}).size(), 1);
      present[i] = std::min(wanted[i], axis.SrcSize(to_cells));
    }
    const double most =
        std::max(Real(wanted[0]) * Real(wanted[1]), Real(trial_.patch[0]) * Real(trial_.patch[1]));
    if (most * lanes > UINT16_MAX) return kImpossible;
    trial_.box_pitch = wanted[1];
    const ConvAxis& w = shape_.axes[2];
    const bool whole_rows = trial_.patch[1] == w.DstSize(to_cells);
    const Range across = w.Sources(to_cells, {0, trial_.patch[1]});
    trial_.src_order =
        OrderOf(shape_.src, w.SrcSize(to_cells), present[0],
                whole_rows && across.begin <= 0 && across.end >= w.SrcSize(to_cells));
    trial_.dst_order = OrderOf(shape_.dst, w.DstSize(to_cells), trial_.patch[0], whole_rows);
    const auto groups = static_cast<uint32_t>(std::min<int64_t>(lanes, shape_.groups));
    const Rectangle box(trial_.src_order, shape_.src, groups, present[0], present[1]);
    const Rectangle patch(trial_.dst_order, shape_.dst, groups, trial_.patch[0], trial_.patch[1]);
    trial_.direct = !shape_.for_weights && !patch.channels_first && shape_.dst_channels == 1 &&
                    shape_.groups % kTransposeRows == 0 && shape_.result_dtype == Dtype::kFloat32;
    if (!SizeBuffers(wanted[0] * wanted[1], box, patch)) return kImpossible;

    const int64_t slices = CeilDiv<int64_t>(shape_.groups, lanes);
    trial_.parts = cores_ / std::gcd(cores_, slices);
    if (shape_.for_weights)
      trial_.parts = std::min(CeilDiv(parts_.least, trial_.parts) * trial_.parts, parts_.most);
    trial_.parts = std::min(trial_.parts, trial_.patches);
    const Core core(chip_, std::min(cores_, slices * trial_.parts));
    const double items = std::ceil(Real(slices * trial_.parts) / core.count());
    const double weights =
        kMoveCycles + 4.0 * trial_.GroupWeights() * lanes / chip_.costs->lanes +
        core.Move(groups, int64_t{4} * trial_.GroupWeights(), 0, !shape_.for_weights);
    const double patches = Real(CeilDiv(trial_.patches, trial_.parts));
    const auto [busy, first] = PatchCycles(core, wanted[0] * wanted[1], box, patch);
    return core.LaunchMicroseconds() * chip_.mhz + items * (weights + patches * busy) + first;
  }

  bool SizeBuffers(int64_t wanted, const Rectangle& box, const Rectangle& patch) {
    const bool for_weights = shape_.for_weights;
    const auto bytes = [&](int64_t pixels, Dtype dtype = Dtype::kFloat32) {
      // A register load may run past the end.
      return static_cast<uint32_t>(
          std::min<int64_t>(pixels * trial_.slice * SizeOf(dtype) + kRepeatBytes, chip_.ub_bytes));
    };
    const int64_t weights = RoundUp(trial_.GroupWeights(), kTransposeRows);
    const int64_t pixels = patch.Pixels();
    const int64_t loaded = std::max<int64_t>(box.Pixels(), for_weights ? pixels : weights);
    trial_.buffers = {QueueDepth(chip_),
                      bytes(loaded, shape_.dtype),
                      bytes(for_weights ? weights : pixels, shape_.result_dtype),
                      bytes(std::max(wanted, loaded)),
                      bytes(std::max(loaded, patch.channels_first ? pixels : 0)),
                      bytes(trial_.direct ? 0 : shape_.dst_channels * pixels),
                      bytes(weights + shape_.dst_channels)};
    return trial_.buffers.TotalBytes() <= chip_.ub_bytes;
  }

  // The scalar work to bring one rectangle in or out, to set up a phase, and to sum a row.
  static constexpr double kMoveCycles = 1200;
  static constexpr double kPhaseCycles = 200;
  static constexpr double kRowCycles = 70;

  // For each patch, and what nothing hides at the start and the end.
  std::pair<double, double> PatchCycles(const Core& core, int64_t wanted, const Rectangle& box,
                                        const Rectangle& patch) const {
    const CoreCosts& costs = *chip_.costs;
    const bool to_cells = shape_.to_cells;
    const bool for_weights = shape_.for_weights;
    const double vectors = trial_.slice / costs.lanes;  // In each pixel.
    const double pass = chip_.is_host ? 1.5 : (chip_.regbase ? 2 : 1);
    const auto convert = [&](const Rectangle& pixels, double passes) {
      const double transposing = pixels.channels_first ? costs.transpose * costs.lanes / 128 : 0;
      const bool casts =
          shape_.dtype != Dtype::kFloat32 && (pixels.channels_first || !chip_.regbase);
      return pixels.Pixels() * vectors * (transposing + pass * (passes + (casts ? 1 : 0)));
    };
    const auto move = [&](const Rectangle& pixels, int64_t size, bool load) {
      const int64_t columns = pixels.shape.Columns();
      const bool planes = pixels.shape.split == 1;
      const int64_t pitch = pixels.strides[planes ? 0 : (pixels.channels_first ? 1 : 2)];
      // Each row is a burst of its own in the UB, unless it is whole blocks.
      const int64_t gap = pitch == columns && columns % kTransposeRows != 0 ? 128 : 0;
      // A CPU works on one stretch of memory where it lies.
      const bool in_place = chip_.is_host && !pixels.channels_first && pitch == columns &&
                            gap == 0 && pixels.strides[1] == pixels.columns * pitch;
      return (in_place ? 0.3 : 1) *
             core.Move(pixels.shape.Rows(), columns * size, pitch * size + gap, load);
    };
    const ConvAxis(&axes)[3] = shape_.axes;
    const double boxes = Real(shape_.src_channels * axes[0].taps) / Real(axes[0].Phases(to_cells));
    const double planes = Real(shape_.dst_channels);
    const double phases = Real(axes[1].Phases(to_cells) * axes[2].Phases(to_cells));
    const double taps = Real(axes[1].taps * axes[2].taps) / phases;  // For each pixel.
    const double pixels = patch.rows * patch.columns;
    const double rows = Real(for_weights ? axes[1].taps : patch.rows * axes[2].Phases(to_cells));
    const double per_row = for_weights ? Real(axes[2].taps) : pixels / rows;
    const double calls = rows * std::ceil((for_weights ? pixels : taps) / kTermsAtOnce);
    const double registers = std::ceil(vectors);
    double summing = registers * pixels * taps * 2 + rows * registers * taps * costs.instruction;
    double scalar = phases * kPhaseCycles + rows * (kRowCycles + registers * taps * 25);
    if (chip_.regbase) {
      // A few sums at once wait for each other on a CPU.
      const double each =
          chip_.is_host ? std::max(0.7, 4 / per_row) : 1 + 1 / std::min(per_row, 8.0);
      summing = registers * (pixels * taps * each + calls * per_row * 2) + calls * 45;
      scalar = phases * kPhaseCycles + calls * kRowCycles * (chip_.is_host ? 0.3 : 2);
    }
    const double vector = boxes * (convert(box, 1) + planes * summing) +
                          planes * convert(patch, trial_.direct ? 0.5 : 1.5);
    scalar = boxes * (kMoveCycles + planes * scalar) + planes * kMoveCycles;
    const double memory =
        boxes * move(box, SizeOf(shape_.dtype), true) +
        planes * move(patch, SizeOf(for_weights ? shape_.dtype : shape_.result_dtype), for_weights);
    if (chip_.is_host) {
      const double spill = std::max(0.0, 1 - costs.cache_bytes / (Real(wanted) * trial_.slice * 8));
      return {vector * (1 + 0.3 * spill) + memory + scalar / 2, 0};
    }
    const double busiest = std::max({vector, memory, scalar});
    const double others = vector + memory + scalar - busiest;
    return {busiest + 0.25 * others, others / 2};
  }

  DepthwiseTiling trial_;
  const ConvShape& shape_ = trial_.shape;
  const PartLimits parts_;
  const Chip& chip_;
  const int64_t cores_;
  TileSearch<DepthwiseTiling> search_;
};

}  // namespace

PricedLaunch TileDepthwise(const ConvShape& shape, PartLimits parts, uint64_t src_bytes,
                           uint64_t dst_bytes, const Chip& chip) {
  const auto usable = [&](const ImageStrides& image, int64_t width) {
    return shape.groups == 1 || image.group == 1 || width == 1 || image.cell[2] == 1;
  };
  const ConvAxis& w = shape.axes[2];
  const int64_t terms = shape.src_channels * shape.Taps();
  // A2 adds each term in memory, which is slow over pixels and inaccurate over many taps.
  if (!usable(shape.src, w.SrcSize(shape.to_cells)) ||
      !usable(shape.dst, w.DstSize(shape.to_cells)) ||
      terms * shape.dst_channels > chip.ub_bytes / kTransposeRows / 4 ||
      (!chip.regbase && (shape.for_weights || terms > kTermsAtOnce)))
    return {};
  DepthwiseTiling start{};
  start.shape = shape;
  start.src_bytes = src_bytes;
  start.result_bytes = shape.for_weights ? 0 : dst_bytes;
  return DepthwiseSearch(start, parts, chip).Run();
}

}  // namespace ascops
