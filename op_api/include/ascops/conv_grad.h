#pragma once

#include "ascops/ascops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The input gradient alone, for a caller who has the input's shape and no input. */
ASCOPS_API aclnnStatus ascopsConvolutionInputGradGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* weight, const aclIntArray* inputSize,
    const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation, int groups,
    aclTensor* gradInput, uint64_t* workspaceSize, aclOpExecutor** executor);
ASCOPS_API aclnnStatus ascopsConvolutionInputGrad(void* workspace, uint64_t workspaceSize,
                                                  aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
