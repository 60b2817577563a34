#pragma once

#include "graph/operator_factory.h"

namespace ge {

struct GNode;
struct Graph;
using GNodePtr = std::shared_ptr<GNode>;
using GraphPtr = std::shared_ptr<Graph>;
using NodeList = std::vector<std::shared_ptr<NodeState>>;

// Like the engine's, it is of no use once its node is removed.
struct GNode {
  graphStatus GetName(AscendString& name) const;
  graphStatus GetType(AscendString& type) const;
  size_t GetInputsSize() const { return State().inputs.size(); }
  std::pair<GNodePtr, int32_t> GetInDataNodesAndPortIndexs(int32_t index) const;
  std::vector<std::pair<GNodePtr, int32_t>> GetOutDataNodesAndPortIndexs(int32_t index) const;
  std::vector<GNodePtr> GetInControlNodes() const;
  std::vector<GNodePtr> GetOutControlNodes() const;
  graphStatus GetInputDesc(int32_t index, TensorDesc& desc) const;
  graphStatus GetOutputDesc(int32_t index, TensorDesc& desc) const;
  graphStatus UpdateInputDesc(int32_t index, const TensorDesc& desc);
  graphStatus UpdateOutputDesc(int32_t index, const TensorDesc& desc);
  bool HasAttr(const AscendString& name) { return State().attributes.count(name.GetString()) == 1; }
  template <typename T>
  graphStatus GetAttr(const AscendString& name, T& value) const {
    return State().Get(name.GetString(), value);
  }

  NodeState& State() const;
  std::shared_ptr<NodeState> state;
  std::shared_ptr<NodeList> graph;
};

struct Graph {
  explicit Graph(const char* /*name*/) {}
  Graph& SetInputs(const std::vector<Operator>& inputs);
  Graph& SetOutputs(const std::vector<Operator>& outputs);
  std::vector<GNode> GetDirectNode() const;
  std::vector<GraphPtr> GetAllSubgraphs() const { return {}; }
  GNode AddNodeByOp(const Operator& op);
  graphStatus RemoveNode(GNode& node);
  graphStatus AddDataEdge(GNode& source, int32_t output, GNode& user, int32_t input);
  graphStatus AddControlEdge(GNode& first, GNode& second);

  std::shared_ptr<NodeList> nodes = std::make_shared<NodeList>();
};

}  // namespace ge
