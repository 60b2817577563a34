"""Gradients of max pooling, from the indices that a forward pass chose."""

from typing import Any

from ascops._arguments import Array, IntsLike, as_bool, as_ints
from ascops._call import Request, call
from ascops._library import Chip
from ascops._spec import Spec
from ascops.routing import route_adaptive_max_pool

_ARGMAX = "aclnnMaxPool3dWithArgmaxBackward"


def _with_depth(spec: Spec) -> Spec:
    shape, strides = spec.shape, spec.strides
    return Spec((*shape[:-2], 1, *shape[-2:]), (*strides[:-2], 1, *strides[-2:]), spec.dtype)


def _plan_adaptive(chip: Chip, grad: Spec, input: Spec, indices: Spec, axes: int) -> Request:
    # PyTorch's 3-D gradient is contiguous whatever its input is.
    keeps_format = axes == 2 and len(input.shape) == 4
    results = (input.fresh() if keeps_format else Spec.dense(input.shape, input.dtype),)
    entry = f"aclnnAdaptiveMaxPool{axes}dBackward"
    ranks = {len(spec.shape) for spec in (grad, input, indices)}
    if ranks not in ({axes + 1}, {axes + 2}):
        return Request(entry, (), results)  # Which refuses it.
    route = route_adaptive_max_pool(chip.regbase, input.shape[-axes:], grad.shape[-axes:])
    if route.kernel_size is None:
        return Request(entry, (), results, (route.reason,))
    kernel = (1, *route.kernel_size)[-3:]
    request = Request(_ARGMAX, (kernel, kernel, (0,), (1,), False), results, (route.reason,))
    return request._replace(view=_with_depth) if axes == 2 else request


def _plan_argmax(chip: Chip, grad: Spec, input: Spec, indices: Spec, *attributes: Any) -> Request:
    result = input.fresh() if len(input.shape) == 5 else Spec.dense(input.shape, input.dtype)
    return Request(_ARGMAX, attributes, (result,))


def adaptive_max_pool2d_backward(
    grad_output: Array, input: Array, indices: Array, *, out: Array | None = None
) -> Array:
    """The gradient of 2-D adaptive max pooling. Each index must lie in its own window."""
    outs = None if out is None else (out,)
    return call(_plan_adaptive, (grad_output, input, indices), (2,), outs)


def adaptive_max_pool3d_backward(
    grad_output: Array, input: Array, indices: Array, *, out: Array | None = None
) -> Array:
    """The gradient of 3-D adaptive max pooling. Each index must lie in its own window."""
    outs = None if out is None else (out,)
    return call(_plan_adaptive, (grad_output, input, indices), (3,), outs)


def max_pool3d_with_indices_backward(
    grad_output: Array,
    input: Array,
    kernel_size: IntsLike,
    stride: IntsLike | None,
    padding: IntsLike,
    dilation: IntsLike,
    ceil_mode: bool,
    indices: Array,
    *,
    out: Array | None = None,
) -> Array:
    """The gradient of 3-D max pooling. Each index must lie in its own window."""
    attributes = (
        as_ints(kernel_size, "kernel_size"),
        () if stride is None else as_ints(stride, "stride"),
        as_ints(padding, "padding"),
        as_ints(dilation, "dilation"),
        as_bool(ceil_mode, "ceil_mode"),
    )
    outs = None if out is None else (out,)
    return call(_plan_argmax, (grad_output, input, indices), attributes, outs)
