"""Turns a row of a case table into calls. The tests and the benchmarks share this.

A row has `entry`, `dtype`, `shapes` and `attrs`, and may have `memory_format` and `values`.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import torch

import ascops
from tests.accuracy import assert_linear_map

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
    generator = torch.Generator().manual_seed(len(name))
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


BUILDERS = {
    r".*Mean.*|aclnnGlobalAveragePool": mean_case,
    r".*Pad\ddBackward": pad_case,
}


def builder(entry):
    return next((build for name, build in BUILDERS.items() if re.fullmatch(name, entry)), None)


def build(row):
    return builder(row["entry"])(row)


def elements(row):
    return max(math.prod(shape) for shape in row["shapes"].values())
