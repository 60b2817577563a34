"""Makes traced graphs call `torch.ops.ascops.*` in place of aten's operators."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule
from torch.fx.node import map_arg

from ascops._runtime import torch_private
from ascops._runtime.library import cpu_library
from ascops.torch._choices import Source, device_name
from ascops.torch._custom_ops import JUDGES
from ascops.torch._override import device_types
from ascops.torch._policy import Judge, Policy, plan_of
from ascops.torch._replacement import REPLACEMENTS, Names
from ascops.torch._stats import or_cause


def _by_overload(names: Sequence[str]) -> dict[Any, str]:
    return {overload: name for name in names for overload in REPLACEMENTS[name].overloads}


def _judge(policy: Policy, name: str, device: str) -> Judge | None:
    """The CPU's default rule knows only eager kernels, so there it needs choices to go with."""
    return policy.judge(name, device) if device == "npu" or policy.choices else None


def _judge_key(policy: Policy, name: str, device: str) -> str:
    """The same in every process, since Inductor keeps compiled graphs on disk."""
    return hashlib.sha256(repr((policy, name, device)).encode()).hexdigest()


def _is_static(args: Any) -> bool:
    sizes = ([*x.shape, *x.stride()] if torch.is_tensor(x) else x for x in args)
    values = (n for each in sizes for n in (each if isinstance(each, list | tuple) else [each]))
    return not any(isinstance(n, torch.SymInt) for n in values)


def _call_for(policy: Policy, name: str, args: Any, kwargs: Any) -> tuple[Any, ...]:
    """Our operator for a traced call, and any arguments before aten's. Empty if it is not taken."""
    operator, device = REPLACEMENTS[name].operator, args[0].device.type
    if device not in ("cpu", "npu") or not policy.may_take(name, device):
        return ()
    if operator.obstacle and operator.obstacle(*args, **kwargs):
        return ()
    if policy.choices and (device, policy.choices.device_type) == ("npu", "cpu"):
        raise ValueError("choices is a file for the CPU, but the graph runs on an NPU")
    judge = _judge(policy, name, device)
    if judge and not _is_static(args):
        return getattr(torch.ops.ascops_judged, name).default, _judge_key(policy, name, device)
    if judge:
        plan = or_cause(partial(plan_of, typed=False), operator, args, kwargs)
        if isinstance(plan, str) or judge(plan):
            return ()
    return (getattr(torch.ops.ascops, name).default,)


def _rewrite(policy: Policy, graph: Graph) -> None:
    by_overload, changed = _by_overload(policy.operators), False
    for node in list(graph.nodes):
        name = by_overload.get(node.target)
        if name is None or any(each.meta.get("val") is None for each in node.all_input_nodes):
            continue
        traced = map_arg((node.args, node.kwargs), lambda each: each.meta["val"])
        if call := _call_for(policy, name, *traced):
            node.target, node.args, changed = call[0], (*call[1:], *node.args), True
            if len(call) == 1 and (fuse := REPLACEMENTS[name].fuse):
                fuse(node)
    for node in graph.nodes:
        # A view was traced for the strides that aten's fake kernel gave, which may not be ours.
        if changed and node.target in torch_private.views():
            node.target = torch.ops.aten.reshape.default


def _rewrite_each(policy: Policy, module: GraphModule) -> GraphModule:
    for part in module.modules():  # Branches and loop bodies are graphs of their own.
        if isinstance(part, GraphModule):
            _rewrite(policy, part.graph)
            part.recompile()
    return module


def rewrite(module: GraphModule, operators: Names = None) -> GraphModule:
    """Changes a graph of aten operators in place, such as an exported program's `module()`.

    Every supported call is taken. A cast followed by a mean becomes one call.
    """
    return _rewrite_each(Policy.of(operators, True, None, ()), module)


@dataclass(frozen=True)
class Backend:
    """A value, so that torch.compile reuses its code for an equal one, and can pickle it."""

    compiler: str
    policy: Policy

    def __call__(self, module: GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
        policy = self.policy
        for name, device in product(policy.operators, ("cpu", "npu")):
            if judge := _judge(policy, name, device):
                JUDGES[_judge_key(policy, name, device)] = judge
        if self.compiler == "eager":
            return torch_private.compile_each_graph(partial(_rewrite_each, policy), module, inputs)
        # The default rule is in the libraries, and depends on the devices.
        places = {x.device for x in inputs if torch.is_tensor(x)}
        names = sorted(device_name(each) for each in places if each.type in ("cpu", "npu"))
        digest, package = hashlib.sha256(repr((policy, names)).encode()), Path(__file__).parents[1]
        for path in sorted([*package.rglob("*.py"), cpu_library().path]):
            digest.update(path.read_bytes())
        by_overload = _by_overload(policy.operators)
        keeps = {op: partial(_call_for, policy, name) for op, name in by_overload.items()}
        ours = (partial(_rewrite, policy), digest.hexdigest(), keeps)
        return torch_private.compile_with_inductor(*ours, module, inputs, **options)


def backend(
    compiler: str = "inductor",
    operators: Names = None,
    *,
    always: bool = False,
    choices: Source | None = None,
) -> Backend:
    """A backend for `torch.compile` whose forward and backward graphs call ascops.

    `compiler` takes the rest of each graph: "inductor", or "eager" to run it as it is. The other
    arguments are as for `enable`, but on a CPU without `choices` every supported call is taken.
    """
    if compiler not in ("inductor", "eager"):
        raise ValueError(f"compiler is {compiler!r}; it must be 'inductor' or 'eager'")
    return Backend(compiler, Policy.of(operators, always, choices, device_types(None)))
