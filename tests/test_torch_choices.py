"""The default rule, and the saved choices that go before it."""

import json
import pickle
from pathlib import Path

import ascops
import ascops.torch
import pytest
import torch
import torch.nn.functional as F
from ascops.torch import _profile, enabled, stats
from torch import nn

from tests.accuracy import A2, REGBASE

LEFT = "the saved choices leave it"
SMALL, LARGE = (1, 2, 6, 6), (4, 32, 64, 64)


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    ascops.torch.reset_stats()


def meta(*shape, dtype=torch.float16):
    return torch.empty(shape, dtype=dtype, device="meta")


def pad(batch, dtype, amount=1):
    side = 64 + 2 * amount
    grad, x = meta(batch, 64, side, side, dtype=dtype), meta(batch, 64, 64, 64, dtype=dtype)
    return ascops.reflection_pad2d_backward, grad, x, amount


IMAGES = meta(64, 64, 64, 64)
POOL = (2, 2, 0, False, True, None)


@pytest.mark.parametrize(
    ("soc", "call", "reason"),
    [
        (A2, pad(64, torch.float16), None),
        (A2, pad(1, torch.float16), "too small"),
        (A2, pad(64, torch.float32), "one pass"),
        (A2, pad(64, torch.float32, amount=9), None),
        (A2, pad(64, torch.float64), "no vector kernel"),
        (REGBASE, pad(64, torch.float16), "one pass"),
        (A2, (ascops.avg_pool2d, IMAGES, 2), None),
        (A2, (ascops.avg_pool2d_backward, meta(64, 64, 32, 32), IMAGES, *POOL), None),
        (REGBASE, (ascops.avg_pool2d_backward, meta(64, 64, 32, 32), IMAGES, *POOL), "one pass"),
        (REGBASE, (ascops.adaptive_avg_pool3d, meta(2, 32, 64, 64, 64), 8), None),
        (A2, (ascops.mean, IMAGES, [2, 3]), "one pass"),
        (A2, (ascops.convolution, IMAGES, meta(64, 64, 3, 3), None, 1, 1, 1, False, 0, 1), "CANN"),
    ],
)
def test_an_npu_call_needs_grounds_and_a_size(soc, call, reason):
    found = ascops.explain(*call, soc=soc).reason
    assert found is None if reason is None else reason in found


def test_a_widening_mean_is_taken_on_an_npu():
    assert not ascops.explain(ascops.mean, IMAGES, [2, 3], dtype=torch.float32, soc=A2).reason


def model():
    return nn.Sequential(nn.ReflectionPad2d(1), nn.AvgPool2d(3, 1))


def step(run, shape):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    loss = run(x).sin().mean()
    return loss, *torch.autograd.grad(loss, x)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """From made-up timings that contradict the default rule: only the small calls win."""
    layers = model()
    with monkeypatch.context() as patch, ascops.torch.profile(layers) as report:
        for shape, times in ((SMALL, [100, 200]), (LARGE, [100, 110])):
            patch.setattr(_profile, "microseconds", lambda _, *calls, t=times: t[: len(calls)])
            step(layers, shape)
    report.save(tmp_path / "choices.json")
    return tmp_path / "choices.json"


ALL = {"mean": 1, "avg_pool2d": 1, "avg_pool2d_backward": 1, "reflection_pad2d_backward": 1}


def test_the_file_says_what_it_is_for(saved):
    content = json.loads(saved.read_text())
    assert (content["format"], content["versions"]["torch"]) == (1, torch.__version__)
    assert content["device"].startswith("cpu")
    assert [each["take"] for each in content["calls"]].count(True) == len(ALL)
    assert list(saved.parent.iterdir()) == [saved]


def test_a_file_of_format_1_keeps_its_meaning(saved):
    call = "avg_pool2d(float32:1x2x8x8:channels_last, [3, 3], [1, 1], [0], False, True, 0, 0)"
    rewrite(saved, calls=[{"call": call, "take": True}])
    x = torch.ones(1, 2, 8, 8)
    with enabled(choices=saved):
        F.avg_pool2d(x, 3, 1)
        assert not stats().ran
        F.avg_pool2d(x.contiguous(memory_format=torch.channels_last), 3, 1)
    assert stats().ran == {"avg_pool2d": 1}


