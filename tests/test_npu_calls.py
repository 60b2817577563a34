"""The calls that ascops makes to torch_npu, as the recording stand-in saw them."""

import shutil
from contextlib import nullcontext

import ascops
import ascops.torch
import pytest
import torch
from ascops._ops.max_pool import gives_masks
from ascops._runtime import library, torch_kind
from ascops._runtime.call import cached_plan
from ascops._runtime.library import Library, outputs_last
from ascops.torch import _graphs, _profile
from ascops.torch._replacement import REPLACEMENTS
from torch.fx.experimental.proxy_tensor import make_fx

from tests.conftest import STAND_IN
from tests.test_npu_stand_in import FRACTAL_NZ, device

pytestmark = [
    pytest.mark.npu,
    pytest.mark.skipif(not STAND_IN, reason="needs the recording stand-in: ASCOPS_STAND_IN=1"),
]


def recorded(function, *arguments):
    device.events.clear()
    return function(*arguments), list(device.events)


def test_everything_happens_under_the_tensors_device_and_the_stream_is_read_last():
    x = torch.ones(3_000_017).to("npu:1")
    result, events = recorded(ascops.mean, x)
    stream = device.streams[1].handle
    assert events == [
        ("plan", 1),
        ("allocate", 1, 1, torch.float32),
        ("allocate", 1, 1, torch.uint8),  # The workspace.
        ("stream", stream),
        ("launch", 1, stream),
    ]
    assert (result.device, result.cpu().item(), device.index) == (x.device, 1, 0)


def test_a_cached_plan_asks_for_the_stream_again():
    x = torch.ones(5, 3).to("npu")
    ascops.mean(x, 1)
    other = device.Stream()
    with device.stream(other):
        _, events = recorded(ascops.mean, x, 1)
    assert events[1:] == [("stream", other.handle), ("launch", 0, other.handle)]


def test_a_launch_does_not_overtake_the_task_queue():
    x = torch.zeros(4, 8).to("npu")
    for value in (1, 2):
        device.current_stream().tasks.append(lambda value=value: x.fill_(value))
        assert ascops.mean(x, 1).cpu().tolist() == [value] * 4


def test_an_output_in_a_private_format_is_written_by_torch_npu():
    out = device.format_cast(torch.zeros(4).to("npu"), FRACTAL_NZ)
    before = out._version
    assert ascops.mean(torch.ones(4, 8).to("npu"), 1, out=out) is out
    assert out.cpu().tolist() == [1] * 4
    assert out._version > before


@pytest.mark.parametrize(("mask", "casts"), [([True, False, False], 0), ([True, True, False], 1)])
def test_an_input_that_is_needed_only_for_its_shape_keeps_its_format(mask, casts, monkeypatch):
    ones = torch.ones(1, 1, 4).to("npu")
    private, formats = device.format_cast(ones, FRACTAL_NZ), []
    monkeypatch.setattr(
        "torch_npu.npu_format_cast", lambda x, to: formats.append(to) or device.format_cast(x, to)
    )
    assert ascops.replication_pad1d_backward(ones, private, 0).cpu().equal(ones.cpu())
    dx, dw, _ = ascops.convolution_backward(
        ones, private, ones[..., :1], None, 1, 0, 1, False, 0, 1, mask
    )
    assert dx.cpu().equal(ones.cpu())
    assert dw is None or dw.cpu().item() == 4
    assert len(formats) == casts


def test_emulate_leaves_npu_data_on_the_device():
    x = torch.ones(7, 3).to("npu")
    with ascops.emulate("Ascend910B1") as trace:
        _, events = recorded(ascops.mean, x, 1)
    assert events[-1][0] == "launch"
    assert not trace.launches


