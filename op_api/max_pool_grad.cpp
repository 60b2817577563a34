#include "op_host/max_pool_grad.h"

#include "aclnnop/aclnn_adaptive_max_pool2d_backward.h"
#include "aclnnop/aclnn_adaptive_max_pool3d_backward.h"
#include "aclnnop/aclnn_max_pool3d_with_argmax_backward.h"
#include "op_api/executor.h"
#include "op_api/max_pool_indices.h"
#include "op_api/plan_cache.h"
#include "op_api/windows.h"

namespace ascops {
namespace {

// With no `windows`, the pool is adaptive.
Call MaxPoolGrad(size_t axes, const aclTensor* gradOutput, const aclTensor* self,
                 const aclTensor* indices, const WindowAxes& windows, bool ceil_mode,
                 const aclTensor* gradInput, const Chip& chip) {
  const Tensor grad = ReadTensor(gradOutput, "gradOutput");
  const Tensor input = ReadTensor(self, "self");
  const Tensor chosen = ReadTensor(indices, "indices");
  const Tensor result = ReadOutput(gradInput, "gradInput");
  RequirePoolGradient(grad, input, result, axes);
  Require(chosen.dtype == Dtype::kInt32 || chosen.dtype == Dtype::kInt64, "indices is ",
          chosen.type->name, "; it must be int32 or int64");
  RequireChannelsFirst(chosen);
  Sizes pooled = PooledShape(input, windows, ceil_mode);
  int64_t plane = 1;
  for (size_t axis = input.rank() - axes; axis < input.rank(); ++axis) {
    plane *= input.sizes[axis];
    if (!windows.empty()) continue;
    pooled[axis] = grad.sizes[axis];
    Require(static_cast<long double>(pooled[axis]) * input.sizes[axis] < 0x1p62, "axis ", axis,
            " has ", input.sizes[axis], " cells and ", pooled[axis],
            " windows; their product must be below 2^62");
  }
  RequireShape(grad, pooled);
  RequireShape(chosen, pooled);
  Require(chip.regbase || plane <= INT32_MAX, "one plane of self has ", plane, " elements; on ",
          chip.name, " the limit is 2^31-1 (2147483647)");
  const MaxPoolProblem problem(grad, chosen, result, axes, windows);
  return {{grad, chosen, result},
          Remembered<PlanMaxPoolGrad>(problem, chip),
          [problem](void* const* addresses) { CheckIndices(problem, addresses[1]); }};
}

aclnnStatus PlanAdaptive(const char* entry, size_t axes, const aclTensor* gradOutput,
                         const aclTensor* self, const aclTensor* indices,
                         const aclTensor* gradInput, uint64_t* workspaceSize,
                         aclOpExecutor** executor) {
  return FirstPhase(entry, workspaceSize, executor, [&](const Chip& chip) {
    RequireNotNull({{gradOutput, "gradOutput"},
                    {self, "self"},
                    {indices, "indices"},
                    {gradInput, "gradInput"}});
    return MaxPoolGrad(axes, gradOutput, self, indices, {}, false, gradInput, chip);
  });
}

}  // namespace
}  // namespace ascops

using namespace ascops;

aclnnStatus aclnnAdaptiveMaxPool2dBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    aclTensor* gradInput, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanAdaptive("aclnnAdaptiveMaxPool2dBackward", 2, gradOutput, self, indices, gradInput,
                      workspaceSize, executor);
}
ASCOPS_SECOND_PHASE(aclnnAdaptiveMaxPool2dBackward)

aclnnStatus aclnnAdaptiveMaxPool3dBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    aclTensor* gradInput, uint64_t* workspaceSize, aclOpExecutor** executor) {
  return PlanAdaptive("aclnnAdaptiveMaxPool3dBackward", 3, gradOutput, self, indices, gradInput,
                      workspaceSize, executor);
}
ASCOPS_SECOND_PHASE(aclnnAdaptiveMaxPool3dBackward)

aclnnStatus aclnnMaxPool3dWithArgmaxBackwardGetWorkspaceSize(
    const aclTensor* gradOutput, const aclTensor* self, const aclTensor* indices,
    const aclIntArray* kernelSize, const aclIntArray* stride, const aclIntArray* padding,
    const aclIntArray* dilation, bool ceilMode, aclTensor* gradInput, uint64_t* workspaceSize,
    aclOpExecutor** executor) {
  return FirstPhase(
      "aclnnMaxPool3dWithArgmaxBackward", workspaceSize, executor, [&](const Chip& chip) {
        RequireNotNull({{gradOutput, "gradOutput"},
                        {self, "self"},
                        {indices, "indices"},
                        {kernelSize, "kernelSize"},
                        {stride, "stride"},
                        {padding, "padding"},
                        {dilation, "dilation"},
                        {gradInput, "gradInput"}});
        const WindowAxes windows = ReadPooling(3, kernelSize, stride, padding, dilation);
        return MaxPoolGrad(3, gradOutput, self, indices, windows, ceilMode, gradInput, chip);
      });
}
ASCOPS_SECOND_PHASE(aclnnMaxPool3dWithArgmaxBackward)
