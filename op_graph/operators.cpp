// Each operator's attributes, and the problem that they state.
#include "op_api/runtime/descriptors.h"
#include "op_graph/call.h"
#include "op_host/conv/conv.h"
#include "op_host/pad/pad_grad.h"
#include "op_host/pool/avg_pool.h"
#include "op_host/pool/max_pool.h"
#include "op_host/reduce/mean.h"

namespace ascops::graph {
namespace {

using namespace std::string_view_literals;

template <typename T>
T Get(const Node& node, const char* name) {
  const T& value = std::get<T>(node.attributes.at(name));
  if constexpr (std::is_same_v<T, Ints>) {
    for (const int64_t each : value) RequireWithinLimit(each, name);
  }
  return value;
}

std::string GetText(const Node& node, const char* name) {
  return std::string(Get<std::string_view>(node, name));
}

// An input whose rank, if it is not known yet, can only be `rank`.
Tensor Input(const Node& node, int index, const char* name, size_t rank) {
  Port port = node.inputs[index];
  if (HasUnknownRank(port)) port.shape.assign(rank, kUnknownSize);
  Tensor tensor = Packed(port, name, index);
  RequireRank(tensor, rank, rank);
  return tensor;
}

using View = std::function<Tensor(Tensor)>;

// `view` turns the node's output into the problem's.
template <typename Problem>
Call CallOf(const Problem& problem, Port output, const View& view = nullptr) {
  problem.OutputShapes();
  output.data = nullptr;
  return {output, [=](const Tensor& result, const Chip& chip) {
            return CheckAndPlan(problem, {view ? view(result) : result}, chip);
          }};
}

Port WithShape(Port port, const Ints& shape) {
  port.shape = shape;
  return port;
}

GraphAvgPoolGrad AvgPoolOf(const Node& node, const char* padding) {
  const Ints shape = Get<Ints>(node, "orig_input_shape");
  ShapeOnly(shape, "orig_input_shape", 3, 4);
  return {Input(node, 0, "input_grad", shape.size()),
          shape,
          Get<Ints>(node, "ksize"),
          Get<Ints>(node, "strides"),
          GetText(node, padding),
          GetText(node, "data_format")};
}

Call AvgPoolGradCall(const Node& node) {
  const GraphAvgPoolGrad problem = AvgPoolOf(node, "padding");
  return CallOf(problem, WithShape(node.inputs[0], problem.input_shape));
}

Call AvgPoolV2GradCall(const Node& node) {
  GraphAvgPoolGrad problem = AvgPoolOf(node, "padding_mode");
  problem.pads = Get<Ints>(node, "pads");
  problem.global_pooling = Get<bool>(node, "global_pooling");
  problem.ceil_mode = Get<bool>(node, "ceil_mode");
  problem.exclusive = Get<bool>(node, "exclusive");
  problem.divisor = Get<int64_t>(node, "divisor_override");
  return CallOf(problem, WithShape(node.inputs[0], problem.input_shape));
}

// Joins the first `count` axes of a packed tensor into one.
Tensor Batched(Tensor tensor, size_t count) {
  tensor.InsertAxes(0);
  for (size_t i = 0; i < count; ++i) {
    const bool known = tensor.sizes[0] != kUnknownSize && tensor.sizes[1] != kUnknownSize;
    tensor.sizes[1] = known ? tensor.sizes[0] * tensor.sizes[1] : kUnknownSize;
    tensor.sizes.erase(tensor.sizes.begin());
    tensor.strides.erase(tensor.strides.begin());
  }
  return tensor;
}

Call PadV3GradCall(const Node& node) {
  const std::string mode = GetText(node, "mode");
  Require(mode == "reflect" || mode == "edge", "mode is '", mode, "'; it must be reflect or edge");
  const Ints paddings = Get<Ints>(node, "paddings");
  const size_t rank = paddings.size() / 2;
  Require(rank > 0 && paddings.size() % 2 == 0, "paddings is ", paddings,
          "; it must have two values for each axis of x");
  const Tensor x = Input(node, 0, "x", rank);
  const bool paired = Get<bool>(node, "paddings_contiguous");

  Ints shape = x.sizes;
  Tensor unpadded = x;
  unpadded.name = "y";
  Sizes padding;  // The last axis first, from the first that is padded.
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t front = paddings[paired ? 2 * axis : axis];
    const int64_t back = paddings[paired ? 2 * axis + 1 : rank + axis];
    if (front == 0 && back == 0 && padding.empty() && axis + 1 < rank) continue;
    padding.insert(padding.begin(), {front, back});
    if (shape[axis] == kUnknownSize) {
      unpadded.sizes[axis] = std::abs(front) + std::abs(back) + 1;  // Any that passes the checks.
      continue;
    }
    unpadded.sizes[axis] = shape[axis] -= front + back;
    Require(shape[axis] > 0, "paddings is ", paddings, "; it must leave some of the ",
            x.sizes[axis], " positions of axis ", axis, " of x");
  }
  const size_t axes = padding.size() / 2;
  const View view = [=](Tensor tensor) { return Batched(std::move(tensor), rank - axes); };
  const PadMode kind = mode == "edge" ? PadMode::kReplicate : PadMode::kReflect;
  return CallOf(PadGrad{view(x), view(unpadded), padding, axes, kind},
                WithShape(node.inputs[0], shape), view);
}

Call ReduceMeanCall(const Node& node) {
  Port output = node.inputs[0];
  const auto dtype = Get<int64_t>(node, "dtype");
  Require(dtype == static_cast<int32_t>(dtype), "dtype is ", dtype, "; it must be a ge::DataType");
  if (dtype != ACL_DT_UNDEFINED) output.dtype = static_cast<int32_t>(dtype);
  const Ints axes = Get<Ints>(node, "axes");
  const bool keeps = Get<bool>(node, "keep_dims");
  const bool noop = Get<bool>(node, "noop_with_empty_axes");
  // Without a rank, the axes can be checked only against the highest that a graph's shape can have.
  constexpr size_t kHighestRank = 25;
  const bool ranked = !HasUnknownRank(output);
  const Mean problem{Input(node, 0, "x", ranked ? output.shape.size() : kHighestRank), axes, keeps,
                     noop, Type(Packed(WithShape(output, {}), "dtype", 0))};
  const Sizes shape = problem.OutputShapes()[0];
  if (ranked || (axes.empty() && shape.empty())) output.shape = shape;
  return CallOf(problem, output);
}

Call AdaptiveMaxPool3DGradCall(const Node& node) {
  const auto input = [&](int index, const char* name) {
    Tensor tensor = Input(node, index, name, 5);
    tensor.labelled_channels_last = node.inputs[index].format == ACL_FORMAT_NDHWC;
    return tensor;
  };
  const Tensor x = input(0, "x");
  Tensor grad = input(1, "grad");
  Tensor argmax = input(2, "argmax");
  // What one tensor does not know of a size, the others are not checked against.
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (grad.sizes[axis] == kUnknownSize || (axis < 2 && x.sizes[axis] == kUnknownSize))
      grad.sizes[axis] = argmax.sizes[axis] = kUnknownSize;
  }
  return CallOf(MaxPoolGrad{3, grad, x, argmax}, WithShape(node.inputs[0], x.sizes));
}

