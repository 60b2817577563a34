// The cube wants at least 16 channels on each side. A method restates a product with fewer as one
// with more, and says which tensors go through the workspace. Every method that applies is priced.
#include "op_host/conv/methods.h"

#include <set>

#include "op_host/conv/prices.h"
#include "op_host/conv/views.h"
#include "op_host/fold/sum.h"
#include "op_host/pool/avg_pool.h"
#include "op_kernel/tile/cube_shape.h"

namespace ascops {
namespace {

// Once a tensor is seen by part and group, these axes come before its spatial ones.
enum : uint8_t { kPart, kImage, kGroup, kInGroup, kD, kH, kW };
// A weight has these in the places of the image, the group and the channel.
enum : uint8_t { kWeightGroup = 1, kOfWindows, kOfCells };

constexpr int64_t kMostPartialBytes = 8 << 20;
// One float32 accumulator takes so many terms: for a weight, and for an image.
constexpr int64_t kLongestWeightSum = 4096;
constexpr int64_t kLongestImageSum = 16384;

ConvAxis Pointwise(int64_t size) { return AxisOf(size, size, kOneCell); }

// Both kinds of widening pad the filter with zeros.
struct Widening {
  int64_t merged = 1;  // Groups that become one, with their filters along its diagonal.
  int64_t block = 0;   // If not 0, so many windows along W become channels, as do their cells.
};

// The axis W, once blocks of it are channels. A block of windows reaches a row of cells, and each
// window's filter lies in that row where the window does.
struct Blocks {
  Blocks(const ConvAxis& w, int64_t block) : axis(w), row(w.taps) {
    if (block == 0) return;
    windows = block;
    window_step = w.stride;
    tap_step = w.dilation;
    const int64_t reach = (block - 1) * w.stride + (w.taps - 1) * w.dilation + 1;
    if (block == w.windows) {  // The part of the row that is padding is not multiplied.
      cells = w.cells;
      skipped = w.pad_front;
      row = std::max(reach, skipped + cells);
      axis = Pointwise(1);
      return;
    }
    cells = block * w.stride;
    const int64_t front = CeilDiv(w.pad_front, cells);
    first_tap = front * cells - w.pad_front;
    const int64_t taps = CeilDiv(first_tap + reach, cells);
    row = taps * cells;
    axis = AxisOf(CeilDiv(w.windows, block), CeilDiv(w.cells, cells), {taps, 1, front, 0});
  }

  ConvAxis axis;
  int64_t row;
  int64_t windows = 1;  // In a block, like the next.
  int64_t cells = 1;
  // Places in the row.
  int64_t first_tap = 0;
  int64_t window_step = 0;
  int64_t tap_step = 1;
  int64_t skipped = 0;
};

// An image as a kernel's argument.
struct Image {
  Tensor tensor;
  ImageStrides strides;
};

Tensor ByGroup(const Tensor& image, int64_t groups) {
  return Repeated(SplitAxis(image, kChannel, groups), kPart, 1);
}

Image InBlocks(const Tensor& image, int64_t block) {
  const Sizes& strides = image.strides;
  return {image,
          {strides[kImage],
           strides[kGroup],
           block > 1 ? 1 : strides[kInGroup],
           {strides[kD], strides[kH], block * strides[kW]}}};
}

class MethodSearch {
 public:
  MethodSearch(const Draft& start, uint64_t workspace_limit, uint32_t cube_cores, const Chip& chip)
      : start_(start),
        workspace_limit_(workspace_limit),
        chip_(chip),
        own_cores_(chip),
        best_(start) {
    own_cores_.vector_cores = chip.vector_cores * cube_cores / chip.cube_cores;
    own_cores_.cube_cores = cube_cores;
  }

  Draft Run(Product product, bool may_pad_filter) {
    SkipUnreadCells(product);
    TryCube(start_, product, {});
    if (best_price_ == kImpossible) throw std::logic_error("no patch fits this filter");
    limited_ = true;
    if (!start_.together()) TryVector(product);
    TryPatches(product);
    TrySparse(product);
    if (!may_pad_filter) return best_;
    for (const Widening& widening : Widenings(product)) TryCube(start_, product, widening);
    TryRowPhases(product);
    return best_;
  }

