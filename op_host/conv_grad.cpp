// Chains a convolution's launches. The cube wants contiguous channels, so a tensor that lacks them
// is copied through the workspace, on the way in or on the way out.
#include "op_host/conv_grad.h"

#include <algorithm>
#include <utility>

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

ImageStrides StridesOf(const Layout& image) {
  return {image.strides[0],
          {image.strides[kDepth], image.strides[kDepth + 1], image.strides[kDepth + 2]}};
}

// Operands of different dtypes meet in float32.
Dtype Promoted(Dtype a, Dtype b) { return a == b ? a : Dtype::kFloat32; }

class ConvPlanner {
 public:
  ConvPlanner(const ConvProblem& problem, const Chip& chip)
      : problem_(problem), chip_(chip), grads_(problem.grad_output) {
    const Sizes& weight = problem.weight.layout.sizes;
    for (size_t i = 0; i < 3; ++i) {
      const WindowAxis& window = problem.windows[i];
      const int64_t size = problem.input.layout.sizes[kDepth + i];
      // As the Python layer does: any stride past the padded input leaves the same one window.
      const int64_t stride =
          std::min(window.stride, std::max<int64_t>(size + window.front + window.back, 1));
      shape_.axes[i] = {
          {grads_.layout.sizes[kDepth + i], size, window.Span(), stride, window.front},
          window.kernel,
          window.kernel > 1 ? window.dilation : 1};
    }
    shape_.images = grads_.layout.sizes[0];
    shape_.groups = problem.groups;
    shape_.in_channels = weight[1];
    shape_.out_channels = weight[0] / problem.groups;
    shape_.dtype = grads_.layout.dtype;
    if (problem.grad_input) shape_.dtype = Promoted(shape_.dtype, problem.weight.layout.dtype);
    if (problem.grad_weight) shape_.dtype = Promoted(shape_.dtype, problem.input.layout.dtype);
  }

  Plan Run() {
    if (problem_.grad_bias) AddBiasGradient(*problem_.grad_bias);
    const auto wanted = [](const std::optional<Placed>& gradient) {
      return gradient && gradient->layout.Count() > 0 ? &*gradient : nullptr;
    };
    const Placed* grad_input = wanted(problem_.grad_input);
    const Placed* grad_weight = wanted(problem_.grad_weight);
    if (grad_input == nullptr && grad_weight == nullptr) return plan_;
    grads_ = ChannelsLast(grads_);
    shape_.grad = StridesOf(grads_.layout);
    const uint64_t shared = used_;
    if (grad_input != nullptr) AddInputGradient(*grad_input);
    used_ = shared;
    if (grad_weight != nullptr) AddWeightGradient(*grad_weight);
    return plan_;
  }

 private:
  // `order` lists the axes from the outermost in memory.
  Placed Reserve(const Sizes& sizes, Dtype dtype, const std::vector<size_t>& order) {
    Placed tensor = {{dtype, false, sizes, Sizes(sizes.size())}, Argument::kWorkspace, used_};
    int64_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend();
         stride *= std::max<int64_t>(sizes[*axis++], 1)) {
      tensor.layout.strides[*axis] = stride;
    }
    used_ += CeilDiv(tensor.layout.PayloadBytes(), kWorkspaceAlignment) * kWorkspaceAlignment;
    plan_.workspace_bytes = std::max(plan_.workspace_bytes, used_);
    return tensor;
  }
  Placed ReserveImage(const Sizes& sizes, Dtype dtype) {
    return Reserve(sizes, dtype, {0, 2, 3, 4, kChannel});
  }

  Placed ChannelsLast(const Placed& image) {
    if (HasContiguousChannels(image.layout) && image.layout.dtype == shape_.dtype) return image;
    const Placed packed = ReserveImage(image.layout.sizes, shape_.dtype);
    QueueCopy(image, packed);
    return packed;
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

  void AddInputGradient(const Placed& gradient) {
    const Placed weight = ByGroup(problem_.weight);
    const Placed packed = Reserve(weight.layout.sizes, shape_.dtype, {3, 4, 5, 0, 2, 1});
    QueueCopy(weight, packed);
    ConvShape shape = shape_;
    shape.result_dtype = gradient.layout.dtype;
    // With few channels, a phase is too narrow for the cube. A patch's taps then become channels.
    if (IsPatches() && (shape.in_channels < 64 || !HasContiguousChannels(gradient.layout))) {
      Placed patches = gradient;
      for (size_t i = 3; i-- > 0;) {
        ConvAxis& axis = shape.axes[i];
        patches = SplitAxis(patches, kDepth + i, axis.src_size, axis.taps);
        shape.in_channels *= axis.taps;
        axis = {{axis.src_size, axis.src_size, 1, 1, 0}, 1, 1};
      }
      const Placed result =
          Reserve(patches.layout.sizes, shape.result_dtype, {0, 2, 4, 6, 3, 5, 7, kChannel});
      const Sizes& strides = result.layout.strides;
      shape.cells = {strides[0], {strides[2], strides[4], strides[6]}};
      Add(TileInputGradient(shape, chip_), packed, result);
      QueueCopy(result, patches);
    } else {
      const bool direct = HasContiguousChannels(gradient.layout);
      const Placed result =
          direct ? gradient : ReserveImage(gradient.layout.sizes, shape.result_dtype);
      shape.cells = StridesOf(result.layout);
      Add(TileInputGradient(shape, chip_), packed, result);
      if (!direct) QueueCopy(result, gradient);
    }
    LaunchCopies();
  }

  void AddWeightGradient(const Placed& gradient) {
    const Placed input = ChannelsLast(problem_.input);
    ConvShape shape = shape_;
    shape.cells = StridesOf(input.layout);
    shape.result_dtype = Dtype::kFloat32;
    // Where a window's taps along W lie side by side and never in the padding, they are channels.
    ConvAxis& w = shape.axes[2];
    const bool joins = shape.groups == 1 && w.lead == 0 && w.dilation == 1 && w.taps > 1 &&
                       w.Cell(w.src_size - 1, w.taps - 1) < w.dst_size &&
                       shape.cells.cell[2] == shape.in_channels;
    if (joins) {
      shape.in_channels *= w.taps;
      w.span = w.taps = 1;
    }
    const Placed target = SplitAxis(ByGroup(gradient), 0, 1, shape.groups);
    int64_t parts = 0;
    const bool empty = grads_.layout.Count() == 0 || input.layout.Count() == 0;
    const Launch launch = empty ? Launch{} : TileWeightGradient(shape, chip_, parts);
    Sizes sizes = target.layout.sizes;  // [part][group][out][in][D][H][W]
    sizes[0] = parts;
    using Order = std::vector<size_t>;
    const Placed partial = Reserve(sizes, Dtype::kFloat32,
                                   joins ? Order{0, 4, 5, 1, 2, 6, 3} : Order{0, 4, 5, 6, 1, 2, 3});
    if (!empty) Add(launch, input, partial);
    AppendSum(plan_, partial, target, used_, chip_);
  }

  void AddBiasGradient(Placed gradient) {
    gradient.layout.sizes = {1, gradient.layout.sizes[0], 1, 1, 1};
    gradient.layout.strides = {1, gradient.layout.strides[0], 1, 1, 1};
    AppendSum(plan_, grads_, gradient, 0, chip_);
  }

  const ConvProblem& problem_;
  const Chip& chip_;
  Placed grads_;
  ConvShape shape_{};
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
  return ConvPlanner(problem, chip).Run();
}

}  // namespace ascops
