#include "ascops/conv.h"

#include "op_api/runtime/entry.h"
#include "op_host/conv/conv.h"

using namespace ascops;

ASCOPS_DEFINE_ENTRY(aclnnConvolution, const aclTensor* input, const aclTensor* weight,
                    const aclTensor* bias, const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, bool transposed, const aclIntArray* outputPadding,
                    int64_t groups, aclTensor* output, int8_t cubeMathType) {
  return ASCOPS_PLAN(Conv, {ARG(output)}, INPUT(input), INPUT(weight), OPTIONAL_INPUT(bias),
                     ARG(stride), ARG(padding), ARG(dilation), transposed, ARG(outputPadding),
                     groups, cubeMathType);
}

ASCOPS_DEFINE_ENTRY(aclnnConvolutionBackward, const aclTensor* gradOutput, const aclTensor* input,
                    const aclTensor* weight, const aclIntArray* /*biasSizes*/,
                    const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, bool transposed, const aclIntArray* outputPadding,
                    int groups, const aclBoolArray* outputMask, int8_t cubeMathType,
                    aclTensor* gradInput, aclTensor* gradWeight, aclTensor* gradBias) {
  return ASCOPS_PLAN(ConvGrad, ARG(outputMask), {ARG(gradInput), ARG(gradWeight), ARG(gradBias)},
                     INPUT(gradOutput), INPUT(input), INPUT(weight), ARG(stride), ARG(padding),
                     ARG(dilation), transposed, ARG(outputPadding), groups, cubeMathType);
}

ASCOPS_DEFINE_ENTRY(ascopsConvolutionInputGrad, const aclTensor* gradOutput,
                    const aclTensor* weight, const aclIntArray* inputSize,
                    const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, int groups, aclTensor* gradInput) {
  return ASCOPS_PLAN(ConvInputGrad, {ARG(gradInput)}, INPUT(gradOutput), INPUT(weight),
                     ARG(inputSize), ARG(stride), ARG(padding), ARG(dilation), groups);
}
