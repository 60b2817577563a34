#include "op_host/conv/conv_grad.h"

namespace ascops {
namespace {

void RequireCubeTensor(const Tensor& tensor) {
  Require(OnAiCore(tensor.dtype) && !tensor.is_complex, tensor.name, " is ", tensor.TypeName(),
          "; a convolution takes float16, bfloat16 or float32");
  RequireChannelsFirst(tensor);
}

}  // namespace

WindowAxes ConvGrad::Windows() const {
  const size_t axes = weight.rank() - 2;
  const Sizes strides = PerAxis(stride, "stride", axes, 1);
  const Sizes dilations = PerAxis(dilation, "dilation", axes, 1);
  const size_t sides = axes == 2 && padding.size() == 4 ? 2 : 1;
  const Sizes pads = PerAxis(padding, "padding", sides * axes, 0);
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

Shapes ConvGrad::OutputShapes() const {
  Require(!transposed, "transposed is true; only a plain convolution is supported");
  Require(output_padding == Sizes(output_padding.size(), 0), "outputPadding is ", output_padding,
          "; it must be 0 unless the convolution is transposed");
  RequireCubeMathType(cube_math_type);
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
  const WindowAxes windows = Windows();
  Sizes expected = WindowedShape(input, windows, false);
  // Without input channels, PyTorch's forward pass gives no output channels either.
  expected[1] = input.sizes[1] == 0 && grad.sizes[1] == 0 ? 0 : weight.sizes[0];
  for (size_t i = 0; i < windows.size(); ++i) {
    if (input.sizes[2 + i] == 0)
      expected[2 + i] = std::max<int64_t>(windows[i].Count(0, false), 0);  // Only padding.
  }
  RequireShape(grad, expected);
  return {input.sizes, weight.sizes, {weight.sizes[0]}};
}

Plan ConvGrad::PlanFor(const Outputs& outputs, const Chip& chip) const {
  for (const std::optional<Tensor>& output : outputs) {
    if (output) RequireCubeTensor(*output);
  }
  return PlanConvLaunches(*this, outputs, chip);
}

}  // namespace ascops
