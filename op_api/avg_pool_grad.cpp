#include "op_host/avg_pool_grad.h"

#include <string_view>

#include "aclnnop/aclnn_avgpool2d_backward.h"
#include "aclnnop/aclnn_avgpool3d_backward.h"
#include "ascops/avg_pool_grad.h"
#include "op_api/executor.h"
#include "op_api/plan_cache.h"
#include "op_api/windows.h"

namespace ascops {
namespace {

Call TorchPool(size_t axes, const aclTensor* gradOutput, const aclTensor* self,
               const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
               bool ceil_mode, bool counts_padding, int64_t divisor, const aclTensor* gradInput,
               const Chip& chip) {
  RequireNotNull({{gradOutput, "gradOutput"},
                  {self, "self"},
                  {kernelSize, "kernelSize"},
                  {stride, "stride"},
                  {padding, "padding"},
                  {gradInput, "gradInput"}});
  const Tensor grad = ReadTensor(gradOutput, "gradOutput");
  const Tensor input = ReadTensor(self, "self");
  const Tensor result = ReadOutput(gradInput, "gradInput");
  RequirePoolGradient(grad, input, result, axes);
  const WindowAxes windows = ReadPooling(axes, kernelSize, stride, padding);
  RequireShape(grad, PooledShape(input, windows, ceil_mode));
  return {{grad, result},
          Remembered<PlanAvgPoolGrad>(grad, result, windows, counts_padding, divisor, chip)};
}

// The attributes of the graph operators. AvgPoolGrad has the defaults.
struct GraphAttributes {
  const aclIntArray* ksize;
  const aclIntArray* strides;
  std::string_view padding_mode;
  std::string_view data_format;
  Sizes pads = {0, 0, 0, 0};
  bool global_pooling = false;
  bool ceil_mode = false;
  bool exclusive = true;
  int64_t divisor = 0;
};

// The height and width from 1, 2 or 4 values.
Sizes ReadPair(const aclIntArray* array, const char* name, bool channels_last) {
  const Sizes values = ReadArray(array, name);
  Require(values.size() == 1 || values.size() == 2 || values.size() == 4, name, " is ", values,
          "; it must have 1, 2 or 4 values");
  if (values.size() < 4) return PerAxis(values, name, 2, 1);
  const size_t height = channels_last ? 1 : 2;
  Require(values[0] == 1 && values[channels_last ? 3 : 1] == 1, name, " is ", values,
          "; its batch and channel values must be 1");
  return PerAxis({values[height], values[height + 1]}, name, 2, 1);
}

WindowAxes GraphWindows(const GraphAttributes& attributes, const Layout& input,
                        bool channels_last) {
  const Sizes kernels = ReadPair(attributes.ksize, "ksize", channels_last);
  const Sizes strides = ReadPair(attributes.strides, "strides", channels_last);
  WindowAxes windows;
  for (size_t i = 0; i < 2; ++i) {
    const int64_t size = input.sizes[input.rank() - 2 + i];
    WindowAxis window = {kernels[i], strides[i], 0, 0};
    if (attributes.global_pooling) {
      window = {std::max<int64_t>(size, 1), 1, 0, 0};
    } else if (attributes.padding_mode == "SAME") {
      const int64_t covered = (CeilDiv(size, window.stride) - 1) * window.stride + window.kernel;
      const int64_t total = std::max<int64_t>(covered - size, 0);
      window.front = total / 2;
      window.back = total - window.front;
    } else if (attributes.padding_mode == "CALCULATED") {
      Require(attributes.pads.size() == 4, "pads is ", attributes.pads, "; it must have 4 values");
      const Sizes pads = PerAxis(attributes.pads, "pads", 4, 0);
      window.front = pads[2 * i];
      window.back = pads[2 * i + 1];
      RequireAtMostHalfPadded(window, "pads", pads);
    }
    windows.push_back(window);
  }
  return windows;
}

Call GraphPool(const aclTensor* inputGrad, const aclIntArray* origInputShape,
               const GraphAttributes& attributes, const aclTensor* outGrad, const Chip& chip) {
  const Tensor grad = ReadTensor(inputGrad, "inputGrad");
  const Tensor result = ReadOutput(outGrad, "outGrad");
  const bool channels_last = attributes.data_format == "NHWC";
  Require(channels_last || attributes.data_format == "NCHW", "dataFormat is '",
          attributes.data_format, "'; it must be NHWC or NCHW");
  RequireRealFloat(grad);
  RequireSameType(result, grad);
  RequireShape(result, ReadArray(origInputShape, "origInputShape"));
  RequireRank(result, 3, 4);
  RequireRank(grad, result.rank(), result.rank());
  // Only strides tell the kernel where the channels are.
  const auto rotate = [&](Sizes& values, long by) {
    if (channels_last) std::rotate(values.end() - 3, values.end() - by, values.end());
  };
  Tensor source = grad;
  Tensor target = result;
  for (Sizes* values : {&source.sizes, &source.strides, &target.sizes, &target.strides})
    rotate(*values, 1);
  const WindowAxes windows = GraphWindows(attributes, target, channels_last);
  const bool calculated = attributes.padding_mode == "CALCULATED" && !attributes.global_pooling;
  // TensorFlow lets VALID give no window at all.
  Sizes expected =
      PooledShape(target, windows, calculated && attributes.ceil_mode, calculated ? 1 : 0);
  rotate(expected, 2);
  RequireShape(grad, expected);
  return {{grad, result},
          Remembered<PlanAvgPoolGrad>(source, target, windows, !attributes.exclusive,
                                      attributes.divisor, chip)};
}

}  // namespace
}  // namespace ascops

