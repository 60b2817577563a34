"""Strict mode's time estimate, against timings that others measured on Ascend chips."""

import statistics

import pytest

from benchmarks.estimate import BUILD, HBM_GB_PER_S, TIMINGS, estimate, launch, read_cases

pytestmark = [
    pytest.mark.skipif(not TIMINGS.is_dir(), reason="the published timings are absent"),
    pytest.mark.skipif(not (BUILD / "estimate_dav2201").exists(), reason="needs `make test`"),
]


def test_the_median_error_on_held_out_rows_is_20_percent_or_less():
    cases = [case for case in read_cases(TIMINGS) if not case.fitted]
    assert len(cases) > 40
    errors = [abs(estimate(case, BUILD) / case.measured_us - 1) for case in cases]
    assert round(100 * statistics.median(errors)) <= 20


@pytest.mark.parametrize("soc", ["A2", "950"])
def test_the_add_variants_rank_as_measured(soc):
    cases = [case for case in read_cases(TIMINGS) if case.soc == soc and case.variant is not None]
    assert len(cases) == 5
    times = [estimate(case, BUILD) for case in sorted(cases, key=lambda case: case.measured_us)]
    assert times == sorted(set(times))


def test_no_launch_beats_its_bytes_at_the_memory_rate():
    for case in {case.kernel: case for case in read_cases(TIMINGS)}.values():
        microseconds, counted = launch(case, 4 * case.settings["tile"], BUILD)
        assert microseconds > counted / (1000 * HBM_GB_PER_S) > 0
