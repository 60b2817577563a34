"""Times a training step of several models without ascops and with it; compares the gradients."""

import argparse
import statistics
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ascops.torch
import torch

from benchmarks import conv_layers
from benchmarks.conv_layers import with_batch
from examples import train

# The input's side, and whether to fetch trained weights.
MODELS = {
    "resnet18.a1_in1k": (224, True),
    "densenet121": (224, False),
    "inception_v3": (299, False),
    "example": (64, False),
    "resnet50": (224, False),
    "resnext50_32x4d": (224, False),
    "mobilenetv2_100": (224, False),
    "convnext_tiny": (224, False),
}
# Of these, only the layers of the convolution benchmark are timed, so nothing dilutes a loss.
LAYERS = ["vit", "unet", "vae", "r3d", "whisper", "wav2vec2", "hifigan"]


class Layers(torch.nn.Module):
    """Each convolution has an input of its own, with `batch` in the place of 32."""

    def __init__(self, rows, batch):
        super().__init__()
        self.rows = [
            with_batch(row, max(row["shapes"]["input"][0] * batch // 32, 1)) for row in rows
        ]
        self.inputs, self.weights, self.biases = (
            torch.nn.ParameterList(torch.randn(row["shapes"][name]) for row in self.rows)
            for name in ("input", "weight", "bias")
        )

    def forward(self):
        names = ("stride", "padding", "dilation", "transposed", "output_padding", "groups")
        layers = zip(self.rows, self.inputs, self.weights, self.biases, strict=True)
        results = (torch.convolution(*x, *map(row["attrs"].get, names)) for row, *x in layers)
        return sum(result.square().sum() for result in results)


def load(name, batch, size=None):
    """Returns the model and a batch for it."""
    side, pretrained = MODELS.get(name, (224, False))
    torch.manual_seed(0)
    if name == "example":
        return train.Net(), train.batch(0, batch, size or side)
    if name in LAYERS:
        return Layers(conv_layers.MODELS[name].values(), batch), ()
    import timm

    return timm.create_model(name, pretrained=pretrained), train.batch(0, batch, size or side)


def gradients(model, data):
    loss = train.loss_of(model, *data) if data else model()
    return torch.autograd.grad(loss, list(model.parameters()))


def distance(got, expected):
    """Relative, over all parameters together."""
    got, expected = (torch.cat([x.flatten().cpu().double() for x in xs]) for xs in (got, expected))
    return ((got - expected).norm() / expected.norm()).item()


def scopes_for(model, data, folder):
    with ascops.torch.profile(model) as report:
        gradients(model, data)
    report.save(choices := Path(folder, "choices.json"))
    return {
        "PyTorch": nullcontext,
        "default": ascops.torch.enabled,
        "choices": partial(ascops.torch.enabled, choices=choices),
        "always": partial(ascops.torch.enabled, always=True),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*MODELS, *LAYERS], help="or any of timm's")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--channels-last", action="store_true", help="for the whole models")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    parser.add_argument("--always", action="store_true", help="also take every supported call")
    options = parser.parse_args()
    clock = time.process_time if options.cpu_time else time.perf_counter
    layout = torch.channels_last if options.channels_last else torch.contiguous_format
    target = {"device": options.device, "dtype": getattr(torch, options.dtype)}
    synchronize = torch.get_device_module(options.device).synchronize
    print(f"{torch.get_num_threads()} threads, {vars(options)}")
    print(f"{'model':<20} {'kernels':<8} {'ms':>8} {'speed-up':>8} {'calls':>9} {'distance':>9}")
    folder = TemporaryDirectory()
    for name in options.models:
        model, data = load(name, options.batch)
        model.to(**target)
        if data:
            model.to(memory_format=layout)
            data = data[0].to(**target, memory_format=layout), data[1].to(options.device)
        scopes = scopes_for(model, data, folder.name)
        if not options.always:
            del scopes["always"]
        seconds, results, calls = {title: [] for title in scopes}, {}, {}
        for turn in range(options.rounds + 1):
            # They take turns, in a rotating order, so that a noisy spell hits them all alike.
            for title in ([*scopes] * 2)[turn % len(scopes) :][: len(scopes)]:
                ascops.torch.reset_stats()
                with scopes[title]():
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
