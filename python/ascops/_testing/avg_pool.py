"""Cases and references for average pooling."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import ascops
from ascops._ops.common import REAL_FLOATS, per_axis
from ascops._runtime.arguments import Array
from ascops._testing import rows
from ascops._testing.rows import IMAGE, VOLUME, Case, Row, Shape, case, channels_last, draw, row


def same_padding(size: int, kernel: int, stride: int) -> tuple[int, int]:
    total = max(0, (-(-size // stride) - 1) * stride + kernel - size)
    return total // 2, total - total // 2


def spread(grad: Array, sizes: Shape, kernel: Shape, stride: Shape, *options: Any) -> Array:
    """Spreads each window over its cells, along the last axes in turn."""
    pads, counts_padding, divisor = options
    for axis, (size, (front, back)) in enumerate(zip(sizes, pads, strict=True), -len(sizes)):
        least, most = (-front, size + back) if counts_padding else (0, size)
        total = np.zeros((size, *np.moveaxis(grad, axis, 0).shape[1:]))
        for number, window in enumerate(np.moveaxis(grad, axis, 0)):
            begin = number * stride[axis] - front
            end = begin + kernel[axis]
            cells = 1 if divisor else min(end, most) - max(begin, least)
            total[max(begin, 0) : end] += window / cells
        grad = np.moveaxis(total, 0, axis)
    return grad / (divisor or 1)


def _weights(size: int, count: int, *window: Any) -> Array:
    """One axis of a pool as a matrix, with a row for each window. Without `window`, adaptive."""
    cells, windows = np.arange(size), np.arange(count)[:, None]
    if not window:
        begins, ends = windows * size // count, -(-(windows + 1) * size // count)
        return ((begins <= cells) & (cells < ends)) / (ends - begins)
    kernel, stride, padding, counts_padding, divisor = window
    begins, reach = windows * stride - padding, padding * counts_padding
    counted = np.minimum(begins + kernel, size + reach) - np.maximum(begins, -reach)
    return ((begins <= cells) & (cells < begins + kernel)) / (1 if divisor else counted)


def weighted(array: Array, matrices: list[Array]) -> Array:
    """Applies a matrix to each of the last axes. A zero weight does not spread a NaN."""
    for axis, matrix in enumerate(matrices, -len(matrices)):
        lines = np.moveaxis(array, axis, -1)
        sums = [lines[..., weights != 0] @ weights[weights != 0] for weights in matrix]
        array = np.moveaxis(np.array(sums).reshape(len(matrix), *lines.shape[:-1]), 0, axis)
    return array


def _forward_pool(axes: int, given: Row) -> Case:
    def reference(
        input: Array, kernel: Shape, stride: Shape, padding: Shape, *others: Any
    ) -> Array:
        ceil_mode, *options = others
        lists = (per_axis(each, axes) for each in (kernel, stride or kernel, padding))
        matrices = [
            _weights(size, rows.window_count(size, k, s, p, p, ceil_mode), k, s, p, *options)
            for size, k, s, p in zip(input.shape[-axes:], *lists, strict=True)
        ]
        return weighted(input, matrices) / (options[1] or 1)

    function, divisor = getattr(ascops, f"avg_pool{axes}d"), given["attrs"]["divisor_override"]
    return case(
        "average pool forward", function, reference, given, divisor_override=divisor or None
    )


def _adaptive_pool(axes: int, given: Row) -> Case:
    def reference(input: Array, counts: Shape) -> Array:
        return weighted(input, list(map(_weights, input.shape[-axes:], counts)))

    return case(
        "average pool forward", getattr(ascops, f"adaptive_avg_pool{axes}d"), reference, given
    )


def _adaptive_gradient(axes: int, given: Row) -> Case:
    def reference(grad: Array, input: Array) -> Array:
        return weighted(grad, [m.T for m in map(_weights, input.shape[-axes:], grad.shape[-axes:])])

    function = getattr(ascops, f"adaptive_avg_pool{axes}d_backward")
    return case("adaptive average gradient", function, reference, given, "input")


def _torch_pool(axes: int, given: Row) -> Case:
    def reference(grad: Array, input: Array, kernel: Shape, stride: Shape, *others: Any) -> Array:
        padding, _, counts_padding, divisor = others
        pads = [(amount, amount) for amount in per_axis(padding, axes)]
        window = (per_axis(kernel, axes), per_axis(stride or kernel, axes), pads)
        return spread(grad, input.shape[-axes:], *window, counts_padding, divisor)

    function, attrs = getattr(ascops, f"avg_pool{axes}d_backward"), given["attrs"]
    divisor = attrs["divisor_override"] or None
    made = case("average pool", function, reference, given, "input", divisor_override=divisor)
    if attrs.get("layout") == "NDHWC":  # A row of the graph operator, whose shapes follow it.
        return made.holding([np.moveaxis(array, -1, 1) for array in made.arrays])
    return made


def _graph_pool(function: Any, given: Row) -> Case:
    attrs, shape = given["attrs"], given["shapes"]["input"]
    kernel, stride, mode = attrs["kernel_size"], attrs["stride"], attrs["padding_mode"]
    channel, sizes = (-1, shape[1:-1]) if attrs["layout"] == "NHWC" else (1, shape[2:])
    sides, counts_padding = attrs.get("padding", [0] * 4), attrs.get("count_include_pad", False)
    even = list(map(same_padding, sizes, kernel, stride))
    pads = {"CALCULATED": [sides[:2], sides[2:]], "SAME": even, "VALID": [(0, 0)] * 2}[mode]
    window = (sizes, sizes, [(0, 0)] * 2) if attrs.get("global_pooling") else (kernel, stride, pads)

    def reference(shape: Shape, grad: Array, *attributes: Any) -> Array:
        planes, divisor = np.moveaxis(grad, channel, 1), attrs.get("divisor_override")
        return np.moveaxis(spread(planes, sizes, *window, counts_padding, divisor), 1, channel)

    known = {"orig_input_shape": shape, "grad": draw(given, "grad_output"), "padding": mode}
    known |= {"ksize": kernel, "strides": stride, "pads": sides, "exclusive": not counts_padding}
    return case("average pool", function, reference, given, data_format=attrs["layout"], **known)


BUILDERS = {
    **{f"aclnnAvgPool{n}d": partial(_forward_pool, n) for n in (2, 3)},
    **{f"aclnnAdaptiveAvgPool{n}d": partial(_adaptive_pool, n) for n in (2, 3)},
    **{f"aclnnAdaptiveAvgPool{n}dBackward": partial(_adaptive_gradient, n) for n in (2, 3)},
    "aclnnAvgPool2dBackward": partial(_torch_pool, 2),
    **dict.fromkeys(("aclnnAvgPool3dBackward", "AvgPool3DGrad"), partial(_torch_pool, 3)),
    "AvgPoolGrad": partial(_graph_pool, ascops.avg_pool_grad),
    "AvgPoolV2Grad": partial(_graph_pool, ascops.avg_pool_v2_grad),
}


def average_pool(shape: Shape, *window: int, dtype: str = "float32", **options: Any) -> Row:
    (kernel, stride, padding), axes = window, len(shape) - 2
    shapes = {"input": shape, "grad_output": rows.windowed(shape, *window)}
    attrs = {"kernel_size": [kernel] * axes, "stride": [stride] * axes, "padding": [padding] * axes}
    options |= attrs | {"divisor_override": 0}
    return row(f"aclnnAvgPool{axes}dBackward", shapes, dtype, **options)


def adaptive_average_pool(shape: Shape, counts: Shape, dtype: str = "float32") -> Row:
    shapes = {"input": shape, "grad_output": [*shape[: -len(counts)], *counts]}
    return row(f"aclnnAdaptiveAvgPool{len(counts)}dBackward", shapes, dtype, output_size=counts)


def forward(gradient: Row) -> Row:
    """The forward pass that belongs to a row of either kind of gradient."""
    return gradient | {"entry": gradient["entry"].removesuffix("Backward")}


def _same_pool(entry: str, shape: Shape, kernel: int, stride: int, dtype: str) -> Row:
    pooled = [shape[0], *(-(-size // stride) for size in shape[1:3]), shape[3]]
    attrs = {"kernel_size": [kernel] * 2, "stride": [stride] * 2, "padding_mode": "SAME"}
    return row(entry, {"input": shape, "grad_output": pooled}, dtype, **attrs, layout="NHWC")


def layers() -> Iterator[Row]:
    for gradient in (
        average_pool((8, 128, 56, 56), 2, 2, 0),
        channels_last(average_pool((8, 288, 35, 35), 3, 1, 1, dtype="float16")),
        average_pool((2, 64, 16, 28, 28), 2, 2, 0, dtype="bfloat16"),
        adaptive_average_pool((2, 512, 65, 65), (6, 6), "bfloat16"),
        adaptive_average_pool((2, 64, 15, 30, 30), (4, 7, 7), "float16"),
    ):
        yield from (forward(gradient), gradient)
    yield _same_pool("AvgPoolGrad", (8, 35, 35, 288), 3, 1, "float32")
    yield _same_pool("AvgPoolV2Grad", (8, 56, 56, 128), 3, 2, "float16")


def small() -> Iterator[Row]:
    for dtype in REAL_FLOATS:
        for shape in (IMAGE, VOLUME):
            for gradient in (
                average_pool(shape, 3, 2, 1, dtype=dtype),
                channels_last(average_pool(shape, 2, 2, 0, dtype=dtype)),
                adaptive_average_pool(shape, (5, 7, 25)[2 - len(shape) :], dtype),
                channels_last(adaptive_average_pool(shape, (3,) * (len(shape) - 2), dtype)),
            ):
                yield from (forward(gradient), gradient)
        yield average_pool(IMAGE, 5, 1000, 2, dtype=dtype)  # The stride is clamped.
        yield _same_pool("AvgPoolGrad", (2, 9, 12, 5), 3, 2, dtype)
        yield _same_pool("AvgPoolV2Grad", (2, 9, 12, 5), 4, 1, dtype)
