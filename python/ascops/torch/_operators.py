"""The aten operators that ascops takes over."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch

import ascops
from ascops.torch import _cpu_wins, _obstacles


class Operator(NamedTuple):
    """The functions all take the aten operator's arguments."""

    name: str
    family: str
    obstacle: Callable[..., str | None]
    wins_on_cpu: Callable[..., bool]

    @property
    def function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(ascops, self.name)
        return function

    @property
    def overloads(self) -> list[Any]:
        """The first has every argument."""
        packet = getattr(torch.ops.aten, self.name)
        return [packet.dim, packet.default] if self.name == "mean" else [packet.default]


OPERATORS = (
    Operator("mean", "mean", _obstacles.mean, _cpu_wins.mean),
    *(
        Operator(f"{mode}_pad{axes}d_backward", "pad", _obstacles.pad, _cpu_wins.pad)
        for mode in ("replication", "reflection")
        for axes in (1, 2, 3)
    ),
    Operator("avg_pool2d_backward", "avg_pool", _obstacles.avg_pool2d, _cpu_wins.avg_pool),
    Operator("avg_pool3d_backward", "avg_pool", _obstacles.avg_pool3d, _cpu_wins.avg_pool),
    Operator("adaptive_max_pool2d_backward", "max_pool", _obstacles.max_pool, _cpu_wins.max_pool),
    Operator("adaptive_max_pool3d_backward", "max_pool", _obstacles.max_pool, _cpu_wins.max_pool),
    Operator(
        "max_pool3d_with_indices_backward", "max_pool", _obstacles.max_pool, _cpu_wins.max_pool
    ),
    Operator("convolution_backward", "convolution", _obstacles.convolution, _cpu_wins.convolution),
)

Names = str | Iterable[str] | None


def chosen(names: Names) -> tuple[Operator, ...]:
    """The operators with these names or in these families. None is all of them."""
    if names is None:
        return OPERATORS
    wanted = [names] if isinstance(names, str) else list(names)
    known = dict.fromkeys([*(op.family for op in OPERATORS), *(op.name for op in OPERATORS)])
    for name in wanted:
        if name not in known:
            raise ValueError(f"operators holds {name!r}; each must be one of {', '.join(known)}")
    return tuple(op for op in OPERATORS if op.name in wanted or op.family in wanted)
