"""`torch.ops.ascops`, and compiled and exported graphs."""

import io

import ascops
import ascops.torch
import pytest
import torch
import torch.nn.functional as F
from ascops.torch import stats
from ascops.torch._operators import OPERATORS

from examples import train

aten, ours = torch.ops.aten, torch.ops.ascops


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    ascops.torch.reset_stats()


def arguments_for(name, channels_last):
    axes = next((n for n in (1, 3) if f"{n}d" in name), 2)

    def tensor(*shape):
        x = torch.randn(shape)
        return (
            x.movedim(1, -1).contiguous().movedim(-1, 1) if channels_last else x
        ).requires_grad_()

    x, halved = tensor(2, 3, *[4] * axes), tensor(2, 3, *[2] * axes)
    if name == "mean":
        return x, [0, -1]
    if "pad" in name:
        return tensor(2, 3, *[7] * axes), x, [1, 2] * axes
    if "avg" in name:
        return halved, x, [2] * axes, [], [0] * axes, False, True, None
    if "max" in name:
        indices = getattr(aten, f"adaptive_max_pool{axes}d")(x, [2] * axes)[1].contiguous()
        window = [] if "adaptive" in name else [[2] * 3, [2] * 3, [0] * 3, [1] * 3, False]
        return halved, x, *window, indices
    window = ([1, 1], [0, 0], [1, 1], False, [0, 0], 1)
    return halved, x, tensor(3, 3, 3, 3), [3], *window, [True, True, not channels_last]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_each_operator_passes_opcheck_and_agrees_with_aten(operator, channels_last):
    arguments = arguments_for(operator.name, channels_last)
    custom = getattr(ours, operator.name).default
    assert set(torch.library.opcheck(custom, arguments).values()) == {"SUCCESS"}

    def results_and_slope(function):
        results = [
            x for x in torch.utils._pytree.tree_leaves(function(*arguments)) if x is not None
        ]
        return results, torch.autograd.grad(sum(x.sin().sum() for x in results), arguments[0])

    torch.testing.assert_close(
        results_and_slope(custom), results_and_slope(operator.overloads[0]), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize(
    ("dtype", "args", "kwargs"),
    [
        (torch.float32, (), {}),
        (torch.float32, ([], True), {}),
        (torch.float16, ([1], True), {"dtype": torch.float32}),
        (torch.complex64, ([0],), {}),
        (torch.float32, ([0],), {"dtype": torch.complex64}),
        (torch.int32, ([0],), {}),
    ],
)
def test_mean_passes_opcheck(dtype, args, kwargs):
    x = torch.randn(3, 5).to(dtype).requires_grad_(dtype != torch.int32)
    assert set(torch.library.opcheck(ours.mean.default, (x, *args), kwargs).values()) == {"SUCCESS"}


def test_a_tangent_is_never_dropped():
    with pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        torch.func.jvp(ours.mean, (torch.ones(3),), (torch.ones(3),))


class Head(torch.nn.Module):
    def __init__(self, mean):
        super().__init__()
        self.mean = mean

    def forward(self, x):
        return self.mean(x * 2).sin()


def targets(module):
    return [node.target for node in module.graph.nodes if node.op == "call_function"]


def test_a_custom_operator_compiles_whole_with_dynamic_shapes():
    model = Head(lambda x: ours.mean(x, [1]))
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for shape in ((3, 5), (4, 9)):
            x = torch.randn(shape, requires_grad=True)
            got, expected = compiled(x), (x * 2).mean(1).sin()
            torch.testing.assert_close(got, expected)
            torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, expected)))
    assert stats().ran == {"mean": 2}


def test_a_custom_operator_exports_and_loads():
    rows = {"x": {0: torch.export.Dim("rows")}}
    model = Head(lambda x: ours.mean(x, [1]))
    program = torch.export.export(model, (torch.randn(3, 5),), dynamic_shapes=rows)
    torch.export.save(program, file := io.BytesIO())
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    assert ours.mean.default in targets(loaded)
    x = torch.randn(7, 5)
    torch.testing.assert_close(loaded(x), (x * 2).mean(1).sin())


def cast_then_write(x):
    wide = x.float()
    x.add_(1)
    return wide.mean(1)


