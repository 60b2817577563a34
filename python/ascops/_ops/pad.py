"""Gradients of replication and reflection padding."""

from functools import partial
from typing import Annotated, Any

from ascops._ops.common import ALL_FLOATS, tensor_obstacle
from ascops._runtime.api import Function, operator
from ascops._runtime.arguments import Array, as_ints
from ascops._runtime.library import declare
from ascops._runtime.record import Output, Request
from ascops._runtime.spec import Ints, Spec

__all__ = [
    "reflection_pad1d_backward",
    "reflection_pad2d_backward",
    "reflection_pad3d_backward",
    "replication_pad1d_backward",
    "replication_pad2d_backward",
    "replication_pad3d_backward",
]


def _pad_backward(kind: str, torch_mode: str, axes: int) -> Function:
    entry = f"aclnn{kind.title()}Pad{axes}dBackward"
    declare(entry, "gradOutput:in self:like padding:ints gradInput:out")

    def derivative(call: Any, grad: Array) -> dict[str, Array]:
        from torch.nn.functional import pad

        return {"grad_output": pad(grad, call.padding, torch_mode)}

    @operator(
        f"{kind}_pad{axes}d_backward",
        derivative=derivative,
        obstacle=lambda grad, input, padding: tensor_obstacle(ALL_FLOATS, input, grad),
    )
    def backward(
        grad_output: Spec, input: Spec, padding: Annotated[Ints, partial(as_ints, count=2 * axes)]
    ) -> Request:
        """The gradient of padding with respect to `input`.

        `padding` has two values for each padded axis, the last axis first; a negative one crops.
        """
        result = Output(input.dtype, input.is_channels_last(4, 5))
        return Request(entry, (grad_output, input, padding), (result,))

    return backward


replication_pad1d_backward = _pad_backward("replication", "replicate", 1)
replication_pad2d_backward = _pad_backward("replication", "replicate", 2)
replication_pad3d_backward = _pad_backward("replication", "replicate", 3)
reflection_pad1d_backward = _pad_backward("reflection", "reflect", 1)
reflection_pad2d_backward = _pad_backward("reflection", "reflect", 2)
reflection_pad3d_backward = _pad_backward("reflection", "reflect", 3)
