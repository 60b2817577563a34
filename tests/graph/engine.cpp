// The stand-in for the graph engine. It loads plugins, verifies and infers their nodes, runs their
// passes and calls Execute, in the engine's order.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <stdexcept>

#include "ge/ge_api.h"
#include "graph/custom_op.h"
#include "register/register_custom_pass.h"

namespace ge {
namespace {

using State = std::shared_ptr<NodeState>;

std::map<AscendString, AscendString> settings;
std::map<std::string, std::function<Operator(const AscendString&)>> prototypes;
std::map<std::string, std::function<graphStatus(Operator&)>> verifiers;
std::map<std::string, std::unique_ptr<BaseCustomOp>> custom_ops;
std::vector<PassRegistrationData> passes;

struct Failure {};

void Check(graphStatus status) {
  if (status != GRAPH_SUCCESS) throw Failure();
}

template <typename Field, typename Value>
graphStatus Assign(Field& field, const Value& value) {
  field = value;
  return GRAPH_SUCCESS;
}

bool Holds(const NodeList& nodes, const State& node) {
  return std::find(nodes.begin(), nodes.end(), node) != nodes.end();
}

void Erase(NodeList& nodes, const State& node) {
  nodes.erase(std::remove(nodes.begin(), nodes.end(), node), nodes.end());
}

void AddWithSources(NodeList& nodes, const State& node) {
  for (const auto& input : node->inputs) {
    if (input.source != nullptr) AddWithSources(nodes, input.source);
  }
  if (!Holds(nodes, node)) nodes.push_back(node);
}

NodeState::Input& InputNamed(NodeState& node, const std::string& name) {
  for (auto& input : node.inputs) {
    if (input.name == name) return input;
  }
  throw std::out_of_range(node.type + " has no input " + name);
}

gert::Tensor ForContext(const TensorDesc& desc, const std::vector<uint8_t>& bytes = {}) {
  return {{desc.origin_shape.value_or(desc.shape).dims},
          {desc.shape.dims},
          {desc.origin, desc.format},
          desc.dtype,
          bytes};
}

// Fills in the output's dtype and shape.
gert::ExtendedKernelContext Infer(const NodeState& node, const std::vector<gert::Tensor>& inputs) {
  auto& op = dynamic_cast<ShapeInferOp&>(*custom_ops.at(node.type));
  gert::InferDataTypeContext dtypes{{node.name, {}, inputs, ForContext(node.output)}};
  for (const std::string& name : node.declared)
    dtypes.attrs.values.push_back(node.attributes.at(name));
  Check(op.InferDataType(&dtypes));
  gert::InferShapeContext shapes{dtypes};
  Check(op.InferShape(&shapes));
  return shapes;
}

void InferAll(const NodeList& nodes) {
  for (const State& node : nodes) {
    if (custom_ops.count(node->type) == 0) continue;
    Operator handle;
    handle.state = node;
    Check(verifiers.at(node->type)(handle));
    std::vector<gert::Tensor> inputs;
    for (const auto& input : node->inputs) inputs.push_back(ForContext(input.source->output));
    const gert::Tensor output = Infer(*node, inputs).output;
    node->output.shape.dims = output.shape.dims;
    node->output.dtype = output.dtype;
  }
}

gert::Tensor Evaluate(const State& node, const std::map<State, gert::Tensor>& fed) {
  if (node->type == "Data") return fed.at(node);
  std::vector<gert::Tensor> inputs;
  for (const auto& input : node->inputs) inputs.push_back(Evaluate(input.source, fed));
  gert::EagerOpExecutionContext context{Infer(*node, inputs)};
  Check(dynamic_cast<EagerExecuteOp&>(*custom_ops.at(node->type)).Execute(&context));
  return context.output;
}

}  // namespace

Operator::Operator(const char* name, const char* type) : state(std::make_shared<NodeState>()) {
  state->name = name;
  state->type = type;
}
graphStatus Operator::GetName(AscendString& name) const {
  return Assign(name, state->name.c_str());
}
Operator& Operator::SetInput(const char* name, const Operator& source) {
  InputNamed(*state, name).source = source.state;
  return *this;
}
graphStatus Operator::UpdateInputDesc(const char* name, const TensorDesc& desc) {
  return Assign(InputNamed(*state, name).desc, desc);
}
graphStatus Operator::UpdateOutputDesc(const char*, const TensorDesc& desc) {
  return Assign(state->output, desc);
}

Operator OperatorFactory::CreateOperator(const char* name, const char* type) {
  if (prototypes.count(type) == 1) return prototypes.at(type)(name);
  if (std::string(type) != "Data") return {};
  Operator data(name, type);
  data.state->inputs.push_back({"x"});
  return data;
}

OperatorCreatorRegister::OperatorCreatorRegister(
    const char* type, const std::function<Operator(const AscendString&)>& create) {
  prototypes[type] = create;
}
VerifyFuncRegister::VerifyFuncRegister(const char* type,
                                       const std::function<graphStatus(Operator&)>& verify) {
  verifiers[type] = verify;
}
CustomOpCreatorRegister::CustomOpCreatorRegister(
    const AscendString& type, const std::function<std::unique_ptr<BaseCustomOp>()>& create) {
  custom_ops[type.GetString()] = create();
}
PassReceiver::PassReceiver(PassRegistrationData& pass) { passes.push_back(pass); }

void CustomPassContext::SetErrorMessage(const AscendString& message) {
  std::fprintf(stderr, "the pass failed: %s\n", message.GetString());
}
graphStatus CustomPassContext::GetOptionValue(const AscendString& key, AscendString& value) const {
  return settings.count(key) == 1 ? Assign(value, settings.at(key)) : GRAPH_FAILED;
}

NodeState& GNode::State() const {
  if (!Holds(*graph, state)) throw std::logic_error(state->name + " was removed");
  return *state;
}
graphStatus GNode::GetName(AscendString& name) const { return Assign(name, State().name.c_str()); }
graphStatus GNode::GetType(AscendString& type) const { return Assign(type, State().type.c_str()); }
graphStatus GNode::GetInputDesc(int32_t index, TensorDesc& desc) const {
  return Assign(desc, State().inputs.at(index).desc);
}
graphStatus GNode::GetOutputDesc(int32_t, TensorDesc& desc) const {
  return Assign(desc, State().output);
}
graphStatus GNode::UpdateInputDesc(int32_t index, const TensorDesc& desc) {
  return Assign(State().inputs.at(index).desc, desc);
}
graphStatus GNode::UpdateOutputDesc(int32_t, const TensorDesc& desc) {
  return Assign(State().output, desc);
}

std::pair<GNodePtr, int32_t> GNode::GetInDataNodesAndPortIndexs(int32_t index) const {
  const auto& source = State().inputs.at(index).source;
  return {source != nullptr ? std::make_shared<GNode>(GNode{source, graph}) : nullptr, 0};
}
std::vector<std::pair<GNodePtr, int32_t>> GNode::GetOutDataNodesAndPortIndexs(int32_t) const {
  std::vector<std::pair<GNodePtr, int32_t>> users;
  for (const auto& node : *graph) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i].source.get() == &State()) users.emplace_back(new GNode{node, graph}, i);
    }
  }
  return users;
}
std::vector<GNodePtr> GNode::GetInControlNodes() const {
  std::vector<GNodePtr> found;
  for (const auto& node : State().controls) found.emplace_back(new GNode{node, graph});
  return found;
}
std::vector<GNodePtr> GNode::GetOutControlNodes() const {
  std::vector<GNodePtr> found;
  for (const auto& node : *graph) {
    if (Holds(node->controls, state)) found.emplace_back(new GNode{node, graph});
  }
  return found;
}

Graph& Graph::SetInputs(const std::vector<Operator>& inputs) {
  for (const Operator& input : inputs) AddNodeByOp(input);
  return *this;
}
Graph& Graph::SetOutputs(const std::vector<Operator>& outputs) {
  const Operator sink("outputs", "NetOutput");
  for (const Operator& output : outputs) sink.state->inputs.push_back({"x", {}, output.state});
  AddWithSources(*nodes, sink.state);
  return *this;
}
std::vector<GNode> Graph::GetDirectNode() const {
  std::vector<GNode> found;
  for (const State& node : *nodes) found.push_back({node, nodes});
  return found;
}
GNode Graph::AddNodeByOp(const Operator& op) { return {nodes->emplace_back(op.state), nodes}; }
graphStatus Graph::RemoveNode(GNode& node) {
  if (!Holds(*nodes, node.state)) return GRAPH_FAILED;
  Erase(*nodes, node.state);
  for (const State& other : *nodes) {
    Erase(other->controls, node.state);
    for (auto& input : other->inputs)
      input.source = input.source == node.state ? nullptr : input.source;
  }
  return GRAPH_SUCCESS;
}
graphStatus Graph::AddDataEdge(GNode& source, int32_t, GNode& user, int32_t input) {
  State& linked = user.State().inputs.at(input).source;
  return linked == nullptr && Holds(*nodes, source.state) ? Assign(linked, source.state)
                                                          : GRAPH_FAILED;
}
graphStatus Graph::AddControlEdge(GNode& first, GNode& second) {
  second.State().controls.push_back(first.state);
  return Holds(*nodes, first.state) ? GRAPH_SUCCESS : GRAPH_FAILED;
}

