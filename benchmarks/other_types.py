"""Times what the main table leaves out: other dtypes, views, 3-D, and the TensorFlow entry."""

import ascops
import numpy as np
import torch

from benchmarks.common import paired_seconds
from benchmarks.workloads import average_pool, convolution, make_row, max_pool, mean, pad
from tests import cases

IMAGES = [8, 48, 61, 57]
LAYERS = {
    "mean of rows": mean(IMAGES, [2, 3]),
    "mean of columns": mean(IMAGES, [0, 1]),
    "pad": pad("Reflection", IMAGES, [2] * 4),
    "average pool": average_pool(IMAGES, 3, 2, 1),
    "max pool": max_pool(IMAGES, [12, 12]),
}


def pairs():
    for name, layer in LAYERS.items():
        for dtype in ["float64", *(["complex64", "complex128"] if "pool" not in name else [])]:
            case = cases.build(make_row(name, layer, dtype, "contiguous"))
            yield f"{name}, {dtype}", case.run, lambda c=case: c.run(c.theirs)
        case = cases.build(make_row(name, layer, "float32", "sliced"))
        yield f"{name}, cropped view", case.run, lambda c=case: c.run(c.theirs)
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
    case = cases.build(make_row("", convolution([2, 32, 12, 20, 20], 48, 3, 1, 1), "float32", ""))
    yield "convolution input, 3-D", case.run, lambda: case.run(case.theirs)
    last = cases.build(
        make_row("", average_pool(IMAGES, 3, 1, 1, False), "float32", "channels_last")
    )
    nhwc = last.tensors[0].movedim(1, -1)
    yield (
        "avg_pool_grad, SAME, NHWC",
        lambda: ascops.avg_pool_grad(nhwc.shape, nhwc, 3, 1, "SAME"),
        lambda: last.run(last.theirs),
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
