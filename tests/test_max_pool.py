"""Max pooling forward: PyTorch's maxima and indices, exactly."""

import math
import random
from collections import Counter

import ascops
import pytest
import torch
from ascops._testing import rows
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tensors import as_array, as_tensor
from tests.accuracy import A2, FLOATS, REGBASE, running_in
from tests.strategies import LAYOUTS, adaptive_max_pools, max_pools, outputs, views

aten = torch.ops.aten
DTYPES = st.sampled_from([*FLOATS, *FLOATS, torch.float64])
# Few distinct values make ties. The zeros are equal, but their signs tell which one won.
PALETTES = [
    None,
    [-0.0, 0.0, -1.0],
    [1.0, 2.0, 3.0, math.nan, math.inf],
    [-math.inf] * 9 + [math.nan],
    [-math.inf],
]


def filled(x, palette, seed=0):
    generator = torch.Generator().manual_seed(seed)
    if palette is None:
        return x.copy_(torch.randn(x.shape, generator=generator))
    return x.copy_(torch.tensor(palette)[torch.randint(len(palette), x.shape, generator=generator)])


def check(mode, name, x, *arguments, **keywords):
    plain = torch.empty(x.shape, dtype=torch.float64).copy_(x)  # Unit axes can trip aten.
    expected, places = getattr(aten, name)(plain, *arguments)
    with running_in(mode) as trace:
        values, indices = getattr(ascops, name)(x, *arguments, **keywords)
    assert indices.long().equal(places)
    torch.testing.assert_close(values.double(), expected, rtol=0, atol=0, equal_nan=True)
    assert (values.signbit() == expected.signbit())[~expected.isnan()].all()
    assert getattr(trace, "launches", None) is None or len(trace.launches) <= 1
    return values, indices


def check_drawn(mode, data, name, shape, *arguments):
    x, storage = data.draw(views(shape, data.draw(DTYPES)))
    filled(storage, data.draw(st.sampled_from([None, *PALETTES])), data.draw(st.integers(0, 99)))
    pooled = getattr(aten, name)(x.to("meta"), *arguments)[0].shape
    values = data.draw(outputs(pooled, x.dtype))
    index_type = data.draw(st.sampled_from([torch.int32, torch.int64]))
    indices, around = data.draw(views(pooled, index_type, LAYOUTS))
    around.fill_(-7)
    check(mode, name, x, *arguments, out=(values.tensor, indices))
    values.assert_gaps_untouched()
    indices.fill_(-7)
    assert around.eq(-7).all()


@given(st.data())
def test_adaptive_pools_match_pytorch(mode, data):
    shape, counts = data.draw(adaptive_max_pools())
    check_drawn(mode, data, f"adaptive_max_pool{len(counts)}d", shape, counts)


@given(st.data())
def test_pools_match_pytorch(mode, data):
    shape, window = data.draw(max_pools())
    check_drawn(mode, data, f"max_pool{len(window[0])}d_with_indices", shape, *window)


@pytest.mark.parametrize("palette", PALETTES[1:4], ids=["zeros", "non-finite", "minus infinity"])
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("max_pool2d_with_indices", [2, 24, 57, 40], ([3, 3], [2, 2], [1, 1])),
        ("max_pool2d_with_indices", [1, 3, 300, 301], ([5, 5], [1, 2], [2, 2], [3, 2], True)),
        ("adaptive_max_pool2d", [4, 32, 33, 31], ([1, 1],)),  # Groups of taps, on A2.
        ("adaptive_max_pool2d", [1, 9, 3, 20_001], ([2, 1],)),  # A window is several chunks.
        ("adaptive_max_pool2d", [1, 2, 90, 701], ([1, 2],)),  # Fewer results than lanes.
        ("adaptive_max_pool3d", [2, 8, 15, 30, 30], ([4, 7, 7],)),
    ],
)
def test_ties_and_nans_across_tiles_and_chunks(mode, name, shape, arguments, layout, palette):
    x = filled(torch.empty(shape, dtype=torch.float16), palette)
    check(mode, name, as_tensor(rows.arranged(as_array(x), layout)), *arguments)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("axis", range(3))