 private:
  // Then no copy moves them. Channels-first rows stay whole, since each element would be a burst.
  static void SkipUnreadCells(Product& product) {
    const size_t axes = product.cells.strides.back() == 1 ? 2 : 3;
    for (size_t i = 0; i < axes && product.target != Target::kCells; ++i) {
      ConvAxis& axis = product.axes[i];
      if (axis.taps > 1 || axis.pad_front > 0 || axis.Cell(axis.windows - 1, 0) >= axis.cells)
        continue;
      product.cells.sizes[kDepth + i] = axis.windows;
      product.cells.strides[kDepth + i] *= axis.stride;
      axis = Pointwise(axis.windows);
    }
  }

  static std::vector<Widening> Widenings(const Product& product) {
    constexpr int64_t kWidest = 128;  // More channels than this on both sides gain nothing.
    const int64_t of_cells = product.weight.sizes[1];
    const int64_t of_windows = product.weight.sizes[0] / product.groups;
    const int64_t fewer = std::min(of_cells, of_windows);
    // The largest count over half of `most` that `divides`, or else `otherwise`.
    const auto near = [](int64_t most, int64_t otherwise, auto divides) {
      for (int64_t count = most; 2 * count > most; --count) {
        if (divides(count)) return count;
      }
      return otherwise;
    };
    const auto divides_groups = [&](int64_t count) { return product.groups % count == 0; };
    std::vector<Widening> widenings;
    for (int64_t width = 16; width <= kWidest; width *= 2) {
      const int64_t merged = near(width / fewer, 1, divides_groups);
      if (merged > 1) widenings.push_back({merged});
    }
    const ConvAxis& w = product.axes[2];
    if (w.stride > std::max(kWidest, 2 * w.taps) || w.dilation * w.taps > int64_t{1} << 20 ||
        w.pad_front > 1 << 20)
      return widenings;
    for (const int64_t merged : {int64_t{1}, product.groups}) {
      const auto narrow = [&](int64_t block) {
        return merged * block * std::min(w.stride * of_cells, of_windows) <= kWidest / 2;
      };
      if (w.stride > 1 && merged == 1 && w.windows > 1) widenings.push_back({merged, 1});
      for (int64_t most = 2; most < w.windows && narrow(most); most *= 2) {
        widenings.push_back({merged, near(most, most, [&](int64_t block) {
                               return w.windows % block == 0 && w.cells % (block * w.stride) == 0;
                             })});
      }
      if (merged * std::min(w.cells * of_cells, w.windows * of_windows) <= kWidest &&
          w.cells + w.windows > 2)
        widenings.push_back({merged, w.windows});
      if (product.groups == 1) break;
    }
    // Short rows fill a fractal only with those of other groups.
    for (const int64_t width : {32, 64}) {
      const int64_t merged = near(width / fewer / w.cells, 1, divides_groups);
      if (merged > 1 && fewer == 1 && w.windows > 1) widenings.push_back({merged, w.windows});
    }
    return widenings;
  }

  static ConvShape ShapeOf(const Product& product) {
    ConvShape shape{};
    std::copy_n(product.axes, 3, shape.axes);
    shape.images = product.cells.sizes[0];
    shape.groups = product.groups;
    shape.dtype = product.dtype;
    shape.result_dtype = product.Result().dtype;
    shape.to_cells = product.target == Target::kCells;
    shape.for_weights = product.target == Target::kWeight;
    shape.has_bias = product.bias.has_value();
    shape.hf32 = product.hf32;
    return shape;
  }

  // For a weight gradient whose parts each have `floats` sums.
  static PartLimits WeightParts(const ConvShape& shape, int64_t floats) {
    int64_t terms = shape.images;
    for (const ConvAxis& axis : shape.axes) terms *= axis.windows;
    const int64_t most = std::max<int64_t>(kMostPartialBytes / 4 / floats, 1);
    return {std::min(CeilDiv(terms, kLongestWeightSum), most), most};
  }

  static int64_t ImageParts(const Product& product) {
    const bool to_cells = product.target == Target::kCells;
    int64_t terms = to_cells ? product.weight.sizes[0] / product.groups : product.weight.sizes[1];
    for (const ConvAxis& axis : product.axes) {
      terms *= std::min(to_cells ? CeilDiv(axis.taps, axis.tap_step) : axis.taps,
                        axis.SrcSize(to_cells));
    }
    const int64_t most = kMostPartialBytes / 4 / product.Result().Count();
    return std::max<int64_t>(std::min(CeilDiv(terms, kLongestImageSum), most), 1);
  }

