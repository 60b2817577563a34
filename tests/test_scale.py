"""Tensors of more than 2^31 elements, where 32-bit offsets would wrap, and very many calls."""

import random
import resource
from pathlib import Path

import ascops
import pytest
import torch

pytestmark = pytest.mark.slow
SIDE = 46_400  # Its square passes 2^31.
DTYPE = torch.float16


def marked(*shape):
    """Ones, but for a last row of threes."""
    tensor = torch.ones(shape, dtype=DTYPE)
    tensor[..., -1, :] = 3
    return tensor


def assert_rows(plane, body, last_rows):
    assert plane[: -len(last_rows)].aminmax() == (body, body)
    assert [(row.min(), row.max()) for row in plane[-len(last_rows) :]] == [
        (v, v) for v in last_rows
    ]


def test_mean():
    x = marked(SIDE, SIDE)
    assert_rows(ascops.mean(x, 1, True), 1, [3])
    assert ascops.mean(x, dtype=torch.float32).item() == pytest.approx(1 + 2 / SIDE, abs=2**-16)


def test_pad():
    x = torch.empty((), dtype=DTYPE).expand(1, SIDE, SIDE)
    assert_rows(
        ascops.replication_pad2d_backward(marked(1, SIDE + 1, SIDE), x, [0, 0, 0, 1])[0], 1, [4]
    )


def test_average_pool():
    x = torch.empty((), dtype=DTYPE).expand(1, SIDE, SIDE)
    assert_rows(
        ascops.avg_pool2d_backward(marked(1, SIDE // 2, SIDE // 2), x, 2)[0], 0.25, [0.75] * 2
    )


def test_max_pool_with_indices_past_32_bits():
    x = torch.empty((), dtype=DTYPE).expand(1, SIDE, SIDE)
    ends = torch.arange(1, 101) * (SIDE // 100) - 1
    indices = (ends[:, None] * SIDE + ends)[None]
    assert indices.max() >= 2**31
    grad = torch.arange(100 * 100).reshape(1, 100, 100).remainder(999).add(1).to(DTYPE)
    got = ascops.adaptive_max_pool2d_backward(grad, x, indices).view(-1)
    assert got[indices].equal(grad)
    got[indices] = 0
    assert got.aminmax() == (0, 0)


def test_forward_max_pool_with_indices_past_32_bits():
    x = torch.arange(SIDE).remainder(100).to(DTYPE).expand(1, SIDE, SIDE)
    values, indices = ascops.max_pool2d_with_indices(x, [2, 100], [SIDE // 50, 1000])
    rows, columns = (
        torch.arange(n) * step for n, step in zip(values.shape[1:], (SIDE // 50, 1000), strict=True)
    )
    assert indices.max() >= 2**31
    assert indices[0].equal(rows[:, None] * SIDE + columns + 99)
    assert values.eq(99).all()


def call_with_random_shapes(rng):
    x = torch.ones(1, rng.randint(1, 4), rng.randint(2, 10), rng.randint(2, 10))
    x = x.numpy() if rng.random() < 0.5 else x
    choice = rng.randrange(5)
    if choice == 0:
        ascops.mean(x, [2, 3])
    elif choice == 1:
        ascops.replication_pad2d_backward(x, x[..., 1:], [1, 0, 0, 0])
    elif choice == 2:
        ascops.avg_pool2d_backward(x, x, 3, 1, 1)
    elif choice == 3:
        ascops.conv2d_input(x.shape, x[0, :, None, :1, :1], x, groups=x.shape[1])
    else:
        with pytest.raises(ascops.AclnnError):
            ascops.avg_pool2d_backward(x, x, 2)


def test_a_million_calls_leave_memory_flat():
    def resident_after(calls):
        for _ in range(calls):
            call_with_random_shapes(rng)
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    rng = random.Random(0)
    settled = resident_after(100_000)
    assert resident_after(900_000) - settled < 8 << 20  # Under ten bytes a call.
