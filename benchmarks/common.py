"""Choosing rows, and summing up."""

import argparse
import json
import statistics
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


class Summary:
    def __init__(self):
        self.values = defaultdict(list)

    def add(self, group, value):
        self.values[group].append(value)

    def print(self, title, worst=min):
        print(f"\n{title:<44} geometric mean  worst row")
        for group, values in self.values.items():
            print(f"{group:<44} {statistics.geometric_mean(values):>14.2f} {worst(values):>10.2f}")
