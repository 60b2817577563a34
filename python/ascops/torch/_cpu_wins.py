"""Where our kernels beat PyTorch's on a CPU, by enough to pay for the Python around them.

Each function takes its operator's arguments. docs/torch.md has the measurements behind them.
"""

from typing import Any

import torch
from torch import Tensor

_SHORT = (torch.float16, torch.bfloat16)
_FLOATS = (torch.float32, *_SHORT)
_LEAST_ELEMENTS = 1 << 16


def mean(
    x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: torch.dtype | None = None
) -> bool:
    return x.dtype in _SHORT and x.numel() >= _LEAST_ELEMENTS and (dtype or x.dtype) in _FLOATS


def pad_or_average_pool(grad: Tensor, input: Tensor, *attributes: Any) -> bool:
    return input.numel() >= _LEAST_ELEMENTS and input.dtype in _FLOATS


def never(*arguments: Any) -> bool:
    return False


def convolution(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> bool:
    return False
