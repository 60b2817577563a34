// Cuts a product into jobs for the cube: tries patches, slices and chunks, and keeps the cheapest.
#include <array>
#include <numeric>

#include "op_host/conv/prices.h"
#include "op_kernel/conv/cube_tiling.h"

namespace ascops {
namespace {

// The widest fields of LoadData 3D.
constexpr int64_t kMostStride = 63;
constexpr int64_t kMostTaps = 255;      // And dilation and padding.
constexpr int64_t kLongestSide = 1024;  // Of a product.

int64_t Fractals(int64_t count) { return CeilDiv<int64_t>(count, kFractalRows); }
int64_t WholeFractals(int64_t count) { return Fractals(count) * kFractalRows; }

// The even pieces of `length` for each limit, from the largest, without repeats.
Sizes Pieces(int64_t length, std::initializer_list<int64_t> limits, int64_t unit) {
  Sizes pieces;
  for (const int64_t limit : limits) {
    const int64_t piece = EvenPiece(length, limit, unit);
    if (pieces.empty() || piece != pieces.back()) pieces.push_back(piece);
  }
  return pieces;
}

// Drops the axes of one position and joins those without a filter, the images among them. What is
// left moves inwards, where a patch can cover it.
ConvShape Squeezed(ConvShape shape) {
  struct Axis {
    ConvAxis conv;
    int64_t src, dst, tap;
  };
  const auto pointwise = [](int64_t size) { return ConvAxis{size, size, 1, 0, 1, 1, 1, 1}; };
  const auto copies = [](const ConvAxis& axis) {
    return axis.taps == 1 && axis.pad_front == 0 && axis.stride == 1 && axis.windows == axis.cells;
  };
  std::vector<Axis> kept;  // From the innermost.
  for (int i = 2; i >= -1; --i) {
    const Axis axis =
        i < 0 ? Axis{pointwise(shape.images), shape.src.image, shape.dst.image, 0}
              : Axis{shape.axes[i], shape.src.cell[i], shape.dst.cell[i], shape.weights.tap[i]};
    if (copies(axis.conv) && axis.conv.cells == 1) continue;
    Axis* inner = kept.empty() ? nullptr : &kept.back();
    if (inner != nullptr && copies(axis.conv) && copies(inner->conv) &&
        axis.src == inner->conv.cells * inner->src && axis.dst == inner->conv.cells * inner->dst) {
      inner->conv = pointwise(inner->conv.cells * axis.conv.cells);
    } else {
      kept.push_back(axis);
    }
  }
  kept.resize(4, {pointwise(1), 1, 1, 0});
  shape.images = kept[3].conv.cells;
  for (size_t i = 0; i < 3; ++i) {
    const Axis& axis = kept[2 - i];
    shape.axes[i] = axis.conv;
    shape.src.cell[i] = axis.src;
    shape.dst.cell[i] = axis.dst;
    shape.weights.tap[i] = axis.tap;
  }
  return shape;
}

CubeTiling Untiled(const ConvShape& shape) {
  CubeTiling tiling{};
  ConvShape& own = tiling.shape = Squeezed(shape);
  // The stride of a lone channel is free. That of the weights says which way they lie in L1.
  if (!shape.for_weights && shape.src_channels == 1)
    own.weights.src_channel = shape.weights.dst_channel == 1 ? shape.dst_channels + 1 : 1;
  if (shape.src_channels == 1) own.src.channel = 1;
  if (shape.dst_channels == 1) own.dst.channel = 1;
  return tiling;
}

// An axis, over all its phases.
struct Side {
  Side(const ConvAxis& axis, bool to_cells)
      : slide(axis.SlideOf(to_cells, 0)),
        phases(axis.Phases(to_cells)),
        taps(to_cells ? CeilDiv(axis.taps, axis.tap_step) : axis.taps) {
    const Range wanted = axis.Sources(to_cells, {0, axis.DstSize(to_cells)});
    padding = std::max({int64_t{0}, -wanted.begin, wanted.end - slide.src_size});
    if (to_cells) busy = Real(std::min(axis.taps, axis.tap_step)) / Real(axis.stride);
    mean_taps = Real(axis.taps) / Real(to_cells ? axis.stride : 1);
  }

