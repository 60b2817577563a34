"""The smoke run: computes each case on one target, checks it, and times it."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ascops import _smoke_cases
from ascops._acl import AclDevice
from ascops._arguments import Array
from ascops._library import cpu_library
from ascops._smoke_cases import Case
from ascops._smoke_references import error_share
from ascops._trace import emulate

_ROW = "{:<33} {:<10} {:<16} {:<31} {:>6} {:>8} {:>7}  {}".format
_TIMED_CALLS = 5


class Target(Protocol):
    title: str

    def compute(self, case: Case) -> tuple[Sequence[Array], float]:
        """The results as NumPy arrays, and the seconds that one call takes."""


def _each(results: Any) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def _spoiled(result: Array) -> Array:
    """An array like `result`, in which a cell that no kernel writes is seen to be wrong."""
    return np.full_like(result, 1 if result.dtype.kind in "iu" else math.nan)


def _time_into(outs: tuple[Array, ...], call: Callable[..., Any], wait: Callable[[], Any]) -> float:
    out = outs if len(outs) > 1 else outs[0]
    call(out=out)
    wait()
    start = time.perf_counter()
    for _ in range(_TIMED_CALLS):
        call(out=out)
    wait()
    return (time.perf_counter() - start) / _TIMED_CALLS


class FastMode:
    def __init__(self) -> None:
        self.title = f"the CPU, in fast mode ({cpu_library().chip().kernels})"

    def compute(self, case: Case) -> tuple[Sequence[Array], float]:
        outs = tuple(map(_spoiled, _each(case.run(*case.arrays))))
        return outs, _time_into(outs, lambda out: case.run(*case.arrays, out=out), lambda: None)


class StrictMode:
    def __init__(self, soc: str) -> None:
        with emulate(soc):  # Refuses an unknown chip before the first case.
            self._soc = soc
        self.title = f"the CPU, in strict mode as {soc}; times are estimates for that chip"

    def compute(self, case: Case) -> tuple[Sequence[Array], float]:
        with emulate(self._soc) as trace:
            results = _each(case.run(*case.arrays))
        return results, sum(launch.estimated_us for launch in trace.launches) / 1e6


class ThroughAcl:
    def __init__(self, device: AclDevice) -> None:
        self._device = device
        name = device.library().chip().name
        stands_in = device.library() is cpu_library()
        self.title = "the CPU, as a stand-in for an ACL device" if stands_in else f"the NPU {name}"

    def compute(self, case: Case) -> tuple[Sequence[Array], float]:
        device = self._device
        device.free_spare_memory()
        arrays = list(map(device.upload, case.arrays))
        firsts = map(device.download, _each(case.run(*arrays)))
        outs = tuple(device.upload(_spoiled(first)) for first in firsts)
        seconds = _time_into(outs, lambda out: case.run(*arrays, out=out), device.synchronize)
        return list(map(device.download, outs)), seconds


class Outcome(NamedTuple):
    right: bool
    row: str


def _check(case: Case, target: Target) -> Outcome:
    names = (case.operator, case.arrays[0].dtype.name, "x".join(map(str, case.shape)), case.note)
    try:
        results, seconds = target.compute(case)
    except (RuntimeError, MemoryError) as error:
        return Outcome(False, _ROW(*names, "", "", "", f"FAILED: {error}"))
    share = error_share(results, case.reference, case.arrays)
    read = [array for i, array in enumerate(case.arrays) if i != case.unread]
    moved = sum(array.nbytes for array in (*read, *results))
    figures = (f"{share:.2f}", f"{seconds * 1e3:.3f}", f"{moved / seconds / 1e9:.1f}")
    return Outcome(share <= 1, _ROW(*names, *figures, "ok" if share <= 1 else "WRONG"))


def _check_all(
    cases: Iterable[Case], target: Target, say: Callable[[str], None], every_row: bool
) -> list[bool]:
    verdicts = []
    for case in cases:
        outcome = _check(case, target)
        verdicts.append(outcome.right)
        if every_row or not outcome.right:
            say(outcome.row)
    return verdicts


def smoke(target: Target, say: Callable[[str], None], layers: bool, verbose: bool) -> bool:
    """Returns whether every result was right."""
    say(f"Running on {target.title}.")
    say("An error is the worst element's, as a share of what the accuracy rule allows.\n")
    say(_ROW("operator", "dtype", "input", "", "error", "ms", "GB/s", "").rstrip())
    large = _check_all(_smoke_cases.layers(), target, say, True) if layers else []
    small = _check_all(_smoke_cases.small(), target, say, verbose)
    say(f"\nEvery dtype and route, at a small size: {sum(small)} of {len(small)} right.")
    verdicts = large + small
    say(f"smoke: {sum(verdicts)} passed, {verdicts.count(False)} failed")
    return all(verdicts)
