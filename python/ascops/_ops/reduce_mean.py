"""Means."""

from typing import Any

from ascops._arguments import Array, IntsLike, as_bool, as_ints
from ascops._call import Request, call
from ascops._library import Chip
from ascops._spec import Ints, Spec, dtype_name


def _reduced(x: Spec, axes: Ints, keep: bool, dtype: str) -> Spec:
    """Axes that are out of range are left for the C entry to refuse."""
    rank = len(x.shape)
    gone = {axis + rank if axis < 0 else axis for axis in axes}
    shape = tuple(1 if i in gone else n for i, n in enumerate(x.shape) if keep or i not in gone)
    return Spec.dense(shape, dtype)


def _all_axes(x: Spec) -> Ints:
    return tuple(range(len(x.shape)))


def _plan_mean(chip: Chip, x: Spec, dim: Ints, keepdim: bool, dtype: Any) -> Request:
    name = x.dtype if dtype is None else dtype_name(dtype, "dtype")
    result = _reduced(x, dim or _all_axes(x), keepdim, name)
    return Request("aclnnMean", (dim, keepdim, name), (result,))


def _plan_reduce_mean(chip: Chip, x: Spec, axes: Ints, keep_dims: bool, noop: bool) -> Request:
    result = _reduced(x, axes if axes or noop else _all_axes(x), keep_dims, x.dtype)
    return Request("aclnnMeanV2", (axes, keep_dims, noop), (result,))


def _plan_global_average_pool(chip: Chip, x: Spec) -> Request:
    result = _reduced(x, _all_axes(x)[2:], True, x.dtype)
    if len(x.shape) == 3 and "float" in x.dtype:  # ONNX has a 1-D form, which the C entry lacks.
        return Request("aclnnMeanV2", ((2,), True, False), (result,))
    return Request("aclnnGlobalAveragePool", (), (result,))


def mean(
    x: Array,
    dim: IntsLike | None = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """The mean over `dim`; None or [] is every axis. `x` is converted to `dtype` first.

    An integer mean is exact, and truncated toward zero.
    """
    attributes = (
        () if dim is None else as_ints(dim, "dim"),
        as_bool(keepdim, "keepdim"),
        dtype,
    )
    return call(_plan_mean, (x,), attributes, None if out is None else (out,))


def reduce_mean(
    x: Array,
    axes: IntsLike | None = None,
    keep_dims: bool = False,
    noop_with_empty_axes: bool = True,
    *,
    out: Array | None = None,
) -> Array:
    """The graph operator ReduceMean. None is every axis; for [], the flag chooses a copy."""
    attributes = (
        () if axes is None else as_ints(axes, "axes"),
        as_bool(keep_dims, "keep_dims"),
        as_bool(noop_with_empty_axes, "noop_with_empty_axes") and axes is not None,
    )
    return call(_plan_reduce_mean, (x,), attributes, None if out is None else (out,))


def global_average_pool(x: Array, *, out: Array | None = None) -> Array:
    """The mean over every axis after batch and channel, which stay with size 1."""
    return call(_plan_global_average_pool, (x,), (), None if out is None else (out,))