using namespace ascops;

aclnnStatus aclnnAvgPool2dBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclIntArray* kernelSize,
    const aclIntArray* stride, const aclIntArray* padding, bool ceilMode, bool countIncludePad,
    int64_t divisorOverride, int8_t cubeMathType, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return FirstPhase("aclnnAvgPool2dBackward", workspaceSize, executor, [&](const Chip& chip) {
    Call call = TorchPool(2, gradOutput, self, kernelSize, stride, padding, ceilMode,
                          countIncludePad, divisorOverride, gradInput, chip);
    RequireCubeMathType(cubeMathType);  // No type lowers the precision: the cube is not used.
    return call;
  });
}
ASCOPS_SECOND_PHASE(aclnnAvgPool2dBackward)

aclnnStatus aclnnAvgPool3dBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclIntArray* kernelSize,
    const aclIntArray* stride, const aclIntArray* padding, bool ceilMode, bool countIncludePad,
    int64_t divisorOverride, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return FirstPhase("aclnnAvgPool3dBackward", workspaceSize, executor, [&](const Chip& chip) {
    return TorchPool(3, gradOutput, self, kernelSize, stride, padding, ceilMode, countIncludePad,
                     divisorOverride, gradInput, chip);
  });
}
ASCOPS_SECOND_PHASE(aclnnAvgPool3dBackward)

aclnnStatus ascopsAvgPoolGradGetWorkspaceSize(const aclTensor* inputGrad,
                                              const aclIntArray* origInputShape,
                                              const aclIntArray* ksize, const aclIntArray* strides,
                                              const char* padding, const char* dataFormat,
                                              aclTensor* outGrad, uint64_t* workspaceSize,
                                              aclOpExecutor** executor) {
  return FirstPhase("ascopsAvgPoolGrad", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{inputGrad, "inputGrad"},
                    {origInputShape, "origInputShape"},
                    {ksize, "ksize"},
                    {strides, "strides"},
                    {padding, "padding"},
                    {dataFormat, "dataFormat"},
                    {outGrad, "outGrad"}});
    const std::string_view mode = padding;
    Require(mode == "SAME" || mode == "VALID", "padding is '", mode, "'; it must be SAME or VALID");
    return GraphPool(inputGrad, origInputShape, {ksize, strides, mode, dataFormat}, outGrad, chip);
  });
}
ASCOPS_SECOND_PHASE(ascopsAvgPoolGrad)

aclnnStatus ascopsAvgPoolV2GradGetWorkspaceSize(const aclTensor* inputGrad,
                                                const aclIntArray* origInputShape,
                                                const aclIntArray* ksize,
                                                const aclIntArray* strides, const char* paddingMode,
                                                const aclIntArray* pads, const char* dataFormat,
                                                bool globalPooling, bool ceilMode, bool exclusive,
                                                int64_t divisorOverride, aclTensor* outGrad,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return FirstPhase("ascopsAvgPoolV2Grad", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{inputGrad, "inputGrad"},
                    {origInputShape, "origInputShape"},
                    {ksize, "ksize"},
                    {strides, "strides"},
                    {paddingMode, "paddingMode"},
                    {pads, "pads"},
                    {dataFormat, "dataFormat"},
                    {outGrad, "outGrad"}});
    const std::string_view mode = paddingMode;
    Require(mode == "CALCULATED" || mode == "SAME" || mode == "VALID", "paddingMode is '", mode,
            "'; it must be CALCULATED, SAME or VALID");
    return GraphPool(inputGrad, origInputShape,
                     {ksize, strides, mode, dataFormat, ReadArray(pads, "pads"), globalPooling,
                      ceilMode, exclusive, divisorOverride},
                     outGrad, chip);
  });
}
ASCOPS_SECOND_PHASE(ascopsAvgPoolV2Grad)
