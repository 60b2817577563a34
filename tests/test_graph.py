"""The graph operators and their pass, in a stand-in for the graph engine (tests/graph/)."""

import inspect
import os
import subprocess
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from ascops._runtime.spec import ACL_DTYPES
from ascops._testing import cases, conv, max_pool, pad, reduce
from ascops._testing.accuracy import error_share, widened

from benchmarks.estimate import BUILD
from tests.accuracy import A2, MODES, REGBASE
from tests.test_shared_cases import FOLDER, read

PACKAGE = BUILD.absolute() / "lib/test_opp"
DTYPES = {code: name for name, code in ACL_DTYPES.items()}
FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "HWCN": 16, "NDHWC": 27, "FRACTAL_NZ": 29}
# The built-in type's shape argument, and its place among that type's inputs.
SHAPE_ARGUMENTS = {
    "AvgPoolGrad": ("orig_input_shape", 0),
    "AvgPoolV2Grad": ("orig_input_shape", 0),
    "PadV3Grad": ("paddings", 1),
    "ReduceMean": ("axes", 1),
    "Conv2DBackpropInput": ("input_size", 0),
}

pytestmark = pytest.mark.skipif(not PACKAGE.exists(), reason="needs `make test`")


class Node(NamedTuple):
    type: str
    dtype: str = "float32"  # Of its output.
    shape: tuple = ()
    inputs: tuple = ()
    controls: tuple = ()
    attrs: dict | None = None
    format: str = "ND"
    origin: str | None = None
    origin_shape: tuple | None = None  # Of its array.


def data(array, shape=None, **fields):
    shape = array.shape if shape is None else shape
    return Node("Data", array.dtype.name, tuple(shape), attrs={"fed": array}, **fields)


def const(values, dtype="int32", **fields):
    array = np.array(values, dtype)
    return Node("Const", dtype, array.shape, attrs={"value": array}, **fields)


@pytest.fixture
def engine(tmp_path):
    """Compiles a graph whose output is its node "y", and runs it if there is a mode."""

    def listed(values):
        return [len(values), *values]

    def described(node, shape):
        formats = (FORMATS[node.format], FORMATS[node.origin or node.format])
        return [ACL_DTYPES[node.dtype], *formats, *listed(shape)]

    def words(name, node):
        yield from (name, node.type, *listed(node.inputs), len(node.attrs or {}))
        for key, value in (node.attrs or {}).items():
            yield from (key, type(value).__name__)
            if isinstance(value, np.ndarray):
                (tmp_path / name).write_bytes(value.tobytes())
                yield from (
                    *described(node, value.shape),
                    *listed(node.origin_shape or value.shape),
                    name,
                )
            else:
                yield from listed(value) if isinstance(value, list) else [value * 1]
        yield from (*described(node, node.shape), *listed(node.controls))

    def run(nodes, mode=None, soc=A2, operators=""):
        nodes = nodes | {"sink": Node("NetOutput", inputs=("y",))}
        done = subprocess.run(
            [BUILD.absolute() / "graph_driver", soc, *filter(None, [mode])],
            input=" ".join(str(word) for item in nodes.items() for word in words(*item)),
            env=os.environ
            | {"ASCEND_CUSTOM_OPP_PATH": str(PACKAGE), "ASCOPS_REPORT": "1"}
            | {"ASCOPS_OPERATORS": operators},
            **{"cwd": tmp_path, "capture_output": True, "text": True},
        )
        assert done.returncode in (0, 1, 2), done.stderr
        after = {}
        for line in done.stdout.splitlines():
            name, kind, dtype, *lists = line.split(";")
            shape, inputs, controls = (tuple(each.split()) for each in lists)
            after[name] = Node(kind, DTYPES[int(dtype)], tuple(map(int, shape)), inputs, controls)
        result = after.pop("result", None)
        array = result and np.fromfile(tmp_path / "result", result.dtype).reshape(result.shape)
        failed = [None, "build", "run"][done.returncode]
        return SimpleNamespace(failed=failed, nodes=after, result=array, said=done.stderr)

    return run


