import itertools
import math

import ascops
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ascops._testing.avg_pool import same_padding
from ascops._testing.rows import window_count
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.accuracy import A2, FLOATS, REGBASE, assert_linear_map, running_in
from tests.references import average_pool_gradient
from tests.strategies import outputs, shapes, tensors

DTYPES = [*FLOATS, *FLOATS, torch.float64]
STEPS = st.integers(1, 4) | st.sampled_from([1, 2, 7, 19, 70, 239, 241, 300, 4000])


def check(mode, grad, shape, *attributes, out=None):
    name = f"avg_pool{len(attributes[0])}d_backward"
    with running_in(mode) as trace:
        got = getattr(ascops, name)(grad, grad.new_empty(shape), *attributes, out=out)
    aten = getattr(torch.ops.aten, name)
    assert_linear_map(got, lambda wide: aten(wide, wide.new_empty(shape), *attributes), grad)
    return trace


@given(st.data())
def test_matches_pytorch(mode, data):
    axes = data.draw(st.integers(2, 3))
    shape = data.draw(shapes(axes + data.draw(st.integers(1, 2)), 100_000))
    sizes = shape[-axes:]
    kernel = [
        min(data.draw(STEPS), size + (axes == 2) * data.draw(st.integers(0, 2))) for size in sizes
    ]
    stride = [data.draw(st.just(k) | STEPS) for k in kernel]
    padding = [data.draw(st.integers(0, k // 2)) for k in kernel]
    ceil_mode = data.draw(st.booleans())
    counts = list(map(window_count, sizes, kernel, stride, padding, padding, [ceil_mode] * axes))
    assume(min(counts) > 0 and math.prod([*shape[:-axes], *counts, *kernel]) < 3e7)
    divisor = data.draw(st.sampled_from([None, None, None, 5, -3]))
    dtype = data.draw(st.sampled_from(DTYPES))
    grad = data.draw(tensors(shape[:-axes] + counts, dtype))
    out = data.draw(outputs(shape, dtype))
    attributes = (kernel, stride, padding, ceil_mode, data.draw(st.booleans()), divisor)
    check(mode, grad, shape, *attributes, out=out.tensor)
    out.assert_gaps_untouched()


@given(st.data())
def test_graph_operators_match_the_definition(mode, data):
    shape = data.draw(shapes(data.draw(st.integers(3, 4)), 5000))
    sizes = shape[-2:]
    kernel, stride = ([data.draw(st.integers(1, 6)) for _ in sizes] for _ in range(2))
    pads = [data.draw(st.integers(0, k // 2)) for k in kernel for _ in range(2)]
    padding_mode = data.draw(st.sampled_from(["CALCULATED", "SAME", "VALID"]))
    version = 2 if padding_mode == "CALCULATED" else data.draw(st.integers(1, 2))
    whole, ceil_mode, counts_padding = (version == 2 and data.draw(st.booleans()) for _ in range(3))
    divisor = data.draw(st.sampled_from([0, 0, 7])) if version == 2 else 0

    used = {
        "CALCULATED": [pads[:2], pads[2:]],
        "SAME": list(map(same_padding, sizes, kernel, stride)),
        "VALID": [(0, 0)] * 2,
    }[padding_mode]
    windows = (sizes, [1, 1], [(0, 0)] * 2) if whole else (kernel, stride, used)
    hangs = ceil_mode and padding_mode == "CALCULATED" and not whole
    counts = [window_count(n, k, s, *p, hangs) for n, k, s, p in zip(sizes, *windows, strict=True)]
    assume(min(counts) >= (padding_mode == "CALCULATED"))
    grad = data.draw(tensors(shape[:-2] + counts, data.draw(st.sampled_from(DTYPES))))

    data_format = data.draw(st.sampled_from(["NCHW", "NHWC"]))
    last = data_format == "NHWC"
    given_grad = grad.movedim(-3, -1) if last else grad
    given_shape = [*shape[:-3], *sizes, shape[-3]] if last else shape
    ksize, strides = ([1, *pair, 1] if last else [1, 1, *pair] for pair in (kernel, stride))
    first = (given_shape, given_grad, ksize, strides, padding_mode)
    with running_in(mode):
        if version == 1:
            got = ascops.avg_pool_grad(*first, data_format)
        else:
            options = (whole, ceil_mode, not counts_padding, divisor)
            got = ascops.avg_pool_v2_grad(*first, pads, data_format, *options)
    assert got.is_contiguous()
    assert_linear_map(
        got.movedim(-1, -3) if last else got,
        lambda wide: average_pool_gradient(wide, sizes, *windows, counts_padding, divisor),
        grad,
    )


def test_every_small_window(mode):
    for size, kernel, stride, ceil_mode in itertools.product(
        range(1, 8), range(1, 6), range(1, 7), [False, True]
    ):
        for pad in range(kernel // 2 + 1):
            count = window_count(size, kernel, stride, pad, pad, ceil_mode)
            if count > 0:
                attributes = ([1, kernel], [1, stride], [0, pad], ceil_mode, pad % 2 == 0, None)
                check(mode, torch.randn(1, 2, count), [1, 2, size], *attributes)


@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding"),
    [
        ([1, 600, 600], [300, 300], [300, 300], [0, 0]),  # A window larger than the UB.
        ([1, 1, 5000], [1, 2500], [1, 1], [0, 1250]),  # Thousands of windows over each cell.
        ([1, 90, 90], [45, 45], [1, 1], [22, 22]),
        ([1, 1, 10, 10], [10, 10], [10, 10], [2, 2]),  # Padding leaves 36 cells uncovered.
        ([300, 7, 7], [7, 7], [7, 7], [0, 0]),
    ],
)
def test_extreme_shapes(mode, shape, kernel, stride, padding):
    grad = F.avg_pool2d(torch.empty(shape, device="meta"), kernel, stride, padding)
    check(mode, torch.full(grad.shape, 0.1), shape, kernel, stride, padding, False, False, None)


def test_a_float16_window_of_65536_cells_has_a_finite_divisor(mode):
    grad = torch.full((1, 1, 1), 4096, dtype=torch.float16)
    with running_in(mode):
        assert (ascops.avg_pool2d_backward(grad, grad.new_empty(1, 256, 256), 256) == 2**-4).all()


def test_large_gradients_do_not_overflow_before_they_are_divided(mode):
    check(mode, torch.full((1, 9, 9), 3e38), [1, 9, 9], [3, 3], [1, 1], [1, 1], False, True, None)


@pytest.mark.parametrize("soc", [A2, REGBASE])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_one_launch_writes_each_element_once(soc, memory_format):
    grad = torch.randn(4, 64, 14, 14).half().contiguous(memory_format=memory_format)
    out = torch.empty(4, 64, 28, 28, dtype=torch.float16, memory_format=memory_format)
    attributes = ([2, 2], [], [0], False, True, None)
    (launch,) = check(soc, grad, out.shape, *attributes, out=out).launches
    assert launch.kernel == "avg_pool_grad"
    assert (launch.bytes_read, launch.bytes_written) == (grad.nbytes, out.nbytes)


def test_a_huge_stride_costs_nothing_through_c():
    grad, out = torch.randn(2, 3, 1, 1), torch.empty(2, 3, 9, 9)
    traces = []
    for stride in (11, 2**31 - 1, 2**55):
        with ascops.emulate(A2) as trace:
            ascops.aclnn.aclnnAvgPool2dBackward(grad, out, [3], [stride], [1], 0, 1, 0, 0, out)
        traces.append(trace.launches)
        torch.testing.assert_close(out, F.pad(grad.expand(2, 3, 2, 2) / 9, [0, 7, 0, 7]))
    assert traces[0] == traces[1] == traces[2]


@pytest.mark.parametrize(
    ("grad_shape", "arguments", "message"),
    [
        ([1, 3, 2], ([2], [2], [0]), r"gradOutput has shape \[1, 3, 2\]; it must be \[1, 2, 2\]"),
        ([1, 2, 2], ([0], [2], [0]), "kernelSize is .0.; each value must be at least 1"),
        ([1, 2, 2], ([2], [2, 0], [0]), "stride is .2, 0.; each value must be at least 1"),
        ([1, 2, 2], ([2], [2], [2]), "at most half"),
        ([1, 2, 2], ([2], [2], [-1]), "at least 0"),
        ([1, 2, 2], ([2, 2, 2], [2], [0]), "1 or 2 values"),
        ([1, 1, 1], ([5], [1], [0]), "a window spans 5 cells"),
    ],
)
def test_refusals_leave_the_output_untouched(grad_shape, arguments, message):
    out = torch.full((1, 4, 4), 7.0)
    with pytest.raises(ascops.AclnnError, match=message) as refusal:
        ascops.avg_pool2d_backward(torch.ones(grad_shape), out, *arguments, out=out)
    assert refusal.value.status == 161002
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"padding": "FULL"}, "SAME or VALID"),
        ({"data_format": "HWCN"}, "NHWC or NCHW"),
        ({"ksize": [2, 2, 2, 1]}, "batch and channel"),
        ({"strides": [1, 1, 1, 1]}, r"must be \[1, 3, 3, 1\]"),
        ({"orig_input_shape": [1, -4, 4, 1]}, "negative"),
    ],
)
def test_graph_refusals(changes, message):
    arguments = {"orig_input_shape": [1, 4, 4, 1], "ksize": 2, "strides": 2, "padding": "VALID"}
    with pytest.raises(ascops.AclnnError, match=message):
        ascops.avg_pool_grad(grad=np.ones((1, 2, 2, 1), np.float32), **arguments | changes)
