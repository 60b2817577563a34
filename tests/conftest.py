import os
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.tensors import why_no_npu
from tests.accuracy import MODES, NPU

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("brief", max_examples=25, derandomize=True, **_COMMON)
settings.register_profile("quick", max_examples=250, derandomize=True, **_COMMON)
settings.register_profile("long", max_examples=5000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

STAND_IN = os.environ.get("ASCOPS_STAND_IN") == "1"
HOST_ONLY = {
    "test_a_cell_that_dilation_skips_is_refused": "checking indices would take a host sync",
    "test_a_bad_out_is_refused_and_untouched": "it is about the flags and memory of NumPy arrays",
}


@pytest.fixture(params=[*MODES, pytest.param(NPU, marks=pytest.mark.npu)], scope="session")
def mode(request):
    return request.param


def pytest_configure(config):
    config.addinivalue_line("markers", "npu: runs on npu tensors; select with -m npu")
    if STAND_IN:
        import_module("tests.test_npu_stand_in").install()


def pytest_report_header():
    return "npu: the recording stand-in, which is no NPU" if STAND_IN else why_no_npu()


def pytest_collection_modifyitems(config, items):
    on_npu = {item for item in items if item.get_closest_marker("npu")}
    if why_no_npu() and "npu" not in config.option.markexpr:
        # Nobody asked for them, and thousands of skips would bury the ones that matter.
        config.hook.pytest_deselected(items=list(on_npu))
        items[:] = [item for item in items if item not in on_npu]
        return
    for item in on_npu:
        if why_no_npu():
            item.add_marker(pytest.mark.skip(reason=why_no_npu()))
        elif item.originalname in HOST_ONLY:
            item.add_marker(pytest.mark.skip(reason=f"host only: {HOST_ONLY[item.originalname]}"))
