"""Makes traced graphs call `torch.ops.ascops.*` in place of aten's operators."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from ascops.torch._operators import Names, Operator, chosen

aten = torch.ops.aten


def _example(node: Node) -> Any:
    return node.meta["val"]


def _cast_source(node: Any) -> Node | None:
    """The tensor of which `node` changes the dtype and nothing else, if it does."""
    casts = (aten._to_copy.default, aten.to.dtype, torch.ops.prims.convert_element_type.default)
    if node.target not in casts:
        return None
    source: Node = node.args[0]
    before, after = _example(source), _example(node)
    return source if (before.device, before.layout) == (after.device, after.layout) else None


def _fuse_cast(mean: Node, operator: Operator) -> None:
    cast: Any = mean.args[0]
    source, dtype = _cast_source(cast), _example(mean).dtype
    if source is None or _example(cast).dtype != dtype:
        return
    # An exported graph may write in place, so that the source is no longer what was cast.
    writes = (
        getattr(getattr(n.target, "_schema", None), "is_mutable", 0) for n in mean.graph.nodes
    )
    between = (cast < node < mean for node in mean.graph.nodes)
    if any(map(all, zip(writes, between, strict=True))):
        return
    if operator.obstacle(_example(source), dtype=dtype) is None:
        mean.update_arg(0, source)
        mean.update_kwarg("dtype", dtype)
        if not cast.users:
            mean.graph.erase_node(cast)


def _rewrite(graph: Graph, operators: Sequence[Operator]) -> None:
    by_overload = {overload: op for op in operators for overload in op.overloads}
    for node in list(graph.nodes):
        operator = by_overload.get(node.target)
        if operator is None:
            continue
        args, kwargs = map_arg(node.args, _example), map_arg(node.kwargs, _example)
        first: Any = args[0]
        if first.device.type not in ("cpu", "npu") or operator.obstacle(*args, **kwargs):
            continue
        node.target = getattr(torch.ops.ascops, operator.name).default
        if operator.name == "mean":
            _fuse_cast(node, operator)


def rewrite(module: GraphModule, operators: Names = None) -> GraphModule:
    """Changes a graph of aten operators in place, such as an exported program's `module()`.

    Calls that ascops does not take stay as they are. A cast followed by a mean becomes one call.
    """
    for part in module.modules():  # Branches and loop bodies are graphs of their own.
        if isinstance(part, GraphModule):
            _rewrite(part.graph, chosen(operators))
            part.recompile()
    return module


def _with_inductor(operators: Sequence[Operator]) -> Callable[..., Any]:
    from torch._inductor import config
    from torch._inductor.compile_fx import compile_fx
    from torch._inductor.custom_graph_pass import CustomGraphPass
    from torch._inductor.decomposition import select_decomp_table

    class UseAscops(CustomGraphPass):
        def __call__(self, graph: Graph) -> None:
            _rewrite(graph, operators)

        def uuid(self) -> str:
            """Keeps Inductor's disk cache from mixing these graphs up with others."""
            digest = hashlib.sha256(" ".join(op.name for op in operators).encode())
            for path in sorted(Path(__file__).parent.glob("*.py")):
                digest.update(path.read_bytes())
            return digest.hexdigest()

    def compile_graph(module: GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
        ours = {overload for operator in operators for overload in operator.overloads}
        table = {op: rule for op, rule in select_decomp_table().items() if op not in ours}
        patches = dict(options.get("options") or {})
        earlier = patches.get("post_grad_custom_pre_pass", config.post_grad_custom_pre_pass)
        if earlier is not None:
            raise ValueError(
                "post_grad_custom_pre_pass is set, and ascops needs it; move yours to "
                "post_grad_custom_post_pass"
            )
        if options.get("mode"):
            patches = torch._inductor.list_mode_options(options["mode"]) | patches
        patches["post_grad_custom_pre_pass"] = UseAscops()
        return compile_fx(module, inputs, config_patches=patches, decompositions=table)

    return compile_graph


def _without_compiler(operators: Sequence[Operator]) -> Callable[..., Any]:
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.aot_autograd import make_boxed_func  # type: ignore[attr-defined]

    def run_graph(module: GraphModule, inputs: Sequence[Any]) -> Any:
        # A view was traced for the strides that aten's fake kernel gave, which may not be ours.
        for node in module.graph.find_nodes(op="call_function", target=aten.view.default):
            node.target = aten.reshape.default
        return make_boxed_func(rewrite(module, [op.name for op in operators]).forward)

    return aot_autograd(fw_compiler=run_graph, bw_compiler=run_graph)


def backend(compiler: str = "inductor", operators: Names = None) -> Callable[..., Any]:
    """A backend for `torch.compile` whose forward and backward graphs call ascops.

    `compiler` takes the rest of each graph: "inductor", or "eager" to run it as it is.
    """
    compilers = {"inductor": _with_inductor, "eager": _without_compiler}
    if compiler not in compilers:
        raise ValueError(f"compiler is {compiler!r}; it must be 'inductor' or 'eager'")
    return compilers[compiler](chosen(operators))
