#pragma once

#include "ascops/ascops.h"

/* "aclnnop/aclnn_mean.h": converts self to dtype and averages it over dim, or over all axes if dim
 * is empty. V2 converts nothing, and with noopWithEmptyAxes an empty dim makes it a copy. */
ASCOPS_ENTRY(aclnnMean, const aclTensor* self, const aclIntArray* dim, bool keepDim,
             aclDataType dtype, aclTensor* out);
ASCOPS_ENTRY(aclnnMeanV2, const aclTensor* self, const aclIntArray* dim, bool keepDim,
             bool noopWithEmptyAxes, aclTensor* out);

/* "aclnnop/aclnn_global_average_pool.h": averages every axis after the first two, and keeps them.
 */
ASCOPS_ENTRY(aclnnGlobalAveragePool, const aclTensor* self, aclTensor* out);
