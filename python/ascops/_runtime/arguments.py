"""Turns Python arguments into plain, hashable values, or raises TypeError."""

from collections.abc import Callable, Iterable
from operator import index
from typing import Any

import numpy as np

from ascops._runtime.spec import Ints

# A NumPy array or a torch tensor. Torch is optional, so its type cannot be named.
Array = Any
Bools = tuple[bool, ...]
Converter = Callable[[Any, str], Any]  # Takes the value, and its name for the error.


def _index(value: Any) -> Any:
    """A tracer's symbolic integer stays symbolic: `index` would fix its value in the graph."""
    return value if type(value).__name__ == "SymInt" else index(value)


def as_int(value: Any, name: str) -> Any:
    try:
        return value if type(value) is int else _index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def as_ints(values: Any, name: str, count: int = 1) -> Ints:
    """A lone integer stands for `count` of itself, as in aten."""
    if type(values) is list or type(values) is tuple:
        for value in values:
            if type(value) is not int:
                break
        else:
            return tuple(values)
    try:
        if (
            type(values) is int
            or not isinstance(values, Iterable)
            or getattr(values, "ndim", 1) == 0
        ):
            return (_index(values),) * count
        if isinstance(values, str | bytes):
            raise TypeError
        return tuple(map(_index, values))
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


def as_bools(values: Any, name: str) -> Bools:
    if type(values) is not list and not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of bools, not {values!r}")
    return tuple([as_bool(value, name) for value in values])


def optional(convert: Converter) -> Converter:
    return lambda value, name: None if value is None else convert(value, name)


# By the annotation of an operator's parameter.
CONVERTERS: dict[Any, Converter] = {
    Any: lambda value, name: value,
    bool: as_bool,
    Bools: as_bools,
    int: as_int,
    int | None: optional(as_int),
    Ints: as_ints,
    Ints | None: optional(as_ints),
    str: as_text,
}
