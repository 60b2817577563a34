// Chains a convolution's launches. A tensor whose strides a kernel cannot use, or only at a greater
// cost, is copied through the workspace, on the way in or on the way out.
#include "op_host/conv_grad.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "op_host/avg_pool_grad.h"
#include "op_host/conv_grad_tiles.h"

namespace ascops {
namespace {

constexpr size_t kChannel = 1;
constexpr size_t kDepth = 2;  // Then height and width.
constexpr uint64_t kWorkspaceAlignment = 512;

void GiveThreeSpatialAxes(Layout& layout) {
  const size_t missing = 5 - layout.rank();
  layout.sizes.insert(layout.sizes.begin() + kDepth, missing, 1);
  layout.strides.insert(layout.strides.begin() + kDepth, missing, 1);
}

// Views one axis as two, of which the inner has `inner` positions.
Placed SplitAxis(Placed tensor, size_t axis, int64_t outer, int64_t inner) {
  Layout& layout = tensor.layout;
  const auto at = static_cast<long>(axis);
  layout.sizes[axis] = inner;
  layout.sizes.insert(layout.sizes.begin() + at, outer);
  layout.strides.insert(layout.strides.begin() + at, layout.strides[axis] * inner);
  return tensor;
}

bool HasContiguousChannels(const Layout& image) {
  return image.sizes[kChannel] == 1 || image.strides[kChannel] == 1;
}

bool HasContiguousRows(const Layout& image) {
  return image.sizes.back() == 1 || image.strides.back() == 1;
}

ImageStrides StridesOf(const Layout& image) {
  const Sizes& strides = image.strides;
  return {
      strides[0], strides[kChannel], {strides[kDepth], strides[kDepth + 1], strides[kDepth + 2]}};
}

// `order` lists the axes from the outermost in memory.
using Order = std::vector<size_t>;

Layout Dense(const Sizes& sizes, Dtype dtype, const Order& order) {
  Layout layout = {dtype, false, sizes, Sizes(sizes.size())};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    layout.strides[*axis] = stride;
    stride *= std::max<int64_t>(sizes[*axis], 1);
  }
  return layout;
}

Layout ChannelsLast(const Sizes& sizes, Dtype dtype) {
  return Dense(sizes, dtype, {0, 2, 3, 4, kChannel});
}
Layout ChannelsFirst(const Sizes& sizes, Dtype dtype) {
  return Dense(sizes, dtype, {0, kChannel, 2, 3, 4});
}

ConvAxis Pointwise(int64_t size) { return {size, size, 1, 0, 1, 1, 1, 1}; }

// Operands of different dtypes meet in float32.
Dtype Promoted(Dtype a, Dtype b) { return a == b ? a : Dtype::kFloat32; }

class ConvPlanner {
 public:
  ConvPlanner(const ConvProblem& problem, const Chip& chip, bool cube_only)
      : problem_(problem), chip_(chip), grads_(problem.grad_output) {
    const Sizes& weight = problem.weight.layout.sizes;
    for (size_t i = 0; i < 3; ++i) {
      const WindowAxis& window = problem.windows[i];
      const int64_t size = problem.input.layout.sizes[kDepth + i];
      // As the Python layer does: any stride past the padded input leaves the same one window.
      const int64_t stride =
          std::min(window.stride, std::max<int64_t>(size + window.front + window.back, 1));
      const int64_t dilation = window.kernel > 1 ? window.dilation : 1;
      const int64_t common = std::gcd(stride, dilation);
      shape_.axes[i] = {grads_.layout.sizes[kDepth + i],
                        size,
                        stride,
                        window.front,
                        window.kernel,
                        dilation,
                        stride / common,
                        dilation / common};
    }
    shape_.images = grads_.layout.sizes[0];
    shape_.groups = problem.groups;
    shape_.in_channels = weight[1];
    shape_.out_channels = weight[0] / problem.groups;
    shape_.dtype = grads_.layout.dtype;
    if (problem.grad_input) shape_.dtype = Promoted(shape_.dtype, problem.weight.layout.dtype);
    if (problem.grad_weight) shape_.dtype = Promoted(shape_.dtype, problem.input.layout.dtype);
    depthwise_ = !cube_only && IsDepthwise(shape_);
  }

