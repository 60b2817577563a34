"""Plain NumPy references for the smoke run, and the accuracy rule that results must meet."""

import math
from collections.abc import Callable, Sequence

import ml_dtypes
import numpy as np

from ascops._arguments import Array
from ascops._spec import Ints


def _spread(grad: Array, matrices: Sequence[Array]) -> Array:
    """Applies one (outputs, inputs) matrix to each of the last axes."""
    for matrix in matrices:  # Each step moves its axis to the end, so the order comes back.
        grad = np.tensordot(grad, matrix, axes=(grad.ndim - len(matrices), 0))
    return grad


def mean(x: Array, axes: Ints, keep: bool) -> Array:
    if x.dtype.kind not in "iu":
        return np.asarray(x.mean(axes, keepdims=keep))
    totals = x.astype(object).sum(axes, keepdims=keep)
    return np.sign(totals) * (abs(totals) // math.prod(x.shape[axis] for axis in axes))


def pad_grad(grad: Array, sizes: Ints, pads: Sequence[Ints], reflects: bool) -> Array:
    matrices = []
    for size, (front, back) in zip(sizes, pads, strict=True):
        place, last = np.arange(-front, size + back), size - 1
        source = last - abs(last - abs(place)) if reflects else place.clip(0, last)
        matrices.append(np.eye(size)[source])
    return _spread(grad, matrices)


def avg_pool_grad(
    grad: Array, sizes: Ints, kernel: int, stride: int, fronts: Ints, counts_padding: bool
) -> Array:
    matrices = []
    for size, count, front in zip(sizes, grad.shape[-len(sizes) :], fronts, strict=True):
        offsets = np.arange(size) - (np.arange(count)[:, None] * stride - front)
        covers = (offsets >= 0) & (offsets < kernel)
        matrices.append(covers / (kernel if counts_padding else covers.sum(1, keepdims=True)))
    return _spread(grad, matrices)


def max_pool_grad(grad: Array, shape: Ints, indices: Array) -> Array:
    planes, plane = math.prod(shape[:2]), math.prod(shape[2:])
    cells = indices.reshape(planes, -1) + np.arange(planes)[:, None] * plane
    return np.bincount(cells.ravel(), grad.ravel(), planes * plane).reshape(shape)


def convolution_grads(
    grad: Array, x: Array, weight: Array, stride: int, padding: int, groups: int
) -> tuple[Array, Array, Array]:
    batch, counts = len(x), grad.shape[2:]
    padded = np.pad(x, [(0, 0), (0, 0), *[(padding, padding)] * len(counts)])
    dx, dw = np.zeros(padded.shape), np.zeros(weight.shape)
    rows = grad.reshape(batch, groups, len(weight) // groups, -1)
    for tap in np.ndindex(weight.shape[2:]):
        steps = (slice(t, t + n * stride, stride) for t, n in zip(tap, counts, strict=True))
        seen = (slice(None), slice(None), *steps)
        filters = weight[(..., *tap)].reshape(groups, -1, weight.shape[1])
        dx[seen] += (np.ascontiguousarray(filters.mT) @ rows).reshape(batch, -1, *counts)
        columns = padded[seen].reshape(batch, groups, weight.shape[1], -1)
        dw[(..., *tap)] = (rows @ columns.mT).sum(0).reshape(weight.shape[:2])
    inside = (slice(None), slice(None), *(slice(padding, padding + size) for size in x.shape[2:]))
    return dx[inside], dw, grad.sum((0, *range(2, grad.ndim)))


def widened(array: Array) -> Array:
    if array.dtype.kind in "iu":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, order="C")


def _magnitudes(array: Array) -> Array:
    if array.dtype.kind in "iu":
        return array
    return abs(array.real) + 1j * abs(array.imag) if array.dtype.kind == "c" else abs(array)


def _error_share(got: Array, expected: Array, mass: Array) -> float:
    if got.shape != expected.shape:
        return math.inf
    if got.dtype.kind in "iu":
        return 0.0 if got.tolist() == expected.tolist() else math.inf
    if got.dtype.kind == "c":
        parts = (np.real, np.imag)
        return max(_error_share(part(got), part(expected), part(mass)) for part in parts)
    info = ml_dtypes.finfo(got.dtype)  # type: ignore[no-untyped-call]
    tiny = float(info.smallest_subnormal if got.dtype == np.float16 else info.tiny)
    summing = 2.0**-45 if got.dtype == np.float64 else 2.0**-16
    bound = float(info.eps) * abs(expected) + summing * mass + tiny
    worst = float(np.max(abs(widened(got) - expected) / bound, initial=0))
    return math.inf if math.isnan(worst) else worst


def error_share(
    results: Sequence[Array], reference: Callable[..., Array], arrays: Sequence[Array]
) -> float:
    """The worst error as a share of eps |ref| + 2^-16 mass + tiny. Up to 1 is right."""
    wide = list(map(widened, arrays))
    expected, mass = reference(*wide), reference(*map(_magnitudes, wide))
    if not isinstance(expected, tuple):
        expected, mass = (expected,), (mass,)
    return max(_error_share(*each) for each in zip(results, expected, mass, strict=True))
