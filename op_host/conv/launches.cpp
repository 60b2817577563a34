// Chains a convolution's launches. A tensor whose strides a kernel cannot use, or only at a greater
// cost, is copied through the workspace, on the way in or on the way out.
#include "op_host/conv/conv_grad.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "op_host/conv/tiles.h"
#include "op_host/fold/sum.h"
#include "op_host/pool/avg_pool.h"

namespace ascops {
namespace {

enum : uint8_t { kInput, kWeight, kBias };  // The outputs.

constexpr size_t kChannel = 1;
constexpr size_t kDepth = 2;  // Then height and width.
constexpr uint64_t kWorkspaceAlignment = 512;

// Views one axis as two, of which the inner has `inner` positions.
Tensor SplitAxis(Tensor tensor, size_t axis, int64_t outer, int64_t inner) {
  const auto at = static_cast<long>(axis);
  tensor.sizes[axis] = inner;
  tensor.sizes.insert(tensor.sizes.begin() + at, outer);
  tensor.strides.insert(tensor.strides.begin() + at, tensor.strides[axis] * inner);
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
  Layout layout = {{dtype}, sizes, Sizes(sizes.size())};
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

ConvAxis AxisOf(int64_t windows, int64_t cells, const WindowAxis& window) {
  // As the Python layer does: any stride past the padded input leaves the same one window.
  const int64_t stride =
      std::min(window.stride, std::max<int64_t>(cells + window.front + window.back, 1));
  const int64_t dilation = window.kernel > 1 ? window.dilation : 1;
  const int64_t common = std::gcd(stride, dilation);
  return {windows,       cells,    stride,          window.front,
          window.kernel, dilation, stride / common, dilation / common};
}

constexpr WindowAxis kOneCell = {/*kernel=*/1, /*stride=*/1, /*front=*/0, /*back=*/0};

ConvAxis Pointwise(int64_t size) { return AxisOf(size, size, kOneCell); }

// Operands of different dtypes meet in float32.
Dtype Promoted(Dtype a, Dtype b) { return a == b ? a : Dtype::kFloat32; }

class ConvPlanner {
 public:
  ConvPlanner(const ConvGrad& problem, const WindowAxes& windows, const Outputs& outputs,
              const Chip& chip, bool cube_only)
      : problem_(problem), outputs_(outputs), chip_(chip), grads_(problem.grad) {
    const Sizes& weight = problem.weight.sizes;
    for (size_t i = 0; i < 3; ++i) {
      shape_.axes[i] =
          AxisOf(grads_.sizes[kDepth + i], problem.input.sizes[kDepth + i], windows[i]);
    }
    shape_.images = grads_.sizes[0];
    shape_.groups = problem.groups;
    shape_.in_channels = weight[1];
    shape_.out_channels = weight[0] / problem.groups;
    shape_.dtype = grads_.dtype;
    if (outputs[kInput]) shape_.dtype = Promoted(shape_.dtype, problem.weight.dtype);
    if (outputs[kWeight]) shape_.dtype = Promoted(shape_.dtype, problem.input.dtype);
    depthwise_ = !cube_only && IsDepthwise(shape_);
  }

  Plan Run() {
    if (const auto& bias = outputs_[kBias]) AddBiasGradient(*bias);
    const auto wanted = [](const std::optional<Tensor>& gradient) {
      return gradient && gradient->Count() > 0 ? &*gradient : nullptr;
    };
    const Tensor* grad_input = wanted(outputs_[kInput]);
    const Tensor* grad_weight = wanted(outputs_[kWeight]);
    if (grad_input == nullptr && grad_weight == nullptr) return plan_;
    shape_.grad = StridesOf(grads_);
    // The cube's input gradient weighs this for itself.
    const bool decided = depthwise_ || grad_weight != nullptr;
    if (grads_.dtype != shape_.dtype || (decided && !IsUsable(grads_))) PackGrads();
    const uint64_t shared = used_;
    if (grad_input != nullptr) {
      depthwise_ ? AddDepthwiseInputGradient(*grad_input) : AddInputGradient(*grad_input);
    }
    used_ = shared;
    if (grad_weight != nullptr) AddWeightGradient(*grad_weight);
    return plan_;
  }

 private:
  Tensor Reserve(const Layout& layout) {
    const Tensor tensor = {layout, Tensor::kWorkspace, used_};
    used_ += CeilDiv(layout.PayloadBytes(), kWorkspaceAlignment) * kWorkspaceAlignment;
    plan_.workspace_bytes = std::max(plan_.workspace_bytes, used_);
    return tensor;
  }

  Tensor Packed(const Tensor& tensor, const Layout& layout) {
    const Tensor packed = Reserve(layout);
    QueueCopy(tensor, packed);
    return packed;
  }

  void PackGrads() {
    grads_ = Packed(grads_, ChannelsLast(grads_.sizes, shape_.dtype));
    shape_.grad = StridesOf(grads_);
  }

  // By the depthwise kernel, or by the cube's weight gradient.
  bool IsUsable(const Layout& image) const {
    return HasContiguousChannels(image) || (depthwise_ && HasContiguousRows(image));
  }

  void QueueCopy(const Tensor& from, const Tensor& to) {
    if (from.Count() > 0) copies_.emplace_back(from, to);
  }

  // At most two copies wait, and they share one launch.
  void LaunchCopies() {
    if (copies_.empty()) return;
    const auto tiling = std::make_shared<RepackTiling>();
    Launch launch = {"conv_repack", false, 0, {}, tiling, {}};
    std::string description;
    double bytes_left = 0;
    for (const auto& [from, to] : copies_) bytes_left += static_cast<double>(to.PayloadBytes());
    for (size_t i = 0; i < copies_.size(); ++i) {
      const auto& [from, to] = copies_[i];
      const auto bytes = static_cast<double>(to.PayloadBytes());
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
      launch.arguments.insert(launch.arguments.end(),
                              {Argument::Input(from), Argument::Output(to)});
      description += (i == 0 ? "" : "\n") + copy.description;
    }
    launch.describe = [description] { return description; };
    plan_.launches.push_back(launch);
    copies_.clear();
  }

  void Add(Launch launch, const Tensor& other, const Tensor& result) {
    LaunchCopies();
    launch.arguments = {Argument::Input(grads_), Argument::Input(other), Argument::Output(result)};
    plan_.launches.push_back(std::move(launch));
  }

  // As [group][out][in][D][H][W].
  Tensor ByGroup(const Tensor& weight) const {
    return SplitAxis(weight, 0, shape_.groups, shape_.out_channels);
  }

  // Windows that tile the input exactly, as a patch embedding's do.
  bool IsPatches() const {
    const auto tiles = [](const ConvAxis& axis) {
      return axis.pad_front == 0 && axis.dilation == 1 &&
             axis.src_size * axis.taps == axis.dst_size &&
             (axis.stride == axis.taps || axis.src_size == 1);
    };
    return shape_.groups == 1 && shape_.Taps() > 1 &&
           std::all_of(shape_.axes, shape_.axes + 3, tiles);
  }

  // One tap with a stride, so that most cells are zero.
  bool IsSparse() const {
    const auto inside = [](const ConvAxis& axis) {
      return axis.pad_front == 0 && axis.src_size == CeilDiv(axis.dst_size, axis.stride);
    };
    const auto skips = [](const ConvAxis& axis) { return axis.src_size < axis.dst_size; };
    return shape_.Taps() == 1 && std::all_of(shape_.axes, shape_.axes + 3, inside) &&
           std::any_of(shape_.axes, shape_.axes + 3, skips);
  }

  void AddDepthwiseInputGradient(const Tensor& gradient) {
    Tensor weight = problem_.weight;
    const Layout dense = ChannelsFirst(weight.sizes, shape_.dtype);
    bool ready = weight.dtype == dense.dtype;
    for (size_t axis = 0; axis < dense.rank(); ++axis) {
      ready = ready && (dense.sizes[axis] == 1 || dense.strides[axis] == weight.strides[axis]);
    }
    if (!ready) weight = Packed(weight, dense);
    const Layout& target = gradient;
    const bool direct = IsUsable(target);
    const Tensor result = direct ? gradient : Reserve(ChannelsLast(target.sizes, target.dtype));
    ConvShape shape = shape_;
    shape.result_dtype = target.dtype;
    shape.cells = StridesOf(result);
    int64_t parts = 0;
    Add(TileDepthwise(shape, grads_, result, /*for_weights=*/false, chip_, parts), weight, result);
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
    if (HasContiguousChannels(grads_)) return best;
    shape.grad = StridesOf(ChannelsLast(grads_.sizes, shape.dtype));
    Route packed = {TileInputGradient(shape, chip_, parts), true};
    packed.kernel.cycles += RepackCycles(grads_, shape, chip_);
    return packed.kernel.cycles < best.kernel.cycles ? packed : best;
  }

  void AddRoute(const Route& route, const Tensor& result,
                const Order& weights = {3, 4, 5, 0, 2, 1}) {
    if (route.packs_grads) PackGrads();
    const Tensor weight = ByGroup(problem_.weight);
    Add(route.kernel.launch, Packed(weight, Dense(weight.sizes, shape_.dtype, weights)), result);
  }

  void AddInputGradient(const Tensor& gradient) {
    const Layout& target = gradient;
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
      const Route transposed =
          HasContiguousChannels(target) ? Route{} : RouteGrads(shape, StridesOf(last));
      if (direct.kernel.cycles <= transposed.kernel.cycles + RepackCycles(target, shape, chip_)) {
        return AddRoute(direct, gradient);
      }
      const Tensor result = Reserve(last);
      AddRoute(transposed, result);
      QueueCopy(result, gradient);
    }
    LaunchCopies();
  }

  void AddInParts(ConvShape shape, const Tensor& gradient, int64_t parts) {
    const Tensor target = SplitAxis(gradient, 0, 1, shape.images);
    Sizes sizes = target.sizes;
    sizes[0] = parts;
    shape.result_dtype = Dtype::kFloat32;
    const Tensor partial = Reserve(Dense(sizes, shape.result_dtype, {0, 1, 3, 4, 5, 2}));
    const Sizes& strides = partial.strides;
    AddRoute(RouteGrads(shape, {strides[1], 1, {strides[3], strides[4], strides[5]}}, parts),
             partial);
    QueueCopy(partial, target);
  }

  // With few channels, a phase is too narrow for the cube. A patch's taps then become channels.
  void AddPatches(ConvShape shape, Tensor gradient) {
    // They keep the order that they have in the gradient, so that the last copy transposes nothing.
    const bool last = HasContiguousChannels(gradient);
    for (size_t i = 3; i-- > 0;) {
      ConvAxis& axis = shape.axes[i];
      gradient = SplitAxis(gradient, kDepth + i, axis.src_size, axis.taps);
      shape.in_channels *= axis.taps;
      axis = Pointwise(axis.src_size);
    }
    const Tensor result = Reserve(
        Dense(gradient.sizes, shape.result_dtype,
              last ? Order{0, 2, 4, 6, 3, 5, 7, kChannel} : Order{0, 2, 4, 6, kChannel, 3, 5, 7}));
    const Sizes& strides = result.strides;
    AddRoute(RouteGrads(shape, {strides[0], 1, {strides[2], strides[4], strides[6]}}), result,
             last ? Order{3, 4, 5, 0, 2, 1} : Order{0, 2, 3, 4, 5, 1});
    QueueCopy(result, gradient);
  }

  // The cube makes the cells that are not zero. Spreading them is the gradient of a pool of one
  // cell.
  void AddSparse(ConvShape shape, const Tensor& gradient) {
    Sizes sizes = gradient.sizes;
    WindowAxes windows;
    for (size_t i = 0; i < 3; ++i) {
      windows.push_back({1, shape.axes[i].stride, 0, 0});
      shape.axes[i] = Pointwise(sizes[kDepth + i] = shape.axes[i].src_size);
    }
    const Tensor compact = Reserve(ChannelsFirst(sizes, shape.result_dtype));
    AddRoute(RouteGrads(shape, StridesOf(compact)), compact);
    plan_.launches.push_back(
        PlanAvgPoolGrad(compact, gradient, windows, false, 1, chip_).launches[0]);
  }

  void AddWeightGradient(const Tensor& gradient) {
    Tensor input = problem_.input;
    if (input.dtype != shape_.dtype || !IsUsable(input)) {
      input = Packed(input, ChannelsLast(input.sizes, shape_.dtype));
    }
    ConvShape shape = shape_;
    shape.cells = StridesOf(input);
    shape.result_dtype = Dtype::kFloat32;
    // Where a window's taps along W lie side by side and never in the padding, they are channels.
    ConvAxis& w = shape.axes[2];
    const bool joins = !depthwise_ && shape.groups == 1 && w.pad_front == 0 && w.dilation == 1 &&
                       w.taps > 1 && w.Cell(w.src_size - 1, w.taps - 1) < w.dst_size &&
                       shape.cells.cell[2] == shape.in_channels;
    if (joins) {
      shape.in_channels *= w.taps;
      w.taps = 1;
    }
    const Tensor target = SplitAxis(ByGroup(gradient), 0, 1, shape.groups);
    int64_t parts = 0;
    const bool empty = grads_.Count() == 0 || input.Count() == 0;
    Launch launch;
    if (!empty) {
      launch = depthwise_ ? TileDepthwise(shape, grads_, input, /*for_weights=*/true, chip_, parts)
                          : TileWeightGradient(shape, chip_, parts);
    }
    Sizes sizes = target.sizes;  // [part][group][out][in][D][H][W]
    sizes[0] = parts;
    const Tensor partial = Reserve(Dense(
        sizes, Dtype::kFloat32, joins ? Order{0, 4, 5, 1, 2, 6, 3} : Order{0, 4, 5, 6, 1, 2, 3}));
    if (!empty) Add(launch, input, partial);
    AppendSum(plan_, partial, target, used_, chip_);
  }

  void AddBiasGradient(Tensor gradient) {
    gradient.sizes = {1, gradient.sizes[0], 1, 1, 1};
    gradient.strides = {1, gradient.strides[0], 1, 1, 1};
    Tensor summed = grads_;
    // PyTorch's forward pass without input channels leaves out the bias too.
    if (shape_.in_channels == 0) summed.sizes = {0, gradient.sizes[kChannel], 1, 1, 1};
    AppendSum(plan_, summed, gradient, 0, chip_);
  }

  const ConvGrad& problem_;
  const Outputs& outputs_;
  const Chip& chip_;
  Tensor grads_;
  ConvShape shape_{};
  bool depthwise_;
  Plan plan_;
  uint64_t used_ = 0;  // Of the workspace.
  std::vector<std::pair<Tensor, Tensor>> copies_;
};

}  // namespace

Plan PlanConvLaunches(ConvGrad problem, Outputs outputs, const Chip& chip) {
  // The kernels take three spatial axes.
  WindowAxes windows = problem.Windows();
  const size_t missing = 3 - windows.size();
  windows.insert(windows.begin(), missing, kOneCell);
  for (Tensor* tensor : {&problem.grad, &problem.input, &problem.weight})
    tensor->InsertAxes(kDepth, missing);
  for (auto* gradient : {&outputs[kInput], &outputs[kWeight]}) {
    if (*gradient) (*gradient)->InsertAxes(kDepth, missing);
  }
  try {
    return ConvPlanner(problem, windows, outputs, chip, /*cube_only=*/false).Run();
  } catch (const NoFit&) {
    return ConvPlanner(problem, windows, outputs, chip, /*cube_only=*/true).Run();
  }
}

}  // namespace ascops
