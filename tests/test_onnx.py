"""ONNX's own node tests, with their data and tolerances."""

from functools import cache

import ascops
import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases

from tests.accuracy import running_in


@cache
def collected():
    # Importing one operator's module records its cases. `collect_testcases` would run them all.
    from onnx.backend.test.case.node import globalaveragepool, reducemean  # noqa: F401

    return list(node_cases._NodeTestCases)


def reduce_mean(x, axes=(), keepdims=1, noop_with_empty_axes=0):
    return ascops.reduce_mean(x, axes, keepdims, noop_with_empty_axes)


@pytest.mark.parametrize(
    ("operator", "function", "least"),
    [("ReduceMean", reduce_mean, 8), ("GlobalAveragePool", ascops.global_average_pool, 2)],
)
def test_node_cases(operator, function, least, mode):
    cases = [c for c in collected() if [n.op_type for n in c.model.graph.node] == [operator]]
    assert len(cases) >= least
    for case in cases:
        (node,) = case.model.graph.node
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        for inputs, (expected,) in case.data_sets:
            with running_in(mode):
                got = function(*inputs, **attributes)
            np.testing.assert_allclose(
                got, expected, case.rtol, case.atol, err_msg=case.name, strict=True
            )
