#include "ascops/max_pool.h"

#include "op_api/runtime/entry.h"
#include "op_host/pool/max_pool.h"

using namespace ascops;

ASCOPS_DEFINE_ENTRY(aclnnMaxPool2dWithIndices, const aclTensor* self, const aclIntArray* kernelSize,
                    const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, bool ceilMode, aclTensor* out,
                    aclTensor* indices) {
  return ASCOPS_PLAN(MaxPool, {ARG(out), ARG(indices)}, 2U, INPUT(self), std::nullopt,
                     ARG(kernelSize), ARG(stride), ARG(padding), ARG(dilation), ceilMode);
}

ASCOPS_DEFINE_ENTRY(aclnnMaxPool3dWithArgmax, const aclTensor* self, const aclIntArray* kernelSize,
                    const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, bool ceilMode, aclTensor* out,
                    aclTensor* indices) {
  return ASCOPS_PLAN(MaxPool, {ARG(out), ARG(indices)}, 3U, INPUT(self), std::nullopt,
                     ARG(kernelSize), ARG(stride), ARG(padding), ARG(dilation), ceilMode);
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveMaxPool2d, const aclTensor* self, const aclIntArray* outputSize,
                    aclTensor* outputOut, aclTensor* indicesOut) {
  return ASCOPS_PLAN(MaxPool, {ARG(outputOut), ARG(indicesOut)}, 2U, INPUT(self), ARG(outputSize));
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveMaxPool3d, const aclTensor* self, const aclIntArray* outputSize,
                    aclTensor* outputOut, aclTensor* indicesOut) {
  return ASCOPS_PLAN(MaxPool, {ARG(outputOut), ARG(indicesOut)}, 3U, INPUT(self), ARG(outputSize));
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveMaxPool2dBackward, const aclTensor* gradOutput,
                    const aclTensor* self, const aclTensor* indices, aclTensor* gradInput) {
  return ASCOPS_PLAN(MaxPoolGrad, {ARG(gradInput)}, 2U, INPUT(gradOutput), ARG(self),
                     INPUT(indices));
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveMaxPool3dBackward, const aclTensor* gradOutput,
                    const aclTensor* self, const aclTensor* indices, aclTensor* gradInput) {
  return ASCOPS_PLAN(MaxPoolGrad, {ARG(gradInput)}, 3U, INPUT(gradOutput), ARG(self),
                     INPUT(indices));
}

ASCOPS_DEFINE_ENTRY(aclnnMaxPool2dWithIndicesBackward, const aclTensor* gradOutput,
                    const aclTensor* self, const aclTensor* indices, const aclIntArray* kernelSize,
                    const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, bool ceilMode, aclTensor* gradInput) {
  return ASCOPS_PLAN(MaxPoolGrad, {ARG(gradInput)}, 2U, INPUT(gradOutput), ARG(self),
                     INPUT(indices), ARG(kernelSize), ARG(stride), ARG(padding), ARG(dilation),
                     ceilMode);
}

ASCOPS_DEFINE_ENTRY(aclnnMaxPool3dWithArgmaxBackward, const aclTensor* gradOutput,
                    const aclTensor* self, const aclTensor* indices, const aclIntArray* kernelSize,
                    const aclIntArray* stride, const aclIntArray* padding,
                    const aclIntArray* dilation, bool ceilMode, aclTensor* gradInput) {
  return ASCOPS_PLAN(MaxPoolGrad, {ARG(gradInput)}, 3U, INPUT(gradOutput), ARG(self),
                     INPUT(indices), ARG(kernelSize), ARG(stride), ARG(padding), ARG(dilation),
                     ceilMode);
}
