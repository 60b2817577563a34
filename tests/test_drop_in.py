"""libcust_opapi.so on the CPU library, between a client like torch_npu and a mock of CANN."""

import os
import shutil
import subprocess

import pytest
import torch
from ascops import _doctor
from ascops.__main__ import main
from ascops._runtime.library import FOLDER
from ascops.torch._replacement import REPLACEMENTS

from benchmarks.estimate import BUILD
from tests.accuracy import A2

PACKAGE = BUILD.absolute() / "lib/test_opp"
MOCK = BUILD.absolute() / "mock/libopapi.so"
OURS, CANNS = 1, -7  # The mean of ones, and the mock's mark.

pytestmark = pytest.mark.skipif(not PACKAGE.exists(), reason="needs `make test`")


def run(*calls, soc="fast", repeats=1, roots=(PACKAGE,), **variables):
    """Gives (status, first element, cache hits) by call, and what went to stderr."""
    environment = {
        "OMP_NUM_THREADS": "1",
        "ASCEND_CUSTOM_OPP_PATH": ":".join(map(str, roots)),
        "LD_LIBRARY_PATH": f"{MOCK.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":"),
    }
    command = [BUILD / "drop_in_client", soc, str(repeats), *calls]
    done = subprocess.run(command, env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = map(str.split, done.stdout.splitlines())
    return {name: tuple(map(float, values)) for name, *values in rows}, done.stderr


def exports(library):
    listed = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listed.splitlines()}


def install(library, folder, name):
    folder.mkdir(parents=True)
    shutil.copy(library, folder / name)


def test_it_exports_our_aclnn_entries_but_for_the_mask_pair():
    entries = {name for name in exports(FOLDER / "libascops.so") if name.startswith("aclnn")}
    assert "aclnnMeanGetWorkspaceSize" in entries
    served = {name for name in entries if "WithMask" not in name}
    assert exports(PACKAGE / "op_api/lib/libcust_opapi.so") == served


def test_the_default_rule_decides():
    got, messages = run("large", "small", "float32", soc=A2)
    assert [got[name][:2] for name in ("large", "small", "float32")] == [
        (0, OURS),
        (0, CANNS),
        (0, CANNS),
    ]
    assert not messages


def test_what_we_refuse_goes_to_cann():
    got, messages = run("small", "private_format", "in_place", "null", ASCOPS_OPERATORS="+*")
    assert got["small"][:2] == (0, OURS)
    assert got["private_format"][:2] == got["in_place"][:2] == (0, CANNS)
    assert got["null"][:2] == (161001, 0)
    assert not messages


@pytest.mark.parametrize(
    ("words", "large", "small"),
    [
        ("", OURS, CANNS),
        ("aclnnMean", OURS, CANNS),
        ("aclnnAvgPool*", CANNS, CANNS),
        ("AscopsReduceMean", CANNS, CANNS),
        ("-aclnnAvgPool*", OURS, CANNS),
        ("-aclnnMean", CANNS, CANNS),
        ("+aclnnMean", OURS, OURS),
        ("+*, -aclnnMea? ,", CANNS, CANNS),
        ("-*,aclnnMean", OURS, CANNS),
    ],
)
def test_the_variable_narrows_and_widens(words, large, small):
    got, messages = run("large", "small", soc=A2, ASCOPS_OPERATORS=words)
    assert (got["large"][1], got["small"][1], messages) == (large, small, "")


def test_a_word_that_matches_nothing_is_reported():
    assert "'mean', which matches no aclnn entry" in run("small", ASCOPS_OPERATORS="+mean")[1]


def test_cache_hits_reach_cann_and_the_report_counts_them():
    variables = {"ASCOPS_OPERATORS": "+*", "ASCOPS_REPORT": "1"}
    got, report = run("small", "private_format", repeats=1200, **variables)
    assert (got["small"], got["private_format"]) == ((0, OURS, 0), (0, CANNS, 1199))
    assert report.splitlines()[1].split() == ["ascops:", "aclnnMean", "1200", "1200", "1"]


