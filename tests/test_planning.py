"""Launches and counted traffic on the model rows."""

import math

import ascops
import pytest
from ascops._testing import cases

from benchmarks.conv_layers import product
from benchmarks.workloads import model_rows
from tests.accuracy import A2, REGBASE

# The most launches that each family may have, and the most traffic over the compulsory bytes: in
# its worst row, and as a geometric mean.
BUDGETS = {
    "Mean": (2, 1.02, 1.02),
    "Pad": (1, 1.02, 1.02),
    "AvgPool": (1, 1.25, 1.1),
    "MaxPool": (1, 1.5, 1.12),
}


@pytest.mark.parametrize("soc", [A2, REGBASE])
@pytest.mark.parametrize("family", BUDGETS)
def test_launches_and_traffic_do_not_regress(soc, family):
    ratios = []
    for row in model_rows():
        if row["dtype"] == "float16" and family in row["entry"]:
            case = cases.build(row)
            with ascops.emulate(soc) as trace:
                compulsory = case.compulsory_bytes(case.run())
            assert len(trace.launches) <= BUDGETS[family][0], row["id"]
            ratios.append(
                sum(one.bytes_read + one.bytes_written for one in trace.launches) / compulsory
            )
    assert max(ratios) <= BUDGETS[family][1]
    assert math.prod(ratios) ** (1 / len(ratios)) <= BUDGETS[family][2]


@pytest.mark.parametrize("soc", [A2, REGBASE])
@pytest.mark.parametrize(
    ("name", "made", "launches", "traffic"),
    [
        ("resnet50-3x31-both-channels_last", "input", 1, 1.3),
        ("resnet50-3x31-both-channels_last", "weight", 2, 2.5),
        ("resnet50-stem-both-channels_last", "weight", 2, 2.5),
        ("resnet50-first1-both-contiguous", "both", 3, 1.5),
        ("resnext-groups2-both-channels_last", "both", 5, 1.6),
    ],
)
def test_convolution_traffic_does_not_regress(soc, name, made, launches, traffic):
    (row,) = (row for row in model_rows(for_npu=True) if row["id"] == f"{name}-bfloat16")
    case = cases.build(product(row, made))
    with ascops.emulate(soc) as trace:
        compulsory = case.compulsory_bytes(case.run())
    assert len(trace.launches) <= launches
    assert sum(one.bytes_read + one.bytes_written for one in trace.launches) <= traffic * compulsory