  // Gives an image a place in the workspace, with rows that are `width` long, and copies it there
  // or from there. A result has `parts` parts; an operand has 0.
  static Tensor Packed(Draft& draft, const Tensor& image, const Order& order, int64_t width,
                       Dtype dtype, int64_t parts) {
    const int64_t used = image.sizes[kW];
    Sizes sizes = image.sizes;
    sizes[kW] = width;
    sizes[kPart] = std::max<int64_t>(parts, 1);
    const Layout layout =
        Dense(sizes, parts == 0 ? dtype : (parts == 1 ? image.dtype : Dtype::kFloat32), order);
    if (const Tensor* known = parts == 0 ? draft.FindPacked(image, layout) : nullptr)
      return Narrowed(*known, kW, {0, width});
    Tensor packed = parts == 0 ? draft.Borrow(layout) : draft.Reserve(layout);
    if (parts > 0) {
      draft.Copy(Stage::kUnpack, Narrowed(packed, kW, {0, used}), image);
      return packed;
    }
    draft.Copy(Stage::kPack, image, Narrowed(packed, kW, {0, used}));
    if (used < width) draft.Zero(Narrowed(packed, kW, {used, width}));
    return packed;
  }

  // As [group][place in a block][channel].
  static std::optional<Tensor> BiasFor(Draft& draft, const Product& product, int64_t groups,
                                       int64_t block) {
    if (!product.bias) return std::nullopt;
    if (block == 1 && product.bias->dtype == product.dtype && IsContiguous(*product.bias, 0))
      return product.bias;
    const Tensor bias = Repeated(SplitAxis(*product.bias, 0, groups), 1, block);
    Tensor packed = draft.Reserve(Dense(bias.sizes, product.dtype, {0, 1, 2}));
    draft.Copy(Stage::kPack, bias, packed);
    return packed;
  }

  // Each image is tried as it lies and repacked.
  void TryCube(const Draft& start, const Product& product, Widening widening) {
    const Blocks blocks(product.axes[2], widening.block);
    const int64_t groups = product.groups / widening.merged;
    const int64_t parts = product.target == Target::kWeight ? 0 : ImageParts(product);
    const auto place = [&](Draft& draft, Target which, bool pack) -> std::optional<Image> {
      const bool is_cells = which == Target::kCells;
      const Tensor image = ByGroup(is_cells ? product.cells : product.windows, groups);
      const int64_t block = is_cells ? blocks.cells : blocks.windows;
      const int64_t width = block * blocks.axis.DstSize(is_cells);
      const int64_t own_parts = which == product.target ? parts : 0;
      const bool last = IsContiguous(image, kInGroup);
      const bool adjoins = last && image.strides[kW] == image.sizes[kInGroup];
      const bool usable = (own_parts == 0 ? image.dtype == product.dtype : own_parts == 1) &&
                          (block == 1 || (adjoins && width == image.sizes[kW]));
      if (pack ? usable && last && groups == 1 : !usable) return std::nullopt;
      const Order order = {kPart, kGroup, kImage, kD, kH, kW, kInGroup};
      return InBlocks(pack ? Packed(draft, image, order, width, product.dtype, own_parts) : image,
                      block);
    };
    ConvShape shape = ShapeOf(product);
    shape.axes[2] = blocks.axis;
    shape.groups = groups;
    for (int packs = 0; packs < 4; ++packs) {
      Draft draft = start;
      const auto cells = place(draft, Target::kCells, (packs & 1) != 0);
      const auto windows = place(draft, Target::kWindows, (packs & 2) != 0);
      if (!cells || !windows) continue;
      TryRoles(draft, product, widening, shape, *cells, *windows);
      // Without a stride, the weight gradient's filter can slide over either image.
      const auto strided = [](const ConvAxis& axis) { return axis.stride > 1; };
      if (!shape.for_weights || std::any_of(shape.axes, shape.axes + 3, strided)) continue;
      ConvShape exchanged = shape;
      exchanged.to_cells = true;
      TryRoles(draft, product, widening, exchanged, *cells, *windows);
    }
  }

