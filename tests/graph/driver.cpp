// Builds the graph that tests/test_graph.py describes on stdin, through the engine's public calls
// alone. It compiles the graph, lists its nodes, and runs it if it has a mode to run in.
//
//   graph_driver SOC [MODE]
#include <fstream>
#include <iostream>
#include <sstream>

#include "ascops/emulate.h"
#include "ge/ge_api.h"
#include "graph/operator_factory.h"

namespace {

template <typename T>
T Next() {
  T value{};
  std::cin >> value;
  return value;
}

template <typename T>
std::vector<T> NextList() {
  std::vector<T> values(Next<size_t>());
  for (T& value : values) value = Next<T>();
  return values;
}

ge::TensorDesc NextDesc() {
  const auto dtype = static_cast<ge::DataType>(Next<int>());
  const auto format = static_cast<ge::Format>(Next<int>());
  const auto origin = static_cast<ge::Format>(Next<int>());
  ge::TensorDesc desc(ge::Shape(NextList<int64_t>()), format, dtype);
  desc.SetOriginFormat(origin);
  return desc;
}

ge::Tensor NextTensor() {
  ge::TensorDesc desc = NextDesc();
  desc.SetOriginShape(ge::Shape(NextList<int64_t>()));
  std::ostringstream contents;
  contents << std::ifstream(Next<std::string>()).rdbuf();
  const std::string bytes = contents.str();
  return {desc, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

struct Builtin : ge::Operator {
  Builtin(const std::string& name, const std::string& type, size_t inputs)
      : ge::Operator(name.c_str(), type.c_str()) {
    for (size_t i = 0; i < inputs; ++i) InputRegister(("x" + std::to_string(i)).c_str());
    OutputRegister("y");
  }
};

void Check(bool condition) {
  if (!condition) std::abort();
}

void Build(ge::Graph& graph, std::vector<ge::Tensor>& feeds) {
  std::map<std::string, ge::GNode> nodes;
  for (std::string name, type; std::cin >> name >> type;) {
    const auto inputs = NextList<std::string>();
    ge::Operator op = type.rfind("Ascops", 0) == 0
                          ? ge::OperatorFactory::CreateOperator(name.c_str(), type.c_str())
                          : Builtin(name, type, inputs.size());
    for (auto count = Next<int>(); count > 0; --count) {
      const auto key = Next<std::string>();
      const auto kind = Next<std::string>();
      if (kind == "bool") op.SetAttr(key.c_str(), Next<bool>());
      if (kind == "int") op.SetAttr(key.c_str(), Next<int64_t>());
      if (kind == "list") op.SetAttr(key.c_str(), NextList<int64_t>());
      if (kind == "str") op.SetAttr(key.c_str(), ge::AscendString(Next<std::string>().c_str()));
      if (kind == "ndarray" && type == "Const") op.SetAttr(key.c_str(), NextTensor());
      if (kind == "ndarray" && type == "Data") feeds.push_back(NextTensor());
    }
    ge::GNode& node = nodes[name] = graph.AddNodeByOp(op);
    Check(node.UpdateOutputDesc(0, NextDesc()) == 0);
    for (int32_t i = 0; i < static_cast<int32_t>(inputs.size()); ++i) {
      ge::TensorDesc desc;
      ge::GNode& source = nodes.at(inputs[i]);
      Check(source.GetOutputDesc(0, desc) == 0 && node.UpdateInputDesc(i, desc) == 0);
      Check(graph.AddDataEdge(source, 0, node, i) == 0);
    }
    for (const auto& first : NextList<std::string>())
      Check(graph.AddControlEdge(nodes.at(first), node) == 0);
  }
}

std::string NameOf(const ge::GNode& node) {
  ge::AscendString name;
  node.GetName(name);
  return name.GetString();
}

void Print(const ge::TensorDesc& desc) {
  std::cout << desc.GetDataType() << ';';
  for (const int64_t size : desc.GetShape().GetDims()) std::cout << size << ' ';
}

void Print(const ge::GNode& node) {
  ge::AscendString type;
  ge::TensorDesc desc;
  Check(node.GetType(type) == 0 && node.GetOutputDesc(0, desc) == 0);
  std::cout << NameOf(node) << ';' << type.GetString() << ';';
  Print(desc);
  std::cout << ';';
  for (int32_t i = 0; i < static_cast<int32_t>(node.GetInputsSize()); ++i)
    std::cout << NameOf(*node.GetInDataNodesAndPortIndexs(i).first) << ' ';
  std::cout << ';';
  for (const auto& first : node.GetInControlNodes()) std::cout << NameOf(*first) << ' ';
  std::cout << '\n';
}

}  // namespace

int main(int count, char** words) {
  const std::map<ge::AscendString, ge::AscendString> options = {{"ge.socVersion", words[1]}};
  Check(ge::GEInitialize(options) == ge::SUCCESS);
  ge::Graph graph("test");
  std::vector<ge::Tensor> feeds;
  Build(graph, feeds);
  ge::Session session(options);
  Check(session.AddGraph(0, graph) == ge::SUCCESS);
  if (session.CompileGraph(0) != ge::SUCCESS) return 1;
  for (const ge::GNode& node : graph.GetDirectNode()) Print(node);
  if (count == 2) return 0;

  Check(ascopsEmulate(std::string(words[2]) == "fast" ? nullptr : words[2]) == 0);
  std::vector<ge::Tensor> results;
  if (session.RunGraph(0, feeds, results) != ge::SUCCESS) return 2;
  std::cout << "result;;";
  Print(results.at(0).GetTensorDesc());
  std::cout << ";;\n";
  std::ofstream("result").write(reinterpret_cast<const char*>(results[0].GetData()),
                                static_cast<std::streamsize>(results[0].GetSize()));
  return 0;
}
