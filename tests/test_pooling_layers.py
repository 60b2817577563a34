"""With `always=True`, the pools of common models are taken both ways and give PyTorch's results."""

import ascops.torch
import pytest
import torch
from torch import nn

from tests.accuracy import MODES, running_in

LAYERS = {
    "resnet-stem": (nn.MaxPool2d(3, 2, 1), (2, 16, 28, 28)),
    "resnet-head": (nn.AdaptiveAvgPool2d(1), (2, 64, 7, 7)),
    "unet": (nn.MaxPool2d(2), (1, 16, 36, 36)),
    **{f"pyramid-{n}": (nn.AdaptiveAvgPool2d(n), (1, 16, 17, 17)) for n in (2, 3, 6)},
    "yolo": (nn.MaxPool2d(5, 1, 2), (1, 16, 20, 20)),
    "video-stem": (nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)), (1, 8, 4, 14, 14)),
    "video-middle": (nn.AvgPool3d((2, 7, 7), 1), (1, 8, 4, 7, 7)),
    "video-head": (nn.AdaptiveAvgPool3d((None, 1, 1)), (1, 8, 4, 7, 7)),
    "audio": (nn.Sequential(nn.MaxPool1d(2), nn.AvgPool1d(3, 2)), (2, 8, 50)),
}


def both_ways(layer, x):
    y = layer(x)
    return y, *torch.autograd.grad(y, x, y.detach())


@pytest.mark.parametrize("where", MODES)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_runs_on_ascops(name, where):
    layer, shape = LAYERS[name]
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0), requires_grad=True)
    expected = both_ways(layer, x)
    ascops.torch.reset_stats()
    with ascops.torch.enabled(always=True), running_in(where):
        torch.testing.assert_close(both_ways(layer, x), expected)
    stats = ascops.torch.stats()
    # PyTorch makes a global pool a mean, whose gradient is no pooling call.
    calls = 1 if name == "resnet-head" else 2 * max(1, len(list(layer.children())))
    assert (stats.ran.total(), stats.passed) == (calls, {})
