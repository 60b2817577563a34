#pragma once

#include "ascops/ascops.h"

/* "aclnnop/aclnn_adaptive_max_pool2d_backward.h", "aclnnop/aclnn_adaptive_max_pool3d_backward.h",
 * "aclnnop/aclnn_max_pool3d_with_argmax_backward.h": indices, int32 or int64, holds each window's
 * cell as an offset within its plane. */
ASCOPS_ENTRY(aclnnAdaptiveMaxPool2dBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, aclTensor* gradInput);
ASCOPS_ENTRY(aclnnAdaptiveMaxPool3dBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, aclTensor* gradInput);
ASCOPS_ENTRY(aclnnMaxPool3dWithArgmaxBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, const aclIntArray* kernelSize, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode,
             aclTensor* gradInput);
