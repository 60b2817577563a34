import math
from fractions import Fraction

import ascops
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.accuracy import A2, FLOATS, REGBASE, assert_linear_map, parts, running_in
from tests.strategies import outputs, shapes, tensors

DTYPES = [*FLOATS, *FLOATS, torch.float64, torch.complex64, torch.complex128]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def reference(dim, keepdim):
    def mean(wide):
        if not wide.is_complex():
            return wide.mean(dim, keepdim)
        # Dividing as complex numbers would spread an infinity into the other part.
        return torch.complex(wide.real.mean(dim, keepdim), wide.imag.mean(dim, keepdim))

    return mean


def converted(x, dtype):
    """As `x.to(dtype)`, which would round float64 twice on its way to 16 bits."""
    x = x.real if x.is_complex() and not dtype.is_complex else x
    if x.dtype == torch.float64 and dtype.itemsize == 2:
        fraction, exponent = torch.frexp(x)
        exponent = exponent.double()
        digits = (11 if dtype == torch.float16 else 8) + exponent.add(13).clamp(max=0) * (
            dtype == torch.float16
        )
        x = (fraction * 2**digits).round() * 2 ** (exponent - digits)
    return x.to(dtype)


@given(st.data())
def test_matches_pytorch(mode, data):
    rank = data.draw(st.integers(0, 8) | st.integers(1, 4))
    x = data.draw(tensors(data.draw(shapes(rank)), data.draw(st.sampled_from(DTYPES))))
    dim = [
        axis - rank * data.draw(st.booleans())
        for axis in data.draw(st.permutations(range(rank)))
        if data.draw(st.booleans())
    ]
    keepdim = data.draw(st.booleans())
    dtype = data.draw(st.sampled_from([x.dtype] * 2 * len(DTYPES) + DTYPES))
    out = data.draw(outputs(torch.empty(x.shape, device="meta").mean(dim, keepdim).shape, dtype))
    with running_in(mode):
        ascops.mean(x, dim, keepdim, dtype=dtype, out=out.tensor)
    assert_linear_map(out.tensor, reference(dim, keepdim), converted(x, dtype))
    out.assert_gaps_untouched()


@pytest.mark.parametrize("keepdim", [False, True])
def test_a_rank_above_8_is_taken_where_axes_merge(mode, keepdim):
    x, dim = torch.randn([2] * 12 + [1] * 8), [0, 1, 2, 6, 7, 11, *range(13, 20)]
    with running_in(mode):
        assert_linear_map(ascops.mean(x, dim, keepdim), reference(dim, keepdim), x)
        with pytest.raises(ascops.AclnnError, match=r"leaves rank 12 .* the limit is 8"):
            ascops.mean(x, list(range(0, 12, 2)), keepdim)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [([3_000_001], [0]), ([700_001, 3], [0]), ([40_000, 64], [0]), ([3, 900_001], [1])],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_long_sums_stay_accurate(mode, shape, dim, dtype):
    x = torch.full(shape, 0.1, dtype=dtype)  # Equal terms round the same way every time.
    with running_in(mode):
        got = ascops.mean(x, dim)
    assert_linear_map(got, lambda wide: torch.full(got.shape, wide.max(), dtype=wide.dtype), x)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("axis", [0, 1])
def test_integer_means_are_exact(mode, dtype, axis):
    info = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(info.min, info.max, (37, 301), dtype, endpoint=True)
    x[0], x[:, 0] = info.max, info.min
    with running_in(mode):
        got = ascops.mean(x, axis)
    totals = x.astype(object).sum(axis)
    assert got.dtype == dtype
    assert got.tolist() == [math.trunc(Fraction(total, x.shape[axis])) for total in totals]