  // The weights are tried as they lie, if they can be, and through the workspace.
  void TryRoles(Draft draft, const Product& product, Widening widening, ConvShape shape,
                const Image& cells, const Image& windows) {
    const Blocks blocks(product.axes[2], widening.block);
    const bool to_cells = shape.to_cells;
    const Image& src = to_cells ? windows : cells;
    const Image& dst = to_cells ? cells : windows;
    shape.src = src.strides;
    shape.dst = dst.strides;
    shape.src_channels = src.tensor.sizes[kInGroup] * (to_cells ? blocks.windows : blocks.cells);
    shape.dst_channels = dst.tensor.sizes[kInGroup] * (to_cells ? blocks.cells : blocks.windows);
    const auto bias =
        BiasFor(draft, product, shape.groups, to_cells ? blocks.cells : blocks.windows);
    const auto tile = [&](const Layout& weights, PartLimits parts) {
      const Sizes& strides = weights.strides;
      shape.weights = {strides[kWeightGroup],
                       strides[to_cells ? kOfWindows : kOfCells],
                       strides[to_cells ? kOfCells : kOfWindows],
                       {strides[kD], strides[kH], strides[kW] * blocks.cells}};
      const Layout& result = shape.for_weights ? weights : dst.tensor;
      shape.part_stride = result.strides[kPart];
      shape.result_dtype = result.dtype;
      const bool hopeless = draft.Microseconds() + LeastMicroseconds(shape) > best_price_;
      return hopeless ? PricedLaunch{} : TileForCube(shape, parts, own_cores_, !start_.together());
    };

    const Tensor weight = Repeated(SplitAxis(product.weight, 0, product.groups), kPart, 1);
    const size_t along_n = to_cells ? kOfCells : kOfWindows;
    const bool plain = widening.merged == 1 && widening.block == 0;
    const PartLimits image_parts = {dst.tensor.sizes[kPart], dst.tensor.sizes[kPart]};
    if (plain &&
        (shape.for_weights
             ? IsContiguous(weight, along_n) && WeightParts(shape, weight.Count()).least == 1
             : weight.dtype == product.dtype &&
                   (IsContiguous(weight, kOfCells) || IsContiguous(weight, kOfWindows)))) {
      Tensor lying = weight;
      if (!shape.for_weights && !IsContiguous(weight, along_n))
        lying.strides[to_cells ? kOfWindows : kOfCells] = 1;
      Keep(draft, tile(lying, image_parts), shape, {src.tensor, dst.tensor, weight, bias}, false);
      const bool matrix = weight.sizes[kOfCells] > 1 && weight.sizes[kOfWindows] > 1;
      if (!shape.for_weights && (matrix || weight.operand == Tensor::kWorkspace)) return;
    }

    // Along a row of the widened filter, a cell's channels lie together.
    Sizes sizes = weight.sizes;
    sizes[kWeightGroup] = shape.groups;
    sizes[kOfWindows] *= widening.merged * blocks.windows;
    sizes[kOfCells] *= widening.merged;
    sizes[kW] = blocks.row;
    const Order order = shape.for_weights && !to_cells
                            ? Order{kPart, kWeightGroup, kD, kH, kW, kOfCells, kOfWindows}
                            : Order{kPart, kWeightGroup, kD, kH, kOfWindows, kW, kOfCells};
    Layout layout = Dense(sizes, shape.for_weights ? Dtype::kFloat32 : product.dtype, order);
    PricedLaunch kernel =
        tile(layout, shape.for_weights ? WeightParts(shape, layout.Count()) : image_parts);
    if (!plain) {
      kernel.launch.describe = [widening, tiles = kernel.launch.describe] {
        return (widening.merged > 1 ? Text(widening.merged, " groups merged\n") : "") +
               (widening.block > 0 ? Text("blocks of ", widening.block, " windows\n") : "") +
               tiles();
      };
    }
    if (shape.for_weights) layout.sizes[kPart] = kernel.parts;
    const Tensor wide = draft.Reserve(layout);
    const Tensor used =
        Narrowed(wide, kW, {blocks.skipped, blocks.skipped + blocks.axis.taps * blocks.cells});
    const Tensor filters = FiltersIn(wide, product, widening, blocks);
    const Tensor own = SplitAxis(weight, kWeightGroup, shape.groups);
    const bool has_zeros = filters.Count() < wide.Count();
    if (shape.for_weights ? used.Count() < wide.Count() : has_zeros) draft.Zero(wide);
    if (shape.for_weights) {
      draft.Copy(Stage::kUnpack, filters, Repeated(own, 3, 1));
    } else {
      draft.Copy(Stage::kPack, Repeated(own, 3, blocks.windows), filters);
    }
    Keep(draft, kernel, shape, {src.tensor, dst.tensor, used, bias},
         has_zeros && !shape.for_weights);
  }

