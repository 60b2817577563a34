#include "op_host/pool/max_pool.h"

#include "op_host/pool/checks.h"
#include "op_host/pool/max_pool_direct.h"
#include "op_host/pool/max_pool_indices.h"
#include "op_host/pool/max_pool_membase.h"
#include "op_host/pool/max_pool_passes.h"
#include "op_host/pool/max_pool_simt.h"

namespace ascops {
namespace {

using namespace maxpool;

const Tensor& Output(const Outputs& outputs, size_t number) {
  if (const std::optional<Tensor>& output = outputs[number]) return *output;
  throw std::logic_error("a max pool has no optional outputs");
}

void RequireIndices(const Tensor& indices) {
  Require(indices.dtype == Dtype::kInt32 || indices.dtype == Dtype::kInt64, indices.name, " is ",
          indices.TypeName(), "; it must be int32 or int64");
  RequireChannelsFirst(indices);
}

void RequireAdaptiveAxis(size_t axis, int64_t cells, int64_t windows) {
  Require(static_cast<long double>(windows) * cells < 0x1p62, "axis ", axis, " has ", cells,
          " cells and ", windows, " windows; their product must be below 2^62");
}

void RequirePlaneFits(const MaxPoolWindows& pool, const Chip& chip) {
  Require(chip.regbase || pool.PlaneCells() <= INT32_MAX, "one plane of self has ",
          pool.PlaneCells(), " elements; on ", chip.name, " the limit is 2^31-1 (2147483647)");
}

// Tries a method with either axis of planes side by side, and with one plane at a time.
template <typename Method, typename Tiling>
void TryEachForm(MaxPoolWindows pool, const Chip& chip, MaxPoolChoice<Tiling>& best) {
  constexpr int64_t kLongRow = 64;
  const int64_t row = pool.values.sizes[kWidth] * pool.values.sizes[kOtherPlanes];
  const bool in_rows = std::is_same_v<Method, LineMethod> || row >= kLongRow;
  for (int swaps = 0; swaps < 2; ++swaps) {
    pool.SwapPlanes();
    if (pool.cells.sizes[kPlanes] > 1) Method(pool, chip, BoxForm::kSideBySide).Improve(best);
  }
  Method(pool, chip, in_rows ? BoxForm::kOnePlaneRows : BoxForm::kOnePlane).Improve(best);
}

std::string Describe(const MaxPoolTiles& tiles, uint64_t ub_bytes, const std::string& method) {
  const auto list = [&](auto spatial, const auto* planes) {
    return Sizes{planes[1], planes[0], spatial(kDepth), spatial(kHeight), spatial(kWidth)};
  };
  const uint32_t* planes = tiles.tile + kSpatialAxes;
  return Text("cells ", list([&](int i) { return tiles.axes[i].cells; }, tiles.planes),
              ", windows ", list([&](int i) { return tiles.axes[i].windows; }, tiles.planes), '\n',
              tiles.count, " tiles of ", list([&](int i) { return tiles.tile[i]; }, planes),
              ", from chunks of ", list([&](int i) { return tiles.chunk[i]; }, planes), method,
              "\nlocal buffers: ", ub_bytes, " bytes");
}

std::string MethodOf(const SimtScatterTiling& /*tiling*/) { return ""; }
std::string MethodOf(const DirectMaxPoolTiling& /*tiling*/) { return ""; }
std::string MethodOf(const MemBaseGradTiling& tiling) {
  if (tiling.method == MemBaseGradTiling::Method::kScalar) return ", on the scalar unit";
  if (tiling.method == MemBaseGradTiling::Method::kCells)
    return Text(", all cells at once, colours: ", tiling.compare.Colours());
  return Text(", a line at a time, in pieces of ", Sizes{tiling.piece[0], tiling.piece[1]});
}
std::string MethodOf(const MaxPoolTiling& tiling) {
  std::string text = ", in passes along";
  for (uint32_t i = 0; i < tiling.pass_count; ++i) {
    const MaxPoolPass& pass = tiling.passes[i];
    text +=
        Text(i == 0 ? " " : ", ", "DHW"[pass.axis], " (", pass.groups, " x ", pass.taps, " taps)");
  }
  return text;
}

template <typename Tiling>
Plan PlanOf(const char* kernel, const MaxPoolChoice<Tiling>& best, const Chip& chip) {
  if (best.cycles == kImpossible) throw NoFit("no tiling fits this pool");
  const auto tiling = std::make_shared<const Tiling>(best.tiling);
  const auto describe = [tiling, bytes = best.ub_bytes] {
    return Describe(tiling->tiles, bytes, MethodOf(*tiling));
  };
  Plan plan{{{kernel, false, static_cast<uint32_t>(best.cores), {}, tiling, describe}}};
  plan.price_us = LaunchPriceUs(best.cycles * best.price_share, chip);
  return plan;
}

// The work is cut into at most `parts`.
Plan AiCpuPlan(const char* kernel, const MaxPoolWindows& pool, const Chip& chip, int64_t parts) {
  const auto tiling = std::make_shared<MaxPoolAiCpuTiling>();
  std::copy(pool.axes.begin(), pool.axes.end(), tiling->axes);
  std::copy_n(&pool.cells.sizes[kOtherPlanes], 2, tiling->planes);
  std::copy_n(pool.cells.strides.begin(), kPoolAxes, tiling->cell_strides);
  std::copy_n(pool.values.strides.begin(), kPoolAxes, tiling->value_strides);
  std::copy_n(pool.indices.strides.begin(), kPoolAxes, tiling->index_strides);
  tiling->index_bias = pool.index_bias;
  tiling->wide_indices = pool.indices.dtype == Dtype::kInt64;
  tiling->compensates = pool.MostTerms() > kMostPlainTerms;
  const int64_t cores = CoresFor(static_cast<double>(pool.cells.PayloadBytes()), AiCpuOf(chip));
  const auto describe = [] { return "one window at a time"; };
  return {{{kernel, true, static_cast<uint32_t>(std::min(cores, parts)), {}, tiling, describe}}};
}

Plan GradientPlan(const MaxPoolWindows& pool, const Chip& chip, bool adaptive) {
  if (!OnAiCore(pool.cells.dtype))
    return AiCpuPlan("max_pool_grad_aicpu", pool, chip, pool.cells.sizes[kPlanes]);
  if (chip.regbase) {
    MaxPoolChoice<SimtScatterTiling> best;
    SimtMethod(pool, chip).Improve(best);
    return PlanOf(adaptive ? "adaptive_max_pool_grad_simt" : "max_pool_grad_argmax", best, chip);
  }
  MaxPoolChoice<MemBaseGradTiling> best;
  TryEachForm<CellMethod>(pool, chip, best);
  TryEachForm<LineMethod>(pool, chip, best);
  ScalarMethod(pool, chip).Improve(best);
  return PlanOf(adaptive ? "adaptive_max_pool_grad" : "max_pool_grad_argmax", best, chip);
}

}  // namespace

WindowAxes MaxPool::Windows() const {
  return output_size ? WindowAxes{} : PoolWindows(axes, kernel_size, stride, padding, dilation);
}

Shapes MaxPool::OutputShapes() const {
  const WindowAxes windows = Windows();
  RequirePoolInput(input, axes);
  Sizes pooled = WindowedShape(input, windows, ceil_mode);
  const Sizes counts = output_size ? PerAxis(*output_size, "outputSize", axes, 0) : Sizes{};
  for (size_t i = 0, axis = input.rank() - axes; i < axes; ++i, ++axis) {
    Require(input.sizes[axis] > 0, input.name, " has shape ", input.sizes,
            "; a window needs at least one cell along each pooled axis");
    if (output_size) RequireAdaptiveAxis(axis, input.sizes[axis], pooled[axis] = counts[i]);
  }
  ShapeOnly(pooled, "the output", 0, input.rank());
  return {pooled, pooled};
}

Plan MaxPool::PlanFor(const Outputs& outputs, const Chip& chip) const {
  const Tensor& indices = Output(outputs, 1);
  RequireLikeInput(Output(outputs, 0), input);
  RequireIndices(indices);
  const MaxPoolWindows pool(input, Output(outputs, 0), indices, axes, Windows());
  RequirePlaneFits(pool, chip);
  Require(indices.dtype == Dtype::kInt64 || pool.PlaneCells() <= INT32_MAX,
          "one plane of self has ", pool.PlaneCells(), " elements, so ", indices.name,
          " must be int64");
  if (indices.Count() == 0) return {};

  Plan plan;
  if (OnAiCore(input.dtype)) {
    MaxPoolChoice<MaxPoolTiling> best;
    TryEachForm<PassMethod>(pool, chip, best);
    Require(best.cycles != kImpossible || pool.PlaneCells() <= INT32_MAX, "one plane of self has ",
            pool.PlaneCells(),
            " elements; a window's indices must lie within 2^31-1 of each other");
    MaxPoolChoice<DirectMaxPoolTiling> direct;
    MaxPoolWindows by_channel = pool;
    if (pool.cells.strides[kPlanes] != 1) by_channel.SwapPlanes();
    if (DirectMethod::Suits(by_channel, chip)) DirectMethod(by_channel, chip).Improve(direct);
    plan = direct.cycles < best.cycles ? PlanOf("max_pool_direct", direct, chip)
                                       : PlanOf("max_pool", best, chip);
  } else {
    const Sizes& sizes = pool.values.sizes;
    plan = AiCpuPlan("max_pool_aicpu", pool, chip, sizes[kPlanes] * sizes[kDepth] * sizes[kHeight]);
  }
  plan.launches[0].arguments = {Argument::Input(pool.cells), Argument::Output(pool.values),
                                Argument::Output(pool.indices)};
  return plan;
}

WindowAxes MaxPoolGrad::Windows() const {
  return kernel_size ? PoolWindows(axes, *kernel_size, stride, padding, dilation) : WindowAxes{};
}

Shapes MaxPoolGrad::OutputShapes() const {
  const WindowAxes windows = Windows();
  RequirePoolInput(input, axes);
  RequireLikeInput(grad, input);
  RequireIndices(indices);
  Sizes pooled = WindowedShape(input, windows, ceil_mode);
  for (size_t axis = input.rank() - axes; axis < input.rank() && windows.empty(); ++axis)
    RequireAdaptiveAxis(axis, input.sizes[axis], pooled[axis] = grad.sizes[axis]);
  RequireShape(grad, pooled);
  RequireShape(indices, pooled);
  return {input.sizes};
}

Plan MaxPoolGrad::PlanFor(const Outputs& outputs, const Chip& chip) const {
  RequireLikeInput(Output(outputs, 0), input);
  if (input.Count() == 0) return {};
  MaxPoolWindows pool(Output(outputs, 0), grad, indices, axes, Windows());
  RequirePlaneFits(pool, chip);
  // Where no window has a maximum, its index means nothing.
  const bool no_windows = pool.index_bias != 0 || grad.Count() == 0;
  if (no_windows) pool.axes[kWidth] = {pool.axes[kWidth].cells, 0, {1, 1, 0}, 1};

  Plan plan = GradientPlan(pool, chip, !kernel_size);
  plan.launches[0].arguments = {Argument::Output(pool.cells), Argument::Input(pool.values),
                                Argument::Input(pool.indices)};
  if (no_windows) return plan;
  plan.check_contents = [pool](void* const* addresses, ForEach for_each) {
    CheckIndices(pool, addresses[pool.indices.operand], for_each);
  };
  return plan;
}

}  // namespace ascops
