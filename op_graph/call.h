// A graph node, stated as a problem.
#pragma once

#include "op_graph/operators.h"
#include "op_host/common/problem.h"

namespace ascops::graph {

struct Call {
  Port output;
  // For known shapes. The operands are the node's inputs, then its output.
  std::function<std::shared_ptr<const Plan>(const Tensor& output, const Chip&)> plan;
};

inline bool HasUnknownRank(const Port& port) { return port.shape == Ints{-2}; }

// Checks the dtype and the sizes that are known.
Tensor Packed(const Port& port, const char* name, int operand);

// For a static graph: refuses a plan that it could not replay.
std::shared_ptr<const Plan> PlanNode(const Operator& op, const Node& node, const Chip& chip);

}  // namespace ascops::graph
