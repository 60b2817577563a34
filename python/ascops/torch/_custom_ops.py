"""`torch.ops.ascops.*`: our kernels as operators that a graph can hold, with aten's signatures.

A graph cannot know what it will meet when it runs, so whatever we do not take runs aten's operator.
"""

from typing import Any

import torch
from torch import Tensor

from ascops._ops.common import named, surely
from ascops._runtime import torch_private
from ascops._runtime.record import Operator
from ascops._runtime.spec import Spec
from ascops._runtime.torch_autograd import AscopsCall
from ascops._runtime.versions import can_override
from ascops.torch import _ops  # noqa: F401  Fills REPLACEMENTS.
from ascops.torch._policy import Judge, objection
from ascops.torch._replacement import REPLACEMENTS, Replacement
from ascops.torch._stats import attempt, count_pass

_library: Any = torch.library.Library("ascops", "DEF")  # type: ignore[no-untyped-call]
# Where only a running graph knows a call's sizes, these operators ask one of JUDGES each time.
_judged: Any = torch.library.Library("ascops_judged", "DEF")  # type: ignore[no-untyped-call]
JUDGES: dict[str, Judge] = {}


def _like(x: Tensor) -> Spec:
    """The same rank, dtype and memory format, without sizes that may be symbolic."""
    sizes = tuple(torch.sym_max(size, 1) for size in x.shape)  # type: ignore[no-untyped-call]
    try:
        last = Spec(sizes, x.stride(), "").is_channels_last(3, 4, 5)
    except torch.fx.experimental.symbolic_shapes.GuardOnDataDependentSymNode:
        last = surely(x.stride(1) == 1)
    return Spec.dense((2,) * x.dim(), named(x.dtype), last)


def _new_results(operator: Operator, args: Any, kwargs: Any, shapes: Any) -> list[Any]:
    """Empty results, with the dtypes and strides that our kernel gives."""
    inputs, attributes = operator.bind(args, kwargs)
    likes = [x if x is None else _like(x) for x in inputs]
    outputs = operator.request(**operator.by_name(likes, attributes)).outputs
    results = []
    for output, shape in zip(outputs or (), shapes, strict=True):
        axes = [*range(len(shape or ()))]
        order = [0, *axes[2:], 1] if output and output.channels_last else axes
        where = output and {"dtype": getattr(torch, output.dtype), "device": inputs[0].device}
        results.append(where and torch.empty_permuted(shape, order, **where))
    return results


def _like_new(new: Tensor | None, result: Tensor) -> Tensor | None:
    if new is None:
        return None
    same = (new.dtype, new.stride(), 0) == (result.dtype, result.stride(), result.storage_offset())
    return result if same else new.copy_(result)


def _define(name: str, replacement: Replacement) -> None:
    operator, aten = replacement.operator, replacement.overloads[0]

    def returned(results: list[Any]) -> Any:
        return results[0] if operator.results == 1 else tuple(results)

    def pass_on(reason: str, args: Any, kwargs: Any) -> Any:
        count_pass(name, reason)
        return (replacement.fallback or aten)(*args, **kwargs)

    def fake(*args: Any, **kwargs: Any) -> Any:
        return returned(_new_results(operator, args, kwargs, replacement.shapes(*args, **kwargs)))

    def as_traced(theirs: Any, args: Any, kwargs: Any) -> Any:
        """The code that follows was compiled for the dtypes and strides that `fake` gave."""
        theirs = [theirs] if operator.results == 1 else theirs
        ours = _new_results(operator, args, kwargs, [x if x is None else x.shape for x in theirs])
        return returned([_like_new(x, y) for x, y in zip(ours, theirs, strict=True)])

    def kernel(*args: Any, **kwargs: Any) -> Any:
        result = attempt(operator, args, kwargs, as_traced=True)
        if not isinstance(result, str):
            return result
        return as_traced(pass_on(result, args, kwargs), args, kwargs)

    def judged(key: str, *args: Any, **kwargs: Any) -> Any:
        reason = objection(JUDGES[key], operator, args, kwargs)
        result = reason or attempt(operator, args, kwargs, as_traced=True)
        if not isinstance(result, str):
            return result
        count_pass(name, result)
        return as_traced(aten.overloadpacket(*args, **kwargs), args, kwargs)

    def with_autograd(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        followed = False
        for x in args:
            if isinstance(x, Tensor):
                if torch_private.is_foreign(x):
                    return pass_on("a tensor subclass", args, kwargs)
                if torch_private.has_tangent(x):
                    return pass_on("a forward-mode tangent", args, kwargs)
                followed = followed or x.requires_grad
        if not followed or not torch.is_grad_enabled():
            return torch_private.below_autograd(ours, keyset, args, kwargs)

        def compute(inputs: Any) -> Any:
            return torch_private.below_autograd(ours, keyset, args, kwargs)

        inputs, attributes = operator.bind(args, kwargs)
        return AscopsCall.apply(compute, operator, attributes, *inputs)  # type: ignore[no-untyped-call]

    def transformed(*args: Any, **kwargs: Any) -> Any:
        return pass_on("a torch.func transform", args, kwargs)

    def with_subclass(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        """Inference mode skips `with_autograd`, but not this."""
        if any(map(torch_private.is_foreign, args)):
            return pass_on("a tensor subclass", args, kwargs)
        return snapshot.call_boxed(keyset, *args, **kwargs)

    for each in (kernel, judged, with_autograd, transformed, with_subclass):
        torch_private.hide_from_dynamo(each)
    schema = replacement.schema or "(" + str(torch_private.schema(aten)).partition("(")[2]
    _library.define(name + schema, tags=[torch.Tag.pt2_compliant_tag])
    ours = getattr(torch.ops.ascops, name).default
    torch.library.register_fake(ours, fake, lib=_library)
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    _library.impl(name, kernel, "PrivateUse1")  # torchair's graph mode looks for this very key.
    _library.impl(name, with_autograd, "Autograd", with_keyset=True)
    _library.impl(name, transformed, "FuncTorchDynamicLayerFrontMode")
    _judged.define(f"{name}(str key, {schema[1:]}")
    _judged.impl(name, judged, "CompositeExplicitAutograd")
    torch.library.register_fake(
        f"ascops_judged::{name}", lambda key, *args, **kwargs: fake(*args, **kwargs), lib=_judged
    )
    if can_override(torch.__version__):
        snapshot = torch.library.get_kernel(ours, "PythonTLSSnapshot")
        _library.impl(name, with_subclass, "PythonTLSSnapshot", with_keyset=True)


for _name, _replacement in REPLACEMENTS.items():
    _define(_name, _replacement)