Status GEInitialize(const std::map<AscendString, AscendString>& options) {
  settings = options;
  const char* root = std::getenv("ASCEND_CUSTOM_OPP_PATH");
  if (root == nullptr) return SUCCESS;
  for (const auto& file :
       std::filesystem::directory_iterator(root + std::string("/" PLUGIN_FOLDER))) {
    if (dlopen(file.path().c_str(), RTLD_NOW) == nullptr) throw std::runtime_error(dlerror());
  }
  return SUCCESS;
}

Status Session::AddGraph(uint32_t, const Graph& graph) {
  return Assign(graph_, std::make_shared<Graph>(graph));
}

Status Session::CompileGraph(uint32_t) try {
  InferAll(*graph_->nodes);
  CustomPassContext context;
  for (const PassRegistrationData& pass : passes) {
    if (pass.stage == CustomPassStage::kAfterInferShape) Check(pass.run(graph_, context));
  }
  return Assign(compiled_, true);
} catch (const Failure&) {
  return FAILED;
}

Status Session::RunGraph(uint32_t id, const std::vector<Tensor>& inputs,
                         std::vector<Tensor>& outputs) try {
  if (!compiled_) Check(CompileGraph(id));
  std::map<State, gert::Tensor> fed;
  for (const State& node : *graph_->nodes) {
    if (node->type != "Data") continue;
    const Tensor& input = inputs.at(fed.size());
    fed[node] = ForContext(input.desc, input.bytes);
  }
  for (const State& node : *graph_->nodes) {
    for (size_t i = 0; node->type == "NetOutput" && i < node->inputs.size(); ++i) {
      const gert::Tensor result = Evaluate(node->inputs[i].source, fed);
      outputs.emplace_back(
          TensorDesc(Shape(result.shape.dims), result.format.storage, result.dtype),
          result.bytes.data(), result.bytes.size());
    }
  }
  return SUCCESS;
} catch (const Failure&) {
  return FAILED;
}

}  // namespace ge

gert::Tensor* gert::EagerOpExecutionContext::MallocOutputTensor(size_t, const StorageShape& shape,
                                                                const StorageFormat&,
                                                                ge::DataType dtype) {
  const auto& dims = output.shape.dims;
  if (shape.origin.dims != dims || shape.storage.dims != dims || dtype != output.dtype)
    return nullptr;
  output.stored = output.shape;
  output.bytes.assign(output.shape.GetShapeSize() * (dtype == ge::DT_FLOAT ? 4 : 2), 0xFF);  // NaN.
  return &output;
}