class Call(NamedTuple):
    """One of our nodes: its built-in type, its arrays, its attributes and its reference."""

    builtin: str
    arrays: list
    attrs: dict
    reference: object

    def but(self, **attrs):
        return self._replace(attrs={k: v for k, v in (self.attrs | attrs).items() if v is not None})

    def output_shape(self):
        return self.reference(*(widened(x) for x in self.arrays)).shape

    def ours(self, declare=lambda shape: shape):
        inputs = {f"x{i}": data(x, declare(x.shape)) for i, x in enumerate(self.arrays)}
        return inputs | {"y": Node("Ascops" + self.builtin, inputs=(*inputs,), attrs=self.attrs)}

    def canns(self):
        nodes, attrs = self.ours(), dict(self.attrs)
        inputs = list(nodes.pop("y").inputs)
        if "filter_format" in attrs:
            nodes["x0"] = nodes["x0"]._replace(format=attrs.pop("filter_format"))
        if self.builtin in SHAPE_ARGUMENTS:
            name, place = SHAPE_ARGUMENTS[self.builtin]
            nodes["constant"] = const(attrs.pop(name), "int64" if place else "int32")
            inputs.insert(place, "constant")
        output = (self.arrays[0].dtype.name, self.output_shape())
        return nodes | {"y": Node(self.builtin, *output, tuple(inputs), attrs=attrs)}

    def check(self, got):
        assert not got.failed, got.said
        assert error_share(got.result, self.reference, self.arrays) <= 1


def normal(shape, dtype="float32"):
    return np.random.default_rng(len(shape)).standard_normal(shape).astype(dtype)


def from_row(row):
    """The Python functions of these rows have the graph operators' attributes."""
    case = cases.build(row)
    given = inspect.signature(case.function).bind(*case.args).arguments
    attrs = {k: v for k, v in given.items() if not isinstance(v, np.ndarray) and v is not None}
    attrs = {k: list(v) if isinstance(v, tuple) else v for k, v in attrs.items()}
    return Call(row["entry"], case.arrays, attrs, lambda *x: case.reference(*case.holding(x).args))


def avg_pool(entry, shape, grad, **attrs):
    attrs = {"kernel_size": [3, 3], "stride": [2, 2]} | attrs
    shapes = {"input": shape, "grad_output": grad}
    return from_row({"entry": entry, "dtype": "float16", "shapes": shapes, "attrs": attrs})


def mean(x, axes, **attrs):
    options = (attrs.get("keep_dims", False), attrs.get("noop_with_empty_axes", True))
    return Call(
        "ReduceMean", [x], {"axes": axes} | attrs, lambda x: reduce.reference(x, axes, *options)
    )


def pad_grad(shape, pairs, dtype="float32", **attrs):
    def reference(grad):
        padding = [side for pair in pairs[::-1] for side in pair]
        return pad.reference(attrs.get("mode") != "edge", grad, np.empty(shape), padding)

    order = np.array(pairs) if attrs.get("paddings_contiguous", True) else np.array(pairs).T
    grad = normal([size + sum(pair) for size, pair in zip(shape, pairs, strict=True)], dtype)
    return Call("PadV3Grad", [grad], {"paddings": order.ravel().tolist()} | attrs, reference)


def max_pool_grad(dtype, indices):
    case = cases.build(max_pool.max_pool((2, 3, 6, 9, 12), (2, 4, 5), dtype, indices))
    grad, x, argmax = case.arrays
    return Call(
        "AdaptiveMaxPool3DGrad",
        [x, grad, argmax],
        {},
        lambda x, grad, argmax: max_pool.scatter(3, grad, x.shape, argmax),
    )


