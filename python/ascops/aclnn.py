"""Each C entry as a Python function that runs both phases, with no routing or clamping.

    ascops.aclnn.aclnnMeanV2(x, dim, keep_dim, noop_with_empty_axes, out)

The arguments are the first phase's, without `workspaceSize` and `executor`. None is a null
pointer. The function fills its outputs and returns them.
"""

import inspect
from collections.abc import Callable
from typing import Any

from ascops._arguments import as_bool, as_bools, as_int, as_ints, as_text
from ascops._call import Request, call
from ascops._entries import ENTRIES
from ascops._errors import PARAM_NULLPTR, AclnnError
from ascops._library import Chip
from ascops._spec import ACL_DTYPES, dtype_name

__all__ = list(ENTRIES)

_DTYPE_NAMES = {code: name for name, code in ACL_DTYPES.items()}


def _as_dtype(value: Any, name: str) -> str:
    if value is None:
        raise TypeError(f"{name} must be a dtype or an aclDataType code, not None")
    if not isinstance(value, int):
        return dtype_name(value, name)
    if value not in _DTYPE_NAMES:
        raise AclnnError(f"{name} is aclDataType {value}; it must be one of {sorted(_DTYPE_NAMES)}")
    return _DTYPE_NAMES[value]


_CONVERTERS: dict[str, Callable[[Any, str], Any]] = {
    "bool": as_bool,
    "bools": lambda values, name: None if values is None else as_bools(values, name),
    "dtype": _as_dtype,
    "int8": as_int,
    "int32": as_int,
    "int64": as_int,
    "ints": lambda values, name: None if values is None else as_ints(values, name),
    "text": lambda value, name: None if value is None else as_text(value, name),
}


def _bind(entry: str) -> Callable[..., Any]:
    parameters = ENTRIES[entry]
    inputs = sum(parameter.kind in ("in", "like") for parameter in parameters)
    outputs = sum(parameter.kind == "out" for parameter in parameters)
    converters = [
        (i, _CONVERTERS[kind], name)
        for i, (name, kind) in enumerate(parameters[inputs:-outputs], inputs)
    ]

    def plan(chip: Chip, *arguments: Any) -> Request:
        return Request(entry, arguments[inputs:], (None,) * outputs)

    def function(*arguments: Any) -> Any:
        if len(arguments) != len(parameters):
            raise TypeError(f"{entry}{inspect.signature(function)} got {len(arguments)} arguments")
        for i in range(inputs):
            if arguments[i] is None:
                raise AclnnError(f"{entry}: {parameters[i].name} must not be null", PARAM_NULLPTR)
        attributes = [convert(arguments[i], name) for i, convert, name in converters]
        return call(plan, arguments[:inputs], tuple(attributes), arguments[-outputs:])

    function.__name__ = function.__qualname__ = entry
    function.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name, _ in parameters]
    )
    return function


_FUNCTIONS = {entry: _bind(entry) for entry in ENTRIES}
globals().update(_FUNCTIONS)


def __getattr__(name: str) -> Callable[..., Any]:
    """Tells type checkers about the functions above, and users about a wrong name."""
    raise AttributeError(f"ascops.aclnn has no {name}; it has {', '.join(ENTRIES)}")
