"""Counts traffic and estimates time in strict mode. Nothing here runs on an NPU."""

import math

import ascops
from ascops._testing import cases

from benchmarks.common import A2, REGBASE, Summary, chosen_rows, parser

BYTES_PER_US = 1.6e6
LAUNCH_US = 4
# Cube cores x MHz x the 4096 16-bit multiply-adds of one cycle.
MULTIPLY_ADDS_PER_US = {A2: 24 * 1850 * 4096, REGBASE: 28 * 1650 * 4096}


def ideal_us(row, compulsory_bytes, soc):
    shapes = row["shapes"]
    work = math.prod([*shapes["grad_output"], *shapes["weight"][1:]]) if "weight" in shapes else 0
    return max(compulsory_bytes / BYTES_PER_US, work / MULTIPLY_ADDS_PER_US[soc]) + LAUNCH_US


def with_batch(row, batch):
    shapes = row["shapes"]
    images = {name: [batch, *shapes[name][1:]] for name in ("input", "grad_output")}
    return row | {"shapes": shapes | images}


def main():
    options = parser(__doc__)
    options.add_argument("--soc", action="append", choices=[A2, REGBASE], help="default: both")
    options.add_argument("--conv-batch", type=int, help="the convolutions' batch size")
    arguments = options.parse_args()
    traffics, shares = Summary(), Summary()
    print(f"{'row':<48} {'chip':<17} launches traffic  est. us  share  busiest")
    for given in chosen_rows(arguments):
        row = (
            with_batch(given, arguments.conv_batch)
            if arguments.conv_batch and "Conv" in given["entry"]
            else given
        )
        case = cases.build(row)
        for soc in arguments.soc or [A2, REGBASE]:
            with ascops.emulate(soc) as trace:
                compulsory = case.compulsory_bytes(case.run())
            launches = trace.launches
            traffic = sum(one.bytes_read + one.bytes_written for one in launches) / compulsory
            estimated = sum(one.estimated_us for one in launches)
            share = ideal_us(row, compulsory, soc) / estimated
            busiest = max(launches, key=lambda one: one.estimated_us).busiest_pipe
            print(
                f"{row['id']:<48} {soc:<17} {len(launches):>8} {traffic:>7.2f} "
                f"{estimated:>8.1f} {share:>6.2f}  {busiest}",
                flush=True,
            )
            traffics.add(f"{case.family} on {soc}", traffic)
            shares.add(f"{case.family} on {soc}", share)
    traffics.print("counted traffic / compulsory bytes", worst=max)
    shares.print("ideal time / estimated time")


if __name__ == "__main__":
    main()
