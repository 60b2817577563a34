"""Counts traffic and estimates time in strict mode. Nothing here runs on an NPU."""

import math
from collections import Counter

import ascops
import numpy as np
from ascops._runtime.library import cpu_library
from ascops._testing import cases

from benchmarks.common import A2, REGBASE, Summary, chosen_rows, parser
from benchmarks.published import published_rows


def ideal_us(row, compulsory_bytes, soc):
    work = 0
    if "weight" in (shapes := row["shapes"]):
        windows = shapes["input" if row["attrs"].get("transposed") else "grad_output"]
        products = sum(row["attrs"]["output_mask"][:2]) if "Backward" in row["entry"] else 1
        work = products * math.prod([*windows, *shapes["weight"][1:]])
    with cpu_library().planning_for(soc):
        chip = cpu_library().chip()
    return chip.ideal_us(compulsory_bytes, work, "hf32" if row.get("hf32") else row["dtype"])


def in_hf32(case, row):
    """The array API never lowers precision, so this calls the C entry."""
    out = np.empty(row["shapes"]["grad_output"], np.float32)
    return case._replace(function=lambda *args: ascops.aclnn.aclnnConvolution(*args, out, 1))


def run(row, soc):
    """Prints the row's figures, and returns them after its family."""
    case = cases.build(row)
    case = in_hf32(case, row) if row.get("hf32") else case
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
    return case.family, traffic, share, lead, estimated


def main():
    options = parser(__doc__)
    options.add_argument("--soc", action="append", choices=[A2, REGBASE], help="default: both")
    arguments = options.parse_args()
    traffics, shares, leads = Summary(), Summary(), Summary()
    print(
        f"{'row':<48} {'chip':<17} launches traffic  est. us scalar us  share  busiest CANN / ours"
    )
    resnet_us = Counter()
    for row in chosen_rows(arguments, for_npu=True):
        for soc in arguments.soc or [A2, REGBASE]:
            family, traffic, share, _, estimated = run(row, soc)
            if "count" in row:
                resnet_us[f"{row['memory_format']} on {soc}"] += row["count"] * estimated
            traffics.add(f"{family} on {soc}", traffic)
            shares.add(f"{family} on {soc}", share)
    for row in published_rows() if arguments.fresh is None and not arguments.rows else []:
        if all(word in row["id"] + row["entry"] for word in arguments.k.split()):
            family, _, _, lead, _ = run(row, row["soc"])
            family = "transposed convolution" if row["attrs"].get("transposed") else family
            leads.add(f"{family} on {'the 950' if '950' in row['soc'] else 'A2'}", lead)
    traffics.print("counted traffic / compulsory bytes", worst=max)
    shares.print("ideal time / estimated time")
    for name, total in resnet_us.items():
        print(f"These layers of ResNet-50, {name}: {total / 1000:.2f} ms")
    if leads.values:
        leads.print("CANN's measured time / our estimated time")


if __name__ == "__main__":
    main()
