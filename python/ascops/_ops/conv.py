"""Convolution and its gradients."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, wraps
from typing import Any

from ascops._ops.common import CORE_FLOATS, KEEP_DTYPE, per_axis, tensor_obstacle, with_strides
from ascops._runtime.api import operator
from ascops._runtime.arguments import Array, Bools
from ascops._runtime.errors import PARAM_INVALID, PARAM_NULLPTR, AclnnError
from ascops._runtime.library import Chip, declare
from ascops._runtime.record import Operator, Output, Request
from ascops._runtime.spec import Ints, Spec
from ascops.routing import clamp_strides

__all__ = ["conv2d_input", "convolution", "convolution_backward"]

_ALLOW_FP32_DOWN_PRECISION = 1  # The cubeMathType that torch_npu passes by default.
_WINDOW = "stride:ints padding:ints dilation:ints"
declare(
    "aclnnConvolution",
    f"input:in weight:in bias:in {_WINDOW} transposed:bool outputPadding:ints groups:int64 "
    "output:out cubeMathType:int8",
)
declare(
    "aclnnConvolutionBackward",
    f"gradOutput:in input:in weight:in biasSizes:ints {_WINDOW} transposed:bool outputPadding:ints "
    "groups:int32 outputMask:bools cubeMathType:int8 gradInput:out gradWeight:out gradBias:out",
)
declare(
    "ascopsConvolutionInputGrad",
    f"gradOutput:in weight:in inputSize:ints {_WINDOW} groups:int32 gradInput:out",
)


def sides_of(padding: Sequence[int], axes: int) -> list[tuple[int, int]]:
    """The padding in front and behind, for each axis."""
    if len(padding) == 2 * axes:
        return list(zip(padding[::2], padding[1::2], strict=True))
    return [(amount, amount) for amount in per_axis(padding, axes)]


def _clamped(stride: Ints, padding: Ints, input_size: Ints, grad_size: Ints) -> Ints:
    totals = [front + back for front, back in sides_of(padding, len(input_size) - 2)]
    return clamp_strides(stride, input_size[2:], grad_size[2:], totals)


def _clamp(stride: Ints, padding: Ints, input_size: Ints, request: Request, chip: Chip) -> Request:
    clamped = _clamped(stride, padding, input_size, request.arguments[0].shape)
    return with_strides(request, "stride", clamped)


@cache
def _in_hf32(exact: Operator) -> Operator:
    @wraps(exact.request)
    def request(**arguments: Any) -> Request:
        made = exact.request(**arguments)
        return made._replace(arguments=(*made.arguments[:-1], _ALLOW_FP32_DOWN_PRECISION))

    return replace(exact, request=request)


def _in_torch(exact: Operator, first: Array) -> Operator:
    """On an NPU, aten's operator may round float32 to HF32, and so may we in its place."""
    if first.is_cpu or first.device.type != "npu" or first.itemsize != 4:
        return exact
    return _in_hf32(exact) if sys.modules["torch"].npu.conv.allow_hf32 else exact


def _forward_derivative(call: Any, grad: Array) -> dict[str, Array]:
    import torch

    mask = [call.input.requires_grad, call.weight.requires_grad, call.bias is not None]
    extra = call.output_padding if call.transposed else [0]
    window = (call.stride, call.padding, call.dilation, call.transposed, extra, call.groups)
    arguments = (grad, call.input, call.weight, call.bias and call.bias.shape, *window, mask)
    try:
        gradients = convolution_backward(*arguments)
    except AclnnError as error:  # A traced graph, or a forward pass that was aten's too.
        if error.status != PARAM_INVALID:
            raise
        gradients = torch.ops.aten.convolution_backward(*arguments)
    named = zip(("input", "weight", "bias"), gradients, mask, strict=True)
    return {name: gradient for name, gradient, wanted in named if wanted}


def _derivative(call: Any, of_input: Array, of_weight: Array = None, of_bias: Array = None) -> Any:
    """Each gradient is linear in `grad_output`, and in the other operand."""
    import torch

    grad, weight, input = call.grad_output, call.weight, vars(call).get("input", of_input)
    axes, transposed, stride = weight.dim() - 2, vars(call).get("transposed", False), call.stride
    stride = stride if transposed else _clamped(stride, call.padding, input.shape, grad.shape)
    lists = (stride, call.padding, call.dilation, call.output_padding if transposed else [0])
    steps, pads, gaps, extra = (per_axis(each, axes) for each in lists)
    # PyTorch's padding is the same on both sides, so any other is done apart.
    sides = (
        [0, 0] if len(pads) == axes else [n for pair in sides_of(pads, axes)[::-1] for n in pair]
    )
    pads = pads if len(pads) == axes else [0] * axes
    window = (steps, pads, gaps, transposed, extra, call.groups)
    dtype = torch.promote_types(torch.promote_types(grad.dtype, input.dtype), weight.dtype)

    def padded(x: Array, is_input: bool, sign: int = 1) -> Array:
        amounts = [sign * amount * (is_input != transposed) for amount in sides]
        return torch.nn.functional.pad(x.to(dtype), amounts)

    terms = [] if of_bias is None else [of_bias.reshape(-1, *[1] * axes).expand(grad.shape)]
    for x, filters in ((of_input, weight), (input, of_weight)):
        if x is not None and filters is not None:
            y = torch.convolution(padded(x, True), filters.to(dtype), None, *window)
            terms.append(padded(y, False, -1))
    mask = [of_weight is not None, of_input is not None, False]
    images = padded(grad, False), padded(of_input if mask[1] else input, True)
    filters = (of_weight if mask[0] else weight).to(dtype)
    dx, dw, _ = torch.ops.aten.convolution_backward(*images, filters, None, *window, mask)
    dx = padded(dx, True, -1) if mask[0] else None
    return {"grad_output": sum(terms), "input": dx, "weight": dw if mask[1] else None}


