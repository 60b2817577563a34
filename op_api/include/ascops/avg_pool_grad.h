#pragma once

#include "ascops/ascops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* TensorFlow's AvgPoolGrad. padding is SAME or VALID, and dataFormat NHWC or NCHW. */
ASCOPS_API aclnnStatus ascopsAvgPoolGradGetWorkspaceSize(
    const aclTensor* inputGrad, const aclIntArray* origInputShape, const aclIntArray* ksize,
    const aclIntArray* strides, const char* padding, const char* dataFormat, aclTensor* outGrad,
    uint64_t* workspaceSize, aclOpExecutor** executor);
ASCOPS_API aclnnStatus ascopsAvgPoolGrad(void* workspace, uint64_t workspaceSize,
                                         aclOpExecutor* executor, aclrtStream stream);

/* The graph operator AvgPoolV2Grad. pads (top, bottom, left, right) and ceilMode count only where
 * paddingMode is CALCULATED. */
ASCOPS_API aclnnStatus ascopsAvgPoolV2GradGetWorkspaceSize(
    const aclTensor* inputGrad, const aclIntArray* origInputShape, const aclIntArray* ksize,
    const aclIntArray* strides, const char* paddingMode, const aclIntArray* pads,
    const char* dataFormat, bool globalPooling, bool ceilMode, bool exclusive,
    int64_t divisorOverride, aclTensor* outGrad, uint64_t* workspaceSize, aclOpExecutor** executor);
ASCOPS_API aclnnStatus ascopsAvgPoolV2Grad(void* workspace, uint64_t workspaceSize,
                                           aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
