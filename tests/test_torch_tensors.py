"""The array API on torch tensors: autograd, and the checks that a repeated call must not skip."""

import subprocess
import sys
from functools import partial
from itertools import product

import ascops
import ascops.torch
import pytest
import torch
from ascops._testing import cases
from ascops._testing.accuracy import as_tuple
from ascops.torch._replacement import REPLACEMENTS
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.tensors import as_tensor, on_tensors, with_aten
from tests.accuracy import A2, FLOATS, MODES, running_in

aten = torch.ops.aten


def like(*shape):
    return torch.empty(shape, dtype=torch.float64)


def chosen(x, size):
    values = torch.randn(x.shape, generator=torch.Generator().manual_seed(0))
    return getattr(aten, f"adaptive_max_pool{len(size)}d")(values, size)[1]


X2, X3 = like(1, 2, 4, 6), like(1, 3, 4, 5)
LINEAR = {
    "mean": ((2, 3, 4), lambda x: ascops.mean(x, [0, -1], True)),
    "mean of all": ((2, 3), ascops.mean),
    "mean of a scalar": ((), lambda x: ascops.mean(x, 0)),
    "complex mean": ((2, 3), lambda x: ascops.mean(x, 1, dtype=torch.complex128)),
    "reduce_mean": ((2, 3), lambda x: ascops.reduce_mean(x, [1])),
    "reduce_mean of all": ((2, 3), ascops.reduce_mean),
    "reduce_mean of none": ((2, 3), lambda x: ascops.reduce_mean(x, [])),
    "global pool": ((1, 2, 3, 2), ascops.global_average_pool),
    "global pool 1d": ((1, 2, 3), ascops.global_average_pool),
    "replication": ((2, 6), lambda g: ascops.replication_pad1d_backward(g, like(2, 4), [3, -1])),
    "reflection": ((1, 2, 6, 8), lambda g: ascops.reflection_pad2d_backward(g, X2, 1)),
    "pad 3d": ((1, 5, 6, 7), lambda g: ascops.replication_pad3d_backward(g, X3, 1)),
    "pool": ((1, 2, 3, 4), lambda g: ascops.avg_pool2d_backward(g, X2, 3, 2, 1, True)),
    "pool, real cells": (
        (1, 2, 3, 4),
        lambda g: ascops.avg_pool2d_backward(g, X2, 3, 2, 1, True, False),
    ),
    "pool, clamped": ((1, 2, 1, 1), lambda g: ascops.avg_pool2d_backward(g, X2, 3, 99)),
    "pool 3d": ((1, 1, 2, 2), lambda g: ascops.avg_pool3d_backward(g, X3, 2, divisor_override=-3)),
    "graph pool": (
        (1, 2, 3, 2),
        lambda g: ascops.avg_pool_grad([1, 4, 5, 2], g, [1, 3, 2, 1], [1, 2, 2, 1], "SAME"),
    ),
    "graph pool, valid": ((1, 2, 2), lambda g: ascops.avg_pool_grad([4, 5, 2], g, 3, 2, "VALID")),
    "graph pool v2": (
        (1, 2, 2, 3),
        lambda g: ascops.avg_pool_v2_grad(X2.shape, g, 3, 2, pads=[1, 0, 0, 1], exclusive=False),
    ),
    "global graph pool": (
        (1, 2, 1, 1),
        lambda g: ascops.avg_pool_v2_grad(X2.shape, g, 1, 1, global_pooling=True),
    ),
    "max pool": (
        (1, 2, 2, 3),
        lambda g: ascops.adaptive_max_pool2d_backward(g, X2, chosen(X2, [2, 3])),
    ),
    "forward max pool": (X2.shape, lambda x: ascops.max_pool2d_with_indices(x, 3, 2, 1)[0]),
    "forward adaptive max pool": (X3.shape, lambda x: ascops.adaptive_max_pool3d(x, 2)[0]),
    "overlapping max pool": (
        (1, 2, 3, 3),
        lambda g: ascops.adaptive_max_pool3d_backward(g, X3, chosen(X3, [2, 3, 3])),
    ),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_call_keeps_its_graph(name):
    shape, function = LINEAR[name]
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    assert gradcheck(function, x)
    assert gradgradcheck(function, x, fast_mode=True)
    with ascops.emulate(A2) as trace:  # Which routes in its own way.
        assert gradcheck(function, x, fast_mode=True)
    assert trace.launches


@pytest.mark.parametrize("where", MODES)
@pytest.mark.parametrize("mask", [[True] * 3, [True, False, False], [False, True, True]])
@pytest.mark.parametrize("stride", [[2, 1], [9, 1]])
def test_a_convolution_gradient_keeps_its_graph(where, mask, stride):
    torch.manual_seed(0)
    x, weight = torch.randn(2, 4, 5, 4), torch.randn(6, 2, 3, 2)
    grad = torch.randn_like(torch.conv2d(x, weight, None, stride, [1, 0], 1, 2))
    tensors = [t.requires_grad_() for t in (grad, x, weight)]

    def slopes(function):
        results = function(*tensors, [6], stride, [1, 0], [1, 1], False, [0, 0], 2, mask)
        total = sum(y.square().mean() for y, wanted in zip(results, mask, strict=True) if wanted)
        return torch.autograd.grad(total, tensors, materialize_grads=True)

    with running_in(where):
        got = slopes(ascops.convolution_backward)
    torch.testing.assert_close(got, slopes(aten.convolution_backward), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("padding", [[1, 0], [0, 1, 2, 0]])
def test_a_convolution_has_two_derivatives(transposed, padding):
    torch.manual_seed(0)
    shapes = ((2, 4, 5, 4), (4, 2, 3, 2), (4,))
    tensors = [torch.randn(shape, requires_grad=True) for shape in shapes]
    window = ([2, 1], [0, 0], [1, 2], transposed, [int(transposed), 0], 2)
    sides = [*padding[2:], *padding[:2]] if len(padding) == 4 else [0, 0, 1, 1]

    def theirs(x, *others):
        y = aten.convolution(
            x if transposed else torch.nn.functional.pad(x, sides), *others, *window
        )
        return torch.nn.functional.pad(y, [-amount * transposed for amount in sides])

    def slopes(y):
        first = torch.autograd.grad(y.square().mean(), tensors, create_graph=True)
        return y, first, torch.autograd.grad(sum(each.square().sum() for each in first), tensors)

    got = slopes(ascops.convolution(*tensors, window[0], padding, *window[2:]))
    torch.testing.assert_close(got, slopes(theirs(*tensors)), rtol=1e-4, atol=1e-5)


def test_conv2d_input_keeps_its_graph():
    torch.manual_seed(0)
    tensors = [torch.randn(shape, requires_grad=True) for shape in ((4, 3, 3, 3), (2, 4, 3, 3))]
    got, expected = (
        torch.autograd.grad(function((2, 3, 6, 6), *tensors, 2, 1).square().mean(), tensors)
        for function in (ascops.conv2d_input, torch.nn.grad.conv2d_input)
    )
    torch.testing.assert_close(got, expected)


def test_a_converting_mean_gives_a_gradient_of_the_inputs_dtype():
    x = torch.nn.Parameter(torch.ones(2, 4, dtype=torch.float16))
    ascops.mean(x, 1, dtype=torch.float32).sum().backward()
    assert x.grad.equal(torch.full_like(x, 0.25))
    assert torch.func.grad(ascops.mean)(torch.ones(4)).tolist() == [0.25] * 4


def test_a_graph_is_made_exactly_where_one_is_needed():
    x = torch.ones(2, 4, requires_grad=True)
    for _ in range(2):
        with torch.no_grad():
            assert not ascops.mean(x).requires_grad
        assert ascops.mean(x).requires_grad
        assert not ascops.replication_pad1d_backward(torch.ones(2, 6), x, 1).requires_grad


def test_a_graph_that_cannot_be_kept_is_an_error():
    x, out = torch.ones(2, 4), torch.zeros(2)
    ascops.mean(x, 1)
    for source, target in ((x.clone().requires_grad_(), out), (x, out.clone().requires_grad_())):
        with pytest.raises(ascops.AclnnError, match="out= cannot keep its graph"):
            ascops.mean(source, 1, out=target)
    assert not out.any()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="jvp"):
        ascops.mean(forward_ad.make_dual(x, x), 1)


class Module(torch.nn.Module):
    def forward(self, x):
        return ascops.mean(x, 0)


def under_fake_mode(x):
    with FakeTensorMode(allow_non_fake_inputs=True):
        return ascops.mean(x)


@pytest.mark.filterwarnings("ignore:.*(deprecated|Tracer|data pointer)")
@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        (lambda x: make_fx(Module())(x), "make_fx"),
        (lambda x: make_fx(Module(), pre_dispatch=True)(x), "make_fx"),
        (lambda x: torch.jit.trace(Module(), x), "jit.trace"),
        (lambda x: torch.export.export(Module(), (x,), strict=False), "export"),
        (lambda x: torch.func.vmap(Module())(x), "vmap"),
        (lambda x: torch.func.jvp(Module(), (x,), (x,)), "jvp"),
        (lambda x: torch.func.functionalize(Module())(x), "(?i)functionalize"),
        (under_fake_mode, "fake tensor"),
    ],
)
def test_a_transform_or_tracer_that_cannot_follow_is_named(trace, cause):
    x = torch.ones(2, 4)
    Module()(x)
    with pytest.raises(RuntimeError, match=cause):
        trace(x)