  // Of the jobs. With one tap to a chunk, the others read only padding, and are skipped.
  double ShareInImage(const Cut& cut) const {
    if (cut.taps > 1 || slide.taps < 2 || padding < cut.patch * slide.stride) return 1;
    const double outside = Real(padding / slide.stride - cut.patch + 1) / Real(slide.count);
    return 1 - std::min(outside, 1.0) * (0.5 + 0.5 / Real(slide.taps));
  }

  Slide slide;  // Of the longest phase.
  int64_t phases;
  int64_t taps;     // The most that a phase has.
  int64_t padding;  // The most that is read at either end.
  double busy = 1;  // The share of the phases that have a tap.
  double mean_taps;
};

// The cycles of one tile on each pipe.
struct Work {
  double cube = 0;
  double loads = 0;  // Into L0.
  double scalar = 0;
  double fetches = 0;  // From GM.
  double stores = 0;
};

class CubeSearch {
 public:
  CubeSearch(const ConvShape& shape, PartLimits parts, const Chip& chip, bool alone)
      : trial_(Untiled(shape)),
        sides_{Side(shape_.axes[0], shape.to_cells), Side(shape_.axes[1], shape.to_cells),
               Side(shape_.axes[2], shape.to_cells)},
        parts_(parts),
        chip_(chip),
        cores_(CoresForProduct(shape, chip.cube_cores, chip)),
        alone_(alone),
        size_(SizeOf(shape.dtype)),
        strip_(kBlockBytes / size_) {
    trial_.tile.operand_buffers = QueueDepth(chip);
    slices_ = Pieces(shape.dst_channels, {2048, 1024, 512, 384, 256, 192, 128, 96, 64, 48, 32, 16},
                     kFractalRows);
    chunks_ =
        Pieces(shape.src_channels, {4096, 1024, 512, 256, 128, 64, 48, 32, 16, strip_}, strip_);
  }

  PricedLaunch Run() {
    int fitting = 0;
    for (const auto& [rows, columns] : TapChunks()) {
      // Smaller chunks only read the image more often, unless they simplify the box.
      if (!shape_.for_weights && fitting >= 2 && rows * columns > 1) continue;
      fits_ = false;
      for (const auto& patch : Patches()) {
        if (CutAxes(patch, rows, columns) && ChooseOrders()) TryChannels();
      }
      fitting += fits_ ? 1 : 0;
    }
    if (best_us_ == kImpossible) return {};
    const CubeTiling& best = best_;
    const char* kernel = shape_.for_weights
                             ? "conv_backprop_filter"
                             : (shape_.to_cells ? "conv_backprop_input" : "conv_forward");
    return {
        MakeConvLaunch(kernel, best, best_blocks_, "patches of ", best.cuts[0].patch, " x ",
                       best.cuts[1].patch, " x ", best.cuts[2].patch, ", slices of ", best.slice,
                       " channels, chunks of ", best.chunk_channels, " channels and ",
                       best.cuts[1].taps, " x ", best.cuts[2].taps, " taps, parts: ", best.parts,
                       "\nproducts of ", best.tile.m, " x ", best.tile.n, " x ", best.tile.k,
                       shape_.hf32 ? " in HF32" : "", "\nL1: ", best.L1Bytes(), " bytes",
                       best.kept_bytes > 0 ? ", with the weights" : ""),
        best_us_ - (shape_.for_weights ? PartsMicroseconds(shape_, best.parts, chip_) : 0),
        best.parts};
  }

 private:
  // Along H and W.
  std::vector<std::array<int64_t, 2>> TapChunks() const {
    std::vector<std::array<int64_t, 2>> chunks;
    for (int64_t most = shape_.for_weights ? 128 : 1024; most > 0; most /= 2) {
      const int64_t columns = EvenPiece(sides_[2].taps, std::min(most, kMostTaps));
      const std::array<int64_t, 2> chunk = {
          EvenPiece(sides_[1].taps, std::min(most / columns, kMostTaps)), columns};
      if (chunks.empty() || chunk != chunks.back()) chunks.push_back(chunk);
    }
    return chunks;
  }

