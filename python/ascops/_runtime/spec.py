"""A tensor without its data, which is all that planning needs."""

import math
import sys
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  Teaches NumPy the name "bfloat16".
import numpy as np

from ascops._runtime.errors import AclnnError

ACL_DTYPES = {
    "float32": 0,
    "float16": 1,
    "int8": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 6,
    "uint16": 7,
    "uint32": 8,
    "int64": 9,
    "uint64": 10,
    "float64": 11,
    "bool": 12,
    "complex64": 16,
    "complex128": 17,
    "bfloat16": 27,
}

Ints = tuple[int, ...]


def dtype_name(dtype: Any, argument: str) -> str:
    """Takes a torch dtype, or anything that `numpy.dtype` takes."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(dtype, torch.dtype):
        name = str(dtype).removeprefix("torch.")
    else:
        name = np.dtype(dtype).name
    if name not in ACL_DTYPES:
        raise AclnnError(f"{argument} is {name}; it must be one of {', '.join(ACL_DTYPES)}")
    return name


class Spec(NamedTuple):
    shape: Ints
    strides: Ints  # In elements.
    dtype: str

    @classmethod
    def dense(cls, shape: Ints, dtype: str, channels_last: bool = False) -> "Spec":
        strides = [0] * len(shape)
        step = 1
        for axis in _inner_to_outer(len(shape), channels_last):
            strides[axis] = step
            step *= max(shape[axis], 1)
        return cls(shape, tuple(strides), dtype)

    def span(self) -> int:
        """The number of elements from the first to the last."""
        if 0 in self.shape:
            return 0
        return 1 + sum((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))

    def span_bytes(self) -> int:
        return self.span() * np.dtype(self.dtype).itemsize

    def payload_bytes(self) -> int:
        return min(math.prod(self.shape), self.span()) * np.dtype(self.dtype).itemsize

    def __str__(self) -> str:
        """As the command line takes it. Strides that do not matter are left out."""
        text = f"{self.dtype}:{'x'.join(map(str, self.shape))}"

        def used(spec: Spec) -> list[int]:
            return [step * (n > 1) for n, step in zip(spec.shape, spec.strides, strict=True)]

        if used(self) == used(Spec.dense(self.shape, self.dtype)):
            return text
        if len(self.shape) > 2 and used(self) == used(Spec.dense(self.shape, self.dtype, True)):
            return f"{text}:channels_last"
        return f"{text}:{','.join(map(str, used(self)))}"

    def with_axis(self, axis: int) -> "Spec":
        """As `unsqueeze`, for a negative axis."""
        at = len(self.shape) + axis + 1
        shape, strides = ((*each[:at], 1, *each[at:]) for each in (self.shape, self.strides))
        return Spec(shape, strides, self.dtype)

    def is_channels_last(self, *ranks: int) -> bool:
        """At these ranks, PyTorch's `suggest_memory_format`. Ambiguous strides are contiguous.

        Unlike there, an empty tensor keeps its format, so that a tracer need not know the sizes.
        """
        rank = len(self.shape)
        if rank not in ranks or self.strides[1] == 0:
            return False
        least = self.strides[1]
        for axis in _inner_to_outer(rank, channels_last=True):
            if self.strides[axis] < least or (axis == 0 and least == self.strides[1]):
                return False
            least = self.strides[axis] * max(self.shape[axis], 1)
        return True


def _inner_to_outer(rank: int, channels_last: bool) -> list[int]:
    return [1, *range(rank - 1, 1, -1), 0] if channels_last else [*range(rank - 1, -1, -1)]
