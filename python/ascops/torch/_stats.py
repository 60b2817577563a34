"""Counts the calls that ran on our kernels, and those that did not."""

import os
import re
import threading
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from ascops._runtime.call import run
from ascops._runtime.errors import PARAM_INVALID, AclnnError
from ascops._runtime.record import Operator
from ascops._runtime.torch_kind import BELOW_AUTOGRAD

# Sizes, values and addresses, but not the digits of a name or of a limit such as 2^31-1.
_NUMBERS = re.compile(r"\[[-\d, ]*\]|(?<![\w^-])-?(0x[\da-f]+|\d+)(?![\w^-])")

_Result = TypeVar("_Result")
# Set around a profile's own calls, which are not counted and which the override passes on.
measuring = ContextVar("ascops_measuring", default=False)

_lock = threading.Lock()
# A data loader may fork while another thread counts.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
_ran: Counter[str] = Counter()
_passed: Counter[tuple[str, str]] = Counter()


@dataclass(frozen=True)
class Stats:
    ran: Counter[str]  # Calls on our kernels, by operator.
    passed: Counter[tuple[str, str]]  # Calls left to the original kernel, by operator and reason.

    def __str__(self) -> str:
        rows = [(name, "ran on ascops", count) for name, count in self.ran.items()]
        rows += [(name, f"passed on: {why}", count) for (name, why), count in self.passed.items()]
        lines = [f"{name:<34}{count:>8}  {what}" for name, what, count in sorted(rows)]
        total = f"{self.ran.total()} calls ran on ascops, {self.passed.total()} were passed on"
        return "\n".join([*lines, total])


def _cause(error: AclnnError) -> str:
    if error.status != PARAM_INVALID:  # A broken install or kernel must be seen.
        raise error
    return _NUMBERS.sub("_", error.args[0])  # So that calls with one cause count together.


def or_cause(function: Callable[..., _Result], *args: Any) -> _Result | str:
    """If the call is refused, returns the cause."""
    try:
        return function(*args)
    except AclnnError as error:
        return _cause(error)


def attempt(operator: Operator, args: Any, kwargs: Any, as_traced: bool = False) -> Any:
    """Runs and counts a call from the dispatcher. If it is refused, returns the cause as text."""
    operator = operator.in_torch(operator, args[0]) if operator.in_torch else operator
    inputs, attributes = operator.bind(args, kwargs, typed=True)
    try:
        result = run(BELOW_AUTOGRAD, operator, inputs, attributes, (), as_traced)
    except AclnnError as error:
        return _cause(error)
    if not measuring.get():
        with _lock:
            _ran[operator.name] += 1
    return result


def count_pass(name: str, reason: str) -> None:
    with _lock:
        _passed[name, reason] += 1


def stats() -> Stats:
    """The calls on every thread since the process began, or since `reset_stats`."""
    with _lock:
        return Stats(_ran.copy(), _passed.copy())


def reset_stats() -> None:
    with _lock:
        _ran.clear()
        _passed.clear()