  // Long ones, and for a filter with some height, squarer ones.
  const std::vector<std::array<int64_t, 3>>& Patches() {
    if (!patches_.empty()) return patches_;
    const int64_t height = sides_[1].slide.count;
    const int64_t width = sides_[2].slide.count;
    for (const int64_t pixels :
         {4096, 2048, 1024, 768, 512, 384, 256, 192, 128, 96, 64, 32, 16, 1}) {
      for (const int64_t most : {pixels, int64_t{64}, int64_t{32}}) {
        if (most > pixels || (most < pixels && (sides_[1].taps == 1 || most >= width))) continue;
        const int64_t columns =
            most >= width ? width : EvenPiece(width, most, most > 1 ? kFractalRows : 1);
        const int64_t rows = EvenPiece(height, pixels / columns);
        const int64_t gap = (sides_[1].taps - 1) / 2;
        const int64_t stacked =
            rows == height && columns == width ? (rows + gap) * columns : pixels;
        patches_.push_back({EvenPiece(sides_[0].slide.count, pixels / stacked), rows, columns});
      }
    }
    std::sort(patches_.begin(), patches_.end());
    patches_.erase(std::unique(patches_.begin(), patches_.end()), patches_.end());
    return patches_;
  }

  // Returns false if LoadData 3D cannot read the box.
  bool CutAxes(const std::array<int64_t, 3>& patch, int64_t tap_rows, int64_t tap_columns) {
    const int64_t taps[3] = {1, tap_rows, tap_columns};
    for (size_t i = 0; i < 3; ++i) {
      const Slide& slide = sides_[i].slide;
      const int64_t stride = patch[i] > 1 ? slide.stride : 0;
      const int64_t dilation = taps[i] > 1 ? slide.dilation : 0;
      const int64_t step = std::max<int64_t>(std::gcd(stride, dilation), 1);
      if (stride / step > kMostStride || dilation / step > kMostTaps) return false;
      trial_.cuts[i] = {static_cast<int32_t>(patch[i]), static_cast<int32_t>(taps[i]),
                        static_cast<int32_t>(std::max<int64_t>(stride / step, 1)),
                        static_cast<int32_t>(std::max<int64_t>(dilation / step, 1)), step};
      lengths_[i] = trial_.cuts[i].BoxLength(patch[i], taps[i]);
      present_[i] = std::min(lengths_[i], CeilDiv(slide.src_size, step));
    }
    const Cut(&cuts)[3] = trial_.cuts;
    if (CeilDiv(sides_[2].padding, cuts[2].step) > kMostTaps && lengths_[2] > kMostTaps + 1)
      return false;
    int64_t plane = lengths_[1];
    const Slide& down = sides_[1].slide;
    if (sides_[1].phases == 1 && taps[1] == down.taps && patch[1] == down.count) {
      // The zeros below one plane can be those above the next.
      const int64_t below = down.Source(down.count - 1, down.taps - 1) + 1 - down.src_size;
      plane -= std::max<int64_t>(std::min(-down.src_first, below), 0) / cuts[1].step;
    }
    trial_.plane_rows = patch[0] > 1
                            ? std::max<int64_t>(CeilDiv<int64_t>(plane, cuts[1].stride), patch[1])
                            : patch[1];
    box_pixels_ = ((patch[0] - 1) * trial_.plane_rows * cuts[1].stride + lengths_[1]) * present_[2];
    pixels_ = ((patch[0] - 1) * trial_.plane_rows + patch[1]) * patch[2];
    trial_.im2col = tap_rows * tap_columns > 1 || sides_[2].padding > 0;
    return std::max(box_pixels_, pixels_) <= kMostNzRows;
  }

