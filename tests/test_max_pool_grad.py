import math
from contextlib import nullcontext

import ascops
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ascops._testing import rows
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.tensors import as_array, as_tensor
from tests.accuracy import A2, FLOATS, REGBASE, assert_linear_map, running_in
from tests.references import max_pool_gradient
from tests.strategies import LAYOUTS, adaptive_max_pools, max_pools, outputs, tensors, views

DTYPES = [*FLOATS, *FLOATS, torch.float64]
FORWARD = {2: F.adaptive_max_pool2d, 3: F.adaptive_max_pool3d}
BACKWARD = {2: ascops.adaptive_max_pool2d_backward, 3: ascops.adaptive_max_pool3d_backward}


def arranged(tensor, layout):
    return as_tensor(rows.arranged(as_array(tensor), layout))


def check_drawn(mode, data, backward, shape, axes, indices):
    dtype = data.draw(st.sampled_from(DTYPES))
    index_type = data.draw(st.sampled_from([torch.int32, torch.int64]))
    view, _ = data.draw(views(indices.shape, index_type, LAYOUTS))
    grad = data.draw(tensors(indices.shape, dtype))
    out = data.draw(outputs(shape, dtype))
    with running_in(mode):
        backward(grad, grad.new_empty(shape), view.copy_(indices), out=out.tensor)
    assert_linear_map(out.tensor, lambda wide: max_pool_gradient(wide, indices, shape, axes), grad)
    out.assert_gaps_untouched()


def random_input(shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@given(st.data())
def test_adaptive_matches_the_definition(mode, data):
    shape, counts = data.draw(adaptive_max_pools())
    axes = len(counts)
    _, indices = FORWARD[axes](random_input(shape), counts, return_indices=True)
    check_drawn(mode, data, BACKWARD[axes], shape, axes, indices)


@given(st.data())
def test_argmax_matches_the_definition(mode, data):
    shape, window = data.draw(max_pools())
    name = f"max_pool{len(window[0])}d_with_indices"
    best, indices = getattr(F, name)(random_input(shape), *window)
    assume(best.isfinite().all())

    def backward(grad, x, chosen, out):
        getattr(ascops, f"{name}_backward")(grad, x, *window, chosen, out=out)

    check_drawn(mode, data, backward, shape, len(window[0]), indices)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ([2, 8, 12, 13], (3, 1, 1, 1)),
        ([1, 3, 40, 41], (3, 2, 1, 5)),
        ([1, 9, 20, 20], (17, 1, 8, 1)),
    ],
)
def test_any_cell_of_a_window_may_be_its_index(mode, shape, window, dtype):
    """Neighbours need not agree, as they would after one forward pass."""
    passes = [F.max_pool2d_with_indices(torch.randn(shape), *window)[1] for _ in range(2)]
    indices = torch.where(torch.rand(passes[0].shape) < 0.5, *passes)
    grad = random_input(indices.shape).to(dtype)
    with running_in(mode):
        got = ascops.max_pool2d_with_indices_backward(
            grad, grad.new_empty(shape), *window, False, indices
        )
    assert_linear_map(got, lambda wide: max_pool_gradient(wide, indices, shape, 2), grad)


