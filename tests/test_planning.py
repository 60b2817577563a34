"""Launches and counted traffic on the model rows."""

import math

import ascops
import pytest
from ascops._testing import cases

from benchmarks.npu_model import with_batch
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
    ("name", "launches", "traffic"),
    [
        ("resnet-3x3-channels_last", 2, 1.3),
        ("resnet-3x3-contiguous", 2, 2.4),
        ("shortcut-contiguous", 3, 1.5),
        ("mobilenet-channels_last", 1, 1.25),
        ("mobilenet-contiguous", 1, 1.25),
    ],
)
def test_convolution_traffic_does_not_regress(soc, name, launches, traffic):
    (row,) = (row for row in model_rows() if row["id"] == f"{name}-bfloat16")
    case = cases.build(row if "mobilenet" in name else with_batch(row, 32))
    with ascops.emulate(soc) as trace:
        compulsory = case.compulsory_bytes(case.run())
    assert len(trace.launches) <= launches
    assert sum(one.bytes_read + one.bytes_written for one in trace.launches) <= traffic * compulsory
