"""Counts traffic and estimates time in strict mode. Nothing here runs on an NPU."""

import ascops

from benchmarks.common import Summary, chosen_rows, parser
from tests import cases
from tests.accuracy import A2, REGBASE

BYTES_PER_US = 1.6e6
LAUNCH_US = 4


def main():
    options = parser(__doc__)
    options.add_argument("--soc", action="append", help=f"default: {A2} and {REGBASE}")
    arguments = options.parse_args()
    traffics, shares = Summary(), Summary()
    print(f"{'row':<48} {'chip':<17} launches traffic  est. us  share  busiest")
    for row in chosen_rows(arguments):
        case = cases.build(row)
        for soc in arguments.soc or [A2, REGBASE]:
            with ascops.emulate(soc) as trace:
                compulsory = case.compulsory_bytes(case.run())
            launches = trace.launches
            traffic = sum(one.bytes_read + one.bytes_written for one in launches) / compulsory
            estimated = sum(one.estimated_us for one in launches)
            share = (compulsory / BYTES_PER_US + LAUNCH_US) / estimated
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
