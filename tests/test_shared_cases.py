"""The vendor's test cases, the benchmark rows and public bug reports, where ../shared has them."""

import json
import math
from pathlib import Path

import ascops
import numpy as np
import pytest
import torch
from ascops._testing import cases
from ascops._testing.rows import arranged

from benchmarks.tensors import as_array, as_tensor
from tests.accuracy import MODES, running_in

FOLDER = Path(__file__).parents[2] / "shared" / "cases"
# Rows up to the first size always run; `-m slow` runs the rest. Those over the second size are all
# pools, whose float64 references fit in memory only a few images at a time.
QUICK_ELEMENTS = 2_000_000
HUGE_ELEMENTS = 200_000_000

pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="../shared/cases is not here")


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def shared_rows():
    for path in [FOLDER / "workloads.jsonl", *sorted(FOLDER.glob("vendor/*.jsonl"))]:
        yield from ((path, {"entry": path.stem} | row) for row in read(path))


def test_every_shared_row_has_a_builder():
    assert {row["entry"] for _, row in shared_rows()} <= set(cases.BUILDERS)


def table_rows(huge):
    for path, row in shared_rows():
        elements = max(map(math.prod, row["shapes"].values()))
        if (elements > HUGE_ELEMENTS) == huge:
            slow = elements > QUICK_ELEMENTS and path.stem != "workloads"
            marks = [pytest.mark.slow] * slow
            yield pytest.param(row, id=f"{path.stem}-{row['id']}", marks=marks)


@pytest.mark.parametrize("row", list(table_rows(huge=False)))
def test_table_row(mode, row):
    case = cases.build(row)
    with running_in(mode):
        got = case.run()
    assert case.error_share(got) <= 1


@pytest.mark.parametrize("row", list(table_rows(huge=True)))
def test_huge_row_matches_in_every_slice(row):
    images = row["shapes"]["input"][0]
    counts = [len(part) for part in torch.arange(images).split(max(images // 128, 1))]
    slices = [
        cases.build(
            row
            | {
                "seed": i,
                "shapes": {name: [count, *shape[1:]] for name, shape in row["shapes"].items()},
            }
        )
        for i, count in enumerate(counts)
    ]
    tensors = [
        np.concatenate(parts) for parts in zip(*(case.arrays for case in slices), strict=True)
    ]
    checked = None
    for mode in MODES:
        with running_in(mode):
            got = np.split(slices[0].holding(tensors).run(), np.cumsum(counts)[:-1])
        for i, (case, part) in enumerate(zip(slices, got, strict=True)):
            if checked is None or not np.array_equal(part, checked[i]):
                assert case.error_share(part) <= 1
        checked = got


def report_tensor(described, dtype):
    shape, fill = described["shape"], described["fill"]
    positions = torch.arange(math.prod(shape))
    if isinstance(fill, str):
        assert fill == "(7*i)%13-4"
        fill = 7 * positions % 13 - 4
    values = (torch.as_tensor(fill) + 0 * positions).to(dtype).reshape(shape)
    return as_tensor(arranged(as_array(values), described.get("layout", "").removesuffix("_3d")))


def run_report(op, given):
    dtype = getattr(torch, given["dtype"])
    if op == "reduce_mean":
        x, noop = report_tensor(given["x"], dtype), given.get("noop_with_empty_axes", True)
        return ascops.reduce_mean(x, given["axes"], given["keepdim"], noop)
    grad, shape = report_tensor(given["grad"], dtype), given["input_shape"]
    out = torch.full(shape, math.nan, dtype=dtype)
    if op == "avg_pool_grad_tf":
        window = [given[key] for key in ("kernel", "stride", "padding", "data_format")]
        return ascops.avg_pool_grad(shape, grad, *window, out=out)
    if op == "conv2d_backward_input":
        window = [given[key] for key in ("stride", "padding", "dilation", "groups")]
        weight = report_tensor(given["weight"], dtype)
        return ascops.conv2d_input(shape, weight, grad, *window, out=out)
    if "indices" in given:
        arguments = [report_tensor(given["indices"], torch.int64)]
    else:
        keys = "padding_lrtb kernel stride padding ceil_mode count_include_pad divisor_override"
        arguments = [given[key] for key in keys.split() if key in given]
    return getattr(ascops, op)(grad, torch.empty_like(out), *arguments, out=out)


@pytest.mark.parametrize(
    "report",
    read(FOLDER / "field_reports.jsonl"),
    ids=lambda report: f"{report['op']}-{report['kind']}",
)
def test_field_report(mode, report):
    expected = report["expect"]
    with running_in(mode):
        if "values" not in expected:
            with pytest.raises(ascops.AclnnError):
                run_report(report["op"], report["input"])
            return
        got = run_report(report["op"], report["input"])
    values = torch.tensor([float(value) for value in expected["values"]], dtype=got.dtype)
    torch.testing.assert_close(got, values.reshape(expected["shape"]), equal_nan=True)