@pytest.mark.parametrize("way", ["enable", "eager", "eager, dynamic", "inductor"])
def test_listed_calls_follow_the_file_and_others_the_default_rule(saved, way, monkeypatch):
    monkeypatch.setenv("CI", "1")  # Inductor then raises for a call left whole that it could split.
    layers, other = model(), (4, 32, 64, 60)

    def loss(x):
        return layers(x).sin().mean()

    def ran(function, shape):
        x = torch.randn(shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
        ascops.torch.reset_stats()
        return torch.autograd.grad(function(x), x), stats().ran

    with enabled():
        by_default = ran(loss, other)[1]
        assert ran(loss, LARGE)[1]
    assert by_default
    assert by_default != ALL
    for shape, expected in ((SMALL, ALL), (LARGE, {}), (other, by_default)):
        theirs = ran(loss, shape)[0]
        if way == "enable":
            with enabled(choices=saved):
                (got, taken), again = ran(loss, shape), ran(loss, shape)[0]
        else:
            backend = ascops.torch.backend(way.partition(",")[0], choices=saved)
            ours = torch.compile(loss, backend=backend, fullgraph=True, dynamic="dynamic" in way)
            (got, taken), again = ran(ours, shape), ran(ours, shape)[0]
        assert taken == expected
        torch.testing.assert_close(got, theirs)
        assert got[0].equal(again[0])
        if way == "inductor" and shape == LARGE:
            break  # Each shape takes seconds to compile.


def test_choices_go_before_always_and_after_operators_and_emulate(saved):
    with enabled(choices=saved, always=True):
        step(model(), LARGE)
        assert (stats().ran, set(stats().passed)) == ({}, {(name, LEFT) for name in ALL})
        step(model(), (1, 1, 5, 5))
        assert stats().ran == ALL
    ascops.torch.reset_stats()
    with enabled(operators="pad", choices=saved):
        step(model(), SMALL)
        with ascops.emulate(A2):
            step(model(), LARGE)
    assert stats().ran == {"reflection_pad2d_backward": 2}


def test_backends_with_the_same_choices_are_equal(saved):
    backend = ascops.torch.backend(choices=saved)
    assert pickle.loads(pickle.dumps(backend)) == ascops.torch.backend(choices=str(saved))
    assert len({backend, ascops.torch.backend()}) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_means_the_same(saved, encoding):
    plain = ascops.torch.backend(choices=saved)
    saved.write_text(saved.read_text(), encoding, newline="\r\n")
    assert ascops.torch.backend(choices=saved) == plain


def rewrite(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is not JSON"),
        (b"\xff\x00\xfe", "is not JSON"),
        (b"[1]", "needs 'format' of type int"),
        ({"format": 2}, "has format 2; it must be 1"),
        ({"device": "npu (Ascend910B1)"}, r"for the device npu \(Ascend910B1\), not cpu"),
        ({"device": "cpu (riscv64, baseline)"}, "for the device cpu .riscv64"),
        ({"versions": None}, "needs 'versions'"),
        ({"calls": {}}, "needs 'calls' of type list"),
        ({"calls": ["mean"]}, "needs 'call' of type str"),
        ({"calls": [{"call": "mean()", "take": "no"}]}, "needs 'take' of type bool, but has 'no'"),
        ({"calls": [{"call": "f()", "take": x} for x in (True, False)]}, "both takes and leaves"),
    ],
)
def test_a_wrong_file_is_refused_and_leaves_the_settings(saved, content, message):
    saved.write_bytes(content) if isinstance(content, bytes) else rewrite(saved, **content)
    with enabled(always=True):
        for function in (ascops.torch.enable, ascops.torch.backend):
            with pytest.raises(ValueError, match=f"{saved.name} .*{message}"):
                function(choices=saved)
        torch.ones(2).mean()
    assert stats().ran == {"mean": 1}


def test_a_missing_file_or_no_path_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        ascops.torch.enable(choices=tmp_path / "absent.json")
    with pytest.raises(TypeError, match="choices must be the path"):
        ascops.torch.enable(choices={})


def test_a_file_from_other_releases_is_used_with_a_warning(saved):
    rewrite(saved, versions={"torch": "2.9.0"})
    with pytest.warns(UserWarning, match=r"timed with .*2\.9\.0"), enabled(choices=saved):
        step(model(), SMALL)
    assert stats().ran == ALL


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    def fill_the_disk(path, text):
        path.write_bytes(text[:20].encode())
        raise OSError("No space left on device")

    before = saved.read_bytes()
    with ascops.torch.profile(nn.Identity()) as timed:
        torch.ones(2).mean()
        with pytest.raises(ValueError, match="save it after"):
            timed.save(saved)
    with ascops.torch.profile(nn.Identity(), A2) as estimated:
        torch.ones(2).mean()
    with pytest.raises(ValueError, match="profile on the device itself"):
        estimated.save(saved)
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        timed.save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])
