// The pass: reads each built-in node that we have an operator for, and rewires those we replace.
#include <cstring>
#include <map>

#include "op_api/runtime/selection.h"
#include "op_graph/plugin/common.h"
#include "register/register_custom_pass.h"

namespace ascops::graph {
namespace {

using Edge = std::pair<ge::GNodePtr, int32_t>;  // The node at the other end, and its port.

void Check(ge::graphStatus status, const char* call) {
  if (status != ge::GRAPH_SUCCESS) throw std::runtime_error(std::string(call) + " failed");
}
#define ASCOPS_CHECK(call) Check(call, #call)

std::string TypeOf(const ge::GNode& node) {
  ge::AscendString type;
  ASCOPS_CHECK(node.GetType(type));
  return type.GetString();
}

std::string NameOf(const ge::GNode& node) {
  ge::AscendString name;
  ASCOPS_CHECK(node.GetName(name));
  return name.GetString();
}

Port PortOf(const ge::TensorDesc& tensor) {
  RequirePlain(tensor.GetFormat(), tensor.GetOriginFormat(), "a tensor");
  return {tensor.GetDataType(), tensor.GetFormat(), tensor.GetShape().GetDims()};
}

struct Input {
  Input(const ge::GNode& node, int32_t index) : source(node.GetInDataNodesAndPortIndexs(index)) {
    if (source.first == nullptr) throw std::invalid_argument("an input is not connected");
    ASCOPS_CHECK(node.GetInputDesc(index, tensor));
  }

  // Whether its source could go along with the node.
  bool IsSoleUser() const {
    return source.first->GetOutDataNodesAndPortIndexs(source.second).size() == 1 &&
           source.first->GetOutControlNodes().empty();
  }

  Edge source;
  ge::TensorDesc tensor;
};

template <typename Int>
Ints Elements(const ge::Tensor& tensor) {
  std::vector<Int> values(tensor.GetSize() / sizeof(Int));
  if (!values.empty()) std::memcpy(values.data(), tensor.GetData(), values.size() * sizeof(Int));
  return {values.begin(), values.end()};
}

std::optional<Ints> ReadConstant(const ge::GNode& source) {
  ge::Tensor tensor;
  if (TypeOf(source) != "Const" && TypeOf(source) != "Constant") return std::nullopt;
  ASCOPS_CHECK(source.GetAttr("value", tensor));
  const ge::DataType dtype = tensor.GetTensorDesc().GetDataType();
  if (dtype != ge::DT_INT32 && dtype != ge::DT_INT64) return std::nullopt;
  return dtype == ge::DT_INT32 ? Elements<int32_t>(tensor) : Elements<int64_t>(tensor);
}

class Swap {
 public:
  // Changes nothing, and throws if the node is to stay.
  Swap(const Operator& op, const ge::GNode& node, const char* soc) : op_(op), node_(node) {
    // torch_npu compiles some eager calls as such graphs, which another executor runs.
    if (node_.HasAttr("_single_op_scene"))
      throw std::invalid_argument("it is a single-operator call");
    Builtin builtin{};
    for (int32_t i = 0; i < static_cast<int32_t>(op.inputs.size()) + (op.shape_input ? 1 : 0);
         ++i) {
      const Input input(node, i);
      if (i == op.shape_input) {
        builtin.shape_argument = ReadConstant(*input.source.first);
        absorbed_.push_back(input);
      } else {
        builtin.node.inputs.push_back(PortOf(input.tensor));
        inputs_.push_back(input);
      }
    }
    for (const Attribute& attribute : op.attributes) {
      if (!attribute.own && node_.HasAttr(attribute.name))
        builtin.node.attributes[attribute.name] = reader_.Read(node, attribute);
    }
    ASCOPS_CHECK(node.GetOutputDesc(0, output_));
    builtin.output = PortOf(output_);
    const ge::GNode& producer = *inputs_[0].source.first;
    if (TypeOf(producer) == "Cast" && inputs_[0].IsSoleUser())
      builtin.before_cast = PortOf(Input(producer, 0).tensor);
    ours_ = Replace(op, builtin, soc);
    if (ours_.folds_cast) {
      absorbed_.push_back(inputs_[0]);
      inputs_[0] = Input(producer, 0);
    }
  }

