"""The derivatives of our operators, in differentiable torch operators.

Each operator is linear in its first tensor, so the derivative of a gradient operator is the forward
operator that it came from. `attributes` are the C entry's, in its order.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor


class Forward(NamedTuple):
    """What a derivative needs to know of the call."""

    shape: Sequence[int]  # Of the first tensor.
    dtype: torch.dtype
    attributes: Sequence[Any]
    saved: Sequence[Tensor] = ()


# Called with the forward call and the outputs' gradients. Returns the first inputs' gradients.
Derivative = Callable[..., tuple[Tensor | None, ...]]


def mean(forward: Forward, grad: Tensor) -> tuple[Tensor]:
    shape, dim = forward.shape, forward.attributes[0]
    axes = {axis % max(len(shape), 1) for axis in dim or range(len(shape))}
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    count = math.prod([size for axis, size in enumerate(shape) if axis in axes])
    share = grad.reshape(kept) / count
    share = share if forward.dtype.is_complex else torch.real(share)
    return (share.to(forward.dtype).expand(shape),)


def mean_v2(forward: Forward, grad: Tensor) -> tuple[Tensor]:
    axes, _, noop_with_empty_axes = forward.attributes
    return (grad,) if noop_with_empty_axes and not axes else mean(forward, grad)


def global_average_pool(forward: Forward, grad: Tensor) -> tuple[Tensor]:
    return mean(forward._replace(attributes=[range(2, len(forward.shape))]), grad)


def pad(mode: str, forward: Forward, grad: Tensor) -> tuple[Tensor]:
    return (F.pad(grad, forward.attributes[0], mode),)


def _per_axis(values: Sequence[int], axes: int) -> list[int]:
    return [*values] * axes if len(values) == 1 else [*values]


def _window_means(
    x: Tensor,
    counts: Sequence[int],
    kernel: Sequence[int],
    stride: Sequence[int],
    pads: Sequence[tuple[int, int]],
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    """Average pooling over the last axes. PyTorch's own takes no uneven padding."""
    total = x.to(torch.promote_types(x.dtype, torch.float32))
    for i, (count, (front, back)) in enumerate(zip(counts, pads, strict=True)):
        axis = i - len(counts)
        size, step = x.shape[axis], stride[i]
        beyond = (count - 1) * step + kernel[i] - front - size
        rows = F.pad(total.movedim(axis, -1), (front, max(beyond, 0)))
        rows = rows.unfold(-1, kernel[i], step)[..., :count, :].sum(-1)
        if not divisor:
            least, most = (-front, size + back) if counts_padding else (0, size)
            begins = torch.arange(count, device=x.device) * step - front
            rows = rows / ((begins + kernel[i]).clamp(max=most) - begins.clamp(min=least))
        total = rows.movedim(-1, axis)
    return (total / (divisor or 1)).to(x.dtype)


def avg_pool(axes: int, forward: Forward, grad: Tensor) -> tuple[Tensor]:
    kernel, stride, padding, _, counts_padding, divisor = forward.attributes[:6]
    pads = [(amount, amount) for amount in _per_axis(padding, axes)]
    windows = (_per_axis(kernel, axes), _per_axis(stride or kernel, axes), pads)
    return (_window_means(grad, forward.shape[-axes:], *windows, counts_padding, divisor),)


def avg_pool_v2_grad(forward: Forward, grad: Tensor) -> tuple[Tensor]:
    _, ksize, strides, mode, given, layout, is_global, _, exclusive, divisor = forward.attributes
    plane, channel = (slice(-3, -1), -1) if layout == "NHWC" else (slice(-2, None), -3)
    sizes, counts = grad.shape[plane], forward.shape[plane]
    kernel, stride = (_per_axis(v[plane] if len(v) == 4 else v, 2) for v in (ksize, strides))
    pads = [(0, 0)] * 2
    if is_global:
        kernel = stride = list(sizes)
    elif mode == "CALCULATED":
        pads = [given[:2], given[2:]]
    elif mode == "SAME":
        windows = zip(sizes, counts, kernel, stride, strict=True)
        totals = [max(0, (count - 1) * step + k - size) for size, count, k, step in windows]
        pads = [(total // 2, total - total // 2) for total in totals]
    planes = grad.movedim(channel, -3)
    means = _window_means(planes, counts, kernel, stride, pads, not exclusive, divisor)
    return (means.movedim(-3, channel),)


def avg_pool_grad(forward: Forward, grad: Tensor) -> tuple[Tensor]:
    *window, layout = forward.attributes
    attributes = (*window, (), layout, False, False, True, 0)
    return avg_pool_v2_grad(forward._replace(attributes=attributes), grad)


def max_pool(axes: int, forward: Forward, grad: Tensor) -> tuple[Tensor]:
    indices = forward.saved[-1].flatten(-axes).long()
    return (grad.flatten(-axes).gather(-1, indices).reshape(forward.shape),)


def convolution(forward: Forward, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
    grad, input, weight = forward.saved
    of_input, of_weight, of_bias = grads
    _, stride, padding, dilation, _, _, groups = forward.attributes[:7]
    axes = weight.dim() - 2
    stride, padding, dilation = (_per_axis(v, axes) for v in (stride, padding, dilation))
    common = torch.promote_types(torch.promote_types(grad.dtype, input.dtype), weight.dtype)
    sides = [] if len(padding) == axes else [*padding[2:], *padding[:2]]
    window = (stride, [0, 0] if sides else padding, dilation, False, [0] * axes, groups)

    def prepared(x: Tensor | None, pads: Sequence[int] = ()) -> Tensor | None:
        return None if x is None else F.pad(x.to(common), pads) if pads else x.to(common)

    to_grad, to_input, to_weight = torch.ops.aten._convolution_double_backward(
        *(prepared(of_input, sides), prepared(of_weight), prepared(of_bias)),
        *(prepared(grad), prepared(weight), prepared(input, sides), *window, [True] * 3),
    )
    if sides and to_input is not None:
        to_input = F.pad(to_input, [-amount for amount in sides])
    return to_grad, to_input, to_weight


def convolution_input(forward: Forward, grad: Tensor) -> tuple[Tensor | None, ...]:
    _, stride, padding, dilation, groups = forward.attributes
    attributes = (None, stride, padding, dilation, False, (), groups)
    saved = (forward.saved[0], grad, forward.saved[1])  # Only the input's shape matters.
    whole = forward._replace(attributes=attributes, saved=saved)
    to_grad, _, to_weight = convolution(whole, grad, None, None)
    return to_grad, to_weight
