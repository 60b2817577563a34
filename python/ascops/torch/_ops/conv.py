"""aten's convolution and its gradients."""

import math
from functools import partial
from typing import Any

from torch import Tensor

from ascops._ops import conv
from ascops._ops.common import per_axis, surely
from ascops.torch._replacement import replace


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


def _multiply_adds(input: Tensor, weight: Tensor, output_shape: Any, transposed: bool) -> int:
    return math.prod([*(input.shape if transposed else output_shape), *weight.shape[1:]])


def _forward_work(input: Tensor, weight: Tensor, bias: Any, *attributes: Any) -> int:
    (shape,) = _shapes(input, weight, bias, *attributes)
    return _multiply_adds(input, weight, shape, transposed=attributes[3])


def _gradient_work(grad: Tensor, input: Tensor, weight: Tensor, *attributes: Any) -> int:
    transposed, mask = attributes[4], attributes[-1]
    return _multiply_adds(input, weight, grad.shape, transposed) * int(mask[0] + mask[1])


_replace = partial(replace, family="convolution", on_request=True)
_replace(conv.convolution, shapes=_shapes, multiply_adds=_forward_work)
_replace(conv.convolution_backward, shapes=_gradient_shapes, multiply_adds=_gradient_work)
