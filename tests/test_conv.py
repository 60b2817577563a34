import itertools
import math
import re

import ascops
import pytest
import torch
from ascops._testing import cases
from ascops._testing.conv import convolution, output_shape
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.conv_layers import product
from tests.accuracy import A2, FLOATS, MODES, REGBASE, running_in
from tests.references import assert_convolution, assert_forward_convolution
from tests.strategies import outputs, tensors

ALL = [True, True, True]
CHANNELS = st.sampled_from([1, 1, 2, 3, 8, 16, 17, 40, 130, 270])
DEEP = st.sampled_from([4000, 4200, 16_383, 16_400, 65_535, 65_537])


def backward(grad, x, weight, stride, padding, dilation, groups, mask, out=None):
    window = (stride, padding, dilation, False, [0], groups)
    return ascops.convolution_backward(grad, x, weight, None, *window, mask, out=out)


def grad_shape(shape, weight_shape, stride, padding, dilation):
    return output_shape(shape, weight_shape, stride, padding, dilation, False, [0], 1)


def check(mode, shape, weight_shape, stride, padding, dilation, groups=1, mask=ALL, make=None):
    shapes = (grad_shape(shape, weight_shape, stride, padding, dilation), shape, weight_shape)
    operands = [(make or torch.randn)(size) for size in shapes]
    out = [operands[0].new_full(size, math.nan) for size in (shape, weight_shape, weight_shape[:1])]
    with running_in(mode) as trace:
        gradients = backward(*operands, stride, padding, dilation, groups, mask, out)
        attributes = (stride, padding, dilation, False, [0], groups)
        output = ascops.convolution(*operands[1:], None, *attributes) if mask == ALL else None
    assert_convolution(gradients, operands, stride, padding, dilation, groups)
    if mask == ALL:
        assert_forward_convolution(output, operands[1:], *attributes)
    return trace


