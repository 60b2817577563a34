"""Gradients of max pooling, from the indices that a forward pass chose."""

from functools import partial
from typing import Any

from ascops._ops.common import REAL_FLOATS, named, per_axis, tensor_obstacle
from ascops._runtime.api import Function, operator
from ascops._runtime.arguments import Array
from ascops._runtime.library import Chip, declare
from ascops._runtime.record import Output, Request
from ascops._runtime.spec import Ints, Spec
from ascops.routing import route_adaptive_max_pool

__all__ = [
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d_backward",
    "max_pool3d_with_indices_backward",
]

_TENSORS = "gradOutput:in self:like indices:in"
_ARGMAX = "aclnnMaxPool3dWithArgmaxBackward"
_WINDOW = "kernelSize:ints stride:ints padding:ints dilation:ints ceilMode:bool"
declare(_ARGMAX, f"{_TENSORS} {_WINDOW} gradInput:out")


def in_own_window(axes: int, shape: Ints, indices: Array, *window: Ints) -> Array:
    """Which indices are not stray. `window` is kernel, stride, padding and dilation, or nothing."""
    rest = indices.long()
    inside = rest >= 0
    for axis in range(-1, -1 - axes, -1):
        size, count = shape[axis], indices.shape[axis]
        cell, rest = rest % size, rest // size
        number = rest.new_ones(count, *[1] * (-1 - axis)).cumsum(0) - 1
        if window:
            lists = (window[0], window[1] or window[0], *window[2:])
            kernel, step, front, gap = (per_axis(each, axes)[axis] for each in lists)
            offset = cell - number * step + front
            inside = inside & (offset >= 0) & (offset < kernel * gap) & (offset % gap == 0)
        else:
            first, end = number * size // count, -(-(number + 1) * size // count)
            inside = inside & (cell >= first) & (cell < end)
    return inside & (rest == 0)


def _derivative(axes: int, call: Any, grad: Array, *window: Ints) -> dict[str, Array]:
    inside = in_own_window(axes, grad.shape, call.indices, *window)
    chosen = grad.flatten(-axes).gather(-1, (call.indices.long() * inside).flatten(-axes))
    return {"grad_output": chosen.reshape(inside.shape).where(inside, 0)}


def _obstacle(grad: Array, input: Array, *others: Any) -> str | None:
    indices = others[-1]
    if named(indices.dtype) != "int64" and indices.is_cpu:  # torch_npu's forward gives int32.
        return f"indices of dtype {indices.dtype}"
    return tensor_obstacle(REAL_FLOATS, input, grad)


def _route_adaptive(axes: int, request: Request, chip: Chip) -> Request:
    grad, input, _ = tensors = request.arguments
    if {len(spec.shape) for spec in tensors} not in ({axes + 1}, {axes + 2}):
        return request  # The entry refuses it.
    route = route_adaptive_max_pool(chip.regbase, input.shape[-axes:], grad.shape[-axes:])
    if route.kernel_size is None:
        return request._replace(notes=(route.reason,))
    kernel = (1, *route.kernel_size)[-3:]
    padding, dilation, ceil_mode = (0,), (1,), False
    arguments = (*tensors, kernel, kernel, padding, dilation, ceil_mode)
    depth = -3 if axes == 2 else None
    return Request(_ARGMAX, arguments, request.outputs, notes=(route.reason,), new_axis=depth)


def _adaptive_backward(axes: int) -> Function:
    entry = f"aclnnAdaptiveMaxPool{axes}dBackward"
    declare(entry, f"{_TENSORS} gradInput:out")

    @operator(
        f"adaptive_max_pool{axes}d_backward",
        derivative=partial(_derivative, axes),
        saves=("indices",),
        obstacle=_obstacle,
    )
    def backward(grad_output: Spec, input: Spec, indices: Spec) -> Request:
        """The gradient of adaptive max pooling. Each index must lie in its own window."""
        # PyTorch's 3-D gradient is contiguous whatever its input is.
        result = Output(input.dtype, axes == 2 and input.is_channels_last(4))
        route = partial(_route_adaptive, axes)
        return Request(entry, (grad_output, input, indices), (result,), route)

    return backward


adaptive_max_pool2d_backward = _adaptive_backward(2)
adaptive_max_pool3d_backward = _adaptive_backward(3)


def _argmax_derivative(call: Any, grad: Array) -> dict[str, Array]:
    return _derivative(3, call, grad, call.kernel_size, call.stride, call.padding, call.dilation)


@operator(derivative=_argmax_derivative, saves=("indices",), obstacle=_obstacle)
def max_pool3d_with_indices_backward(
    grad_output: Spec,
    input: Spec,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    indices: Spec,
) -> Request:
    """The gradient of 3-D max pooling. Each index must lie in its own window."""
    window = (kernel_size, stride or (), padding, dilation, ceil_mode)
    result = Output(input.dtype, input.is_channels_last(5))
    return Request(_ARGMAX, (grad_output, input, indices, *window), (result,))
