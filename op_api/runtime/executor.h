// A planned call, which the first phase makes and the second runs.
#pragma once

#include "op_api/runtime/backend.h"
#include "op_api/runtime/descriptors.h"

namespace ascops {

// `operands` are in the entry's order. The entry's name must outlive the executor.
aclOpExecutor* MakeExecutor(std::string_view entry, const Chip& chip, std::vector<Operand> operands,
                            std::shared_ptr<const Plan> plan);

aclnnStatus SecondPhase(const char* entry, void* workspace, uint64_t workspace_size,
                        aclOpExecutor* executor, aclrtStream stream);

// What ascopsDescribeShapes gives.
inline thread_local std::string inferred_shapes;

}  // namespace ascops