def test_transforms_that_can_follow_are_right():
    x, constant = torch.randn(3, 4), torch.randn(5, 4)

    def function(mean, y):
        return (mean(y.sin(), 0) * mean(constant, 0) * mean(y.detach(), 0)).sum()

    def scaled(mean, row):
        return row * mean(constant, 0)

    func = torch.func
    for transform, of in [(func.grad, function), (func.jacrev, function), (func.vmap, scaled)]:
        got, expected = (transform(partial(of, mean))(x) for mean in (ascops.mean, torch.mean))
        torch.testing.assert_close(got, expected)
    with torch.device("meta"), FlopCounterMode(display=False):
        got = ascops.mean(x, 1)
    torch.testing.assert_close(got, x.mean(1))


def test_the_array_api_needs_no_private_name_of_torch():
    script = """
import sys, ascops, torch
del torch._C._select_conv_backend, torch._C._dynamo
x = torch.ones(1, 2, 3, 3, 3, requires_grad=True)
weight = torch.ones(2, 2, 1, 1, 1)
dx, _, _ = ascops.convolution_backward(x, x, weight, None, 1, 0, 1, False, 0, 1, [1, 0, 0])
ascops.mean(dx).backward()
print(round(x.grad.sum().item(), 3), "ascops.torch" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "2.0 False\n", done.stderr


def misaligned(x):
    """As a tensor that is mapped from a safetensors file may lie."""
    memory = torch.frombuffer(bytearray(x.nbytes + 1), dtype=x.dtype, offset=1, count=x.numel())
    return memory.as_strided(x.shape, x.stride()).copy_(x)


@pytest.mark.parametrize("where", MODES)
def test_misaligned_tensors_give_the_same_results(where):
    ascops.torch.reset_stats()
    for row in cases.small():
        if row["dtype"] != "float32":
            continue
        case = cases.build(row)
        moved = on_tensors(case, lambda array: misaligned(as_tensor(array)))
        with running_in(where):
            expected = as_tuple(on_tensors(case).run())
            outs = tuple(
                misaligned(torch.full_like(x, -1 if x.dtype == torch.int64 else torch.nan))
                for x in expected
            )
            results = [moved.run(), moved.run(out=outs if len(outs) > 1 else outs[0]), outs]
            if (
                case.function.__name__ in REPLACEMENTS
                and row["attrs"].get("index_dtype") != "int32"
            ):
                with ascops.torch.enabled(always=True):
                    results.append(with_aten(moved).run())
        for got in results:
            torch.testing.assert_close(as_tuple(got), expected, rtol=0, atol=0)
    assert not ascops.torch.stats().passed


def test_an_empty_out_is_resized():
    x = torch.randn(2, 5, 6, 3).movedim(-1, 1)
    for out in (torch.empty(0), torch.empty(3, 0), torch.empty(0, dtype=torch.float64)):
        assert ascops.mean(x, 1, out=out) is out
        torch.testing.assert_close(out, x.mean(1).to(out.dtype), rtol=1e-5, atol=1e-6)
    out = torch.empty(0)
    ascops.replication_pad2d_backward(x, x, 0, out=out)
    assert out.equal(x)
    assert out.stride() == x.stride()
    for arguments, out in (((7,), torch.empty(0)), ((1,), torch.empty(0, dtype=torch.int32))):
        with pytest.raises(ascops.AclnnError):
            ascops.mean(x, *arguments, out=out)
        assert out.shape == (0,)


def test_an_inference_tensor_is_written_only_in_inference_mode():
    with torch.inference_mode():
        out = torch.zeros(2)
        ascops.mean(torch.ones(2, 3), 1, out=out)
    with pytest.raises(ascops.AclnnError, match="out is an inference tensor"):
        ascops.mean(torch.zeros(2, 3), 1, out=out)
    assert out.tolist() == [1, 1]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_convolution_gradients_have_pytorchs_strides(axes, dtype):
    def tensor(last, *shape):
        x = torch.ones(shape, dtype=dtype)
        return x.movedim(1, -1).contiguous().movedim(-1, 1) if last else x

    for batch, kernel, groups, *last in product([1, 2], [1, 3], [1, 2, 4], *[[False, True]] * 3):
        tensors = (
            tensor(last[0], batch, 8, *[6 - kernel] * axes),
            tensor(last[1], batch, 4, *[5] * axes),
            tensor(last[2], 8, 4 // groups, *[kernel] * axes),
        )
        arguments = (*tensors, [8], [1], [0], [1], False, [0], groups, [True] * 3)
        got, expected = (f.convolution_backward(*arguments) for f in (ascops, aten))
        outputs = (f.convolution(*tensors[1:], None, *arguments[4:-1]) for f in (ascops, aten))
        for ours, theirs in (*zip(got, expected, strict=True), outputs):
            assert ours.squeeze().stride() == theirs.squeeze().stride(), (
                batch,
                kernel,
                groups,
                last,
            )


def test_a_repeated_call_sees_what_is_different():
    x = torch.randn(4, 4, dtype=torch.complex64)
    ascops.mean(x, 1)
    others = [
        x,
        x[:2],
        x[:, :3],
        x.T,
        x.conj(),
        x._neg_view(),
        x.view(2, 8),
        x.view(torch.float64),
        x.real,
    ]
    for other in [*others, *others, torch.cat([x, x + 1])[4:]]:
        torch.testing.assert_close(ascops.mean(other, 1), other.mean(1))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_repeated_call_still_refuses():
    x = torch.ones(4, 4)
    for _ in range(2):
        ascops.mean(x, 1)
    shrunk = x.clone()
    shrunk.untyped_storage().resize_(8)
    for bad, message in [
        (shrunk, "reaches past its storage"),
        (x.to_sparse(), "must be dense"),
        (x.to_sparse_csr(), "must be dense"),
        *([(x.to_mkldnn(), "must be dense")] if torch.backends.mkldnn.is_available() else []),
        (torch.nested.as_nested_tensor(list(x)), "must be dense"),
        (x.to("meta"), "move them to cpu or npu"),
    ]:
        with pytest.raises(ascops.AclnnError, match=message):
            ascops.mean(bad, 1)
        ascops.replication_pad1d_backward(x, x, 0)
        if bad is not shrunk:  # Only the shape of `input` is read.
            with pytest.raises(ascops.AclnnError, match=r"must be dense|move them"):
                ascops.replication_pad1d_backward(x, bad, 0)
    with pytest.raises(TypeError, match="expected a plain torch tensor"):
        ascops.replication_pad1d_backward(x, x.numpy(), 0)


def test_a_repeated_call_with_out_still_checks_it():
    x = torch.arange(16.0).reshape(4, 4)
    for out in [torch.empty(4), torch.empty(4), torch.empty(8)[::2], torch.empty(8)[::2]]:
        version = out._version
        assert ascops.mean(x, 1, out=out) is out
        assert out.equal(x.mean(1))
        assert out._version > version
    shrunk = torch.empty(4)
    shrunk.untyped_storage().resize_(8)
    for bad, message in [
        (shrunk, "reaches past its storage"),
        (torch.empty(4, requires_grad=True), "requires grad"),
        (torch.empty(0, requires_grad=True), "requires grad"),
        (torch.empty(5), "has shape"),
        (x[0], "overlaps"),
    ]:
        with pytest.raises(ascops.AclnnError, match=message):
            ascops.mean(x, 1, out=bad)
