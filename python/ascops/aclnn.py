"""Each C entry as a Python function that runs both phases, with no routing or clamping.

    ascops.aclnn.aclnnMeanV2(x, dim, keep_dim, noop_with_empty_axes, out)

The arguments are the first phase's, without `workspaceSize` and `executor`. None is a null
pointer. The function fills its outputs and returns them.
"""

from inspect import Parameter, Signature
from typing import Annotated, Any

import ascops._ops  # noqa: F401  Declares the entries.
from ascops._runtime import api
from ascops._runtime.arguments import Bools, as_bools, as_text, optional
from ascops._runtime.errors import PARAM_NULLPTR, AclnnError
from ascops._runtime.library import ENTRIES
from ascops._runtime.record import Operator, Request
from ascops._runtime.spec import ACL_DTYPES, Ints, Spec, dtype_name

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


_ANNOTATIONS = {
    **dict.fromkeys(("in", "like", "out"), Spec | None),
    **dict.fromkeys(("int8", "int32", "int64"), int),
    "bool": bool,
    "bools": Annotated[Bools, optional(as_bools)],
    "dtype": Annotated[str, _as_dtype],
    "ints": Ints | None,
    "text": Annotated[str, optional(as_text)],
}


def _bind(entry: str) -> api.Function:
    kinds = ENTRIES[entry]
    shown = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in kinds]
    before = [each.replace(annotation=_ANNOTATIONS[kinds[each.name]]) for each in shown]
    before = [each for each in before if kinds[each.name] != "out"]
    outs = [i for i, kind in enumerate(kinds.values()) if kind == "out"]
    ins = [i for i in range(len(kinds)) if i not in outs]

    def request(**arguments: Any) -> Request:
        return Request(entry, tuple(arguments[each.name] for each in before), None)

    def invoke(*arguments: Any) -> Any:
        if len(arguments) != len(shown):
            raise TypeError(f"{entry}{Signature(shown)} got {len(arguments)} arguments")
        if arguments[0] is None:  # It decides the kind of array.
            raise AclnnError(f"{entry}: {shown[0].name} must not be null", PARAM_NULLPTR)
        inputs, attributes = operator.bind([arguments[i] for i in ins], {})
        return api.call(operator, inputs, attributes, [arguments[i] for i in outs])

    request.__name__ = entry
    request.__signature__ = Signature(before)  # type: ignore[attr-defined]
    operator, function = Operator(request), api.untraced(invoke)
    function.__name__ = function.__qualname__ = entry
    function.__signature__ = Signature(shown)  # type: ignore[attr-defined]
    return function


globals().update({entry: _bind(entry) for entry in ENTRIES})


def __getattr__(name: str) -> api.Function:
    """Tells type checkers about the functions above, and users about a wrong name."""
    raise AttributeError(f"ascops.aclnn has no {name}; it has {', '.join(ENTRIES)}")
