"""Cases and references for convolution."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import ascops
from ascops._ops.common import CORE_FLOATS, per_axis
from ascops._runtime.arguments import Array
from ascops._testing.rows import IMAGE, VOLUME, Case, Row, Shape, case, channels_last, row, windowed


def gradients(grad: Array, x: Array, weight: Array, *attributes: Any) -> tuple[Array, ...]:
    """Takes the arguments of `convolution_backward`, and works through the filter's taps."""
    _, stride, padding, dilation, _, _, groups, mask = attributes
    batch, axes, counts = len(x), x.ndim - 2, grad.shape[2:]
    even = [(amount, amount) for amount in per_axis(padding, axes)]
    sides: Any = [padding[:2], padding[2:]] if len(padding) > axes else even
    padded = np.pad(x, [(0, 0), (0, 0), *sides])
    dx, dw = np.zeros(padded.shape), np.zeros(weight.shape)
    filters, channels, cells = len(weight) // groups, weight.shape[1], int(np.prod(counts))
    lines = grad.reshape(batch, groups, filters, cells)
    for tap in np.ndindex(weight.shape[2:]):
        steps = zip(tap, per_axis(dilation, axes), counts, per_axis(stride, axes), strict=True)
        seen: Any = (..., *(slice(t * gap, t * gap + n * step, step) for t, gap, n, step in steps))
        if mask[0]:
            matrix = weight[(..., *tap)].reshape(groups, filters, channels).swapaxes(1, 2).copy()
            dx[seen] += (matrix @ lines).reshape(dx[seen].shape)
        if mask[1]:
            columns = padded[seen].copy().reshape(batch, groups, channels, cells).swapaxes(2, 3)
            dw[(..., *tap)] = (lines @ columns).sum(0).reshape(weight.shape[:2])
    inside: Any = (
        slice(front, front + n) for (front, _), n in zip(sides, x.shape[2:], strict=True)
    )
    results = (dx[(..., *inside)], dw, grad.sum((0, *range(2, grad.ndim))))
    return tuple(each if wanted else None for each, wanted in zip(results, mask, strict=True))


def _backward(given: Row) -> Case:
    of_input, of_weight, _ = given["attrs"]["output_mask"]
    family = "convolution weight" if of_weight else "convolution input"
    unread = ["weight"] * (not of_input) + ["input"] * (not of_weight)
    return case(family, ascops.convolution_backward, gradients, given, *unread)


def _input(given: Row) -> Case:
    def reference(size: Shape, weight: Array, grad: Array, *window: Any) -> Array:
        attributes = (None, *window[:3], False, 0, window[3], (True, False, False))
        return gradients(grad, np.zeros(size), weight, *attributes)[0]

    size = given["shapes"]["input"]
    return case("convolution input", ascops.conv2d_input, reference, given, input_size=size)


BUILDERS = {"aclnnConvolutionBackward": _backward, "ascopsConvolutionInputGrad": _input}
_INPUT = {"entry": "ascopsConvolutionInputGrad"}


def convolution(
    shape: Shape, *sizes: int, dtype: str = "float32", dilation: int = 1, groups: int = 1
) -> Row:
    filters, kernel, stride, padding = sizes
    axes, grad = len(shape) - 2, windowed(shape, (kernel - 1) * dilation + 1, stride, padding)
    weight = [filters, shape[1] // groups, *[kernel] * axes]
    shapes = {"input": shape, "weight": weight, "grad_output": [shape[0], filters, *grad[2:]]}
    window = {"stride": stride, "padding": padding, "dilation": dilation, "output_padding": 0}
    attrs: dict[str, Any] = {name: [value] * axes for name, value in window.items()}
    attrs |= {"bias_sizes": [filters], "transposed": False, "output_mask": [True] * 3}
    return row("aclnnConvolutionBackward", shapes, dtype, groups=groups, **attrs)


def layers() -> Iterator[Row]:
    yield convolution((4, 64, 56, 56), 64, 3, 1, 1)
    yield convolution((4, 144, 56, 56), 144, 3, 2, 1, dtype="bfloat16", groups=144)
    yield convolution((4, 3, 224, 224), 768, 16, 16, 0, dtype="float16") | _INPUT


def small() -> Iterator[Row]:
    for dtype in CORE_FLOATS:
        for shape in (IMAGE[:3], IMAGE, VOLUME):
            yield convolution(shape, 20, 3, 2, 1, dtype=dtype)
        yield channels_last(convolution(IMAGE, 20, 3, 1, 1, dtype=dtype))
        yield convolution((2, 6, 12, 18), 4, 3, 1, 0, dtype=dtype, groups=2)
        yield convolution(IMAGE, 5, 3, 1, 1, dtype=dtype, groups=5)  # Depthwise.
        yield convolution(IMAGE, 20, 1, 2, 0, dtype=dtype)
        yield convolution(IMAGE, 20, 3, 3, 0, dtype=dtype) | _INPUT
        yield convolution(IMAGE, 20, 3, 1000, 1, dtype=dtype) | _INPUT  # The stride is clamped.