@given(st.data())
def test_matches_pytorch(mode, data):
    def each(strategy, count):
        return [data.draw(strategy) for _ in range(count)]

    axes = data.draw(st.sampled_from([1, 2, 2, 3]))
    groups, inputs, filters = data.draw(
        st.tuples(st.sampled_from([1, 1, 2, 3]), CHANNELS, CHANNELS)
        | st.tuples(CHANNELS, st.just(1), st.sampled_from([1, 1, 2]))
        | st.tuples(st.sampled_from([4, 6, 32]), st.integers(1, 8), st.integers(1, 8))
    )
    kernel = each(st.integers(1, 4), axes)
    sizes = each(st.integers(1, 9) | st.sampled_from([1, 17, [300, 40, 12][axes - 1]]), axes)
    stride, dilation = (
        each(st.sampled_from([1, 1, 2, 2, 3, 5]), axes),
        each(st.sampled_from([1, 1, 1, 2, 3]), axes),
    )
    sides = 2 if axes < 3 and data.draw(st.booleans()) else 1
    padding = each(st.sampled_from([0, 0, 1, 1, 2, 5]), sides * axes)
    style = data.draw(st.sampled_from(["plain"] * 6 + ["patches", "long", "long", "deep", "wide"]))
    if style == "long":  # Around the most taps of one load or one sum, and what L1 holds.
        lengths = [[31, 127, 129, 255, 257, 700], [7, 13, 15, 16, 17], [3, 6, 7]][axes - 1]
        kernel, groups = each(st.sampled_from(lengths), axes), min(groups, 40)
        inputs, filters = min(inputs, 17), min(filters, 17)
        sizes = [size + (k - 1) * d for size, k, d in zip(sizes, kernel, dilation, strict=True)]
    if style == "deep":  # Sums over channels that need parts, and rows too far apart for one copy.
        groups, inputs, filters = 1, *data.draw(st.permutations([3, data.draw(DEEP)]))
        sizes, kernel = [min(size, 3) for size in sizes], [min(k, 2) for k in kernel]
    if style == "wide":  # Rows longer than a box, and sums over windows that need parts.
        sizes = [*(min(size, 2) for size in sizes[1:]), data.draw(DEEP)]
        groups, inputs, filters = min(groups, 3), min(inputs, 3), min(filters, 3)
    if style == "patches":
        stride, padding, dilation = kernel, [0] * axes, [1] * axes
        sizes = [min(size, 5) * k for size, k in zip(sizes, kernel, strict=True)]
    shape = [data.draw(st.integers(1, 3)), groups * inputs, *sizes]
    weight_shape = [groups * filters, inputs, *kernel]
    shapes = (grad_shape(shape, weight_shape, stride, padding, dilation), shape, weight_shape)
    assume(min(shapes[0]) > 0 and math.prod([*shapes[0], max(inputs, 16), *kernel]) < 1e8)
    dtype = data.draw(st.sampled_from(FLOATS))
    mixed = data.draw(st.integers(0, 9)) == 0
    dtypes = each(st.sampled_from(FLOATS), 3) if mixed else [dtype] * 3
    operands = [data.draw(tensors(*pair, finite=True)) for pair in zip(shapes, dtypes, strict=True)]
    transposed, extra = data.draw(st.integers(0, 2)) == 0, [0]
    if transposed:  # The same images, in each other's places.
        operands[:2] = operands[1::-1]
        covered = output_shape(
            shapes[0], weight_shape, stride, padding, dilation, True, [0], groups
        )
        extra = [size - some for size, some in zip(sizes, covered[2:], strict=True)]
    attributes = (stride, padding, dilation, transposed, extra, groups)
    grad, x, weight = operands
    if data.draw(st.integers(0, 2)) == 0:
        bias = [data.draw(tensors(grad.shape[1:2], dtypes[0], finite=True))]
        bias, outs = bias[: data.draw(st.integers(0, 1))], [data.draw(outputs(grad.shape, dtype))]
        with running_in(mode):
            got = ascops.convolution(x, weight, *bias or [None], *attributes, out=outs[0].tensor)
        assert_forward_convolution(got, [x, weight, *bias], *attributes)
    else:
        mask = data.draw(st.sampled_from([ALL, ALL, [True, False, False], [False, True, True]]))
        outs = [
            data.draw(outputs(size, dtype)) for size in (x.shape, weight_shape, grad.shape[1:2])
        ]
        with running_in(mode):
            into = [out.tensor for out in outs]
            got = ascops.convolution_backward(*operands, None, *attributes, mask, out=into)
        assert [gradient is not None for gradient in got] == mask
        assert_convolution(got, operands, stride, padding, dilation, groups, transposed)
    for out in outs:
        out.assert_gaps_untouched()


# Large enough for a method to pay, and a word that some chip's plan for each product must hold.
METHODS = {
    "stem": (convolution([8, 3, 96, 224], 16, 7, 2, 3), "blocks of"),
    "filter bank": (convolution([2, 1, 20_000], 8, 401, 160, 200), "blocks of"),
    "transposed repacks": (convolution([8, 32, 45, 41], 48, 3, 1, 1), "transpose, cores"),
    "repacked groups": (convolution([6, 64, 30, 33], 64, 3, 1, 1, groups=4), "transpose, cores"),
    "ragged rows": (convolution([4, 1, 20_011], 2, 31, 3, 7, dilation=2), "blocks of"),
    "whole rows": (convolution([16, 12, 20, 20], 12, 17, 1, 8, groups=12), "blocks of 20"),
    "narrow groups": (convolution([16, 96, 28, 28], 192, 3, 1, 1, groups=24), "groups merged"),
    "patches": (convolution([4, 3, 64, 64], 96, 16, 16, 0), "1 x 1 taps"),
    "stacked planes": (convolution([96, 32, 5, 5], 32, 3, 1, 1), "patches of [2-9]"),
    "multiplier": (convolution([2, 256, 12, 12], 512, 3, 2, 1, groups=256), "depthwise"),
}


