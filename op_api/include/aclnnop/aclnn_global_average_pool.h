#pragma once

#include "ascops/ascops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Averages over every axis after the first two, and keeps them. */
ASCOPS_API aclnnStatus aclnnGlobalAveragePoolGetWorkspaceSize(const aclTensor* self, aclTensor* out,
                                                              uint64_t* workspaceSize,
                                                              aclOpExecutor** executor);
ASCOPS_API aclnnStatus aclnnGlobalAveragePool(void* workspace, uint64_t workspaceSize,
                                              aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
