"""CANN's published device times for our operators, as rows that the benchmarks can run."""

import csv
import json

import torch
from ascops._testing.conv import convolution

from benchmarks.conv_layers import product
from benchmarks.estimate import TIMINGS

# The timings name a family, and only some a model.
SOCS = {"A2": "Ascend910B1", "910B2": "Ascend910B2", "950PR": "Ascend950PR_9579"}


def mean(shapes, attrs):
    return "aclnnMean", {"input": shapes[0]}, {"dims": attrs["axes"], "keepdim": False}


def average_pool(shapes, attrs):
    window = [[attrs[key]] * (len(shapes[0]) - 2) for key in "ksp"]
    shape = shapes[0]
    if len(shape) == 3:  # PyTorch runs a 1-D pool as a 2-D one of height 1.
        shape = [*shape[:2], 1, shape[2]]
        window = [[unit, *sizes] for unit, sizes in zip((1, 1, 0), window, strict=True)]
    ours = dict(zip(("kernel_size", "stride", "padding"), window, strict=True))
    return f"aclnnAvgPool{len(shape) - 2}d", {"input": shape}, ours | {"divisor_override": 0}


def adaptive_average_pool(shapes, attrs):
    return "aclnnAdaptiveAvgPool3d", {"input": shapes[0]}, {"output_size": attrs["output_size"]}


def max_pool_gradient(shapes, attrs):
    ours = {"kernel_size": attrs["ksize"], "stride": attrs["strides"], "padding": attrs["pads"]}
    ours |= {key: attrs[key] for key in ("dilation", "ceil_mode")}
    if list(torch.max_pool3d(torch.empty(shapes[0]), **ours).shape) != shapes[1]:
        return None  # One row's gradient does not fit its windows.
    ours["index_dtype"] = "int64"
    return "aclnnMaxPool3dWithArgmaxBackward", {"input": shapes[0], "grad_output": shapes[1]}, ours


def convolution_product(name, shape, filters, kernel, attrs, **more):
    stride, padding, dilation = (attrs.get(key) for key in ("strides", "pads", "dilations"))
    padding = padding[:: len(padding) // len(kernel)]
    more |= {"dilation": dilation, "groups": attrs.get("groups", 1)}
    made = product(convolution(shape, filters, kernel, stride, padding, **more), name)
    return made["entry"], made["shapes"], made["attrs"]


def conv2d(shapes, attrs):
    return convolution_product("forward", shapes[0], shapes[1][0], shapes[1][2:], attrs)


def conv3d_filter(shapes, attrs):
    weight = attrs["filter_size"]
    return convolution_product("weight", shapes[0], weight[0], weight[2:], attrs)


def conv_transpose2d(shapes, attrs):
    attrs |= {"strides": attrs["stride"], "pads": attrs["pad"], "dilations": attrs["dilation"]}
    filters = shapes[1][1] * attrs["groups"]
    return convolution_product("forward", shapes[0], filters, shapes[1][2:], attrs, transposed=True)


# From the vendor's name for an operator to a function that gives our entry, shapes and attributes.
OPERATORS = {
    "ReduceMean": mean,
    **{f"AvgPool{axes}d": average_pool for axes in (1, 2, 3)},
    "AdaptiveAvgPool3d": adaptive_average_pool,
    "MaxPool3dGradWithArgmax": max_pool_gradient,
    "Conv2d": conv2d,
    "Conv3dBackpropFilter": conv3d_filter,
    "ConvTranspose2d": conv_transpose2d,
}


def published_rows():
    """Each has `soc` and `published_us` too. There are none where the timings are absent."""
    path = TIMINGS / "vendor_reduce_pool_conv.csv"
    for timing in csv.DictReader(path.read_text().splitlines() if path.exists() else []):
        translate = OPERATORS.get(timing["op"])
        if call := translate and translate(*map(json.loads, (timing["shapes"], timing["attrs"]))):
            entry, shapes, attrs = call
            yield {
                "id": f"published-{'x'.join(map(str, shapes['input']))}-{timing['dtype']}",
                "entry": entry,
                "dtype": timing["dtype"],
                "shapes": shapes,
                "attrs": attrs,
                # CANN's default, without which the 950's float32 times would beat the cube's peak.
                "hf32": entry == "aclnnConvolution" and timing["dtype"] == "float32",
                "soc": SOCS[timing["soc"]],
                "published_us": float(timing["microseconds"]),
            }
