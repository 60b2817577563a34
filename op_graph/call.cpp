#include "op_graph/call.h"

#include "op_api/runtime/executor.h"

namespace ascops::graph {
namespace {

// GE sets aside this many tasks of a static graph's stream for a custom node.
constexpr size_t kMostLaunches = 5;

void RequireOnAiCore(const Tensor& tensor) {
  Require(OnAiCore(tensor.dtype) && !tensor.is_complex, tensor.name, " is ", tensor.TypeName(),
          "; in a graph it must be float16, bfloat16 or float32");
}

Tensor OutputOf(const Operator& op, const Call& call) {
  return Packed(call.output, op.output, static_cast<int>(op.inputs.size()));
}

}  // namespace

Tensor Packed(const Port& port, const char* name, int operand) {
  Tensor tensor = {{ReadType(static_cast<aclDataType>(port.dtype), name), port.shape, port.shape}};
  tensor.name = name;
  tensor.operand = operand;
  std::replace(tensor.sizes.begin(), tensor.sizes.end(), kUnknownSize, int64_t{1});
  RequireExtent(tensor);
  int64_t stride = 1;
  for (size_t axis = tensor.rank(); axis-- > 0; stride *= std::max<int64_t>(tensor.sizes[axis], 1))
    tensor.strides[axis] = stride;
  tensor.sizes = port.shape;
  return tensor;
}

Port Infer(const Operator& op, const Node& node) {
  Require(node.inputs.size() == op.inputs.size(), "it has ", node.inputs.size(),
          " inputs; it must have ", op.inputs.size());
  // The other dtypes run on the AI CPU, whose stream would be outside the graph.
  const auto check_dtype = [](Port port, const char* name) {
    port.shape = {};
    RequireOnAiCore(Packed(port, name, 0));
  };
  check_dtype(node.inputs[0], op.inputs[0]);
  const Port output = op.translate(node).output;
  check_dtype(output, op.output);
  return output;
}

std::shared_ptr<const Plan> PlanNode(const Operator& op, const Node& node, const Chip& chip) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Ints& shape = node.inputs[i].shape;
    Require(std::all_of(shape.begin(), shape.end(), [](int64_t size) { return size >= 0; }),
            op.inputs[i], " has shape ", shape, ", which is not known until the graph runs");
  }
  const Call call = op.translate(node);
  auto plan = call.plan(OutputOf(op, call), chip);
  Require(plan->launches.size() <= kMostLaunches, "it takes ", plan->launches.size(),
          " launches; the limit in a graph is ", kMostLaunches);
  for (const Launch& launch : plan->launches)
    Require(!launch.on_aicpu, "it needs the AI CPU, whose stream would be outside the graph");
  return plan;
}

void Execute(const Operator& op, const Node& node, const Device& device) {
  Port output = Infer(op, node);
  const Chip& chip = backend::CurrentChip();
  const auto plan = PlanNode(op, node, chip);
  output.data = device.allocate_output(output);
  const uint64_t bytes = plan->workspace_bytes;
  void* workspace = bytes > 0 ? device.allocate_workspace(bytes) : nullptr;
  std::vector<Operand> operands;
  const auto add = [&](const Port& port, const char* name) {
    operands.push_back(
        {Packed(port, name, static_cast<int>(operands.size())), static_cast<uint8_t*>(port.data)});
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) add(node.inputs[i], op.inputs[i]);
  add(output, op.output);
  aclOpExecutor* executor = MakeExecutor(op.type, chip, std::move(operands), plan);
  const aclnnStatus status = SecondPhase(op.type, workspace, bytes, executor, device.stream);
  if (status != ACLNN_SUCCESS) Fail(status, last_error);
}

}  // namespace ascops::graph
