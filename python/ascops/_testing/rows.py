"""A row describes a call as data, and a case is that call with its arrays.

A row has `entry`, `dtype`, `shapes` and `attrs`, and may have `id`, `memory_format`, `values` and
`seed`. Its shapes and attributes have the names of the function's parameters.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascops._runtime.arguments import Array
from ascops._testing.accuracy import as_tuple, error_share

Row = dict[str, Any]
Shape = Sequence[int]
IMAGE, VOLUME = (2, 5, 12, 18), (2, 3, 6, 9, 12)  # For the small cases.


class Case(NamedTuple):
    family: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    reference: Callable[..., Any]  # Takes the same arguments, with float64 NumPy arrays.
    unread: Sequence[int] = ()  # The arguments of which only the shape is used.

    @property
    def arrays(self) -> list[Array]:
        return [each for each in self.args if isinstance(each, np.ndarray)]

    def holding(self, arrays: Sequence[Array]) -> "Case":
        """The same call on other arrays, such as copies on a device."""
        new = iter(arrays)
        args = (next(new) if isinstance(each, np.ndarray) else each for each in self.args)
        return self._replace(args=tuple(args))

    def run(self, **out: Any) -> Any:
        return self.function(*self.args, **self.kwargs, **out)

    def error_share(self, results: Any) -> float:
        def reference(*arrays: Array) -> Any:
            return self.reference(*self.holding(arrays).args, **self.kwargs)

        return error_share(results, reference, self.arrays)

    def compulsory_bytes(self, results: Any) -> int:
        read = [each for i, each in enumerate(self.args) if i not in self.unread]
        return sum(getattr(each, "nbytes", 0) for each in (*read, *as_tuple(results)))


def row(entry: str, shapes: dict[str, Any], dtype: str = "float32", **attrs: Any) -> Row:
    return {"entry": entry, "dtype": dtype, "shapes": shapes, "attrs": attrs}


def channels_last(given: Row) -> Row:
    return given | {"memory_format": "channels_last"}


def arranged(array: Array, layout: str | None) -> Array:
    if layout == "channels_last" and array.ndim > 2:
        return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)
    if layout == "sliced":  # A crop of a slightly larger array.
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(1, 2)])[..., 1:-2]
    return array


def draw(given: Row, name: str) -> Array:
    shape, dtype = given["shapes"][name], np.dtype(str(given["dtype"]))
    kind, *numbers = given.get("values", {}).get(name, ["unspecified"])
    generator = np.random.default_rng([len(name), given.get("seed", 0)])
    values: Array
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = generator.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    elif kind in ("const", "uniform"):
        low, high = float(numbers[0]), float(numbers[-1])
        values = np.full(shape, low) if kind == "const" else generator.uniform(low, high, shape)
    else:
        mean, deviation = numbers[::3] if kind == "normal" else (0, 1)
        values = generator.normal(mean, deviation, shape)
        values = values + 1j * generator.standard_normal(shape) if dtype.kind == "c" else values
    with np.errstate(over="ignore"):
        return arranged(np.asarray(values).astype(dtype), given.get("memory_format"))


def case(family: str, function: Any, check: Any, given: Row, *unread: str, **known: Any) -> Case:
    """Takes each argument from `known`, the row or its default. `check` is the reference."""
    args, kwargs, values = [], dict[str, Any](), given["attrs"] | known
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            kwargs |= {name: values[name]} if name in values else {}
        elif name in given["shapes"] and name not in known:
            args.append(draw(given, name))
        else:
            args.append(values.get(name, parameter.default))
    skipped = [list(parameters).index(name) for name in unread]
    return Case(family, function, tuple(args), kwargs, check, skipped)


def window_count(size: int, span: int, stride: int, front: int, back: int, ceil: bool) -> int:
    count = (size + front + back - span + (stride - 1) * ceil) // stride + 1
    return count - (ceil and (count - 1) * stride >= size + front)


def windowed(shape: Shape, span: int, stride: int, padding: int) -> list[int]:
    return [
        *shape[:2],
        *(window_count(n, span, stride, padding, padding, False) for n in shape[2:]),
    ]
