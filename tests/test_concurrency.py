"""Python threads, OpenMP threads, `emulate` scopes and fork."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ascops
import numpy as np
import pytest

from tests.accuracy import A2, MODES, REGBASE, running_in

ROWS = np.arange(512 * 256, dtype=np.float32).reshape(512, 256) % 7

DIGEST = """
import hashlib, os
from ascops._testing import cases

before, digest = len(os.listdir("/proc/self/task")), hashlib.sha256()
for row in cases.layers():
    results = cases.build(row).run()
    for result in results if isinstance(results, tuple) else [results]:
        digest.update(result.tobytes())
print(digest.hexdigest(), len(os.listdir("/proc/self/task")) - before + 1)
"""

FORK = """
import os, signal
import ascops, numpy as np

x = np.ones((4096, 1024), np.float32)
assert (ascops.mean(x, 1) == 1).all()
if os.fork() == 0:
    signal.alarm(60)
    os._exit(0 if (ascops.mean(x, 0) == 1).all() else 1)
print(os.wait()[1], (ascops.mean(x, 0) == 1).all())
"""

CALLERS = """
from concurrent.futures import ThreadPoolExecutor
import ascops, numpy as np

def right(value):  # The mean is split across cores, so it has a workspace.
    x = np.full((1 << 19, 2), value, np.float32)
    return all((ascops.mean(x, 0) == value).all() for _ in range(5))

with ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(right, range(16))))
"""


def output_of(program, **environment):
    """OpenMP and the vector level are set when the library loads, so each needs a process."""
    done = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "OMP_WAIT_POLICY": "passive", **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_results_do_not_depend_on_the_thread_count():
    digests = set()
    for threads in ("1", "2", "7"):
        digest, started = output_of(DIGEST, OMP_NUM_THREADS=threads)
        assert started == threads
        digests.add(digest)
    assert len(digests) == 1


@pytest.mark.parametrize("simd", ["baseline", "avx2", "avx512"])
def test_threaded_results_are_right_at_each_vector_level(simd):
    program = "from ascops.__main__ import main; main(['smoke', '--device=cpu'])"
    assert output_of(program, OMP_NUM_THREADS="3", ASCOPS_SIMD=simd)[-2:] == ["0", "failed"]


def test_fork_after_use():
    assert output_of(FORK, OMP_NUM_THREADS="4") == ["0", "True"]


def test_many_callers_share_one_plan():
    assert output_of(CALLERS, OMP_NUM_THREADS="3") == ["16"]


def test_nested_scopes_record_apart_and_unwind():
    with ascops.emulate(A2) as outer:
        ascops.mean(ROWS, 1)
        with ascops.emulate(REGBASE) as inner:
            ascops.mean(ROWS, 1)
        with pytest.raises(ascops.AclnnError), ascops.emulate(REGBASE):
            ascops.mean(ROWS, 2)
        ascops.mean(ROWS, 1)
    ascops.mean(ROWS, 1)
    assert (len(outer.launches), len(inner.launches)) == (2, 1)
    assert outer.launches[0] == outer.launches[1] != inner.launches[0]


def test_concurrent_scopes_keep_their_own_chip_trace_and_error():
    modes = MODES * 3
    together = threading.Barrier(len(modes))

    def work(number, meet=lambda: together.wait(60)):
        x = ROWS[: 50 * (number + 1)]
        with running_in(modes[number]) as trace:
            meet()
            for _ in range(5):
                np.testing.assert_array_equal(ascops.mean(x, 1), x.mean(1))
                with pytest.raises(ascops.AclnnError, match=f"dim holds {number + 2};"):
                    ascops.mean(x, number + 2)
            meet()
        return trace

    with ThreadPoolExecutor(len(modes)) as pool:
        traces = list(pool.map(work, range(len(modes))))
    assert traces == [work(number, lambda: None) for number in range(len(modes))]
