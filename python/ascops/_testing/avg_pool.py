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


def _same_pool(entry: str, shape: Shape, kernel: int, stride: int, dtype: str) -> Row:
    pooled = [shape[0], *(-(-size // stride) for size in shape[1:3]), shape[3]]
    attrs = {"kernel_size": [kernel] * 2, "stride": [stride] * 2, "padding_mode": "SAME"}
    return row(entry, {"input": shape, "grad_output": pooled}, dtype, **attrs, layout="NHWC")


def layers() -> Iterator[Row]:
    yield average_pool((8, 128, 56, 56), 2, 2, 0)
    yield channels_last(average_pool((8, 288, 35, 35), 3, 1, 1, dtype="float16"))
    yield average_pool((2, 64, 16, 28, 28), 2, 2, 0, dtype="bfloat16")
    yield _same_pool("AvgPoolGrad", (8, 35, 35, 288), 3, 1, "float32")
    yield _same_pool("AvgPoolV2Grad", (8, 56, 56, 128), 3, 2, "float16")


def small() -> Iterator[Row]:
    for dtype in REAL_FLOATS:
        for shape in (IMAGE, VOLUME):
            yield average_pool(shape, 3, 2, 1, dtype=dtype)
            yield channels_last(average_pool(shape, 2, 2, 0, dtype=dtype))
        yield average_pool(IMAGE, 5, 1000, 2, dtype=dtype)  # The stride is clamped.
        yield _same_pool("AvgPoolGrad", (2, 9, 12, 5), 3, 2, dtype)
        yield _same_pool("AvgPoolV2Grad", (2, 9, 12, 5), 4, 1, dtype)