@pytest.mark.parametrize("made", ["forward", "input", "weight"])
@pytest.mark.parametrize("name", METHODS)
def test_each_method_is_chosen_and_right(name, made):
    layer, word = METHODS[name]
    plans = ""
    for where, layout in itertools.product(MODES, ["contiguous", "channels_last"]):
        dtype = "float32" if where == "fast" else "bfloat16"
        case = cases.build(product(layer, made) | {"memory_format": layout, "dtype": dtype})
        if where != "fast":  # Whose plans vary with the CPU.
            plans += str(ascops.explain(case.function, *case.args, soc=where))
        with running_in(where):
            assert case.error_share(case.run()) <= 1, (where, layout)
    assert re.search(word, plans)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_channel_of_zeros_still_meets_an_infinite_gradient(mode, dtype):
    x, grad = torch.randn(2, 2, 9, 9).to(dtype), torch.randn(2, 20, 7, 7).to(dtype)
    x[:, 1], grad[1, 3, 2, 2] = 0, math.inf
    with running_in(mode):
        _, got, _ = backward(
            grad, x, x.new_empty(20, 2, 3, 3), [1], [0], [1], 1, [False, True, False]
        )
    assert got[3, 1].isnan().all()
    assert not got[:3, 1].any()
    assert got[:3, 0].all()


@pytest.mark.parametrize("soc", [A2, REGBASE])
@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
@pytest.mark.parametrize("transposed", [False, True])
def test_both_gradients_share_a_launch(soc, layout, transposed):
    layer = convolution([4, 48, 9, 9], 40, 3, 1, 1, dtype="bfloat16", transposed=transposed)
    case = cases.build(layer | {"memory_format": layout})
    with running_in(soc) as trace:
        assert case.error_share(case.run()) <= 1
    assert "conv_backprop" in [launch.kernel for launch in trace.launches]


@pytest.mark.parametrize(
    ("where", "images", "window"),
    [("fast", 2, (7, 2, 3)), ("fast", 2, (11, 4, 2)), (A2, 8, (5, 2, 2)), (REGBASE, 8, (3, 2, 1))],
)
def test_a_stems_row_phases_become_channels(where, images, window):
    layer = product(convolution([images, 3, 224, 224], 64, *window), "input")
    case = cases.build(layer | {"memory_format": "channels_last", "dtype": "bfloat16"})
    plan = ascops.explain(case.function, *case.args, soc=None if where == "fast" else where)
    assert "row phases" in str(plan) or where == "fast"  # A CPU's prices depend on the CPU.
    with running_in(where):
        assert case.error_share(case.run()) <= 1


@pytest.mark.parametrize(("small", "large"), [(2.0**-130, 2.0**100), (2.0**-66, 2.0**-64)])
def test_subnormal_bfloat16_operands_and_products_count(mode, small, large):
    x, weight = torch.full([1, 64, 8, 8], small), torch.full([64, 64, 1, 1], large)
    with running_in(mode):
        y = ascops.convolution(x.bfloat16(), weight.bfloat16(), None, [1], [0], [1], False, [0], 1)
    assert y.double().eq(64 * small * large).all()


def test_a_filter_padded_with_zeros_keeps_a_nan_nearby(mode):
    x, weight = torch.randn(2, 3, 48, 224), torch.randn(16, 3, 7, 7)
    x[0, 1, 20, 100] = math.nan
    with running_in(mode):
        got = ascops.convolution(x, weight, None, [2], [3], [1], False, [0], 1).isnan()
    assert got[0, :, 9:12, 49:52].all()
    got[0, :, 9:12, slice(49, 52) if mode == "fast" else slice(16, 96)] = False
    assert not got.any()


@pytest.mark.parametrize("value", [math.inf, math.nan])
@pytest.mark.parametrize(
    ("shape", "weight_shape", "stride", "groups"),
    [
        ([2, 3, 48, 224], [64, 3, 7, 7], 2, 1),
        ([4, 128, 56, 56], [128, 4, 3, 3], 1, 32),
        ([2, 1, 1, 8000], [64, 1, 1, 10], 5, 1),
    ],
)
def test_on_a_cpu_a_padded_filter_spreads_nothing(shape, weight_shape, stride, groups, value):
    weight = (torch.rand(weight_shape) + 1).contiguous(memory_format=torch.channels_last)
    window = ([stride], [0], [1], False, [0], groups)
    x = torch.randn(shape).contiguous(memory_format=torch.channels_last)
    grad = torch.randn_like(torch.convolution(x, weight, None, *window))
    x[1, 0, 0, 21] = grad[1, 1, 0, 7] = value
    calls = [
        (ascops.convolution, (x, weight, None, *window)),
        (ascops.convolution_backward, (grad, x, weight, [weight_shape[0]], *window, ALL)),
    ]
    assert any("non-finite" in str(ascops.explain(function, *args)) for function, args in calls)
    for function, args in calls:
        wide = [each.double() if torch.is_tensor(each) else each for each in args]
        got, expected = function(*args), getattr(torch.ops.aten, function.__name__)(*wide)
        for i in (0, -1):  # Two images of the output, or the gradients of the input and the bias.
            torch.testing.assert_close(
                got[i], expected[i].float(), atol=0.01, rtol=0, equal_nan=True
            )