@pytest.mark.parametrize(
    ("function", "read_as"),
    [
        (lambda x: x.float().mean(1), 2),
        (lambda x: x.to(torch.float32).mean(), 2),
        (lambda x: (x > 0).float().mean(1), 1),
        (lambda x: x.bfloat16().mean(1, dtype=torch.float32), 2),  # Which must round twice.
        (lambda x: x.int().mean(1, dtype=torch.float32), 4),
        (cast_then_write, 4),
    ],
)
def test_rewriting_an_export_fuses_casts_where_that_is_the_same(function, read_as):
    model, x = Head(function), torch.randn(8, 64).half()
    module = ascops.torch.rewrite(torch.export.export(model, (x,)).module())
    (mean,) = module.graph.find_nodes(op="call_function", target=ours.mean.default)
    assert mean.args[0].meta["val"].itemsize == read_as
    torch.testing.assert_close(module(x), model(x))
    assert stats().ran == {"mean": 1}


def test_a_cast_and_a_mean_become_one_launch():
    compiled = torch.compile(
        lambda x: x.float().mean(1), backend=ascops.torch.backend("eager"), fullgraph=True
    )
    x = torch.randn(96, 64).half().requires_grad_()
    compiled(x)
    with ascops.emulate("Ascend910B1") as trace:
        result = compiled(x)
    assert [launch.bytes_read for launch in trace.launches] == [x.nbytes]
    torch.testing.assert_close(result, x.float().mean(1))
    assert torch.autograd.grad(result.sum(), x)[0].equal(torch.full_like(x, 1 / 64))


@pytest.mark.parametrize(
    ("compiler", "dynamic"),
    [("eager", False), ("eager", True), pytest.param("inductor", False, marks=pytest.mark.slow)],
)
def test_a_compiled_model_uses_all_five_families(compiler, dynamic):
    model, data = train.Net(8), train.batch(0, 3, 18)
    backend = ascops.torch.backend(compiler)
    compiled = torch.compile(model, backend=backend, fullgraph=True, dynamic=dynamic)
    got, expected = (
        torch.autograd.grad(train.loss_of(m, *data), model.parameters()) for m in (compiled, model)
    )
    torch.testing.assert_close(got, expected)
    assert train.families_run() == train.FAMILIES


def test_inductor_neither_lowers_nor_decomposes_our_operators():
    """Nothing is left here for Inductor to generate, so this needs no C++ compiler."""
    calls = [(op.overloads[0], arguments_for(op.name, False)) for op in OPERATORS]
    convolution, whole = calls[-1]
    calls.append((convolution, (*whole[:-1], [False, True, False])))
    half = torch.randn(4, 6).half()

    def function(x):
        return x.float().mean(1), [overload(*arguments) for overload, arguments in calls]

    options = {"cpp.vec_isa_ok": True, "layout_optimization": False}
    backend = ascops.torch.backend()
    with torch.no_grad():
        got = torch.compile(function, backend=backend, fullgraph=True, options=options)(half)
        torch.testing.assert_close(got, function(half))
    assert stats().ran == {op.name: 1 + (op.family in ("mean", "convolution")) for op in OPERATORS}


def test_a_graph_keeps_what_we_do_not_take_or_were_not_asked_to():
    weight = torch.randn(2, 2, 3, 3, requires_grad=True)

    def function(x):
        return F.avg_pool2d(F.conv_transpose2d(x, weight), 2).mean()

    backend, x = ascops.torch.backend("eager", ["convolution", "avg_pool"]), torch.randn(1, 2, 4, 4)
    compiled = torch.compile(function, backend=backend, fullgraph=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x), weight) for f in (compiled, function)))
    assert stats().ran == {"avg_pool2d_backward": 1}


def test_the_override_is_not_traced_during_a_graph_break():
    graphs = []

    def step(x):
        F.avg_pool2d(x, 2).mean().backward()

    x = torch.randn(1, 4, 4, requires_grad=True)
    with ascops.torch.enabled(always=True):
        torch.compile(step, backend=lambda graph, inputs: graphs.append(graph) or graph)(x)
    assert len(graphs) == 1
    assert stats().ran == {"mean": 1, "avg_pool2d_backward": 1}
    assert x.grad.equal(torch.full_like(x, 1 / 16))


def test_the_array_api_in_a_compiled_function_is_a_graph_break():
    compiled = torch.compile(lambda x: ascops.mean(x * 2, 1).sin(), backend="eager")
    for rows in (3, 3, 5):
        x = torch.randn(rows, 4, requires_grad=True)
        got, expected = compiled(x), (x * 2).mean(1).sin()
        torch.testing.assert_close(got, expected)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, expected)))


def test_an_unknown_compiler_is_refused():
    with pytest.raises(ValueError, match="'inductor' or 'eager'"):
        ascops.torch.backend("tvm")
