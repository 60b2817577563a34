// Means over any axes.
#pragma once

#include <numeric>

#include "op_host/common/problem.h"
#include "op_host/fold/sum.h"

namespace ascops {

struct Mean {
  Tensor input;
  Sizes dim;
  bool keep_dim;
  bool noop_with_empty_dim = false;         // Otherwise an empty `dim` is every axis.
  std::optional<Type> cast = std::nullopt;  // Without one, the output has the input's type.
  ASCOPS_PLAN_KEY(input, dim, keep_dim, noop_with_empty_dim, cast)

  Shapes OutputShapes() const {
    const std::vector<bool> reduced = Reduced();
    RequireCastable(input, cast.value_or(input), "dtype");
    Sizes shape;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (keep_dim || !reduced[axis]) shape.push_back(reduced[axis] ? 1 : input.sizes[axis]);
    }
    return {shape};
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    Tensor out = Wanted(outputs);
    const Type added = cast.value_or(input);
    if (!cast) RequireSameType(out, input);
    RequireCastable(added, out, "out");
    Require(out.is_complex || !added.is_complex, "out is ", out.TypeName(),
            "; it must be complex like dtype ", added.TypeName());
    const std::vector<bool> reduced = Reduced();
    for (size_t axis = 0; axis < input.rank() && !keep_dim; ++axis) {
      if (reduced[axis]) out.InsertAxes(axis);
    }
    return PlanMean(input, added, out, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

 private:
  std::vector<bool> Reduced() const {
    const auto rank = static_cast<int64_t>(std::max<size_t>(input.rank(), 1));  // A scalar takes 0.
    std::vector<bool> reduced(rank, dim.empty() && !noop_with_empty_dim);
    for (const int64_t axis : dim) {
      Require(axis >= -rank && axis < rank, "dim holds ", axis, "; it must be in [", -rank, ", ",
              rank - 1, "]");
      const int64_t index = axis < 0 ? axis + rank : axis;
      Require(!reduced[index], "dim is ", dim, "; axis ", index, " may appear only once");
      reduced[index] = true;
    }
    return reduced;
  }

  // A conversion may lose precision but not kind, except that PyTorch lets a complex input be real.
  static void RequireCastable(const Type& from, const Type& to, const char* name) {
    Require(to.dtype != Dtype::kBool, name, " is bool; a mean needs a numeric dtype");
    Require(IsFloating(to.dtype) || !IsFloating(from.dtype), name, " is ", to.TypeName(),
            ", to which ", from.TypeName(), " cannot be cast; it must be a float or complex type");
  }
};

// The mean over every axis after the first two, which stay with size 1.
struct GlobalAveragePool {
  Tensor input;
  ASCOPS_PLAN_KEY(input)

  Shapes OutputShapes() const {
    RequireRealFloat(input);
    RequireRank(input, 4, 8);
    RequireChannelsFirst(input);
    return AsMean().OutputShapes();
  }

  Plan PlanFor(const Outputs& outputs, const Chip& chip) const {
    RequireChannelsFirst(Wanted(outputs));
    return AsMean().PlanFor(outputs, chip);
  }

  Peer PeerCost(const Outputs& outputs, const Chip& chip) const;

 private:
  Mean AsMean() const {
    Sizes dim(input.rank() - 2);
    std::iota(dim.begin(), dim.end(), 2);
    return {input, dim, true};
  }
};

}  // namespace ascops