def test_a_window_wholly_in_padding_gives_minus_infinity(mode, axis, dtype):
    shape, kernel, padding, dilation = ([value] * 3 for value in (3, 2, 0, 1))
    padding[axis], dilation[axis] = 1, 4
    x = torch.ones(2, 9, *shape, dtype=dtype)
    values, _ = check(mode, "max_pool3d_with_indices", x, kernel, [1], padding, dilation)
    assert values.eq(-math.inf).all()


@pytest.mark.parametrize(
    ("name", "rank", "arguments"),
    [
        ("max_pool2d_with_indices", 4, ([2, 2],)),
        ("max_pool3d_with_indices", 5, ([2, 2, 2],)),
        ("adaptive_max_pool2d", 4, ([2, 3],)),
        ("adaptive_max_pool3d", 5, ([2, 3, 2],)),
    ],
)
def test_results_have_pytorchs_memory_format_and_index_type(name, rank, arguments):
    x = torch.randn([4] * rank).movedim(-1, 1)
    pairs = zip(
        getattr(ascops, name)(x, *arguments), getattr(aten, name)(x, *arguments), strict=True
    )
    for ours, theirs in pairs:
        assert (ours.stride(), ours.dtype) == (theirs.stride(), theirs.dtype)
    assert getattr(ascops, name)(x, *arguments, index_dtype=torch.int32)[1].dtype == torch.int32


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("max_pool2d_with_indices", (0,), r"kernelSize is \[0\]; each value must be at least 1"),
        ("max_pool2d_with_indices", (2, [1, 1, 1]), "stride is .* must have 1 or 2 values"),
        ("max_pool2d_with_indices", (2, 2, 2), "padding is .* at most half of the kernel size 2"),
        ("max_pool2d_with_indices", (2, 2, 0, 0), "dilation is .* at least 1"),
        ("max_pool2d_with_indices", (3, 1, 0, 2), "a window spans 5 cells, but axis 2 .* only 4"),
        ("max_pool2d_with_indices", (1,), r"out has shape \[1, 2, 2, 2\]; it must be \[1, 2, 4, 4"),
        ("adaptive_max_pool2d", ([2, -1],), "outputSize is .* at least 0"),
        ("adaptive_max_pool2d", ([2, 2, 2],), "outputSize is .* must have 1 or 2 values"),
    ],
)
def test_refusals_leave_the_outputs_untouched(mode, name, arguments, message):
    out = (torch.full((1, 2, 2, 2), 7.0), torch.full((1, 2, 2, 2), 7))
    with running_in(mode), pytest.raises(ascops.AclnnError, match=message) as refusal:
        getattr(ascops, name)(torch.ones(1, 2, 4, 4), *arguments, out=out)
    assert refusal.value.status == 161002
    assert all(each.eq(7).all() for each in out)


def test_an_axis_without_cells_and_other_index_types_are_refused():
    with pytest.raises(ascops.AclnnError, match="needs at least one cell"):
        ascops.adaptive_max_pool2d(torch.ones(1, 2, 0, 4), 1)
    with pytest.raises(ascops.AclnnError, match="indices is int8; it must be int32 or int64"):
        ascops.max_pool2d_with_indices(torch.ones(1, 2, 4, 4), 2, index_dtype=torch.int8)


@pytest.mark.parametrize(("shape", "counts"), [([0, 2, 4, 4], [2, 2]), ([1, 2, 4, 4], [0, 2])])
def test_empty_tensors(mode, shape, counts):
    check(mode, "adaptive_max_pool2d", torch.ones(shape), counts)


