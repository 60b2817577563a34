// Checks a call, and says which products it needs. A transposed convolution is the same three
// products with the images exchanged: its input is the windows, and its output the cells.
#include "op_host/conv/conv.h"

#include <algorithm>

#include "op_host/conv/methods.h"
#include "op_host/fold/sum.h"

namespace ascops {
namespace {

void RequireCubeTensor(const Tensor& tensor) {
  Require(OnAiCore(tensor.dtype) && !tensor.is_complex, tensor.name, " is ", tensor.TypeName(),
          "; a convolution takes float16, bfloat16 or float32");
  RequireChannelsFirst(tensor);
}

WindowAxes WindowsOf(const Conv& conv) {
  const Tensor& weight = conv.weight;
  const size_t axes = weight.rank() - 2;
  const Sizes strides = PerAxis(conv.stride, "stride", axes, 1);
  const Sizes dilations = PerAxis(conv.dilation, "dilation", axes, 1);
  const size_t sides = axes <= 2 && conv.padding.size() == 2 * axes ? 2 : 1;
  const Sizes pads = PerAxis(conv.padding, "padding", sides * axes, 0);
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

Sizes PlainShape(const Conv& conv) {
  const Sizes& input = conv.input.sizes;
  const Sizes& weight = conv.weight.sizes;
  Require(input[1] % conv.groups == 0 && weight[0] % conv.groups == 0, "groups is ", conv.groups,
          "; it must divide the ", input[1], " input channels and the ", weight[0],
          " output channels");
  Require(weight[1] == input[1] / conv.groups, "weight has shape ", weight, "; with ", input[1],
          " input channels in ", conv.groups, " groups, its axis 1 must be ",
          input[1] / conv.groups);
  const WindowAxes windows = WindowsOf(conv);
  Sizes shape = WindowedShape(conv.input, windows, false);
  shape[1] = weight[0];
  for (size_t i = 0; i < windows.size(); ++i) {
    if (input[2 + i] == 0)
      shape[2 + i] = std::max<int64_t>(windows[i].Count(0, false), 0);  // Only padding.
  }
  return shape;
}

Sizes TransposedShape(const Conv& conv) {
  Sizes shape = conv.input.sizes;
  const Sizes& weight = conv.weight.sizes;
  Require(shape[1] % conv.groups == 0, "groups is ", conv.groups, "; it must divide the ", shape[1],
          " input channels");
  Require(weight[0] == shape[1], "weight has shape ", weight,
          "; in a transposed convolution its axis 0 must be the ", shape[1], " input channels");
  Require(weight[1] <= kLargestSize / conv.groups, "groups is ", conv.groups, "; with ", weight[1],
          " output channels in each, there are more than 2^56");
  shape[1] = weight[1] * conv.groups;
  const WindowAxes windows = WindowsOf(conv);
  const Sizes extra = PerAxis(conv.output_padding, "outputPadding", windows.size(), 0);
  for (size_t i = 0; i < windows.size(); ++i) {
    const WindowAxis& window = windows[i];
    int64_t& size = shape[2 + i];
    Require(extra[i] < std::max(window.stride, window.dilation), "outputPadding is ", extra,
            "; along axis ", 2 + i, " it must be below the stride of ", window.stride,
            " or the dilation of ", window.dilation);
    Require(size <= 1 || window.stride <= kLargestSize / size, "stride is ", conv.stride,
            "; along axis ", 2 + i, " the output would have more than 2^56 cells");
    const int64_t unpadded = (size - 1) * window.stride + window.Span() + extra[i];
    Require(size == 0 || unpadded > window.front + window.back, "padding is ", conv.padding,
            "; along axis ", 2 + i, " its total must be below the ", unpadded,
            " cells that the windows cover");
    size = std::max<int64_t>(unpadded - window.front - window.back, 0);
  }
  return shape;
}

// With all its output channels, even where the input has none.
Sizes CheckedShape(const Conv& conv) {
  RequireCubeMathType(conv.cube_math_type);
  RequireRank(conv.input, 3, 5);
  RequireCubeTensor(conv.input);
  RequireCubeTensor(conv.weight);
  RequireRank(conv.weight, conv.input.rank(), conv.input.rank());
  Require(conv.groups >= 1, "groups is ", conv.groups, "; it must be at least 1");
  return conv.transposed ? TransposedShape(conv) : PlainShape(conv);
}

// Operands of different dtypes meet in float32.
Dtype Promoted(Dtype a, Dtype b) { return a == b ? a : Dtype::kFloat32; }

enum class Made : uint8_t { kOutput, kInput, kWeight };

// The product that makes one of the convolution's three tensors, or its gradient, from the others.
Product ProductOf(const Conv& conv, const Tensor& output, Made made, const Chip& chip) {
  constexpr int8_t kAllowFp32DownPrecision = 1;
  constexpr int8_t kUseHf32 = 3;
  Product product = {made == Made::kWeight                       ? Target::kWeight
                     : (made == Made::kInput) != conv.transposed ? Target::kCells
                                                                 : Target::kWindows,
                     conv.transposed ? output : conv.input,
                     conv.transposed ? conv.input : output,
                     conv.weight,
                     conv.bias,
                     conv.groups};
  WindowAxes windows = WindowsOf(conv);
  const size_t missing = 3 - windows.size();
  windows.insert(windows.begin(), missing, kOneCell);
  for (Tensor* tensor : {&product.cells, &product.windows, &product.weight})
    tensor->InsertAxes(kDepth, missing);
  for (size_t i = 0; i < 3; ++i) {
    product.axes[i] =
        AxisOf(product.windows.sizes[kDepth + i], product.cells.sizes[kDepth + i], windows[i]);
  }
  product.dtype = Promoted((made == Made::kInput ? output : conv.input).dtype,
                           (made == Made::kWeight ? output : conv.weight).dtype);
  if (conv.bias) product.dtype = Promoted(product.dtype, conv.bias->dtype);
  product.hf32 =
      product.dtype == Dtype::kFloat32 && !chip.is_host &&
      (conv.cube_math_type == kAllowFp32DownPrecision || conv.cube_math_type == kUseHf32);
  return product;
}

}  // namespace

Shapes Conv::OutputShapes() const {
  Sizes shape = CheckedShape(*this);
  if (bias) {
    RequireCubeTensor(*bias);
    RequireShape(*bias, {shape[1]});
  }
  if (input.sizes[1] == 0) shape[1] = 0;  // As in PyTorch.
  return {shape};
}

Plan Conv::PlanFor(const Outputs& outputs, const Chip& chip) const {
  RequireCubeTensor(Wanted(outputs));
  return PlanProducts({ProductOf(*this, Wanted(outputs), Made::kOutput, chip)}, chip);
}

Shapes ConvGrad::OutputShapes() const {
  Require(transposed || output_padding == Sizes(output_padding.size(), 0), "outputPadding is ",
          output_padding, "; it must be 0 unless the convolution is transposed");
  RequireCubeTensor(grad);
  Sizes expected = CheckedShape(Forward());
  RequireRank(grad, input.rank(), input.rank());
  const int64_t channels = expected[1];
  // Without input channels, PyTorch's forward pass gives no output channels either.
  if (input.sizes[1] == 0 && grad.sizes[1] == 0) expected[1] = 0;
  RequireShape(grad, expected);
  return {input.sizes, weight.sizes, {channels}};
}

Plan ConvGrad::PlanFor(const Outputs& outputs, const Chip& chip) const {
  for (const std::optional<Tensor>& output : outputs) {
    if (output) RequireCubeTensor(*output);
  }
  std::vector<Product> products;
  for (const Made made : {Made::kInput, Made::kWeight}) {
    const std::optional<Tensor>& gradient = outputs[made == Made::kInput ? 0 : 1];
    if (!gradient) continue;
    Conv conv = Forward();
    (made == Made::kInput ? conv.input : conv.weight) = *gradient;
    products.push_back(ProductOf(conv, grad, made, chip));
  }
  Plan plan = PlanProducts(products, chip);
  if (std::optional<Tensor> bias = outputs[2]) {
    bias->InsertAxes(1, grad.rank() - 2);
    bias->InsertAxes(0);
    Tensor summed = grad;
    // PyTorch's forward pass without input channels leaves out the bias too.
    if (input.sizes[1] == 0) (summed.sizes = bias->sizes)[0] = 0;
    AppendSum(plan, summed, *bias, 0, chip);
    plan.price_us += CopyMicroseconds(summed, *bias, chip);
  }
  return plan;
}

}  // namespace ascops
