"""Compares strict mode's time estimate with timings that others measured on Ascend chips.

python -m benchmarks.estimate [--timings FOLDER] [--build FOLDER]
"""

import argparse
import csv
import json
import math
import os
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
TIMINGS = Path(os.environ.get("ASCOPS_SHARED", ROOT.parent / "shared")) / "timings"
BUILD = Path(os.environ.get("ASCOPS_BUILD", ROOT / "build/cmake"))
FILES = ("devkit_examples.csv", "elementwise_in_model.csv", "elementwise_cann_bench.csv")

HBM_GB_PER_S = 1600
CHIPS = {  # The instruction set, the vector cores and MHz.
    "A2": ("dav2201", 48, 1850),
    "A2/A3": ("dav2201", 48, 1850),
    "A3": ("dav2201", 48, 1800),
    "910B2": ("dav2201", 48, 1800),
    "910B4-1": ("dav2201", 40, 1650),
    "950": ("dav3510", 64, 1650),
    "950PR": ("dav3510", 64, 1650),
}
BINARY = {"float16": "add_float16", "bfloat16": "add_bfloat16", "float32": "add_float32"}
CASTS = ("float32->bfloat16", "bfloat16->float32", "int64->int32")


@dataclass(frozen=True)
class Case:
    soc: str
    op: str
    kernel: str
    settings: dict[str, int]  # `count` is one core's work, and `tile` what it takes at a time.
    measured_us: float
    fitted: bool  # Whether a cost was chosen by this row.
    variant: int | None = None  # Which step of the vendor's Add tutorial this is.


def kernel_for(row: dict[str, str], attrs: dict[str, Any]) -> tuple[str, dict[str, int]] | None:
    """Our stand-in for a row, or None if the row uses something that is not emulated."""
    op, dtype, shapes = row["op"], row["dtype"], json.loads(row["shapes"])
    cores = attrs.get("cores", attrs.get("blocks", CHIPS[row["soc"]][1]))
    if attrs.get("l2_bypass") or "passes" in attrs or cores > CHIPS[row["soc"]][1]:
        return None
    count = math.ceil(math.prod(shapes[0]) / cores) if shapes else 0
    settings = {"cores": cores, "count": count, "tile": 4096, "buffers": 2}
    if "case" in attrs:
        settings |= {"tile": attrs["tile"], "buffers": 1 + attrs["double_buffer"]}
        return "add_scalars" if attrs["scalar_loop"] else "add_float16", settings
    if op in ("Add", "Mul", "Maximum") and dtype in BINARY and shapes == [shapes[0]] * 2:
        return BINARY[dtype], settings | {"count": count + count % 2}
    if op == "Cast" and dtype in CASTS:
        return dtype, settings
    if op in ("EmptySimtKernel", "SimtIntDiv"):
        return "simt_divide", settings | {"tile": 2048, "buffers": 1}
    if "bursts" in attrs:
        settings |= {key: attrs[key] for key in ("bursts", "burst_bytes")}
        settings |= {"count": 2 * count, "tile": 65536, "pitch": 2 * shapes[0][1]}
        return "load_l1" if op == "ND2NZ_GM_L1" else "load_ub", settings
    return None


def is_fitted(row: dict[str, str], attrs: dict[str, Any]) -> bool:
    if "bursts" in attrs:  # The least cost of a copy, and of an odd pitch.
        return bool(attrs["bursts"] == 1 or json.loads(row["shapes"])[0][1] % 2)
    if "case" in attrs:  # Scalar access, and a copy's latency.
        return bool(attrs["cores"] == 1)
    return row["op"] in ("Cast", "EmptySimtKernel")  # Launches.


def read_cases(timings: Path) -> Iterator[Case]:
    for name in FILES:
        for row in csv.DictReader((timings / name).read_text().splitlines()):
            attrs = json.loads(row["attrs"])
            if kernel := kernel_for(row, attrs):
                measured_us, fitted = float(row["microseconds"]), is_fitted(row, attrs)
                yield Case(row["soc"], row["op"], *kernel, measured_us, fitted, attrs.get("case"))


def launch(case: Case, count: int, build: Path) -> tuple[float, float]:
    """The estimated microseconds and the counted bytes, with `count` as each core's work."""
    target, _, mhz = CHIPS[case.soc]
    settings = case.settings | {"count": count, "mhz": mhz, "hbm_gb_per_s": HBM_GB_PER_S}
    arguments = [str(part) for pair in settings.items() for part in pair]
    command = [str(build / f"estimate_{target}"), case.kernel, *arguments]
    microseconds, counted = subprocess.check_output(command, text=True).split()
    return float(microseconds), float(counted)


def estimate(case: Case, build: Path) -> float:
    """Long runs are extrapolated from runs of two tiles and four."""
    count, tile = case.settings["count"], case.settings["tile"]
    if count <= 6 * tile:
        return launch(case, count, build)[0]
    two, four = (launch(case, tiles * tile, build)[0] for tiles in (2, 4))
    return four + (four - two) * (count / tile - 4) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timings", type=Path, default=TIMINGS)
    parser.add_argument("--build", type=Path, default=BUILD, help="built with ASCOPS_TESTS=ON")
    options = parser.parse_args()
    errors: dict[tuple[str, str], list[float]] = {}
    row = "{:<9}{:<8} {:<18} {:<18} {:>5} {:>10} {:>12} {:>12} {:>6}".format
    print(row("", "soc", "op", "kernel", "cores", "per core", "measured us", "estimated us", "off"))
    for case in read_cases(options.timings):
        estimated_us = estimate(case, options.build)
        error = estimated_us / case.measured_us - 1
        use = "fitted" if case.fitted else "held out"
        for group in ("all", CHIPS[case.soc][0], case.op):
            errors.setdefault((use, group), []).append(abs(error))
        sizes = case.settings["cores"], case.settings["count"]
        times = f"{case.measured_us:.2f}", f"{estimated_us:.2f}", f"{error:+.0%}"
        print(row(use, case.soc, case.op, case.kernel, *sizes, *times))
    for (use, group), values in sorted(errors.items()):
        median, worst = statistics.median(values), max(values)
        print(f"{use}, {group}: {len(values)} rows, median error {median:.0%}, worst {worst:.0%}")


if __name__ == "__main__":
    main()