@pytest.mark.parametrize("arguments", [(), (1,)])
def test_the_override_takes_calls_and_restores_torch_npus_kernels(arguments):
    x = torch.ones(2, 3).to("npu")
    with ascops.torch.enabled(always=True):
        assert recorded(x.mean, *arguments)[1][-1][0] == "launch"
    with ascops.torch.enabled("cpu"):
        assert recorded(x.mean, *arguments)[1][0][0] == "original"
    assert recorded(x.mean, *arguments)[1][0][0] == "original"


def test_by_default_a_small_call_is_passed_on_without_draining_the_queue():
    small, large = torch.ones(1, 2, 8, 8).to("npu"), torch.ones(16, 32, 64, 64).to("npu")
    with ascops.torch.enabled():
        _, events = recorded(torch.nn.functional.avg_pool2d, small, 3, 1)
        assert [event[0] for event in events] == ["plan", "original"]
        assert recorded(torch.nn.functional.avg_pool2d, large, 3, 1)[1][-1][0] == "launch"


@pytest.mark.parametrize(
    ("settings", "taken"),
    [({}, False), ({"operators": ["pad", "convolution"]}, True), ({"always": True}, True)],
)
def test_convolutions_stay_with_cann_unless_asked_for(settings, taken):
    # On a CPU the default rule would take this one.
    x, weight = torch.ones(8, 32, 32, 32).to("npu"), torch.ones(64, 1, 5, 5).to("npu")

    def convolve(images):
        return torch.conv2d(images, weight, groups=32)

    with ascops.torch.enabled(**settings):
        assert (recorded(convolve, x)[1][-1][0] == "launch") == taken
    graph = make_fx(convolve)(x)
    _graphs._rewrite(ascops.torch.backend(**settings).policy, graph.graph)
    assert ("ascops" in str(graph.graph)) == taken


def test_saved_choices_are_for_the_npu_and_may_take_a_convolution(tmp_path, monkeypatch):
    layer, x = torch.nn.Conv2d(2, 2, 3).to("npu"), torch.ones(1, 2, 5, 5).to("npu")
    monkeypatch.setattr(_profile, "microseconds", lambda device, *calls: [100, 200])
    for model, data, name in ((layer, x, "npu"), (torch.nn.AvgPool2d(2), x.cpu(), "cpu")):
        with ascops.torch.profile(model) as report:
            model(data)
        report.save(tmp_path / name)
    with ascops.torch.enabled(choices=tmp_path / "npu"), torch.no_grad():
        assert recorded(layer, x)[1][-1][0] == "launch"
        assert recorded(layer, x[..., :4])[1][-1][0] == "original"
    for devices, name in ((None, "cpu"), ("cpu", "npu")):
        with pytest.raises(ValueError, match=f"is for the device {name}"):
            ascops.torch.enable(devices, choices=tmp_path / name)


def test_a_profile_waits_for_the_tensors_device():
    x = torch.ones(3, 5).to("npu:1")
    with ascops.torch.profile(torch.nn.Identity()):
        _, events = recorded(x.mean, 1)
    assert events[-1] == ("synchronize", 1)
    assert {"launch", "original"} <= {event[0] for event in events}


def test_an_unsupported_call_goes_to_torch_npus_kernel():
    x = torch.ones([2] * 9).to("npu")
    with ascops.torch.enabled("npu", always=True):
        result, events = recorded(x.mean, [0, 2, 4, 6, 8])
    assert events[-1] == ("original", "aten::mean.dim")
    assert result.cpu().equal(torch.ones([2] * 4))


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "without its NPU library.*reinstall"), (b"junk", "does not load.*set_env.sh")],
)
def test_a_missing_device_library_is_an_error_and_no_fallback(
    monkeypatch, tmp_path, content, message
):
    if content:
        (tmp_path / "libascops_npu.so").write_bytes(content)
    monkeypatch.setattr(library, "FOLDER", tmp_path)
    monkeypatch.setattr(torch_kind, "npu_library", library.npu_library)
    x = torch.ones(11, 13).to("npu")
    with ascops.torch.enabled("npu"), pytest.raises(ascops.AclnnError, match=message):
        x.mean(1)


