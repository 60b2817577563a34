"""Torch tensors, on the CPU or an NPU. Imported only once a tensor has been seen."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from ctypes import c_void_p
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch.autograd import forward_ad

from ascops._arguments import Array
from ascops._call import MOST_PLANS, Plan, Planner, cached_plan, run
from ascops._errors import AclnnError
from ascops._kind import Key
from ascops._library import Library, npu_library
from ascops._spec import Spec, dtype_name
from ascops._trace import current_scope

# NCHW, NHWC, ND and NCDHW, in which torch_npu's strides mean what they say.
_BASE_FORMATS = (0, 1, 2, 30)
_FORMAT_ND = 2
_AUTOGRAD = torch._C.DispatchKey.AutogradFunctionality
_GUARDS: Any = torch._C._dynamo.guards
_MOST_PER_KEY = 8
_TRACING = torch._C._TorchDispatchModeKey.PROXY
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


class _TrackedError(AclnnError):
    """Autograd follows a tensor that the kernel would touch."""


def _is_tracked(tensor: Array) -> bool:
    if torch._C._dispatch_tls_is_dispatch_key_excluded(_AUTOGRAD):
        return False  # Inside an operator's kernel, where autograd has had its turn.
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]


class TorchNpu:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._npu = import_module("torch_npu").npu

    def library(self) -> Library:
        return npu_library()

    def activated(self) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = self._npu.device(self._device)
        return scope

    def stream(self) -> int:
        # The getter drains torch_npu's task queue. A kept value would let a launch overtake it.
        stream: int = self._npu.current_stream(self._device).npu_stream
        return stream


def _in_base_format(tensor: Array) -> Array:
    torch_npu = import_module("torch_npu")
    if int(torch_npu.get_npu_format(tensor)) in _BASE_FORMATS:
        return tensor
    return torch_npu.npu_format_cast(tensor, _FORMAT_ND)


class TorchKind:
    def plain(self, array: Array) -> Array:
        if type(array) is not torch.Tensor and (
            not isinstance(array, torch.Tensor)
            or type(array).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        ):
            raise TypeError(f"expected a plain torch tensor, not {type(array).__name__}")
        if array.layout is not torch.strided or array.is_nested:
            raise AclnnError(f"a tensor is nested or has layout {array.layout}; it must be dense")
        if torch._C._get_dispatch_mode(_TRACING) is not None:
            raise AclnnError("make_fx would record this call as a constant; use torch.ops.ascops")
        if array.is_conj() or array.is_neg():
            array = array.resolve_conj().resolve_neg()
        return array if array.is_cpu or array.device.type != "npu" else _in_base_format(array)

    def key(self, array: Array) -> Key:
        return array.shape, array.stride(), array.dtype, array.device

    def spec(self, key: Key) -> Spec:
        return Spec(tuple(key[0]), key[1], dtype_name(key[2], "a tensor's dtype"))

    def place(self, keys: Sequence[Key]) -> torch.device:
        devices: set[torch.device] = {key[3] for key in keys}
        if len(devices) > 1:
            names = " and ".join(sorted(map(str, devices)))
            raise AclnnError(f"the tensors are on {names}; move them to one device with .to()")
        return devices.pop()

    def device(self, place: torch.device) -> TorchNpu | None:
        if place.type not in ("cpu", "npu"):
            raise AclnnError(f"the tensors are on {place}; move them to cpu or npu with .to()")
        return TorchNpu(place) if place.type == "npu" else None

    def allocator(self, spec: Spec, place: torch.device) -> Callable[[], Array]:
        dtype = getattr(torch, spec.dtype)
        if place.type == "cpu":  # The same allocator, without the dispatcher.
            return partial(_GUARDS._empty_strided_cpu, spec.shape, spec.strides, dtype)
        return partial(torch.empty_strided, spec.shape, spec.strides, dtype=dtype, device=place)

    def address(self, array: Any, span_bytes: int) -> int:
        if (array.requires_grad or forward_ad._current_level >= 0) and _is_tracked(array):
            raise _TrackedError(
                "a tensor requires grad, and as in PyTorch a call with out= cannot keep its graph; "
                "drop out=, detach the tensor or use torch.no_grad()"
            )
        # A storage can be shrunk under its views, as sharded training does.
        stored = array.untyped_storage().nbytes()
        if span_bytes and array.storage_offset() * array.itemsize + span_bytes > stored:
            raise AclnnError(
                f"a tensor of shape {tuple(array.shape)} reaches past its storage of {stored} bytes"
            )
        address: int = array.data_ptr()
        return address

    def check_writable(self, out: Array) -> None:
        if not isinstance(out, torch.Tensor):
            raise TypeError(f"out must be a torch tensor like the inputs, not {type(out).__name__}")

    def deliver(self, out: Array, result: Array) -> None:
        if result is out:
            torch.autograd.graph.increment_version(out)
        else:
            out.copy_(result)


KIND = TorchKind()
_address = KIND.address
_dispatch_modes = torch._C._len_torch_dispatch_stack
_strides = torch.Tensor.stride

# Plans for plain CPU tensors, each behind one C++ test of its tensors' types, dispatch keys (which
# cover device, layout, nesting and lazy signs), dtypes, shapes and strides. Reading all those from
# Python takes longer than a whole aten call.
_warm: dict[Hashable, tuple[tuple[Callable[..., bool], Plan], ...]] = {}


def _keep_warm(
    key: Hashable,
    planner: Planner,
    inputs: tuple[Array, ...],
    attributes: tuple[Hashable, ...],
    outs: tuple[Array, ...] | None,
) -> None:
    tensors = inputs + (outs or ())
    if key and all(type(x) in _PLAIN_TYPES and x.is_cpu and KIND.plain(x) is x for x in tensors):
        keys, out_keys = tuple(map(KIND.key, inputs)), outs and tuple(map(KIND.key, outs))
        plan = cached_plan(KIND, planner, attributes, keys, out_keys, None, True)
        guard = _GUARDS.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)
        if len(_warm) >= MOST_PLANS:
            _warm.clear()
        _warm[key] = ((guard.check, plan), *_warm.get(key, ()))[:_MOST_PER_KEY]


def call_on_tensors(
    planner: Planner,
    inputs: tuple[Array, ...],
    attributes: tuple[Hashable, ...],
    outs: tuple[Array, ...] | None,
) -> Any:
    """`run`, unrolled for a repeated call, and recorded where autograd follows an input."""
    try:
        if current_scope.get() is not None or _dispatch_modes():
            return run(KIND, planner, inputs, attributes, outs)
        tensors = inputs if outs is None else inputs + outs
        try:
            # This must come first: a guard aborts the process on a tensor that has no strides.
            key = (planner, attributes, *map(_strides, tensors))
        except (TypeError, RuntimeError):
            key = None
        for matches, plan in _warm.get(key, ()):  # noqa: B007
            if matches(*tensors):
                break
        else:
            first = run(KIND, planner, inputs, attributes, outs)
            _keep_warm(key, planner, inputs, attributes, outs)
            return first
        addresses = []
        for i, span in plan.reads:
            addresses.append(_address(inputs[i], span))
        if outs is not None:
            addresses += [_address(outs[i], span) for i, span in plan.writes]
    except _TrackedError:
        if outs is not None:
            raise
    else:
        result: Array
        if outs is not None:
            result = outs[0] if len(outs) == 1 else outs
        elif len(plan.allocators) == 1:
            result = plan.allocators[0]()
            addresses.append(result.data_ptr())
        else:
            result = tuple([allocate() for allocate in plan.allocators])
            addresses += [result[i].data_ptr() for i, _ in plan.writes]
        workspace = plan.workspace() if plan.workspace else None
        scratch = None if workspace is None else c_void_p(workspace.data_ptr())
        status = plan.launch(plan.executor.handle, plan.pack(*addresses), scratch, None)
        if status != 0:
            raise plan.executor.library.error(status)
        if outs is not None:
            torch._C._increment_version(outs)
        return result
    from ascops.torch._recording import call_recorded

    return call_recorded(planner, inputs, attributes)


def hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Keeps torch.compile from tracing `function`, and what it calls, during a graph break.

    `torch.compiler.disable` does this too, but imports the compiler and taxes every call.
    """
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


# Traced code may free a tensor, such as the workspace, of which only the address is still used.
hide_from_dynamo(call_on_tensors)
hide_from_dynamo(run)