  // Where the product's own weights lie in the widened ones, as
  // [part][wide group][group in it][window in a block][of windows][of cells][D][H][W].
  static Tensor FiltersIn(const Tensor& wide, const Product& product, Widening widening,
                          const Blocks& blocks) {
    const Sizes& weight = product.weight.sizes;
    const int64_t of_windows = weight[0] / product.groups;
    const Sizes& step = wide.strides;
    Tensor filters = Narrowed(wide, kW, {blocks.first_tap, blocks.row});
    filters.sizes = {wide.sizes[kPart], wide.sizes[kWeightGroup],
                     widening.merged,   blocks.windows,
                     of_windows,        weight[1],
                     weight[2],         weight[3],
                     weight[4]};
    filters.strides = {
        step[kPart],
        step[kWeightGroup],
        of_windows * step[kOfWindows] + weight[1] * step[kOfCells],
        widening.merged * of_windows * step[kOfWindows] + blocks.window_step * step[kW],
        step[kOfWindows],
        step[kOfCells],
        step[kD],
        step[kH],
        blocks.tap_step * step[kW]};
    return filters;
  }

  // What the cube needs at its peak.
  double LeastMicroseconds(const ConvShape& shape) const {
    const double each = chip_.is_host ? 2 * chip_.costs->lanes : 4096;
    return MultiplyAdds(shape) / each / Real(AtOnce(chip_.cube_cores, chip_)) / chip_.mhz;
  }

  void TryVector(const Product& product) {
    ConvShape shape = ShapeOf(product);
    const bool to_cells = shape.to_cells;
    if (!shape.for_weights && ImageParts(product) > 1) return;
    for (int packs = 0; packs < 4; ++packs) {
      Draft draft = start_;
      Tensor images[2];  // The source first.
      bool wanted = true;
      for (const int i : {0, 1}) {
        const Tensor image =
            ByGroup((i == 0) != to_cells ? product.cells : product.windows, product.groups);
        const bool written = i == 1 && !shape.for_weights;
        const bool usable = written || image.dtype == product.dtype;
        const bool pack = (packs >> i & 1) != 0;
        wanted = wanted && (pack ? !usable || !IsContiguous(image, kGroup) : usable);
        images[i] = pack ? Packed(draft, image, {kPart, kImage, kD, kH, kW, kInGroup, kGroup},
                                  image.sizes[kW], product.dtype, written ? 1 : 0)
                         : image;
      }
      if (!wanted) continue;
      Tensor weight = Repeated(SplitAxis(product.weight, 0, product.groups), kPart, 1);
      const Order first = {kPart, kWeightGroup, kOfWindows, kOfCells, kD, kH, kW};
      const Order last = {kPart, kWeightGroup, kOfWindows, kD, kH, kW, kOfCells};
      Order order = IsDense(weight, last) ? last : first;
      const Layout dense = Dense(weight.sizes, product.dtype, order);
      const Sizes& strides = dense.strides;
      shape.weights = {strides[kWeightGroup],
                       strides[to_cells ? kOfWindows : kOfCells],
                       strides[to_cells ? kOfCells : kOfWindows],
                       {strides[kD], strides[kH], strides[kW]}};
      shape.src = InBlocks(images[0], 1).strides;
      shape.dst = InBlocks(images[1], 1).strides;
      shape.src_channels = images[0].sizes[kInGroup];
      shape.dst_channels = images[1].sizes[kInGroup];
      shape.part_stride = weight.Count();
      if (shape.for_weights) shape.result_dtype = Dtype::kFloat32;
      const PricedLaunch kernel =
          TileDepthwise(shape, WeightParts(shape, weight.Count()), images[0].SpanBytes(),
                        images[1].SpanBytes(), chip_);
      if (shape.for_weights) {
        std::rotate(order.begin() + 1, order.begin() + 2, order.end());  // The groups go last.
        Sizes sizes = weight.sizes;
        sizes[kPart] = kernel.parts;
        const Tensor partial = draft.Reserve(Dense(sizes, Dtype::kFloat32, order));
        draft.Copy(Stage::kUnpack, partial, std::exchange(weight, partial));
      } else if (weight.dtype != product.dtype || !IsDense(weight, order)) {
        const Tensor packed = draft.Reserve(dense);
        draft.Copy(Stage::kPack, std::exchange(weight, packed), packed);
      }
      const auto bias = BiasFor(draft, product, product.groups, 1);
      Keep(draft, kernel, shape, {images[0], images[1], weight, bias}, false);
    }
  }

