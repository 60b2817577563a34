"""The benchmark rows: layers of common models, and fresh shapes drawn from a seed."""

import math
import random

from ascops._testing.avg_pool import adaptive_average_pool, average_pool, forward
from ascops._testing.max_pool import forward_of, max_pool, windowed_max_pool
from ascops._testing.pad import pad
from ascops._testing.reduce import mean

from benchmarks.conv_layers import conv_rows, fresh_convolution, product

DTYPES = ["float32", "float16", "bfloat16"]
FIRST = ["contiguous"]
BOTH = ["contiguous", "channels_last"]


AVERAGE_POOLS = [
    ("densenet", BOTH, average_pool([16, 128, 56, 56], 2, 2, 0)),
    ("inception", BOTH, average_pool([16, 288, 35, 35], 3, 1, 1)),
    ("pix2pixhd", FIRST, average_pool([8, 3, 512, 512], 3, 2, 1, count_include_pad=False)),
    ("segformer", FIRST, average_pool([16, 64, 64, 64], 8, 8, 0)),
    ("video", FIRST, average_pool([4, 64, 16, 28, 28], 2, 2, 0)),
    ("pspnet", BOTH, adaptive_average_pool([2, 512, 65, 65], [6, 6])),
    ("upernet", FIRST, adaptive_average_pool([16, 768, 16, 16], [3, 3])),
    ("vgg-head", FIRST, adaptive_average_pool([32, 512, 12, 12], [7, 7])),
    ("slowfast", FIRST, adaptive_average_pool([4, 256, 15, 14, 14], [4, 1, 1])),
]

MAX_POOLS = [
    ("divisible", BOTH, max_pool([16, 256, 28, 28], [7, 7])),
    ("pyramid", FIRST, max_pool([32, 256, 25, 25], [6, 6])),
    ("cbam", FIRST, max_pool([16, 256, 32, 32], [1, 1])),
    ("video-divisible", FIRST, max_pool([4, 64, 16, 28, 28], [4, 7, 7])),
    ("video-overlap", FIRST, max_pool([4, 64, 15, 30, 30], [4, 7, 7])),
    ("resnet-stem", BOTH, windowed_max_pool([8, 64, 112, 112], 3, 2, 1)),
    ("unet", BOTH, windowed_max_pool([2, 64, 192, 192], 2, 2, 0)),
    ("yolo", FIRST, windowed_max_pool([16, 256, 20, 20], 5, 1, 2)),
    ("c3d", FIRST, windowed_max_pool([2, 128, 16, 28, 28], 2, 2, 0)),
]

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
    *AVERAGE_POOLS,
    *((f"{name}-forward", layouts, forward(layer)) for name, layouts, layer in AVERAGE_POOLS),
    *MAX_POOLS,
    *((f"{name}-forward", layouts, forward_of(layer)) for name, layouts, layer in MAX_POOLS),
]


def make_row(name, layer, dtype, layout):
    entry = layer["entry"]
    if entry.startswith("aclnnAvgPool3d"):  # PyTorch has no 16-bit CPU kernel to compare with.
        dtype = "float32"
    if "Convolution" in entry and dtype == "float16":  # Nor a tuned one for this.
        dtype = "bfloat16"
    return layer | {"id": f"{name}-{layout}-{dtype}", "dtype": dtype, "memory_format": layout}


def model_rows(for_npu=False):
    rows = (
        make_row(name, layer, dtype, layout)
        for name, layouts, layer in LAYERS
        for layout in layouts
        for dtype in DTYPES
    )
    return [*{row["id"]: row for row in rows}.values(), *conv_rows(for_npu)]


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


def fresh_average_pool(rng, elements):
    shape = fresh_shape(rng, rng.choice([2, 2, 2, 3]), elements)
    kernel = min(rng.choice([2, 2, 3, 3, 4, 5, 7]), *shape[2:])
    stride = rng.choice([kernel, kernel, 1, 2])
    padding = 0 if stride == kernel else kernel // 2
    return average_pool(shape, kernel, stride, padding, count_include_pad=rng.random() < 0.7)


def fresh_adaptive_average_pool(rng, elements):
    shape = fresh_shape(rng, rng.choice([2, 2, 2, 3]), elements)
    ratio = rng.choice([0.8, 1.5, 2, 2.7, 4, 7, 11])
    return adaptive_average_pool(shape, [max(2, round(size / ratio)) for size in shape[2:]])


def fresh_forward_pool(rng, elements):
    return forward(rng.choice([fresh_average_pool, fresh_adaptive_average_pool])(rng, elements))


def fresh_max_pool(rng, elements):
    shape = fresh_shape(rng, rng.choice([2, 2, 2, 3]), elements)
    ratio = rng.choice([2, 3, 4, 4, 7, 1000])
    counts = [max(1, size // ratio) for size in shape[2:]]
    if ratio < 1000 and rng.random() < 0.5:
        shape[2:] = [count * ratio for count in counts]
    return max_pool(shape, counts)


def fresh_windowed_max_pool(rng, elements):
    shape = fresh_shape(rng, rng.choice([2, 2, 2, 3]), elements)
    kernel, stride = rng.choice([(2, 2), (2, 2), (3, 2), (3, 2), (3, 3), (3, 1), (4, 4)])
    return windowed_max_pool(shape, kernel, stride, 0 if stride == kernel else kernel // 2)


def fresh_max_pool_forward(rng, elements):
    return forward_of(rng.choice([fresh_max_pool, fresh_windowed_max_pool])(rng, elements))


def fresh_input_gradient(rng, elements):
    return product(fresh_convolution(rng, elements), "input")


def fresh_weight_gradient(rng, elements):
    return product(fresh_convolution(rng, elements), "weight")


def fresh_forward_convolution(rng, elements):
    return product(fresh_convolution(rng, elements), "forward")


FRESH = [
    fresh_mean,
    fresh_pad,
    fresh_average_pool,
    fresh_adaptive_average_pool,
    fresh_forward_pool,
    fresh_max_pool,
    fresh_windowed_max_pool,
    fresh_max_pool_forward,
    fresh_input_gradient,
    fresh_weight_gradient,
    fresh_forward_convolution,
]


def fresh_rows(seed, count=16):
    rows = []
    for make in FRESH:
        rng = random.Random(f"{seed} {make.__name__}")
        for _ in range(count):
            layer = make(rng, rng.choice([1, 2, 4, 6]) * 1_000_000)
            layout = rng.choice([*BOTH, *BOTH, "contiguous", "sliced"])
            name = "x".join(map(str, layer["shapes"]["input"]))
            rows.append(make_row(name, layer, rng.choice(DTYPES), layout))
    return rows