  // Returns false if an image cannot be used as it lies.
  bool ChooseOrders() {
    const Cut(&cuts)[3] = trial_.cuts;
    const int64_t width = sides_[2].slide.count;
    const auto choose = [&](const ImageStrides& image, bool plain, int64_t row_step,
                            int64_t column_step, bool read, ImageOrder& order) {
      order = ImageOrder::kChannelsLast;
      if (image.channel == 1) return true;
      if (image.cell[2] != 1 || column_step != 1) return false;
      order = ImageOrder::kChannelRows;
      const bool whole_rows = cuts[2].patch == width && sides_[2].phases == 1;
      const bool one_run = cuts[1].patch == 1 || (whole_rows && row_step * image.cell[1] == width);
      if (plain && cuts[0].patch == 1 && one_run) return true;
      order = ImageOrder::kTransposedByCopy;
      return read && chip_.regbase && !chip_.is_host && image.channel >= 1 &&
             image.channel < int64_t{1} << 40;
    };
    return choose(shape_.src, !trial_.im2col && sides_[1].padding == 0, cuts[1].step, cuts[2].step,
                  true, trial_.src_order) &&
           choose(shape_.dst, shape_.for_weights || !trial_.im2col, sides_[1].slide.dst_step,
                  sides_[2].slide.dst_step, shape_.for_weights, trial_.dst_order);
  }

  void TryChannels() {
    patch_count_ = shape_.images;
    tap_chunks_ = 1;
    for (size_t i = 0; i < 3; ++i) {
      patch_count_ *= CeilDiv<int64_t>(sides_[i].slide.count, trial_.cuts[i].patch);
      tap_chunks_ *= CeilDiv<int64_t>(sides_[i].taps, trial_.cuts[i].taps);
    }
    const int64_t taps = int64_t{trial_.cuts[1].taps} * trial_.cuts[2].taps;
    for (const int64_t channels : chunks_) {
      trial_.chunk_channels = channels;
      terms_ = taps * channels;
      chunk_count_ = tap_chunks_ * CeilDiv(shape_.src_channels, channels);
      const int64_t box_bytes = ImageBytes(box_pixels_, channels);
      if (2 * box_bytes > chip_.l1_bytes || terms_ > kMostNzRows) continue;
      trial_.box_bytes = box_bytes;
      for (const int64_t slice : slices_) {
        trial_.slice = slice;
        if (shape_.for_weights) {
          TryWeightTile();
        } else {
          for (const bool keep : {true, false}) TryImageTile(keep, taps);
        }
      }
    }
  }

  int64_t ImageBytes(int64_t pixels, int64_t channels) const {
    return WholeFractals(pixels) * WholeFractals(channels) * size_;
  }

  // Returns false if the product or the buffers do not fit.
  bool SetProduct(int64_t m, int64_t n, int64_t terms) {
    CubeTile& tile = trial_.tile;
    if (std::max(m, n) > kLongestSide || m * n * 4 > chip_.l0c_bytes) return false;
    tile.m = m;
    tile.n = n;
    tile.sum_buffers = !chip_.is_host && 2 * tile.SumBytes() <= chip_.l0c_bytes ? 2 : 1;
    // A CPU reads a plain matrix again for every 16 columns, so it must stay in the cache.
    const int64_t bytes = chip_.l0_bytes / (chip_.is_host && !trial_.im2col ? 4 : 1);
    const int64_t room = bytes / tile.operand_buffers / size_ / std::max(m, n);
    const int64_t most = std::min<int64_t>(room, chip_.is_host ? 256 : 512);
    if (most < kFractalRows) return false;
    tile.k = EvenPiece(terms, most / kFractalRows * kFractalRows, kFractalRows);
    return trial_.L1Bytes() <= chip_.l1_bytes;
  }

