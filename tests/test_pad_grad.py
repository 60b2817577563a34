import math

import ascops
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.accuracy import A2, FLOATS, REGBASE, assert_linear_map, running_in
from tests.strategies import outputs, shapes, tensors

DTYPES = [*FLOATS, *FLOATS, torch.float64, torch.complex64, torch.complex128]


def padded(shape, padding):
    sizes = list(shape)
    for pair in range(len(padding) // 2):
        sizes[-1 - pair] += padding[2 * pair] + padding[2 * pair + 1]
    return sizes


def check(mode, kind, grad, shape, padding, out=None):
    name = f"{kind}_pad{len(padding) // 2}d_backward"
    with running_in(mode) as trace:
        got = getattr(ascops, name)(grad, grad.new_empty(shape), padding, out=out)
    aten = getattr(torch.ops.aten, name)
    assert_linear_map(got, lambda wide: aten(wide, wide.new_empty(shape), padding), grad)
    return trace


@given(st.data())
def test_matches_pytorch(mode, data):
    kind = data.draw(st.sampled_from(["replication", "reflection"]))
    axes = data.draw(st.integers(1, 3))
    dtype = data.draw(st.sampled_from(DTYPES))
    shape = data.draw(shapes(axes + data.draw(st.integers(1, 2)), 80_000))
    padding = []
    for size in shape[: -axes - 1 : -1]:
        room = max(400_000, 3 * math.prod(shape)) * size // math.prod(padded(shape, padding)) - size
        most = min(size - 1 if kind == "reflection" else 20_000, room // 2)
        amounts = st.integers(-min(size, 2), min(most, 3)) | st.integers(-size, most)
        front, back = data.draw(amounts), data.draw(amounts)
        padding += [front, max(back, 1 - size - front) if front > -size else 0]
        padding[-2] = max(padding[-2], 1 - size - padding[-1])
    grad = data.draw(tensors(padded(shape, padding), dtype))
    out = data.draw(outputs(shape, dtype))
    check(mode, kind, grad, shape, padding, out.tensor)
    out.assert_gaps_untouched()


def test_a_long_float64_sum_of_equal_terms(mode):
    check(mode, "replication", torch.full((1, 1661), 0.1, dtype=torch.float64), [1, 1], [1660, 0])


@pytest.mark.parametrize("kind", ["replication", "reflection"])
def test_every_small_padding(mode, kind):
    for size in range(1, 5):
        amounts = range(-6, size if kind == "reflection" else 7)
        for padding in ([a, b] for a in amounts for b in amounts if size + a + b > 0):
            check(mode, kind, torch.randn(2, size + sum(padding)), [2, size], padding)


@pytest.mark.parametrize(
    ("kind", "shape", "padding"),
    [
        ("replication", [1, 300_000], [7, 9]),  # A row larger than the UB.
        ("reflection", [1, 200_000], [150_000, 199_999]),
        ("replication", [1, 700, 700], [1, 2, 3, 4]),  # A plane larger than the UB.
        ("reflection", [100_000, 2, 2], [1, 1, 1, 1]),  # Tiny planes.
        ("replication", [1, 2], [2_000_000, 0]),  # One long sum.
    ],
)
def test_extreme_shapes(mode, kind, shape, padding):
    grad = torch.full(padded(shape, padding), 0.1) + torch.rand(padded(shape, padding)) / 1e4
    check(mode, kind, grad, shape, padding)


@pytest.mark.parametrize("soc", [A2, REGBASE])
@pytest.mark.parametrize("dtype", FLOATS)
def test_one_launch_moves_only_the_tensors(soc, dtype):
    grad = torch.randn(8, 64, 34, 34).to(dtype)
    (launch,) = check(soc, "replication", grad, [8, 64, 32, 32], [1] * 4).launches
    assert launch.kernel == "pad_grad"
    assert launch.bytes_read <= 1.1 * grad.nbytes
    assert launch.bytes_written == 8 * 64 * 32 * 32 * grad.itemsize


def test_a_fully_cropped_input_has_a_zero_gradient(mode):
    with running_in(mode):  # PyTorch leaves this one uninitialised.
        got = ascops.reflection_pad1d_backward(torch.ones(2, 0), torch.ones(2, 2), [-3, 1])
    assert got.tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("shape", [[0, 2, 3, 3], [2, 0, 3, 3], [0, 3, 3]])
def test_empty_input(mode, shape):
    check(mode, "reflection", torch.ones(padded(shape, [1] * 4)), shape, [1] * 4)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_output_takes_the_inputs_memory_format(memory_format):
    x = torch.empty(2, 3, 4, 5).contiguous(memory_format=memory_format)
    got = ascops.replication_pad2d_backward(torch.ones(2, 3, 6, 7), x, 1)
    assert got.stride() == x.stride()


@pytest.mark.parametrize(
    ("grad", "x", "padding", "message"),
    [
        (torch.ones(1, 3, 9), torch.ones(1, 3, 3), [3, 3, 0, 0], "shorter than axis 2"),
        (torch.ones(1, 5, 5), torch.ones(1, 3, 3), [1, 1], "must have 4 values"),
        (torch.ones(1, 5, 4), torch.ones(1, 3, 3), [1] * 4, r"must be \[1, 5, 5\]"),
        (torch.ones(2, 5, 5), torch.ones(1, 3, 3), [1] * 4, r"must be \[1, 5, 5\]"),
        (torch.ones(5, 5), torch.ones(3, 3), [1] * 4, "rank 2"),
        (torch.ones(1, 5, 5).half(), torch.ones(1, 3, 3), [1] * 4, "gradOutput is float16"),
        (torch.ones(1, 5, 5).int(), torch.ones(1, 3, 3).int(), [1] * 4, "self is int32"),
        (torch.ones(1, 3, 1), torch.ones(1, 3, 3), [-2, -2, 0, 0], "crop at most"),
        (torch.ones(1, 3, 3), torch.ones(1, 3, 3), [2**64, 0, 0, 0], "64-bit"),
    ],
)
def test_refusals_leave_the_output_untouched(grad, x, padding, message):
    out = torch.full_like(x, 7)
    with pytest.raises(ascops.AclnnError, match=message) as refusal:
        ascops.reflection_pad2d_backward(grad, x, padding, out=out)
    assert refusal.value.status == 161002
    assert (out == 7).all()