  // Where the windows tile the cells, as a patch embedding's do, all the taps become channels.
  void TryPatches(Product product) {
    const auto tiles = [](const ConvAxis& axis) {
      return axis.pad_front == 0 && axis.dilation == 1 && axis.stride == axis.taps &&
             axis.windows * axis.taps == axis.cells;
    };
    const int64_t channels = product.weight.Count() / product.weight.sizes[0];
    if (product.groups > 1 || channels == product.weight.sizes[1] ||
        !std::all_of(product.axes, product.axes + 3, tiles) ||
        (product.target == Target::kCells && product.bias))
      return;
    Draft draft = start_;
    // Replaces a tensor by a dense copy in this order.
    const auto repack = [&](const Tensor& tensor, const Order& order, Target which) {
      const bool written = product.target == which;
      if (IsDense(tensor, order) && (written || tensor.dtype == product.dtype)) return tensor;
      const Layout layout = Dense(tensor.sizes, written ? tensor.dtype : product.dtype, order);
      if (const Tensor* known = written ? nullptr : draft.FindPacked(tensor, layout)) return *known;
      Tensor packed = draft.Reserve(layout);
      written ? draft.Copy(Stage::kUnpackAgain, packed, tensor)
              : draft.Copy(Stage::kPack, tensor, packed);
      return packed;
    };
    // The taps keep their place beside the channels, so that the copy transposes nothing.
    const bool last = IsContiguous(product.cells, kChannel);
    Tensor cells = product.cells;
    for (size_t i = 3; i-- > 0;) {
      cells = SplitAxis(cells, kDepth + i, product.axes[i].windows);
      product.axes[i] = Pointwise(product.axes[i].windows);
    }
    const auto flatten = [&](Tensor tensor, Sizes sizes) {
      sizes[kChannel] = channels;
      static_cast<Layout&>(tensor) = Dense(sizes, tensor.dtype, {0, 2, 3, 4, kChannel});
      return tensor;
    };
    product.cells =
        flatten(repack(cells, last ? Order{0, 2, 4, 6, 3, 5, 7, 1} : Order{0, 2, 4, 6, 1, 3, 5, 7},
                       Target::kCells),
                product.windows.sizes);
    product.weight = flatten(
        repack(product.weight, last ? Order{0, 2, 3, 4, 1} : Order{0, 1, 2, 3, 4}, Target::kWeight),
        {product.weight.sizes[0], 0, 1, 1, 1});
    TryCube(draft, product, {});
  }

  // Few channels of cells leave the cube narrow even in blocks. With the phases along H as channels
  // too, one load of the windows serves them all. Each phase's filter is padded to the longest.
  void TryRowPhases(Product product) {
    const ConvAxis h = product.axes[1];
    const Tensor weight = product.weight;
    const int64_t channels = weight.sizes[1];
    if (product.target != Target::kCells || product.groups > 1 || product.bias || h.stride == 1 ||
        h.stride > h.taps || h.stride * channels > kFractalRows || h.dilation > 1 ||
        h.cells % h.stride != 0)
      return;
    Draft draft = start_;
    const int64_t front = CeilDiv(h.pad_front, h.stride);
    const int64_t first_tap = front * h.stride - h.pad_front;
    const int64_t taps = CeilDiv(first_tap + h.taps, h.stride);
    product.axes[1] = AxisOf(h.windows, h.cells / h.stride, {taps, 1, front, 0});
    const auto widened = [&](Sizes sizes, int64_t height, Dtype dtype) {
      sizes[kChannel] *= h.stride;
      sizes[kDepth + 1] = height;
      return draft.Reserve(Dense(sizes, dtype, {0, 2, 3, 4, kChannel}));
    };
    product.weight = widened(weight.sizes, taps, product.dtype);
    draft.Zero(product.weight);
    for (int64_t tap = 0; tap < h.stride; ++tap) {
      Tensor own =
          Narrowed(weight, kDepth + 1, Range{0, CeilDiv(h.taps - tap, h.stride)}.Shifted(tap));
      own.strides[kDepth + 1] *= h.stride;
      const int64_t place = first_tap + tap;
      const Tensor phase = Narrowed(product.weight, kChannel,
                                    Range{0, channels}.Shifted(place % h.stride * channels));
      draft.Copy(
          Stage::kPrepack, own,
          Narrowed(phase, kDepth + 1, Range{0, own.sizes[kDepth + 1]}.Shifted(place / h.stride)));
    }
    // Both are seen as [image][phase][channel][D][H][W].
    Tensor cells = SplitAxis(product.cells, kDepth + 1, h.cells / h.stride);
    for (Sizes* each : {&cells.sizes, &cells.strides})
      std::rotate(each->begin() + 1, each->begin() + 4, each->begin() + 5);
    product.cells = widened(product.cells.sizes, h.cells / h.stride, cells.dtype);
    draft.Copy(Stage::kUnpackAgain, SplitAxis(product.cells, kChannel, h.stride), cells);
    row_phases_ = true;
    TryCube(draft, product, {});
    for (const Widening& widening : Widenings(product)) TryCube(draft, product, widening);
  }

