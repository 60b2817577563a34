"""What the smoke run computes: real layers, then each operator, dtype and route at a small size."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import ascops
from ascops import _smoke_references as references
from ascops._arguments import Array
from ascops._spec import ACL_DTYPES, Ints

_CORE_FLOATS = ("float32", "float16", "bfloat16")
_FLOATS = (*_CORE_FLOATS, "float64")


class Case(NamedTuple):
    operator: str
    shape: Ints  # Of the forward pass's input.
    note: str
    arrays: tuple[Array, ...]
    run: Callable[..., Any]  # Takes the arrays, and `out`.
    reference: Callable[..., Any]  # Takes the arrays.
    unread: int | None = None  # The array of which only the shape is used.


def _random(shape: Ints, dtype: str) -> Array:
    generator = np.random.default_rng(shape)
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return generator.integers(limits.min, limits.max, shape, np.dtype(dtype), endpoint=True)
    values: Array = generator.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * generator.standard_normal(shape)
    return values.astype(dtype)


def _channels_last(case: Case) -> Case:
    arrays = tuple(np.moveaxis(np.moveaxis(a, 1, -1).copy(), -1, 1) for a in case.arrays)
    return case._replace(arrays=arrays, note=f"{case.note}, channels-last")


def _backward(
    operator: str,
    shape: Ints,
    counts: Ints,
    dtype: str,
    note: str,
    attributes: tuple[Any, ...],
    reference: Callable[[Array], Array],
) -> Case:
    return Case(
        operator,
        shape,
        note,
        (_random((*shape[:2], *counts), dtype), np.zeros(shape, dtype)),
        lambda grad, x, **out: getattr(ascops, operator)(grad, x, *attributes, **out),
        lambda grad, x: reference(grad),
        unread=1,
    )


def _window_counts(shape: Ints, kernel: int, stride: int, padding: int) -> Ints:
    return tuple((size + 2 * padding - kernel) // stride + 1 for size in shape[2:])


def _mean(shape: Ints, dtype: str, axes: Ints, to: str | None = None) -> Case:
    note = f"axes {list(axes)}" + (f", to {to}" if to else "")
    run = partial(ascops.mean, dim=axes, dtype=to)
    reference = partial(references.mean, axes=axes, keep=False)
    return Case("mean", shape, note, (_random(shape, dtype),), run, reference)


def _reduce_mean(shape: Ints, dtype: str, axes: Ints) -> Case:
    run = partial(ascops.reduce_mean, axes=axes, keep_dims=True)
    reference = partial(references.mean, axes=axes, keep=True)
    return Case(
        "reduce_mean", shape, f"axes {list(axes)}", (_random(shape, dtype),), run, reference
    )


def _global_pool(shape: Ints, dtype: str) -> Case:
    reference = partial(references.mean, axes=tuple(range(2, len(shape))), keep=True)
    arrays = (_random(shape, dtype),)
    return Case(
        "global_average_pool", shape, "planes", arrays, ascops.global_average_pool, reference
    )


def _pad(mode: str, shape: Ints, dtype: str, front: int, back: int) -> Case:
    sizes = shape[2:]
    pads, reflects = [(front, back)] * len(sizes), mode == "reflection"
    return _backward(
        f"{mode}_pad{len(sizes)}d_backward",
        shape,
        tuple(size + front + back for size in sizes),
        dtype,
        f"pads {front} and {back}",
        ((front, back) * len(sizes),),
        lambda grad: references.pad_grad(grad, sizes, pads, reflects),
    )


def _avg_pool(shape: Ints, dtype: str, kernel: int, stride: int, padding: int) -> Case:
    sizes = shape[2:]
    fronts = (padding,) * len(sizes)
    return _backward(
        f"avg_pool{len(sizes)}d_backward",
        shape,
        _window_counts(shape, kernel, stride, padding),
        dtype,
        f"k{kernel} s{stride} p{padding}",
        (kernel, stride, padding),
        lambda grad: references.avg_pool_grad(grad, sizes, kernel, stride, fronts, True),
    )


def _same_pool(operator: str, shape: Ints, dtype: str, kernel: int, stride: int) -> Case:
    sizes = shape[1:3]
    counts = [-(-size // stride) for size in sizes]
    fronts = tuple(max(kernel - (size - 1) % stride - 1, 0) // 2 for size in sizes)

    def run(grad: Array, **out: Array) -> Array:
        function = getattr(ascops, operator)
        return function(shape, grad, kernel, stride, "SAME", data_format="NHWC", **out)

    def reference(grad: Array) -> Array:
        planes = np.moveaxis(grad, 3, 1)
        spread = references.avg_pool_grad(planes, sizes, kernel, stride, fronts, False)
        return np.moveaxis(spread, 1, 3)

    arrays = (_random((shape[0], *counts, shape[3]), dtype),)
    return Case(operator, shape, f"k{kernel} s{stride} SAME, NHWC", arrays, run, reference)


def _max_pool(
    operator: str,
    shape: Ints,
    dtype: str,
    note: str,
    windows: list[tuple[Array, Array]],
    index_dtype: str,
    *attributes: Any,
) -> Case:
    """`windows` holds each axis's starts and ends. Every index is a random cell of its window."""
    pooled = (*shape[:2], *(len(starts) for starts, _ in windows))
    generator, indices = np.random.default_rng(shape), np.zeros(pooled, np.int64)
    for axis, (starts, ends) in enumerate(windows, 2):
        along = (-1, *[1] * (len(shape) - 1 - axis))
        cells = generator.integers(starts.reshape(along), ends.reshape(along), pooled)
        indices = indices * shape[axis] + cells
    return Case(
        operator,
        shape,
        f"{note}, {index_dtype}",
        (_random(pooled, dtype), np.zeros(shape, dtype), indices.astype(index_dtype)),
        lambda grad, x, at, **out: getattr(ascops, operator)(grad, x, *attributes, at, **out),
        lambda grad, x, at: references.max_pool_grad(grad, shape, at),
        unread=1,
    )


