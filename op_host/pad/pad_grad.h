// The gradient of replication or reflection padding.
#pragma once

#include "op_host/common/problem.h"
#include "op_host/fold/search.h"
#include "op_kernel/pad/pad_map.h"

namespace ascops {

struct PadGrad {
  Tensor grad;
  Tensor input;
  Sizes padding;  // In PyTorch's order, the last axis first.
  size_t axes;
  PadMode mode;
  ASCOPS_PLAN_KEY(grad, input, padding, axes, mode)

  Shapes OutputShapes() const {
    Require(IsFloating(input.dtype), input.name, " is ", input.TypeName(),
            "; it must be a float or complex type");
    RequireSameType(grad, input);
    RequireRank(input, axes + 1, axes + 2);
    Require(padding.size() == 2 * axes, "padding is ", padding, "; it must have ", 2 * axes,
            " values");
    Sizes padded = input.sizes;
    for (size_t pair = 0; pair < axes; ++pair) {
      const size_t axis = input.rank() - 1 - pair;
      const int64_t size = input.sizes[axis];
      const int64_t front = padding[2 * pair];
      const int64_t back = padding[2 * pair + 1];
      Require(mode != PadMode::kReflect || std::max(front, back) < size, "padding is ", padding,
              "; a reflection must be shorter than axis ", axis, " of ", input.name,
              ", whose size is ", size);
      padded[axis] += front + back;
      Require(padded[axis] >= 0, "padding is ", padding, "; it may crop at most the ", size,
              " positions of axis ", axis, " of ", input.name);
    }
    RequireShape(grad, padded);
    return {input.sizes};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    const Tensor& result = Wanted(outputs);
    RequireSameType(result, input);
    auto fold = Fold<PadMap>::Between(grad, result);
    for (size_t axis = 0; axis < result.rank(); ++axis) {
      const size_t pair = 2 * (result.rank() - 1 - axis);
      const int64_t front = pair < padding.size() ? padding[pair] : 0;
      PadMap map = {grad.sizes[axis], result.sizes[axis], front, mode == PadMode::kReflect, false};
      // No output may have both mirror images.
      map.rewrites = chip.regbase && SizeOf(input.dtype) == 2 &&
                     map.Padding() <= std::min<int64_t>(8, map.dst_size - 2);
      fold.Add(map, grad.strides[axis], result.strides[axis]);
    }
    return PlanFold("pad_grad", fold, grad, result, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;
};

}  // namespace ascops
