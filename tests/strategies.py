"""Random tensors in the layouts that users bring."""

import math

import torch
from ascops._testing.rows import window_count
from hypothesis import assume
from hypothesis import strategies as st

# On both sides of a block, a vector, a repeat and a tile.
AWKWARD = [1, 1, 2, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 65, 129, 257, 1000, 4099, 70001]
HUGE = [16383, 16385, 65535, 65536, 1_100_000, 2_500_001]
LAYOUTS = ["contiguous", "contiguous", "channels_last", "permuted", "sliced"]
# Only an input may hold one element in several places.
INPUT_LAYOUTS = [*LAYOUTS, "broadcast", "overlapping"]
# Most cases are small. A few are large enough for several levels of sums and a split reduction.
SCALES = st.sampled_from([1] * 11 + [20])


@st.composite
def shapes(draw, rank, most_elements=150_000):
    scale = draw(SCALES)
    sizes = AWKWARD + HUGE * (scale > 1)
    shape = [1] * rank
    for axis in draw(st.permutations(range(rank))):
        room = scale * most_elements // math.prod(shape)
        shape[axis] = draw(st.sampled_from([size for size in sizes if size <= room]))
    return shape


@st.composite
def views(draw, shape, dtype, layouts=INPUT_LAYOUTS):
    """Returns a view of the shape, and its storage."""
    layout = draw(st.sampled_from(layouts))
    rank = len(shape)
    order = list(range(rank))
    if layout == "channels_last" and rank > 2:
        order = [0, *order[2:], 1]
    elif layout == "permuted":
        order = draw(st.permutations(order))
    strides, span = [0] * rank, 1
    for axis in reversed(order):
        if layout == "broadcast" and draw(st.booleans()):
            continue
        if layout == "overlapping":
            strides[axis] = draw(st.sampled_from([1, span // 2 + 1, span]))
            span += strides[axis] * max(shape[axis] - 1, 0)
            continue
        strides[axis] = span * (draw(st.sampled_from([1, 1, 2])) if layout == "sliced" else 1)
        span = strides[axis] * max(shape[axis], 1)
        span += draw(st.sampled_from([0, 3])) if layout == "sliced" else 0
    offset = draw(st.sampled_from([0, 1])) if layout == "sliced" else 0
    storage = torch.empty(offset + span, dtype=dtype)
    return storage.as_strided(shape, strides, offset), storage


@st.composite
def tensors(draw, shape, dtype, finite=False):
    view, storage = draw(views(shape, dtype))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**16)))
    values = torch.randn(
        storage.shape, dtype=torch.complex128 if dtype.is_complex else None, generator=generator
    )
    # Equal terms round the same way every time, which is the worst case for a long sum.
    spread, center = draw(st.sampled_from([(1, 0), (1, 3), (0, 0.1)]))
    storage.copy_(spread * values + center)
    special = draw(st.sampled_from([None, None, None, math.nan, math.inf]))
    if special is not None and not finite:
        storage[torch.randint(len(storage), (2,), generator=generator)] = special
    return view


@st.composite
def adaptive_max_pools(draw):
    """An input's shape and an output size."""
    axes = draw(st.integers(2, 3))
    shape = draw(shapes(axes + draw(st.integers(1, 2)), 40_000))
    counts = [
        draw(
            st.sampled_from([count for count in range(1, 34) if size % count == 0])
            | st.integers(1, min(size + 2, 40))
            | st.sampled_from([size // 2 + 1, min(3 * size, 300), 13])
        )
        for size in shape[-axes:]
    ]
    assume(math.prod(shape[:-axes] + counts) < 60_000)
    return shape, counts


@st.composite
def max_pools(draw):
    """An input's shape, and PyTorch's arguments from the kernel size to ceil_mode."""
    axes = draw(st.integers(2, 3))
    shape = draw(shapes(axes + draw(st.integers(1, 2)), 20_000))
    sizes = shape[-axes:]
    # On both sides of 64 taps, of 225 over a cell, and of what the UB holds.
    long = st.sampled_from([2, 3, 11, 15, 16, 17, 65, 225, 226, 300, 60_000])
    kernel = [min(draw(st.integers(1, 5) | long), size) for size in sizes]
    stride = [draw(st.integers(1, 6) | st.just(k)) for k in kernel]
    padding = [draw(st.integers(0, k // 2)) for k in kernel]
    dilation = [draw(st.sampled_from([1, 1, 1, 2, 3, 12, 400])) for _ in sizes]
    ceil_mode = draw(st.booleans())
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    counts = list(map(window_count, sizes, spans, stride, padding, padding, [ceil_mode] * 3))
    assume(min(counts) > 0 and math.prod([*shape[:-axes], *counts, *kernel]) < 2e6)
    return shape, (kernel, stride, padding, dilation, ceil_mode)


class Output:
    """An output prefilled with NaN, which also notices a write to the gaps of its view."""

    def __init__(self, view, storage):
        self.tensor = view
        self._storage = storage.fill_(math.nan)

    def assert_gaps_untouched(self):
        self.tensor.fill_(math.nan)
        assert self._storage.isnan().all()


def outputs(shape, dtype):
    return views(shape, dtype, LAYOUTS).map(lambda made: Output(*made))
