// The two phases that every entry shares: plan into an executor, then run it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "op_api/backend.h"
#include "op_api/descriptors.h"

namespace ascops {

// A validated call: the tensors that its plan reads or writes, in the entry's order, and the plan.
struct Call {
  std::vector<Tensor> operands;
  Plan plan;
  // Refuses bad tensor contents, given the operands' addresses. Runs only where the host can.
  std::function<void(void* const*)> check_contents = nullptr;
};

aclnnStatus FirstPhase(const char* entry, uint64_t* workspace_size, aclOpExecutor** executor,
                       const std::function<Call(const Chip&)>& validate_and_plan);

aclnnStatus SecondPhase(const char* entry, void* workspace, uint64_t workspace_size,
                        aclOpExecutor* executor, aclrtStream stream);

}  // namespace ascops

#define ASCOPS_SECOND_PHASE(entry)                                                    \
  aclnnStatus entry(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                    aclrtStream stream) {                                             \
    return ::ascops::SecondPhase(#entry, workspace, workspaceSize, executor, stream); \
  }
