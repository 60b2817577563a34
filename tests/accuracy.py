"""The modes that every operator is checked in, and the accuracy rule for tensors."""

from contextlib import nullcontext
from unittest import mock

import ascops
import numpy as np
import torch
from ascops._runtime import api
from ascops._runtime.api import call
from ascops._testing import accuracy

from benchmarks.common import A2, REGBASE
from benchmarks.tensors import as_array, as_tensor, to_npu, whole

MODES = ["fast", A2, REGBASE]
NPU = "npu"
FLOATS = [torch.float32, torch.float16, torch.bfloat16]


def running_in(mode):
    if mode == NPU:
        return mock.patch.object(api, "call", call_on_npu)
    return nullcontext() if mode == "fast" else ascops.emulate(mode)


def call_on_npu(operator, inputs, attributes, outs):
    """Sends a call's host arrays to the device, and brings its results back."""
    hosts = [as_tensor(out) for out in outs]
    there = tuple(None if out is None else to_npu(out) for out in hosts)
    moved = tuple(x if x is None else to_npu(as_tensor(x)) for x in inputs)
    try:
        found = call(operator, moved, attributes, there)
    finally:  # A refusal must have left them as they were.
        for host, out in zip(hosts, there, strict=True):
            if out is not None:
                whole(host).copy_(whole(out))
    results = []
    for i, result in enumerate(found if isinstance(found, tuple) else (found,)):
        out = outs[i] if outs else None
        result = None if result is None else result.cpu()
        if result is not None and not torch.is_tensor(inputs[0]):
            result = as_array(result)
            if out is not None:
                out[...] = result
        results.append(result if out is None or result is None else out)
    return tuple(results) if isinstance(found, tuple) else results[0]


def assert_linear_map(got, reference, source):
    """Checks `got` against `reference(source)`, where `reference` only adds and scales."""
    wide = as_array(source.to(torch.complex128 if source.is_complex() else torch.float64))
    mass = as_array(reference(as_tensor(accuracy.magnitudes(wide))))
    if source.dtype in (torch.float64, torch.complex128) and np.all(abs(wide) < 1e30):
        # PyTorch's own long float64 sums break the rule. Those of values cut to 24 bits are exact.
        head = wide.astype(np.complex64 if source.is_complex() else np.float32).astype(wide.dtype)
        expected = as_array(reference(as_tensor(head)) + reference(as_tensor(wide - head)))
    else:
        expected = as_array(reference(as_tensor(wide)))
    assert got.shape == expected.shape
    wrong = np.argwhere(accuracy.error_shares(as_array(got), expected, mass) > 1)
    first = tuple(wrong[0]) if len(wrong) else None
    assert first is None, f"{len(wrong)} wrong; at {first}, {got[first]} for {expected[first]}"


def parts(tensor):
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor
