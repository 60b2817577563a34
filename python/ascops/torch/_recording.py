"""Records a call of the array API in autograd's graph."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ascops._call import Planner, Request, cached_plan, run
from ascops._spec import Spec
from ascops._torch_kind import KIND
from ascops._trace import current_scope
from ascops.torch import _derivatives
from ascops.torch._derivatives import Derivative, Forward

_ARGMAX = "aclnnMaxPool3dWithArgmaxBackward"

# For each C entry, its derivative and the inputs whose contents that needs.
_RULES: dict[str, tuple[Derivative, tuple[int, ...]]] = {
    "aclnnMean": (_derivatives.mean, ()),
    "aclnnMeanV2": (_derivatives.mean_v2, ()),
    "aclnnGlobalAveragePool": (_derivatives.global_average_pool, ()),
    **{
        f"aclnn{name}Pad{axes}dBackward": (partial(_derivatives.pad, mode), ())
        for name, mode in (("Replication", "replicate"), ("Reflection", "reflect"))
        for axes in (1, 2, 3)
    },
    "aclnnAvgPool2dBackward": (partial(_derivatives.avg_pool, 2), ()),
    "aclnnAvgPool3dBackward": (partial(_derivatives.avg_pool, 3), ()),
    "ascopsAvgPoolGrad": (_derivatives.avg_pool_grad, ()),
    "ascopsAvgPoolV2Grad": (_derivatives.avg_pool_v2_grad, ()),
    "aclnnAdaptiveMaxPool2dBackward": (partial(_derivatives.max_pool, 2), (2,)),
    "aclnnAdaptiveMaxPool3dBackward": (partial(_derivatives.max_pool, 3), (2,)),
    _ARGMAX: (partial(_derivatives.max_pool, 3), (2,)),
    "aclnnConvolutionBackward": (_derivatives.convolution, (0, 1, 2)),
    "ascopsConvolutionInputGrad": (_derivatives.convolution_input, (0, 1)),
}


def _rule(request: Request, first: Spec) -> tuple[Derivative, tuple[int, ...]]:
    if request.entry == _ARGMAX and len(request.view(first).shape) > len(first.shape):
        return _RULES["aclnnAdaptiveMaxPool2dBackward"]  # Rerouted, with a depth of 1.
    return _RULES[request.entry]


class AscopsCall(torch.autograd.Function):
    @staticmethod
    def forward(planner: Planner, attributes: Any, *inputs: Tensor) -> Any:
        return run(KIND, planner, inputs, attributes, None)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        planner, attributes, *tensors = inputs
        keys, scope = tuple(map(KIND.key, tensors)), current_scope.get()
        plan = cached_plan(KIND, planner, attributes, keys, None, scope and scope.soc, True)
        ctx.derivative, needed = _rule(plan.request, KIND.spec(keys[0]))
        ctx.call = Forward(tensors[0].shape, tensors[0].dtype, plan.request.attributes)
        ctx.save_for_backward(*(tensors[i] for i in needed))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        found = (None, None, *ctx.derivative(ctx.call._replace(saved=ctx.saved_tensors), *grads))
        return found + (None,) * (len(ctx.needs_input_grad) - len(found))


def call_recorded(
    planner: Planner, inputs: tuple[Tensor, ...], attributes: tuple[Hashable, ...]
) -> Any:
    return AscopsCall.apply(planner, attributes, *inputs)  # type: ignore[no-untyped-call]
