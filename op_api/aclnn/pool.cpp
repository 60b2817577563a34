#include "ascops/pool.h"

#include "op_api/runtime/entry.h"
#include "op_host/pool/adaptive_avg_pool.h"
#include "op_host/pool/avg_pool.h"

using namespace ascops;

ASCOPS_DEFINE_ENTRY(aclnnAvgPool2d, const aclTensor* self, const aclIntArray* kernelSize,
                    const aclIntArray* strides, const aclIntArray* paddings, bool ceilMode,
                    bool countIncludePad, int64_t divisorOverride, int8_t cubeMathType,
                    aclTensor* out) {
  return ASCOPS_PLAN(AvgPool, {ARG(out)}, 2U, INPUT(self), ARG(kernelSize), ARG(strides),
                     ARG(paddings), ceilMode, countIncludePad, divisorOverride, cubeMathType);
}

ASCOPS_DEFINE_ENTRY(aclnnAvgPool3d, const aclTensor* self, const aclIntArray* kernelSize,
                    const aclIntArray* stride, const aclIntArray* padding, bool ceilMode,
                    bool countIncludePad, int64_t divisorOverride, aclTensor* out) {
  return ASCOPS_PLAN(AvgPool, {ARG(out)}, 3U, INPUT(self), ARG(kernelSize), ARG(stride),
                     ARG(padding), ceilMode, countIncludePad, divisorOverride);
}

ASCOPS_DEFINE_ENTRY(aclnnAvgPool2dBackward, const aclTensor* gradOutput, const aclTensor* self,
                    const aclIntArray* kernelSize, const aclIntArray* stride,
                    const aclIntArray* padding, bool ceilMode, bool countIncludePad,
                    int64_t divisorOverride, int8_t cubeMathType, aclTensor* gradInput) {
  return ASCOPS_PLAN(AvgPoolGrad, {ARG(gradInput)}, 2U, INPUT(gradOutput), ARG(self),
                     ARG(kernelSize), ARG(stride), ARG(padding), ceilMode, countIncludePad,
                     divisorOverride, cubeMathType);
}

ASCOPS_DEFINE_ENTRY(aclnnAvgPool3dBackward, const aclTensor* gradOutput, const aclTensor* self,
                    const aclIntArray* kernelSize, const aclIntArray* stride,
                    const aclIntArray* padding, bool ceilMode, bool countIncludePad,
                    int64_t divisorOverride, aclTensor* gradInput) {
  return ASCOPS_PLAN(AvgPoolGrad, {ARG(gradInput)}, 3U, INPUT(gradOutput), ARG(self),
                     ARG(kernelSize), ARG(stride), ARG(padding), ceilMode, countIncludePad,
                     divisorOverride);
}

ASCOPS_DEFINE_ENTRY(ascopsAvgPoolGrad, const aclTensor* inputGrad,
                    const aclIntArray* origInputShape, const aclIntArray* ksize,
                    const aclIntArray* strides, const char* padding, const char* dataFormat,
                    aclTensor* outGrad) {
  return ASCOPS_PLAN(GraphAvgPoolGrad, {ARG(outGrad)}, INPUT(inputGrad), ARG(origInputShape),
                     ARG(ksize), ARG(strides), ARG(padding), ARG(dataFormat));
}

ASCOPS_DEFINE_ENTRY(ascopsAvgPoolV2Grad, const aclTensor* inputGrad,
                    const aclIntArray* origInputShape, const aclIntArray* ksize,
                    const aclIntArray* strides, const char* paddingMode, const aclIntArray* pads,
                    const char* dataFormat, bool globalPooling, bool ceilMode, bool exclusive,
                    int64_t divisorOverride, aclTensor* outGrad) {
  return ASCOPS_PLAN(GraphAvgPoolGrad, {ARG(outGrad)}, INPUT(inputGrad), ARG(origInputShape),
                     ARG(ksize), ARG(strides), ARG(paddingMode), ARG(dataFormat), ARG(pads),
                     globalPooling, ceilMode, exclusive, divisorOverride);
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveAvgPool2d, const aclTensor* self, const aclIntArray* outputSize,
                    aclTensor* out) {
  return ASCOPS_PLAN(AdaptiveAvgPool, {ARG(out)}, 2U, INPUT(self), ARG(outputSize));
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveAvgPool3d, const aclTensor* self, const aclIntArray* outputSize,
                    aclTensor* out) {
  return ASCOPS_PLAN(AdaptiveAvgPool, {ARG(out)}, 3U, INPUT(self), ARG(outputSize));
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveAvgPool2dBackward, const aclTensor* gradOutput,
                    const aclTensor* self, aclTensor* out) {
  return ASCOPS_PLAN(AdaptiveAvgPoolGrad, {ARG(out)}, 2U, INPUT(gradOutput), ARG(self));
}

ASCOPS_DEFINE_ENTRY(aclnnAdaptiveAvgPool3dBackward, const aclTensor* gradOutput,
                    const aclTensor* self, aclTensor* out) {
  return ASCOPS_PLAN(AdaptiveAvgPoolGrad, {ARG(out)}, 3U, INPUT(gradOutput), ARG(self));
}
