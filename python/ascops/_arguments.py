"""Turns Python arguments into plain, hashable values, or raises TypeError."""

from collections.abc import Iterable
from operator import index
from typing import Any, SupportsIndex

import numpy as np

from ascops._spec import Ints

# A NumPy array or a torch tensor. Torch is optional, so its type cannot be named.
Array = Any
IntsLike = SupportsIndex | Iterable[SupportsIndex]


def as_int(value: Any, name: str) -> int:
    try:
        return index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def as_ints(values: Any, name: str, count: int = 1) -> Ints:
    """A lone integer stands for `count` of itself, as in aten."""
    try:
        if type(values) is list or type(values) is tuple:
            return tuple(map(index, values))
        if isinstance(values, Iterable) and getattr(values, "ndim", 1) != 0:
            if isinstance(values, str | bytes):
                raise TypeError
            return tuple(map(index, values))
        return (index(values),) * count
    except TypeError:
        raise TypeError(f"{name} must be an integer or a list of them, not {values!r}") from None


def as_bool(value: Any, name: str) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_ | int | np.integer) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} must be a bool, not {value!r}")


def as_text(value: Any, name: str) -> str:
    if isinstance(value, bytes):  # As TensorFlow gives its attributes.
        return value.decode(errors="replace")
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    return str(value)


def as_bools(values: Any, name: str) -> tuple[bool, ...]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of bools, not {values!r}")
    return tuple([as_bool(value, name) for value in values])