def _obstacle(input: Array, weight: Array, other: Array, *attributes: Any) -> str | None:
    _, padding, _, transposed, output_padding, _ = attributes
    if len(padding) not in (1, weight.dim() - 2):
        return "padding for each side"
    if not transposed and any(output_padding):
        return "output_padding"
    return tensor_obstacle(CORE_FLOATS, input, weight, *([] if other is None else [other]))


def _drops_format(input: Array, weight: Array, bias: Array, *attributes: Any) -> bool:
    """In 3-D only oneDNN keeps channels-last. Sizes, threads and the CPU decide whether it runs."""
    if not getattr(input, "is_cpu", False) or input.ndim != 5:
        return False
    from ascops._runtime.torch_private import convolution_is_contiguous

    return convolution_is_contiguous(input, weight, *attributes)


def _is_channels_last(input: Spec, weight: Spec) -> bool:
    """As in PyTorch, either operand makes the results so, but in 1-D only the weight."""
    return input.is_channels_last(4, 5) or weight.is_channels_last(3, 4, 5)


@operator(
    derivative=_forward_derivative,
    saves=("input", "weight"),
    obstacle=_obstacle,
    drops_format=_drops_format,
    in_torch=_in_torch,
)
def convolution(
    input: Spec,
    weight: Spec,
    bias: Spec | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Request:
    """A 1-D, 2-D or 3-D convolution, plain or transposed, with an optional bias.

    A 1-D or 2-D `padding` may have a value for each side: top, bottom, left, right.
    """
    window = (stride, padding, dilation, transposed, output_padding, groups)
    result = Output(input.dtype, _is_channels_last(input, weight))
    return Request("aclnnConvolution", (input, weight, bias, *window, KEEP_DTYPE), (result,))


@operator(
    derivative=_derivative,
    saves=("grad_output", "input", "weight"),
    obstacle=lambda grad, input, weight, _, *rest: _obstacle(input, weight, grad, *rest[:-1]),
    drops_format=lambda grad, input, weight, _, *rest: _drops_format(
        input, weight, None, *rest[:-1]
    ),
    in_torch=_in_torch,
    results=3,
)
def convolution_backward(
    grad_output: Spec,
    input: Spec,
    weight: Spec,
    bias_sizes: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    output_mask: Bools,
) -> Request:
    """The gradients of a 1-D, 2-D or 3-D convolution's input, weight and bias.

    Each is None where `output_mask` is false. `out` has an array or None for each. `padding` is as
    for `convolution`. The bias has a value for each output channel, whatever `bias_sizes` says.
    """
    if (count := len(output_mask)) != 3:
        raise AclnnError(f"output_mask has {count} values; it must have 3", PARAM_NULLPTR)
    last = _is_channels_last(input, weight)
    results = (Output(input.dtype, last), Output(weight.dtype, last), Output(grad_output.dtype))
    window = (stride, padding, dilation, transposed, output_padding, groups)
    return Request(
        "aclnnConvolutionBackward",
        (grad_output, input, weight, None, *window, output_mask, KEEP_DTYPE),
        tuple(each if wanted else None for each, wanted in zip(results, output_mask, strict=True)),
        None if transposed else partial(_clamp, stride, padding, input.shape),
        unread=(weight,) * (not output_mask[0]) + (input,) * (not output_mask[1]),
    )


@operator(derivative=_derivative, saves=("grad_output", "weight"))
def conv2d_input(
    input_size: Ints,
    weight: Spec,
    grad_output: Spec,
    stride: Ints = (1,),
    padding: Ints = (0,),
    dilation: Ints = (1,),
    groups: int = 1,
) -> Request:
    """The input gradient of a 2-D convolution, as `torch.nn.grad.conv2d_input` gives it."""
    if len(input_size) != 4:
        raise AclnnError(f"input_size is {list(input_size)}; it must have 4 values")
    arguments = (grad_output, weight, input_size, stride, padding, dilation, groups)
    result = Output(grad_output.dtype, weight.is_channels_last(4))
    clamp = partial(_clamp, stride, padding, input_size)
    return Request("ascopsConvolutionInputGrad", arguments, (result,), clamp)
