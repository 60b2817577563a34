"""Cases and references for padding."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import ascops
from ascops._ops.common import ALL_FLOATS
from ascops._runtime.arguments import Array
from ascops._testing.rows import IMAGE, VOLUME, Case, Row, Shape, case, channels_last, row

_KINDS = ("Replication", "Reflection")


def reference(reflects: bool, grad: Array, input: Array, padding: Shape) -> Array:
    for pair, front in enumerate(padding[::2]):
        lines, last = np.moveaxis(grad, -1 - pair, 0), input.shape[-1 - pair] - 1
        place = np.arange(len(lines)) - front
        total = np.zeros((last + 1, *lines.shape[1:]), grad.dtype)
        np.add.at(total, last - abs(last - abs(place)) if reflects else place.clip(0, last), lines)
        grad = np.moveaxis(total, 0, -1 - pair)
    return grad


def _build(kind: str, axes: int, given: Row) -> Case:
    function = getattr(ascops, f"{kind.lower()}_pad{axes}d_backward")
    return case("pad", function, partial(reference, kind == "Reflection"), given, "input")


BUILDERS = {f"aclnn{k}Pad{n}dBackward": partial(_build, k, n) for k in _KINDS for n in (1, 2, 3)}


def pad(kind: str, shape: Shape, padding: Shape, dtype: str = "float32") -> Row:
    padded = list(shape)
    for i, amount in enumerate(padding):
        padded[-1 - i // 2] += amount
    shapes = {"input": shape, "grad_output": padded}
    return row(f"aclnn{kind}Pad{len(padding) // 2}dBackward", shapes, dtype, padding=padding)


def layers() -> Iterator[Row]:
    for kind in _KINDS:
        yield pad(kind, (8, 256, 1024), [3, 3])
        yield pad(kind, (2, 256, 64, 64), [1] * 4, "float16")
        yield pad(kind, (1, 32, 16, 64, 64), [1] * 6, "bfloat16")


def small() -> Iterator[Row]:
    for dtype in ALL_FLOATS:
        for kind in _KINDS:
            for shape in (IMAGE[:3], IMAGE, VOLUME):
                yield pad(kind, shape, [2, 3] * len(shape[2:]), dtype)
            yield channels_last(pad(kind, IMAGE, [-1, 9] * 2, dtype))