@pytest.mark.parametrize(
    ("shape", "weight_shape", "stride", "padding", "dilation", "groups"),
    [
        ([1, 2, 620, 5], [3, 2, 3, 2], [1, 1], [0, 1], [300, 1], 1),
        ([1, 2, 5, 620], [2, 1, 2, 3], [1, 7], [1, 300], [1, 300], 2),
        ([1, 70_000, 2, 2], [2, 70_000, 2, 1], [1, 1], [0, 0], [1, 1], 1),
        ([1, 2, 2, 3], [70_000, 2, 1, 2], [1, 1], [0, 0], [1, 1], 1),
        ([1, 70_000, 2, 2], [70_000, 1, 2, 1], [1, 1], [0, 0], [1, 1], 70_000),
        ([1, 3, 270, 260], [4, 3, 3, 3], [2, 1], [1, 1], [1, 1], 1),
        ([1, 2, 70_001], [2, 2, 3], [1], [1], [1], 1),
        ([1, 2, 700], [2, 2, 600], [70], [300], [1], 1),
        ([1, 2, 20, 20], [2, 1, 17, 17], [1, 1], [8, 8], [1, 1], 2),
        ([1, 40, 20, 20], [40, 1, 15, 15], [1, 1], [7, 7], [1, 1], 40),
    ],
)
def test_sizes_past_an_instruction_field(
    mode, shape, weight_shape, stride, padding, dilation, groups
):
    check(mode, shape, weight_shape, stride, padding, dilation, groups)


