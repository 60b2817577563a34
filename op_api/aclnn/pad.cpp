#include "ascops/pad.h"

#include "op_api/runtime/entry.h"
#include "op_host/pad/pad_grad.h"

using namespace ascops;

#define ASCOPS_PAD_ENTRY(entry, axes, mode)                                                   \
  ASCOPS_DEFINE_ENTRY(entry, ASCOPS_PAD_PARAMETERS) {                                         \
    return ASCOPS_PLAN(PadGrad, {ARG(gradInput)}, INPUT(gradOutput), ARG(self), ARG(padding), \
                       axes, mode);                                                           \
  }

ASCOPS_PAD_ENTRY(aclnnReplicationPad1dBackward, 1U, PadMode::kReplicate)
ASCOPS_PAD_ENTRY(aclnnReplicationPad2dBackward, 2U, PadMode::kReplicate)
ASCOPS_PAD_ENTRY(aclnnReplicationPad3dBackward, 3U, PadMode::kReplicate)
ASCOPS_PAD_ENTRY(aclnnReflectionPad1dBackward, 1U, PadMode::kReflect)
ASCOPS_PAD_ENTRY(aclnnReflectionPad2dBackward, 2U, PadMode::kReflect)
ASCOPS_PAD_ENTRY(aclnnReflectionPad3dBackward, 3U, PadMode::kReflect)
