#pragma once

#include "ascops/ascops.h"

/* "aclnnop/aclnn_convolution.h": bias may be null. A 1-D or 2-D padding may have a value for each
 * side: top, bottom, left, right. A cubeMathType of 1 or 3 lets an NPU round float32 to HF32. */
ASCOPS_ENTRY(aclnnConvolution, const aclTensor* input, const aclTensor* weight,
             const aclTensor* bias, const aclIntArray* stride, const aclIntArray* padding,
             const aclIntArray* dilation, bool transposed, const aclIntArray* outputPadding,
             int64_t groups, aclTensor* output, int8_t cubeMathType);

/* "aclnnop/aclnn_convolution_backward.h": outputMask chooses among gradInput, gradWeight and
 * gradBias; the others may be null. */
ASCOPS_ENTRY(aclnnConvolutionBackward, const aclTensor* gradOutput, const aclTensor* input,
             const aclTensor* weight, const aclIntArray* biasSizes, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool transposed,
             const aclIntArray* outputPadding, int groups, const aclBoolArray* outputMask,
             int8_t cubeMathType, aclTensor* gradInput, aclTensor* gradWeight, aclTensor* gradBias);

/* "ascops/conv_grad.h": the input gradient alone, for a caller who has only the input's shape. */
ASCOPS_ENTRY(ascopsConvolutionInputGrad, const aclTensor* gradOutput, const aclTensor* weight,
             const aclIntArray* inputSize, const aclIntArray* stride, const aclIntArray* padding,
             const aclIntArray* dilation, int groups, aclTensor* gradInput);
