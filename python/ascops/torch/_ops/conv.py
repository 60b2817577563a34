"""aten's convolution gradients."""

from typing import Any

from torch import Tensor

from ascops._ops import conv
from ascops._runtime.torch_private import has_onednn_convolution
from ascops.torch._replacement import replace

_LEAST_PRODUCTS = 1 << 22
_LEAST_CHANNELS = 16  # Fewer leave the cube's blocks mostly empty.


def _shapes(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> list[Any]:
    transposed = attributes[4]
    return [input.shape, weight.shape, grad.shape[1:2] if transposed else weight.shape[:1]]


def _wins(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> bool:
    if input.itemsize != 2 or has_onednn_convolution(input.dtype):
        return False
    if min(input.dim(), weight.dim()) < 3 or min(input.shape[1], weight.shape[0]) < _LEAST_CHANNELS:
        return False
    return grad.numel() * weight.numel() >= _LEAST_PRODUCTS * weight.shape[0]


replace(conv.convolution_backward, "convolution", shapes=_shapes, wins_on_cpu=_wins)