def conv_grad(layout, filters, dtype, **attrs):
    def order(values, to):
        return [values["NCHW".index(axis)] for axis in to]

    def nchw(array, held):
        return array.transpose([held.index(axis) for axis in "NCHW"])

    groups, shape, pads = attrs.get("groups", 1), (2, 6, 9, 12), [1, 0, 2, 1]
    gaps = nchw(np.empty(attrs.get("dilations", [1] * 4)), layout).shape[2:]

    def reference(weight, grad):
        window = (None, [2, 1], pads, gaps, False, 0, groups, (True, False, False))
        dx = conv.gradients(nchw(grad, layout), np.zeros(shape), nchw(weight, filters), *window)[0]
        return dx.transpose(order(range(4), layout))

    grad = normal(order((2, 4, 4, 15 - gaps[1]), layout), dtype)
    attrs |= {"input_size": order(shape, layout), "strides": order([1, 1, 2, 1], layout)}
    arrays = [normal(order((4, 6 // groups, 3, 2), filters), dtype), grad]
    return Call(
        "Conv2DBackpropInput", arrays, attrs | {"pads": pads, "filter_format": filters}, reference
    )


V2_DEFAULTS = "padding_mode pads data_format global_pooling ceil_mode exclusive divisor_override"
CALLS = {
    "pool": avg_pool(
        "AvgPoolGrad", [2, 9, 12, 5], [2, 5, 6, 5], layout="NHWC", padding_mode="SAME"
    ).but(data_format=None, ksize=[1, 3, 3, 1]),
    "pool_v2": avg_pool(
        "AvgPoolV2Grad", [2, 5, 9, 12], [2, 5, 4, 5], layout="NCHW", padding_mode="CALCULATED"
    ).but(**dict.fromkeys(V2_DEFAULTS.split())),
    "pool_v2_padded": avg_pool(
        "AvgPoolV2Grad",
        [2, 9, 12, 5],
        [2, 5, 7, 5],
        layout="NHWC",
        padding_mode="CALCULATED",
        padding=[1, 0, 1, 1],
        ceil_mode=True,
        count_include_pad=True,
    ),
    "reflect": pad_grad((2, 3, 5, 7), [(0, 0), (0, 0), (1, 2), (3, 0)]),
    "edge_nhwc": pad_grad(
        (2, 5, 7, 3),
        [(0, 0), (2, 1), (-1, 9), (0, 0)],
        "bfloat16",
        mode="edge",
        paddings_contiguous=False,
    ),
    "every_axis": pad_grad((3, 4), [(1, 2), (3, 1)], "float16"),
    "mean": mean(normal((4, 5, 6)), [0, -1]),
    "mean_kept": mean(normal((4, 5, 6), "bfloat16"), [1], keep_dims=True),
    "mean_of_none": mean(normal((4, 5)), []),
    "mean_of_all": mean(normal((2, 100_003)), [], noop_with_empty_axes=False),  # Has a workspace.
    "max_pool": max_pool_grad("float16", "int32"),
    "max_pool_int64": max_pool_grad("float32", "int64"),
    "conv": conv_grad("NHWC", "HWCN", "float16"),
    "conv_nchw": conv_grad(
        "NCHW", "NCHW", "float32", data_format="NCHW", groups=2, dilations=[1, 1, 1, 2]
    ),
}
ROWS = [
    row | {"entry": entry}
    for entry in ("AvgPoolGrad", "AvgPoolV2Grad", "ReduceMean")
    for row in read(FOLDER / f"vendor/{entry}.jsonl")
]


def skeleton(nodes):
    return {name: node[:5] for name, node in nodes.items() if name != "sink"}


@pytest.mark.parametrize("chip", MODES)
@pytest.mark.parametrize("name", CALLS)
def test_values(engine, name, chip):
    got = engine(CALLS[name].ours(), chip)
    CALLS[name].check(got)
    assert got.nodes["y"][1:3] == (CALLS[name].arrays[0].dtype.name, got.result.shape)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["id"])
def test_shared_row(engine, row):
    """Strict mode has these rows in test_shared_cases.py, on the same plans."""
    call = from_row(row)
    call.check(engine(call.ours(), "fast"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pool", [(2, 9, 12, 5)] * 3),
        ("pool_v2", [(2, 5, 9, 12)] * 3),
        ("reflect", [(-1, 3, 5, 7), (2, 3, 5, -1), (-1,) * 4]),
        ("edge_nhwc", [(-1, 5, 7, 3), (2, 5, 7, -1), (-1,) * 4]),
        ("mean", [(5,), (5,), (-2,)]),
        ("mean_kept", [(-1, 1, 6), (4, 1, -1), (-2,)]),
        ("mean_of_none", [(-1, 5), (4, -1), (-2,)]),
        ("mean_of_all", [()] * 3),
        ("max_pool", [(-1, 3, 6, 9, 12), (2, 3, 6, 9, -1), (-1,) * 5]),
        ("conv", [(2, 9, 12, 6)] * 3),
        ("conv_nchw", [(2, 6, 9, 12)] * 3),
    ],
)
def test_unknown_sizes_and_rank(engine, name, expected):
    forms = (lambda s: (-1, *s[1:]), lambda s: (*s[:-1], -1), lambda s: (-2,))
    for declare, shape in zip(forms, expected, strict=True):
        got = engine(CALLS[name].ours(declare), "fast")
        CALLS[name].check(got)
        assert got.nodes["y"].shape == shape


@pytest.mark.parametrize("unknown", ["x0", "x1", "x2"])
def test_one_input_of_a_max_pool_may_be_unknown_alone(engine, unknown):
    nodes = CALLS["max_pool"].ours()
    nodes[unknown] = nodes[unknown]._replace(shape=(-2,))
    CALLS["max_pool"].check(engine(nodes, "fast"))


@pytest.mark.parametrize("declare", [lambda shape: shape, lambda shape: (-2,)])
@pytest.mark.parametrize(
    ("name", "attrs", "cause"),
    [
        ("pool", {"padding": "FULL"}, "padding is 'FULL'"),
        ("pool", {"ksize": None}, "ksize"),
        ("pool", {"ksize": 3}, "attribute ksize, of type ListInt"),
        ("pool", {"strides": [0, 1]}, "strides is [0, 1]"),
        ("pool", {"strides": [1 << 60, 1]}, "strides holds"),
        ("pool", {"orig_input_shape": [-1, 9, 12, 5]}, "must not be negative"),
        ("pool_v2", {"pads": [2, 0, 0, 0]}, "at most half"),
        ("reflect", {"mode": "symmetric"}, "mode is 'symmetric'"),
        ("reflect", {"paddings": [1, 2, 3]}, "two values for each axis"),
        ("mean", {"axes": [1, 1]}, "only once"),
        ("mean", {"axes": [40]}, "holds 40"),
        ("mean", {"dtype": ACL_DTYPES["float64"]}, "y is float64"),
        ("conv", {"data_format": "CHWN"}, "data_format is 'CHWN'"),
        ("conv", {"filter_format": "OIHW"}, "filter_format is 'OIHW'"),
        ("conv", {"strides": [2, 2, 1, 1]}, "batch and channel values must be 1"),
        ("conv", {"pads": [-1, -1, -1, -1]}, "at least 0"),
        ("conv", {"groups": 0}, "groups is 0"),
    ],
)
def test_wrong_attributes_fail_the_build(engine, name, attrs, cause, declare):
    got = engine(CALLS[name].but(**attrs).ours(declare), "fast")
    assert got.failed == "build"
    assert f"node 'y' (Ascops{CALLS[name].builtin})" in got.said
    assert cause in got.said


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (CALLS["pool"].but(padding="VALID"), "input_grad has shape [2, 5, 6, 5]"),
        (CALLS["reflect"].but(paddings=[0] * 6 + [5, 0]), "a reflection must be shorter"),
        (CALLS["reflect"].but(paddings=[0] * 6 + [5, 5]), "must leave some of the 10"),
        (CALLS["reflect"].but(paddings=[1, 1]), "x has rank 4"),
        (CALLS["mean"].but(axes=[3]), "holds 3"),
        (CALLS["conv"].but(filter_format="NCHW"), "groups"),
    ],
)
def test_wrong_shapes_fail_once_they_are_known(engine, call, cause):
    for declare, stage in [(lambda shape: shape, "build"), (lambda shape: (-2,), "run")]:
        got = engine(call.ours(declare), "fast")
        assert cause in got.said
        assert got.failed == stage


@pytest.mark.parametrize("dtype", ["float64", "int32", "complex128"])
def test_ai_cpu_dtypes_are_left_to_cann(engine, dtype):
    call = mean(normal((4, 5), dtype), [1])
    got = engine(call.ours())
    assert got.failed == "build"
    assert f"x is {dtype}" in got.said
    nodes = CALLS["mean"].canns()
    nodes |= {name: nodes[name]._replace(dtype=dtype) for name in ("x0", "y")}
    assert skeleton(engine(nodes, operators="+*").nodes) == skeleton(nodes)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"format": "FRACTAL_NZ", "origin": "ND"}, "x is stored in format 29"),
        ({"origin_shape": (4, 5, 5)}, "x is not stored in its origin shape"),
    ],
    ids=["format", "shape"],
)
def test_execute_refuses_other_storage(engine, fields, cause):
    nodes = CALLS["mean"].ours()
    nodes["x0"] = nodes["x0"]._replace(**fields)
    got = engine(nodes, "fast")
    assert got.failed == "run"
    assert cause in got.said


