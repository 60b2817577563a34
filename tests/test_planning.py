"""Planning alone, on shapes far larger than a test could run."""

import math

import ascops
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.npu_model import with_batch
from benchmarks.workloads import model_rows
from tests import cases
from tests.accuracy import A2, FLOATS, REGBASE
from tests.references import window_count

SIZES = st.sampled_from([1, 1, 2, 3, 7, 16, 33, 255, 4097, 70_001, 2**24 + 1, 2**31 + 5])
SOCS = st.sampled_from([None, A2, REGBASE])


@st.composite
def phantoms(draw, shape, dtype):
    assume(math.prod(shape) * 3 ** len(shape) < 2**55)
    strides, span = [0] * len(shape), 1
    for axis in draw(st.just(range(len(shape))[::-1]) | st.permutations(range(len(shape)))):
        strides[axis] = span * draw(st.sampled_from([1, 1, 1, 1, 2, 0]))
        span = max(span, strides[axis] * shape[axis])
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


def draw_call(data):
    def sizes(count):
        return [data.draw(SIZES) for _ in range(count)]

    family = data.draw(st.sampled_from(["mean", "pad", "average", "adaptive", "max", "conv"]))
    dtype = data.draw(st.sampled_from(FLOATS + [torch.float64] * (family != "conv")))

    def phantom(shape, dtype=dtype):
        return data.draw(phantoms(shape, dtype))

    if family == "mean":
        shape = sizes(data.draw(st.integers(1, 8)))
        return ascops.mean, phantom(shape), list(data.draw(st.sets(st.integers(0, len(shape) - 1))))
    planes, cells = sizes(2), sizes(3)
    x = phantom(planes + cells)
    if family == "pad":
        pads = [data.draw(SIZES) - 1 for _ in range(6)]
        reflects = all(max(pads[4 - 2 * i : 6 - 2 * i]) < cells[i] for i in range(3))
        function = (
            ascops.reflection_pad3d_backward if reflects else ascops.replication_pad3d_backward
        )
        return (
            function,
            phantom(planes + [cells[i] + sum(pads[4 - 2 * i : 6 - 2 * i]) for i in range(3)]),
            x,
            pads,
        )
    if family == "adaptive":
        counts = sizes(3)
        assume(max(cells) * max(counts) < 2**62)
        return (
            ascops.adaptive_max_pool3d_backward,
            phantom(planes + counts),
            x,
            phantom(planes + counts, torch.int64),
        )
    kernel, stride = [min(k, n) for k, n in zip(sizes(3), cells, strict=True)], sizes(3)
    pads = [k // 2 * data.draw(st.booleans()) for k in kernel]
    counts = list(map(window_count, cells, kernel, stride, pads, pads, [False] * 3))
    if family == "average":
        return (
            ascops.avg_pool3d_backward,
            phantom(planes + counts),
            x,
            kernel,
            stride,
            pads,
            False,
            False,
        )
    if family == "max":
        window = (kernel, stride, pads, 1, False, phantom(planes + counts, torch.int32))
        return ascops.max_pool3d_with_indices_backward, phantom(planes + counts), x, *window
    groups = data.draw(st.sampled_from([1, planes[1] if planes[1] < 2**31 else 1]))
    filters = groups * data.draw(SIZES)
    operands = (
        phantom([planes[0], filters, *counts]),
        x,
        phantom([filters, planes[1] // groups, *kernel]),
    )
    return (
        ascops.convolution_backward,
        *operands,
        None,
        stride,
        pads,
        1,
        False,
        0,
        groups,
        [True] * 3,
    )


@given(st.data())
def test_every_valid_call_has_a_plan(data):
    function, *arguments = draw_call(data)
    soc = data.draw(SOCS)
    assume(
        not (
            soc == A2 and "max" in function.__name__ and math.prod(arguments[1].shape[2:]) >= 2**31
        )
    )
    plan = ascops.explain(function, *arguments, soc=soc)
    assert all(1 <= launch.cores <= 64 for launch in plan.launches)
    if function is not ascops.convolution_backward:
        assert len(plan.launches) <= 1 + (function is ascops.mean)
        assert plan.workspace_bytes <= 2**24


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