@pytest.mark.parametrize("source", [torch.bool, torch.uint8, torch.int64])
@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64, torch.complex64])
def test_integers_convert_to_floats(mode, source, dtype):
    x = torch.randint(0, 5000, (9, 70), generator=torch.Generator().manual_seed(0)).to(source)
    with running_in(mode):
        got = ascops.mean(x, 1, dtype=dtype)
    assert_linear_map(got, reference([1], False), x.to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_16_bit_value_survives_each_conversion(mode, dtype):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)[:, None]
    # Halfway to the next value, and just to either side of that.
    between = (x.double() + x.roll(-1).double()).div(2).float()
    nearby = torch.cat(
        [between.nextafter(x.float()), between, between.nextafter(x.roll(-1).float())]
    )
    exact = {"rtol": 0, "atol": 0, "equal_nan": True}
    with running_in(mode):
        for wide in (torch.float32, torch.float64):
            torch.testing.assert_close(ascops.mean(x, 1, dtype=wide), x[:, 0].to(wide), **exact)
            rounded = ascops.mean(nearby.to(wide), 1, dtype=dtype)
            torch.testing.assert_close(rounded, nearby[:, 0].to(dtype), **exact)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64, torch.complex64])
def test_the_mean_of_nothing_is_nan(mode, dtype):
    with running_in(mode):
        got = ascops.mean(torch.empty(2, 0, 300, dtype=dtype), 1)
        assert ascops.mean(torch.empty(2, 0, 3, dtype=dtype), 0).shape == (0, 3)
        assert ascops.mean(np.empty((0, 2), np.int32), 0).tolist() == [0, 0]
    assert got.shape == (2, 300)
    assert parts(got).isnan().all()


def test_reduce_mean_follows_the_graph_operator(mode):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    with running_in(mode):
        assert ascops.reduce_mean(x) == 2.5
        assert ascops.reduce_mean(x, []).tolist() == x.tolist()
        assert ascops.reduce_mean(x, [], True, False).tolist() == [[2.5]]
        assert ascops.reduce_mean(x, np.array([-1], np.int32)).tolist() == [1, 4]
        assert ascops.mean(x, []) == 2.5


@pytest.mark.parametrize(("soc", "cores"), [(A2, 48), (REGBASE, 56)])
@pytest.mark.parametrize(
    ("shape", "dim", "launches"),
    [([50_000, 49], 1, 1), ([2_500_000], 0, 2), ([500_000, 5], 0, 2), ([4, 600_000], 0, 1)],
)
def test_all_cores_have_work_and_read_the_input_once(soc, cores, shape, dim, launches):
    x = torch.ones(shape, dtype=torch.float16)
    with ascops.emulate(soc) as trace:
        assert (ascops.mean(x, dim, dtype=torch.float32) == 1).all()
    assert [launch.kernel for launch in trace.launches] == ["reduce_mean"] * launches
    assert trace.launches[0].cores >= 0.9 * cores
    assert trace.launches[0].bytes_read == x.nbytes


@pytest.mark.parametrize("soc", [A2, REGBASE])
def test_views_are_read_in_place(soc):
    x = torch.randn(64, 40, 96)[::2, 3:, :80].permute(2, 0, 1)
    with ascops.emulate(soc) as trace:
        got = ascops.mean(x, 2)
    assert_linear_map(got, reference([2], False), x)
    assert [launch.bytes_read for launch in trace.launches] == [x.numel() * 4]


@pytest.mark.parametrize(
    ("x", "arguments", "message"),
    [
        (torch.ones(2, 3), {"dim": 2}, r"dim holds 2; it must be in \[-2, 1\]"),
        (torch.ones(2, 3), {"dim": [1, -1]}, "only once"),
        (torch.ones(2, 3), {"dim": 0}, r"out has shape \[2\]; it must be \[3\]"),
        (torch.ones(2, 3), {"dim": 1, "dtype": torch.int32}, "cannot be cast"),
        (torch.ones(2, 3).bool(), {"dim": 1}, "bool"),
    ],
)
def test_refusals_leave_the_output_untouched(x, arguments, message):
    out = torch.full([2], 7.0)
    with pytest.raises(ascops.AclnnError, match=message) as refusal:
        ascops.mean(x, **arguments, out=out)
    assert refusal.value.status == 161002
    assert (out == 7).all()