  Plan Run() {
    if (problem_.grad_bias) AddBiasGradient(*problem_.grad_bias);
    const auto wanted = [](const std::optional<Placed>& gradient) {
      return gradient && gradient->layout.Count() > 0 ? &*gradient : nullptr;
    };
    const Placed* grad_input = wanted(problem_.grad_input);
    const Placed* grad_weight = wanted(problem_.grad_weight);
    if (grad_input == nullptr && grad_weight == nullptr) return plan_;
    shape_.grad = StridesOf(grads_.layout);
    // The cube's input gradient weighs this for itself.
    const bool decided = depthwise_ || grad_weight != nullptr;
    if (grads_.layout.dtype != shape_.dtype || (decided && !IsUsable(grads_.layout))) PackGrads();
    const uint64_t shared = used_;
    if (grad_input != nullptr) {
      depthwise_ ? AddDepthwiseInputGradient(*grad_input) : AddInputGradient(*grad_input);
    }
    used_ = shared;
    if (grad_weight != nullptr) AddWeightGradient(*grad_weight);
    return plan_;
  }

 private:
  Placed Reserve(const Layout& layout) {
    const Placed tensor = {layout, Argument::kWorkspace, used_};
    used_ += CeilDiv(layout.PayloadBytes(), kWorkspaceAlignment) * kWorkspaceAlignment;
    plan_.workspace_bytes = std::max(plan_.workspace_bytes, used_);
    return tensor;
  }

  Placed Packed(const Placed& tensor, const Layout& layout) {
    const Placed packed = Reserve(layout);
    QueueCopy(tensor, packed);
    return packed;
  }

  void PackGrads() {
    grads_ = Packed(grads_, ChannelsLast(grads_.layout.sizes, shape_.dtype));
    shape_.grad = StridesOf(grads_.layout);
  }

  // By the depthwise kernel, or by the cube's weight gradient.
  bool IsUsable(const Layout& image) const {
    return HasContiguousChannels(image) || (depthwise_ && HasContiguousRows(image));
  }

  void QueueCopy(const Placed& from, const Placed& to) {
    if (from.layout.Count() > 0) copies_.emplace_back(from, to);
  }

  // At most two copies wait, and they share one launch.
  void LaunchCopies() {
    if (copies_.empty()) return;
    const auto tiling = std::make_shared<RepackTiling>();
    Launch launch = {"conv_repack", false, 0, {}, tiling, {}};
    std::string description;
    double bytes_left = 0;
    for (const auto& [from, to] : copies_)
      bytes_left += static_cast<double>(to.layout.PayloadBytes());
    for (size_t i = 0; i < copies_.size(); ++i) {
      const auto& [from, to] = copies_[i];
      const auto bytes = static_cast<double>(to.layout.PayloadBytes());
      const uint32_t cores_left = chip_.vector_cores - launch.blocks;
      Chip share = chip_;
      share.vector_cores =
          std::clamp<uint32_t>(static_cast<uint32_t>(cores_left * (bytes / bytes_left)), 1,
                               cores_left - (copies_.size() - 1 - i));
      bytes_left -= bytes;
      const CopyPlan copy = PlanCopy(from, to, share);
      tiling->copies[i] = copy.tiling;
      launch.blocks += copy.blocks;
      if (i == 0) tiling->first_blocks = copy.blocks;
      launch.arguments.insert(launch.arguments.end(), {from.As(false), to.As(true)});
      description += (i == 0 ? "" : "\n") + copy.description;
    }
    launch.describe = [description] { return description; };
    plan_.launches.push_back(launch);
    copies_.clear();
  }

  void Add(Launch launch, const Placed& other, const Placed& result) {
    LaunchCopies();
    launch.arguments = {grads_.As(false), other.As(false), result.As(true)};
    plan_.launches.push_back(std::move(launch));
  }

  // As [group][out][in][D][H][W].
  Placed ByGroup(const Placed& weight) const {
    return SplitAxis(weight, 0, shape_.groups, shape_.out_channels);
  }

  // Windows that tile the input exactly, as a patch embedding's do.
  bool IsPatches() const {
    const auto tiles = [](const ConvAxis& axis) {
      return axis.lead == 0 && axis.dilation == 1 && axis.src_size * axis.taps == axis.dst_size &&
             (axis.stride == axis.taps || axis.src_size == 1);
    };
    return shape_.groups == 1 && shape_.Taps() > 1 &&
           std::all_of(shape_.axes, shape_.axes + 3, tiles);
  }

  // One tap with a stride, so that most cells are zero.
  bool IsSparse() const {
    const auto inside = [](const ConvAxis& axis) {
      return axis.lead == 0 && axis.src_size == CeilDiv(axis.dst_size, axis.stride);
    };
    const auto skips = [](const ConvAxis& axis) { return axis.src_size < axis.dst_size; };
    return shape_.Taps() == 1 && std::all_of(shape_.axes, shape_.axes + 3, inside) &&
           std::any_of(shape_.axes, shape_.axes + 3, skips);
  }

