"""Average pooling forward, and adaptive average pooling both ways."""

import math

import ascops
import pytest
import torch
from ascops._testing.rows import window_count
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.accuracy import FLOATS, assert_linear_map, running_in
from tests.strategies import outputs, shapes, tensors

aten = torch.ops.aten
DTYPES = st.sampled_from([*FLOATS, *FLOATS, torch.float64])
STEPS = st.integers(1, 4) | st.sampled_from([1, 2, 7, 19, 70, 239, 241, 300, 4000])


def check(mode, name, source, *others, out=None):
    """A tensor among `others` is needed only for its shape."""
    with running_in(mode) as trace:
        got = getattr(ascops, name)(source, *others, out=out and out.tensor)
    theirs = getattr(aten, "_" * name.startswith("adaptive") + name)
    wide = [x.double() if torch.is_tensor(x) else x for x in others]
    assert_linear_map(got, lambda values: theirs(values, *wide), source)
    assert getattr(trace, "launches", None) is None or len(trace.launches) <= 1
    if out:
        out.assert_gaps_untouched()
    return got


@given(st.data())
def test_forward_matches_pytorch(mode, data):
    axes, dtype = data.draw(st.integers(2, 3)), data.draw(DTYPES)
    shape = data.draw(shapes(axes + data.draw(st.integers(1, 2)), 100_000))
    sizes = shape[-axes:]
    kernel = [min(data.draw(STEPS), n + (axes == 2) * data.draw(st.integers(0, 2))) for n in sizes]
    stride = [data.draw(st.just(k) | STEPS) for k in kernel]
    padding = [data.draw(st.integers(0, k // 2)) for k in kernel]
    ceil_mode, divisor = data.draw(st.booleans()), data.draw(st.sampled_from([None, None, 5, -3]))
    counts = list(map(window_count, sizes, kernel, stride, padding, padding, [ceil_mode] * axes))
    assume(min(counts) > 0 and math.prod([*shape[:-axes], *counts, *kernel]) < 3e7)
    window = (kernel, stride, padding, ceil_mode, data.draw(st.booleans()), divisor)
    out = data.draw(outputs(shape[:-axes] + counts, dtype))
    check(mode, f"avg_pool{axes}d", data.draw(tensors(shape, dtype)), *window, out=out)


@given(st.data())
def test_adaptive_matches_pytorch_both_ways(mode, data):
    axes, dtype = data.draw(st.integers(2, 3)), data.draw(DTYPES)
    shape = data.draw(shapes(axes + data.draw(st.integers(1, 2)), 50_000))
    ratios = st.sampled_from([0, 0.1, 0.4, 0.5, 0.618, 0.99, 1, 1.01, 1.5, 2, 3.3, 300])
    counts = [
        data.draw(st.integers(1, 9) | ratios.map(lambda ratio, n=n: math.ceil(n * ratio) or 1))
        for n in shape[-axes:]
    ]
    pooled, name = shape[:-axes] + counts, f"adaptive_avg_pool{axes}d"
    assume(math.prod(map(max, shape, pooled)) < 1.5e6)
    if data.draw(st.booleans()):
        x, out = data.draw(tensors(shape, dtype)), data.draw(outputs(pooled, dtype))
        check(mode, name, x, counts, out=out)
    else:
        grad, out = data.draw(tensors(pooled, dtype)), data.draw(outputs(shape, dtype))
        check(mode, f"{name}_backward", grad, grad.new_empty(shape), out=out)


def test_every_small_adaptive_size(mode):
    for size in range(1, 14):
        for count in range(1, 28):
            x = torch.randn(2, 1, size)
            grad = check(mode, "adaptive_avg_pool2d", x, [1, count])
            check(mode, "adaptive_avg_pool2d_backward", grad, x)


@pytest.mark.parametrize("counts", [[1, 1], [2, 3]])
def test_huge_windows_stay_accurate(mode, counts):
    x = torch.full((1, 2, 700, 1001), 0.1)
    check(mode, "adaptive_avg_pool2d", x, counts)
    check(mode, "adaptive_avg_pool2d_backward", x, x.new_empty(1, 2, *counts))


@pytest.mark.parametrize("axes", [2, 3])
def test_results_have_pytorchs_strides(axes):
    x = torch.randn(2, *[6] * axes, 3).movedim(-1, 1)
    for name, others in [("avg_pool", ([2] * axes,)), ("_adaptive_avg_pool", ([4] * axes,))]:
        theirs, ours = f"{name}{axes}d", f"{name}{axes}d".lstrip("_")
        y = getattr(aten, theirs)(x, *others)
        assert getattr(ascops, ours)(x, *others).stride() == y.stride()
    expected = getattr(aten, f"{theirs}_backward")(y, x)
    assert getattr(ascops, f"{ours}_backward")(y, x).stride() == expected.stride()


@pytest.mark.parametrize("axes", [2, 3])
def test_derivatives(axes):
    x = torch.randn(1, 2, *[4] * axes, dtype=torch.float64, requires_grad=True)
    for function in (
        lambda x: getattr(ascops, f"avg_pool{axes}d")(x, 3, 2, 1, True, False),
        lambda x: getattr(ascops, f"adaptive_avg_pool{axes}d")(x, [3, 5, 2][:axes]),
    ):
        assert torch.autograd.gradcheck(function, x, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, x, fast_mode=True)


def test_empty_tensors(mode):
    with running_in(mode):
        assert ascops.avg_pool2d(torch.ones(0, 2, 4, 4), 2).shape == (0, 2, 2, 2)
        assert ascops.adaptive_avg_pool2d(torch.ones(2, 4, 5), [0, 3]).shape == (2, 0, 3)
        got = ascops.adaptive_avg_pool2d_backward(torch.ones(2, 0, 3), torch.ones(2, 4, 5))
    assert got.equal(torch.zeros(2, 4, 5))


@pytest.mark.parametrize(
    ("name", "shape", "arguments", "message"),
    [
        ("avg_pool2d", [1, 4, 4], (0,), "kernelSize is .0.; each value must be at least 1"),
        ("avg_pool2d", [1, 4, 4], (5,), "a window spans 5 cells"),
        ("avg_pool2d", [1, 4, 4], (2, 2, 2), "at most half of the kernel size 2"),
        ("avg_pool3d", [1, 4, 4], (2,), "self has rank 3"),
        ("adaptive_avg_pool2d", [1, 4, 4], ([2, -1],), "outputSize is .2, -1.; each value must"),
        ("adaptive_avg_pool2d", [1, 4, 4], ([2, 2, 2],), "it must have 1 or 2 values"),
        ("adaptive_avg_pool2d", [1, 4, 0], (2,), "axis 2 must have a cell"),
        ("adaptive_avg_pool2d", [1, 4, 4], (2**40,), "at most 2.56"),
        ("adaptive_avg_pool2d", [1, 4, 4], (3,), r"it must be \[1, 3, 3\]"),
    ],
)
def test_refusals_leave_the_output_untouched(name, shape, arguments, message):
    out = torch.full((1, 2, 2), 7.0)
    with pytest.raises(ascops.AclnnError, match=message) as refusal:
        getattr(ascops, name)(torch.ones(shape), *arguments, out=out)
    assert refusal.value.status == 161002
    assert (out == 7).all()
