"""Cases and references for means."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import ascops
from ascops._ops.common import REAL_FLOATS
from ascops._runtime.arguments import Array
from ascops._runtime.spec import ACL_DTYPES
from ascops._testing.accuracy import widened
from ascops._testing.rows import IMAGE, Case, Row, Shape, case, draw, row


def reference(x: Array, dims: Any, keep: bool, noop: bool = False, dtype: Any = None) -> Array:
    axes = tuple(dims or range(0 if noop else x.ndim))
    x, count = widened(x.astype(dtype or x.dtype)), math.prod(x.shape[axis] for axis in axes)
    if x.dtype.kind not in "iu":
        return x.sum(axes, keepdims=keep) / count
    totals = x.astype(object).sum(axes, keepdims=keep)
    return np.sign(totals) * (abs(totals) // count)


def _mean(given: Row) -> Case:
    attrs, x = given["attrs"], draw(given, "input")
    cast = {"dtype": attrs["out_dtype"]} if attrs.get("out_dtype") else {}
    return Case("mean", ascops.mean, (x, attrs["dims"], attrs["keepdim"]), cast, reference)


def _reduce_mean(given: Row) -> Case:
    axes = {"axes": given["attrs"]["dims"], "keep_dims": given["attrs"]["keepdim"]}
    return case("mean", ascops.reduce_mean, reference, given, x=draw(given, "input"), **axes)


def _global_pool(given: Row) -> Case:
    x = draw(given, "input")
    of_planes = partial(reference, dims=range(2, x.ndim), keep=True)
    return Case("mean", ascops.global_average_pool, (x,), {}, of_planes)


BUILDERS = {
    "aclnnMean": _mean,
    "aclnnMeanV2": _reduce_mean,
    "ReduceMean": _reduce_mean,
    "aclnnGlobalAveragePool": _global_pool,
}


def mean(shape: Shape, dims: Shape, dtype: str = "float32", **attrs: Any) -> Row:
    return row("aclnnMean", {"input": shape}, dtype, dims=dims, keepdim=False, **attrs)


def layers() -> Iterator[Row]:
    yield mean((8, 512, 768), [2], "bfloat16")
    yield mean((16, 64, 56, 56), [0, 2, 3], "float16", out_dtype="float32")
    yield row("aclnnMeanV2", {"input": (32, 197, 768)}, dims=[1], keepdim=True)
    yield row("aclnnGlobalAveragePool", {"input": (32, 2048, 7, 7)})


def small() -> Iterator[Row]:
    for dtype in ACL_DTYPES:
        if dtype != "bool":
            yield mean(IMAGE, [1, 3], dtype)
            yield row("aclnnMeanV2", {"input": IMAGE}, dtype, dims=[0], keepdim=True)
    yield mean(IMAGE, [2], "bfloat16", out_dtype="float32")
    yield mean(IMAGE, [2], "float32", out_dtype="float64")
    for dtype in REAL_FLOATS:
        yield mean((2, 100_003), [0, 1], dtype)  # Split across cores, in two launches.
        yield row("aclnnGlobalAveragePool", {"input": IMAGE}, dtype)
