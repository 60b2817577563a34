"""Where our kernels beat PyTorch's on a CPU, by enough to pay for the Python around them.

Each function takes its operator's arguments. The choice depends on nothing but the call and the
machine, so that a run repeats bit for bit.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

_SHORT = (torch.float16, torch.bfloat16)
_FLOATS = (torch.float32, *_SHORT)
_LEAST_ELEMENTS = 1 << 17
_LEAST_PRODUCTS = 1 << 22
_LEAST_CHANNELS = 16  # Fewer leave the cube's blocks mostly empty.


def _is_large(x: Tensor) -> bool:
    return x.numel() >= _LEAST_ELEMENTS and x.dtype in _FLOATS


def mean(
    x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> bool:
    return x.dtype in _SHORT and _is_large(x) and (dtype or x.dtype) in _FLOATS


def pad(grad: Tensor, input: Tensor, padding: Sequence[int]) -> bool:
    # PyTorch's kernels use vectors only along a last channel axis.
    return _is_large(input) and input.stride(-1) == 1


def avg_pool(
    grad: Tensor, input: Tensor, kernel: Sequence[int], stride: Sequence[int], *others: Any
) -> bool:
    if not _is_large(input):
        return False
    return input.stride(-1) == 1 or any(s < k for s, k in zip(stride, kernel, strict=False))


def max_pool(*arguments: Any) -> bool:
    return False


@cache
def _has_tuned_convolution(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return False
    name = "fp16" if dtype == torch.float16 else "bf16"
    return bool(getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported")())


def convolution(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> bool:
    if input.dtype not in _SHORT or _has_tuned_convolution(input.dtype):
        return False
    if min(input.dim(), weight.dim()) < 3 or min(input.shape[1], weight.shape[0]) < _LEAST_CHANNELS:
        return False
    return grad.numel() * weight.numel() >= _LEAST_PRODUCTS * weight.shape[0]
