#pragma once

#include "graph/graph.h"

namespace ge {

Status GEInitialize(const std::map<AscendString, AscendString>& options);
inline Status GEFinalize() { return SUCCESS; }

// It holds one graph, and of the built-in types runs only Data.
class Session {
 public:
  explicit Session(const std::map<AscendString, AscendString>& /*options*/) {}
  Status AddGraph(uint32_t id, const Graph& graph);
  Status CompileGraph(uint32_t id);
  Status RunGraph(uint32_t id, const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs);

 private:
  GraphPtr graph_;
  bool compiled_ = false;
};

}  // namespace ge
