"""Cases and references for max pooling."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import ascops
from ascops._ops.common import REAL_FLOATS, per_axis
from ascops._runtime.arguments import Array
from ascops._testing import rows
from ascops._testing.rows import IMAGE, VOLUME, Case, Row, Shape, draw, row

_WINDOW = ("kernel_size", "stride", "padding", "dilation")


def forward(x: Array, windows: list[list[range]]) -> tuple[Array, Array]:
    """The first maximum and its index. `windows` has each window's cells, for each last axis."""
    plane = x.shape[-len(windows) :]
    indices = np.broadcast_to(np.arange(math.prod(plane)).reshape(plane), x.shape)
    for axis in range(-1, -1 - len(windows), -1):
        inside = [np.array([n for n in cells if 0 <= n < plane[axis]]) for cells in windows[axis]]
        best = np.stack([cells[x.take(cells, axis).argmax(axis)] for cells in inside], axis)
        x, indices = (np.take_along_axis(each, best, axis) for each in (x, indices))
    return x, indices


def scatter(axes: int, grad: Array, shape: Shape, indices: Array) -> Array:
    planes, plane = math.prod(shape[:-axes]), math.prod(shape[-axes:])
    cells = indices + np.arange(planes).reshape(*shape[:-axes], *[1] * axes) * plane
    return np.bincount(cells.ravel(), grad.ravel(), planes * plane).reshape(shape)


def _windows(attrs: dict[str, Any], axis: int, size: int, count: int) -> list[range]:
    if "output_size" in attrs:
        return [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
    lists = (attrs[name] or attrs["kernel_size"] for name in _WINDOW)
    kernel, step, front, gap = (per_axis(each, 3)[axis] for each in lists)
    return [range(i * step - front, i * step - front + kernel * gap, gap) for i in range(count)]


def _build(function: Any, axes: int, given: Row) -> Case:
    attrs, x, counts = given["attrs"], draw(given, "input"), given["shapes"]["grad_output"]
    windows = [_windows(attrs, axis, x.shape[axis], counts[axis]) for axis in range(-axes, 0)]
    maxima, indices = forward(np.ascontiguousarray(x, np.float32), windows)
    # PyTorch's 3-D gradient, beside which ours is timed, misreads strided indices.
    layout = given.get("memory_format") if axes == 2 else None
    indices = rows.arranged(indices.astype(attrs["index_dtype"], "C"), layout)
    known = {"input": x, "indices": indices}
    if given.get("values", {}).get("grad_output") == ["forward_output"]:
        known["grad_output"] = maxima.astype(x.dtype)

    def reference(grad: Array, input: Array, *others: Any) -> Array:
        return scatter(axes, grad, input.shape, others[-1])

    return rows.case("max pool", function, reference, given, "input", **known)


BUILDERS = {
    "aclnnAdaptiveMaxPool2dBackward": partial(_build, ascops.adaptive_max_pool2d_backward, 2),
    "aclnnAdaptiveMaxPool3dBackward": partial(_build, ascops.adaptive_max_pool3d_backward, 3),
    "aclnnMaxPool3dWithArgmaxBackward": partial(_build, ascops.max_pool3d_with_indices_backward, 3),
}


def max_pool(shape: Shape, counts: Shape, dtype: str = "float32", indices: str = "int64") -> Row:
    entry = f"aclnnAdaptiveMaxPool{len(counts)}dBackward"
    shapes = {"input": shape, "grad_output": [*shape[:2], *counts]}
    return row(entry, shapes, dtype, output_size=counts, index_dtype=indices)


def _argmax_pool(shape: Shape, dtype: str) -> Row:
    shapes = {"input": shape, "grad_output": rows.windowed(shape, 3, 2, 1)}
    attrs = {"kernel_size": [3], "stride": [2], "padding": [1], "dilation": [1], "ceil_mode": False}
    return row("aclnnMaxPool3dWithArgmaxBackward", shapes, dtype, **attrs, index_dtype="int32")


def layers() -> Iterator[Row]:
    yield max_pool((16, 256, 28, 28), [7, 7])
    yield max_pool((2, 64, 16, 30, 30), [7] * 3, "float16", "int32")
    yield _argmax_pool((1, 64, 16, 56, 56), "bfloat16")


def small() -> Iterator[Row]:
    for dtype in REAL_FLOATS:
        for shape in (IMAGE, VOLUME):
            for count in (3, 5):  # The first divides the sizes, so A2 reroutes it.
                yield max_pool(shape, [count] * len(shape[2:]), dtype, "int64")
                yield max_pool(shape, [count] * len(shape[2:]), dtype, "int32")
        yield rows.channels_last(max_pool(IMAGE, [5, 5], dtype))
        yield _argmax_pool(VOLUME, dtype)
