"""Gradients of convolution."""

from collections.abc import Iterable, Sequence
from typing import Any

from ascops._arguments import Array, IntsLike, as_bool, as_bools, as_int, as_ints
from ascops._call import Request, call
from ascops._errors import PARAM_NULLPTR, AclnnError
from ascops._library import Chip
from ascops._spec import Ints, Spec
from ascops.routing import clamp_notes, clamp_strides

_KEEP_DTYPE = 0  # The cubeMathType.


def _clamped(stride: Ints, padding: Ints, input_size: Ints, grad: Spec) -> Ints:
    if len(input_size) == len(padding) == 4:
        totals = [sum(padding[:2]), sum(padding[2:])]
    else:
        totals = [2 * amount for amount in padding]
    return clamp_strides(stride, input_size[2:], grad.shape[2:], totals)


def _plan_backward(
    chip: Chip,
    grad: Spec,
    input: Spec,
    weight: Spec,
    stride: Ints,
    padding: Ints,
    options: tuple[Any, ...],
    mask: tuple[bool, ...],
) -> Request:
    if len(mask) != 3:
        raise AclnnError(f"output_mask has {len(mask)} values; it must have 3", PARAM_NULLPTR)
    # As in PyTorch, either operand makes both gradients channels-last.
    last = input.is_channels_last() or weight.is_channels_last()
    gradients = (
        Spec.dense(input.shape, input.dtype, last and len(input.shape) > 3),
        Spec.dense(weight.shape, weight.dtype, last and len(weight.shape) > 3),
        Spec.dense(weight.shape[:1], grad.dtype),
    )
    results = tuple(spec if wanted else None for spec, wanted in zip(gradients, mask, strict=True))
    clamped = _clamped(stride, padding, input.shape, grad)
    attributes = (None, clamped, padding, *options, mask, _KEEP_DTYPE)
    return Request("aclnnConvolutionBackward", attributes, results, clamp_notes(stride, clamped))


def _plan_input(
    chip: Chip, grad: Spec, weight: Spec, size: Ints, stride: Ints, padding: Ints, *options: Any
) -> Request:
    if len(size) != 4:
        raise AclnnError(f"input_size is {list(size)}; it must have 4 values")
    clamped = _clamped(stride, padding, size, grad)
    result = Spec.dense(size, grad.dtype, weight.is_channels_last())
    attributes = (size, clamped, padding, *options)
    return Request(
        "ascopsConvolutionInputGrad", attributes, (result,), clamp_notes(stride, clamped)
    )


def convolution_backward(
    grad_output: Array,
    input: Array,
    weight: Array,
    bias_sizes: IntsLike | None,
    stride: IntsLike,
    padding: IntsLike,
    dilation: IntsLike,
    transposed: bool,
    output_padding: IntsLike,
    groups: int,
    output_mask: Iterable[bool],
    *,
    out: Sequence[Array | None] | None = None,
) -> tuple[Array | None, Array | None, Array | None]:
    """The gradients of a 1-D, 2-D or 3-D convolution's input, weight and bias.

    Each is None where `output_mask` is false. `out` has an array or None for each. A 2-D `padding`
    may have four values: top, bottom, left, right. The bias has a value for each output channel,
    whatever `bias_sizes` says.
    """
    mask = as_bools(output_mask, "output_mask")
    if out is not None:
        if not isinstance(out, tuple | list) or len(out) != 3:
            raise TypeError("out must be a tuple with an array or None for each of three gradients")
        out = tuple(given if wanted else None for given, wanted in zip(out, mask, strict=False))
    options = (
        as_ints(dilation, "dilation"),
        as_bool(transposed, "transposed"),
        as_ints(output_padding, "output_padding"),
        as_int(groups, "groups"),
    )
    attributes = (as_ints(stride, "stride"), as_ints(padding, "padding"), options, mask)
    gradients: tuple[Array, Array, Array] = call(
        _plan_backward, (grad_output, input, weight), attributes, out
    )
    return gradients


def conv2d_input(
    input_size: IntsLike,
    weight: Array,
    grad_output: Array,
    stride: IntsLike = 1,
    padding: IntsLike = 0,
    dilation: IntsLike = 1,
    groups: int = 1,
    *,
    out: Array | None = None,
) -> Array:
    """The input gradient of a 2-D convolution, as `torch.nn.grad.conv2d_input` gives it."""
    attributes = (
        as_ints(input_size, "input_size"),
        as_ints(stride, "stride"),
        as_ints(padding, "padding"),
        as_ints(dilation, "dilation"),
        as_int(groups, "groups"),
    )
    return call(_plan_input, (grad_output, weight), attributes, None if out is None else (out,))
