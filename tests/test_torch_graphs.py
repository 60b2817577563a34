"""`torch.ops.ascops`, and compiled and exported graphs."""

import io
import pickle
from functools import partial

import ascops
import ascops.torch
import pytest
import torch
import torch.nn.functional as F
from ascops._testing import cases
from ascops._testing.rows import arranged
from ascops.torch import stats
from ascops.torch._replacement import REPLACEMENTS
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing._internal.two_tensor import TwoTensor

from benchmarks.tensors import as_tensor, on_tensors
from examples import train

aten, ours = torch.ops.aten, torch.ops.ascops


@pytest.fixture(autouse=True)
def fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    ascops.torch.reset_stats()


def arguments_for(name, channels_last=False):
    """Those of the operator's first small case."""

    def converted(array):
        x = as_tensor(arranged(array, "channels_last" if channels_last else None))
        return x.requires_grad_() if x.is_floating_point() else x.long().contiguous()

    built = (cases.build(row) for row in cases.small() if row["dtype"] == "float32")
    case = next(case for case in built if case.function.__name__ == name)
    return on_tensors(case, converted).args


PAD = "(Tensor grad_output, Tensor self, SymInt[{}] padding) -> Tensor"
STORED_SCHEMAS = [
    "mean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
    *(f"replication_pad{n}d_backward{PAD.format(2 * n)}" for n in (1, 2, 3)),
    *(f"reflection_pad{n}d_backward{PAD.format(2 * n)}" for n in (1, 2, 3)),
    *(
        f"avg_pool{n}d_backward(Tensor grad_output, Tensor self, int[{n}] kernel_size, "
        f"int[{n}] stride, int[{n}] padding, bool ceil_mode, bool count_include_pad, "
        "int? divisor_override) -> Tensor"
        for n in (2, 3)
    ),
    "adaptive_max_pool2d_backward(Tensor grad_output, Tensor self, Tensor indices) -> Tensor",
    "adaptive_max_pool3d_backward(Tensor grad_output, Tensor self, Tensor indices) -> Tensor",
    *(
        schema
        for n in (2, 3)
        for schema in (
            f"adaptive_max_pool{n}d(Tensor self, int[{n}] output_size) -> (Tensor, Tensor)",
            f"max_pool{n}d_with_indices(Tensor self, int[{n}] kernel_size, int[{n}] stride=[], "
            f"int[{n}] padding=0, int[{n}] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
            f"max_pool{n}d_with_indices_backward(Tensor grad_output, Tensor self, "
            f"int[{n}] kernel_size, int[{n}] stride, int[{n}] padding, int[{n}] dilation, "
            "bool ceil_mode, Tensor indices) -> Tensor",
        )
    ),
    "convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
    "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups) -> Tensor",
    "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
    "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "
    "SymInt[] output_padding, SymInt groups, bool[3] output_mask) -> (Tensor, Tensor, Tensor)",
]


def test_saved_programs_find_the_names_and_schemas_that_they_hold():
    for schema in STORED_SCHEMAS:
        assert str(getattr(ours, schema.partition("(")[0]).default._schema) == f"ascops::{schema}"


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("name", REPLACEMENTS)
def test_each_operator_passes_opcheck_and_agrees_with_aten(name, channels_last):
    arguments = arguments_for(name, channels_last)
    custom = getattr(ours, name).default
    assert set(torch.library.opcheck(custom, arguments).values()) == {"SUCCESS"}

    def results_and_slope(function):
        results = [
            x for x in torch.utils._pytree.tree_leaves(function(*arguments)) if x is not None
        ]
        return results, torch.autograd.grad(sum(x.sin().sum() for x in results), arguments[0])

    torch.testing.assert_close(
        results_and_slope(custom),
        results_and_slope(REPLACEMENTS[name].overloads[0]),
        rtol=1e-4,
        atol=1e-4,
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


def leaves(results):
    return [x for x in torch.utils._pytree.tree_leaves(results) if x is not None]


def with_tangent(function, x):
    with forward_ad.dual_level():
        return [forward_ad.unpack_dual(y).tangent for y in function(forward_ad.make_dual(x, x * 2))]


def on_subclass(function, x):
    return [(y.a, y.b) for y in function(TwoTensor(x * 1, x * 2))]


WAYS = {
    "vmap": lambda f, x: torch.func.vmap(f)(torch.stack([x, x * 2])),
    "grad": lambda f, x: torch.func.grad(lambda y: sum(z.sin().sum() for z in f(y)))(x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x * 2,)),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "tangent": with_tangent,
    "subclass": on_subclass,
    "subclass in inference": torch.inference_mode()(on_subclass),
}


