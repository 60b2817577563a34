"""Makes the array API's functions from the operators' records."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ascops._runtime.arguments import Array
from ascops._runtime.call import run
from ascops._runtime.kind import KINDS
from ascops._runtime.numpy_kind import ARRAYS
from ascops._runtime.record import REQUIRED, Operator, Request

Function = Callable[..., Any]
OPERATORS: dict[str, Operator] = {}
_CALLERS: dict[type, Function] = {}


def _caller_for(first: Array) -> Function:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(first, torch.Tensor):
        from ascops._runtime.torch_autograd import call_on_tensors

        return call_on_tensors
    kind = ARRAYS if isinstance(first, np.ndarray | np.generic) else KINDS.get(type(first))
    if kind is None:
        raise TypeError(f"expected a NumPy array or a torch tensor, not {type(first).__name__}")
    return partial(run, kind)


def call(operator: Operator, inputs: Sequence[Array], attributes: Any, outs: Any) -> Any:
    if type(inputs[0]) not in _CALLERS:
        _CALLERS[type(inputs[0])] = _caller_for(inputs[0])
    return _CALLERS[type(inputs[0])](operator, inputs, attributes, outs)


def untraced(function: Function) -> Function:
    """Makes a call a graph break, since traced code may free a tensor whose address is in use."""
    hidden: list[Function] = []

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if "torch._dynamo" not in sys.modules:  # `disable` would import it, which takes seconds.
            return function(*args, **kwargs)
        if not hidden:
            hidden.append(sys.modules["torch"].compiler.disable(function))
        return hidden[0](*args, **kwargs)

    return wrapper


def operator(name: str = "", **fields: Any) -> Callable[[Callable[..., Request]], Function]:
    """Records an Operator with these fields. Returns its function, which also takes `out`."""

    def define(request: Callable[..., Request]) -> Function:
        request.__name__ = name or request.__name__
        record = OPERATORS[request.__name__] = Operator(request, **fields)
        count = record.results

        def invoke(*args: Any, out: Any = None, **kwargs: Any) -> Any:
            outs = () if out is None else (out,) if count == 1 else out
            if out is not None and (not isinstance(outs, tuple | list) or len(outs) != count):
                raise TypeError(f"out must be a tuple of {count} arrays, or None for some")
            inputs, attributes = record.bind(args, kwargs)
            return _CALLERS.get(type(inputs[0]), call)(record, inputs, attributes, outs)

        function: Any = untraced(invoke)
        function.__name__ = function.__qualname__ = record.name
        function.__module__, function.__doc__ = request.__module__, request.__doc__
        shown = [each.replace(annotation=REQUIRED) for each in record.signature.parameters.values()]
        last = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None)
        function.__signature__ = inspect.Signature([*shown, last])
        return function  # type: ignore[no-any-return]

    return define
