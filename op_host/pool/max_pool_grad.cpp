#include "op_host/pool/max_pool_grad.h"

#include "op_host/pool/checks.h"
#include "op_host/pool/max_pool_indices.h"
#include "op_host/pool/max_pool_lines.h"
#include "op_host/pool/max_pool_planes.h"
#include "op_host/pool/max_pool_simt.h"

namespace ascops {
namespace {

struct Choice {
  double cycles;
  MaxPoolGradTiling tiling;
  int64_t cores;
};

Choice Search(MaxPoolMethod&& method) {
  MaxPoolGradTiling& tiling = method.tiling();
  TileSearch<MaxPoolGradTiling> search(tiling,
                                       [&](const TileSizes& sizes) { return method.Price(sizes); });
  for (uint32_t i = 0; i < kMaxPoolAxes; ++i) {
    const MaxMap& map = tiling.axes[i].map;
    const int64_t limit = std::max(map.src_size, map.dst_size);
    const int64_t lanes = i == LaneLayout::kPlaneAxis ? kRepeatFloats : 1;
    search.AddAxis(map.dst_size,
                   method.HasPlanesAsLanes() && i < 2 ? std::min(limit, lanes) : limit);
  }
  const TileSizes& limits = search.limits();
  const auto grow = [&](TileSizes sizes) {
    if (method.HasPlanesAsLanes()) sizes[LaneLayout::kPlaneAxis] = limits[LaneLayout::kPlaneAxis];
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
  return {search.best_cycles(), search.best(), std::min(search.best().tiles, method.cores())};
}

}  // namespace

WindowAxes MaxPoolGrad::Windows() const {
  return kernel_size ? PoolWindows(axes, *kernel_size, stride, padding, dilation) : WindowAxes{};
}

Shapes MaxPoolGrad::OutputShapes() const {
  const WindowAxes windows = Windows();
  RequirePoolInput(input, axes);
  RequireLikeInput(grad, input);
  Require(indices.dtype == Dtype::kInt32 || indices.dtype == Dtype::kInt64, "indices is ",
          indices.TypeName(), "; it must be int32 or int64");
  RequireChannelsFirst(indices);
  Sizes pooled = WindowedShape(input, windows, ceil_mode);
  for (size_t axis = input.rank() - axes; axis < input.rank() && windows.empty(); ++axis) {
    pooled[axis] = grad.sizes[axis];
    Require(static_cast<long double>(pooled[axis]) * input.sizes[axis] < 0x1p62, "axis ", axis,
            " has ", input.sizes[axis], " cells and ", pooled[axis],
            " windows; their product must be below 2^62");
  }
  RequireShape(grad, pooled);
  RequireShape(indices, pooled);
  return {input.sizes};
}

Plan MaxPoolGrad::PlanFor(const Outputs& outputs, const Chip& chip) const {
  RequireLikeInput(*outputs[0], input);
  const MaxPoolWindows pool(grad, indices, *outputs[0], axes, Windows());
  const int64_t plane = pool.maps[2].dst_size * pool.maps[2].index_step;
  Require(chip.regbase || plane <= INT32_MAX, "one plane of self has ", plane, " elements; on ",
          chip.name, " the limit is 2^31-1 (2147483647)");
  if (input.Count() == 0) return {};

  const bool on_aicpu = !OnAiCore(input.dtype);
  const bool scatters = chip.regbase || on_aicpu;
  Choice best = scatters ? Search(SimtMethod(pool, chip)) : Search(PlaneMethod(pool, chip));
  if (!scatters) {
    const Choice lines = Search(LineMethod(pool, chip));
    if (lines.cycles < best.cycles) best = lines;
  }
  if (best.cycles == kImpossible) throw NoFit("no tiling fits this pool");
  const auto tiling = std::make_shared<const MaxPoolGradTiling>(best.tiling);
  const auto describe = [tiling] {
    return Text(DescribeTiles(tiling->axes, tiling->out, tiling->tiles),
                tiling->by_lines ? ", a line at a time" : "", "\nlocal buffers: ", tiling->ub_bytes,
                " bytes");
  };
  const char* adaptive = chip.regbase ? "adaptive_max_pool_grad_simt" : "adaptive_max_pool_grad";
  const char* kernel = kernel_size ? "max_pool_grad_argmax" : adaptive;
  Plan plan;
  plan.launches = {
      {on_aicpu ? "max_pool_grad_aicpu" : kernel,
       on_aicpu,
       static_cast<uint32_t>(best.cores),
       {Argument::Input(pool.grads), Argument::Input(pool.indices), Argument::Output(pool.out)},
       tiling,
       describe}};
  plan.price_us = LaunchPriceUs(best.cycles, chip);
  plan.check_contents = [pool](void* const* addresses, ForEach for_each) {
    CheckIndices(pool, addresses[pool.indices.operand], for_each);
  };
  return plan;
}

}  // namespace ascops
