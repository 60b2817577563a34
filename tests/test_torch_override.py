"""`enable`, `disable`, `enabled` and `stats`."""

import copy
import platform
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import ascops
import ascops.torch
import pytest
import torch
import torch.nn.functional as F
from ascops.torch import enabled, stats
from ascops.torch._replacement import REPLACEMENTS
from torch._subclasses import FakeTensorMode
from torch.autograd import gradcheck, gradgradcheck

from examples import train
from tests.accuracy import A2, FLOATS, MODES, running_in

aten = torch.ops.aten
SLOWER = "PyTorch's CPU kernel is as fast"


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    ascops.torch.reset_stats()
    yield
    ascops.torch.disable()


def tables():
    return [torch._C._dispatch_dump(o.name()) for op in REPLACEMENTS.values() for o in op.overloads]


def test_importing_changes_nothing():
    script = """
import sys, ascops
assert "torch" not in sys.modules
import torch
before = torch._C._dispatch_dump("aten::mean.dim")
import ascops.torch
assert torch._C._dispatch_dump("aten::mean.dim") == before
ascops.torch.enable(always=True)
torch.ones(3).mean()
print(ascops.torch.stats().ran["mean"], "torch._dynamo" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "1 False\n"), done.stderr
    assert "verrid" not in done.stderr


def test_the_dispatcher_is_restored_exactly():
    before = tables()
    for _ in range(2):
        ascops.torch.enable()
    assert tables() != before
    for _ in range(2):
        ascops.torch.disable()
    assert tables() == before
    with pytest.raises(KeyError), enabled():
        raise KeyError
    assert tables() == before


def test_fake_and_meta_tensors_keep_working_during_and_after():
    def shapes():
        x = torch.empty(2, 4, 6, 6, device="meta", requires_grad=True)
        yield torch.autograd.grad(F.avg_pool2d(x, 2).mean(), x)[0].shape
        with FakeTensorMode():
            yield F.avg_pool2d(torch.empty(2, 4, 12, 12), 2).shape
            yield F.avg_pool2d(torch.empty(2, 4, 6, 6, device="meta"), 1).shape

    with enabled(always=True):
        during = [*shapes()]
    assert during == [*shapes()] == [(2, 4, 6, 6)] * 3


def test_blocks_nest_and_choose_operators():
    def step():
        F.avg_pool1d(torch.ones(1, 4, requires_grad=True), 2).mean().backward()
        ran = set(stats().ran)
        ascops.torch.reset_stats()
        return ran

    with enabled(operators="mean", always=True):
        with enabled("cpu", ["avg_pool"], always=True):
            assert step() == {"avg_pool2d", "avg_pool2d_backward"}
        assert step() == {"mean"}
    assert step() == set()


def test_someone_elses_override_is_the_original():
    with torch.library._scoped_library("aten", "IMPL") as theirs, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs.impl("mean.dim", lambda *args, **kwargs: torch.tensor(42.0), "CPU")
        with enabled(always=True):
            assert torch.ones(2).mean(0) == 1
            assert torch.ones(2).mean(0, dtype=torch.float16) == 42
        assert torch.ones(2).mean(0) == 42


@pytest.mark.parametrize("arguments", [{"devices": "cuda"}, {"operators": ["mean", "relu"]}])
def test_wrong_settings_leave_the_earlier_ones(arguments):
    ascops.torch.enable(always=True)
    with pytest.raises(ValueError, match="each must be"):
        ascops.torch.enable(**arguments)
    torch.ones(2).mean()
    assert stats().ran == {"mean": 1}


def test_asking_for_the_npu_without_torch_npu_names_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_npu", None)
    with pytest.raises(ascops.AclnnError, match="install the release that matches"):
        ascops.torch.enable("npu")


def test_every_spelling_of_a_mean_counts_once():
    x = torch.randn(3, 4)
    calls = [
        x.mean,
        lambda: x.mean(None),
        lambda: x.mean([]),
        lambda: x.mean(-1, True),
        lambda: x.mean(dtype=torch.float64),
        lambda: x.int().mean(0, dtype=torch.float32),
        lambda: x[0, 0].mean(0),
        lambda: x[:0].mean(0),
        lambda: F.adaptive_avg_pool2d(x[None], 1),
    ]
    expected = [call() for call in calls]
    with enabled(always=True):
        torch.testing.assert_close([call() for call in calls], expected, equal_nan=True)
    assert (stats().ran, stats().passed) == ({"mean": len(calls)}, {})


G, X = torch.ones(1, 1, 2, 2), torch.ones(1, 1, 4, 4)
CONVOLUTION = (None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1, [True, True, False])


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.ones(3, dtype=torch.int64).mean(0),
        lambda: X.mean(0, dtype=torch.int32),
        lambda: X.mean(4),
        lambda: X.mean([1, 1]),
        lambda: aten.avg_pool2d_backward(G, X, [2], [], [0], False, True, 0),
        lambda: aten.avg_pool2d_backward(G, X, [3], [], [0], False, True, None),
        lambda: aten.adaptive_max_pool2d_backward(G, X, torch.tensor([[[[0, 2], [8, 10]]]]).int()),
        lambda: aten.replication_pad2d_backward(X, G, [1, 1, 1, 2]),
        lambda: aten.convolution_backward(G, X, torch.ones(1, 1, 3, 3).half(), *CONVOLUTION),
    ],
)
def test_what_pytorch_refuses_raises_pytorchs_error(call):
    with pytest.raises((RuntimeError, IndexError)) as theirs:
        call()
    with enabled(always=True), pytest.raises(theirs.type) as ours:
        call()
    assert (ours.type, str(ours.value)) == (theirs.type, str(theirs.value))
    assert (stats().ran.total(), stats().passed.total()) == (0, 1)


def test_stats_say_why_a_call_was_passed_on():
    with enabled(always=True):
        torch.ones(2).mean(dtype=torch.float16)
        F.conv2d(X.double(), G.double().requires_grad_()).sum().backward()
        stray = aten.adaptive_max_pool2d_backward(G, X, torch.zeros(G.shape).long())
    assert stray[0, 0, 0, 0] == 4
    *reasons, (_, refusal) = stats().passed
    assert reasons == [
        ("mean", "a narrowing dtype"),
        ("convolution", "dtype torch.float64"),
        ("convolution_backward", "dtype torch.float64"),
    ]
    assert "indices holds _" in refusal
    assert str(stats()).endswith("0 calls ran on ascops, 4 were passed on")


def test_refusals_for_one_cause_count_together():
    with enabled(always=True):
        for axis in range(4, 400):
            with pytest.raises(IndexError):
                X.mean(axis)
    assert list(stats().passed.values()) == [396]


@pytest.mark.parametrize("where", MODES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.complex64])
@pytest.mark.parametrize("source", [*FLOATS, torch.float64, torch.int64, torch.uint8], ids=str)
def test_a_dtype_does_not_change_what_pytorch_computes(where, source, dtype):
    # In 16 bits, the first pair overflows and the second cancels.
    x = torch.tensor([[0, 1e5], [1 + 2**-12, -1], [2049, -2048]])
    x = (x if source.is_floating_point else x.long()).to(source).nan_to_num()
    expected = x.mean(1, dtype=dtype)
    with enabled(always=True), running_in(where):
        torch.testing.assert_close(x.mean(1, dtype=dtype), expected, atol=0, rtol=0, equal_nan=True)


def test_a_mean_of_high_rank_is_taken_where_its_axes_merge():
    x = torch.randn([2] * 10)
    dims = [[0, 1, 2], [0, 2, 4, 6, 8]]
    expected = [x.mean(dim) for dim in dims]
    with enabled(always=True):
        torch.testing.assert_close([x.mean(dim) for dim in dims], expected)
    assert (stats().ran.total(), stats().passed.total()) == (1, 1)


def test_a_torch_without_get_kernel_is_refused_clearly(monkeypatch):
    monkeypatch.setattr(torch, "__version__", "2.7.1")
    with pytest.raises(ascops.AclnnError, match=r"torch is 2\.7\.1, and the override needs 2\.9"):
        ascops.torch.enable()


def test_by_default_the_cpu_takes_only_what_it_wins():
    large = torch.randn(4096, 1024)
    with enabled():
        large.mean(1)
        large[:2].half().mean(1)
        assert (stats().ran, stats().passed) == ({}, {("mean", SLOWER): 2})
        large.half().mean(1)
        with ascops.emulate(A2) as trace:
            large[:2].mean(1)
    assert stats().ran == {"mean": 2}
    assert [launch.kernel for launch in trace.launches] == ["reduce_mean"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Only x86-64 has prices for it")
def test_with_avx2_one_small_volume_under_many_weights_stays_with_pytorch(monkeypatch):
    script = """