  void AddDepthwiseInputGradient(const Placed& gradient) {
    Placed weight = problem_.weight;
    const Layout dense = ChannelsFirst(weight.layout.sizes, shape_.dtype);
    bool ready = weight.layout.dtype == dense.dtype;
    for (size_t axis = 0; axis < dense.rank(); ++axis) {
      ready =
          ready && (dense.sizes[axis] == 1 || dense.strides[axis] == weight.layout.strides[axis]);
    }
    if (!ready) weight = Packed(weight, dense);
    const Layout& target = gradient.layout;
    const bool direct = IsUsable(target);
    const Placed result = direct ? gradient : Reserve(ChannelsLast(target.sizes, target.dtype));
    ConvShape shape = shape_;
    shape.result_dtype = target.dtype;
    shape.cells = StridesOf(result.layout);
    int64_t parts = 0;
    Add(TileDepthwise(shape, false, chip_, parts), weight, result);
    if (!direct) QueueCopy(result, gradient);
    LaunchCopies();
  }

  struct Route {
    PricedLaunch kernel = {{}, kImpossible};
    bool packs_grads = false;
  };

  // The cheaper of reading the gradient as it lies, and repacking it.
  Route RouteGrads(ConvShape shape, const ImageStrides& cells, int64_t parts = 1) const {
    shape.cells = cells;
    Route best;
    if (!CubeWritesCells(shape)) return best;
    if (CubeReadsGradient(shape, chip_)) best.kernel = TileInputGradient(shape, chip_, parts);
    if (HasContiguousChannels(grads_.layout)) return best;
    shape.grad = StridesOf(ChannelsLast(grads_.layout.sizes, shape.dtype));
    Route packed = {TileInputGradient(shape, chip_, parts), true};
    packed.kernel.cycles += RepackCycles(grads_.layout, shape, chip_);
    return packed.kernel.cycles < best.kernel.cycles ? packed : best;
  }

  void AddRoute(const Route& route, const Placed& result,
                const Order& weights = {3, 4, 5, 0, 2, 1}) {
    if (route.packs_grads) PackGrads();
    const Placed weight = ByGroup(problem_.weight);
    Add(route.kernel.launch, Packed(weight, Dense(weight.layout.sizes, shape_.dtype, weights)),
        result);
  }

  void AddInputGradient(const Placed& gradient) {
    const Layout& target = gradient.layout;
    ConvShape shape = shape_;
    shape.result_dtype = target.dtype;
    if (const int64_t parts = InputGradientParts(shape); parts > 1) {
      AddInParts(shape, gradient, parts);
    } else if (IsPatches() && (shape.in_channels < 64 || !HasContiguousChannels(target))) {
      AddPatches(shape, gradient);
    } else if (IsSparse() && !HasContiguousChannels(target)) {
      AddSparse(shape, gradient);
    } else {
      const Route direct = RouteGrads(shape, StridesOf(target));
      const Layout last = ChannelsLast(target.sizes, target.dtype);
      const Route turned =
          HasContiguousChannels(target) ? Route{} : RouteGrads(shape, StridesOf(last));
      if (direct.kernel.cycles <= turned.kernel.cycles + RepackCycles(target, shape, chip_)) {
        return AddRoute(direct, gradient);
      }
      const Placed result = Reserve(last);
      AddRoute(turned, result);
      QueueCopy(result, gradient);
    }
    LaunchCopies();
  }

  void AddInParts(ConvShape shape, const Placed& gradient, int64_t parts) {
    const Placed target = SplitAxis(gradient, 0, 1, shape.images);
    Sizes sizes = target.layout.sizes;
    sizes[0] = parts;
    shape.result_dtype = Dtype::kFloat32;
    const Placed partial = Reserve(Dense(sizes, shape.result_dtype, {0, 1, 3, 4, 5, 2}));
    const Sizes& strides = partial.layout.strides;
    AddRoute(RouteGrads(shape, {strides[1], 1, {strides[3], strides[4], strides[5]}}, parts),
             partial);
    QueueCopy(partial, target);
  }

  // With few channels, a phase is too narrow for the cube. A patch's taps then become channels.
  void AddPatches(ConvShape shape, Placed gradient) {
    // They keep the order that they have in the gradient, so that the last copy transposes nothing.
    const bool last = HasContiguousChannels(gradient.layout);
    for (size_t i = 3; i-- > 0;) {
      ConvAxis& axis = shape.axes[i];
      gradient = SplitAxis(gradient, kDepth + i, axis.src_size, axis.taps);
      shape.in_channels *= axis.taps;
      axis = Pointwise(axis.src_size);
    }
    const Placed result = Reserve(
        Dense(gradient.layout.sizes, shape.result_dtype,
              last ? Order{0, 2, 4, 6, 3, 5, 7, kChannel} : Order{0, 2, 4, 6, kChannel, 3, 5, 7}));
    const Sizes& strides = result.layout.strides;
    AddRoute(RouteGrads(shape, {strides[0], 1, {strides[2], strides[4], strides[6]}}), result,
             last ? Order{3, 4, 5, 0, 2, 1} : Order{0, 2, 3, 4, 5, 1});
    QueueCopy(result, gradient);
  }

