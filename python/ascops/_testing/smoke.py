"""The smoke run: computes each case on one target, checks it, and times it."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascops._runtime.acl import AclDevice
from ascops._runtime.arguments import Array
from ascops._runtime.library import cpu_library
from ascops._runtime.trace import emulate
from ascops._testing import cases
from ascops._testing.accuracy import as_tuple
from ascops._testing.rows import Case, Row

_ROW = "{:<33} {:<10} {:<16} {:<16} {:>6} {:>8} {:>7}  {}".format
_TIMED_CALLS = 5


class Target(NamedTuple):
    title: str
    # Returns the results as NumPy arrays, and the seconds that one call takes.
    compute: Callable[[Case], tuple[Any, float]]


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


def fast_mode() -> Target:
    def compute(case: Case) -> tuple[Any, float]:
        outs = tuple(map(_spoiled, as_tuple(case.run())))
        return outs, _time_into(outs, case.run, lambda: None)

    return Target(f"the CPU, in fast mode ({cpu_library().chip().kernels})", compute)


def strict_mode(soc: str) -> Target:
    def compute(case: Case) -> tuple[Any, float]:
        with emulate(soc) as trace:
            return case.run(), sum(launch.estimated_us for launch in trace.launches) / 1e6

    with emulate(soc):  # Refuses an unknown chip before the first case.
        return Target(f"the CPU, in strict mode as {soc}; times are estimates", compute)


def through_acl(device: AclDevice) -> Target:
    def compute(case: Case) -> tuple[Any, float]:
        device.free_spare_memory()
        case = case.holding(list(map(device.upload, case.arrays)))
        outs = tuple(device.upload(_spoiled(device.download(x))) for x in as_tuple(case.run()))
        seconds = _time_into(outs, case.run, device.synchronize)
        return tuple(map(device.download, outs)), seconds

    if device.library is cpu_library():
        return Target("the CPU, as a stand-in for an ACL device", compute)
    return Target(f"the NPU {device.library.chip().name}", compute)


def _check(row: Row, target: Target) -> tuple[bool, str]:
    case, shape = cases.build(row), "x".join(map(str, row["shapes"]["input"]))
    names = (case.function.__name__, row["dtype"], shape, row.get("memory_format", "contiguous"))
    try:
        results, seconds = target.compute(case)
    except (RuntimeError, MemoryError) as error:
        return False, _ROW(*names, "", "", "", f"FAILED: {error}, with {row['attrs']}")
    share, moved = case.error_share(results), case.compulsory_bytes(results)
    figures = (f"{share:.2f}", f"{seconds * 1e3:.3f}", f"{moved / seconds / 1e9:.1f}")
    return share <= 1, _ROW(*names, *figures, "ok" if share <= 1 else f"WRONG, with {row['attrs']}")


def smoke(target: Target, say: Callable[[str], None], layers: bool, verbose: bool) -> bool:
    """Returns whether every result was right."""
    say(f"Running on {target.title}.")
    say("An error is the worst element's, as a share of what the accuracy rule allows.\n")
    say(_ROW("operator", "dtype", "input", "format", "error", "ms", "GB/s", "").rstrip())
    large, verdicts = cases.layers() if layers else [], []
    for number, row in enumerate(large + cases.small()):
        right, line = _check(row, target)
        verdicts.append(right)
        if verbose or number < len(large) or not right:
            say(line)
    small = verdicts[len(large) :]
    say(f"\nEvery dtype and route, at a small size: {sum(small)} of {len(small)} right.")
    say(f"smoke: {sum(verdicts)} passed, {verdicts.count(False)} failed")
    return all(verdicts)
