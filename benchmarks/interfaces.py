"""Times each way of calling an operator, on tiny and large tensors, with a cached plan and without.

The last column is the time over that of the same `torch.ops.aten` call.
"""

import argparse
import statistics
import time
import timeit
from contextlib import nullcontext

import ascops
import ascops.torch
import torch
from ascops._runtime.call import cached_plan
from ascops.torch._override import _objections

aten = torch.ops.aten
SHAPES = {"tiny": (1, 2, 4, 4), "large": (8, 64, 56, 56)}


def calls(shape):
    """For each operator, its aten arguments, its C entry and that entry's inputs."""
    x = torch.randn(shape)
    half, indices = aten.adaptive_max_pool2d(x, [shape[2] // 2, shape[3] // 2])
    pad = (aten.replication_pad2d(x, [1] * 4), x, [1] * 4)
    pool = (half, x, [2, 2], [2, 2], [0, 0], False, True)
    window = ([1, 1], [1, 1], [1, 1], False, [0, 0], shape[1], [True] * 3)
    depthwise = (torch.randn(shape), x, torch.randn(shape[1], 1, 3, 3), [shape[1]], *window)
    return {
        "mean": ((x, [2, 3]), "aclnnMean", (x, [2, 3], False, torch.float32)),
        "replication_pad2d_backward": (pad, "aclnnReplicationPad2dBackward", pad),
        "avg_pool2d_backward": ((*pool, None), "aclnnAvgPool2dBackward", (*pool, 0, 0)),
        "adaptive_max_pool2d_backward": (
            *((half, x, indices), "aclnnAdaptiveMaxPool2dBackward", (half, x, indices)),
        ),
        "convolution_backward": (depthwise, "aclnnConvolutionBackward", (*depthwise, 0)),
    }


def interfaces(name, arguments, entry, inputs):
    """Each is a function and the scope to call it in."""
    ours, theirs = getattr(ascops, name), getattr(getattr(aten, name), "dim", getattr(aten, name))
    custom, direct = getattr(torch.ops.ascops, name).default, getattr(ascops.aclnn, entry)
    arrays = [x.numpy() if torch.is_tensor(x) else x for x in arguments]
    outs = torch.utils._pytree.tree_leaves(ours(*arguments))

    def stock():
        return theirs(*arguments)

    return stock, {
        "aclnn": (lambda: direct(*inputs, *outs), nullcontext),
        "NumPy": (lambda: ours(*arrays), nullcontext),
        "torch": (lambda: ours(*arguments), nullcontext),
        "torch.ops": (lambda: custom(*arguments), nullcontext),
        "override, always": (stock, lambda: ascops.torch.enabled(always=True)),
        "override, default": (stock, ascops.torch.enabled),
    }


def warm_seconds(function):
    """The best of several batches, each too short to be preempted often."""
    batch = max(1, int(3e-4 / min(timeit.repeat(function, number=1, repeat=2))))
    return min(timeit.repeat(function, number=batch, repeat=5)) / batch


def cold_seconds(function, scope):
    taken = []
    for _ in range(7):
        cached_plan.cache_clear()
        _objections.cache_clear()
        with scope():
            start = time.perf_counter()
            function()
            taken.append(time.perf_counter() - start)
    return statistics.median(taken)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"{'operator':<29} {'size':<6} {'interface':<18} {'cold us':>9} {'warm us':>9} x aten")
    for size, shape in SHAPES.items():
        for name, described in calls(shape).items():
            stock, ways = interfaces(name, *described)
            for title, (function, scope) in ways.items():
                ours, theirs = [], []
                for _ in range(4):  # They take turns, so that a noisy spell hits both alike.
                    with scope():
                        ours.append(warm_seconds(function))
                    theirs.append(warm_seconds(stock))
                warm, ratio = min(ours), min(ours) / min(theirs)
                cold = cold_seconds(function, scope)
                print(
                    f"{name:<29} {size:<6} {title:<18} {cold * 1e6:>9.0f} {warm * 1e6:>9.1f} "
                    f"{ratio:>6.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
