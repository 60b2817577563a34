"""Checks the CPU's default rule on fresh layers of every family, and shows how to correct it.

A layer is misjudged if it is taken and over 10% slower than PyTorch's kernel, or passed on although
PyTorch takes over 1 ms and twice as long. The families' peer.cpp files hold the prices.
"""

import argparse
import json
import math
import random
import time
from functools import partial
from pathlib import Path

import ascops.torch
import torch
from ascops._runtime.timing import paired_seconds
from ascops._testing import cases
from ascops.torch._policy import plan_of
from ascops.torch._replacement import REPLACEMENTS

from benchmarks.common import Summary
from benchmarks.conv_layers import fresh_convolution
from benchmarks.tensors import on_tensors
from benchmarks.workloads import BOTH, DTYPES, FRESH, make_row

CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def fresh_layers(seed, count):
    """From sizes at which Python costs more than the kernel, to those of large models."""
    makers = [*FRESH, fresh_convolution]  # The last has all three gradients, as in training.
    for i in range(count):
        rng = random.Random(f"{seed} {i}")
        layer = makers[i % len(makers)](rng, round(math.exp(rng.uniform(9, 15.6))))
        layout = rng.choice([*BOTH, *BOTH, "contiguous", "sliced"])
        name = "x".join(map(str, layer["shapes"]["input"]))
        yield make_row(name, layer, rng.choice(["float32", *DTYPES]), layout)


def measure(row, clock):
    """Our time includes the override's Python."""
    case = on_tensors(cases.build(row))
    replacement = REPLACEMENTS[case.function.__name__]
    overload = replacement.overloads[0]
    arguments = [list(x) if isinstance(x, tuple) else x for x in case.args][
        : len(overload._schema.arguments)
    ]
    plan = plan_of(replacement.operator, arguments, {}, typed=False)
    native = partial(torch.library.get_kernel(overload, "CPU").call_boxed, CPU, *arguments)
    with ascops.torch.enabled("cpu", replacement.operator.name, always=True):
        pair = paired_seconds([partial(overload, *arguments), native], 0, 5, clock=clock)
    found = {"family": case.family, "ours_us": pair[0] * 1e6, "native_us": pair[1] * 1e6}
    return found | plan.executor.describe() | {"taken": not plan.why_not_by_default}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fresh", type=int, default=0, metavar="SEED")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("-k", default="", help="only layers whose id or entry holds these words")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    parser.add_argument("--append", type=Path, help="add each layer's figures to this JSON Lines")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    gains, errors, verdicts = Summary(), Summary(), []
    print(f"{torch.get_num_threads()} threads")
    print(f"{'family':<22} {'layer':<42} {'ours us':>9} {'torch us':>9} speed-up expected")
    for row in fresh_layers(options.fresh, options.count):
        if not all(word in row["id"] + row["entry"] for word in options.k.split()):
            continue
        found = measure(row, clock)
        gain, expected = found["native_us"] / found["ours_us"], found["peer_us"] / found["price_us"]
        slower = found["taken"] and gain < 1 / 1.1
        missed = not found["taken"] and gain >= 2 and found["native_us"] > 1000
        verdicts.append(("taken" if found["taken"] else "passed on", slower or missed))
        print(
            f"{found['family']:<22} {row['id']:<42} {found['ours_us']:>9.0f} "
            f"{found['native_us']:>9.0f} {gain:>8.2f} {expected:>8.2f}  {verdicts[-1][0]}"
            + ", MISJUDGED"
            * verdicts[-1][1],
            flush=True,
        )
        if found["taken"]:
            gains.add(found["family"], gain)
        if expected and found["native_us"] > 200:
            errors.add(found["family"], gain / expected)
        if options.append:
            with options.append.open("a") as file:
                print(json.dumps(row | found), file=file)
    gains.print("speed-up of the layers taken")
    errors.print("speed-up over the expected, from 200 us")
    for verdict in ("taken", "passed on"):
        wrong = [misjudged for each, misjudged in verdicts if each == verdict]
        print(f"{len(wrong)} layers {verdict}, {sum(wrong)} of them misjudged")


if __name__ == "__main__":
    main()