  void TryImageTile(bool keep, int64_t taps) {
    trial_.parts = parts_.least;
    const int64_t jobs = CeilDiv(chunk_count_, trial_.parts);
    int64_t channels = trial_.slice;
    int64_t pixels = WholeFractals(pixels_);
    if (keep && jobs == 1) {  // Then a tile can have several products.
      channels = EvenPiece(channels, pixels > 64 ? 128 : 256, kFractalRows);
      const int64_t room = chip_.l0c_bytes / trial_.tile.operand_buffers / 4 / channels;
      pixels = EvenPiece(pixels, std::min<int64_t>(room, 512) / kFractalRows * kFractalRows,
                         kFractalRows);
    }
    const int64_t blocks = CeilDiv<int64_t>(trial_.slice, channels);
    const int64_t block_bytes = WholeFractals(terms_) * channels * size_;
    if (taps * channels > kMostNzRows ||
        Real(block_bytes) * Real(keep ? blocks * jobs : 2) > chip_.l1_bytes)
      return;
    trial_.block_bytes = block_bytes;
    const int64_t bytes = trial_.BiasBytes() + block_bytes * (keep ? blocks * jobs : 1);
    trial_.kept_bytes = keep ? bytes : 0;
    trial_.second_bytes = keep ? 0 : bytes;
    const bool swap = trial_.PixelsAlongN();
    if (!SetProduct(swap ? channels : pixels, swap ? pixels : channels, terms_)) return;

    const double phases = Real(sides_[0].phases) * Real(sides_[1].phases * sides_[2].phases);
    const int64_t slices =
        shape_.groups * trial_.parts * CeilDiv<int64_t>(shape_.dst_channels, trial_.slice);
    const int64_t tiles = slices * patch_count_;
    const Core core = CoreFor(Real(tiles) * phases);
    // An average tile has `boxes` jobs with work in them, which add up to `full` whole chunks.
    double boxes = Real(CeilDiv<int64_t>(shape_.src_channels, trial_.chunk_channels));
    double full = Real(CeilDiv(shape_.src_channels, strip_) * strip_) / Real(terms_ * trial_.parts);
    for (size_t i = 0; i < 3; ++i) {
      const Side& side = sides_[i];
      boxes *= std::max(side.busy, side.mean_taps / trial_.cuts[i].taps);
      full *= side.mean_taps;
      const double met = side.ShareInImage(trial_.cuts[i]);
      boxes *= met;
      full *= met;
    }
    boxes /= Real(trial_.parts);
    const double pixel_blocks = Real(CeilDiv(pixels_, pixels));
    const double pixel_fractals = Real(Fractals(pixels_));
    const double channel_fractals = Real(Fractals(trial_.slice));
    const double terms = full * Real(terms_);
    const double products = pixel_blocks * Real(blocks);
    const double steps = products * (std::max(terms / trial_.tile.k, boxes) +
                                     (shape_.has_bias || boxes < 1 ? 1 : 0));
    const double used = chip_.is_host ? UsedShare(channel_fractals) : 1;
    Work work = Multiplying(pixel_fractals * channel_fractals, used * terms, steps);
    const double image_loads = pixel_fractals * Real(blocks);
    const double weight_loads = channel_fractals * pixel_blocks;
    work.loads += terms / Real(strip_) *
                  (swap ? weight_loads * LeftLoad(false) + image_loads * RightLoad()
                        : image_loads * LeftLoad(trial_.im2col) + weight_loads * RightLoad());

    const WeightStrides& strides = shape_.weights;
    const int64_t sources = std::min<int64_t>(trial_.chunk_channels, shape_.src_channels);
    const int64_t slice = std::min<int64_t>(trial_.slice, shape_.dst_channels);
    const bool transposed = strides.src_channel != 1;
    const double weights =
        full * Real(taps) *
        (transposed ? core.Move(Real(sources * blocks), std::min(channels, slice) * size_,
                                strides.src_channel * size_, true)
                    : core.Move(Real(slice), sources * size_, strides.dst_channel * size_, true));
    const bool by_strip = transposed && taps > 1 && strides.src_channel * strip_ > kMostNdPitch;
    const double weight_copies = Real(by_strip ? terms_ / strip_ : taps);
    const double copies = BoxCopies() + (keep ? 0 : weight_copies);
    work.fetches = boxes * FetchBox(core) + (keep ? 0 : weights);

    const Cut(&cuts)[3] = trial_.cuts;
    const int64_t result_size = SizeOf(shape_.result_dtype);
    const int64_t stored = int64_t{cuts[0].patch} * cuts[1].patch * cuts[2].patch;
    const int64_t column_step = sides_[2].slide.dst_step * shape_.dst.cell[2];
    work.stores =
        swap ? core.Move(Real(slice) * pixel_blocks, std::min(stored, pixels) * result_size,
                         shape_.dst.channel * result_size, false)
             : core.Move(Real(stored * blocks), std::min(channels, slice) * result_size,
                         column_step * result_size, false);
    const bool adjoin =
        sides_[1].slide.dst_step * shape_.dst.cell[1] == cuts[2].patch * column_step;
    const double stores =
        Real(blocks) * (pixel_blocks - 1 + cuts[0].patch * (adjoin ? 1.0 : cuts[1].patch));
    work.scalar += kJobCycles * std::max(boxes, 1.0) + kCopyCycles * (boxes * copies + stores) +
                   kProductCycles * products;

    const double rounds = std::ceil(Real(tiles) * phases / core.count());
    const double reloads = std::min(
        rounds, phases * std::min(Real(slices), std::ceil(Real(slices) / core.count()) + 0.5));
    const double kept =
        kJobCycles + std::max(weights, kCopyCycles * boxes * Real(blocks) * weight_copies);
    Keep(core, tiles * static_cast<int64_t>(std::min(phases, 1e3)),
         rounds * TileCycles(work, copies, stores / products) + (keep ? reloads * kept : 0) +
             Ends(work, std::max(boxes, 1.0), products),
         0);
  }

