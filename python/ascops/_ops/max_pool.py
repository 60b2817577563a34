"""Max pooling with indices, and its gradients from the indices that a forward pass chose."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Annotated, Any

import numpy as np

from ascops._ops.common import REAL_FLOATS, named, per_axis, tensor_obstacle, traceable
from ascops._runtime.api import Function, operator
from ascops._runtime.arguments import Array
from ascops._runtime.library import Chip, declare
from ascops._runtime.record import Output, Request
from ascops._runtime.spec import Ints, Spec, dtype_name
from ascops.routing import route_adaptive_max_pool

__all__ = [
    "adaptive_max_pool2d",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "max_pool2d_with_indices",
    "max_pool2d_with_indices_backward",
    "max_pool3d_with_indices",
    "max_pool3d_with_indices_backward",
]

_TENSORS = "gradOutput:in self:like indices:in"
_WINDOW = "kernelSize:ints stride:ints padding:ints dilation:ints ceilMode:bool"
_ENTRIES = {2: "aclnnMaxPool2dWithIndices", 3: "aclnnMaxPool3dWithArgmax"}
_Dtype = Annotated[str, dtype_name]
_probes: list[Array] = []


@cache
def gives_masks(device: Any) -> bool:
    """Whether torch_npu's 2-D pair passes a bit mask for indices, as it does by default on A2.

    It decides once for each process, from settings that may have changed since. So this asks its
    kernel, on a thread that no tracer follows.
    """
    import torch

    def probe() -> bool:
        _probes.append(torch.zeros(1, 1, 2, 2, device=device))
        _, indices = torch.ops.aten.max_pool2d_with_indices(_probes[-1], [2, 2])
        return indices.dtype not in (torch.int32, torch.int64)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(probe).result()


def _as_torch_npu(input: Array) -> dict[str, Any]:
    """Its indices are int32, and on A2 CANN's gradients take no others."""
    on_npu = getattr(getattr(input, "device", None), "type", None) == "npu"
    return {"index_dtype": "int32"} if on_npu else {}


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


def _first_cells(axes: int, input: Array, indices: Array, **call: Any) -> None:
    """Makes each index that of its window's first cell."""
    offsets = np.zeros((), np.int64)
    for axis in range(-axes, 0):
        size, numbers = input.shape[axis], np.arange(indices.shape[axis])
        if kernel := call.get("kernel_size"):
            lists = (call["stride"] or kernel, call["padding"], call["dilation"])
            step, front, gap = (per_axis(each, axes)[axis] for each in lists)
            starts = numbers * step - front
            cells = np.where(starts < 0, starts % gap, starts)
        else:
            cells = numbers * size // max(len(numbers), 1)
        offsets = offsets[..., None] * size + cells
    indices[...] = offsets


def _derivative(axes: int, call: Any, grad: Array, *window: Ints) -> dict[str, Array]:
    inside = in_own_window(axes, grad.shape, call.indices, *window)
    chosen = grad.flatten(-axes).gather(-1, (call.indices.long() * inside).flatten(-axes))
    return {"grad_output": chosen.reshape(inside.shape).where(inside, 0)}


def _obstacle(grad: Array, input: Array, *others: Any) -> str | None:
    indices = others[-1]
    # torch_npu's forward passes give int32, or an int8 mask.
    if named(indices.dtype) not in ("int64", *["int32"] * (not indices.is_cpu)):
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
    entry = f"{_ENTRIES[3]}Backward"
    return Request(entry, arguments, request.outputs, notes=(route.reason,), new_axis=depth)


def _results(input: Spec, index_dtype: str, channels_last: bool) -> tuple[Output, Output]:
    return Output(input.dtype, channels_last), Output(index_dtype, channels_last)


