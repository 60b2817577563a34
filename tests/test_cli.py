"""`python -m ascops`."""

import subprocess
import sys

import ascops
import numpy as np
import pytest
from ascops import _doctor
from ascops.__main__ import main
from ascops._runtime.acl import AclDevice
from ascops._runtime.library import FOLDER, cpu_library
from ascops._testing import cases
from ascops._testing.rows import Case

from tests.accuracy import A2, REGBASE

WITHOUT_TORCH = (
    "import runpy, sys; sys.modules['torch'] = None; "
    "runpy.run_module('ascops', run_name='__main__')"
)
cpu_only = pytest.mark.skipif((FOLDER / "libascops_npu.so").exists(), reason="built with CANN")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("smoke --device cpu", " passed, 0 failed"),
        ("doctor", f"{cpu_library().chip().kernels} kernels"),
        (f"explain mean float16:8x64x56x56 2,3 --soc {A2}", "reduce_mean, cores: "),
    ],
)
def test_commands_need_no_torch(command, expected):
    arguments = [sys.executable, "-c", WITHOUT_TORCH, *command.split()]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert expected in done.stdout


@pytest.mark.parametrize(
    ("option", "title"),
    [(f"--soc={A2}", "strict"), (f"--soc={REGBASE}", "strict"), ("--device=stand-in", "stand-in")],
)
def test_smoke_passes_on_each_target(option, title, capsys):
    assert main(["smoke", "--small", option]) == 0
    assert title in capsys.readouterr().out.splitlines()[0]


@pytest.mark.npu
@pytest.mark.skipif(not (FOLDER / "libascops_npu.so").exists(), reason="built without CANN")
def test_smoke_passes_on_the_npu():
    assert main(["smoke", "--device=npu"]) == 0


@pytest.mark.parametrize("device", ["cpu", "stand-in"])
@pytest.mark.parametrize("fault", ["wrong axis", "writes nothing", "refused"])
def test_smoke_fails_on_a_faulty_operator(device, fault, monkeypatch, capsys):
    def faulty(x, out=None):
        if fault == "writes nothing":
            return ascops.mean(x, 0) if out is None else out
        return ascops.mean(x, 1 if fault == "wrong axis" else 2, out=out)

    square = np.arange(9, dtype=np.float32).reshape(3, 3)
    case = Case("mean", faulty, (square,), {}, lambda x: x.mean(0))
    first = cases.small()[:1]
    monkeypatch.setattr(cases, "small", lambda: first)
    monkeypatch.setattr(cases, "build", lambda row: case)
    assert main(["smoke", "--small", "--device", device]) == 1
    printed = capsys.readouterr().out
    assert ("FAILED: aclnnMean" if fault == "refused" else "WRONG") in printed
    assert "0 passed, 1 failed" in printed


def test_the_report_has_the_machine_and_every_case(tmp_path):
    path = tmp_path / "report.txt"
    assert main(["smoke", "--small", "--device=cpu", "--report", str(path)]) == 0
    report = path.read_text()
    assert "CANN" in report
    assert report.count("  ok\n") == len(cases.small())


@cpu_only
def test_asking_for_a_missing_npu_is_an_error(capsys):
    assert main(["smoke", "--device=npu"]) == 2
    assert "set_env.sh" in capsys.readouterr().err


def test_the_stand_in_device_keeps_strides_and_refuses_host_arrays():
    device = AclDevice(cpu_library())
    x = np.arange(24, dtype=np.float32).reshape(4, 6).T[::2]
    result = device.download(ascops.mean(device.upload(x), 1))
    np.testing.assert_array_equal(result, x.mean(1))
    with pytest.raises(TypeError, match="on the device"):
        ascops.mean(device.upload(x), 1, out=result)
    with pytest.raises(ascops.AclnnError, match="no device 1"):
        AclDevice(cpu_library(), 1)


@cpu_only
@pytest.mark.parametrize(("version", "too_old"), [("8.1.RC1", True), ("9.1.0", False)])
def test_doctor_asks_for_a_rebuild_where_cann_is(version, too_old, tmp_path, monkeypatch, capsys):
    (tmp_path / "compiler").mkdir()
    (tmp_path / "compiler/version.info").write_text(f"Version={version}\n")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert main(["doctor"]) == 1
    printed = capsys.readouterr().out
    assert version in printed
    assert "--force-reinstall" in printed
    assert ("CANN 9.0 or later" in printed) == too_old


@pytest.mark.parametrize(
    ("version", "too_old"), [("2.7.1", True), ("2.9.0", False), ("2.10.0", False)]
)
def test_doctor_sees_a_torch_without_the_override(version, too_old, monkeypatch, capsys):
    monkeypatch.setattr(_doctor, "installed", {"torch": version}.get)
    main(["doctor"])
    assert ("install torch 2.9 or later" in capsys.readouterr().out) == too_old


@pytest.mark.parametrize(("status", "finalizes"), [(0, True), (100002, False)])
def test_whoever_starts_acl_ends_it(status, finalizes):
    script = f"""
from ascops._runtime.acl import AclDevice
from ascops._runtime.library import cpu_library

c = cpu_library().c
c.aclInit = lambda config: {status}
for name in ("aclrtSynchronizeStream", "aclrtDestroyStream", "aclrtResetDevice", "aclFinalize"):
    setattr(c, name, lambda *arguments, name=name: print(name))
AclDevice(cpu_library())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    ours = ["aclrtSynchronizeStream", "aclrtDestroyStream", "aclrtResetDevice"]
    assert done.stdout.split() == ours + ["aclFinalize"] * finalizes, done.stderr


def test_doctor_sees_torch_and_torch_npu_disagree(monkeypatch, capsys):
    monkeypatch.setattr(_doctor, "installed", {"torch": "2.13.0+cpu", "torch_npu": "2.9.0"}.get)
    assert main(["doctor"]) == 1
    assert "of the same release" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("tensor", "array"),
    [
        ("float16:2x8x5x7", np.empty((2, 8, 5, 7), np.float16)),
        ("float32:2x8x5x7:channels_last", np.empty((2, 5, 7, 8), np.float32).transpose(0, 3, 1, 2)),
        ("float64:6x5:20,2", np.empty((6, 20))[:, :10:2]),
    ],
)
def test_explain_agrees_with_real_arrays(tensor, array, capsys):
    assert main(["explain", "mean", tensor, "dim=-2,-1", "keepdim=True", "--soc", A2]) == 0
    expected = ascops.explain(ascops.mean, array, [-2, -1], True, soc=A2)
    assert capsys.readouterr().out == f"{expected}\n"


def test_explain_needs_no_memory_and_shows_the_route(capsys):
    shapes = ["float32:64x64x2x2", "float32:64x64x40000x40000", "int64:64x64x2x2"]
    assert main(["explain", "adaptive_max_pool2d_backward", *shapes, "--soc", A2]) == 0
    assert "aclnnMaxPool3dWithArgmaxBackward" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("explain mean float32:4x4 2", "dim holds 2"),
        ("explain mean float33:4x4", "not a tensor"),
        ("explain mean float32:4x4:1", "not a tensor"),
        ("explain mean 4x4", "expected"),
        ("explain mean float32:4 axis=0", "axis"),
        ("explain mean float32:4 --soc Ascend310", A2),
        ("smoke --soc Ascend310", A2),
    ],
)
def test_a_bad_command_gets_one_line(command, message, capsys):
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
