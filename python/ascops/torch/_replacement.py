"""Ties an operator's record to the aten operator that it replaces."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from ascops._runtime.api import OPERATORS, Function
from ascops._runtime.record import Operator

Names = str | Iterable[str] | None


class Replacement(NamedTuple):
    """The functions take aten's arguments."""

    operator: Operator
    family: str
    overloads: Sequence[Any]  # The first has every argument.
    shapes: Callable[..., Sequence[Any]]  # Of the results, for sizes that only a tracer knows.
    fallback: Function | None = None  # What a graph runs if we refuse, if not aten's operator.
    fuse: Callable[[torch.fx.Node], None] | None = None  # Called on each rewritten node.
    schema: str = ""  # From the opening bracket on, if it is not aten's.
    on_request: bool = (
        False  # On an NPU, whether naming it takes every call, and nothing else does.
    )
    multiply_adds: Callable[..., int] = lambda *args, **kwargs: 0  # The cube's, for the ideal time.


REPLACEMENTS: dict[str, Replacement] = {}


def replace(function: Function, family: str, overloads: Sequence[Any] = (), **fields: Any) -> None:
    """By default, `function` replaces the aten operator of the same name."""
    name = function.__name__
    overloads = overloads or [getattr(torch.ops.aten, name).default]
    REPLACEMENTS[name] = Replacement(OPERATORS[name], family, overloads, **fields)


def chosen(names: Names) -> tuple[str, ...]:
    """The operators with these names or in these families. None is all of them."""
    known = dict.fromkeys([*(each.family for each in REPLACEMENTS.values()), *REPLACEMENTS])
    wanted = list(known if names is None else [names] if isinstance(names, str) else names)
    for name in wanted:
        if name not in known:
            raise ValueError(f"operators holds {name!r}; each must be one of {', '.join(known)}")
    return tuple(n for n, each in REPLACEMENTS.items() if n in wanted or each.family in wanted)


def like_input(grad: torch.Tensor, input: torch.Tensor, *others: Any) -> list[Any]:
    return [input.shape]