@pytest.mark.parametrize("soc", [A2, REGBASE])
def test_one_huge_window_fills_the_lanes(soc):
    with ascops.emulate(soc) as trace:
        ascops.adaptive_max_pool2d(torch.randn(1, 1, 500, 500), 1)
    assert trace.estimated_us < 150


def test_the_limits_of_a_plane():
    x = torch.empty(1, 1, 2**16 + 8, 2**15, device="meta")
    assert ascops.explain(ascops.adaptive_max_pool2d, x, 4, soc=REGBASE).launches
    for soc, size, index_dtype, message in [
        (A2, 4, "int64", r"the limit is 2\^31-1"),
        (REGBASE, 4, "int32", "indicesOut must be int64"),
        (REGBASE, 1, "int64", "a window's indices must lie within"),
    ]:
        with pytest.raises(ascops.AclnnError, match=message):
            ascops.explain(ascops.adaptive_max_pool2d, x, size, index_dtype=index_dtype, soc=soc)


def test_a_row_of_dilated_taps_need_not_start_on_a_whole_step(mode):
    x = filled(torch.empty(2, 40, 30, 5, dtype=torch.bfloat16), None)
    values = x.new_empty(2, 4, 3, 40).permute(0, 3, 1, 2)
    out = (values, torch.empty(values.shape, dtype=torch.int64))
    check(mode, "max_pool2d_with_indices", x, [17, 2], [2, 2], [5, 1], [2, 2], out=out)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("shape", "name", "window"),
    [
        ([3, 64, 24, 30], "max_pool2d_with_indices", ([2], [2], [0], [1], False)),
        ([2, 80, 23, 31], "max_pool2d_with_indices", ([3], [2], [1], [1], True)),
        ([2, 64, 20, 40], "max_pool2d_with_indices", ([2, 3], [4], [1], [3, 2], False)),
        ([2, 256, 6, 9, 8], "max_pool3d_with_indices", ([2, 3, 2], [2, 3, 2], [1], [1], False)),
        ([4, 256, 13, 14], "adaptive_max_pool2d", ([3, 4],)),
    ],
)
@pytest.mark.parametrize("where", ["fast", REGBASE])
def test_channels_last_windows_are_scanned_in_registers(where, shape, name, window, dtype):
    x = torch.empty(shape, dtype=dtype).movedim(1, -1).contiguous().movedim(-1, 1)
    function, soc = getattr(ascops, name), None if where == "fast" else where
    assert ascops.explain(function, x, *window, soc=soc).launches[0].kernel == "max_pool_direct"
    for palette in PALETTES:
        check(where, name, filled(x, palette), *window)


@pytest.mark.parametrize("where", ["fast", REGBASE])
def test_random_channels_last_pools_reach_both_kernels(where):
    rng, kernels = random.Random(1), Counter()
    for seed in range(150):
        axes = rng.choice([2, 2, 3])
        plane = [rng.randint(9, 40 if axes == 2 else 10) for _ in range(axes)]
        shape = [rng.randint(1, 3), *plane, rng.choice([2, 7, 8, 16, 24, 33, 64, 131, 256])]
        x = torch.empty(shape, dtype=rng.choice(FLOATS)).movedim(-1, 1)
        sides, strides = ([rng.randint(1, 5) for _ in plane] for _ in range(2))
        pads, dilations = [rng.randint(0, k // 2) for k in sides], rng.choices([1, 1, 2], k=axes)
        name, window = rng.choice(
            [
                (f"adaptive_max_pool{axes}d", ([rng.randint(1, 12) for _ in plane],)),
                (f"max_pool{axes}d_with_indices", (sides, strides, pads, dilations, seed % 2 == 0)),
            ]
        )
        soc = None if where == "fast" else where
        kernels[ascops.explain(getattr(ascops, name), x, *window, soc=soc).launches[0].kernel] += 1
        check(where, name, filled(x, rng.choice(PALETTES), seed), *window)
    assert min(kernels["max_pool"], kernels["max_pool_direct"]) >= 30
