#include "op_host/reduce_mean.h"

#include "aclnnop/aclnn_global_average_pool.h"
#include "aclnnop/aclnn_mean.h"
#include "op_api/checks.h"
#include "op_api/executor.h"
#include "op_api/plan_cache.h"

namespace ascops {
namespace {

std::vector<bool> ReadAxes(const Sizes& dim, size_t rank, bool empty_means_all) {
  const auto bound = static_cast<int64_t>(std::max<size_t>(rank, 1));  // A scalar takes 0 and -1.
  std::vector<bool> reduced(bound, dim.empty() && empty_means_all);
  for (const int64_t axis : dim) {
    Require(axis >= -bound && axis < bound, "dim holds ", axis, "; it must be in [", -bound, ", ",
            bound - 1, "]");
    const int64_t index = axis < 0 ? axis + bound : axis;
    Require(!reduced[index], "dim is ", dim, "; axis ", index, " may appear only once");
    reduced[index] = true;
  }
  return reduced;
}

// A conversion may lose precision but not kind, except that PyTorch lets a complex input be real.
void RequireCastable(const Type& from, const Type& to, const char* name) {
  Require(to.dtype != Dtype::kBool, name, " is bool; a mean needs a numeric dtype");
  Require(IsFloating(to.dtype) || !IsFloating(from.dtype), name, " is ", to.name, ", to which ",
          from.name, " cannot be cast; it must be a float or complex type");
}

Call Mean(const Tensor& self, const std::vector<bool>& reduced, bool keep_dim, const Type& cast,
          const Tensor& out, const Chip& chip) {
  RequireCastable(*self.type, cast, "dtype");
  RequireCastable(cast, *out.type, "out");
  Require(out.is_complex || !cast.is_complex, "out is ", out.type->name,
          "; it must be complex like dtype ", cast.name);
  Sizes expected;
  for (size_t axis = 0; axis < self.rank(); ++axis) {
    if (keep_dim || !reduced[axis]) expected.push_back(reduced[axis] ? 1 : self.sizes[axis]);
  }
  // The vendor's entries take a scalar result as one element of rank 1.
  if (!expected.empty() || out.sizes != Sizes{1}) RequireShape(out, expected);
  Layout kept = out;
  for (size_t axis = 0; axis < self.rank() && !keep_dim; ++axis) {
    if (!reduced[axis]) continue;
    kept.sizes.insert(kept.sizes.begin() + static_cast<long>(axis), 1);
    kept.strides.insert(kept.strides.begin() + static_cast<long>(axis), 1);
  }
  constexpr size_t kMostMergedAxes = 8;
  const size_t merged = self.rank() > kMostMergedAxes ? MergedRank(self, reduced, kept) : 0;
  Require(merged <= kMostMergedAxes, "self has shape ", self.sizes, ", which leaves rank ", merged,
          " once neighbouring axes are merged; the limit is ", kMostMergedAxes);
  return {{self, out},
          Remembered<PlanReduceMean>(self, reduced, cast.dtype, cast.is_complex, kept, chip)};
}

}  // namespace
}  // namespace ascops

using namespace ascops;

aclnnStatus aclnnMeanGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim, bool keepDim,
                                      aclDataType dtype, aclTensor* out, uint64_t* workspaceSize,
                                      aclOpExecutor** executor) {
  return FirstPhase("aclnnMean", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{self, "self"}, {dim, "dim"}, {out, "out"}});
    const Tensor input = ReadTensor(self, "self");
    return Mean(input, ReadAxes(ReadArray(dim, "dim"), input.rank(), true), keepDim,
                ReadType(dtype, "dtype"), ReadOutput(out, "out"), chip);
  });
}
ASCOPS_SECOND_PHASE(aclnnMean)

aclnnStatus aclnnMeanV2GetWorkspaceSize(const aclTensor* self, const aclIntArray* dim, bool keepDim,
                                        bool noopWithEmptyAxes, aclTensor* out,
                                        uint64_t* workspaceSize, aclOpExecutor** executor) {
  return FirstPhase("aclnnMeanV2", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{self, "self"}, {dim, "dim"}, {out, "out"}});
    const Tensor input = ReadTensor(self, "self");
    const Tensor output = ReadOutput(out, "out");
    RequireSameType(output, input);
    return Mean(input, ReadAxes(ReadArray(dim, "dim"), input.rank(), !noopWithEmptyAxes), keepDim,
                *input.type, output, chip);
  });
}
ASCOPS_SECOND_PHASE(aclnnMeanV2)

aclnnStatus aclnnGlobalAveragePoolGetWorkspaceSize(const aclTensor* self, aclTensor* out,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return FirstPhase("aclnnGlobalAveragePool", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{self, "self"}, {out, "out"}});
    const Tensor input = ReadTensor(self, "self");
    const Tensor output = ReadOutput(out, "out");
    RequireRealFloat(input);
    RequireSameType(output, input);
    RequireRank(input, 4, kMostAxes);
    RequireChannelsFirst(input);
    RequireChannelsFirst(output);
    std::vector<bool> reduced(input.rank(), true);
    reduced[0] = reduced[1] = false;
    return Mean(input, reduced, true, *input.type, output, chip);
  });
}
ASCOPS_SECOND_PHASE(aclnnGlobalAveragePool)