  void TryWeightTile() {
    const int64_t second_bytes = ImageBytes(pixels_, trial_.slice);
    if (second_bytes > chip_.l1_bytes) return;
    trial_.second_bytes = second_bytes;
    if (!SetProduct(WholeFractals(terms_), trial_.slice, pixels_)) return;
    const int64_t whole =
        shape_.groups * CeilDiv<int64_t>(shape_.dst_channels, trial_.slice) * chunk_count_;
    // The parts that accuracy needs, and as many more as the cores would idle for.
    const int64_t at_once = AtOnce(cores_, chip_);
    const int64_t rounds = CeilDiv(whole * parts_.least, at_once);
    int64_t tried = 0;
    for (const int64_t wanted : {parts_.least, rounds * at_once / whole, 3 * at_once / whole}) {
      const int64_t parts = std::min({wanted, parts_.most, patch_count_});
      if (parts > tried) PriceWeightTile(whole, tried = parts);
    }
  }

  void PriceWeightTile(int64_t whole, int64_t parts) {
    const int64_t patches = CeilDiv(patch_count_, parts);
    trial_.parts = CeilDiv(patch_count_, patches);
    const int64_t tiles = whole * trial_.parts;
    const Core core = CoreFor(Real(tiles));
    const double jobs = Real(patches);
    const double rows = Real(Fractals(terms_));
    const double columns = Real(Fractals(trial_.slice));
    const bool few = chip_.is_host && !trial_.im2col && shape_.src_channels < kFractalRows;
    // A CPU skips the rows that only fill strips up, at a price for picking out the others.
    const double picked = Real(terms_ / trial_.chunk_channels * shape_.src_channels + 2) /
                          kFractalRows * (1 + 1.5 / columns);
    const double used = few ? Real(shape_.src_channels + 2) / kFractalRows
                        : chip_.is_host && 3 * shape_.src_channels <= 2 * strip_
                            ? std::min(picked, rows)
                            : rows;
    const double terms = jobs * Real(chip_.is_host ? pixels_ : WholeFractals(pixels_));
    Work work =
        Multiplying(used * columns, terms, jobs * Real(CeilDiv<int64_t>(pixels_, trial_.tile.k)));
    work.loads += terms / Real(strip_) * (rows * LeftLoad(trial_.im2col) + columns * RightLoad());
    const Cut(&cuts)[3] = trial_.cuts;
    const int64_t patch[3] = {cuts[0].patch, cuts[1].patch, cuts[2].patch};
    const int64_t slice = std::min<int64_t>(trial_.slice, shape_.dst_channels);
    work.fetches =
        jobs * (FetchBox(core) + Fetch(core, shape_.dst, trial_.dst_order, patch, 1, 1, slice));
    const int64_t result_size = SizeOf(shape_.result_dtype);
    work.stores = core.Move(Real(terms_), slice * result_size,
                            shape_.weights.src_channel * result_size, false);
    const double copies = BoxCopies() + Real(2 * patch[0] - 1);
    const double stores = terms_ == trial_.chunk_channels ? 1 : Real(terms_ / strip_);
    work.scalar += jobs * (kJobCycles + kCopyCycles * copies) + kCopyCycles * stores;
    const double rounds = std::ceil(Real(tiles) / core.count());
    Keep(core, tiles, rounds * TileCycles(work, copies, stores) + Ends(work, jobs, 1),
         PartsMicroseconds(shape_, trial_.parts, chip_));
  }

