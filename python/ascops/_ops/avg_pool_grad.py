"""Gradients of average pooling, with PyTorch's arguments or the graph operators'."""

from typing import Any

from ascops._arguments import Array, IntsLike, as_bool, as_int, as_ints, as_text
from ascops._call import Request, call
from ascops._library import Chip
from ascops._spec import Ints, Spec
from ascops.routing import clamp_notes, clamp_strides


def _plan_torch(
    chip: Chip,
    grad: Spec,
    input: Spec,
    axes: int,
    kernel: Ints,
    stride: Ints,
    padding: Ints,
    *options: Any,
) -> Request:
    total_padding = [2 * amount for amount in padding]
    clamped = clamp_strides(stride, input.shape[-axes:], grad.shape[-axes:], total_padding, kernel)
    attributes, notes = (kernel, clamped, padding, *options), clamp_notes(stride, clamped)
    if axes == 2:
        result = input.fresh() if len(input.shape) == 4 else Spec.dense(input.shape, input.dtype)
        return Request("aclnnAvgPool2dBackward", (*attributes, 0), (result,), notes)
    # PyTorch's 3-D gradient is contiguous whatever its input is.
    result = Spec.dense(input.shape, input.dtype)
    return Request("aclnnAvgPool3dBackward", attributes, (result,), notes)


def _as_divisor(value: Any) -> int:
    return 0 if value is None else as_int(value, "divisor_override")


def _call_torch(
    axes: int,
    tensors: tuple[Array, Array],
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: Any,
    counts_padding: Any,
    divisor: Any,
    out: Array | None,
) -> Array:
    attributes = (
        axes,
        as_ints(kernel_size, "kernel_size"),
        () if stride is None else as_ints(stride, "stride"),
        as_ints(padding, "padding"),
        as_bool(ceil_mode, "ceil_mode"),
        as_bool(counts_padding, "count_include_pad"),
        _as_divisor(divisor),
    )
    return call(_plan_torch, tensors, attributes, None if out is None else (out,))


def avg_pool2d_backward(
    grad_output: Array,
    input: Array,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Array | None = None,
) -> Array:
    """The gradient of 2-D average pooling. A stride of None or [] is the kernel size."""
    window = (kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    return _call_torch(2, (grad_output, input), *window, out)


def avg_pool3d_backward(
    grad_output: Array,
    input: Array,
    kernel_size: IntsLike,
    stride: IntsLike | None = None,
    padding: IntsLike = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    out: Array | None = None,
) -> Array:
    """The gradient of 3-D average pooling. A stride of None or [] is the kernel size."""
    window = (kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override)
    return _call_torch(3, (grad_output, input), *window, out)


def _clamp_graph(
    grad: Spec, shape: Ints, ksize: Ints, strides: Ints, pads: Ints, data_format: str
) -> Ints:
    plane = slice(-3, -1) if data_format == "NHWC" else slice(-2, None)
    kernel, given = ([*each][plane] if len(each) == 4 else each for each in (ksize, strides))
    totals = [sum(pads[:2]), sum(pads[2:])]
    clamped = clamp_strides(given, shape[plane], grad.shape[plane], totals, kernel)
    if len(strides) != 4:
        return clamped
    merged = list(strides)
    merged[plane] = clamped
    return tuple(merged)


def _plan_graph(
    chip: Chip, grad: Spec, shape: Ints, ksize: Ints, strides: Ints, mode: str, data_format: str
) -> Request:
    clamped = _clamp_graph(grad, shape, ksize, strides, (), data_format)
    attributes = (shape, ksize, clamped, mode, data_format)
    result = Spec.dense(shape, grad.dtype)
    return Request("ascopsAvgPoolGrad", attributes, (result,), clamp_notes(strides, clamped))


def _plan_graph_v2(
    chip: Chip,
    grad: Spec,
    shape: Ints,
    ksize: Ints,
    strides: Ints,
    mode: str,
    pads: Ints,
    data_format: str,
    *options: Any,
) -> Request:
    used_pads = pads if mode == "CALCULATED" else ()
    clamped = _clamp_graph(grad, shape, ksize, strides, used_pads, data_format)
    attributes = (shape, ksize, clamped, mode, pads, data_format, *options)
    result = Spec.dense(shape, grad.dtype)
    return Request("ascopsAvgPoolV2Grad", attributes, (result,), clamp_notes(strides, clamped))


def avg_pool_grad(
    orig_input_shape: IntsLike,
    grad: Array,
    ksize: IntsLike,
    strides: IntsLike,
    padding: str,
    data_format: str = "NHWC",
    *,
    out: Array | None = None,
) -> Array:
    """TensorFlow's AvgPoolGrad. `padding` is SAME or VALID; only real cells count in a divisor."""
    attributes = (
        as_ints(orig_input_shape, "orig_input_shape"),
        as_ints(ksize, "ksize"),
        as_ints(strides, "strides"),
        as_text(padding, "padding"),
        as_text(data_format, "data_format"),
    )
    return call(_plan_graph, (grad,), attributes, None if out is None else (out,))


def avg_pool_v2_grad(
    orig_input_shape: IntsLike,
    grad: Array,
    ksize: IntsLike,
    strides: IntsLike,
    padding_mode: str = "CALCULATED",
    pads: IntsLike = (0, 0, 0, 0),
    data_format: str = "NCHW",
    global_pooling: bool = False,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: int | None = 0,
    *,
    out: Array | None = None,
) -> Array:
    """The graph operator AvgPoolV2Grad.

    `pads` (top, bottom, left, right) and `ceil_mode` count only under CALCULATED.
    """
    attributes = (
        as_ints(orig_input_shape, "orig_input_shape"),
        as_ints(ksize, "ksize"),
        as_ints(strides, "strides"),
        as_text(padding_mode, "padding_mode"),
        as_ints(pads, "pads", 4),
        as_text(data_format, "data_format"),
        as_bool(global_pooling, "global_pooling"),
        as_bool(ceil_mode, "ceil_mode"),
        as_bool(exclusive, "exclusive"),
        _as_divisor(divisor_override),
    )
    return call(_plan_graph_v2, (grad,), attributes, None if out is None else (out,))
