"""Trains a small classifier twice, without ascops and with it. It reaches all five families."""

import argparse
import statistics
import time
from contextlib import nullcontext

import ascops
import ascops.torch
import torch
import torch.nn.functional as F
from torch import nn

CLASSES = 4
FAMILIES = {"mean", "pad", "avg_pool", "max_pool", "convolution"}


class Net(nn.Module):
    """Plain PyTorch: nothing in it knows of ascops."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, width, 3, padding=1),
            nn.GELU(),
            nn.Conv2d(width, width, 3, padding=1, groups=width, padding_mode="reflect"),
            nn.GELU(),
            nn.AvgPool2d(2),
            nn.Conv2d(width, 2 * width, 3, padding=1, padding_mode="replicate"),
            nn.GELU(),
            nn.AdaptiveMaxPool2d(4),
        )
        self.head = nn.Linear(2 * width, CLASSES)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.features(images).mean((2, 3)))


def batch(seed: int, count: int, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Noisy stripes, whose direction is the class."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(CLASSES, (count,), generator=generator)
    angles = (labels * torch.pi / CLASSES).view(-1, 1, 1, 1)
    steps = torch.arange(size)
    stripes = torch.sin(steps * angles.cos() + steps[:, None] * angles.sin())
    return stripes + 0.5 * torch.randn(count, 3, size, size, generator=generator), labels


def loss_of(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return F.cross_entropy(model(images), labels)


def families_run() -> set[str]:
    return {family for family in FAMILIES for name in ascops.torch.stats().ran if family in name}


def train(options: argparse.Namespace) -> tuple[list[float], float]:
    """Returns the losses, and the median seconds for a step."""
    torch.manual_seed(0)
    model = Net().to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    losses, seconds = [], []
    for step in range(options.steps):
        data = [x.to(options.device) for x in batch(step, options.batch, options.size)]
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = loss_of(model, *data)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        seconds.append(time.perf_counter() - start)
    return losses, statistics.median(seconds)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="cpu or npu")
    parser.add_argument("--emulate", metavar="SOC", help="also check the kernels as this chip")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--size", type=int, default=64)
    options = parser.parse_args(arguments)

    runs = {
        "PyTorch": nullcontext(),
        "ascops, default": ascops.torch.enabled(),
        "ascops, always=True": ascops.torch.enabled(always=True),
    }
    for title, scope in runs.items():
        ascops.torch.reset_stats()
        with scope:
            losses, seconds = train(options)
        print(f"\n{title}: loss {losses[0]:.4f} -> {losses[-1]:.4f}, {seconds * 1e3:.1f} ms a step")
        print(ascops.torch.stats())

    if options.emulate:
        with ascops.torch.enabled(), ascops.emulate(options.emulate) as trace:
            loss_of(Net(), *batch(0, options.batch, options.size)).backward()
        print(f"\nOne step in strict mode, on the CPU. The times are estimates.\n{trace}")


if __name__ == "__main__":
    main()