import torch, ascops.torch
ascops.torch.enable()
for channels, side in [(512, 7), (32, 32)]:
    torch.conv3d(torch.ones(1, channels, 2, side, side), torch.ones(channels, channels, 3, 3, 3),
                 padding=1)
    print(ascops.torch.stats().ran.total())
"""
    monkeypatch.setenv("ASCOPS_SIMD", "avx2")
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["0", "1"], done.stderr


def test_a_remembered_verdict_serves_only_the_same_call():
    large = torch.randn(4096, 1024).half()
    with enabled():
        for _ in range(2):
            large[:2].mean(1)
            large.mean(1)
            large.float().mean(1)
            large.mean(1, dtype=torch.float64)
    assert stats().ran == {"mean": 2}
    assert stats().passed.total() == 6


@pytest.mark.parametrize(
    ("layer", "channels_last", "taken"),
    [
        (torch.nn.ReflectionPad2d(1), False, True),
        (torch.nn.ReflectionPad2d(1), True, False),
        (torch.nn.AvgPool2d(2), False, True),
        (torch.nn.AvgPool2d(2), True, False),
        (torch.nn.Conv2d(32, 32, 3), False, False),
        (torch.nn.Conv2d(32, 64, 5, groups=32), False, platform.machine() == "x86_64"),
    ],
)
def test_which_gradients_the_default_takes(layer, channels_last, taken):
    x = torch.randn(8, 32, 32, 32, requires_grad=True)
    loss = layer(x.movedim(-1, 1) if channels_last else x).square().sum()
    with enabled():
        loss.backward()
    assert (stats().ran.total(), stats().passed.total()) == (taken, not taken)


def gradients(model, *data):
    return torch.autograd.grad(train.loss_of(model, *data), list(model.parameters()))


@pytest.mark.parametrize("where", MODES)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_model_gets_pytorchs_gradients(where, layout):
    model = train.Net(8).to(memory_format=layout)
    images, labels = train.batch(0, 3, 18)
    expected = gradients(copy.deepcopy(model).double(), images.double(), labels)
    with enabled(always=where == "fast"), running_in(where):
        got = gradients(model, images.contiguous(memory_format=layout), labels)
    torch.testing.assert_close(got, [x.float() for x in expected])
    assert (train.families_run(), stats().passed) == (train.FAMILIES, {})


@pytest.mark.parametrize(
    "layer",
    [
        torch.nn.AvgPool2d(2),
        lambda x: aten.avg_pool2d(x, [2]),  # Whose stride is empty.
        torch.nn.AvgPool3d(2),
        torch.nn.ReflectionPad2d(2),
        torch.nn.ReplicationPad3d(1),
        torch.nn.AdaptiveMaxPool2d(3),
        torch.nn.MaxPool3d(2),
        torch.nn.Conv2d(2, 4, 3),
        torch.nn.Conv2d(2, 4, 2, padding="same", bias=False),
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_the_zero_strides_of_a_summed_loss(layer):
    x = torch.randn(2, 2, 6, 7, requires_grad=True)
    loss = layer(x).sum()
    expected = torch.autograd.grad(loss, x, retain_graph=True)
    with enabled(always=True):
        torch.testing.assert_close(torch.autograd.grad(loss, x), expected)
    assert (stats().ran.total(), stats().passed) == (1, {})


def test_autocast():
    model, data = train.Net(8), train.batch(0, 4, 16)

    def step():
        with torch.autocast("cpu"):
            loss = train.loss_of(model, *data)
        return torch.cat([x.flatten() for x in torch.autograd.grad(loss, model.parameters())])

    theirs = step()
    with enabled(always=True):
        ours = step()
    assert train.families_run() == train.FAMILIES
    assert (ours - theirs).norm() < 2 * torch.finfo(torch.bfloat16).eps * theirs.norm()


def test_double_backward_and_forward_mode():
    def function(x):
        pooled = F.avg_pool2d(F.pad(x, [1, 2, 1, 0], "reflect").sin(), 2, 1)
        return F.adaptive_max_pool2d(pooled, 2).square().mean(-1)

    x = torch.randn(1, 2, 3, 4, dtype=torch.float64, requires_grad=True)
    with enabled(always=True):
        assert gradcheck(function, x, check_forward_ad=True, check_batched_grad=True)
        assert gradgradcheck(function, x, check_fwd_over_rev=True)
    assert train.families_run() == train.FAMILIES - {"convolution"}


def test_a_gradient_penalty_through_convolutions():
    model, (images, labels) = train.Net(8), train.batch(0, 2, 16)

    def penalty_gradients():
        x = images.clone().requires_grad_()
        (slope,) = torch.autograd.grad(train.loss_of(model, x, labels), x, create_graph=True)
        return torch.autograd.grad(slope.norm(), model.features.parameters())

    expected = penalty_gradients()
    with enabled(always=True):
        torch.testing.assert_close(penalty_gradients(), expected, rtol=1e-4, atol=1e-8)
    assert train.families_run() == train.FAMILIES


def test_inference_mode_and_func_transforms():
    x = torch.randn(3, 4, 5)

    def function(row):
        return F.pad(row, [1, 1], "replicate").square().mean()

    per_sample = torch.func.vmap(torch.func.grad(function))
    expected = per_sample(x)
    with enabled(always=True):
        torch.testing.assert_close(per_sample(x), expected)
        with torch.inference_mode():
            result = (x + 1).mean(1)
    assert result.is_inference()
    torch.testing.assert_close(result, x.mean(1) + 1)
    assert stats().ran == {"mean": 2, "replication_pad1d_backward": 1}


def test_other_threads_are_covered_and_counted():
    def step(size):
        x = torch.ones(1, size, requires_grad=True)
        F.pad(x, [2, 0], "replicate").mean().backward()
        return round(x.grad[0, 0].item() * (size + 2))

    with enabled(always=True), ThreadPoolExecutor(4) as pool:
        assert set(pool.map(step, [2, 3, 4, 5] * 50)) == {3}
    assert stats().ran == {"mean": 200, "replication_pad1d_backward": 200}


def test_the_training_example(capsys):
    train.main(["--steps", "25", "--size", "16", "--emulate", A2])
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if "a step" in line]
    assert len(lines) == 3
    assert all(float(words[-5].rstrip(",")) < float(words[-7]) / 2 for words in lines)
    assert train.families_run() == train.FAMILIES
