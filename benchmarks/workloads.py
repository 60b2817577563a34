"""The benchmark rows: layers of common models, and fresh shapes drawn from a seed."""

import math
import random

DTYPES = ["float32", "float16", "bfloat16"]
FIRST = ["contiguous"]
BOTH = ["contiguous", "channels_last"]


def mean(shape, dims):
    return "aclnnMean", {"input": shape}, {"dims": dims, "keepdim": False}


def pad(kind, shape, padding):
    padded = list(shape)
    for pair in range(len(padding) // 2):
        padded[-1 - pair] += padding[2 * pair] + padding[2 * pair + 1]
    entry = f"aclnn{kind}Pad{len(padding) // 2}dBackward"
    return entry, {"input": shape, "grad_output": padded}, {"padding": padding}


LAYERS = [
    ("resnet-head", BOTH, mean([64, 2048, 7, 7], [2, 3])),
    ("bert-hidden", FIRST, mean([16, 512, 768], [2])),
    ("token-pooling", FIRST, mean([16, 512, 768], [1])),
    ("batch-statistics", FIRST, mean([32, 64, 56, 56], [0, 2, 3])),
    ("loss", FIRST, mean([8_000_000], [0])),
    ("patchtst", FIRST, pad("Replication", [32, 321, 336], [0, 8])),
    ("autoformer", FIRST, pad("Replication", [32, 512, 336], [12, 12])),
    ("image-filter", BOTH, pad("Replication", [8, 64, 96, 96], [1] * 4)),
    ("cyclegan", FIRST, pad("Reflection", [4, 256, 64, 64], [1] * 4)),
    ("video-vae", FIRST, pad("Replication", [1, 64, 17, 64, 64], [1, 1, 1, 1, 2, 0])),
]


def make_row(name, layer, dtype, layout):
    entry, shapes, attrs = layer
    row = {"entry": entry, "dtype": dtype, "memory_format": layout, "shapes": shapes}
    return {"id": f"{name}-{layout}-{dtype}", **row, "attrs": attrs}


def model_rows():
    return [
        make_row(name, layer, dtype, layout)
        for name, layouts, layer in LAYERS
        for layout in layouts
        for dtype in DTYPES
    ]


def fresh_shape(rng, axes, elements):
    """Batch, channels and planes: odd sizes, few channels, tiny planes or one huge plane."""
    typical = {1: [50, 3000], 2: [12, 130], 3: [6, 40]}[axes]
    style = rng.choice(["usual", "usual", "usual", "few channels", "tiny planes", "huge plane"])
    if style == "huge plane":
        return [1, 1, *(round(elements ** (1 / axes) * rng.uniform(0.8, 1.2)) for _ in range(axes))]
    plane = [rng.randint(*([4, 9] if style == "tiny planes" else typical)) for _ in range(axes)]
    channels = rng.randint(1, 5) if style == "few channels" else rng.choice([24, 40, 64, 96, 131])
    return [max(1, round(elements / channels / math.prod(plane))), channels, *plane]


def fresh_mean(rng, elements):
    shape = fresh_shape(rng, rng.choice([1, 2, 2, 3]), elements)
    planes = list(range(2, len(shape)))
    return mean(shape, rng.choice([planes, planes, [0, *planes], [1], [-1], [0], [0, 1, *planes]]))


def fresh_pad(rng, elements):
    axes = rng.choice([1, 2, 2, 3])
    padding = [rng.randint(0, 3) for _ in range(2 * axes)]
    return pad(rng.choice(["Replication", "Reflection"]), fresh_shape(rng, axes, elements), padding)


FRESH = [fresh_mean, fresh_pad]


def fresh_rows(seed, count=16):
    rows = []
    for make in FRESH:
        rng = random.Random(f"{seed} {make.__name__}")
        for _ in range(count):
            layer = make(rng, rng.choice([1, 2, 4, 6]) * 1_000_000)
            layout = rng.choice([*BOTH, *BOTH, "contiguous", "sliced"])
            name = "x".join(map(str, layer[1]["input"]))
            rows.append(make_row(name, layer, rng.choice(DTYPES), layout))
    return rows
