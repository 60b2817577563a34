"""aten's max-pooling gradients."""

from typing import Any

import torch
from torch import Tensor

from ascops._ops import max_pool
from ascops._runtime.api import Function
from ascops.torch._replacement import like_input, replace


def _replace(function: Function, axes: int) -> None:
    aten = getattr(torch.ops.aten, function.__name__)

    def without_strays(grad: Tensor, input: Tensor, *others: Any) -> Any:
        """aten's kernel writes wherever an index points, even outside the tensor."""
        *window, indices = others
        if indices.numel() and grad.shape == indices.shape:
            inside = max_pool.in_own_window(axes, input.shape, indices, *window[:4])
            grad, indices = grad.where(inside, 0), (indices * inside).contiguous()
        return aten(grad, input, *window, indices.long() if indices.is_cpu else indices)

    replace(function, "max_pool", shapes=like_input, fallback=without_strays)


_replace(max_pool.adaptive_max_pool2d_backward, axes=2)
_replace(max_pool.adaptive_max_pool3d_backward, axes=3)
_replace(max_pool.max_pool3d_with_indices_backward, axes=3)