  // ---- Prices, in cycles ----

  // Scalar work: for each job, product, copy or Fixpipe, and step along k.
  static constexpr double kJobCycles = 900;
  static constexpr double kProductCycles = 200;
  static constexpr double kCopyCycles = 90;
  static constexpr double kStepCycles = 150;

  Core CoreFor(double tiles) const {
    return {chip_, alone_ ? static_cast<int64_t>(std::min(Real(cores_), tiles)) : cores_};
  }

  // A CPU skips the terms that only fill a strip up, and with few channels most of a fractal.
  double UsedShare(double channel_fractals) const {
    const int64_t channels = std::min<int64_t>(trial_.slice, shape_.dst_channels);
    if (trial_.PixelsAlongN()) return Real(channels + 2) / kFractalRows / channel_fractals;
    if (channels <= 4 && trial_.src_order != ImageOrder::kChannelRows)
      return Real(1 + channels) / 8;
    return Real(shape_.src_channels + 1) / Real(CeilDiv(shape_.src_channels, strip_) * strip_ + 1);
  }

  // `squares` counts 16 x 16 sums.
  Work Multiplying(double squares, double terms, double steps) const {
    if (chip_.is_host) {
      constexpr double kVectorsPerCycle = 1.7;
      const double each = kFractalRows * kFractalRows / chip_.costs->lanes / kVectorsPerCycle;
      // Each step reads and writes the sums.
      return {squares * terms * each + steps * trial_.tile.m * trial_.tile.n / 12, 0,
              steps * kStepCycles};
    }
    int64_t depth = kFractalRows;
    if (shape_.dtype == Dtype::kFloat32) {
      depth = shape_.hf32 ? hardware::kHf32DepthPerCycle
                          : hardware::Of(chip_.regbase).float_depth_per_cycle;
    }
    return {squares * terms / Real(depth) + 10 * steps, 20 * steps, steps * kStepCycles};
  }

  // For each fractal. Im2col is slower at a stride, and where a fractal spans rows of the patch.
  double LeftLoad(bool im2col) const {
    if (chip_.is_host) {  // It copies an image once for all the taps.
      const Cut(&cuts)[3] = trial_.cuts;
      const double padded =
          Real(box_pixels_) * Real(lengths_[2]) / Real(std::max<int64_t>(present_[2], 1));
      const double image = padded / Real(pixels_ * cuts[1].taps * cuts[2].taps);
      return im2col ? 4 + image * (size_ == 2 ? 64 : 32) : (size_ == 2 ? 32 : 12);
    }
    if (!im2col) return 2;
    const int64_t stride = trial_.cuts[2].stride;
    const int64_t width = trial_.cuts[2].patch;
    if (stride > 8 || (stride & (stride - 1)) != 0) return kFractalRows;
    const double crossings =
        pixels_ == width
            ? 0
            : Real(kFractalRows - std::gcd<int64_t>(width, kFractalRows)) / Real(width);
    return std::min<double>(Real(2 * stride) + crossings + std::min(crossings, 1.0), kFractalRows);
  }
  double RightLoad() const {
    if (chip_.is_host) return size_ == 2 ? 70 : 30;
    return kFractalRows * kBlockBytes / hardware::Of(chip_.regbase).l0b_load_bytes_per_cycle;
  }

