"""`torch.ops.ascops.*`: our kernels as operators that a graph can hold, with aten's signatures."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format
from torch.autograd import forward_ad

from ascops._torch_kind import hide_from_dynamo
from ascops.torch import _derivatives
from ascops.torch._derivatives import Derivative, Forward
from ascops.torch._operators import OPERATORS, Operator
from ascops.torch._stats import count_run

_MEAN = (
    "mean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor"
)
# PyTorch gives these gradients their input's memory format, at this rank.
_KEEPS_FORMAT = {
    "avg_pool2d_backward": 4,
    "adaptive_max_pool2d_backward": 4,
    "max_pool3d_with_indices_backward": 5,
}

_library: Any = torch.library.Library("ascops", "DEF")  # type: ignore[no-untyped-call]


def _dense(like: Tensor, memory_format: torch.memory_format) -> Tensor:
    return torch.empty_like(like, memory_format=memory_format)


def _fake_mean(
    x: Tensor,
    dim: list[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    shape = torch.sum(x, dim, keepdim).shape  # Which checks dim, and unlike a mean takes integers.
    return x.new_empty(shape, dtype=dtype)


def _fake_convolution(
    grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any
) -> tuple[Tensor | None, ...]:
    layout = suggest_memory_format(input)
    layout = suggest_memory_format(weight) if layout == torch.contiguous_format else layout
    results = (_dense(input, layout), _dense(weight, layout), grad.new_empty(weight.shape[:1]))
    return tuple(x if wanted else None for x, wanted in zip(results, attributes[-1], strict=True))


def _fake(operator: Operator) -> Callable[..., Any]:
    def fake_gradient(grad: Tensor, input: Tensor, *others: Any) -> Tensor:
        keeps = operator.family == "pad" or _KEEPS_FORMAT.get(operator.name) == input.dim()
        return _dense(input, suggest_memory_format(input) if keeps else torch.contiguous_format)

    special: dict[str, Callable[..., Any]] = {"mean": _fake_mean, "convolution": _fake_convolution}
    return special.get(operator.family, fake_gradient)


def _derivative(operator: Operator) -> Derivative:
    axes = 3 if "3d" in operator.name else 2
    mode = "reflect" if operator.name.startswith("reflection") else "replicate"
    derivatives: dict[str, Derivative] = {
        "mean": _derivatives.mean,
        "pad": lambda *arguments: _derivatives.pad(mode, *arguments),
        "avg_pool": lambda *arguments: _derivatives.avg_pool(axes, *arguments),
        "max_pool": lambda *arguments: _derivatives.max_pool(axes, *arguments),
        "convolution": _derivatives.convolution,
    }
    return derivatives[operator.family]


def _define(operator: Operator) -> None:
    name, function, derivative = operator.name, operator.function, _derivative(operator)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if forward_ad._current_level >= 0:  # torch.library would drop the tangent without a word.
            raise NotImplementedError(
                f"ascops::{name} has no forward-mode derivative; call aten's operator under "
                "ascops.torch.enabled()"
            )
        result = function(*args, **kwargs)
        count_run(name)
        return result

    def remember(
        ctx: Any, inputs: Sequence[Any], output: Any, keyword_only_inputs: Any = 0
    ) -> None:
        tensors = [x for x in inputs if isinstance(x, Tensor)]
        attributes = [x for x in inputs if not isinstance(x, Tensor)]
        ctx.call = Forward(tensors[0].shape, tensors[0].dtype, attributes)
        ctx.save_for_backward(*(tensors if operator.family == "convolution" else tensors[2:]))

    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        found = derivative(ctx.call._replace(saved=ctx.saved_tensors), *grads)
        return found + (None,) * (len(ctx.needs_input_grad) - len(found))

    hide_from_dynamo(kernel)
    schema = _MEAN if name == "mean" else str(operator.overloads[0]._schema).removeprefix("aten::")
    _library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"ascops::{name}", _fake(operator), lib=_library)
    torch.library.register_autograd(
        f"ascops::{name}", backward, setup_context=remember, lib=_library
    )


for _operator in OPERATORS:
    _define(_operator)
