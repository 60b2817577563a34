"""Torch tensors, on the CPU or an NPU. Imported only once a tensor has been seen."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from importlib import import_module

import torch

from ascops._runtime.arguments import Array
from ascops._runtime.errors import AclnnError
from ascops._runtime.kind import Key, Kind
from ascops._runtime.library import npu_library
from ascops._runtime.spec import Spec, dtype_name
from ascops._runtime.torch_private import dispatches_itself, has_tangent

# NCHW, NHWC, ND and NCDHW, in which torch_npu's strides mean what they say.
_BASE_FORMATS = (0, 1, 2, 30)
_FORMAT_ND = 2
_CPU = torch.device("cpu")  # Keys that hold one object are quicker to compare.
_PLAIN, _STRIDED = {torch.Tensor, torch.nn.Parameter}, torch.strided
USE_PROFILE = "to estimate a model from shapes alone, use ascops.torch.profile(model, soc=...)"
USE_OPS = "use torch.ops.ascops, or aten's operator under ascops.torch.enabled()"
_NO_DATA = f"a tensor has no data, as under a torch.func transform or a fake tensor mode; {USE_OPS}"
_NO_GRAPH = (
    "a tensor requires grad, and as in PyTorch a call with out= cannot keep its graph; "
    "drop out=, detach the tensor or use torch.no_grad()"
)


class FollowedError(AclnnError):
    """Autograd or a transform follows a tensor that the kernel would touch."""


class TorchNpu:
    def __init__(self, device: torch.device) -> None:
        self._device, self._npu = device, import_module("torch_npu").npu
        self.library = npu_library()

    def activated(self) -> AbstractContextManager[object]:
        scope: AbstractContextManager[object] = self._npu.device(self._device)
        return scope

    def stream(self) -> int:
        # The getter drains torch_npu's task queue. A kept value would let a launch overtake it.
        stream: int = self._npu.current_stream(self._device).npu_stream
        return stream


def _has_private_format(tensor: Array) -> bool:
    return int(import_module("torch_npu").get_npu_format(tensor)) not in _BASE_FORMATS


class TorchKind(Kind):
    resizes_empty_outs = True

    def __init__(self, above_autograd: bool) -> None:
        self._above_autograd = above_autograd

    def accept(self, array: Array, is_out: bool = False) -> Array:
        if not isinstance(array, torch.Tensor) or dispatches_itself(array):
            advice = f"; {USE_OPS}" if isinstance(array, torch.Tensor) else ""
            raise TypeError(f"expected a plain torch tensor, not {type(array).__name__}{advice}")
        if array.layout is not torch.strided or array.is_nested:
            raise AclnnError(f"a tensor is nested or has layout {array.layout}; it must be dense")
        if is_out and array.is_inference() and not torch.is_inference_mode_enabled():
            raise AclnnError("out is an inference tensor; only inference mode may write to it")
        if is_out and array.numel() == 0:  # It will be resized, so no launch will check it.
            self.address(array, 0)
        return array

    def keys(self, arrays: list[Array], are_outs: bool = False) -> tuple[Key | None, ...]:
        keys: list[Key | None] = []
        for x in arrays:
            if are_outs or type(x) not in _PLAIN or x.layout is not _STRIDED or x.is_nested:
                if x is None:
                    keys.append(None)
                    continue
                self.accept(x, are_outs)
            keys.append((x.shape, x.stride(), x.dtype, _CPU if x.is_cpu else x.device))
        return tuple(keys)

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
            advice = f", or {USE_PROFILE}" if place.type == "meta" else ""
            raise AclnnError(
                f"the tensors are on {place}; move them to cpu or npu with .to(){advice}"
            )
        return TorchNpu(place) if place.type == "npu" else None

    def allocator(self, spec: Spec, place: torch.device) -> Callable[[], Array]:
        dtype = getattr(torch, spec.dtype)
        return partial(torch.empty_strided, spec.shape, spec.strides, dtype=dtype, device=place)

    def pointer(self, array: Array) -> int:
        try:
            pointer: int = array.data_ptr()
        except RuntimeError:
            raise FollowedError(_NO_DATA) from None
        if not pointer and array.numel():
            raise FollowedError(_NO_DATA)
        return pointer

    def address(self, array: Array, span_bytes: int) -> int | None:
        if self._above_autograd and (
            (array.requires_grad and torch.is_grad_enabled()) or has_tangent(array)
        ):
            raise FollowedError(_NO_GRAPH)
        pointer, itemsize = self.pointer(array), array.itemsize
        # A storage can be shrunk under its views, as sharded training does.
        stored = array.untyped_storage().nbytes()
        if span_bytes and array.storage_offset() * itemsize + span_bytes > stored:
            raise AclnnError(
                f"a tensor of shape {tuple(array.shape)} reaches past its storage of {stored} bytes"
            )
        if pointer % itemsize or array.is_conj() or array.is_neg():
            return None
        return pointer if array.is_cpu or not _has_private_format(array) else None

    def copy(self, array: Array) -> Array:
        if array.is_cpu or not _has_private_format(array):
            return array.clone()
        return import_module("torch_npu").npu_format_cast(array, _FORMAT_ND)

    def deliver(self, out: Array, result: Array) -> None:
        if result is out:
            torch.autograd.graph.increment_version(out)
            return
        if out.shape != result.shape:
            out.resize_(result.numel()).as_strided_(result.shape, result.stride())
        out.copy_(result)


TENSORS, BELOW_AUTOGRAD = TorchKind(above_autograd=True), TorchKind(above_autograd=False)
