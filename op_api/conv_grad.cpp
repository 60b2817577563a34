#include "op_host/conv_grad.h"

#include "aclnnop/aclnn_convolution_backward.h"
#include "ascops/conv_grad.h"
#include "op_api/executor.h"
#include "op_api/plan_cache.h"
#include "op_api/windows.h"

namespace ascops {
namespace {

void RequireCubeTensor(const Tensor& tensor) {
  Require(OnAiCore(tensor.dtype) && !tensor.is_complex, tensor.name, " is ", tensor.type->name,
          "; a convolution takes float16, bfloat16 or float32");
  RequireChannelsFirst(tensor);
}

WindowAxes ReadWindows(const Tensor& weight, const aclIntArray* stride, const aclIntArray* padding,
                       const aclIntArray* dilation) {
  const size_t axes = weight.rank() - 2;
  const Sizes strides = PerAxis(ReadArray(stride, "stride"), "stride", axes, 1);
  const Sizes dilations = PerAxis(ReadArray(dilation, "dilation"), "dilation", axes, 1);
  const Sizes given = ReadArray(padding, "padding");
  const size_t sides = axes == 2 && given.size() == 4 ? 2 : 1;
  const Sizes pads = PerAxis(given, "padding", sides * axes, 0);
  WindowAxes windows;
  for (size_t i = 0; i < axes; ++i) {
    Require(weight.sizes[2 + i] > 0, "weight has shape ", weight.sizes,
            "; its kernel sizes must be at least 1");
    windows.push_back({weight.sizes[2 + i], strides[i], pads[sides * i],
                       pads[sides * i + sides - 1], dilations[i]});
    RequireSpan(windows.back());
  }
  return windows;
}

// Checks that the three tensors belong to one convolution. They are operands 0, 1 and 2.
ConvProblem StateConvolution(const Tensor& grad, const Tensor& input, const Tensor& weight,
                             const aclIntArray* stride, const aclIntArray* padding,
                             const aclIntArray* dilation, int64_t groups) {
  RequireRank(input, 3, 5);
  for (const Tensor* tensor : {&grad, &input, &weight}) {
    RequireCubeTensor(*tensor);
    RequireRank(*tensor, input.rank(), input.rank());
  }
  Require(groups >= 1, "groups is ", groups, "; it must be at least 1");
  Require(input.sizes[1] % groups == 0 && weight.sizes[0] % groups == 0, "groups is ", groups,
          "; it must divide the ", input.sizes[1], " input channels and the ", weight.sizes[0],
          " output channels");
  Require(weight.sizes[1] == input.sizes[1] / groups, "weight has shape ", weight.sizes, "; with ",
          input.sizes[1], " input channels in ", groups, " groups, its axis 1 must be ",
          input.sizes[1] / groups);
  const WindowAxes windows = ReadWindows(weight, stride, padding, dilation);
  Sizes expected = PooledShape(input, windows, false);
  // Without input channels, PyTorch's forward pass gives no output channels either.
  expected[1] = input.sizes[1] == 0 && grad.sizes[1] == 0 ? 0 : weight.sizes[0];
  for (size_t i = 0; i < windows.size(); ++i) {
    if (input.sizes[2 + i] == 0)
      expected[2 + i] = std::max<int64_t>(windows[i].Count(0, false), 0);  // Only padding.
  }
  RequireShape(grad, expected);
  return {{grad, 0}, {input, 1}, {weight, 2}, windows, groups, {}, {}, {}};
}

}  // namespace
}  // namespace ascops

using namespace ascops;

aclnnStatus aclnnConvolutionBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* input, const aclTensor* weight,
    const aclIntArray* /*biasSizes*/, const aclIntArray* stride, const aclIntArray* padding,
    const aclIntArray* dilation, bool transposed, const aclIntArray* outputPadding, int groups,
    const aclBoolArray* outputMask, int8_t cubeMathType, aclTensor* gradInput,
    aclTensor* gradWeight, aclTensor* gradBias, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return FirstPhase("aclnnConvolutionBackward", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{gradOutput, "gradOutput"},
                    {input, "input"},
                    {weight, "weight"},
                    {stride, "stride"},
                    {padding, "padding"},
                    {dilation, "dilation"},
                    {outputPadding, "outputPadding"},
                    {outputMask, "outputMask"}});
    const std::vector<bool> mask = ReadArray(outputMask);
    if (mask.size() != 3)
      Fail(ACLNN_ERR_PARAM_NULLPTR, "outputMask has ", mask.size(), " values; it must have 3");
    const std::pair<const aclTensor*, const char*> outputs[] = {
        {gradInput, "gradInput"}, {gradWeight, "gradWeight"}, {gradBias, "gradBias"}};
    for (size_t i = 0; i < 3; ++i) {
      if (mask[i]) RequireNotNull(outputs[i].first, outputs[i].second);
    }
    Require(!transposed, "transposed is true; only a plain convolution is supported");
    const Sizes extra = ReadArray(outputPadding, "outputPadding");
    Require(extra == Sizes(extra.size(), 0), "outputPadding is ", extra,
            "; it must be 0 unless the convolution is transposed");
    RequireCubeMathType(cubeMathType);  // Each only allows less precision, and none is taken up.

    Call call;
    auto& operands = call.operands;
    operands = {ReadTensor(gradOutput, "gradOutput"), ReadTensor(input, "input"),
                ReadTensor(weight, "weight")};
    ConvProblem problem =
        StateConvolution(operands[0], operands[1], operands[2], stride, padding, dilation, groups);
    const Sizes shapes[] = {operands[1].sizes, operands[2].sizes, {operands[2].sizes[0]}};
    std::optional<Placed>* gradients[] = {&problem.grad_input, &problem.grad_weight,
                                          &problem.grad_bias};
    for (size_t i = 0; i < 3; ++i) {
      if (outputs[i].first == nullptr) continue;
      // One that is masked off is never looked at, but keeps its place among the addresses.
      operands.push_back(mask[i] ? ReadOutput(outputs[i].first, outputs[i].second) : Tensor{});
      if (!mask[i]) continue;
      RequireCubeTensor(operands.back());
      RequireShape(operands.back(), shapes[i]);
      *gradients[i] = Placed{operands.back(), static_cast<int>(operands.size()) - 1};
    }
    call.plan = Remembered<PlanConvGrad>(problem, chip);
    return call;
  });
}
ASCOPS_SECOND_PHASE(aclnnConvolutionBackward)

aclnnStatus ascopsConvolutionInputGradGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* weight, const aclIntArray* inputSize,
    const aclIntArray* stride, const aclIntArray* padding, const aclIntArray* dilation, int groups,
    aclTensor* gradInput, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return FirstPhase("ascopsConvolutionInputGrad", workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{gradOutput, "gradOutput"},
                    {weight, "weight"},
                    {inputSize, "inputSize"},
                    {stride, "stride"},
                    {padding, "padding"},
                    {dilation, "dilation"},
                    {gradInput, "gradInput"}});
    const Tensor grad = ReadTensor(gradOutput, "gradOutput");
    const Tensor weights = ReadTensor(weight, "weight");
    const Tensor result = ReadOutput(gradInput, "gradInput");
    RequireShape(result, ReadArray(inputSize, "inputSize"));
    ConvProblem problem =
        StateConvolution(grad, result, weights, stride, padding, dilation, groups);
    problem.weight.operand = 1;
    problem.grad_input = Placed{result, 2};
    return Call{{grad, weights, result}, Remembered<PlanConvGrad>(problem, chip)};
  });
}
ASCOPS_SECOND_PHASE(ascopsConvolutionInputGrad)
