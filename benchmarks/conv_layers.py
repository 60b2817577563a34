"""The convolutions of real models, first and last layers included, and fresh ones from a seed."""

import math

from ascops._testing.conv import FORWARD, convolution

LAYOUTS = ["contiguous", "channels_last"]


def resnet50():
    """All 53, each distinct one once with its count."""
    yield "stem", convolution([32, 3, 224, 224], 64, 7, 2, 3) | {"count": 1}
    channels = 64
    for stage, blocks in enumerate([3, 4, 6, 3], 1):
        width, size, stride = 32 << stage, 112 >> stage, min(stage, 2)
        first, inner = [32, channels, *[size * stride] * 2], [32, width, size, size]
        layers = [
            ("first", 1, convolution(first, width, 1, 1, 0)),
            ("down", 1, convolution([32, width, *first[2:]], width, 3, stride, 1)),
            ("shortcut", 1, convolution(first, 4 * width, 1, stride, 0)),
            ("reduce", blocks - 1, convolution([32, 4 * width, size, size], width, 1, 1, 0)),
            ("3x3", blocks - 1 + (stage == 1), convolution(inner, width, 3, 1, 1)),
            ("expand", blocks + (stage == 1), convolution(inner, 4 * width, 1, 1, 0)),
        ]
        for name, count, layer in layers:
            if stage > 1 or name not in ("down", "shortcut"):
                yield f"{name}{stage}", layer | {"count": count}
        channels = 4 * width


def depthwise(shape, kernel, stride):
    return convolution(shape, shape[1], kernel, stride, kernel // 2, groups=shape[1])


def upsampling(shape, filters, *sizes):
    return convolution(shape, filters, *sizes, transposed=True)


# At the batch of one NPU.
MODELS = {
    "resnet50": dict(resnet50()),
    "resnext": {
        "groups1": convolution([32, 128, 56, 56], 128, 3, 1, 1, groups=32),
        "down2": convolution([32, 256, 56, 56], 256, 3, 2, 1, groups=32),
        "groups2": convolution([32, 256, 28, 28], 256, 3, 1, 1, groups=32),
        "groups4": convolution([32, 1024, 7, 7], 1024, 3, 1, 1, groups=32),
    },
    "mobilenetv2": {
        "stem": convolution([32, 3, 224, 224], 32, 3, 2, 1),
        "expand": convolution([32, 16, 112, 112], 96, 1, 1, 0),
        "down": depthwise([32, 96, 112, 112], 3, 2),
        "depthwise2": depthwise([32, 144, 56, 56], 3, 1),
        "depthwise5": depthwise([32, 576, 14, 14], 3, 1),
        "last": convolution([32, 320, 7, 7], 1280, 1, 1, 0),
    },
    "convnext": {
        "stem": convolution([32, 3, 224, 224], 96, 4, 4, 0),
        "depthwise1": depthwise([32, 96, 56, 56], 7, 1),
        "down": convolution([32, 96, 56, 56], 192, 2, 2, 0),
        "depthwise3": depthwise([32, 384, 14, 14], 7, 1),
        "depthwise4": depthwise([32, 768, 7, 7], 7, 1),
    },
    "vit": {"patch": convolution([32, 3, 224, 224], 768, 16, 16, 0)},
    "unet": {
        "first": convolution([8, 1, 256, 256], 64, 3, 1, 1),
        "bottom": convolution([8, 512, 16, 16], 1024, 3, 1, 1),
        "up": upsampling([8, 128, 128, 128], 64, 2, 2, 0),
        "last": convolution([8, 64, 256, 256], 2, 1, 1, 0),
    },
    "vae": {
        "first": convolution([4, 4, 32, 32], 512, 3, 1, 1),
        "middle": convolution([4, 512, 32, 32], 512, 3, 1, 1),
        "last": convolution([4, 128, 256, 256], 3, 3, 1, 1),
    },
    "r3d": {
        "stem": convolution([4, 3, 16, 112, 112], 64, [3, 7, 7], [1, 2, 2], [1, 3, 3]),
        "down": convolution([4, 64, 16, 56, 56], 128, 3, 2, 1),
        "last": convolution([4, 512, 2, 7, 7], 512, 3, 1, 1),
    },
    "whisper": {
        "first": convolution([8, 80, 3000], 512, 3, 1, 1),
        "second": convolution([8, 512, 3000], 512, 3, 2, 1),
    },
    "wav2vec2": {
        "first": convolution([8, 1, 80000], 512, 10, 5, 0),
        "fourth": convolution([8, 512, 3999], 512, 3, 2, 0),
        "position": convolution([8, 768, 249], 768, 128, 1, 64, groups=16),
    },
    "hifigan": {
        "first": convolution([16, 80, 32], 512, 7, 1, 3),
        "up1": upsampling([16, 512, 32], 256, 16, 8, 4),
        "up4": upsampling([16, 64, 4096], 32, 4, 2, 1),
        "dilated": convolution([16, 64, 4096], 64, 11, 1, 25, dilation=5),
        "last": convolution([16, 32, 8192], 1, 7, 1, 3),
    },
}


def product(layer, name):
    """The layer's "forward" pass, its "input" or "weight" gradient, or "both"."""
    if name == "forward":
        return layer | FORWARD
    mask = [name != "weight", name != "input", False]
    return layer | {"attrs": layer["attrs"] | {"output_mask": mask}}


def with_batch(layer, batch):
    shapes = layer["shapes"]
    images = {name: [batch, *shapes[name][1:]] for name in ("input", "grad_output")}
    return layer | {"shapes": shapes | images}


def conv_rows(for_npu):
    """An NPU makes both gradients in bfloat16; a CPU makes each product for an eighth of the batch.

    PyTorch has no tuned float16 convolution to compare with.
    """
    products = ["both"] if for_npu else ["input", "weight", "forward"]
    for model, layers in MODELS.items():
        for name, layer in layers.items():
            if not for_npu:
                layer = with_batch(layer, max(layer["shapes"]["input"][0] // 8, 1))
            for dtype in ["bfloat16"] if for_npu else ["float32", "bfloat16"]:
                for made, layout in ((made, layout) for made in products for layout in LAYOUTS):
                    names = {"id": f"{model}-{name}-{made}-{layout}-{dtype}", "dtype": dtype}
                    yield product(layer, made) | names | {"memory_format": layout}


def fresh_convolution(rng, elements):
    axes = rng.choice([1, 2, 2, 2, 3])
    plane = [rng.randint(*{1: [100, 4000], 2: [7, 70], 3: [6, 20]}[axes])] * axes
    kernel = rng.choice({1: [3, 5, 9, 31], 2: [1, 3, 3, 5, 7], 3: [1, 3, 3]}[axes])
    width, groups = rng.choice([24, 64, 96, 160, 256]), rng.choice([4, 8, 20, 32])
    channels, filters, groups = rng.choice(
        [
            *[(width, rng.choice([32, 64, 100, 256]), 1)] * 3,
            (rng.choice([1, 3]), width, 1),
            (width, 3, 1),
            (width, width * rng.choice([1, 1, 2]), width),
            (8 * groups, 8 * groups, groups),
        ]
    )
    batch = max(1, min(64, elements // (max(channels, filters) * math.prod(plane))))
    window = (kernel, rng.choice([1, 1, 2]), kernel // 2)
    more = {"groups": groups, "transposed": rng.random() < 0.2}
    return convolution([batch, channels, *plane], filters, *window, **more)
