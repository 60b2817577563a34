"""Choosing rows, timing in pairs, and summing up."""

import argparse
import json
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.workloads import fresh_rows, model_rows

A2 = "Ascend910B1"
REGBASE = "Ascend950PR_9579"


def parser(description):
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--fresh", type=int, metavar="SEED", help="draw new shapes from this seed")
    made.add_argument("--rows", type=Path, help="take the rows from this JSON Lines file")
    made.add_argument("-k", default="", help="only rows whose id or entry holds these words")
    return made


def chosen_rows(arguments, for_npu=False):
    if arguments.rows:
        rows = [json.loads(line) for line in arguments.rows.read_text().splitlines()]
    else:
        rows = model_rows(for_npu) if arguments.fresh is None else fresh_rows(arguments.fresh)
    words = arguments.k.split()
    return [row for row in rows if all(word in row["id"] + row["entry"] for word in words)]


def paired_seconds(functions, budget=0.3):
    """The median time of each. They take turns, so that a noisy spell hits them all alike."""
    batches = []
    for function in functions:
        function()
        start = time.perf_counter()
        function()
        batches.append(max(1, min(2000, int(0.004 / (time.perf_counter() - start)))))
    samples = [[] for _ in functions]
    deadline = time.perf_counter() + budget
    turns = list(zip(functions, batches, samples, strict=True))
    shuffler = random.Random(0)
    while len(samples[0]) < 7 or time.perf_counter() < deadline:
        shuffler.shuffle(turns)  # In a fixed order, one would always inherit the warmer L3.
        for function, batch, taken in turns:
            for _ in range(min(batch, 3)):  # Or each would start with the caches of the one before.
                function()
            start = time.perf_counter()
            for _ in range(batch):
                function()
            taken.append((time.perf_counter() - start) / batch)
    return [statistics.median(taken) for taken in samples]


class Summary:
    def __init__(self):
        self.values = defaultdict(list)

    def add(self, group, value):
        self.values[group].append(value)

    def print(self, title, worst=min):
        print(f"\n{title:<44} geometric mean  worst row")
        for group, values in self.values.items():
            print(f"{group:<44} {statistics.geometric_mean(values):>14.2f} {worst(values):>10.2f}")