def test_the_leftmost_package_wins(tmp_path):
    install(MOCK, tmp_path / "op_api/lib", "libcust_opapi.so")
    for roots, value in [((tmp_path, PACKAGE), CANNS), ((tmp_path / "no", PACKAGE), OURS)]:
        assert run("small", roots=roots, ASCOPS_OPERATORS="+*")[0]["small"][1] == value


def test_a_library_of_one_family_comes_before_libopapi(tmp_path):
    install(MOCK, tmp_path / "lib64", "libopapi_math.so")
    got, _ = run("private_format", repeats=3, ASCEND_HOME_PATH=str(tmp_path))
    assert got["private_format"] == (0, CANNS, 0)  # libopapi.so's cache never saw the call.


def test_an_entry_that_cann_lacks_is_ours():
    assert run("other_entry")[0]["other_entry"][:2] == (0, OURS)


def test_a_package_without_ascops_sends_everything_to_cann(tmp_path):
    install(PACKAGE / "op_api/lib/libcust_opapi.so", tmp_path / "op_api/lib", "libcust_opapi.so")
    library = tmp_path / "op_api/lib/libcust_opapi.so"
    # The client has libascops.so loaded, so this copy must ask for another name.
    library.write_bytes(library.read_bytes().replace(b"libascops.so", b"libabsent.so"))
    got, messages = run("small", roots=[tmp_path], ASCOPS_OPERATORS="+*")
    assert got["small"][:2] == (0, CANNS)
    assert "libabsent.so" in messages


@pytest.mark.parametrize("words", ["+*", ""])
def test_a_million_calls_keep_memory_flat(words):
    calls = ("small", "private_format")
    got, _ = run(*calls, repeats=500_000, ASCOPS_OPERATORS=words, NO_CACHE="1")
    assert got["small"][1] == (OURS if words else CANNS)
    assert got["growth"][0] < 1024  # KiB. A leak of 8 bytes in either call would be twice that.


def test_opp_prints_the_package_or_why_there_is_none(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_doctor, "PACKAGE", PACKAGE)
    assert (main(["opp"]), capsys.readouterr().out) == (0, f"{PACKAGE}\n")
    monkeypatch.setattr(_doctor, "PACKAGE", tmp_path)
    assert main(["opp"]) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert "needs a device build" in printed.err


def findings(package, value, monkeypatch):
    monkeypatch.setattr(_doctor, "PACKAGE", package)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", value)
    return {finding.topic: finding for finding in _doctor.examine()}


@pytest.mark.parametrize(
    ("value", "found", "needs_fix"),
    [
        ("", "not set; to use ascops's package, export", False),
        ("{other}:{ours}/", "holds ascops's package", False),
        ("{ours}:{other}", "never to {other}", True),
        ("{other}/gone", "there is no {other}/gone", True),
    ],
)
def test_doctor_checks_the_variable(value, found, needs_fix, tmp_path, monkeypatch):
    install(MOCK, tmp_path / "op_api/lib", "libcust_opapi.so")
    got = findings(PACKAGE, value.format(ours=PACKAGE, other=tmp_path), monkeypatch)
    assert found.format(other=tmp_path) in got["variable"].found
    assert bool(got["variable"].fix) == needs_fix
    assert not got["drop-in"].fix


def test_doctor_checks_the_package(tmp_path, monkeypatch):
    assert "needs a device build" in findings(tmp_path, "", monkeypatch)["drop-in"].found
    install(__file__, tmp_path / "op_api/lib", "libcust_opapi.so")
    got = findings(tmp_path, "", monkeypatch)
    assert "does not load" in got["drop-in"].found
    assert "CANN 9.1" in got["graph"].found
    if os.getuid() == 0:
        os.chown(tmp_path / "op_api/lib/libcust_opapi.so", 12345, -1)
    monkeypatch.setattr(os, "getuid", lambda: 0)
    assert "neither you nor root" in findings(tmp_path, "", monkeypatch)["drop-in"].found


def test_each_custom_operator_has_the_kernel_that_torchair_looks_for():
    assert REPLACEMENTS
    for name in REPLACEMENTS:
        assert torch._C._dispatch_has_kernel_for_dispatch_key(f"ascops::{name}", "PrivateUse1")
