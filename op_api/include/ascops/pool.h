#pragma once

#include "ascops/ascops.h"

/* "aclnnop/aclnn_avgpool2d.h", "aclnnop/aclnn_avgpool3d.h": PyTorch's rules. An empty stride is the
 * kernel size, and a divisorOverride of 0 is none. */
ASCOPS_ENTRY(aclnnAvgPool2d, const aclTensor* self, const aclIntArray* kernelSize,
             const aclIntArray* strides, const aclIntArray* paddings, bool ceilMode,
             bool countIncludePad, int64_t divisorOverride, int8_t cubeMathType, aclTensor* out);
ASCOPS_ENTRY(aclnnAvgPool3d, const aclTensor* self, const aclIntArray* kernelSize,
             const aclIntArray* stride, const aclIntArray* padding, bool ceilMode,
             bool countIncludePad, int64_t divisorOverride, aclTensor* out);

/* "aclnnop/aclnn_avgpool2d_backward.h", "aclnnop/aclnn_avgpool3d_backward.h" */
ASCOPS_ENTRY(aclnnAvgPool2dBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
             bool ceilMode, bool countIncludePad, int64_t divisorOverride, int8_t cubeMathType,
             aclTensor* gradInput);
ASCOPS_ENTRY(aclnnAvgPool3dBackward, const aclTensor* gradOutput, const aclTensor* self,
             const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
             bool ceilMode, bool countIncludePad, int64_t divisorOverride, aclTensor* gradInput);

/* "ascops/avg_pool_grad.h": TensorFlow's AvgPoolGrad, whose padding is SAME or VALID and dataFormat
 * NHWC or NCHW, and the graph operator AvgPoolV2Grad. Its pads (top, bottom, left, right) and
 * ceilMode count only where paddingMode is CALCULATED. */
ASCOPS_ENTRY(ascopsAvgPoolGrad, const aclTensor* inputGrad, const aclIntArray* origInputShape,
             const aclIntArray* ksize, const aclIntArray* strides, const char* padding,
             const char* dataFormat, aclTensor* outGrad);
ASCOPS_ENTRY(ascopsAvgPoolV2Grad, const aclTensor* inputGrad, const aclIntArray* origInputShape,
             const aclIntArray* ksize, const aclIntArray* strides, const char* paddingMode,
             const aclIntArray* pads, const char* dataFormat, bool globalPooling, bool ceilMode,
             bool exclusive, int64_t divisorOverride, aclTensor* outGrad);

/* "aclnnop/aclnn_adaptive_avg_pool2d.h", "aclnnop/aclnn_adaptive_avg_pool3d.h": outputSize may be
 * larger than the input. */
ASCOPS_ENTRY(aclnnAdaptiveAvgPool2d, const aclTensor* self, const aclIntArray* outputSize,
             aclTensor* out);
ASCOPS_ENTRY(aclnnAdaptiveAvgPool3d, const aclTensor* self, const aclIntArray* outputSize,
             aclTensor* out);

/* "aclnnop/aclnn_adaptive_avg_pool2d_backward.h", "aclnnop/aclnn_adaptive_avg_pool3d_backward.h" */
ASCOPS_ENTRY(aclnnAdaptiveAvgPool2dBackward, const aclTensor* gradOutput, const aclTensor* self,
             aclTensor* out);
ASCOPS_ENTRY(aclnnAdaptiveAvgPool3dBackward, const aclTensor* gradOutput, const aclTensor* self,
             aclTensor* out);
