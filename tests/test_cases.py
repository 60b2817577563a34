"""The cases, references and accuracy rule that smoke, tests and benchmarks share."""

import math

import numpy as np
import pytest
from ascops._runtime.api import OPERATORS
from ascops._testing import cases
from ascops._testing.accuracy import error_share, error_shares, widened
from ascops.torch._replacement import REPLACEMENTS

from benchmarks.tensors import as_array, as_tensor, on_tensors, with_aten


@pytest.mark.parametrize("rows", [cases.layers, cases.small])
def test_every_operator_has_a_case(rows):
    assert {cases.build(row).function.__name__ for row in rows()} == set(OPERATORS)


def test_the_references_agree_with_pytorch_in_float64():
    def wide(array):
        return as_tensor(array.astype(np.int64) if array.dtype.kind == "i" else widened(array))

    checked = set()
    for row in cases.small():
        case = cases.build(row)
        if row["dtype"] == "float32" and case.function.__name__ in REPLACEMENTS:
            assert case.error_share(as_array(with_aten(on_tensors(case, wide)).run())) <= 1, row
            checked.add(case.function.__name__)
    assert checked == set(REPLACEMENTS)


def test_the_error_share_is_the_accuracy_rule():
    x = np.array([3.0, -1.0], np.float32)  # The mean is 1 and the mass 2.
    bound = 2.0**-23 + 2 * 2.0**-16
    for got, right in [(1 + 0.99 * bound, True), (1 + 1.01 * bound, False), (np.nan, False)]:
        assert (error_share(np.float32(got), np.mean, [x]) <= 1) == right


@pytest.mark.parametrize(
    ("got", "expected", "right"),
    [
        (math.nan, math.nan, True),
        (math.inf, math.inf, True),
        (math.inf, 1e5, True),
        (math.inf, -math.inf, False),
        (math.inf, math.nan, False),
        (math.inf, 6e4, False),
        (65504, math.inf, False),
        (0, math.nan, False),
    ],
)
def test_values_that_are_not_finite_appear_only_where_the_reference_has_them(got, expected, right):
    assert (error_shares(np.float16(got), expected, abs(expected)) <= 1) == right