  // The cube makes the cells that are not zero. Spreading them is the gradient of a pool of one
  // cell.
  void AddSparse(ConvShape shape, const Placed& gradient) {
    Sizes sizes = gradient.layout.sizes;
    WindowAxes windows;
    for (size_t i = 0; i < 3; ++i) {
      windows.push_back({1, shape.axes[i].stride, 0, 0});
      shape.axes[i] = Pointwise(sizes[kDepth + i] = shape.axes[i].src_size);
    }
    const Placed compact = Reserve(ChannelsFirst(sizes, shape.result_dtype));
    AddRoute(RouteGrads(shape, StridesOf(compact.layout)), compact);
    Launch spread =
        PlanAvgPoolGrad(compact.layout, gradient.layout, windows, false, 1, chip_).launches[0];
    spread.arguments = {compact.As(false), gradient.As(true)};
    plan_.launches.push_back(spread);
  }

  void AddWeightGradient(const Placed& gradient) {
    Placed input = problem_.input;
    if (input.layout.dtype != shape_.dtype || !IsUsable(input.layout)) {
      input = Packed(input, ChannelsLast(input.layout.sizes, shape_.dtype));
    }
    ConvShape shape = shape_;
    shape.cells = StridesOf(input.layout);
    shape.result_dtype = Dtype::kFloat32;
    // Where a window's taps along W lie side by side and never in the padding, they are channels.
    ConvAxis& w = shape.axes[2];
    const bool joins = !depthwise_ && shape.groups == 1 && w.lead == 0 && w.dilation == 1 &&
                       w.taps > 1 && w.Cell(w.src_size - 1, w.taps - 1) < w.dst_size &&
                       shape.cells.cell[2] == shape.in_channels;
    if (joins) {
      shape.in_channels *= w.taps;
      w.taps = 1;
    }
    const Placed target = SplitAxis(ByGroup(gradient), 0, 1, shape.groups);
    int64_t parts = 0;
    const bool empty = grads_.layout.Count() == 0 || input.layout.Count() == 0;
    Launch launch;
    if (!empty) {
      launch = depthwise_ ? TileDepthwise(shape, true, chip_, parts)
                          : TileWeightGradient(shape, chip_, parts);
    }
    Sizes sizes = target.layout.sizes;  // [part][group][out][in][D][H][W]
    sizes[0] = parts;
    const Placed partial = Reserve(Dense(
        sizes, Dtype::kFloat32, joins ? Order{0, 4, 5, 1, 2, 6, 3} : Order{0, 4, 5, 6, 1, 2, 3}));
    if (!empty) Add(launch, input, partial);
    AppendSum(plan_, partial, target, used_, chip_);
  }

  void AddBiasGradient(Placed gradient) {
    gradient.layout.sizes = {1, gradient.layout.sizes[0], 1, 1, 1};
    gradient.layout.strides = {1, gradient.layout.strides[0], 1, 1, 1};
    Placed summed = grads_;
    // PyTorch's forward pass without input channels leaves out the bias too.
    if (shape_.in_channels == 0)
      summed.layout.sizes = {0, gradient.layout.sizes[kChannel], 1, 1, 1};
    AppendSum(plan_, summed, gradient, 0, chip_);
  }

  const ConvProblem& problem_;
  const Chip& chip_;
  Placed grads_;
  ConvShape shape_{};
  bool depthwise_;
  Plan plan_;
  uint64_t used_ = 0;  // Of the workspace.
  std::vector<std::pair<Placed, Placed>> copies_;
};

}  // namespace

Plan PlanConvGrad(ConvProblem problem, const Chip& chip) {
  for (Placed* tensor : {&problem.grad_output, &problem.input, &problem.weight})
    GiveThreeSpatialAxes(tensor->layout);
  if (problem.grad_input) GiveThreeSpatialAxes(problem.grad_input->layout);
  if (problem.grad_weight) GiveThreeSpatialAxes(problem.grad_weight->layout);
  problem.windows.insert(problem.windows.begin(), 3 - problem.windows.size(), {1, 1, 0, 0});
  try {
    return ConvPlanner(problem, chip, false).Run();
  } catch (const NoFit&) {
    return ConvPlanner(problem, chip, true).Run();
  }
}

}  // namespace ascops