  // With one tap and a stride, most cells are zero. The cube makes the others, and spreading those
  // is the gradient of a pool of one cell.
  void TrySparse(Product product) {
    const auto inside = [](const ConvAxis& axis) {
      return axis.taps == 1 && axis.pad_front == 0 &&
             axis.windows == CeilDiv(axis.cells, axis.stride);
    };
    if (product.target != Target::kCells || product.bias ||
        !std::all_of(product.axes, product.axes + 3, inside))
      return;
    const Tensor cells = product.cells;
    Sizes sizes = cells.sizes;
    WindowAxes windows;
    for (size_t i = 0; i < 3; ++i) {
      windows.push_back({1, product.axes[i].stride, 0, 0});
      product.axes[i] = Pointwise(sizes[kDepth + i] = product.axes[i].windows);
    }
    if (sizes == cells.sizes) return;
    Draft draft = start_;
    const Tensor compact = product.cells = draft.Reserve(Dense(
        sizes, cells.dtype,
        IsContiguous(cells, kChannel) ? Order{0, 2, 3, 4, kChannel} : Order{0, kChannel, 2, 3, 4}));
    const double price = Core(chip_, chip_.vector_cores).LaunchMicroseconds() +
                         1.3 * CopyMicroseconds(compact, cells, chip_);
    draft.Add(Stage::kUnpackAgain, price, [=, chip = chip_] {
      return PlanAvgPoolGrad(compact, cells, windows, false, 1, chip).launches[0];
    });
    TryCube(draft, product, {});
  }

  struct Operands {
    Tensor src;
    Tensor dst;
    Tensor weights;
    std::optional<Tensor> bias;
  };

  void Keep(Draft draft, PricedLaunch kernel, const ConvShape& shape, const Operands& operands,
            bool pads_filter) {
    if (kernel.microseconds == kImpossible) return;
    if (limited_ && draft.workspace_bytes() > workspace_limit_) return;
    std::vector<Argument>& arguments = kernel.launch.arguments;
    arguments = {Argument::Input(operands.src),
                 Argument::Input(shape.for_weights ? operands.dst : operands.weights),
                 Argument::Output(shape.for_weights ? operands.weights : operands.dst)};
    if (operands.bias) arguments.push_back(Argument::Input(*operands.bias));
    if (row_phases_) {
      kernel.launch.describe = [rest = kernel.launch.describe] {
        return "row phases as channels\n" + rest();
      };
    }
    draft.Add(
        shape.for_weights ? Stage::kWeights : Stage::kImage, kernel.microseconds,
        [launch = kernel.launch] { return launch; },
        Real(own_cores_.cube_cores) / chip_.cube_cores);
    // A filter's zeros spread a NaN to its neighbours, so they must save a fair amount.
    pads_filter = pads_filter || row_phases_;
    const double price = pads_filter ? 1.1 * draft.Microseconds() + 3 : draft.Microseconds();
    if (price >= best_price_) return;
    best_price_ = price;
    best_ = std::move(draft);
    if (pads_filter) best_.NotePaddedFilter();
  }

