"""What the records of several families share."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ascops._runtime.arguments import Array
from ascops._runtime.library import ENTRIES
from ascops._runtime.record import Request
from ascops._runtime.spec import Ints

KEEP_DTYPE = 0  # The cubeMathType that loses no precision.
SHORT_FLOATS = ("float16", "bfloat16")
CORE_FLOATS = ("float32", *SHORT_FLOATS)
REAL_FLOATS = (*CORE_FLOATS, "float64")
ALL_FLOATS = (*REAL_FLOATS, "complex64", "complex128")


@cache
def named(torch_dtype: Any) -> str:
    return str(torch_dtype).removeprefix("torch.")


def surely(condition: Any) -> bool:
    """False for a condition on symbolic sizes, which must not be decided while tracing."""
    return condition is True


def tensor_obstacle(dtypes: Sequence[str], first: Array, *others: Array) -> str | None:
    """For tensors that must all have the same dtype, and one of these."""
    if named(dtype := first.dtype) not in dtypes:
        return f"dtype {dtype}"
    for tensor in (first, *others):
        if tensor.dtype is not dtype:
            return "mixed dtypes"
        # There is no work to take over, and PyTorch has its own rules for which axes may be empty.
        if surely(tensor.numel() == 0):
            return "an empty tensor"
    return None


def traceable(function: Callable[..., Any]) -> Any:
    """For a derivative, which a tracer can follow only as `torch.ops.ascops`, once that exists."""
    return getattr(sys.modules["torch"].ops.ascops, function.__name__, function)


def per_axis(values: Sequence[int], axes: int) -> list[int]:
    return [*values] * axes if len(values) == 1 else [*values]


def with_strides(request: Request, parameter: str, clamped: Ints) -> Request:
    """The request with clamped strides as this parameter of its entry."""
    at = list(ENTRIES[request.entry]).index(parameter)
    given = request.arguments[at]
    note = f"stride {list(given)} is clamped to {list(clamped)}, where there is only one window"
    arguments = (*request.arguments[:at], clamped, *request.arguments[at + 1 :])
    return request if given == clamped else request._replace(arguments=arguments, notes=(note,))