@pytest.mark.filterwarnings("ignore:.*(performance drop|deprecated)")
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", REPLACEMENTS)
def test_a_rewritten_graph_runs_aten_under_transforms_and_on_subclasses(name, way):
    x, *others = (x.detach() if torch.is_tensor(x) else x for x in arguments_for(name))
    tensors = {i: each for i, each in enumerate(others) if torch.is_tensor(each)}

    def function(first, tensors):
        rest = [tensors.get(i, each) for i, each in enumerate(others)]
        return leaves(REPLACEMENTS[name].overloads[0](first, *rest))

    module = ascops.torch.rewrite(make_fx(function, tracing_mode="fake")(x, tensors))
    assert getattr(ours, name).default in targets(module)
    torch.testing.assert_close(
        WAYS[way](lambda y: module(y, tensors), x), WAYS[way](lambda y: function(y, tensors), x)
    )
    assert stats().passed
    assert not stats().ran


def test_a_refused_call_runs_aten_and_keeps_the_traced_strides_and_its_derivative():
    x, weight = (
        torch.randn(1, 4, 4, 4, 2).double().movedim(-1, 1),
        torch.randn(2, 3, 1, 1, 1).double(),
    )
    tensors = [t.requires_grad_() for t in (torch.randn(1, 3, 8, 7, 7).double(), x, weight)]
    arguments = (*tensors, [3], [2], [0], [1], True, [1, 0, 0], 1, [True] * 3)
    torch.library.opcheck(ours.convolution_backward.default, arguments)
    got, expected = (f.convolution_backward(*arguments) for f in (ours, aten))
    torch.testing.assert_close(got, expected)
    slopes = (
        torch.autograd.grad(sum(y.sin().sum() for y in ys), tensors) for ys in (got, expected)
    )
    torch.testing.assert_close(*slopes)
    assert not stats().ran


def test_what_both_refuse_raises_pytorchs_error():
    with pytest.raises(IndexError, match="Dimension out of range"):
        ours.mean(torch.ones(3), [2])


@pytest.mark.parametrize("stray", [-1, "another window's", 10**12])
@pytest.mark.parametrize(
    "name", [n for n, each in REPLACEMENTS.items() if "indices" in each.operator.inputs]
)
def test_a_stray_index_contributes_nothing_in_a_graph(name, stray):
    grad, *others, indices = arguments_for(name)
    spoiled, kept = indices.clone(), torch.ones_like(grad)
    spoiled.view(-1)[0] = stray if isinstance(stray, int) else indices.view(-1)[-1]
    kept.view(-1)[0] = 0
    got = getattr(ours, name)(grad, *others, spoiled)
    expected = getattr(aten, name)(grad * kept, *others, indices)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sin().sum(), grad) for y in (got, expected)))


