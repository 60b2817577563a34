"""Every private name of torch that ascops uses. Each is looked up only when it is needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch as _torch
from torch.autograd import forward_ad

torch: Any = _torch  # Its private names have no types.


def has_tangent(tensor: Any) -> bool:
    if getattr(forward_ad, "_current_level", 0) < 0:  # Only a short cut.
        return False
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def dispatches_itself(tensor: Any) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def convolution_is_contiguous(input: Any, weight: Any, *attributes: Any) -> bool:
    """Whether the kernel that PyTorch picks gives contiguous results, whatever its operands are."""
    # The array API must outlive these names, and leaves wrong arguments to the C entry.
    with suppress(AttributeError, RuntimeError, TypeError):
        kernel = torch._C._select_conv_backend(input, weight, None, *attributes)
        layout = torch._C._conv_determine_backend_memory_format(input, weight, kernel)
        return layout is torch.contiguous_format
    return False


def is_foreign(value: Any) -> bool:
    """Whether this is a tensor subclass that has rules for aten's operators, and none for ours."""
    if type(value) is torch.Tensor or not isinstance(value, torch.Tensor):
        return False
    tracers = (torch._subclasses.FakeTensor, torch._subclasses.functional_tensor.FunctionalTensor)
    return dispatches_itself(value) and not isinstance(value, tracers)


def schema(overload: Any) -> Any:
    return getattr(overload, "_schema", None)


def casts() -> tuple[Any, ...]:
    aten = torch.ops.aten
    return aten._to_copy.default, aten.to.dtype, torch.ops.prims.convert_element_type.default


def views() -> tuple[Any, ...]:
    return torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default


def has_kernel(overload: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), key))


def composite_kernel(overload: Any, first: Any) -> Any:
    """The kernel, if on this tensor's device it only calls other operators."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    if not has_kernel(overload, key.name):
        return None
    device = first.device.type if torch.is_tensor(first) else "cpu"
    own = device != "meta" and has_kernel(overload, torch._C._dispatch_key_for_device(device))
    return None if own else partial(overload._op_dk, key)


def has_effects(overload: Any) -> bool:
    return bool(overload._schema.is_mutable or torch.Tag.nondeterministic_seeded in overload.tags)


def has_data(tensor: Any) -> bool:
    return not (tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor))


def running_node() -> Any:
    return torch._C._current_autograd_node()


def in_dispatch_mode() -> bool:
    return bool(torch._C._len_torch_dispatch_stack())


def dispatch_mode(dispatch: Callable[..., Any]) -> Any:
    """A scope in which `dispatch(mode, overload, args, kwargs)` runs each call, below autograd."""

    class Mode(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc]
        supports_higher_order_operators = True

        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return dispatch(self, op, args, kwargs or {})

    return Mode()


def unregister(library: Any) -> None:
    library._destroy()


def below_autograd(overload: Any, keyset: Any, args: Any, kwargs: Any) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return overload.redispatch(keyset & torch._C._after_autograd_keyset, *args, **kwargs)


def hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Keeps torch.compile from tracing a kernel, and what it calls, during a graph break.

    `torch.compiler.disable` does this too, but imports the compiler and taxes every call.
    """
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def compile_each_graph(compiler: Callable[..., Any], module: Any, inputs: Sequence[Any]) -> Any:
    """Traces the forward and the backward graph, and runs what `compiler` makes of each."""
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.aot_autograd import make_boxed_func  # type: ignore[attr-defined]

    boxed = aot_autograd(fw_compiler=lambda graph, _: make_boxed_func(compiler(graph).forward))
    return boxed(module, inputs)


def compile_with_inductor(
    change: Callable[[Any], None], name: str, keeps: Any, module: Any, inputs: Any, **how: Any
) -> Any:
    """Inductor, with `change` as its first pass over each graph.

    A call stays whole if `keeps[overload](args, kwargs)`. Inductor decomposes the others as usual.
    torch_npu patches torch.compile's wrapper to register its code generator, decompositions and
    passes, so the call goes through that wrapper, and ours are added where it calls compile_fx.
    """
    from torch._inductor import compile_fx, config
    from torch._inductor.custom_graph_pass import CustomGraphPass
    from torch._inductor.decomposition import select_decomp_table

    class Passes(CustomGraphPass):
        def __init__(self, others: Any) -> None:
            self.others = others if isinstance(others, list | tuple) else [others] * bool(others)

        def __call__(self, graph: Any) -> None:
            for each in (change, *self.others):
                each(graph)

        def uuid(self) -> str | None:
            """Inductor's disk cache tells graphs apart by this, and is bypassed for None."""
            names = [each.uuid() if hasattr(each, "uuid") else None for each in self.others]
            return repr([name, *names]) if all(names) else None

    inductor: Any = compile_fx
    original, hook = inductor.compile_fx, "post_grad_custom_pre_pass"

    def unless_kept(keep: Any, rule: Any, *args: Any, **kwargs: Any) -> Any:
        return NotImplemented if keep(args, kwargs) else rule(*args, **kwargs)

    def with_ours(*args: Any, config_patches: dict[str, Any], **kwargs: Any) -> Any:
        inductor.compile_fx = original
        patches = config_patches | {hook: Passes(config_patches.get(hook, getattr(config, hook)))}
        table = dict(select_decomp_table())
        table |= {op: partial(unless_kept, keeps[op], table[op]) for op in keeps if op in table}
        return original(*args, config_patches=patches, decompositions=table, **kwargs)

    wrapper = torch._TorchCompileInductorWrapper(how.get("mode"), how.get("options"), None)
    inductor.compile_fx = with_ours  # Dynamo's lock keeps other compilations out.
    try:
        return wrapper(module, inputs)
    finally:
        inductor.compile_fx = original
