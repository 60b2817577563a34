#pragma once

#include "ascops/ascops.h"

/* "aclnnop/aclnn_convolution_backward.h": outputMask chooses among gradInput, gradWeight and
 * gradBias; the others may be null. A 2-D padding may have four values: top, bottom, left, right.
 */
ASCOPS_ENTRY(aclnnConvolutionBackward, const aclTensor* gradOutput, const aclTensor* input,
             const aclTensor* weight, const aclIntArray* biasSizes, const aclIntArray* stride,
             const aclIntArray* padding, const aclIntArray* dilation, bool transposed,
             const aclIntArray* outputPadding, int groups, const aclBoolArray* outputMask,
             int8_t cubeMathType, aclTensor* gradInput, aclTensor* gradWeight, aclTensor* gradBias);

/* "ascops/conv_grad.h": the input gradient alone, for a caller who has only the input's shape. */
ASCOPS_ENTRY(ascopsConvolutionInputGrad, const aclTensor* gradOutput, const aclTensor* weight,
             const aclIntArray* inputSize, const aclIntArray* stride, const aclIntArray* padding,
             const aclIntArray* dilation, int groups, aclTensor* gradInput);