@pytest.mark.parametrize("compiler", ["eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_sizes_may_depend_on_data(compiler, layout):
    def function(x, keep):
        pooled = F.avg_pool2d(F.pad(x[keep], [1] * 4, "replicate"), 2)
        return pooled.mean([2, 3]).sin().sum()

    x = torch.randn(3, 2, 4, 4).contiguous(memory_format=layout).requires_grad_()
    compiled = torch.compile(function, backend=ascops.torch.backend(compiler), fullgraph=True)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        for count in (2, 1, 0):
            slopes = (
                torch.autograd.grad(f(x, torch.arange(3) < count), x) for f in (compiled, function)
            )
            torch.testing.assert_close(*slopes)
    assert {"mean", "avg_pool2d_backward"} <= set(stats().ran)


@pytest.mark.parametrize("name", [name for name in REPLACEMENTS if name != "mean"])
def test_a_fake_kernel_gives_the_real_strides_for_any_batch(name):
    arguments = [x.detach() if torch.is_tensor(x) else x for x in arguments_for(name, True)]

    def results(batch, convert):
        def batched(x):
            return x.as_strided([batch, *x.shape[1:]], x.stride()) if len(x) == 2 else x

        args = (batched(convert(x)) if torch.is_tensor(x) else x for x in arguments)
        return leaves(getattr(ours, name)(*args))

    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        unknown = mode.shape_env.create_unbacked_symint()
        torch._check(unknown >= 0)
        torch._check(unknown <= 2)
        fakes = results(unknown, partial(mode.from_tensor, static_shapes=True))
    for batch in (2, 1, 0):
        for fake, real in zip(fakes, results(batch, lambda x: x), strict=True):
            assert not real.numel() or fake.stride() == real.stride()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_fake_kernel_keeps_the_format_of_planes_of_unknown_size(layout):
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        sizes = [mode.shape_env.create_unbacked_symint() for _ in range(2)]
        for size in sizes:
            torch._check(size >= 0)
        x = torch.empty(2, 3, *sizes, memory_format=layout)
        result = ours.replication_pad2d_backward(x, x, [0] * 4)
    assert (str(result.stride(1)) == "1") == (layout == torch.channels_last)


def test_equal_backends_compare_equal_and_pickle():
    backend = ascops.torch.backend
    assert backend() == backend("inductor") == pickle.loads(pickle.dumps(backend()))
    assert len({backend(), backend(), backend("eager"), backend(operators="pad")}) == 3
    model, x = torch.nn.AdaptiveAvgPool2d(1), torch.arange(4.0).view(1, 1, 2, 2)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for _ in range(2):
            compiled = pickle.loads(pickle.dumps(torch.compile(model, backend=backend("eager"))))
            assert compiled(x).item() == 1.5
    assert stats().ran == {"mean": 2}


def test_inductor_is_set_up_as_torch_npu_does_it_and_its_pass_runs_too(monkeypatch):
    """torch_npu wraps this method, and its ascendc backend then takes the hook if it is free."""
    from torch._inductor import config

    seen, call = [], torch._TorchCompileInductorWrapper.__call__

    def registering(self, module, inputs):
        with config.patch(post_grad_custom_pre_pass=lambda graph: seen.extend(graph.nodes)):
            return call(self, module, inputs)

    monkeypatch.setattr(torch._TorchCompileInductorWrapper, "__call__", registering)
    options = {"cpp.vec_isa_ok": True}
    compiled = torch.compile(lambda x: x.mean(1), backend=ascops.torch.backend(), options=options)
    assert compiled(torch.ones(2, 3)).tolist() == [1, 1]
    assert ours.mean.default in [node.target for node in seen]
    assert stats().ran == {"mean": 1}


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
        (lambda x: x.float().mul(3).half().mean(1), 4),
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


def test_a_narrowing_dtype_stays_with_aten():
    model, x = Head(lambda x: x.mean(dtype=torch.float16)), torch.tensor([0, 5e4])
    assert ascops.torch.rewrite(torch.export.export(model, (x,)).module())(x) == model(x)
    assert torch.compile(model, backend=ascops.torch.backend("eager"))(x) == model(x)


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
    calls = [(each.overloads[0], arguments_for(name)) for name, each in REPLACEMENTS.items()]
    convolution, whole = aten.convolution_backward.default, arguments_for("convolution_backward")
    calls.append((convolution, (*whole[:-1], [False, True, False])))
    half = torch.randn(4, 6).half()

    def function(x):
        return x.float().mean(1), [overload(*arguments) for overload, arguments in calls]

    options = {"cpp.vec_isa_ok": True, "layout_optimization": False}
    backend = ascops.torch.backend()
    with torch.no_grad():
        got = torch.compile(function, backend=backend, fullgraph=True, options=options)(half)
        torch.testing.assert_close(got, function(half))
    assert stats().ran == {
        name: 1 + (name in ("mean", "convolution_backward")) for name in REPLACEMENTS
    }


def test_a_graph_keeps_what_we_do_not_take_or_were_not_asked_to():
    weight = torch.randn(2, 2, 3, 3, dtype=torch.float64, requires_grad=True)

    def function(x):
        return F.avg_pool2d(F.conv2d(x.double(), weight), 2).mean()

    backend, x = ascops.torch.backend("eager", ["convolution", "avg_pool"]), torch.randn(1, 2, 4, 4)
    compiled = torch.compile(function, backend=backend, fullgraph=True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x), weight) for f in (compiled, function)))
    assert stats().ran == {"avg_pool2d": 1, "avg_pool2d_backward": 1}


def test_the_override_is_not_traced_during_a_graph_break():
    graphs = []

    def step(x):
        F.avg_pool2d(x, 2).mean().backward()

    x = torch.randn(1, 4, 4, requires_grad=True)
    with ascops.torch.enabled(always=True):
        torch.compile(step, backend=lambda graph, inputs: graphs.append(graph) or graph)(x)
    assert len(graphs) == 1
    assert stats().ran == {"mean": 1, "avg_pool2d": 1, "avg_pool2d_backward": 1}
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
