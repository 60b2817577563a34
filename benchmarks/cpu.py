"""Times fast mode beside eager PyTorch and a plain copy of the same bytes, with equal threads."""

from pathlib import Path

import torch
from ascops._runtime.timing import paired_seconds
from ascops._testing import cases

from benchmarks.chart import draw
from benchmarks.common import Summary, chosen_rows, parser
from benchmarks.tensors import on_tensors, with_aten


def main():
    options = parser(__doc__)
    options.add_argument("--threads", type=int, default=torch.get_num_threads())
    options.add_argument("--chart", type=Path, help="draw the speed-ups into this SVG file")
    arguments = options.parse_args()
    torch.set_num_threads(arguments.threads)  # ascops follows it.
    speedups, copies = Summary(), Summary()
    print(f"{'row':<48} {'ascops ms':>9} {'torch ms':>9} {'speed-up':>8} {'x copy':>7}")
    for row in chosen_rows(arguments):
        case = on_tensors(cases.build(row))
        source = torch.ones(case.compulsory_bytes(case.run()) // 8 + 1)
        target = torch.empty_like(source)
        ours, theirs, copy = paired_seconds(
            [case.run, with_aten(case).run, lambda a=target, b=source: a.copy_(b)]
        )
        print(
            f"{row['id']:<48} {ours * 1e3:>9.3f} {theirs * 1e3:>9.3f} "
            f"{theirs / ours:>8.2f} {ours / copy:>7.2f}",
            flush=True,
        )
        speedups.add(case.family, theirs / ours)
        width = "float32" if row["dtype"] == "float32" else "16-bit"
        speedups.add(f"{case.family}, {width}", theirs / ours)
        copies.add(case.family, ours / copy)
    speedups.print("speed-up over PyTorch")
    copies.print("time over a plain copy", worst=max)
    if arguments.chart:
        groups = {name: values for name, values in speedups.values.items() if "," in name}
        arguments.chart.write_text(draw(groups))


if __name__ == "__main__":
    main()
