"""Plans many valid calls for every chip, and runs none. No call may be refused."""

import math
import os
import random
import re

import ascops
import pytest
import torch
from ascops._testing.conv import output_shape

CALLS_PER_FAMILY = int(os.environ.get("ASCOPS_SWEEP_CALLS", "3400"))
FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def chips():
    """Fast mode, and every name that the refusal of a wrong one lists."""
    with pytest.raises(ascops.AclnnError) as refusal, ascops.emulate("none"):
        pass
    names = re.findall(r"Ascend\S+", str(refusal.value))
    assert len(names) >= 6
    return [None] * (len(names) // 3) + names


class Draw(random.Random):
    def size(self, most=2**33):
        """Mostly like a model's, but often next to a power of two, and of any magnitude."""
        exponent = self.uniform(0, self.choice([3, 3, 6, 6, 9, 12, 17, 33]))
        size = self.choice([int(2**exponent), 2 ** int(exponent) + self.randint(-1, 1)])
        return max(1, min(size, most))

    def sizes(self, count):
        return [self.size() for _ in range(count)]

    def tensor(self, shape, dtype, dense=False):
        """Contiguous, channels-last, permuted, sliced, expanded or overlapping."""
        if math.prod(shape) * 4 ** len(shape) >= 2**55:
            raise OverflowError
        order = list(range(len(shape)))
        style = self.choice(["first", "last"] + ["first", "last", "any", "any"] * (not dense))
        if style == "last" and len(shape) > 2:
            order.append(order.pop(1))
        if style == "any" and self.random() < 0.5:
            self.shuffle(order)
        strides, span = [0] * len(shape), 1
        for axis in reversed(order):
            odd = [span, span, span, 2 * span, span + 3, 0, 1, span // 2]
            strides[axis] = self.choice(odd) if style == "any" else span
            span = max(span, strides[axis] * shape[axis])
        return torch.empty_strided(shape, strides, dtype=dtype, device="meta")

    def windows(self, cells, dilates, pads_freely=False):
        """Kernel, stride, padding, dilation and the number of windows, each for every axis."""
        axes = []
        for size in cells:
            kernel = self.size(size)
            dilation = self.size((size - 1) // max(kernel - 1, 1)) if dilates else 1
            dilation = self.choice([1, 1, dilation])
            span = (kernel - 1) * dilation + 1
            stride = self.choice([1, 1, 2, kernel, self.size()])
            padding = self.choice([0, kernel // 2, *[span // 2, self.size()] * pads_freely])
            count = (size + 2 * padding - span) // stride + 1
            axes.append((kernel, stride, padding, dilation, count))
        return map(list, zip(*axes, strict=True))


def mean(draw):
    dtype = draw.choice([*FLOATS, *FLOATS, torch.float64, torch.complex64, torch.int16])
    shape = draw.sizes(draw.choice([1, 2, 3, 4, 4, 5, 8]))
    axes = [axis for axis in range(len(shape)) if draw.random() < 0.5]
    return ascops.mean, draw.tensor(shape, dtype), axes


def pad(draw):
    dtype = draw.choice([*FLOATS, *FLOATS, torch.float64, torch.complex64])
    kind, axes = draw.choice(["reflection", "replication"]), draw.randint(1, 3)
    shape = draw.sizes(axes + 2)
    padded, padding = list(shape), []
    for axis in range(-1, -axes - 1, -1):
        most = shape[axis] if kind == "reflection" else 2**33
        padding += [draw.size(most) - 1, draw.choice([draw.size(most) - 1, 1 - draw.size(most)])]
        padding[-1] = max(padding[-1], 1 - shape[axis])
        padded[axis] += sum(padding[-2:])
    function = getattr(ascops, f"{kind}_pad{axes}d_backward")
    return function, draw.tensor(padded, dtype), draw.tensor(shape, dtype, dense=True), padding


def average_pool(draw):
    dtype, axes = draw.choice([*FLOATS, *FLOATS, torch.float64]), draw.randint(2, 3)
    shape = draw.sizes(axes + 2)
    kernel, stride, padding, _, counts = draw.windows(shape[2:], dilates=False)
    window = (kernel, stride, padding, False, draw.random() < 0.5, None)
    if draw.random() < 0.5:
        return getattr(ascops, f"avg_pool{axes}d"), draw.tensor(shape, dtype), *window
    tensors = draw.tensor(shape[:2] + counts, dtype), draw.tensor(shape, dtype, dense=True)
    return getattr(ascops, f"avg_pool{axes}d_backward"), *tensors, *window


def adaptive_average_pool(draw):
    dtype, axes = draw.choice([*FLOATS, *FLOATS, torch.float64]), draw.randint(2, 3)
    shape, counts = draw.sizes(axes + 2), [draw.size(2**26) for _ in range(axes)]
    grad, x = draw.tensor(shape[:2] + counts, dtype), draw.tensor(shape, dtype)
    if draw.random() < 0.5:
        return getattr(ascops, f"adaptive_avg_pool{axes}d"), x, counts
    return getattr(ascops, f"adaptive_avg_pool{axes}d_backward"), grad, x


def max_pool_tensors(draw, shape, counts):
    if math.prod(shape[2:]) >= 2**31:  # The documented limit of A2.
        raise OverflowError
    dtype = draw.choice([*FLOATS, *FLOATS, torch.float64])
    indices = draw.tensor(shape[:2] + counts, draw.choice([torch.int32, torch.int64]))
    return draw.tensor(indices.shape, dtype), draw.tensor(shape, dtype, dense=True), indices


def adaptive_max_pool(draw):
    axes = draw.randint(2, 3)
    shape = draw.sizes(axes + 2)
    counts = [draw.choice([draw.size(2**30), max(1, size // draw.size(9))]) for size in shape[2:]]
    tensors = max_pool_tensors(draw, shape, counts)
    if draw.random() < 0.5:
        x = draw.tensor(shape, tensors[0].dtype)
        return getattr(ascops, f"adaptive_max_pool{axes}d"), x, counts
    return getattr(ascops, f"adaptive_max_pool{axes}d_backward"), *tensors


def max_pool(draw):
    axes = draw.randint(2, 3)
    shape = draw.sizes(axes + 2)
    *window, counts = draw.windows(shape[2:], dilates=True)
    grad, x, indices = max_pool_tensors(draw, shape, counts)
    name = f"max_pool{axes}d_with_indices"
    if draw.random() < 0.5:
        return getattr(ascops, name), draw.tensor(shape, x.dtype), *window
    return getattr(ascops, f"{name}_backward"), grad, x, *window, False, indices


def convolution(draw):
    groups, inputs, filters = draw.size(2**31 - 1), draw.size(), draw.size()
    groups, inputs, filters = draw.choice(
        [(1, inputs, filters), (groups, inputs, filters), (groups, 1, 1), (groups, 1, filters)]
    )
    images, cells = draw.size(), draw.sizes(draw.randint(1, 3))
    kernel, *window, counts = draw.windows(cells, dilates=True, pads_freely=True)
    shapes = (
        [images, groups * filters, *counts],
        [images, groups * inputs, *cells],
        [groups * filters, inputs, *kernel],
    )
    dtype = draw.choice(FLOATS)
    tensors = [draw.tensor(shape, dtype) for shape in shapes]
    stride, padding, dilation = window
    spans = ((k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True))
    axes = zip(cells, spans, stride, padding, strict=True)
    transposed = draw.random() < 0.3
    extra = [(size + 2 * p - span) % s * transposed for size, span, s, p in axes]
    grad, x, weight = tensors[1::-1] + tensors[2:] if transposed else tensors
    attributes = (*window, transposed, extra, groups)
    if draw.random() < 0.3:
        return ascops.convolution, x, weight, draw.tensor(grad.shape[1:2], dtype), *attributes
    mask = [draw.random() < 0.8 for _ in range(3)]
    return ascops.convolution_backward, grad, x, weight, None, *attributes, mask


def result_bytes(function, arguments):
    if function is ascops.convolution_backward:
        wanted = zip(arguments[1:3], arguments[-1], strict=False)
        return sum(a.numel() * a.itemsize for a, made in wanted if made)
    x, weight, _, *attributes = arguments
    return math.prod(output_shape(x.shape, weight.shape, *attributes)) * x.itemsize


@pytest.mark.parametrize(
    "family",
    [mean, pad, average_pool, adaptive_average_pool, adaptive_max_pool, max_pool, convolution],
)
def test_every_valid_call_has_a_plan(family):
    draw, socs = Draw(family.__name__), chips()
    planned, refusals = 0, []
    while planned < CALLS_PER_FAMILY:
        try:
            function, *arguments = family(draw)
        except OverflowError:
            continue
        planned += 1
        soc = socs[planned % len(socs)]
        try:
            plan = ascops.explain(function, *arguments, soc=soc)
        except ascops.AclnnError as error:
            shown = [(a.shape, a.stride(), a.dtype) if torch.is_tensor(a) else a for a in arguments]
            refusals.append(f"{soc} {error} {shown}")
            continue
        assert all(1 <= launch.cores <= 128 for launch in plan.launches)
        if family is convolution:
            sizes = [a.numel() * a.itemsize for a in arguments if torch.is_tensor(a)]
            assert (
                plan.workspace_bytes <= 2 * (sum(sizes) + result_bytes(function, arguments)) + 2**24
            )
        else:
            assert len(plan.launches) <= 1 + (family is mean)
            assert plan.workspace_bytes <= 2**24
    assert not refusals, f"{len(refusals)} refused:\n" + "\n".join(refusals[:8])
