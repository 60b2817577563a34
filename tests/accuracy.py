"""The accuracy rule, and the modes that every operator is checked in."""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import ascops
import numpy as np
import torch
from ascops._call import call
from ascops._numpy_kind import NumpyKind

A2 = "Ascend910B1"
REGBASE = "Ascend950PR_9579"
MODES = ["fast", A2, REGBASE]
NPU = "npu"
FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def running_in(mode):
    if mode == NPU:
        return through_the_npu()
    return nullcontext() if mode == "fast" else ascops.emulate(mode)


def as_tensor(array):
    if not isinstance(array, np.ndarray | np.generic):
        return array
    dense = NumpyKind().plain(array).copy()
    flat = torch.empty(dense.shape, dtype=getattr(torch, dense.dtype.name))
    whole(flat).view(torch.uint8).numpy()[:] = dense.reshape(-1).view(np.uint8)
    return flat


def whole(tensor):
    """All of a tensor's storage, so that a copy keeps its strides and gaps."""
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


def to_npu(tensor):
    return whole(tensor).to(NPU).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def call_on_npu(planner, inputs, attributes, outs):
    """Sends a call's host arrays to the device, and brings its results back."""
    hosts = [as_tensor(out) for out in outs or ()]
    there = tuple(None if out is None else to_npu(out) for out in hosts)
    moved = tuple(to_npu(as_tensor(x)) for x in inputs)
    try:
        found = call(planner, moved, attributes, there or None)
    finally:  # A refusal must have left them as they were.
        for host, out in zip(hosts, there, strict=True):
            if out is not None:
                whole(host).copy_(whole(out))
    results = []
    for i, result in enumerate(found if isinstance(found, tuple) else (found,)):
        out = outs[i] if outs else None
        result = None if result is None else result.cpu()
        if result is not None and not torch.is_tensor(inputs[0]):
            raw = result.contiguous().reshape(-1).view(torch.uint8).numpy()
            result = raw.view(str(result.dtype).removeprefix("torch.")).reshape(result.shape)
            if out is not None:
                out[...] = result
        results.append(result if out is None else out)
    return tuple(results) if isinstance(found, tuple) else results[0]


@contextmanager
def through_the_npu():
    """Lets a test written for host arrays run its operator on npu tensors."""
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith(("ascops._ops.", "ascops.aclnn")) and hasattr(module, "call"):
                patches.enter_context(mock.patch.object(module, "call", call_on_npu))
        yield


def widened(tensor):
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64).contiguous()


def parts(tensor):
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def magnitudes(tensor):
    """Absolute values, with real and imaginary parts kept apart."""
    wide = widened(tensor)
    return torch.view_as_complex(parts(wide).abs()) if wide.is_complex() else wide.abs()


def assert_accurate(got, reference, mass):
    """|got - ref| <= eps |ref| + 2^-16 mass + tiny, and non-finite only where ref is."""
    assert got.shape == reference.shape
    info = torch.finfo(got.dtype)
    tiny = 2.0**-24 if got.dtype == torch.float16 else info.tiny
    share = 2.0**-45 if parts(got).dtype == torch.float64 else 2.0**-16
    rounded = parts(reference).to(parts(got).dtype).double()
    got, reference, mass = parts(widened(got)), parts(reference), parts(mass).abs()
    bound = info.eps * reference.abs() + share * mass + tiny
    same = (got == rounded) | (got.isnan() & reference.isnan())
    # A result within the bound of the largest finite value may round either way.
    at_limit = got.isinf() & reference.isfinite() & (got.sign() * reference + bound > info.max)
    close = (got - reference).abs() <= bound
    wrong = ~(same | at_limit | (close & reference.isfinite()))
    if wrong.any():
        where = tuple(wrong.nonzero()[0].tolist())
        raise AssertionError(
            f"{int(wrong.sum())} of {wrong.numel()} wrong, first at {where}: "
            f"got {got[where]}, expected {reference[where]} +- {bound[where]}"
        )


def assert_linear_map(got, reference, source):
    """Checks `got` against `reference(source)`, where `reference` only adds and scales."""
    assert_accurate(got, reference(widened(source)), reference(magnitudes(source)))
