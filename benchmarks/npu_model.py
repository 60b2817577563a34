"""Counts traffic and estimates time in strict mode. Nothing here runs on an NPU."""

import math

import ascops
from ascops._testing import cases

from benchmarks.common import A2, REGBASE, Summary, chosen_rows, parser
from benchmarks.published import published_rows

BYTES_PER_US = 1.6e6
LAUNCH_US = 4
# Cube cores x MHz x the 4096 16-bit multiply-adds of one cycle.
MULTIPLY_ADDS_PER_US = {A2: 24 * 1850 * 4096, REGBASE: 28 * 1650 * 4096}


def ideal_us(row, compulsory_bytes, soc):
    shapes = row["shapes"]
    work = math.prod([*shapes["grad_output"], *shapes["weight"][1:]]) if "weight" in shapes else 0
    cube_us = work and work / MULTIPLY_ADDS_PER_US[soc]
    return max(compulsory_bytes / BYTES_PER_US, cube_us) + LAUNCH_US


def with_batch(row, batch):
    shapes = row["shapes"]
    images = {name: [batch, *shapes[name][1:]] for name in ("input", "grad_output")}
    return row | {"shapes": shapes | images}


def run(row, soc):
    """Prints the row's figures, and returns them after its family."""
    case = cases.build(row)
    with ascops.emulate(soc) as trace:
        compulsory = case.compulsory_bytes(case.run())
    launches = trace.launches
    traffic = sum(one.bytes_read + one.bytes_written for one in launches) / compulsory
    estimated = sum(one.estimated_us for one in launches)
    share = ideal_us(row, compulsory, soc) / estimated
    scalar = sum(one.busy_us["S"] for one in launches)
    busiest = max(launches, key=lambda one: one.estimated_us).busiest_pipe
    lead = row.get("published_us", 0) / estimated
    print(
        f"{row['id']:<48} {soc:<17} {len(launches):>8} {traffic:>7.2f} {estimated:>8.1f} "
        f"{scalar:>9.1f} {share:>6.2f}  {busiest:<7}" + (f" {lead:>11.2f}" if lead else ""),
        flush=True,
    )
    return case.family, traffic, share, lead


def main():
    options = parser(__doc__)
    options.add_argument("--soc", action="append", choices=[A2, REGBASE], help="default: both")
    options.add_argument("--conv-batch", type=int, help="the convolutions' batch size")
    arguments = options.parse_args()
    traffics, shares, leads = Summary(), Summary(), Summary()
    print(
        f"{'row':<48} {'chip':<17} launches traffic  est. us scalar us  share  busiest CANN / ours"
    )
    for row in chosen_rows(arguments):
        if arguments.conv_batch and "Conv" in row["entry"]:
            row = with_batch(row, arguments.conv_batch)
        for soc in arguments.soc or [A2, REGBASE]:
            family, traffic, share, _ = run(row, soc)
            traffics.add(f"{family} on {soc}", traffic)
            shares.add(f"{family} on {soc}", share)
    for row in published_rows() if arguments.fresh is None and not arguments.rows else []:
        if all(word in row["id"] + row["entry"] for word in arguments.k.split()):
            family, _, _, lead = run(row, row["soc"])
            leads.add(f"{family} on {'the 950' if '950' in row['soc'] else 'A2'}", lead)
    traffics.print("counted traffic / compulsory bytes", worst=max)
    shares.print("ideal time / estimated time")
    if leads.values:
        leads.print("CANN's measured time / our estimated time")


if __name__ == "__main__":
    main()
