"""aten's convolution and its gradients."""

from typing import Any

from torch import Tensor

from ascops._ops import conv
from ascops._ops.common import per_axis, surely
from ascops._runtime.torch_private import has_onednn_convolution
from ascops.torch._replacement import replace

_LEAST_PRODUCTS = 1 << 22
_LEAST_CHANNELS = 16  # Fewer leave the cube's blocks mostly empty.


def _shapes(input: Tensor, weight: Tensor, bias: Any, *attributes: Any) -> list[Any]:
    stride, padding, dilation, transposed, output_padding, groups = attributes
    axes, sizes = input.dim() - 2, []
    steps, gaps, extra = (per_axis(each, axes) for each in (stride, dilation, output_padding))
    for i, (front, back) in enumerate(conv.sides_of(padding, axes)):
        size, reach = input.shape[2 + i], (weight.shape[2 + i] - 1) * gaps[i] + 1 - front - back
        sizes.append(
            (size - 1) * steps[i] + reach + extra[i]
            if transposed
            else (size - reach) // steps[i] + 1
        )
    channels = weight.shape[1] * groups if transposed else weight.shape[0]
    return [[input.shape[0], 0 if surely(input.shape[1] == 0) else channels, *sizes]]


def _gradient_shapes(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> list[Any]:
    transposed = attributes[4]
    return [input.shape, weight.shape, grad.shape[1:2] if transposed else weight.shape[:1]]


def _wins(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> bool:
    if input.itemsize != 2 or has_onednn_convolution(input.dtype):
        return False
    if min(input.dim(), weight.dim()) < 3 or min(input.shape[1], weight.shape[0]) < _LEAST_CHANNELS:
        return False
    windows = input if attributes[4] else grad
    return windows.numel() * weight.numel() >= _LEAST_PRODUCTS * weight.shape[0]


replace(conv.convolution, "convolution", shapes=_shapes)
replace(conv.convolution_backward, "convolution", shapes=_gradient_shapes, wins_on_cpu=_wins)
