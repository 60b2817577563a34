"""`profile`: its rows, its table and timeline, and what it leaves alone."""

import copy
import json

import ascops
import ascops.torch
import pytest
import torch
import torch.nn.functional as F
from ascops.torch import _profile, profile
from torch import nn
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils.checkpoint import checkpoint

from tests.accuracy import A2, REGBASE

CHANNELS = (2, 4, 10, 10)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect")
        self.norm = nn.BatchNorm2d(4)

    def forward(self, x):
        return F.dropout(self.norm(self.conv(x)).relu_(), 0.1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(Block(), Block())
        self.pad = nn.ZeroPad2d(1)
        self.pool = nn.AvgPool2d(3, 1, 1)
        self.top = nn.AdaptiveMaxPool2d(5)

    def forward(self, x):
        return self.top(self.pool(self.pool(self.pad(self.blocks(x))))).mean((2, 3))


def step(model, device="cpu"):
    model(torch.randn(CHANNELS, device=device, requires_grad=True)).square().sum().backward()


def profiled(soc=None, device="cpu"):
    model = Net().to(device)
    with profile(model, soc) as report:
        step(model, device)
    return report


def counts(report):
    return {(row.module, row.operator): row.calls for row in report.rows}


IN_A_BLOCK = ["reflection_pad2d", "convolution"]
CALLS = {
    **{
        (f"blocks.{i}.conv", f"{name}{way}"): 1
        for i in (0, 1)
        for name in IN_A_BLOCK
        for way in ("", "_backward")
    },
    ("pad", "constant_pad_nd"): 1,  # Twice, in two shapes.
    ("pool", "avg_pool2d"): 2,
    ("pool", "avg_pool2d_backward"): 2,
    ("top", "adaptive_max_pool2d"): 1,
    ("top", "adaptive_max_pool2d_backward"): 1,
    ("", "mean"): 1,
}


@pytest.fixture(scope="module")
def timed():
    return profiled()


@pytest.fixture(scope="module")
def estimated():
    return profiled(A2, "meta")


def test_each_call_has_a_row_under_its_module_slowest_first(timed, estimated):
    for report in (timed, estimated):
        assert counts(report) == CALLS
        assert len(report.rows) == len(CALLS) + 1
        times = [row.calls * max(row.ours_us or 0, row.native_us or 0) for row in report.rows]
        assert times == sorted(times, reverse=True)
        (row,) = (row for row in report.rows if row.operator == "mean")
        assert (row.shapes, row.dtype) == (((2, 4, 5, 5),), "float32")


def test_a_timing_has_both_sides_and_a_reason(timed):
    for row in timed.rows:
        supported = row.operator in ascops.__all__
        assert row.native_us > 0
        assert (row.ours_us is not None, row.agrees) == (supported, supported or None)
        assert (row.reason == "ascops has no such operator") != supported
        assert row.ideal_us is None


@pytest.mark.parametrize("soc", [A2, REGBASE])
def test_an_estimate_is_strict_modes_and_needs_no_data(soc):
    report, model = profiled(soc, "meta"), Net()
    with ascops.torch.enabled(), ascops.emulate(soc) as trace:
        step(model)
    rows = [row for row in report.rows if row.ours_us]
    for operator in {launch.operator for launch in trace.launches}:
        expected = sum(each.estimated_us for each in trace.launches if each.operator == operator)
        got = sum(row.calls * row.ours_us for row in rows if row.operator == operator)
        assert got == pytest.approx(expected, rel=0.05)
    assert all(row.ideal_us >= 4 and row.bound and row.native_us is None for row in rows)
    assert all("CANN" in row.reason for row in rows if "convolution" in row.operator)


def test_the_ideal_is_the_memorys_or_the_cubes_time():
    model = nn.Conv2d(256, 256, 3, padding=1, device="meta", dtype=torch.float16)
    x = torch.empty(2, 256, 16, 16, device="meta", dtype=torch.float16)
    with profile(model, A2) as report:
        model(x).mean((2, 3))
    assert {row.operator: row.ideal_us for row in report.rows} == pytest.approx(
        {
            "convolution": 4 + x.numel() * 9 * 256 / (24 * 1850 * 4096),
            "mean": 4 + (x.nbytes + 1024) / 1.6e6,
        }
    )


def test_a_repeated_shape_is_estimated_once_behind_a_progress_bar(monkeypatch, capsys):
    plans, real = [], _profile.estimate
    monkeypatch.setattr(_profile, "estimate", lambda p, us: plans.append(p.call) or real(p, us))
    report = profiled(A2, "meta")
    assert sorted(plans) == sorted({row.call for row in report.rows if row.call})
    assert len(plans) < len([row for row in report.rows if row.call])
    assert f"{len(plans)}/{len(plans)}" in capsys.readouterr().err


def test_a_call_beyond_strict_mode_gets_the_planners_price():
    with profile(nn.Identity(), A2) as report:
        torch.empty(1 << 20, 1 << 16, device="meta").mean(1)
    (row,) = report.rows
    assert (row.bound, row.launches) == (None, ())
    assert row.ours_us > row.ideal_us / 2


@pytest.mark.parametrize(("soc", "always"), [(None, False), (None, True), (A2, False)])
def test_the_step_is_as_it_would_be_alone(soc, always):
    def outcome(model, scope):
        torch.manual_seed(1)
        ascops.torch.reset_stats()
        with ascops.torch.enabled(always=always), scope:
            step(model)
        tensors = [*(x.grad for x in model.parameters()), *model.buffers(), torch.get_rng_state()]
        return tensors, ascops.torch.stats()

    alone = Net()
    watched = copy.deepcopy(alone)
    (expected, counted), got = (
        outcome(alone, torch.enable_grad()),
        outcome(watched, profile(watched, soc)),
    )
    torch.testing.assert_close(got[0], expected, rtol=0, atol=0)
    assert got[1] == counted


def test_a_step_that_fails_leaves_nothing_watching():
    model = Net()
    with pytest.raises(RuntimeError, match="channels"), profile(model, A2) as report:
        model(torch.ones(1, 3, 8, 8))
    step(model)
    assert not report.rows
    assert not nn.modules.module._global_forward_hooks


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_keeps_its_modules(reentrant):
    model = Net()
    with profile(model, A2) as report:
        x = torch.randn(CHANNELS, requires_grad=True)
        checkpoint(model.blocks, x, use_reentrant=reentrant).sum().backward()
    assert counts(report) == {
        key: 1 if "backward" in key[1] else 2 for key in CALLS if "blocks" in key[0]
    }


@pytest.mark.filterwarnings("ignore:Using `torch.compile")
def test_a_compiled_model_is_watched_eagerly_and_compiles_afterwards():
    graphs, x = [], torch.ones(CHANNELS)
    model = torch.compile(
        Block(), backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True
    )
    with profile(model, A2) as report:
        model(x)
    assert ({row.operator for row in report.rows}, graphs) == (set(IN_A_BLOCK), [])
    model(x)
    assert len(graphs) == 1


def test_inference_mode_and_subclasses_show_the_operators_that_run():
    model = Net().eval()
    with torch.inference_mode(), profile(model, A2) as report:
        model(torch.randn(CHANNELS))
    assert counts(report) == {key: n for key, n in CALLS.items() if "backward" not in key[1]}
    with profile(model) as report:
        model.pool(TwoTensor(torch.ones(CHANNELS), torch.ones(CHANNELS)))
    assert counts(report) == {("pool", "avg_pool2d"): 2}


def test_what_we_cannot_take_has_a_reason_and_runs_once_if_it_writes():
    x, out = torch.ones(1, 1, 4, 4), torch.empty(())
    with profile(nn.Identity()) as report:
        F.conv2d(x.double(), x.double())
        torch.ones([2] * 9).mean([0, 2, 4, 6, 8])
        torch.mean(x, [], out=out)
    rows = {row.operator: row for row in report.rows}
    assert rows["convolution"].reason == "dtype torch.float64"
    assert "the limit is" in rows["mean"].reason
    assert (rows["mean.out"].native_us, out._version) == (None, 1)
    assert all(row.ours_us is None for row in report.rows)


def test_a_wrong_result_is_flagged_and_not_chosen(monkeypatch, tmp_path):
    real = _profile.attempt

    def spoiled(*arguments):
        result = real(*arguments)
        result[0, 0, 0, 0] += 0.01
        return result

    monkeypatch.setattr(_profile, "attempt", spoiled)
    monkeypatch.setattr(_profile, "microseconds", lambda device, *calls: [1, 1000])
    model = nn.AvgPool2d(2)
    with profile(model) as report:
        model(torch.randn(CHANNELS))
    assert "RESULTS DIFFER" in str(report)
    report.save(tmp_path / "choices.json")
    assert [x["take"] for x in json.loads((tmp_path / "choices.json").read_text())["calls"]] == [
        False
    ]


@pytest.mark.parametrize("columns", [80, 140])
def test_the_table_fits_the_terminal(timed, estimated, columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    for report, title in ((timed, "Timed on cpu"), (estimated, f"Estimated for {A2}")):
        text = str(report)
        assert max(map(len, text.splitlines())) <= columns
        assert text.startswith(title)
        assert "no such operator" in text
        assert f"Total of {sum(row.calls for row in report.rows)} calls" in text
    assert len(timed.table(2, 140).splitlines()) < 8


def timeline(source, path):
    source.export_timeline(path)
    events = json.loads(path.read_text())["traceEvents"]
    titles = {x["tid"]: x["args"]["name"] for x in events if x["name"] == "thread_name"}
    return {
        title: [x["name"] for x in events if x["ph"] == "X" and x["tid"] == tid]
        for tid, title in titles.items()
    }


def test_a_timeline_names_modules_and_operators_in_order(timed, estimated, tmp_path):
    for report in (timed, estimated):
        rows = timeline(report, tmp_path / "timeline.json")
        calls = list(zip(rows["module"], rows["operator"], strict=True))
        assert calls[1] == ("blocks.0.conv", "convolution")
        assert calls[-1] == ("blocks.0.conv", "reflection_pad2d_backward")
    assert "pad_grad" in rows["launch"]


def test_a_trace_names_each_launchs_operator(tmp_path):
    layer = nn.Conv2d(4, 4, 3)
    loss = layer(torch.ones(CHANNELS)).sum()
    with ascops.torch.enabled(), ascops.emulate(A2) as trace:
        loss.backward()
    assert len(trace.launches) > 1
    assert all(line.endswith(" convolution_backward") for line in str(trace).splitlines()[1:])
    assert set(timeline(trace, tmp_path / "timeline.json")["operator"]) == {"convolution_backward"}


def test_explain_gives_strict_modes_estimate():
    x = torch.randn(8, 16, 9, 9)
    grad, indices = F.adaptive_max_pool2d(x, 4, return_indices=True)
    for function, *args in [
        (ascops.mean, x, 1),
        (ascops.adaptive_max_pool2d_backward, grad, x, indices),
    ]:
        with ascops.emulate(A2) as trace:
            function(*args)
        shapes = [each.to("meta") if torch.is_tensor(each) else each for each in args]
        explanation = ascops.explain(function, *shapes, soc=A2)
        assert explanation.estimated_us == trace.estimated_us
        assert f"estimated time: {trace.estimated_us:.1f} us\n" in str(explanation)


def test_meta_tensors_under_emulate_get_a_pointer_to_profile():
    model, x = Net().to("meta"), torch.empty(CHANNELS, device="meta")
    with ascops.emulate(A2) as trace:
        model(x)
        assert "ascops.torch.profile" in str(trace)
        with pytest.raises(ascops.AclnnError, match=r"ascops\.torch\.profile"):
            ascops.mean(x)
        with ascops.torch.enabled():
            with pytest.raises(ascops.AclnnError, match=r"ascops\.torch\.profile"):
                model(x)
            assert counts(profiled(A2, "meta")) == CALLS
    with ascops.torch.enabled():
        assert model(x).shape == CHANNELS[:2]


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match=r"model must be a torch\.nn\.Module"), profile(step):
        pass
    with pytest.raises(ascops.AclnnError, match=A2), profile(Net(), "Ascend310"):
        pass
    with pytest.raises(ValueError, match="give soc"):
        profiled(device="meta")
