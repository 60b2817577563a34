#include "op_host/max_pool_grad.h"

#include <numeric>
#include <stdexcept>

#include "op_host/max_pool_trial.h"

namespace ascops {
namespace {

MaxMap Planes(int64_t count) { return {count, count, {1, 1, 0}, 1, false, 0}; }

// Gives a tensor the batch and depth axes that it lacks.
Layout WithFiveAxes(Layout layout, size_t spatial_axes) {
  const auto insert = [&](size_t axis) {
    layout.sizes.insert(layout.sizes.begin() + static_cast<long>(axis), 1);
    layout.strides.insert(layout.strides.begin() + static_cast<long>(axis), 1);
  };
  if (layout.rank() == spatial_axes + 1) insert(0);
  if (spatial_axes == 2) insert(2);
  return layout;
}

// One long axis of planes tiles better than two short ones.
void JoinPlanes(const std::array<Layout*, 3>& tensors) {
  for (const Layout* tensor : tensors) {
    const bool follows = tensor->strides[0] == tensor->strides[1] * tensor->sizes[1];
    if (!follows && tensor->sizes[0] != 1 && tensor->sizes[1] != 1) return;
  }
  for (Layout* tensor : tensors) {
    if (tensor->sizes[1] == 1) tensor->strides[1] = tensor->strides[0];
    tensor->sizes[1] *= std::exchange(tensor->sizes[0], 1);
  }
}

struct Choice {
  double cycles;
  MaxPoolGradTiling tiling;
  int64_t cores;
};

Choice Search(const MaxPoolProblem& problem, const Chip& chip, bool by_lines) {
  MaxPoolTrial trial(problem, chip, by_lines);
  const MaxPoolGradTiling& tiling = trial.tiling();
  MaxPoolGradTiling best{};
  TileSearch search([&](const TileSizes& sizes) { return trial.Price(sizes); },
                    [&] { best = tiling; });
  for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
    const MaxMap& map = tiling.axes[i].map;
    const int64_t limit = std::max(map.src_size, map.dst_size);
    const int64_t lanes = i == LaneLayout::kPlaneAxis ? kRepeatFloats : 1;
    search.AddAxis(map.dst_size, trial.ByPlanes() && i < 2 ? std::min(limit, lanes) : limit);
  }
  const TileSizes& limits = search.limits();
  const auto grow = [&](TileSizes sizes) {
    if (trial.ByPlanes()) sizes[LaneLayout::kPlaneAxis] = limits[LaneLayout::kPlaneAxis];
    search.Grow(sizes);
  };
  // Also from whole rows, planes and so on: their gain may lie beyond a step that costs.
  for (uint32_t whole = 0; whole < kMaxPoolAxes; ++whole) {
    TileSizes sizes = limits;
    std::fill_n(sizes.begin(), kMaxPoolAxes - whole, 1);
    grow(sizes);
  }
  // And from tiles two windows deep and high, since thinner ones read each window many times.
  TileSizes sizes{};
  for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
    sizes[i] =
        std::min(limits[i],
                 i == tiling.spatial[2] ? kRepeatFloats : 2 * tiling.axes[i].map.windows.span - 1);
  }
  grow(sizes);
  if (search.best_cycles() != kImpossible) search.Refine();
  return {search.best_cycles(), best, std::min(best.tiles, trial.cores())};
}

}  // namespace

MaxPoolProblem::MaxPoolProblem(const Layout& grad_output, const Layout& index_tensor,
                               const Layout& grad_input, size_t spatial_axes,
                               const WindowAxes& windows)
    : grads(WithFiveAxes(grad_output, spatial_axes)),
      indices(WithFiveAxes(index_tensor, spatial_axes)),
      out(WithFiveAxes(grad_input, spatial_axes)),
      adaptive(windows.empty()) {
  JoinPlanes({&grads, &indices, &out});
  int64_t index_step = 1;
  for (size_t axis = kMaxPoolAxes; axis-- > 2; index_step *= out.sizes[axis]) {
    const int64_t count = grads.sizes[axis];
    const int64_t size = out.sizes[axis];
    if (!adaptive) {
      const WindowAxis& window = windows[axis - 2];
      maps[axis] = {count,           size,  {window.Span(), window.stride, window.front},
                    window.dilation, false, index_step};
      // Dilation can step over every cell, but only of an axis with one window. Then no window has
      // a maximum, and its index means nothing.
      if (count == 1 && maps[axis].CellsWithin(0, {0, size}).empty())
        maps[axis].src_size = grads.sizes[axis] = indices.sizes[axis] = 0;
    } else if (count == 0 || size % count == 0) {
      const int64_t each = std::max<int64_t>(size / std::max<int64_t>(count, 1), 1);
      maps[axis] = {count, size, {each, each, 0}, 1, false, index_step};
    } else {
      const int64_t longest = CeilDiv(size + count - std::gcd(size, count), count);
      maps[axis] = {count, size, {longest, 1, 0}, 1, true, index_step};
    }
  }
  for (size_t axis = 0; axis < 2; ++axis) maps[axis] = Planes(out.sizes[axis]);
}

Plan PlanMaxPoolGrad(const MaxPoolProblem& problem, const Chip& chip) {
  if (problem.out.Count() == 0) return {};
  const char* adaptive = chip.regbase ? "adaptive_max_pool_grad_simt" : "adaptive_max_pool_grad";
  const bool on_aicpu = !OnAiCore(problem.out.dtype);
  Choice best = Search(problem, chip, false);
  if (!chip.regbase && !on_aicpu) {
    const Choice lines = Search(problem, chip, true);
    if (lines.cycles < best.cycles) best = lines;
  }
  if (best.cycles == kImpossible) throw std::logic_error("no tiling fits this pool");
  best.tiling.ub_bytes = best.tiling.buffers.TotalBytes();
  const auto tiling = std::make_shared<const MaxPoolGradTiling>(best.tiling);
  const auto describe = [tiling] {
    return DescribeTiles(tiling->axes, tiling->out, tiling->tiles) +
           (tiling->by_lines ? ", a line at a time" : "") +
           "\nlocal buffers: " + std::to_string(tiling->buffers.TotalBytes()) + " bytes";
  };
  const char* kernel = problem.adaptive ? adaptive : "max_pool_grad_argmax";
  Launch launch = {on_aicpu ? "max_pool_grad_aicpu" : kernel,
                   on_aicpu,
                   static_cast<uint32_t>(best.cores),
                   {},
                   tiling,
                   describe};
  launch.arguments = {Argument::Input(0, problem.grads), Argument::Input(1, problem.indices),
                      Argument::Output(2, problem.out)};
  return {{launch}};
}

}  // namespace ascops
