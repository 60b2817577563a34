"""Why an aten call must stay with PyTorch, or None where it need not.

These name the valid calls that we have no kernel for, and the calls that we would take but PyTorch
refuses. What both refuse is left to the C entries. Each function takes its operator's arguments,
and reads no data, so that it serves a traced graph too.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ascops._spec import ACL_DTYPES

_MOST_AXES = 8
_KNOWN = frozenset(getattr(torch, name) for name in ACL_DTYPES)
_SHORT = (torch.float16, torch.bfloat16)
_CUBE = frozenset({torch.float32, *_SHORT})
_REAL = _CUBE | {torch.float64}
_FLOATING = _REAL | {torch.complex64, torch.complex128}


def _gradient(dtypes: frozenset[torch.dtype], grad: Tensor, input: Tensor) -> str | None:
    if input.dtype not in dtypes:
        return f"dtype {input.dtype}"
    if grad.dtype != input.dtype:
        return "mixed dtypes"
    # There is no work to take over, and PyTorch has its own rules for which axes may be empty.
    return "an empty tensor" if input.numel() == 0 or grad.numel() == 0 else None


def mean(
    x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> str | None:
    result = dtype or x.dtype
    if result not in _FLOATING:
        return f"dtype {result}"
    if x.dtype not in _KNOWN:
        return f"dtype {x.dtype}"
    if x.dtype.is_complex and not result.is_complex:
        return "complex to real"  # Of which PyTorch warns.
    return f"rank above {_MOST_AXES}" if x.dim() > _MOST_AXES else None


def pad(grad: Tensor, input: Tensor, padding: Sequence[int]) -> str | None:
    return _gradient(_FLOATING, grad, input)


def avg_pool2d(grad: Tensor, input: Tensor, *attributes: Any) -> str | None:
    # To the C entry, 0 means that there is no override.
    return "divisor_override is 0" if attributes[-1] == 0 else _gradient(_REAL, grad, input)


def avg_pool3d(grad: Tensor, input: Tensor, kernel: Sequence[int], *others: Any) -> str | None:
    if input.dtype in _SHORT and input.device.type == "cpu":
        return f"dtype {input.dtype}"
    if any(size < k for size, k in zip(input.shape[-3:], [*kernel] * 3, strict=False)):
        return "an input smaller than the kernel"
    return avg_pool2d(grad, input, *others)


def max_pool(grad: Tensor, input: Tensor, *others: Any) -> str | None:
    indices = others[-1]
    # torch_npu's forward passes give int32.
    if indices.dtype != torch.int64 and indices.device.type == "cpu":
        return f"indices of dtype {indices.dtype}"
    return _gradient(_REAL, grad, input)


def convolution(
    grad: Tensor,
    input: Tensor,
    weight: Tensor,
    bias_sizes: Sequence[int] | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    output_mask: Sequence[bool],
) -> str | None:
    if transposed:
        return "a transposed convolution"
    if weight.dtype != input.dtype:
        return "mixed dtypes"
    if len(padding) not in (1, weight.dim() - 2):
        return "padding for each side"
    if any(amount != 0 for amount in output_padding):
        return "output_padding"
    return _gradient(_CUBE, grad, input)
