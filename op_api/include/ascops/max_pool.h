#pragma once

#include "ascops/ascops.h"

/* "aclnnop/aclnn_max_pool2d_with_indices.h", "aclnnop/aclnn_max_pool3d_with_argmax.h",
 * "aclnnop/aclnn_adaptive_max_pool2d.h", "aclnnop/aclnn_adaptive_max_pool3d.h": PyTorch's rules. An
 * index, int32 or int64, is the offset of a window's maximum within its plane. */
ASCOPS_ENTRY(aclnnMaxPool2dWithIndices, const aclTensor* self, const aclIntArray* kernelSize,
             const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
             bool ceilMode, aclTensor* out, aclTensor* indices);
ASCOPS_ENTRY(aclnnMaxPool3dWithArgmax, const aclTensor* self, const aclIntArray* kernelSize,
             const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation,
             bool ceilMode, aclTensor* out, aclTensor* indices);
ASCOPS_ENTRY(aclnnAdaptiveMaxPool2d, const aclTensor* self, const aclIntArray* outputSize,
             aclTensor* outputOut, aclTensor* indicesOut);
ASCOPS_ENTRY(aclnnAdaptiveMaxPool3d, const aclTensor* self, const aclIntArray* outputSize,
             aclTensor* outputOut, aclTensor* indicesOut);

/* "aclnnop/aclnn_adaptive_max_pool2d_backward.h", "aclnnop/aclnn_adaptive_max_pool3d_backward.h",
 * "aclnnop/aclnn_max_pool2d_with_indices_backward.h",
 * "aclnnop/aclnn_max_pool3d_with_argmax_backward.h": each index must lie in its own window. */
ASCOPS_ENTRY(aclnnAdaptiveMaxPool2dBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, aclTensor* gradInput);
ASCOPS_ENTRY(aclnnAdaptiveMaxPool3dBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, aclTensor* gradInput);
ASCOPS_ENTRY(aclnnMaxPool2dWithIndicesBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, const aclIntArray* kernelSize, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode,
             aclTensor* gradInput);
ASCOPS_ENTRY(aclnnMaxPool3dWithArgmaxBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclTensor* indices, const aclIntArray* kernelSize, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool ceilMode,
             aclTensor* gradInput);