def _adaptive_max_pool(shape: Ints, dtype: str, count: int, index_dtype: str) -> Case:
    steps = np.arange(count)
    windows = [(steps * size // count, -(-(steps + 1) * size // count)) for size in shape[2:]]
    operator = f"adaptive_max_pool{len(windows)}d_backward"
    return _max_pool(operator, shape, dtype, f"to {count}", windows, index_dtype)


def _argmax_pool(shape: Ints, dtype: str, kernel: int, stride: int, padding: int) -> Case:
    windows = []
    for size, count in zip(shape[2:], _window_counts(shape, kernel, stride, padding), strict=True):
        starts = np.arange(count) * stride - padding
        windows.append((starts.clip(0, size), (starts + kernel).clip(0, size)))
    operator, note = "max_pool3d_with_indices_backward", f"k{kernel} s{stride} p{padding}"
    attributes = (kernel, stride, padding, 1, False)
    return _max_pool(operator, shape, dtype, note, windows, "int32", *attributes)


def _convolution(
    shape: Ints, dtype: str, filters: int, kernel: int, stride: int, padding: int, groups: int = 1
) -> Case:
    arrays = (
        _random((shape[0], filters, *_window_counts(shape, kernel, stride, padding)), dtype),
        _random(shape, dtype),
        _random((filters, shape[1] // groups, *[kernel] * len(shape[2:])), dtype),
    )
    attributes = (None, stride, padding, 1, False, 0, groups, (True, True, True))
    return Case(
        "convolution_backward",
        shape,
        f"to {filters}, k{kernel} s{stride} p{padding} g{groups}",
        arrays,
        lambda grad, x, w, **out: ascops.convolution_backward(grad, x, w, *attributes, **out),
        partial(references.convolution_grads, stride=stride, padding=padding, groups=groups),
    )


def _conv_input(
    shape: Ints, dtype: str, filters: int, kernel: int, stride: int, padding: int
) -> Case:
    whole = _convolution(shape, dtype, filters, kernel, stride, padding)
    return whole._replace(
        operator="conv2d_input",
        arrays=whole.arrays[::2],
        run=lambda grad, w, **out: ascops.conv2d_input(shape, w, grad, stride, padding, **out),
        reference=lambda grad, w: whole.reference(grad, np.zeros(shape), w)[0],
    )


def layers() -> Iterator[Case]:
    yield _mean((8, 512, 768), "bfloat16", (2,))
    yield _mean((16, 64, 56, 56), "float16", (0, 2, 3), to="float32")
    yield _reduce_mean((32, 197, 768), "float32", (1,))
    yield _global_pool((32, 2048, 7, 7), "float32")
    for mode in ("replication", "reflection"):
        yield _pad(mode, (8, 256, 1024), "float32", 3, 3)
        yield _pad(mode, (2, 256, 64, 64), "float16", 1, 1)
        yield _pad(mode, (1, 32, 16, 64, 64), "bfloat16", 1, 1)
    yield _avg_pool((8, 128, 56, 56), "float32", 2, 2, 0)
    yield _channels_last(_avg_pool((8, 288, 35, 35), "float16", 3, 1, 1))
    yield _avg_pool((2, 64, 16, 28, 28), "bfloat16", 2, 2, 0)
    yield _same_pool("avg_pool_grad", (8, 35, 35, 288), "float32", 3, 1)
    yield _same_pool("avg_pool_v2_grad", (8, 56, 56, 128), "float16", 3, 2)
    yield _adaptive_max_pool((16, 256, 28, 28), "float32", 7, "int64")
    yield _adaptive_max_pool((2, 64, 16, 30, 30), "float16", 7, "int32")
    yield _argmax_pool((1, 64, 16, 56, 56), "bfloat16", 3, 2, 1)
    yield _convolution((4, 64, 56, 56), "float32", 64, 3, 1, 1)
    yield _convolution((4, 144, 56, 56), "bfloat16", 144, 3, 2, 1, groups=144)
    yield _conv_input((4, 3, 224, 224), "float16", 768, 16, 16, 0)


def small() -> Iterator[Case]:
    image, volume = (2, 5, 12, 18), (2, 3, 6, 9, 12)
    for dtype in ACL_DTYPES:
        if dtype != "bool":
            yield _mean(image, dtype, (1, 3))
            yield _reduce_mean(image, dtype, (0,))
    for dtype, to in (("bfloat16", "float32"), ("float32", "float64")):
        yield _mean(image, dtype, (2,), to)
    for dtype in (*_FLOATS, "complex64", "complex128"):
        for mode in ("replication", "reflection"):
            for shape in (image[:3], image, volume):
                yield _pad(mode, shape, dtype, 2, 3)
            yield _channels_last(_pad(mode, image, dtype, -1, 9))
    for dtype in _FLOATS:
        yield _mean((2, 100_003), dtype, (0, 1))  # Split across cores, in two launches.
        yield _global_pool(image, dtype)
        for shape in (image, volume):
            yield _avg_pool(shape, dtype, 3, 2, 1)
            yield _channels_last(_avg_pool(shape, dtype, 2, 2, 0))
            for index_dtype in ("int32", "int64"):
                yield _adaptive_max_pool(shape, dtype, 3, index_dtype)  # Divisible: A2 reroutes it.
                yield _adaptive_max_pool(shape, dtype, 5, index_dtype)
        yield _channels_last(_adaptive_max_pool(image, dtype, 5, "int64"))
        yield _avg_pool(image, dtype, 5, 1000, 2)  # The stride is clamped.
        yield _same_pool("avg_pool_grad", (2, 9, 12, 5), dtype, 3, 2)
        yield _same_pool("avg_pool_v2_grad", (2, 9, 12, 5), dtype, 4, 1)
        yield _argmax_pool(volume, dtype, 3, 2, 1)
    for dtype in _CORE_FLOATS:
        for shape in (image[:3], image, volume):
            yield _convolution(shape, dtype, 20, 3, 2, 1)
        yield _channels_last(_convolution(image, dtype, 20, 3, 1, 1))
        yield _convolution((2, 6, 12, 18), dtype, 4, 3, 1, 0, groups=2)
        yield _convolution(image, dtype, 5, 3, 1, 1, groups=5)  # Depthwise.
        yield _convolution(image, dtype, 20, 1, 2, 0)
        yield _conv_input(image, dtype, 20, 3, 3, 0)
        yield _conv_input(image, dtype, 20, 3, 1000, 1)  # The stride is clamped.