// Four values in the order of `format`, put in the order NCHW.
Sizes InNchwOrder(const Sizes& values, const std::string& format, const char* name) {
  Require(values.size() == 4, name, " is ", values, "; it must have 4 values");
  Sizes ordered;
  for (const char axis : "NCHW"sv) ordered.push_back(values[format.find(axis)]);
  return ordered;
}

View ChannelsFirst(const std::string& format) {
  return [format](Tensor tensor) {
    tensor.sizes = InNchwOrder(tensor.sizes, format, tensor.name);
    tensor.strides = InNchwOrder(tensor.strides, format, tensor.name);
    return tensor;
  };
}

Call Conv2DBackpropInputCall(const Node& node) {
  const std::string format = GetText(node, "data_format");
  Require(format == "NHWC" || format == "NCHW", "data_format is '", format,
          "'; it must be NHWC or NCHW");
  const std::string filter_format = GetText(node, "filter_format");
  Require(filter_format == "HWCN" || filter_format == "NCHW" || filter_format == "NHWC",
          "filter_format is '", filter_format, "'; it must be HWCN, NCHW or NHWC");
  const auto spatial = [&](const char* name) {
    const Ints given = Get<Ints>(node, name);
    const Sizes values = InNchwOrder(given, format, name);
    Require(values[0] == 1 && values[1] == 1, name, " is ", given,
            "; its batch and channel values must be 1");
    return Sizes{values[2], values[3]};
  };
  const Ints pads = Get<Ints>(node, "pads");
  Require(pads.size() == 4, "pads is ", pads, "; it must have 4 values");
  const Ints shape = Get<Ints>(node, "input_size");
  const Sizes input = InNchwOrder(shape, format, "input_size");
  const auto groups = Get<int64_t>(node, "groups");
  Tensor filter = ChannelsFirst(filter_format)(Input(node, 0, "filter", 4));
  Tensor grad = ChannelsFirst(format)(Input(node, 1, "out_backprop", 4));
  if (std::count(filter.sizes.begin(), filter.sizes.end(), kUnknownSize) > 0) {
    filter.sizes = {groups, input[1] / std::max<int64_t>(groups, 1), 1, 1};  // Any that passes.
    std::fill(grad.sizes.begin() + 1, grad.sizes.end(), kUnknownSize);
  }
  return CallOf(
      ConvInputGrad{grad, filter, input, spatial("strides"), pads, spatial("dilations"), groups},
      WithShape(node.inputs[1], shape), ChannelsFirst(format));
}

