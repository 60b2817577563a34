"""Cases and references for convolution."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import ascops
from ascops._ops.common import CORE_FLOATS, per_axis
from ascops._ops.conv import sides_of
from ascops._runtime.arguments import Array
from ascops._testing.rows import (
    IMAGE,
    VOLUME,
    Case,
    Row,
    Shape,
    case,
    channels_last,
    row,
    window_count,
)


def _products(cells: Array, windows: Array, weight: Array, window: Any, mask: Any) -> list[Array]:
    """Makes each of the three that `mask` asks for from the other two, tap by tap."""
    stride, padding, dilation, groups = window
    batch, axes, counts = len(cells), cells.ndim - 2, windows.shape[2:]
    sides = sides_of(padding, axes)
    padded = np.pad(cells, [(0, 0), (0, 0), *sides])
    made = [np.zeros(each.shape) for each in (padded, windows, weight)]
    filters, channels, count = len(weight) // groups, weight.shape[1], int(np.prod(counts))
    lines = windows.reshape(batch, groups, filters, count)
    for tap in np.ndindex(weight.shape[2:]):
        steps = zip(tap, per_axis(dilation, axes), counts, per_axis(stride, axes), strict=True)
        seen: Any = (..., *(slice(t * gap, t * gap + n * step, step) for t, gap, n, step in steps))
        matrix = weight[(..., *tap)].reshape(groups, filters, channels).copy()
        if mask[0]:
            made[0][seen] += (matrix.swapaxes(1, 2) @ lines).reshape(made[0][seen].shape)
        if mask[1] or mask[2]:
            columns = padded[seen].copy().reshape(batch, groups, channels, count)
        if mask[1]:
            made[1] += (matrix @ columns).reshape(windows.shape)
        if mask[2]:
            made[2][(..., *tap)] = (lines @ columns.swapaxes(2, 3)).sum(0).reshape(weight.shape[:2])
    inside: Any = (slice(a, a + n) for (a, _), n in zip(sides, cells.shape[2:], strict=True))
    return [made[0][(..., *inside)], *made[1:]]


def output_shape(shape: Shape, weight: Shape, *attributes: Any) -> list[int]:
    """Takes the shapes and then the attributes of `convolution`."""
    stride, padding, dilation, transposed, extra, groups = attributes
    axes, sizes = len(shape) - 2, []
    lists = (per_axis(each, axes) for each in (stride, dilation, extra))
    for n, k, sides, step, gap, more in zip(
        shape[2:], weight[2:], sides_of(padding, axes), *lists, strict=True
    ):
        span = (k - 1) * gap + 1
        covered = (n - 1) * step + span + more - sum(sides)
        sizes.append(
            covered if transposed else window_count(n, span, step, sides[0], sides[1], False)
        )
    return [shape[0], weight[1] * groups if transposed else weight[0], *sizes]


def forward(x: Array, weight: Array, bias: Array, *attributes: Any) -> Array:
    """Takes the arguments of `convolution`."""
    y, transposed = np.zeros(output_shape(x.shape, weight.shape, *attributes)), attributes[3]
    cells, windows = (y, x) if transposed else (x, y)
    window, mask = (*attributes[:3], attributes[5]), [transposed, not transposed, False]
    y = _products(cells, windows, weight, window, mask)[0 if transposed else 1]
    return y if bias is None else y + bias.reshape(-1, *[1] * (x.ndim - 2))


def gradients(grad: Array, x: Array, weight: Array, *attributes: Any) -> tuple[Array, ...]:
    """Takes the arguments of `convolution_backward`."""
    _, stride, padding, dilation, transposed, _, groups, mask = attributes
    window = (stride, padding, dilation, groups)
    if transposed:
        _, dx, dw = _products(grad, x, weight, window, [False, *mask[:2]])
    else:
        dx, _, dw = _products(x, grad, weight, window, [mask[0], False, mask[1]])
    results = (dx, dw, grad.sum((0, *range(2, grad.ndim))))
    return tuple(each if wanted else None for each, wanted in zip(results, mask, strict=True))


def _forward(given: Row) -> Case:
    known = {} if "bias" in given["shapes"] else {"bias": None}
    return case("convolution forward", ascops.convolution, forward, given, **known)


def _backward(given: Row) -> Case:
    of_input, of_weight, _ = given["attrs"]["output_mask"]
    family = "convolution " + ["input", "weight", "gradients"][of_weight * (1 + of_input)]
    unread = ["weight"] * (not of_input) + ["input"] * (not of_weight)
    return case(family, ascops.convolution_backward, gradients, given, *unread)


def _input(given: Row) -> Case:
    def reference(size: Shape, weight: Array, grad: Array, *window: Any) -> Array:
        attributes = (None, *window[:3], False, 0, window[3], (True, False, False))
        return gradients(grad, np.zeros(size), weight, *attributes)[0]

    size = given["shapes"]["input"]
    return case("convolution input", ascops.conv2d_input, reference, given, input_size=size)


BUILDERS = {
    "aclnnConvolution": _forward,
    "aclnnConvolutionBackward": _backward,
    "ascopsConvolutionInputGrad": _input,
}
_INPUT = {"entry": "ascopsConvolutionInputGrad"}
FORWARD = {"entry": "aclnnConvolution"}


def convolution(
    shape: Shape, filters: int, *sizes: Any, dtype: str = "float32", **more: Any
) -> Row:
    """All its gradients. `sizes` are kernel, stride and padding: numbers, or lists of them."""
    given = {"stride": sizes[1], "padding": sizes[2], "dilation": 1, "transposed": False}
    given |= {"output_padding": 0, "groups": 1} | more
    for name in ("kernel", "stride", "padding", "dilation", "output_padding"):
        value = given.get(name, sizes[0])
        given[name] = [value] * (len(shape) - 2) if isinstance(value, int) else value
    first, second = (shape[1], filters) if given["transposed"] else (filters, shape[1])
    weight = [first, second // given["groups"], *given.pop("kernel")]
    shapes = {"input": shape, "weight": weight, "bias": [filters]}
    shapes["grad_output"] = output_shape(shape, weight, *given.values())
    given |= {"bias_sizes": [filters], "output_mask": [True] * 3}
    return row("aclnnConvolutionBackward", shapes, dtype, **given)


def layers() -> Iterator[Row]:
    yield convolution((4, 64, 56, 56), 64, 3, 1, 1)
    yield convolution((4, 144, 56, 56), 144, 3, 2, 1, dtype="bfloat16", groups=144)
    yield convolution((4, 3, 224, 224), 768, 16, 16, 0, dtype="float16") | _INPUT
    yield convolution((4, 3, 224, 224), 64, 7, 2, 3, dtype="bfloat16") | FORWARD
    yield convolution((2, 128, 32, 32), 64, 4, 2, 1, dtype="float16", transposed=True)


def small() -> Iterator[Row]:
    for dtype in CORE_FLOATS:
        for shape in (IMAGE[:3], IMAGE, VOLUME):
            yield convolution(shape, 20, 3, 2, 1, dtype=dtype)
        transposed = convolution(IMAGE, 20, 3, 2, 1, dtype=dtype, transposed=True, output_padding=1)
        yield from (transposed, transposed | FORWARD)
        yield convolution(VOLUME, 20, 3, 2, 1, dtype=dtype) | FORWARD
        yield convolution(IMAGE, 10, 3, 1, 1, dtype=dtype, groups=5) | FORWARD
        yield channels_last(convolution(IMAGE, 20, 3, 1, 1, dtype=dtype))
        yield convolution((2, 6, 12, 18), 4, 3, 1, 0, dtype=dtype, groups=2)
        yield convolution(IMAGE, 5, 3, 1, 1, dtype=dtype, groups=5)  # Depthwise.
        yield convolution(IMAGE, 20, 1, 2, 0, dtype=dtype)
        yield convolution(IMAGE, 20, 3, 3, 0, dtype=dtype) | _INPUT
        yield convolution(IMAGE, 20, 3, 1000, 1, dtype=dtype) | _INPUT  # The stride is clamped.
