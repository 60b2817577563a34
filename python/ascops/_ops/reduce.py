"""Means."""

import math
from collections.abc import Sequence
from typing import Any

from ascops._ops.common import ALL_FLOATS, SHORT_FLOATS, named
from ascops._runtime.api import operator
from ascops._runtime.arguments import Array
from ascops._runtime.library import declare
from ascops._runtime.record import Output, Request
from ascops._runtime.spec import ACL_DTYPES, Ints, Spec, dtype_name

__all__ = ["global_average_pool", "mean", "reduce_mean"]

declare("aclnnMean", "self:in dim:ints keepDim:bool dtype:dtype out:out")
declare("aclnnMeanV2", "self:in dim:ints keepDim:bool noopWithEmptyAxes:bool out:out")
declare("aclnnGlobalAveragePool", "self:in out:out")


def _spread(x: Any, dim: Sequence[int] | None, grad: Array) -> dict[str, Array]:
    rank = len(x.shape)
    axes = {axis % max(rank, 1) for axis in dim or range(rank)}
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    share = grad.reshape(kept) / math.prod(n for axis, n in enumerate(x.shape) if axis in axes)
    share = share.real if share.is_complex() and not x.dtype.is_complex else share
    return {"x": share.to(x.dtype).expand(x.shape)}


def _obstacle(x: Array, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> str | None:
    source, result = named(x.dtype), named(dtype or x.dtype)
    if result not in ALL_FLOATS or source not in ACL_DTYPES:
        return f"dtype torch.{source if result in ALL_FLOATS else result}"
    if result in SHORT_FLOATS and source not in (result, "bool", "int8", "uint8"):
        return "a narrowing dtype"  # We round each element; PyTorch's CPU kernel, only the mean.
    if x.dtype.is_complex and not (dtype or x.dtype).is_complex:
        return "complex to real"  # Of which PyTorch warns.
    return None


@operator(derivative=lambda call, grad: _spread(call.x, call.dim, grad), obstacle=_obstacle)
def mean(x: Spec, dim: Ints | None = None, keepdim: bool = False, *, dtype: Any = None) -> Request:
    """The mean over `dim`; None or [] is every axis. `x` is converted to `dtype` first.

    An integer mean is exact, and truncated toward zero.
    """
    name = x.dtype if dtype is None else dtype_name(dtype, "dtype")
    return Request("aclnnMean", (x, dim or (), keepdim, name), (Output(name),))


def _reduce_mean_derivative(call: Any, grad: Array) -> dict[str, Array]:
    copies = call.noop_with_empty_axes and call.axes == ()
    return {"x": grad} if copies else _spread(call.x, call.axes, grad)


@operator(derivative=_reduce_mean_derivative)
def reduce_mean(
    x: Spec, axes: Ints | None = None, keep_dims: bool = False, noop_with_empty_axes: bool = True
) -> Request:
    """The graph operator ReduceMean. None is every axis; for [], the flag chooses a copy."""
    arguments = (x, axes or (), keep_dims, noop_with_empty_axes and axes is not None)
    return Request("aclnnMeanV2", arguments, (Output(x.dtype),))


@operator(derivative=lambda call, grad: _spread(call.x, range(2, len(call.x.shape)), grad))
def global_average_pool(x: Spec) -> Request:
    """The mean over every axis after batch and channel, which stay with size 1."""
    if len(x.shape) == 3 and "float" in x.dtype:  # ONNX has a 1-D form, which the C entry lacks.
        return Request("aclnnMeanV2", (x, (2,), True, False), (Output(x.dtype),))
    return Request("aclnnGlobalAveragePool", (x,), (Output(x.dtype),))
