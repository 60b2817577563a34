"""Times what the main table leaves out: other dtypes, views, 3-D, and the TensorFlow entry."""

import ascops
import numpy as np
import torch
from ascops._runtime.timing import paired_seconds
from ascops._testing import cases

from benchmarks.tensors import on_tensors, with_aten
from benchmarks.workloads import average_pool, convolution, make_row, max_pool, mean, pad

IMAGES = [8, 48, 61, 57]
LAYERS = {
    "mean of rows": mean(IMAGES, [2, 3]),
    "mean of columns": mean(IMAGES, [0, 1]),
    "pad": pad("Reflection", IMAGES, [2] * 4),
    "average pool": average_pool(IMAGES, 3, 2, 1),
    "max pool": max_pool(IMAGES, [12, 12]),
}


def build(layer, dtype, layout):
    return on_tensors(cases.build(make_row("", layer, dtype, layout)))


def pairs():
    for name, layer in LAYERS.items():
        for dtype in ["float64", *(["complex64", "complex128"] if "pool" not in name else [])]:
            case = build(layer, dtype, "contiguous")
            yield f"{name}, {dtype}", case.run, with_aten(case).run
        case = build(layer, "float32", "sliced")
        yield f"{name}, cropped view", case.run, with_aten(case).run
    for dtype in (np.int8, np.int32, np.int64):
        x = np.ones(IMAGES, dtype)
        for axes in ((2, 3), (0, 1)):
            name = f"mean over {axes}, {x.dtype} (NumPy)"
            yield name, lambda x=x, a=axes: ascops.mean(x, a), lambda x=x, a=axes: x.mean(a)
    strided = torch.randn(8, 48, 61, 114)[..., ::2]
    yield "mean, every other column", lambda: ascops.mean(strided, 1), lambda: strided.mean(1)
    arguments = (torch.ones(()).expand(8, 48, 63, 59), torch.empty(IMAGES), [1] * 4)
    functions = (ascops.replication_pad2d_backward, torch.ops.aten.replication_pad2d_backward)
    yield "pad, broadcast gradient", *(lambda f=f: f(*arguments) for f in functions)
    case = build(convolution([2, 32, 12, 20, 20], 48, 3, 1, 1), "float32", "")
    yield "convolution input, 3-D", case.run, with_aten(case).run
    last = build(average_pool(IMAGES, 3, 1, 1, count_include_pad=False), "float32", "channels_last")
    nhwc = last.args[0].movedim(1, -1)
    yield (
        "avg_pool_grad, SAME, NHWC",
        lambda: ascops.avg_pool_grad(nhwc.shape, nhwc, 3, 1, "SAME"),
        with_aten(last).run,
    )


def main():
    print(f"{'call':<44} {'ascops ms':>9} {'peer ms':>9} {'speed-up':>8}")
    for name, *functions in pairs():
        ours, theirs = paired_seconds(functions)
        print(
            f"{name:<44} {ours * 1e3:>9.3f} {theirs * 1e3:>9.3f} {theirs / ours:>8.2f}", flush=True
        )


if __name__ == "__main__":
    main()
