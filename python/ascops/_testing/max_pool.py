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
    """The first maximum or the last NaN, and its index. `windows` has cells for each last axis."""

    def winners(cells: Array, axis: int) -> Array:
        taps = x.take(cells, axis)
        nan = np.flip(np.isnan(taps), axis)
        return np.where(nan.any(axis), cells[::-1][nan.argmax(axis)], cells[taps.argmax(axis)])

    plane = x.shape[-len(windows) :]
    indices = np.broadcast_to(np.arange(math.prod(plane)).reshape(plane), x.shape)
    for axis in range(-1, -1 - len(windows), -1):
        inside = [np.array([n for n in cells if 0 <= n < plane[axis]]) for cells in windows[axis]]
        best = np.stack([winners(cells, axis) for cells in inside], axis)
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


def _build_forward(function: Any, axes: int, given: Row) -> Case:
    def reference(x: Array, *others: Any, **named: Any) -> tuple[Array, Array]:
        attrs, counts = given["attrs"], given["shapes"]["output"]
        return forward(x, [_windows(attrs, i, x.shape[i], counts[i]) for i in range(-axes, 0)])

    return rows.case("max pool forward", function, reference, given)


def _build_gradient(function: Any, axes: int, given: Row) -> Case:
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


_ENTRIES = {
    "aclnnAdaptiveMaxPool2d": ("adaptive_max_pool2d", 2),
    "aclnnAdaptiveMaxPool3d": ("adaptive_max_pool3d", 3),
    "aclnnMaxPool2dWithIndices": ("max_pool2d_with_indices", 2),
    "aclnnMaxPool3dWithArgmax": ("max_pool3d_with_indices", 3),
}
BUILDERS = {
    entry + mark: partial(build, getattr(ascops, name + ending), axes)
    for entry, (name, axes) in _ENTRIES.items()
    for mark, ending, build in [
        ("", "", _build_forward),
        ("Backward", "_backward", _build_gradient),
    ]
}


def max_pool(shape: Shape, counts: Shape, dtype: str = "float32", indices: str = "int64") -> Row:
    """The gradient of an adaptive pool."""
    entry = f"aclnnAdaptiveMaxPool{len(counts)}dBackward"
    shapes = {"input": shape, "grad_output": [*shape[:2], *counts]}
    return row(entry, shapes, dtype, output_size=counts, index_dtype=indices)


def windowed_max_pool(
    shape: Shape, kernel: int, stride: int, padding: int, dilation: int = 1, dtype: str = "float32"
) -> Row:
    """The gradient of a pool with square windows."""
    entry = "aclnnMaxPool2dWithIndices" if len(shape) == 4 else "aclnnMaxPool3dWithArgmax"
    pooled = rows.windowed(shape, (kernel - 1) * dilation + 1, stride, padding)
    lists = zip(_WINDOW, ([kernel], [stride], [padding], [dilation]), strict=True)
    attrs = dict(lists) | {"ceil_mode": False, "index_dtype": "int64"}
    return row(f"{entry}Backward", {"input": shape, "grad_output": pooled}, dtype, **attrs)


def forward_of(gradient: Row) -> Row:
    shapes = {"input": gradient["shapes"]["input"], "output": gradient["shapes"]["grad_output"]}
    # Only ours can be told to give int32.
    attrs = {name: value for name, value in gradient["attrs"].items() if value != "int64"}
    entry = gradient["entry"].removesuffix("Backward")
    return gradient | {"entry": entry, "shapes": shapes, "attrs": attrs}


def layers() -> Iterator[Row]:
    for gradient in (
        max_pool((16, 256, 28, 28), [7, 7]),
        max_pool((2, 64, 16, 30, 30), [7] * 3, "float16", "int32"),
        windowed_max_pool((4, 64, 112, 112), 3, 2, 1, dtype="float16"),
        windowed_max_pool((1, 64, 16, 56, 56), 3, 2, 1, dtype="bfloat16"),
    ):
        yield from (forward_of(gradient), gradient)


def small() -> Iterator[Row]:
    for dtype in REAL_FLOATS:
        for shape in (IMAGE, VOLUME):
            for count in (3, 5):  # The first divides the sizes, so A2 reroutes it.
                yield max_pool(shape, [count] * len(shape[2:]), dtype, "int64")
                yield max_pool(shape, [count] * len(shape[2:]), dtype, "int32")
            indices = "int64" if dtype == "float32" else "int32"
            yield forward_of(max_pool(shape, [5] * len(shape[2:]), dtype, indices))
            gradient = windowed_max_pool(shape, 3, 2, 1, dtype=dtype)
            yield from (gradient, forward_of(gradient))
        last = rows.channels_last(max_pool(IMAGE, [5, 5], dtype))
        yield from (last, forward_of(last))