@pytest.mark.parametrize("soc", [A2, REGBASE])
def test_the_estimate_does_not_follow_a_windows_area_or_dilation(soc):
    x = random_input([1, 16, 40, 40])

    def microseconds(kernel, dilation):
        window = (kernel, 1, kernel // 2, dilation, False)
        grad, indices = F.max_pool2d_with_indices(x, *window)
        with ascops.emulate(soc) as trace:
            ascops.max_pool2d_with_indices_backward(grad, x, *window, indices)
        return trace.launches[0].estimated_us

    assert microseconds(3, 12) < 1.5 * microseconds(3, 1)
    assert microseconds(39, 1) < 1.5 * microseconds(21, 1)  # 3.4 times the area.


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_many_windows_on_one_cell_stay_accurate(mode, dtype):
    grad = torch.full((1, 2, 150, 150), 0.1, dtype=dtype)
    with running_in(mode):
        got = BACKWARD[2](
            grad, grad.new_empty(1, 2, 1, 1), torch.zeros(grad.shape, dtype=torch.int32)
        )
    assert_linear_map(got, lambda wide: wide[..., :1, :1] * 150 * 150, grad)


@pytest.mark.parametrize(
    ("soc", "size", "kernel"),
    [
        (A2, 12, "max_pool_grad_argmax"),
        (A2, 13, "adaptive_max_pool_grad"),
        ("Ascend910_9391", 12, "max_pool_grad_argmax"),
        (REGBASE, 12, "adaptive_max_pool_grad_simt"),
        (REGBASE, 13, "adaptive_max_pool_grad_simt"),
    ],
)
@pytest.mark.parametrize("axes", [2, 3])
def test_routing(soc, size, kernel, axes):
    x = random_input([2, 3, *[12] * (axes - 1), size])
    grad, indices = FORWARD[axes](x, 4, return_indices=True)
    with ascops.emulate(soc) as trace:
        got = BACKWARD[axes](grad, x, indices)
    assert [launch.kernel for launch in trace.launches] == [kernel]
    assert trace.launches[0].bytes_written == got.nbytes


@pytest.mark.parametrize("count", [4, 7])  # Divisible or not.
def test_only_a2_limits_the_plane(count):
    def plan(height, soc):
        grad = torch.empty(1, 1, count, count, device="meta")
        x = torch.empty(1, 1, height, 2**15, device="meta")
        return ascops.explain(BACKWARD[2], grad, x, grad.long(), soc=soc)

    assert plan(2**16 - 4, A2).launches
    assert plan(2**16, REGBASE).launches[0].kernel == "adaptive_max_pool_grad_simt"
    with pytest.raises(ascops.AclnnError, match=r"2\^31-1") as refusal:
        plan(2**16, A2)
    assert refusal.value.status == 161002


@pytest.mark.parametrize("shape", [[2, 5, 7], [2, 1, 3], [2, 3, 1], [1, 3, 4, 5]])
def test_exactly_the_cells_of_a_window_are_taken(shape):
    axes = len(shape) - 1
    grad, indices = FORWARD[axes](random_input(shape), 2, return_indices=True)
    plane = math.prod(shape[1:])
    marks = torch.eye(plane).reshape(plane, *shape[1:])
    inside = FORWARD[axes](marks, 2).flatten(1)[:, -1].tolist()  # Of the last window.
    for index in [-(2**40), -1, *range(plane + 2), 2**32 + plane - 1]:
        indices.view(-1)[-1] = index
        out = torch.full(shape, 7.0)
        if 0 <= index < plane and inside[index]:
            BACKWARD[axes](grad, out, indices, out=out)
            continue
        with pytest.raises(ascops.AclnnError, match=f"indices holds {index} for window"):
            BACKWARD[axes](grad, out, indices, out=out)
        assert (out == 7).all()


def test_a_cell_that_dilation_skips_is_refused(mode):
    grad, x = torch.ones(1, 1, 1, 1), torch.empty(1, 1, 1, 3)
    window = ([1, 1, 2], 1, 0, [1, 1, 2], False)
    with running_in(mode), pytest.raises(ascops.AclnnError, match="indices holds 1"):
        ascops.max_pool3d_with_indices_backward(grad, x, *window, grad.long())


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
@pytest.mark.parametrize("axis", range(3))
def test_a_window_wholly_in_padding_contributes_nothing(mode, axis, dtype):
    shape, kernel, padding, dilation = ([value] * 3 for value in (3, 1, 0, 1))
    kernel[axis], padding[axis], dilation[axis] = 2, 1, 4
    x, window = torch.ones(2, 2, *shape), (kernel, 1, padding, dilation, False)
    grad, indices = F.max_pool3d_with_indices(x, *window)
    with running_in(mode):
        got = ascops.max_pool3d_with_indices_backward(
            torch.ones_like(grad, dtype=dtype), x.to(dtype), *window, indices
        )
    assert not got.any()


@pytest.mark.parametrize(
    ("grad", "indices", "message"),
    [
        (
            torch.ones(1, 2, 2),
            torch.zeros(1, 2, 2),
            "indices is float32; it must be int32 or int64",
        ),
        (torch.ones(1, 2, 2), torch.zeros(1, 2, 1).long(), "indices has shape"),
        (torch.ones(2, 2, 2), torch.zeros(2, 2, 2).long(), "gradOutput has shape"),
        (torch.ones(1, 2, 2).half(), torch.zeros(1, 2, 2).long(), "gradOutput is float16"),
        (torch.ones(2, 2), torch.zeros(2, 2).long(), "gradOutput has rank 2"),
    ],
)
def test_refusals(mode, grad, indices, message):
    with running_in(mode), pytest.raises(ascops.AclnnError, match=message) as refusal:
        BACKWARD[2](grad, torch.empty(1, 4, 4), indices)
    assert refusal.value.status == 161002


@pytest.mark.parametrize(("shape", "counts"), [([0, 2, 4, 4], [2, 2]), ([1, 2, 4, 4], [0, 2])])
def test_empty_tensors(mode, shape, counts):
    grad = torch.ones(shape[:2] + counts)
    with running_in(mode):
        assert BACKWARD[2](grad, torch.empty(shape), grad.long()).equal(torch.zeros(shape))


@given(st.data())
def test_one_index_outside_its_window_is_found_anywhere(data):
    axes = data.draw(st.sampled_from([2, 3]))
    planes = [data.draw(st.sampled_from([1, 2, 3, 40])) for _ in range(2)]
    sizes = [data.draw(st.integers(1, 9)) for _ in range(axes)]
    if planes[0] * planes[1] < 10 and data.draw(st.booleans()):
        sizes[-1] = 1100  # More windows than the check's tables hold.
    counts = [max(1, size * data.draw(st.integers(1, 4)) // 4) for size in sizes]
    grad, indices = FORWARD[axes](torch.randn(planes + sizes), counts, return_indices=True)
    layout = data.draw(st.sampled_from(["contiguous", "channels_last", "sliced"]))
    indices = arranged(indices, layout)
    where = tuple(data.draw(st.integers(0, size - 1)) for size in indices.shape)
    cell = [data.draw(st.integers(0, size - 1)) for size in sizes]
    indices[where] = int(np.ravel_multi_index(cell, sizes))
    inside = all(
        window * size // count <= position < -(-(window + 1) * size // count)
        for window, position, size, count in zip(where[2:], cell, sizes, counts, strict=True)
    )
    with nullcontext() if inside else pytest.raises(ascops.AclnnError, match="indices holds"):
        BACKWARD[axes](grad, torch.empty(planes + sizes), indices)


@pytest.mark.parametrize("shape", [[1, 1, 9001, 4], [1, 1, 5, 9001], [1, 2, 131, 131]])
def test_the_index_check_follows_windows_through_a_large_plane(shape):
    x = torch.randn(shape)
    grad, indices = F.max_pool2d(x, 3, 2, 1, return_indices=True)
    window = ([3], [2], [1], [1], False)
    ascops.max_pool2d_with_indices_backward(grad, x, *window, indices)
    count = indices[0, 0].numel()
    for place in range(count - 1, 1024, -97):
        # Each takes an index that is right for the window a table or more before it.
        for before in (1024, 1024 // indices.shape[-1] * indices.shape[-1]):
            wrong = indices.clone()
            wrong.view(-1)[place] = indices.view(-1)[place - (before or 1024)]
            with pytest.raises(ascops.AclnnError, match=f"for window {place} of plane 0"):
                ascops.max_pool2d_with_indices_backward(grad, x, *window, wrong)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("shape", "counts", "layout"),
    [
        ([1, 1, 150, 2101], [49, 700], "contiguous"),
        ([1, 1, 64, 9000], [16, 3000], "sliced"),
        ([3, 3, 61, 97], [30, 23], "channels_last"),
        ([1, 2, 40, 300], [50, 410], "contiguous"),
        ([2, 2, 9, 21, 130], [4, 10, 31], "channels_last"),
    ],
)
def test_a2_takes_a_few_large_planes_a_line_at_a_time(shape, counts, layout, dtype):
    axes = len(counts)
    grad, indices = FORWARD[axes](random_input(shape), counts, return_indices=True)
    grad.view(-1)[::101] = math.nan
    grad = arranged(grad.to(dtype), layout)
    x = arranged(grad.new_empty(shape), layout)
    plan = ascops.explain(BACKWARD[axes], grad, x, indices, soc=A2)
    assert "a line at a time" in plan.launches[0].plan
    with ascops.emulate(A2):
        got = BACKWARD[axes](grad, x, indices)
    assert_linear_map(got, lambda wide: max_pool_gradient(wide, indices, shape, axes), grad)