@pytest.mark.parametrize("groups", [1, 2])
def test_long_sums_stay_accurate(mode, groups):
    window = ([1, 1], [0, 0], [1, 1], groups)
    check(
        mode, [4, 2, 300, 300], [2, 2 // groups, 1, 1], *window, make=lambda s: torch.full(s, 0.1)
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("stored", "shape"),
    [
        ([1, 1, 1, 1], [1, 3, 256, 256]),
        ([1, 5, 1, 1], [32, 5, 56, 56]),
        ([2, 6, 1], [2, 6, 2]),
        ([1, 2, 70_000], [7, 2, 70_000]),
    ],
)
def test_a_sum_over_expanded_axes_counts_every_copy(mode, stored, shape, dtype):
    grad = torch.full(stored, 0.1, dtype=dtype).expand(shape)
    weight = grad.new_ones(shape[1], 1, *[1] * (len(shape) - 2))
    window = ([1], [0], [1], shape[1])
    with running_in(mode):
        gradients = backward(grad, grad, weight, *window, ALL)
    assert_convolution(gradients, (grad, grad, weight), *window)


def test_a_wide_depthwise_filter_has_a_plan(mode):
    check(mode, [1, 96, 2, 512], [96, 1, 13, 13], [1, 1], [6, 6], [1, 1], 96, [True, False, False])


@pytest.mark.parametrize("grad_channels", [0, 4])
def test_no_input_channels_give_what_pytorch_does(mode, grad_channels):
    operands = torch.ones(2, grad_channels, 5), torch.ones(2, 0, 6), torch.ones(4, 0, 2)
    arguments = (*operands, [4], [1], [0], [1], False, [0], 1, ALL)
    with running_in(mode):
        got = ascops.convolution_backward(*arguments)
    torch.testing.assert_close(got, torch.ops.aten.convolution_backward(*arguments))


def test_long_sums_over_channels_stay_accurate(mode):
    shapes, window = ([2, 2, 5, 5], [40_000, 2, 3, 3]), ([1, 1], [0, 0], [1, 1])
    check(mode, *shapes, *window, mask=[True, False, False], make=lambda s: torch.full(s, 0.1))


@pytest.mark.parametrize("groups", [1, 4])
def test_a_nan_stays_within_its_window(mode, groups):
    grad, weight = torch.randn(1, 4, 6, 40), torch.randn(4, 4 // groups, 3, 3)
    grad[0, 1, 2, 0] = grad[0, 2, 4, 39] = math.nan
    operands, window = (grad, torch.empty(1, 4, 12, 40), weight), ([2, 1], [1, 1], [1, 1], groups)
    with running_in(mode):
        assert_convolution(backward(*operands, *window, [True, False, False]), operands, *window)


def test_clamped_and_unclamped_strides_agree_with_pytorch():
    for size, kernel, dilation, top, bottom in itertools.product(
        range(1, 5), range(1, 4), range(1, 3), range(3), range(3)
    ):
        padded = size + top + bottom
        for stride in range(1, padded + 3) if padded > (kernel - 1) * dilation else []:
            window = ([stride, 1], [top, bottom, 0, 0], [dilation, 1])
            shapes = ([1, 2, size, 1], [2, 2, kernel, 1])
            operands = [torch.randn(s) for s in (grad_shape(*shapes, *window), *shapes)]
            out = [torch.full(shape, math.nan) for shape in shapes]
            unclamped = ascops.aclnn.aclnnConvolutionBackward(
                *operands, None, *window, False, [0], 1, [True, True, False], 0, *out, None
            )
            assert_convolution(unclamped, operands, *window, 1)
            assert_convolution(backward(*operands, *window, 1, ALL), operands, *window, 1)


@pytest.mark.parametrize("soc", [A2, REGBASE])
def test_a_huge_stride_costs_no_more_than_the_padded_input(soc):
    operands = [torch.randn(shape) for shape in ([1, 4, 1, 1], [1, 4, 5, 5], [4, 4, 3, 3])]
    runs = []
    for stride in (7, 2**31 - 1):
        options = (False, [0], 1, [True, False, False], 0, torch.empty(1, 4, 5, 5), None, None)
        with ascops.emulate(soc) as trace:
            through_c = ascops.aclnn.aclnnConvolutionBackward(
                *operands, None, [stride], [1], [1], *options
            )
            assert ascops.conv2d_input([1, 4, 5, 5], operands[2], operands[0], stride, 1).equal(
                through_c[0]
            )
        runs.append(trace.launches)
    assert runs[0] == runs[1]
    notes = ascops.explain(ascops.conv2d_input, [1, 4, 5, 5], operands[2], operands[0], 99, 1).notes
    assert "clamped to [7, 7]" in notes[0]


@pytest.mark.parametrize("soc", [A2, REGBASE])
@pytest.mark.parametrize(
    ("memory_format", "groups", "kernels"),
    [
        (torch.contiguous_format, 1, ["conv_repack", "conv_backprop_input", "conv_repack"]),
        (torch.channels_last, 1, ["conv_backprop_input"]),
    ],
)
def test_launches_and_workspace(soc, memory_format, groups, kernels):
    shapes = ([64, 256, 56, 56], [64, 256, 112, 112], [256, 256 // groups, 3, 3])
    operands = [
        torch.empty(s, dtype=torch.half, device="meta", memory_format=memory_format) for s in shapes
    ]
    window = (None, [2], [1], [1], False, [0], groups)
    for mask in ([True, False, False], ALL):
        plan = ascops.explain(ascops.convolution_backward, *operands, *window, mask, soc=soc)
        assert plan.workspace_bytes <= sum(operand.nbytes for operand in operands) + 2**24
        if mask != ALL:
            assert [launch.kernel for launch in plan.launches] == kernels


@pytest.mark.parametrize(("images", "filters"), [(0, 3), (2, 0)])
def test_empty_tensors_give_zeros(mode, images, filters):
    shapes = ([images, filters, 3, 3], [images, 2, 4, 4], [filters, 2, 2, 2])
    with running_in(mode):
        gradients = backward(*map(torch.ones, shapes), [1], [0], [1], 1, ALL)
    for gradient, shape in zip(gradients, (shapes[1], shapes[2], [filters]), strict=True):
        assert gradient.equal(torch.zeros(shape))


def test_a_convolution_without_terms_is_its_bias(mode):
    x, weight, bias = torch.ones(2, 3, 0), torch.ones(4, 3, 2), torch.arange(4.0)
    with running_in(mode):
        got = ascops.convolution(x, weight, bias, 1, 2, 1, False, 0, 1)
    assert got.equal(bias[:, None].expand(2, 4, 3))


@pytest.mark.parametrize("cube_math_type", range(4))
@pytest.mark.parametrize(("where", "bits"), [("fast", 23), (A2, 11), (REGBASE, 10)])
def test_a_chip_rounds_to_hf32_where_the_math_type_allows(where, bits, cube_math_type):
    x = torch.randn(1, 256, 4096)
    x[0, :2, 0] = torch.tensor([1 + 2.0 ** -(bits + 1), 1 + 3 * 2.0 ** -(bits + 1)])  # Ties.
    weight, window = torch.eye(256)[..., None], ([1], [0], [1], False, [0], 1)
    with running_in(where):
        y = ascops.aclnn.aclnnConvolution(x, weight, None, *window, 0 * x, cube_math_type)
        dx, _, _ = ascops.aclnn.aclnnConvolutionBackward(
            *(x, x, weight, None, *window, [True, False, False], cube_math_type, 0 * x, None, None)
        )
    mantissa, exponent = x.frexp()
    rounded = (mantissa * 2 ** (bits + 1)).round().ldexp(exponent - bits - 1)
    assert y.equal(rounded if cube_math_type in (1, 3) else x)
    assert dx.equal(y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bias": torch.ones(5)}, r"bias has shape \[5\]; it must be \[6\]"),
        ({"bias": torch.ones(6).double()}, "bias is float64"),
        (
            {"output_padding": 2},
            "outputPadding is .2, 2.; along axis 2 it must be below the stride",
        ),
        ({"output_padding": -1}, "outputPadding is .-1.; each value must be at least 0"),
        ({"padding": [0, 4]}, "along axis 3 its total must be below the 6 cells"),
        ({"stride": 2**55}, "more than 2.56 cells"),
        ({"groups": 3}, "groups is 3; it must divide the 4 input channels"),
        ({"weight": torch.ones(6, 3, 2, 2)}, "its axis 0 must be the 4 input channels"),
    ],
)
def test_a_wrong_transposed_convolution_is_refused(changes, message):
    out = torch.full((1, 6, 6, 6), 7.0)
    arguments = {"weight": torch.ones(4, 3, 2, 2), "bias": None, "stride": 2, "padding": 0}
    arguments |= {"dilation": 1, "transposed": True, "output_padding": 0, "groups": 2}
    with pytest.raises(ascops.AclnnError, match=message) as refusal:
        ascops.convolution(torch.ones(1, 4, 3, 3), **arguments | changes, out=out)
    assert refusal.value.status == 161002
    assert (out == 7).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stride": [0, 1]}, "stride is .0, 1.; each value must be at least 1"),
        ({"stride": [2, 2]}, r"gradOutput has shape .*; it must be \[1, 6, 2, 2\]"),
        ({"groups": 4}, "groups is 4; it must divide"),
        ({"groups": 2}, "its axis 1 must be 2"),
        ({"groups": 2**32 + 1}, "32-bit"),
        ({"padding": [-1, 0]}, "at least 0"),
        ({"dilation": [9, 1]}, "a window spans 10 cells"),
        ({"transposed": True}, "its axis 0 must be the 4 input channels"),
        ({"output_padding": [1, 0]}, "outputPadding"),
        ({"weight": torch.ones(6, 4, 2, 2).double()}, "weight is float64"),
    ],
)
def test_refusals_leave_the_output_untouched(changes, message):
    out = torch.full((1, 4, 4, 4), 7.0)
    arguments = {"weight": torch.ones(6, 4, 2, 2), "bias_sizes": None, "stride": 1, "padding": 0}
    arguments |= {"dilation": 1, "transposed": False, "output_padding": 0, "groups": 1}
    with pytest.raises(ascops.AclnnError, match=message) as refusal:
        ascops.convolution_backward(
            torch.ones(1, 6, 3, 3),
            out.clone(),
            **arguments | changes,
            output_mask=ALL,
            out=(out, None, None),
        )
    assert refusal.value.status == 161002
    assert (out == 7).all()
