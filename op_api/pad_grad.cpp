#include "op_host/pad_grad.h"

#include "aclnnop/aclnn_pad2d_backward.h"
#include "aclnnop/aclnn_reflection_pad1d_backward.h"
#include "aclnnop/aclnn_reflection_pad3d_backward.h"
#include "aclnnop/aclnn_replication_pad1d_backward.h"
#include "aclnnop/aclnn_replication_pad3d_backward.h"
#include "op_api/checks.h"
#include "op_api/executor.h"
#include "op_api/plan_cache.h"

namespace ascops {
namespace {

Call PadGrad(const aclTensor* gradOutput, const aclTensor* self, const aclIntArray* padding,
             const aclTensor* gradInput, size_t padded_axes, bool reflects, const Chip& chip) {
  RequireNotNull(
      {{gradOutput, "gradOutput"}, {self, "self"}, {padding, "padding"}, {gradInput, "gradInput"}});
  const Tensor grad = ReadTensor(gradOutput, "gradOutput");
  const Tensor input = ReadTensor(self, "self");
  const Tensor result = ReadOutput(gradInput, "gradInput");
  const Sizes pads = ReadArray(padding, "padding");
  Require(IsFloating(input.dtype), "self is ", input.type->name,
          "; it must be a float or complex type");
  RequireSameType(grad, input);
  RequireSameType(result, input);
  RequireRank(input, padded_axes + 1, padded_axes + 2);
  Require(pads.size() == 2 * padded_axes, "padding is ", pads, "; it must have ", 2 * padded_axes,
          " values");
  Sizes padded = input.sizes;
  for (size_t pair = 0; pair < padded_axes; ++pair) {
    const size_t axis = input.rank() - 1 - pair;
    const int64_t front = pads[2 * pair];
    const int64_t back = pads[2 * pair + 1];
    Require(!reflects || std::max(front, back) < input.sizes[axis], "padding is ", pads,
            "; a reflection must be shorter than axis ", axis, " of self, whose size is ",
            input.sizes[axis]);
    padded[axis] += front + back;
    Require(padded[axis] >= 0, "padding is ", pads, "; it may crop at most the ", input.sizes[axis],
            " positions of axis ", axis, " of self");
  }
  RequireShape(grad, padded);
  RequireShape(result, input.sizes);
  return {{grad, result}, Remembered<PlanPadGrad>(grad, result, pads, reflects, chip)};
}

}  // namespace
}  // namespace ascops

#define ASCOPS_PAD_ENTRY(entry, padded_axes, reflects)                                           \
  aclnnStatus entry##GetWorkspaceSize(const aclTensor* gradOutput, const aclTensor* self,        \
                                      const aclIntArray* padding, aclTensor* gradInput,          \
                                      uint64_t* workspaceSize, aclOpExecutor** executor) {       \
    return ascops::FirstPhase(#entry, workspaceSize, executor, [&](const ascops::Chip& chip) {   \
      return ascops::PadGrad(gradOutput, self, padding, gradInput, padded_axes, reflects, chip); \
    });                                                                                          \
  }                                                                                              \
  ASCOPS_SECOND_PHASE(entry)

ASCOPS_PAD_ENTRY(aclnnReplicationPad1dBackward, 1, false)
ASCOPS_PAD_ENTRY(aclnnReplicationPad2dBackward, 2, false)
ASCOPS_PAD_ENTRY(aclnnReplicationPad3dBackward, 3, false)
ASCOPS_PAD_ENTRY(aclnnReflectionPad1dBackward, 1, true)
ASCOPS_PAD_ENTRY(aclnnReflectionPad2dBackward, 2, true)
ASCOPS_PAD_ENTRY(aclnnReflectionPad3dBackward, 3, true)
