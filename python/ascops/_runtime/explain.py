"""`explain`: the route, plan and estimated time of a call, from shapes alone."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ascops._runtime.call import Plan
from ascops._runtime.estimate import Estimate, estimate
from ascops._runtime.trace import Scope, entered

_LONGEST_US = 1000  # A few seconds of strict mode.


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
    reason: str | None  # Why `ascops.torch.enable()` would pass the call on, if it would.
    _plan: Plan = field(repr=False, compare=False)

    @cached_property
    def _estimate(self) -> Estimate:
        return estimate(self._plan, _LONGEST_US)

    @property
    def estimated_us(self) -> float:
        """From strict mode, when first asked for. For a CPU or a huge call, the planner's price."""
        return self._estimate.us

    def __str__(self) -> str:
        lines = [f"{self.entry} on {self.soc}", *self.notes]
        for launch in self.launches:
            lines += [f"{launch.kernel}, cores: {launch.cores}", textwrap.indent(launch.plan, "  ")]
        rough = ", by the planner's rough price" if self._estimate.launches is None else ""
        lines += [
            f"workspace: {self.workspace_bytes} bytes",
            f"estimated time: {self.estimated_us:.1f} us{rough}",
            f"by default: {f'passed on; {self.reason}' if self.reason else 'taken'}",
        ]
        return "\n".join(lines)


def explain(
    function: Callable[..., Any], /, *args: Any, soc: str | None = None, **kwargs: Any
) -> Explanation:
    """Plans `function(*args, **kwargs)` for `soc`, or for fast mode, and touches no array."""
    if not getattr(getattr(function, "func", function), "__module__", "").startswith("ascops."):
        raise TypeError(f"explain takes an ascops operator such as ascops.mean, not {function!r}")
    with entered(Scope(soc, None)):
        plan: Plan = function(*args, **kwargs)
    launches = tuple(PlannedLaunch(**launch) for launch in plan.executor.describe()["launches"])
    route, size = (plan.request.entry, plan.request.notes), plan.executor.workspace_bytes
    return Explanation(plan.chip.name, *route, launches, size, plan.why_not_by_default, plan)
