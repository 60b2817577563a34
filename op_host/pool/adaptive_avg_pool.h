// Adaptive average pooling, and its gradient.
#pragma once

#include "op_host/pool/avg_pool.h"
#include "op_kernel/pool/adaptive_map.h"

namespace ascops {

// The period that leaves the fewest pieces in a long tile: one for each start within the period,
// and more as the starts drift.
inline int32_t BestPeriod(Shares shares) {
  const auto items = static_cast<double>(std::min<int64_t>(shares.count, 2048));
  const auto pieces = [&](int64_t period) {
    const int64_t rest = period * (shares.total % shares.count) % shares.count;
    const auto drift = static_cast<double>(std::min(rest, shares.count - rest));
    return static_cast<double>(period) + 2 * items * drift / static_cast<double>(shares.count);
  };
  int32_t best = 1;
  for (int32_t period = 2; period < std::min(pieces(best), items); ++period) {
    if (pieces(period) < pieces(best)) best = period;
  }
  return best;
}

// `cells` is the tensor with the input's shape, and `pooled` the one with the output's.
inline Plan PlanAdaptiveAverage(const Tensor& cells, const Tensor& pooled, size_t axes,
                                bool gradient, const Chip& chip) {
  const Tensor& src = gradient ? pooled : cells;
  const Tensor& dst = gradient ? cells : pooled;
  const size_t leading = cells.rank() - axes;
  WindowAxes even;
  for (size_t axis = leading; axis < cells.rank(); ++axis) {
    const int64_t each = cells.sizes[axis] / std::max<int64_t>(pooled.sizes[axis], 1);
    if (each * pooled.sizes[axis] == cells.sizes[axis] || src.Count() == 0)
      even.push_back({std::max<int64_t>(each, 1), std::max<int64_t>(each, 1), 0, 0});
  }
  if (even.size() == axes)
    return (gradient ? PlanAvgPoolGrad : PlanAvgPool)(src, dst, even, false, 0, chip);
  if (dst.Count() == 0) return {};

  auto fold = Fold<AdaptiveMap>::Between(src, dst);
  for (size_t axis = 0; axis < cells.rank(); ++axis) {
    AdaptiveMap map = {src.sizes[axis], dst.sizes[axis], 1, gradient};
    if (!map.IsIdentity()) map.period = BestPeriod(map.Items());
    fold.Add(map, src.strides[axis], dst.strides[axis]);
  }
  return PlanFold(gradient ? "adaptive_avg_pool_grad" : "adaptive_avg_pool", fold, src, dst, chip);
}

struct AdaptiveAvgPool {
  size_t axes;
  Tensor input;
  Sizes output_size;
  ASCOPS_PLAN_KEY(axes, input, output_size)

  Shapes OutputShapes() const {
    RequirePoolInput(input, axes);
    return {AdaptiveShape(input, PerAxis(output_size, "outputSize", axes, 0))};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    RequireLikeInput(Wanted(outputs), input);
    return PlanAdaptiveAverage(input, Wanted(outputs), axes, /*gradient=*/false, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

  static Sizes AdaptiveShape(const Tensor& input, const Sizes& counts) {
    Sizes shape = input.sizes;
    for (size_t i = 0, axis = shape.size() - counts.size(); i < counts.size(); ++i, ++axis) {
      Require(shape[axis] > 0, input.name, " has shape ", input.sizes, "; axis ", axis,
              " must have a cell to average");
      Require(static_cast<long double>(counts[i]) * shape[axis] < 0x1p60, "axis ", axis, " has ",
              shape[axis], " cells and ", counts[i], " windows; their product must be below 2^60");
      shape[axis] = counts[i];
    }
    return ShapeOnly(shape, "the output", 0, shape.size()).sizes;
  }
};

struct AdaptiveAvgPoolGrad {
  size_t axes;
  Tensor grad;
  Tensor input;
  ASCOPS_PLAN_KEY(axes, grad, input)

  Shapes OutputShapes() const {
    RequirePoolInput(input, axes);
    RequireLikeInput(grad, input);
    const Sizes counts(grad.sizes.end() - static_cast<long>(axes), grad.sizes.end());
    RequireShape(grad, AdaptiveAvgPool::AdaptiveShape(input, counts));
    return {input.sizes};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    RequireLikeInput(Wanted(outputs), input);
    return PlanAdaptiveAverage(Wanted(outputs), grad, axes, /*gradient=*/true, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;
};

}  // namespace ascops
