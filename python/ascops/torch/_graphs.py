"""Makes traced graphs call `torch.ops.ascops.*` in place of aten's operators."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule
from torch.fx.node import map_arg

from ascops._runtime import torch_private
from ascops.torch._replacement import REPLACEMENTS, Names, chosen


def _by_overload(names: Sequence[str]) -> dict[Any, str]:
    return {overload: name for name in names for overload in REPLACEMENTS[name].overloads}


def _rewrite(names: Sequence[str], graph: Graph) -> None:
    by_overload, changed = _by_overload(names), False
    for node in list(graph.nodes):
        name = by_overload.get(node.target)
        if name is None or any(each.meta.get("val") is None for each in node.all_input_nodes):
            continue
        args: Any
        args, kwargs = map_arg((node.args, node.kwargs), lambda each: each.meta["val"])
        obstacle, fuse = REPLACEMENTS[name].operator.obstacle, REPLACEMENTS[name].fuse
        if args[0].device.type not in ("cpu", "npu") or (obstacle and obstacle(*args, **kwargs)):
            continue
        node.target, changed = getattr(torch.ops.ascops, name).default, True
        if fuse:
            fuse(node)
    for node in graph.nodes:
        # A view was traced for the strides that aten's fake kernel gave, which may not be ours.
        if changed and node.target in torch_private.views():
            node.target = torch.ops.aten.reshape.default


def rewrite(module: GraphModule, operators: Names = None) -> GraphModule:
    """Changes a graph of aten operators in place, such as an exported program's `module()`.

    Calls that ascops does not take stay as they are. A cast followed by a mean becomes one call.
    """
    names = chosen(operators)
    for part in module.modules():  # Branches and loop bodies are graphs of their own.
        if isinstance(part, GraphModule):
            _rewrite(names, part.graph)
            part.recompile()
    return module


@dataclass(frozen=True)
class Backend:
    """A value, so that torch.compile reuses its code for an equal one, and can pickle it."""

    compiler: str
    operators: tuple[str, ...]

    def __call__(self, module: GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
        names = self.operators
        if self.compiler == "eager":
            compiler = partial(rewrite, operators=names)
            return torch_private.compile_each_graph(compiler, module, inputs)
        digest = hashlib.sha256(" ".join(names).encode())
        for path in sorted(Path(__file__).parents[1].rglob("*.py")):
            digest.update(path.read_bytes())
        ours = (partial(_rewrite, names), digest.hexdigest(), set(_by_overload(names)))
        return torch_private.compile_with_inductor(*ours, module, inputs, **options)


def backend(compiler: str = "inductor", operators: Names = None) -> Backend:
    """A backend for `torch.compile` whose forward and backward graphs call ascops.

    `compiler` takes the rest of each graph: "inductor", or "eager" to run it as it is.
    """
    if compiler not in ("inductor", "eager"):
        raise ValueError(f"compiler is {compiler!r}; it must be 'inductor' or 'eager'")
    return Backend(compiler, chosen(operators))
