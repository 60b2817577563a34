"""Sees each pooling, padding, mean and convolution call of a step, and which module it is for."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch.nn.modules import module as modules

from ascops._runtime import torch_private

_WATCHED = re.compile(r"aten::\w*(pool|mean|conv(?!ert)|(?<![a-z])pad(\dd|_nd|_circular|$))")
_TAG = "ascops module"
# Gets the module's name, the aten overload and its arguments. Runs the call and returns its result.
Visitor = Callable[[str, Any, Any, Any], Any]


@cache
def _is_watched(overload: Any) -> bool:
    return bool(_WATCHED.match(overload.name()))


class _Modules:
    """Which module a call is for. It adds nothing to the model or to autograd's graph."""

    def __init__(self, model: torch.nn.Module) -> None:
        self._names = {id(module): name for name, module in model.named_modules()}
        self._stacks: defaultdict[int, list[str]] = defaultdict(list)
        self._untagged: dict[int, tuple[Any, str]] = {}

    def enter(self, module: torch.nn.Module, args: Any) -> None:
        if id(module) in self._names:
            self._stacks[threading.get_ident()].append(self._names[id(module)])

    def leave(self, module: torch.nn.Module, args: Any, result: Any) -> None:
        stack = self._stacks[threading.get_ident()]
        if stack and stack[-1] == self._names.get(id(module)):
            stack.pop()

    def current(self) -> str:
        """In a backward pass, the one that made the running node, unless a forward is redone."""
        if stack := self._stacks[threading.get_ident()]:
            return stack[-1]
        node = torch_private.running_node()
        return str(node.metadata.get(_TAG, "")) if node else ""

    def made(self, result: Any, name: str) -> None:
        """A result has no node until the call returns, so the thread's next call tags it."""
        results = result if isinstance(result, tuple) else (result,)
        if tensors := [each for each in results if torch.is_tensor(each)]:
            self._untagged[threading.get_ident()] = tensors[0], name

    def tag(self) -> None:
        result, name = self._untagged.pop(threading.get_ident(), (None, ""))
        if result is not None and result.grad_fn is not None:
            result.grad_fn.metadata[_TAG] = name


@contextmanager
def watching(model: torch.nn.Module, visit: Visitor) -> Iterator[None]:
    """Covers this thread, and the backward passes that it starts."""
    where = _Modules(model)

    def dispatch(mode: Any, overload: Any, args: Any, kwargs: Any) -> Any:
        where.tag()
        if not _is_watched(overload):
            return overload(*args, **kwargs)
        if any(map(torch_private.is_foreign, args)):
            return NotImplemented  # The subclass goes first, and we see the calls that it makes.
        if parts := torch_private.composite_kernel(overload, args[0]):  # In inference mode.
            with mode:
                return parts(*args, **kwargs)
        name = where.current()
        result = visit(name, overload, args, kwargs)
        where.made(result, name)
        return result

    with (
        modules.register_module_forward_pre_hook(where.enter),
        modules.register_module_forward_hook(where.leave, always_call=True),
        torch.compiler.set_stance("force_eager"),  # Compiled code would hide its calls.
        torch_private.dispatch_mode(dispatch),
    ):
        yield