@pytest.mark.parametrize("name", CALLS)
def test_the_pass_keeps_the_values(engine, name):
    call = CALLS[name]
    got = engine(call.canns(), "fast", REGBASE, "+*")
    call.check(got)
    assert f"node 'y' ({call.builtin}): replaced by Ascops{call.builtin}" in got.said
    assert "constant" not in got.nodes


def cast_mean(shape=(2048, 2048), narrow="float16", wide="float32"):
    return {
        "x": data(normal(shape, narrow)),
        "cast": Node("Cast", wide, shape, ("x",)),
        "axes": const(1),
        "y": Node("ReduceMean", wide, shape[:1], ("cast", "axes")),
    }


@pytest.mark.parametrize("narrow", ["float16", "bfloat16"])
def test_the_default_rule_folds_a_widening_cast(engine, narrow):
    nodes = cast_mean(narrow=narrow)
    got = engine(nodes, "fast")
    assert got.nodes.keys() == {"x", "y", "sink"}
    assert got.result.dtype == np.float32
    mean(nodes["x"].attrs["fed"], [1]).check(got)


@pytest.mark.parametrize(
    "nodes",
    [
        cast_mean((4, 8), "float32", "float16"),
        cast_mean((4, 8), "int32"),
        cast_mean((4, 8)) | {"other": Node("Relu", inputs=("cast",))},
        cast_mean((4, 8)) | {"other": Node("NoOp", controls=("cast",))},
    ],
)
def test_any_other_cast_stays(engine, nodes):
    got = engine(nodes, operators="+*")
    assert (got.nodes["y"].type, got.nodes["y"].inputs) == ("AscopsReduceMean", ("cast",))


