#include "ascops/reduce.h"

#include "op_api/runtime/entry.h"
#include "op_host/reduce/mean.h"

using namespace ascops;

ASCOPS_DEFINE_ENTRY(aclnnMean, const aclTensor* self, const aclIntArray* dim, bool keepDim,
                    aclDataType dtype, aclTensor* out) {
  return ASCOPS_PLAN(Mean, {ARG(out)}, INPUT(self), ARG(dim), keepDim,
                     /*noop_with_empty_dim=*/false, ARG(dtype));
}

ASCOPS_DEFINE_ENTRY(aclnnMeanV2, const aclTensor* self, const aclIntArray* dim, bool keepDim,
                    bool noopWithEmptyAxes, aclTensor* out) {
  return ASCOPS_PLAN(Mean, {ARG(out)}, INPUT(self), ARG(dim), keepDim, noopWithEmptyAxes);
}

ASCOPS_DEFINE_ENTRY(aclnnGlobalAveragePool, const aclTensor* self, aclTensor* out) {
  return ASCOPS_PLAN(GlobalAveragePool, {ARG(out)}, INPUT(self));
}