Attribute Required(const char* name, Value type = Ints{}) { return {name, std::move(type), true}; }

Attribute Own(Attribute attribute) {
  attribute.own = true;
  return attribute;
}

}  // namespace

const std::vector<Operator>& Operators() {
  // clang-format off
  static const std::vector<Operator> operators = {
      {"AscopsAvgPoolGrad", "AvgPoolGrad", 0, {"input_grad"}, "out_grad",
       {Own(Required("orig_input_shape")), Required("ksize"), Required("strides"),
        Required("padding", ""sv), {"data_format", "NHWC"sv}},
       AvgPoolGradCall},
      {"AscopsAvgPoolV2Grad", "AvgPoolV2Grad", 0, {"input_grad"}, "out_grad",
       {Own(Required("orig_input_shape")), Required("ksize"), Required("strides"),
        {"padding_mode", "CALCULATED"sv}, {"pads", Ints{0, 0, 0, 0}}, {"data_format", "NCHW"sv},
        {"global_pooling", false}, {"ceil_mode", false}, {"exclusive", true},
        {"divisor_override", int64_t{0}}},
       AvgPoolV2GradCall},
      {"AscopsPadV3Grad", "PadV3Grad", 1, {"x"}, "y",
       {Own(Required("paddings")), {"mode", "reflect"sv}, {"paddings_contiguous", true}},
       PadV3GradCall},
      {"AscopsReduceMean", "ReduceMean", 1, {"x"}, "y",
       {Own(Required("axes")), {"keep_dims", false}, {"noop_with_empty_axes", true},
        Own({"dtype", int64_t{ACL_DT_UNDEFINED}})},
       ReduceMeanCall},
      {"AscopsAdaptiveMaxPool3DGrad", "AdaptiveMaxPool3DGrad", std::nullopt,
       {"x", "grad", "argmax"}, "y", {},
       AdaptiveMaxPool3DGradCall},
      // The filter's own label will not do: the engine copies a neighbour's format over ND.
      {"AscopsConv2DBackpropInput", "Conv2DBackpropInput", 0, {"filter", "out_backprop"}, "y",
       {Own(Required("input_size")), Required("strides"), Required("pads"),
        {"dilations", Ints{1, 1, 1, 1}}, {"groups", int64_t{1}}, {"data_format", "NHWC"sv},
        Own(Required("filter_format", ""sv))},
       Conv2DBackpropInputCall},
  };
  // clang-format on
  return operators;
}

}  // namespace ascops::graph
