"""Gradients of replication and reflection padding."""

from typing import Protocol

from ascops._arguments import Array, IntsLike, as_ints
from ascops._call import Request, call
from ascops._library import Chip
from ascops._spec import Ints, Spec


class PadBackward(Protocol):
    def __call__(
        self, grad_output: Array, input: Array, padding: IntsLike, *, out: Array | None = None
    ) -> Array: ...


def _pad_backward(mode: str, axes: int) -> PadBackward:
    entry = f"aclnn{mode.title()}Pad{axes}dBackward"

    def plan(chip: Chip, grad_output: Spec, input: Spec, padding: Ints) -> Request:
        return Request(entry, (padding,), (input.fresh(),))

    def backward(
        grad_output: Array, input: Array, padding: IntsLike, *, out: Array | None = None
    ) -> Array:
        pads = as_ints(padding, "padding", 2 * axes)
        return call(plan, (grad_output, input), (pads,), None if out is None else (out,))

    backward.__name__ = backward.__qualname__ = f"{mode}_pad{axes}d_backward"
    backward.__doc__ = f"""The gradient of {axes}-D {mode} padding with respect to `input`.

    `padding` has {2 * axes} values, the last axis first; a negative one crops.
    """
    return backward


replication_pad1d_backward = _pad_backward("replication", 1)
replication_pad2d_backward = _pad_backward("replication", 2)
replication_pad3d_backward = _pad_backward("replication", 3)
reflection_pad1d_backward = _pad_backward("reflection", 1)
reflection_pad2d_backward = _pad_backward("reflection", 2)
reflection_pad3d_backward = _pad_backward("reflection", 3)
