"""Times a training step of timm's models without ascops and with it, and compares the gradients."""

import argparse
import statistics
import time
from contextlib import nullcontext

import ascops.torch
import torch

from examples import train

# The input's side, and whether to fetch trained weights.
MODELS = {
    "resnet18.a1_in1k": (224, True),
    "densenet121": (224, False),
    "inception_v3": (299, False),
    "example": (64, False),
}
SCOPES = {
    "PyTorch": nullcontext,
    "default": ascops.torch.enabled,
    "always": lambda: ascops.torch.enabled(always=True),
}


def load(name, batch, size=None):
    """Returns the model and a batch for it."""
    side, pretrained = MODELS.get(name, (224, False))
    torch.manual_seed(0)
    if name == "example":
        return train.Net(), train.batch(0, batch, size or side)
    import timm

    return timm.create_model(name, pretrained=pretrained), train.batch(0, batch, size or side)


def gradients(model, data):
    return torch.autograd.grad(train.loss_of(model, *data), list(model.parameters()))


def distance(got, expected):
    """Relative, over all parameters together."""
    got, expected = (torch.cat([x.flatten().cpu().double() for x in xs]) for xs in (got, expected))
    return ((got - expected).norm() / expected.norm()).item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help="timm names, or example")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--channels-last", action="store_true")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    layout = torch.channels_last if options.channels_last else torch.contiguous_format
    target = {"device": options.device, "dtype": getattr(torch, options.dtype)}
    synchronize = torch.get_device_module(options.device).synchronize
    print(f"{torch.get_num_threads()} threads, {vars(options)}")
    print(f"{'model':<20} {'kernels':<8} {'ms':>8} {'speed-up':>8} {'calls':>9} {'distance':>9}")
    for name in options.models:
        model, (images, labels) = load(name, options.batch)
        model.to(**target, memory_format=layout)
        data = images.to(**target, memory_format=layout), labels.to(options.device)
        seconds, results, calls = {title: [] for title in SCOPES}, {}, {}
        for turn in range(options.rounds + 1):
            # They take turns, in a rotating order, so that a noisy spell hits them all alike.
            for title in ([*SCOPES] * 2)[turn % len(SCOPES) :][: len(SCOPES)]:
                ascops.torch.reset_stats()
                with SCOPES[title]():
                    synchronize()
                    start = clock()
                    results[title] = gradients(model, data)
                    synchronize()
                    seconds[title] += [clock() - start] * (turn > 0)
                stats = ascops.torch.stats()
                calls[title] = f"{stats.ran.total()}/{stats.ran.total() + stats.passed.total()}"
        for title, taken in seconds.items():
            ratio = statistics.median(a / b for a, b in zip(seconds["PyTorch"], taken, strict=True))
            print(
                f"{name:<20} {title:<8} {statistics.median(taken) * 1e3:>8.1f} {ratio:>8.2f} "
                f"{calls[title]:>9} {distance(results[title], results['PyTorch']):>9.1e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