  const Draft& start_;
  const uint64_t workspace_limit_;
  const Chip& chip_;
  Chip own_cores_;           // With their share of the bandwidth.
  bool limited_ = false;     // The plain method needs little, and is always allowed.
  bool row_phases_ = false;  // Set for the last method tried.
  Draft best_;
  double best_price_ = kImpossible;
};

// Without terms, a result is its bias.
void AddEmptySum(Draft& draft, const Product& product) {
  const Tensor& result = product.Result();
  if (!product.bias) return draft.Zero(result);
  Tensor bias = *product.bias;
  for (const size_t axis : {0, 2, 3, 4}) bias = Repeated(bias, axis, result.sizes[axis]);
  draft.Copy(Stage::kUnpack, bias, result);
}

// With `weight_cores`, the weight gradient takes so many cube cores, and the other product the
// rest.
Draft DraftOf(const std::vector<Product>& products, uint32_t weight_cores, const Chip& chip,
              bool may_pad_filter = true) {
  Draft draft(chip, weight_cores > 0);
  for (const Product& product : products) {
    if (product.Result().Count() == 0) continue;
    if (std::min({product.cells.Count(), product.windows.Count(), product.weight.Count()}) == 0) {
      AddEmptySum(draft, product);
      continue;
    }
    // In all, twice the call's tensors and 16 MiB. Two products share one of the images.
    const uint64_t images[] = {product.cells.PayloadBytes(), product.windows.PayloadBytes()};
    const uint64_t share = 2 * (images[0] + images[1] + product.weight.PayloadBytes()) -
                           (products.size() - 1) * std::max(images[0], images[1]) +
                           2 * kMostPartialBytes / products.size();
    const Draft start = draft;
    const uint32_t cores = product.target == Target::kWeight && weight_cores > 0
                               ? weight_cores
                               : chip.cube_cores - weight_cores;
    draft = MethodSearch(start, start.workspace_bytes() + share, cores, chip)
                .Run(product, may_pad_filter);
  }
  return draft;
}

// A padded filter's zeros make a NaN of an infinity or a NaN nearby. A CPU can look between
// launches, so it sums the smaller image, and makes the result again without those zeros if the sum
// tells of one.
void AppendRepair(Plan& plan, const Product& product, const Chip& chip) {
  const Tensor& image = product.cells.PayloadBytes() < product.windows.PayloadBytes()
                            ? product.cells
                            : product.windows;
  const Tensor sum = {Dense(Sizes(image.rank(), 1), Dtype::kFloat32, {0, 1, 2, 3, 4})};
  AppendSum(plan, image, sum, kBlockBytes, chip);
  plan.launches.back().role = Launch::Role::kProbe;
  plan.price_us += CopyMicroseconds(image, image, chip) / 2;
  const Plan exact = DraftOf({product}, 0, chip, /*may_pad_filter=*/false).Finish();
  for (const Launch& launch : exact.launches)
    plan.launches.emplace_back(launch).role = Launch::Role::kRepair;
  plan.workspace_bytes = std::max(plan.workspace_bytes, exact.workspace_bytes);
}

}  // namespace

// Side by side, two gradients save a launch, and fewer cores load each weight and leave a part.
Plan PlanProducts(const std::vector<Product>& products, const Chip& chip) {
  Draft best = DraftOf(products, 0, chip);
  const double weight_us = best.Microseconds(Stage::kWeights);
  const double input_us = best.Microseconds(Stage::kImage);
  if (chip.is_host && best.pads_filter()) {
    Plan plan = best.Finish();
    AppendRepair(plan, products[0], chip);  // The one that makes an image comes first.
    return plan;
  }
  if (chip.is_host || weight_us == 0 || input_us == 0) return best.Finish();
  const uint64_t most_bytes = best.workspace_bytes() + 2 * kMostPartialBytes;
  const double even =
      std::clamp(chip.cube_cores * weight_us / (weight_us + input_us), 1.0, chip.cube_cores - 1.0);
  for (const auto cores :
       std::set<uint32_t>{static_cast<uint32_t>(std::lround(even)), chip.cube_cores / 2}) {
    const Draft together = DraftOf(products, cores, chip);
    if (together.Microseconds() < best.Microseconds() && together.workspace_bytes() <= most_bytes)
      best = together;
  }
  return best.Finish();
}

}  // namespace ascops