  double Fetch(const Core& core, const ImageStrides& image, ImageOrder order, const int64_t* sizes,
               int64_t row_step, int64_t column_step, int64_t channels) const {
    if (order == ImageOrder::kChannelsLast) {
      const int64_t pitch = (sizes[2] > 1 ? column_step : 1) * image.cell[2] * size_;
      return core.Move(Real(sizes[0] * sizes[1] * sizes[2]), channels * size_, pitch, true);
    }
    const int64_t rows = row_step * image.cell[1] == sizes[2] ? sizes[1] : 1;
    return core.Move(Real(channels * sizes[0] * (sizes[1] / rows)), rows * sizes[2] * size_,
                     image.channel * size_, true);
  }
  double FetchBox(const Core& core) const {
    return Fetch(core, shape_.src, trial_.src_order, present_, trial_.cuts[1].step,
                 trial_.cuts[2].step,
                 std::min<int64_t>(trial_.chunk_channels, shape_.src_channels));
  }

  // The instructions that fill a box.
  double BoxCopies() const {
    const int64_t row_pitch = trial_.cuts[1].step * shape_.src.cell[1];
    const bool adjoin = row_pitch == present_[2] * trial_.cuts[2].step * shape_.src.cell[2];
    const bool by_row =
        !adjoin && (row_pitch > kMostNdPitch || trial_.src_order == ImageOrder::kTransposedByCopy);
    return Real(present_[0] * ((by_row ? present_[1] : 1) + (sides_[1].padding > 0 ? 1 : 0)));
  }

  // A chip's pipes overlap, but the scalar unit stalls behind a long run of copies or stores.
  double TileCycles(const Work& work, double copies, double stores) const {
    const double memory = work.fetches + work.stores;
    if (chip_.is_host) {
      const double spill = std::max(0.0, 1 - (384 << 10) / Real(trial_.L1Bytes()));
      return (work.cube + work.loads) * (1 + 0.2 * spill) + work.scalar + memory;
    }
    const auto stalled = [](double count) {
      return std::max(0.0, 1 - (hardware::kQueueDepth - 4) / count);
    };
    const double multiplying = std::max({work.cube, work.loads, work.scalar}) +
                               work.fetches * stalled(copies) +
                               work.stores * (trial_.tile.sum_buffers == 1 ? 1 : stalled(stores));
    return std::max(multiplying, memory) + 0.15 * std::min(multiplying, memory) +
           0.02 * (work.loads + work.scalar);
  }

  // Nothing hides the first job's copies, or the last product and its store.
  double Ends(const Work& work, double jobs, double products) const {
    if (chip_.is_host) return 0;
    const double fetch = work.fetches / jobs;
    return std::min(fetch, std::max(work.cube, work.loads) / jobs) + 0.5 * fetch +
           work.stores / products / 2;
  }

  void Keep(const Core& core, int64_t tiles, double cycles, double later_us) {
    fits_ = true;
    const double us = core.LaunchMicroseconds() + core.Microseconds(cycles) + later_us;
    if (us >= best_us_) return;
    best_us_ = us;
    best_ = trial_;
    best_blocks_ = std::min(cores_, tiles);
  }

  CubeTiling trial_;
  const ConvShape& shape_ = trial_.shape;
  const std::array<Side, 3> sides_;
  const PartLimits parts_;
  const Chip& chip_;
  const int64_t cores_;
  const bool alone_;
  const int64_t size_;
  const int64_t strip_;
  std::vector<std::array<int64_t, 3>> patches_;
  Sizes slices_;
  Sizes chunks_;
  // What follows from the trial's cuts.
  int64_t lengths_[3] = {};  // Of a box, and how much of that can be in the image.
  int64_t present_[3] = {};
  int64_t box_pixels_ = 0;
  int64_t pixels_ = 0;
  int64_t patch_count_ = 0;
  int64_t tap_chunks_ = 0;
  int64_t chunk_count_ = 0;
  int64_t terms_ = 0;  // Of a chunk.
  bool fits_ = false;
  CubeTiling best_{};
  double best_us_ = kImpossible;
  int64_t best_blocks_ = 0;
};

}  // namespace

PricedLaunch TileForCube(const ConvShape& shape, PartLimits parts, const Chip& chip, bool alone) {
  return CubeSearch(shape, parts, chip, alone).Run();
}

}  // namespace ascops
