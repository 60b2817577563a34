/* What ascops adds to the aclnn interface. Each family of operators has a header beside this one.
 * The paths quoted in it, CANN's among them, are installed as other names for that header. */
#pragma once

#include "acl/acl.h"
#include "aclnn/acl_meta.h"

#ifdef __cplusplus
#define ASCOPS_API extern "C" __attribute__((visibility("default")))
#else
#define ASCOPS_API __attribute__((visibility("default")))
#endif

/* Declares both phases of an entry: the first checks and plans a call, and the second launches it.
 */
#define ASCOPS_ENTRY(name, ...)                                                                 \
  ASCOPS_API aclnnStatus name##GetWorkspaceSize(__VA_ARGS__, uint64_t* workspaceSize,           \
                                                aclOpExecutor** executor);                      \
  ASCOPS_API aclnnStatus name(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, \
                              aclrtStream stream)

#ifndef ACLNN_SUCCESS
#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002
#define ACLNN_ERR_RUNTIME_ERROR 361001
#define ACLNN_ERR_INNER 561000
#endif

/* Why the calling thread's latest failed call failed. */
ASCOPS_API const char* ascopsGetLastError(void);

/* An entry's second phase uses up its executor. This one does not: it runs the plan on other
 * tensors with the same shapes, strides and dtypes. `addresses` holds the first element of each
 * tensor that the entry reads or writes, in the entry's order. Threads may share an executor. */
ASCOPS_API aclnnStatus ascopsRunExecutor(const aclOpExecutor* executor, void* const* addresses,
                                         void* workspace, aclrtStream stream);

/* Refuses, as the second phase would, tensors that are null, misaligned or overlap an output. */
ASCOPS_API aclnnStatus ascopsCheckAddresses(const aclOpExecutor* executor);

/* Frees an executor that no second phase has used up. */
ASCOPS_API void ascopsDestroyExecutor(aclOpExecutor* executor);

/* The default rule: whether there are grounds to expect the plan to beat CANN's operator, or on a
 * CPU PyTorch's, if the caller's way into ascops adds `overhead_us` to each call. False for null.
 */
ASCOPS_API bool ascopsExpectsWin(const aclOpExecutor* executor, double overhead_us);

/* The plan as JSON, with the rule's two prices (0 if unknown) and its reason at no overhead. Like
 * the other strings here, it lasts until the thread's next such call. */
ASCOPS_API const char* ascopsDescribeExecutor(const aclOpExecutor* executor);

/* Given an output whose shape is [-2], a first phase only checks its inputs, and sets *executor to
 * null. This then gives the shape of each output, or null for one that is masked off, as JSON. */
ASCOPS_API const char* ascopsDescribeShapes(void);

/* The chip that the calling thread plans for, as JSON; null if there is none. */
ASCOPS_API const char* ascopsDescribeChip(void);
