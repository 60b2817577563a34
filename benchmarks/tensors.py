"""Moves a case's NumPy arrays to torch, on the host or an NPU, and back."""

from functools import cache
from importlib import import_module

import numpy as np
import torch
from ascops._runtime.numpy_kind import ARRAYS


def as_tensor(array):
    """A copy with the same strides, aligned as torch's allocator does it."""
    if not isinstance(array, np.ndarray | np.generic):
        return array
    array = ARRAYS.accept(array)
    spec = ARRAYS.spec(ARRAYS.key(array))
    memory = torch.empty(spec.span(), dtype=getattr(torch, spec.dtype))
    if array.size:
        raw = memory.view(torch.uint8).numpy()
        np.ndarray(array.shape, array.dtype, raw, 0, array.strides)[...] = array
    return memory.as_strided(spec.shape, spec.strides)


def as_array(tensor):
    """Takes a tuple of results too."""
    if isinstance(tensor, tuple):
        return tuple(map(as_array, tensor))
    if not torch.is_tensor(tensor):
        return tensor
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    name = str(tensor.dtype).removeprefix("torch.")
    return flat.view(torch.uint8).numpy().view(name).reshape(tensor.shape)


def on_tensors(case, convert=as_tensor):
    kwargs = {name: getattr(torch, x) if name == "dtype" else x for name, x in case.kwargs.items()}
    return case.holding(list(map(convert, case.arrays)))._replace(kwargs=kwargs)


def with_aten(case):
    """A case on tensors, with PyTorch's operator in the place of ours."""
    from ascops.torch._replacement import REPLACEMENTS

    return case._replace(function=REPLACEMENTS[case.function.__name__].overloads[0])


def whole(tensor):
    """All of a tensor's storage, so that a copy keeps its strides and gaps."""
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


def to_npu(tensor):
    return (
        whole(tensor).to("npu").as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    )


@cache
def why_no_npu():
    try:
        torch_npu = import_module("torch_npu")
    except ImportError as error:
        return f"no NPU: torch_npu does not import ({error})"
    return None if torch_npu.npu.is_available() else "no NPU: torch_npu finds no device"
