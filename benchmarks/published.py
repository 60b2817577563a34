"""CANN's published device times for our operators, as rows that the benchmarks can run."""

import csv
import json

import torch

from benchmarks.estimate import TIMINGS

# The timings name a family, and only some a model.
SOCS = {"A2": "Ascend910B1", "910B2": "Ascend910B2", "950PR": "Ascend950PR_9579"}


def mean(shapes, attrs):
    return "aclnnMean", {"input": shapes[0]}, {"dims": attrs["axes"], "keepdim": False}


def max_pool_gradient(shapes, attrs):
    ours = {"kernel_size": attrs["ksize"], "stride": attrs["strides"], "padding": attrs["pads"]}
    ours |= {key: attrs[key] for key in ("dilation", "ceil_mode")}
    if list(torch.max_pool3d(torch.empty(shapes[0]), **ours).shape) != shapes[1]:
        return None  # One row's gradient does not fit its windows.
    ours["index_dtype"] = "int64"
    return "aclnnMaxPool3dWithArgmaxBackward", {"input": shapes[0], "grad_output": shapes[1]}, ours


# From the vendor's name for an operator to a function that gives our entry, shapes and attributes.
OPERATORS = {"ReduceMean": mean, "MaxPool3dGradWithArgmax": max_pool_gradient}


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
                "soc": SOCS[timing["soc"]],
                "published_us": float(timing["microseconds"]),
            }
