import itertools
import math

import ascops
import pytest
import torch
from ascops._testing.rows import window_count
from ascops.routing import clamp_stride, clamp_strides, route_adaptive_max_pool


def test_the_bound_includes_the_padding():
    assert clamp_stride(100, input_size=3, grad_size=1, total_padding=2) == 5
    assert clamp_stride(4, input_size=3, grad_size=1, total_padding=2) == 4
    assert clamp_stride(100, input_size=300, grad_size=3, total_padding=0) == 100
    assert clamp_stride(2, input_size=1, grad_size=1, total_padding=0, least=2) == 2
    assert clamp_strides([100], [3, 300], [1, 3], [0]) == (3, 100)


def test_clamped_pools_agree_with_pytorch():
    clamped = 0
    for size, kernel, ceil_mode in itertools.product(range(1, 6), range(1, 6), [False, True]):
        for pad, stride in itertools.product(range(kernel // 2 + 1), range(1, 12)):
            count = window_count(size, kernel, stride, pad, pad, ceil_mode)
            if count < 1:
                continue
            grad, x = torch.randn(1, 1, 1, count), torch.empty(1, 1, 1, size)
            window = ([1, kernel], [1, stride], [0, pad], ceil_mode, True)
            expected = torch.ops.aten.avg_pool2d_backward(grad, x, *window, None)
            out = torch.full_like(x, math.nan)
            ascops.aclnn.aclnnAvgPool2dBackward(grad, x, *window, 0, 0, out)
            torch.testing.assert_close(out, expected)
            torch.testing.assert_close(ascops.avg_pool2d_backward(grad, x, *window), expected)
            clamped += len(ascops.explain(ascops.avg_pool2d_backward, grad, x, *window).notes)
    assert clamped > 100


@pytest.mark.parametrize(
    ("regbase", "sizes", "kernel"),
    [(False, [8, 6], (2, 2)), (False, [8, 7], None), (False, [2, 3], None), (True, [8, 6], None)],
)
def test_max_pool_route(regbase, sizes, kernel):
    assert route_adaptive_max_pool(regbase, sizes, [4, 3]).kernel_size == kernel