def _adaptive_max_pool(axes: int) -> tuple[Function, Function]:
    name, entry = f"adaptive_max_pool{axes}d", f"aclnnAdaptiveMaxPool{axes}d"
    declare(entry, "self:in outputSize:ints outputOut:out indicesOut:out")
    declare(f"{entry}Backward", f"{_TENSORS} gradInput:out")

    def keeps_channels_last(input: Spec) -> bool:
        """PyTorch's 3-D results are contiguous whatever the input is."""
        return axes == 2 and input.is_channels_last(4)

    def obstacle(input: Array, output_size: Ints) -> str | None:
        if len(output_size) != axes:
            return "an output size that is not one value for each axis"
        return tensor_obstacle(REAL_FLOATS, input)

    @operator(
        name,
        derivative=lambda call, grad, _: {
            "input": traceable(backward)(grad, call.input, call.results[1])
        },
        saves=("input", 1),
        obstacle=obstacle,
        keywords=_as_torch_npu if axes == 3 else None,
        results=2,
    )
    def forward(input: Spec, output_size: Ints, *, index_dtype: _Dtype = "int64") -> Request:
        """Adaptive max pooling. Returns the maxima, and their offsets within each plane."""
        results = _results(input, index_dtype, keeps_channels_last(input))
        return Request(entry, (input, output_size), results)

    @operator(
        f"{name}_backward",
        derivative=partial(_derivative, axes),
        saves=("indices",),
        obstacle=_obstacle,
        make_valid=partial(_first_cells, axes),
    )
    def backward(grad_output: Spec, input: Spec, indices: Spec) -> Request:
        """The gradient of adaptive max pooling. Each index must lie in its own window."""
        result = Output(input.dtype, keeps_channels_last(input))
        route = partial(_route_adaptive, axes)
        return Request(f"{entry}Backward", (grad_output, input, indices), (result,), route)

    return forward, backward


def _max_pool(axes: int) -> tuple[Function, Function]:
    name, entry = f"max_pool{axes}d_with_indices", _ENTRIES[axes]
    declare(entry, f"self:in {_WINDOW} out:out indices:out")
    declare(f"{entry}Backward", f"{_TENSORS} {_WINDOW} gradInput:out")

    def lists(call: Any) -> tuple[Ints, ...]:
        return call.kernel_size, call.stride or (), call.padding, call.dilation

    def derivative(call: Any, grad: Array, _: Any) -> dict[str, Array]:
        others = (*lists(call), call.ceil_mode, call.results[1])
        return {"input": traceable(backward)(grad, call.input, *others)}

    def obstacle(input: Array, *window: Any, **named: Any) -> str | None:
        # The gradient may yet go to CANN, which would read our indices as a mask.
        on_npu = axes == 2 and input.device.type == "npu"
        if on_npu and (any(input is x for x in _probes) or gives_masks(input.device)):
            return "torch_npu may want a mask; see TORCH_NPU_USE_COMPATIBLE_IMPL"
        return tensor_obstacle(REAL_FLOATS, input)

    @operator(
        name,
        derivative=derivative,
        saves=("input", 1),
        obstacle=obstacle,
        keywords=_as_torch_npu,
        results=2,
    )
    def forward(
        input: Spec,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = (0,),
        dilation: Ints = (1,),
        ceil_mode: bool = False,
        *,
        index_dtype: _Dtype = "int64",
    ) -> Request:
        """Max pooling. Returns the maxima, and their offsets within each plane."""
        arguments = (input, kernel_size, stride or (), padding, dilation, ceil_mode)
        results = _results(input, index_dtype, input.is_channels_last(axes + 2))
        return Request(entry, arguments, results)

    @operator(
        f"{name}_backward",
        derivative=lambda call, grad: _derivative(axes, call, grad, *lists(call)),
        saves=("indices",),
        obstacle=_obstacle,
        make_valid=partial(_first_cells, axes),
    )
    def backward(
        grad_output: Spec,
        input: Spec,
        kernel_size: Ints,
        stride: Ints | None,
        padding: Ints,
        dilation: Ints,
        ceil_mode: bool,
        indices: Spec,
    ) -> Request:
        """The gradient of max pooling. Each index must lie in its own window."""
        window = (kernel_size, stride or (), padding, dilation, ceil_mode)
        result = Output(input.dtype, input.is_channels_last(axes + 2))
        return Request(f"{entry}Backward", (grad_output, input, indices, *window), (result,))

    return forward, backward


adaptive_max_pool2d, adaptive_max_pool2d_backward = _adaptive_max_pool(2)
adaptive_max_pool3d, adaptive_max_pool3d_backward = _adaptive_max_pool(3)
max_pool2d_with_indices, max_pool2d_with_indices_backward = _max_pool(2)
max_pool3d_with_indices, max_pool3d_with_indices_backward = _max_pool(3)
