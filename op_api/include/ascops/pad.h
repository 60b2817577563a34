#pragma once

#include "ascops/ascops.h"

/* padding has two values for each padded axis, the last axis first. Only the shape and dtype of
 * self are read. */
#define ASCOPS_PAD_PARAMETERS                                                     \
  const aclTensor *gradOutput, const aclTensor *self, const aclIntArray *padding, \
      aclTensor *gradInput

/* "aclnnop/aclnn_reflection_pad1d_backward.h", "aclnnop/aclnn_replication_pad1d_backward.h" */
ASCOPS_ENTRY(aclnnReflectionPad1dBackward, ASCOPS_PAD_PARAMETERS);
ASCOPS_ENTRY(aclnnReplicationPad1dBackward, ASCOPS_PAD_PARAMETERS);

/* "aclnnop/aclnn_pad2d_backward.h" */
ASCOPS_ENTRY(aclnnReflectionPad2dBackward, ASCOPS_PAD_PARAMETERS);
ASCOPS_ENTRY(aclnnReplicationPad2dBackward, ASCOPS_PAD_PARAMETERS);

/* "aclnnop/aclnn_reflection_pad3d_backward.h", "aclnnop/aclnn_replication_pad3d_backward.h" */
ASCOPS_ENTRY(aclnnReflectionPad3dBackward, ASCOPS_PAD_PARAMETERS);
ASCOPS_ENTRY(aclnnReplicationPad3dBackward, ASCOPS_PAD_PARAMETERS);
