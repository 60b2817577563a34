"""Times ascops beside CANN's operators, as torch_npu calls them, on an NPU."""

import torch
from ascops import adaptive_max_pool2d_backward, max_pool2d_with_indices_backward
from ascops._ops.max_pool import gives_masks
from ascops._runtime.timing import paired_seconds
from ascops._testing import cases

from benchmarks.common import Summary, chosen_rows, parser
from benchmarks.tensors import as_array, as_tensor, on_tensors, to_npu, why_no_npu, with_aten


def on_device(case):
    """torch_npu's max pools, but for adaptive 2-D ones, give int32 indices. A2 takes no others."""

    def moved(array):
        narrows = (
            case.family == "max pool"
            and array.dtype == "int64"
            and case.function is not adaptive_max_pool2d_backward
        )
        return to_npu(as_tensor(array.astype("int32") if narrows else array))

    return on_tensors(case, moved)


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
        if host.error_share(as_array(result)) > 1:
            raise SystemExit(f"{row['id']} is wrong on the device")
        if case.function is max_pool2d_with_indices_backward and gives_masks(result.device):
            print(f"{row['id']:<48} CANN wants a mask; set TORCH_NPU_USE_COMPATIBLE_IMPL=1")
            continue
        try:
            with_aten(case).run()
            torch.npu.synchronize()
        except RuntimeError as error:
            print(f"{row['id']:<48} CANN refuses it: {str(error).splitlines()[0]}")
            continue
        ours, theirs = paired_seconds([case.run, with_aten(case).run], wait=torch.npu.synchronize)
        print(
            f"{row['id']:<48} {ours * 1e6:>10.1f} {theirs * 1e6:>10.1f} {theirs / ours:>8.2f} "
            f"{case.compulsory_bytes(result) / ours / 1e9:>7.0f}",
            flush=True,
        )
        speedups.add(case.family, theirs / ours)
    speedups.print("speed-up over CANN")


if __name__ == "__main__":
    main()
