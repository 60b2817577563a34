"""`emulate`: strict mode, and its record of launches."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ascops._runtime.library import cpu_library


@dataclass(frozen=True)
class Launch:
    """One kernel launch. The bytes are counted; the times are estimates."""

    kernel: str
    cores: int
    bytes_read: int
    bytes_written: int
    estimated_us: float
    # Both for the core that finishes last. The timeline holds (pipe, start, duration).
    busy_us: dict[str, float]
    timeline: Sequence[tuple[str, float, float]] = field(repr=False)
    operator: str  # The function or C entry that it served.

    @property
    def busiest_pipe(self) -> str:
        return max(self.busy_us, key=self.busy_us.__getitem__)


class Stretch(NamedTuple):
    """A part of one row of a timeline."""

    row: str
    name: str
    start_us: float
    length_us: float


def write_timeline(path: str | PathLike[str], title: str, stretches: Sequence[Stretch]) -> None:
    """In the Chrome trace format, which Perfetto opens."""
    rows = {row: tid for tid, row in enumerate(dict.fromkeys(one.row for one in stretches), 1)}
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "thread_name", "tid": tid, "args": {"name": row}}
        for row, tid in rows.items()
    ]
    events += [{"ph": "M", "name": "process_name", "args": {"name": title}}]
    for row, name, start, length in stretches:
        events.append({"ph": "X", "name": name, "ts": start, "dur": length, "tid": rows[row]})
    Path(path).write_text(json.dumps({"traceEvents": [event | {"pid": 1} for event in events]}))


@dataclass
class Trace:
    soc: str
    launches: list[Launch] = field(default_factory=list)

    @property
    def estimated_us(self) -> float:
        return sum(launch.estimated_us for launch in self.launches)

    def __str__(self) -> str:
        if not self.launches:
            return (
                f"{self.soc}: no launches. A model reaches ascops under ascops.torch.enabled(); "
                "one on the meta device needs ascops.torch.profile(model, soc=...)"
            )
        row = "{:<28} {:>5} {:>13} {:>13} {:>12}  {:<8} {}".format
        titles = ("cores", "bytes read", "bytes written", "estimated us", "busiest", "operator")
        lines = [row(self.soc, *titles)]
        lines += [
            row(
                *(launch.kernel, launch.cores, launch.bytes_read, launch.bytes_written),
                *(f"{launch.estimated_us:.1f}", launch.busiest_pipe, launch.operator),
            )
            for launch in self.launches
        ]
        return "\n".join(lines)

    def export_timeline(self, path: str | PathLike[str]) -> None:
        """Writes the estimated schedule in the Chrome trace format, which Perfetto opens."""
        stretches, now = [], 0.0
        for launch in self.launches:
            stretches.append(Stretch("operator", launch.operator, now, launch.estimated_us))
            for row, start, length in [("launch", 0.0, launch.estimated_us), *launch.timeline]:
                stretches.append(Stretch(row, launch.kernel, now + start, length))
            now += launch.estimated_us
        write_timeline(path, f"{self.soc}, estimated", stretches)


class Scope(NamedTuple):
    soc: str | None
    trace: Trace | None  # None inside `explain`, where calls are planned and not run.


current_scope: ContextVar[Scope | None] = ContextVar("ascops_scope", default=None)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    if scope.soc is not None and not isinstance(scope.soc, str):
        raise TypeError(f"soc must be a string such as 'Ascend910B1', not {scope.soc!r}")
    with cpu_library().planning_for(scope.soc):  # Refuses an unknown chip at once.
        token = current_scope.set(scope)
    try:
        yield
    finally:
        current_scope.reset(token)


@contextmanager
def emulate(soc: str) -> Iterator[Trace]:
    """Runs this thread's calls on CPU data as `soc` would: its routing, tiling and limits.

    A kernel that breaks one of the chip's rules raises AclnnError. The innermost scope records.
    """
    if soc is None:
        raise TypeError("soc must be a string such as 'Ascend910B1', not None")
    trace = Trace(soc)
    with entered(Scope(soc, trace)):
        yield trace
