"""Turns a row of a case table into calls. The tests and the benchmarks share this.

A row has `entry`, `dtype`, `shapes` and `attrs`, and may have `memory_format`, `values` and `seed`.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import ascops
import torch
import torch.nn.functional as F

from tests.accuracy import assert_linear_map
from tests.references import (
    assert_convolution,
    average_pool_gradient,
    max_pool_gradient,
    same_padding,
)

aten = torch.ops.aten


@dataclass
class Case:
    family: str
    ours: Callable  # Both are called with the tensors, then the attributes.
    theirs: Callable
    tensors: tuple
    attributes: tuple
    reads: tuple = (0,)  # The tensors whose contents matter.
    checker: Callable | None = None

    def run(self, function=None):
        return (function or self.ours)(*self.tensors, *self.attributes)

    def check(self, got):
        """By default the result is linear in the first tensor, and the others give only a shape."""
        if self.checker:
            return self.checker(got)
        source, *others = self.tensors

        def reference(wide):
            alike = [wide.new_empty(other.shape) for other in others]
            return self.theirs(wide, *alike, *self.attributes)

        return assert_linear_map(got, reference, source)

    def compulsory_bytes(self, result):
        results = result if isinstance(result, tuple) else (result,)
        moved = [*(self.tensors[i] for i in self.reads), *results]
        return sum(tensor.nbytes for tensor in moved if tensor is not None)


def draw(row, name):
    shape = row["shapes"][name]
    kind, *parameters = row.get("values", {}).get(name, ["unspecified"])
    generator = torch.Generator().manual_seed(len(name) + row.get("seed", 0))
    if kind == "const":
        values = torch.full(shape, float(parameters[0]), dtype=torch.float64)
    elif kind == "uniform":
        low, high = map(float, parameters)
        values = torch.rand(shape, generator=generator).double() * (high - low) + low
    elif kind == "normal":
        values = torch.randn(shape, generator=generator) * parameters[3] + parameters[0]
    else:
        values = torch.randn(shape, generator=generator)
    return arranged(values.to(getattr(torch, row["dtype"])), row)


def arranged(tensor, row):
    layout = row.get("memory_format", "contiguous")
    if layout == "channels_last" and tensor.dim() > 2:
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1)
    if layout == "sliced":  # A crop of a slightly larger tensor.
        larger = tensor.new_empty([*tensor.shape[:-1], tensor.shape[-1] + 3])
        return larger[..., 1:-2].copy_(tensor)
    return tensor


def blank(row, name):
    return arranged(torch.empty(row["shapes"][name], dtype=getattr(torch, row["dtype"])), row)


def mean_case(row):
    attrs, x = row["attrs"], draw(row, "input")
    if row["entry"] == "aclnnGlobalAveragePool":
        dims = list(range(2, x.dim()))
        return Case("mean", ascops.global_average_pool, lambda x: x.mean(dims, True), (x,), ())
    attributes = (attrs["dims"], attrs["keepdim"])
    if row["entry"] != "aclnnMean":
        noop = attrs["noop_with_empty_axes"]

        def theirs(x, dims, keepdim, noop):
            return x.clone() if noop and not dims else x.mean(dims, keepdim)

        return Case("mean", ascops.reduce_mean, theirs, (x,), (*attributes, noop))
    dtype = getattr(torch, attrs.get("out_dtype", row["dtype"]))
    if dtype == x.dtype:
        return Case("mean", ascops.mean, aten.mean.dim, (x,), attributes)
    return Case(
        "mean",
        lambda *arguments: ascops.mean(*arguments, dtype=dtype),
        lambda *arguments: aten.mean.dim(*arguments, dtype=dtype),
        (x,),
        attributes,
        checker=lambda got: assert_linear_map(got, lambda x: x.mean(*attributes), x.to(dtype)),
    )


def pad_case(row):
    kind, axes = re.fullmatch(r"aclnn(\w+)Pad(\d)dBackward", row["entry"]).groups()
    name = f"{kind.lower()}_pad{axes}d_backward"
    tensors = (draw(row, "grad_output"), blank(row, "input"))
    theirs = getattr(aten, name).default
    return Case("pad", getattr(ascops, name), theirs, tensors, (row["attrs"]["padding"],))


def average_pool_case(row):
    attrs = row["attrs"]
    name = f"avg_pool{row['entry'][len('aclnnAvgPool')]}d_backward"
    names = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
    attributes = (*(attrs[name] for name in names), attrs["divisor_override"] or None)
    grad, x = draw(row, "grad_output"), blank(row, "input")
    case = Case(
        "average pool", getattr(ascops, name), getattr(aten, name).default, (grad, x), attributes
    )
    if name == "avg_pool3d_backward":  # PyTorch refuses an input smaller than the kernel.
        kernel, stride, padding = ((values * 3)[:3] for values in attributes[:3])
        windows = (x.shape[-3:], kernel, stride or kernel, [(pad, pad) for pad in padding])
        case.checker = lambda got: assert_linear_map(
            got, lambda wide: average_pool_gradient(wide, *windows, *attributes[4:]), grad
        )
    return case


def graph_pool_case(row):
    attrs, shape = row["attrs"], row["shapes"]["input"]
    grad, layout = draw(row, "grad_output"), attrs["layout"]
    channel = -1 if layout.endswith("C") else 1
    sizes = shape[1:-1] if channel == -1 else shape[2:]
    kernel, stride, padding = attrs["kernel_size"], attrs["stride"], attrs.get("padding")
    mode = attrs.get("padding_mode")
    options = (attrs.get("count_include_pad", False), attrs.get("divisor_override", 0))
    if row["entry"] == "AvgPool3DGrad":
        pads = [(pad, pad) for pad in padding]
        x = grad.new_empty(shape).movedim(channel, 1)
        attributes = (x, kernel, stride, padding, attrs["ceil_mode"], *options)

        def ours(grad):
            return ascops.avg_pool3d_backward(grad.movedim(channel, 1), *attributes).movedim(
                1, channel
            )
    else:
        pads = {
            "CALCULATED": padding and [padding[:2], padding[2:]],
            "SAME": list(map(same_padding, sizes, kernel, stride)),
            "VALID": [(0, 0)] * 2,
        }[mode]

        def ours(grad):
            first = (shape, grad, kernel, stride, mode)
            if row["entry"] == "AvgPoolGrad":
                return ascops.avg_pool_grad(*first, layout)
            flags = (attrs["global_pooling"], attrs["ceil_mode"], not options[0])
            return ascops.avg_pool_v2_grad(*first, padding, layout, *flags, options[1])

    windows = (
        (sizes, sizes, [(0, 0)] * 2) if attrs.get("global_pooling") else (kernel, stride, pads)
    )

    def theirs(grad):
        spread = average_pool_gradient(grad.movedim(channel, 1), sizes, *windows, *options)
        return spread.movedim(1, channel)

    return Case("average pool", ours, theirs, (grad,), ())


def max_pool_case(row):
    attrs, x = row["attrs"], draw(row, "input")
    if "output_size" in attrs:
        axes, window = len(attrs["output_size"]), ()
        name = f"adaptive_max_pool{axes}d_backward"
        pooled, indices = getattr(aten, name.removesuffix("_backward"))(
            x.float(), attrs["output_size"]
        )
    else:
        axes, name = 3, "max_pool3d_with_indices_backward"
        window = [
            attrs[key] for key in ("kernel_size", "stride", "padding", "dilation", "ceil_mode")
        ]
        pooled, indices = F.max_pool3d_with_indices(x.float(), *window)
    forward = row.get("values", {}).get("grad_output") == ["forward_output"]
    grad = pooled.to(x.dtype) if forward else draw(row, "grad_output")
    indices = indices.contiguous().to(getattr(torch, attrs["index_dtype"]))
    if axes == 2:  # PyTorch's 3-D gradient misreads strided indices, and can crash on them.
        indices = arranged(indices, row)

    def ordered(function):
        return (lambda grad, x, chosen: function(grad, x, *window, chosen)) if window else function

    def checker(got):
        assert_linear_map(got, lambda wide: max_pool_gradient(wide, indices, x.shape, axes), grad)

    functions = map(ordered, (getattr(ascops, name), getattr(aten, name).default))
    return Case("max pool", *functions, (grad, x, indices), (), (0, 2), checker)


def convolution_case(row):
    attrs = row["attrs"]
    tensors = tuple(draw(row, name) for name in ("grad_output", "input", "weight"))
    names = "bias_sizes stride padding dilation transposed output_padding groups output_mask"
    attributes = tuple(attrs[name] for name in names.split())
    mask = attrs["output_mask"]

    def checker(gradients):
        assert [gradient is not None for gradient in gradients] == mask
        assert_convolution(gradients, tensors, *attributes[1:4], attrs["groups"])

    family = "convolution weight" if mask[1] else "convolution input"
    functions = (ascops.convolution_backward, aten.convolution_backward.default)
    reads = (0, *[1] * mask[1], *[2] * mask[0])
    return Case(family, *functions, tensors, attributes, reads, checker)


BUILDERS = {
    r".*Mean.*|aclnnGlobalAveragePool": mean_case,
    r".*Pad\ddBackward": pad_case,
    r"aclnnAvgPool\ddBackward": average_pool_case,
    r"AvgPool.*Grad": graph_pool_case,
    r".*MaxPool.*": max_pool_case,
    r"aclnnConvolutionBackward": convolution_case,
}


def builder(entry):
    return next((build for name, build in BUILDERS.items() if re.fullmatch(name, entry)), None)


def build(row):
    return builder(row["entry"])(row)


def elements(row):
    return max(math.prod(shape) for shape in row["shapes"].values())
