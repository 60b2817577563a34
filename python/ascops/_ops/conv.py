"""Gradients of convolution."""

from functools import partial
from typing import Any

from ascops._ops.common import CORE_FLOATS, KEEP_DTYPE, per_axis, tensor_obstacle, with_strides
from ascops._runtime.api import operator
from ascops._runtime.arguments import Array, Bools
from ascops._runtime.errors import PARAM_NULLPTR, AclnnError
from ascops._runtime.library import Chip, declare
from ascops._runtime.record import Output, Request
from ascops._runtime.spec import Ints, Spec
from ascops.routing import clamp_strides

__all__ = ["conv2d_input", "convolution_backward"]

_WINDOW = "stride:ints padding:ints dilation:ints"
declare(
    "aclnnConvolutionBackward",
    f"gradOutput:in input:in weight:in biasSizes:ints {_WINDOW} transposed:bool outputPadding:ints "
    "groups:int32 outputMask:bools cubeMathType:int8 gradInput:out gradWeight:out gradBias:out",
)
declare(
    "ascopsConvolutionInputGrad",
    f"gradOutput:in weight:in inputSize:ints {_WINDOW} groups:int32 gradInput:out",
)


def _clamped(stride: Ints, padding: Ints, input_size: Ints, grad_size: Ints) -> Ints:
    has_sides = len(input_size) == len(padding) == 4
    totals = [sum(padding[:2]), sum(padding[2:])] if has_sides else [2 * n for n in padding]
    return clamp_strides(stride, input_size[2:], grad_size[2:], totals)


def _clamp(stride: Ints, padding: Ints, input_size: Ints, request: Request, chip: Chip) -> Request:
    clamped = _clamped(stride, padding, input_size, request.arguments[0].shape)
    return with_strides(request, "stride", clamped)


def _derivative(call: Any, of_input: Array, of_weight: Array = None, of_bias: Array = None) -> Any:
    """Each gradient is linear in `grad_output`, and in the other operand."""
    import torch

    grad, weight, input = call.grad_output, call.weight, vars(call).get("input", of_input)
    axes, transposed, stride = weight.dim() - 2, vars(call).get("transposed", False), call.stride
    stride = stride if transposed else _clamped(stride, call.padding, input.shape, grad.shape)
    lists = (stride, call.padding, call.dilation, call.output_padding if transposed else [0])
    steps, pads, gaps, extra = (per_axis(each, axes) for each in lists)
    sides = [0, 0] if len(pads) == axes else [*pads[2:], *pads[:2]]  # PyTorch's padding is even.
    window = (steps, pads if len(pads) == axes else [0, 0], gaps, transposed, extra, call.groups)
    dtype = torch.promote_types(torch.promote_types(grad.dtype, input.dtype), weight.dtype)

    def padded(x: Array) -> Array:
        return torch.nn.functional.pad(x.to(dtype), sides)

    terms = [] if of_bias is None else [of_bias.reshape(-1, *[1] * axes).expand(grad.shape)]
    for x, filters in ((of_input, weight), (input, of_weight)):
        if x is not None and filters is not None:
            terms.append(torch.convolution(padded(x), filters.to(dtype), None, *window))
    mask = [of_weight is not None, of_input is not None, False]
    operands = padded(of_input if mask[1] else input), (of_weight if mask[0] else weight).to(dtype)
    dx, dw, _ = torch.ops.aten.convolution_backward(grad.to(dtype), *operands, None, *window, mask)
    dx = torch.nn.functional.pad(dx, [-amount for amount in sides]) if mask[0] else None
    return {"grad_output": sum(terms), "input": dx, "weight": dw if mask[1] else None}


def _obstacle(grad: Array, input: Array, weight: Array, *attributes: Any) -> str | None:
    _, _, padding, _, transposed, output_padding, _, _ = attributes
    if transposed:
        return "a transposed convolution"
    if len(padding) not in (1, weight.dim() - 2):
        return "padding for each side"
    if any(amount != 0 for amount in output_padding):
        return "output_padding"
    return tensor_obstacle(CORE_FLOATS, input, grad, weight)


def _drops_format(grad: Array, input: Array, weight: Array, *attributes: Any) -> bool:
    """In 3-D only oneDNN keeps channels-last. Sizes, threads and the CPU decide whether it runs."""
    if not getattr(grad, "is_cpu", False) or grad.ndim != 5:
        return False
    from ascops._runtime.torch_private import convolution_is_contiguous

    return convolution_is_contiguous(input, weight, *attributes[1:-1])


@operator(
    derivative=_derivative,
    saves=("grad_output", "input", "weight"),
    obstacle=_obstacle,
    drops_format=_drops_format,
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

    Each is None where `output_mask` is false. `out` has an array or None for each. A 2-D `padding`
    may have four values: top, bottom, left, right. The bias has a value for each output channel,
    whatever `bias_sizes` says.
    """
    if (count := len(output_mask)) != 3:
        raise AclnnError(f"output_mask has {count} values; it must have 3", PARAM_NULLPTR)
    # As in PyTorch, either operand makes both gradients channels-last, but in 1-D only the weight.
    last = input.is_channels_last(4, 5) or weight.is_channels_last(3, 4, 5)
    results = (Output(input.dtype, last), Output(weight.dtype, last), Output(grad_output.dtype))
    window = (stride, padding, dilation, transposed, output_padding, groups)
    return Request(
        "aclnnConvolutionBackward",
        (grad_output, input, weight, None, *window, output_mask, KEEP_DTYPE),
        tuple(each if wanted else None for each, wanted in zip(results, output_mask, strict=True)),
        partial(_clamp, stride, padding, input.shape),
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
