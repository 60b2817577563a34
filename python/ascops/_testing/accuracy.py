"""The accuracy rule: |got - ref| <= eps |ref| + 2^-16 mass + tiny, and non-finite only like ref."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ascops._runtime.arguments import Array


def widened(array: Array) -> Array:
    if array.dtype.kind in "iub":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, order="C")


def magnitudes(array: Array) -> Array:
    """Absolute values, with real and imaginary parts kept apart."""
    if array.dtype.kind != "c":
        return np.asarray(abs(array))
    return np.stack([abs(array.real), abs(array.imag)], -1).view(array.dtype)[..., 0]


def error_shares(got: Array, expected: Array, mass: Array) -> Array:
    """Each element's error as a share of what the rule allows. Up to 1 is right."""
    got, expected, mass = map(np.asarray, (got, expected, mass))
    if got.shape != expected.shape:
        return np.array(math.inf)
    if got.dtype.kind in "iu":
        return np.where(got.astype(object) == expected, 0, math.inf)
    if got.dtype.kind == "c":
        return np.maximum(*(error_shares(f(got), f(expected), f(mass)) for f in (np.real, np.imag)))
    info = ml_dtypes.finfo(got.dtype)  # type: ignore[no-untyped-call]
    tiny = float(info.smallest_subnormal if got.dtype == np.float16 else info.tiny)
    summing = 2.0**-45 if got.dtype == np.float64 else 2.0**-16
    with np.errstate(all="ignore"):
        wide, bound = widened(got), float(info.eps) * abs(expected) + summing * abs(mass) + tiny
        same = (wide == widened(expected.astype(got.dtype))) | (np.isnan(wide) & np.isnan(expected))
        # A result within the bound of the largest finite value may round either way.
        at_limit = np.isinf(wide) & (np.sign(wide) * expected + bound > float(info.max))
        shares = abs(wide - expected) / bound
        fine = (same & ~(shares <= 1)) | (at_limit & np.isfinite(expected))
    return np.where(fine, 0, np.where(np.isnan(shares), math.inf, shares))


def as_tuple(results: Any) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def error_share(results: Any, reference: Callable[..., Any], arrays: Sequence[Array]) -> float:
    """The worst share, where `reference(*arrays)` gives the results. Both may hold None."""
    wide, worst = list(map(widened, arrays)), 0.0
    with np.errstate(all="ignore"):
        expected, masses = (as_tuple(reference(*xs)) for xs in (wide, map(magnitudes, wide)))
    for got, *rest in zip(as_tuple(results), expected, masses, strict=True):
        if (got is None) != (rest[0] is None):
            return math.inf
        worst = worst if got is None else max(worst, error_shares(got, *rest).max(initial=0))
    return float(worst)
