"""Architectures that we did not write get stock PyTorch's gradients."""

import ascops.torch
import pytest
import torch

from benchmarks.models import load
from examples.train import batch, families_run, loss_of
from tests.accuracy import A2, REGBASE, running_in

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("where", ["fast", A2, REGBASE])
@pytest.mark.parametrize(
    ("name", "size", "families"),
    [
        ("resnet18.a1_in1k", 64, {"mean", "convolution", "max_pool"}),
        ("densenet121", 64, {"mean", "convolution", "max_pool", "avg_pool"}),
        ("inception_v3", 107, {"mean", "convolution", "max_pool", "avg_pool"}),
    ],
)
def test_timm_model(where, name, size, families):
    pytest.importorskip("timm", reason="timm needs a torchvision that matches torch")
    model, data = load(name, 2, size)
    assert_same_gradients(model, data, where, families)


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        return self.model(images).logits


@pytest.mark.parametrize("where", ["fast", A2, REGBASE])
def test_pretrained_resnet_50(where):
    """Its weights are mapped from a safetensors file, in which most of them are misaligned."""
    transformers = pytest.importorskip("transformers")
    model = Logits(transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50"))
    assert_same_gradients(model, batch(0, 2, 224), where, {"mean", "convolution", "max_pool"})
    assert ascops.torch.stats().ran["convolution_backward"] == 53


def assert_same_gradients(model, data, where, families):
    """Both backward passes follow one forward pass: rounding flips a few ReLUs between any two."""
    weights = list(model.parameters())
    ascops.torch.reset_stats()
    with ascops.torch.enabled(always=True), running_in(where):
        loss = loss_of(model, *data)
        got = torch.autograd.grad(loss, weights, retain_graph=True)
    expected = torch.autograd.grad(loss, weights)
    torch.testing.assert_close(loss, loss_of(model, *data))
    assert (families_run(), ascops.torch.stats().passed) == (families, {})
    # Normalisation cancels some gradients to almost nothing, so those are held to the whole's size.
    floor = 1e-6 * torch.cat([x.flatten() for x in expected]).norm()
    for (title, _), ours, theirs in zip(model.named_parameters(), got, expected, strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm() + floor, title