def test_a_library_without_kernels_for_the_chip_names_the_fix(monkeypatch, tmp_path):
    alone = shutil.copy(library.cpu_library().path, tmp_path)
    monkeypatch.setattr(torch_kind, "npu_library", lambda: library.Library(alone))
    x = torch.ones(11, 17).to("npu")
    with ascops.torch.enabled("npu"), pytest.raises(ascops.AclnnError, match="no kernels for this"):
        x.mean(1)


@pytest.mark.parametrize("allowed", [True, False])
def test_only_the_override_follows_allow_hf32(allowed, monkeypatch):
    types, first_phase = [], Library.first_phase

    def recording(library, entry, arguments):
        types.append(dict(zip(outputs_last(entry), arguments, strict=True))["cubeMathType"])
        return first_phase(library, entry, arguments)

    cached_plan.cache_clear()
    monkeypatch.setattr(Library, "first_phase", recording)
    monkeypatch.setattr(device.conv, "allow_hf32", allowed)
    x, weight = (torch.ones(1, 1, size).to("npu").requires_grad_() for size in (5, 2))
    with ascops.torch.enabled("npu", "convolution", always=True):
        y = torch.conv1d(x, weight)
        y.backward(y.detach())
        ascops.convolution(x.detach(), weight.detach(), None, 2, 0, 1, False, 0, 1)
    assert types == [allowed, allowed, 0]


@pytest.fixture(params=[False, True], ids=["indices", "masks"])
def masks(request):
    device.gives_masks = request.param
    gives_masks.cache_clear()
    yield request.param
    device.gives_masks = False
    gives_masks.cache_clear()


@pytest.mark.parametrize("backward_on", [False, True])
@pytest.mark.parametrize("forward_on", [False, True])
@pytest.mark.parametrize("axes", [2, 3])
def test_a_max_pools_passes_agree_whoever_runs_each(masks, axes, forward_on, backward_on):
    pool = getattr(torch.nn.functional, f"max_pool{axes}d")
    host = torch.randn(2, 3, *[6] * axes, requires_grad=True)
    x = host.detach().to("npu").requires_grad_()
    ascops.torch.reset_stats()
    with ascops.torch.enabled(always=True) if forward_on else nullcontext():
        y = pool(x, 3, 2, 1)
    with ascops.torch.enabled(always=True) if backward_on else nullcontext():
        (got,) = torch.autograd.grad(y, x, y.detach())
    ran = sum(count for name, count in ascops.torch.stats().ran.items() if "max_pool" in name)
    assert ran == (0 if masks and axes == 2 else forward_on + backward_on)
    y = pool(host, 3, 2, 1)
    torch.testing.assert_close(got.cpu(), torch.autograd.grad(y, host, y.detach())[0])


def test_a_graphs_max_pool_never_confuses_masks_and_indices(masks):
    ours, window = torch.ops.ascops, ([3, 3], [2, 2], [1, 1], [1, 1], False)
    host = torch.randn(2, 3, 6, 6)
    values, indices = torch.ops.aten.max_pool2d_with_indices(host, *window)
    expected = torch.ops.aten.max_pool2d_with_indices_backward(values, host, *window, indices)
    x = host.to("npu")
    for forward in (ours.max_pool2d_with_indices, torch.ops.aten.max_pool2d_with_indices):
        grad, chosen = forward(x, *window)
        got = ours.max_pool2d_with_indices_backward(grad, x, *window, chosen)
        torch.testing.assert_close(got.cpu(), expected)
    # What ascops does not take goes to torch_npu, and must still have indices.
    fallbacks = (
        REPLACEMENTS[f"max_pool2d_with_indices{end}"].fallback for end in ("", "_backward")
    )
    grad, chosen = next(fallbacks)(x, *window)
    assert chosen.cpu().long().equal(indices)
    torch.testing.assert_close(next(fallbacks)(grad, x, *window, chosen).cpu(), expected)
