"""Records calls on tensors in autograd's graph."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from ascops._runtime.call import run
from ascops._runtime.errors import AclnnError
from ascops._runtime.record import Operator
from ascops._runtime.torch_kind import BELOW_AUTOGRAD, TENSORS, USE_OPS, FollowedError


class AscopsCall(torch.autograd.Function):
    @staticmethod
    def forward(compute: Any, operator: Operator, attributes: Any, *inputs: Any) -> Any:
        return compute(inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _, ctx.operator, attributes, *tensors = inputs
        likes = [x if x is None else SimpleNamespace(shape=x.shape, dtype=x.dtype) for x in tensors]
        ctx.arguments = ctx.operator.by_name(likes, attributes)
        results = output if isinstance(output, tuple) else (output,)
        known = ctx.operator.by_name(tensors, attributes) | dict(enumerate(results))
        ctx.save_for_backward(*(known[name] for name in ctx.operator.saves))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        saved = dict(zip(ctx.operator.saves, ctx.saved_tensors, strict=True))
        arguments = {name: saved.get(name, value) for name, value in ctx.arguments.items()}
        results = [saved.get(i) for i in range(len(grads))]
        found = ctx.operator.derivative(SimpleNamespace(results=results, **arguments), *grads)
        return None, None, None, *map(found.get, ctx.operator.inputs)

    @staticmethod
    def vmap(*arguments: Any) -> NoReturn:
        raise AclnnError(f"the array API has no rule for torch.func.vmap; {USE_OPS}")

    @staticmethod
    def jvp(*arguments: Any) -> NoReturn:
        raise NotImplementedError(f"the array API has no jvp for forward-mode tangents; {USE_OPS}")


def call_on_tensors(operator: Operator, inputs: list[Any], attributes: Any, outs: Any) -> Any:
    if torch.jit.is_tracing() or get_proxy_mode():  # type: ignore[attr-defined,no-untyped-call]
        raise AclnnError(f"make_fx, export or jit.trace would make this call a constant; {USE_OPS}")
    try:
        return run(TENSORS, operator, inputs, attributes, outs)
    except FollowedError:
        if outs:
            raise

    def compute(tensors: Sequence[Any]) -> Any:
        return run(BELOW_AUTOGRAD, operator, [*tensors], attributes)

    return AscopsCall.apply(compute, operator, attributes, *inputs)  # type: ignore[no-untyped-call]
