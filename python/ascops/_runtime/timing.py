"""Times functions against one another."""

import random
import statistics
import time
from collections.abc import Callable, Sequence

_BATCH_SECONDS = 0.004
_COLD_SECONDS = 0.02  # A longer call gains nothing from a warm cache.


def paired_seconds(
    functions: Sequence[Callable[[], object]],
    budget: float = 0.3,
    rounds: int = 7,
    wait: Callable[[], object] = lambda: None,
    clock: Callable[[], float] = time.perf_counter,
) -> list[float]:
    """The median time of each. They take turns, so that a noisy spell hits them all alike.

    It goes on for `rounds` and for `budget` seconds. `wait` returns once a device has caught up.
    """

    def seconds(function: Callable[[], object], count: int) -> float:
        wait()
        start = clock()
        for _ in range(count):
            function()
        wait()
        return max(clock() - start, 1e-9) / count

    firsts = [min(seconds(function, 1) for _ in range(2)) for function in functions]
    samples: list[list[float]] = [[] for _ in functions]
    deadline = clock() + budget
    turns = list(zip(functions, firsts, samples, strict=True))
    shuffler = random.Random(0)
    while len(samples[0]) < rounds or clock() < deadline:
        shuffler.shuffle(turns)  # In a fixed order, one would always inherit the warmer L3.
        for function, first, taken in turns:
            batch = max(1, min(2000, int(_BATCH_SECONDS / first)))
            if first < _COLD_SECONDS:  # Or each would start with the caches of the one before.
                seconds(function, min(batch, 3))
            taken.append(seconds(function, batch))
    return [statistics.median(taken) for taken in samples]