def test_the_pass_keeps_edges_and_shared_constants(engine):
    nodes = {name: Node("NoOp") for name in ("a", "b", "c")} | cast_mean((4, 8))
    for name, first in [("cast", "a"), ("axes", "b"), ("y", "c")]:
        nodes[name] = nodes[name]._replace(controls=(first,))
    nodes["twice"] = Node("Add", "float32", (4,), ("y", "y"))
    nodes["later"] = Node("ReduceSum", "float16", (4,), ("x", "axes"), ("y",))
    expected = skeleton(nodes)
    del expected["cast"]
    expected["y"] = ("AscopsReduceMean", "float32", (4,), ("x",), ("a", "b", "c"))
    assert skeleton(engine(nodes, operators="+*").nodes) == expected


def test_means_in_a_row_share_their_axes(engine):
    x = normal((4, 5, 6))
    nodes = {"x": data(x), "axes": const([0])}
    nodes["first"] = Node("ReduceMean", "float32", (5, 6), ("x", "axes"))
    nodes["y"] = Node("ReduceMean", "float32", (6,), ("first", "axes"))
    got = engine(nodes, "fast", operators="+*")
    mean(x, [0, 1]).check(got)
    assert "axes" not in got.nodes


def changed(name, node, **fields):
    nodes = CALLS[name].canns()
    return nodes | {node: nodes[node]._replace(**fields)}


@pytest.mark.parametrize(
    ("nodes", "options", "reason"),
    [
        (CALLS["mean"].canns(), {"operators": ""}, "CANN makes one pass too"),
        (CALLS["conv"].canns(), {"operators": ""}, ""),
        (cast_mean(), {"operators": "-AscopsReduceMean"}, "ASCOPS_OPERATORS leaves it out"),
        (cast_mean(), {"operators": "AscopsReduce"}, "'AscopsReduce', which matches no graph"),
        (cast_mean(), {"soc": "Ascend310P3"}, "no kernels for the chip 'Ascend310P3'"),
        (changed("mean", "constant", type="Data"), {}, "axes is not a constant"),
        (changed("mean", "x0", shape=(-1, 5, 6)), {}, "not known until the graph runs"),
        (changed("mean", "x0", shape=(-2,)), {}, "not known until the graph runs"),
        (changed("mean", "x0", format="FRACTAL_NZ", origin="ND"), {}, "stored in format 29"),
        (changed("mean", "y", dtype="float16"), {}, "its output has"),
        (changed("mean", "y", attrs={"keep_dims": "yes"}), {}, "keep_dims, of type Bool"),
        (changed("mean", "y", attrs={"_single_op_scene": True}), {}, "single-operator"),
        (changed("reflect", "y", attrs={"mode": "constant"}), {}, "mode is 'constant'"),
        (changed("pool", "y", attrs={}), {}, "no attribute ksize"),
        (changed("max_pool", "x0", format="NDHWC"), {}, "NDHWC"),
        (changed("conv", "x0", format="ND"), {}, "filter_format"),
    ],
)
def test_every_other_node_stays_untouched(engine, nodes, options, reason):
    got = engine(nodes, **{"operators": "+*"} | options)
    assert skeleton(got.nodes) == skeleton(nodes)
    assert "left to CANN" in got.said
    assert reason in got.said


def test_the_example_runs():
    environment = os.environ | {"ASCEND_CUSTOM_OPP_PATH": str(PACKAGE)}
    assert subprocess.check_output([BUILD / "graph_example"], env=environment) == b"2 30\n"