  // Ours takes the node's name, by which a graph's outputs are chosen.
  void Apply(ge::Graph& graph) {
    ge::Operator made = ge::OperatorFactory::CreateOperator(NameOf(node_).c_str(), op_.type);
    for (const Attribute& attribute : op_.attributes) {
      std::visit([&](const auto& value) { made.SetAttr(attribute.name, ForEngine(value)); },
                 ours_.node.attributes.at(attribute.name));
    }
    const std::vector<Edge> users = node_.GetOutDataNodesAndPortIndexs(0);
    const std::vector<ge::GNodePtr> after = node_.GetOutControlNodes();
    std::map<std::string, ge::GNodePtr> before;
    for (const auto& each : node_.GetInControlNodes()) before[NameOf(*each)] = each;
    for (const Input& input : absorbed_) {
      for (const auto& each : input.source.first->GetInControlNodes()) before[NameOf(*each)] = each;
    }
    for (const Input& input : absorbed_) {
      if (input.IsSoleUser()) ASCOPS_CHECK(graph.RemoveNode(*input.source.first));
    }
    ASCOPS_CHECK(graph.RemoveNode(node_));

    ge::GNode node = graph.AddNodeByOp(made);
    for (int32_t i = 0; i < static_cast<int32_t>(inputs_.size()); ++i) {
      ASCOPS_CHECK(node.UpdateInputDesc(i, inputs_[i].tensor));
      ASCOPS_CHECK(graph.AddDataEdge(*inputs_[i].source.first, inputs_[i].source.second, node, i));
    }
    ASCOPS_CHECK(node.UpdateOutputDesc(0, output_));
    for (const auto& [user, port] : users) ASCOPS_CHECK(graph.AddDataEdge(node, 0, *user, port));
    for (const auto& each : before) ASCOPS_CHECK(graph.AddControlEdge(*each.second, node));
    for (const auto& each : after) ASCOPS_CHECK(graph.AddControlEdge(node, *each));
  }

 private:
  const Operator& op_;
  ge::GNode node_;
  AttributeReader reader_;
  std::vector<Input> inputs_;
  std::vector<Input> absorbed_;  // The constant and the folded Cast.
  ge::TensorDesc output_;
  Replacement ours_;
};

void Visit(ge::Graph& graph, const char* soc) {
  // Listed first, since a swap removes other nodes too.
  std::vector<std::pair<const Operator*, ge::GNode>> found;
  for (const ge::GNode& node : graph.GetDirectNode()) {
    for (const Operator& op : Operators()) {
      if (TypeOf(node) == op.builtin) found.emplace_back(&op, node);
    }
  }
  for (const auto& [op, node] : found) {
    std::optional<Swap> swap;
    std::string outcome = std::string("replaced by ") + op->type;
    try {
      swap.emplace(*op, node, soc);
    } catch (const std::exception& reason) {
      outcome = std::string("left to CANN: ") + reason.what();
    }
    if (WantsReport()) Say(NameOf(node).c_str(), op->builtin, outcome.c_str());
    if (swap) swap->Apply(graph);
  }
}

ge::Status Run(ge::GraphPtr& graph, ge::CustomPassContext& context) try {
  ge::AscendString soc("");
  context.GetOptionValue("ge.socVersion", soc);
  Visit(*graph, soc.GetString());
  for (const ge::GraphPtr& subgraph : graph->GetAllSubgraphs()) Visit(*subgraph, soc.GetString());
  return ge::SUCCESS;
} catch (const std::exception& error) {
  context.SetErrorMessage(error.what());
  return ge::FAILED;
}

// By then the shapes are known and constants are folded, and no built-in fusion has run.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
REGISTER_CUSTOM_PASS("AscopsPass").CustomPassFn(Run).Stage(ge::CustomPassStage::kAfterInferShape);

}  // namespace
}  // namespace ascops::graph
