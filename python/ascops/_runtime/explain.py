"""`explain`: the route and plan of a call, from shapes alone."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ascops._runtime.trace import Scope, entered


@dataclass(frozen=True)
class PlannedLaunch:
    kernel: str
    cores: int
    plan: str


@dataclass(frozen=True)
class Explanation:
    soc: str
    entry: str
    notes: tuple[str, ...]  # Why this route, and any clamp.
    launches: tuple[PlannedLaunch, ...]
    workspace_bytes: int

    def __str__(self) -> str:
        lines = [f"{self.entry} on {self.soc}", *self.notes]
        for launch in self.launches:
            lines += [f"{launch.kernel}, cores: {launch.cores}", textwrap.indent(launch.plan, "  ")]
        return "\n".join([*lines, f"workspace: {self.workspace_bytes} bytes"])


def explain(
    function: Callable[..., Any], /, *args: Any, soc: str | None = None, **kwargs: Any
) -> Explanation:
    """Plans `function(*args, **kwargs)` for `soc`, or for fast mode, and runs nothing."""
    if not getattr(getattr(function, "func", function), "__module__", "").startswith("ascops."):
        raise TypeError(f"explain takes an ascops operator such as ascops.mean, not {function!r}")
    with entered(Scope(soc, None)):
        explanation: Explanation = function(*args, **kwargs)
    return explanation
