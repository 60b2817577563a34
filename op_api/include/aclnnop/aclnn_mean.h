#pragma once

#include "ascops/ascops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Converts self to dtype and averages it over dim, or over all axes if dim is empty. */
ASCOPS_API aclnnStatus aclnnMeanGetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                 bool keepDim, aclDataType dtype, aclTensor* out,
                                                 uint64_t* workspaceSize, aclOpExecutor** executor);
ASCOPS_API aclnnStatus aclnnMean(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                 aclrtStream stream);

/* As aclnnMean with no conversion. With noopWithEmptyAxes, an empty dim makes it a copy. */
ASCOPS_API aclnnStatus aclnnMeanV2GetWorkspaceSize(const aclTensor* self, const aclIntArray* dim,
                                                   bool keepDim, bool noopWithEmptyAxes,
                                                   aclTensor* out, uint64_t* workspaceSize,
                                                   aclOpExecutor** executor);
ASCOPS_API aclnnStatus aclnnMeanV2(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                                   aclrtStream stream);

#ifdef __cplusplus
}
#endif
