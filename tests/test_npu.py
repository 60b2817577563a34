"""What only a device shows: ordering on its streams, graph capture, formats and the override."""

import copy
import json

import ascops
import ascops.torch
import pytest
import torch

from benchmarks import npu, workloads
from examples.train import FAMILIES, Net, batch, families_run, loss_of
from tests.accuracy import NPU, assert_linear_map

pytestmark = pytest.mark.npu
FRACTAL_NZ = 29


def test_a_launch_waits_for_queued_work_on_the_current_stream():
    for stream in (torch.npu.current_stream(), torch.npu.Stream()):
        with torch.npu.stream(stream):
            x, means = torch.zeros(64, 1 << 14, device=NPU), []
            for _ in range(20):
                x += 1
                means.append(ascops.mean(x, 1))
            got = torch.stack(means).cpu()
        assert got.equal(torch.arange(1.0, 21.0)[:, None].expand(20, 64))


@pytest.mark.parametrize("shape", [(48, 100), (2, 1 << 20)], ids=["one launch", "workspace"])
def test_a_captured_graph_replays_on_new_data(shape):
    x = torch.zeros(shape, device=NPU)
    ascops.mean(x, 1)
    torch.npu.synchronize()
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        result = ascops.mean(x, 1)
    for _ in range(2):
        values = torch.randn(shape)
        x.copy_(values)
        graph.replay()
        assert_linear_map(result.cpu(), lambda wide: wide.mean(1), values)


def test_a_private_format_is_converted():
    import torch_npu

    values = torch.randn(48, 40).half()
    private = torch_npu.npu_format_cast(values.to(NPU), FRACTAL_NZ)
    if torch_npu.get_npu_format(private) != FRACTAL_NZ:
        pytest.skip("torch_npu.npu.config.allow_internal_format is off")
    assert_linear_map(ascops.mean(private, 1).cpu(), lambda wide: wide.mean(1), values)


def test_mixed_devices_are_refused():
    with pytest.raises(ascops.AclnnError, match=r"cpu and npu:0; move them to one device"):
        ascops.replication_pad1d_backward(torch.ones(1, 4, device=NPU), torch.ones(1, 2), 1)


def test_a_model_gets_the_gradients_of_the_original_kernels():
    torch.manual_seed(0)
    theirs = Net().to(NPU)
    ours = copy.deepcopy(theirs)
    data = [x.to(NPU) for x in batch(0, 4, 16)]
    loss_of(theirs, *data).backward()
    ascops.torch.reset_stats()
    with ascops.torch.enabled(NPU, always=True):
        loss_of(ours, *data).backward()
    assert families_run() == FAMILIES
    assert not ascops.torch.stats().passed
    for got, expected in zip(ours.parameters(), theirs.parameters(), strict=True):
        # torch_npu's convolutions use HF32 by default, whose threshold is 2^-11 with peaks of 10x.
        bound = 10 * 2**-11 * expected.grad.cpu().abs().max().item()
        torch.testing.assert_close(got.grad.cpu(), expected.grad.cpu(), rtol=0, atol=bound)


def test_a_profile_times_both_sides_on_the_device():
    model, data = Net().to(NPU), [x.to(NPU) for x in batch(0, 2, 16)]
    with ascops.torch.profile(model) as report:
        loss_of(model, *data).backward()
    assert str(report).startswith("Timed on npu")
    rows = [row for row in report.rows if row.ours_us]
    assert {family for family in FAMILIES for row in rows if family in row.operator} == FAMILIES
    assert all(row.agrees and row.native_us for row in rows)
    assert ("features.0", "convolution_backward") in {(row.module, row.operator) for row in rows}


def test_the_benchmark_runs(tmp_path, capsys):
    layers = [workloads.mean([4, 9], [1]), workloads.max_pool([1, 2, 6, 6], [2, 2])]
    rows = [workloads.make_row("small", layer, "float32", "contiguous") for layer in layers]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    npu.main(["--rows", str(path)])
    summary = capsys.readouterr().out.partition("speed-up over CANN")[2]
    assert "mean" in summary.partition("\n")[2]
    assert "max pool" in summary
