"""ONNX's own node tests, with their data and tolerances."""

from functools import cache

import ascops
import numpy as np
import onnx
import pytest
from ascops._testing.accuracy import as_tuple
from onnx.backend.test.case import node as node_cases

from tests.accuracy import running_in


@cache
def collected():
    # Importing one operator's module records its cases. `collect_testcases` would run them all.
    from onnx.backend.test.case.node import (  # noqa: F401
        averagepool,
        globalaveragepool,
        globalmaxpool,
        maxpool,
        reducemean,
    )

    return list(node_cases._NodeTestCases)


def reduce_mean(x, axes=(), keepdims=1, noop_with_empty_axes=0):
    return ascops.reduce_mean(x, axes, keepdims, noop_with_empty_axes)


def average_pool(x, kernel_shape, strides=None, pads=None, ceil_mode=0, **others):
    """None for what PyTorch's arguments cannot say: dilation, and uneven or very wide padding."""
    axes = len(kernel_shape)
    pads, counts_padding = pads or [0] * 2 * axes, others.pop("count_include_pad", 0)
    if others.pop("dilations", [1] * axes) != [1] * axes or others or pads[:axes] != pads[axes:]:
        return None
    if any(pad > size // 2 for pad, size in zip(pads, kernel_shape, strict=False)):
        return None
    window = [kernel_shape, strides or [1] * axes, pads[:axes]]
    if axes == 1:
        window = [[first, *values] for first, values in zip((1, 1, 0), window, strict=True)]
    pool = ascops.avg_pool3d if axes == 3 else ascops.avg_pool2d
    y = pool(x[:, :, None] if axes == 1 else x, *window, ceil_mode, counts_padding)
    return y[:, :, 0] if axes == 1 else y


def max_pool(x, kernel_shape, strides=None, pads=None, dilations=None, ceil_mode=0, **others):
    """None for integers, uneven or very wide padding, and indices in column-major order."""
    axes = len(kernel_shape)
    pads = pads or [0] * 2 * axes
    wide = any(pad > size // 2 for pad, size in zip(pads, kernel_shape, strict=False))
    if others or wide or pads[:axes] != pads[axes:] or x.dtype.kind != "f":
        return None
    window = [kernel_shape, strides or [1] * axes, pads[:axes], dilations or [1] * axes]
    if axes == 1:
        window = [[first, *values] for first, values in zip((1, 1, 0, 1), window, strict=True)]
    pool = ascops.max_pool3d_with_indices if axes == 3 else ascops.max_pool2d_with_indices
    results = pool(x[:, :, None] if axes == 1 else x, *window, ceil_mode)
    return tuple(y[:, :, 0] if axes == 1 else y for y in results)


@pytest.mark.parametrize(
    ("operator", "function", "least"),
    [
        ("ReduceMean", reduce_mean, 8),
        ("GlobalAveragePool", ascops.global_average_pool, 2),
        ("AveragePool", average_pool, 8),
        ("MaxPool", max_pool, 10),
        ("GlobalMaxPool", lambda x: ascops.adaptive_max_pool2d(x, 1) if x.ndim == 4 else None, 2),
    ],
)
def test_node_cases(operator, function, least, mode):
    cases = [c for c in collected() if [n.op_type for n in c.model.graph.node] == [operator]]
    checked = 0
    for case in cases:
        (node,) = case.model.graph.node
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        for inputs, outputs in case.data_sets:
            with running_in(mode):
                got = function(*inputs, **attributes)
            if got is None:
                continue
            checked += 1
            for ours, expected in zip(as_tuple(got), outputs, strict=False):
                np.testing.assert_allclose(
                    ours, expected, case.rtol, case.atol, err_msg=case.name, strict=True
                )
    assert checked >= least
