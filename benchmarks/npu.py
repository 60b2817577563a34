"""Times ascops beside CANN's operators, as torch_npu calls them, on an NPU."""

from dataclasses import replace

import torch

from benchmarks.common import Summary, chosen_rows, paired_seconds, parser
from tests import cases
from tests.accuracy import to_npu
from tests.conftest import why_no_npu

# Between two syncs, so that the cost of a sync is not what is measured.
CALLS = 10


def on_device(case):
    """torch_npu's 3-D max pools give int32 indices, and CANN takes no others on A2."""
    narrows = case.family == "max pool" and case.tensors[0].dim() == 5
    tensors = [x.int() if narrows and x.dtype == torch.int64 else x for x in case.tensors]
    return replace(case, tensors=tuple(map(to_npu, tensors)))


def repeated(case, function):
    def run():
        for _ in range(CALLS):
            case.run(function)
        torch.npu.synchronize()

    return run


def main(argv=None):
    arguments = parser(__doc__).parse_args(argv)
    if why_no_npu():
        print(f"skipped: {why_no_npu()}")
        return
    speedups = Summary()
    print(f"Wall time, with the host's share, on {torch.npu.get_device_name()}")
    print(f"{'row':<48} {'ascops us':>10} {'CANN us':>10} {'speed-up':>8} {'GB/s':>7}")
    for row in chosen_rows(arguments):
        host = cases.build(row)
        case = on_device(host)
        result = case.run()
        host.check(torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, result))
        try:
            repeated(case, case.theirs)()
        except RuntimeError as error:
            print(f"{row['id']:<48} CANN refuses it: {str(error).splitlines()[0]}")
            continue
        pair = paired_seconds([repeated(case, case.ours), repeated(case, case.theirs)])
        ours, theirs = (seconds / CALLS for seconds in pair)
        print(
            f"{row['id']:<48} {ours * 1e6:>10.1f} {theirs * 1e6:>10.1f} {theirs / ours:>8.2f} "
            f"{case.compulsory_bytes(result) / ours / 1e9:>7.0f}",
            flush=True,
        )
        speedups.add(case.family, theirs / ours)
    speedups.print("speed-up over CANN")


if __name__ == "__main__":
    main()
