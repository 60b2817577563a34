"""aten's max pools and their gradients."""

from typing import Any

import torch
from torch import Tensor

from ascops._ops import max_pool
from ascops._ops.common import per_axis
from ascops.torch._replacement import like_input, replace

aten = torch.ops.aten


def _with_depth(*lists: Any) -> list[list[int]]:
    """Kernel, stride, padding and dilation for 3-D, where torch_npu has indices and no mask."""
    kernel, stride, padding, dilation = lists + ((), (), (0,), (1,))[len(lists) :]
    given = (kernel, stride or kernel, padding, dilation)
    return [[first, *per_axis(each, 2)] for first, each in zip((1, 1, 0, 1), given, strict=True)]


def _replace(name: str, axes: int) -> None:
    forward, backward = getattr(aten, name), getattr(aten, f"{name}_backward")
    may_mask = name == "max_pool2d_with_indices"

    def pool(input: Tensor, *window: Any, **named: Any) -> Any:
        if input.is_cpu or not may_mask:
            return forward(input, *window, **named)
        found = aten.max_pool3d_with_indices(
            input.unsqueeze(-3), *_with_depth(*window[:4]), *window[4:], **named
        )
        return tuple(each.squeeze(-3) for each in found)

    def without_strays(grad: Tensor, input: Tensor, *others: Any) -> Any:
        """aten's kernel writes wherever an index points, even outside the tensor."""
        *window, indices = others
        if may_mask and indices.dtype == torch.int8:  # A mask, from torch_npu's forward pass.
            return backward(grad, input, *others)
        if indices.numel() and grad.shape == indices.shape:
            inside = max_pool.in_own_window(axes, input.shape, indices, *window[:4])
            grad, indices = grad.where(inside, 0), (indices * inside).contiguous()
        if indices.is_cpu or not may_mask:
            return backward(grad, input, *window, indices.long() if indices.is_cpu else indices)
        grad, input, indices = (each.unsqueeze(-3) for each in (grad, input, indices.int()))
        window = [*_with_depth(*window[:4]), window[4]]
        return aten.max_pool3d_with_indices_backward(grad, input, *window, indices).squeeze(-3)

    replace(
        getattr(max_pool, name),
        "max_pool",
        shapes=lambda *args, **named: [forward(*args, **named)[0].shape] * 2,
        fallback=pool,
    )
    gradient = getattr(max_pool, f"{name}_backward")
    replace(gradient, "max_pool", shapes=like_input, fallback=without_strays)


for _axes in (2, 3):
    _replace(f"adaptive_max_pool{_axes}d", _axes)
    _replace(f"max_pool{_axes}d_with_indices", _axes)
