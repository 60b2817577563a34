"""aten's average-pooling gradients."""

from typing import Any

from torch import Tensor

from ascops._ops import avg_pool
from ascops.torch._replacement import is_large, like_input, replace


def _wins(grad: Tensor, input: Tensor, kernel: Any, stride: Any, *others: Any) -> bool:
    overlaps = (step < size for step, size in zip(stride, kernel, strict=False))
    return is_large(input) and (input.stride(-1) == 1 or any(overlaps))


replace(avg_pool.avg_pool2d_backward, "avg_pool", shapes=like_input, wins_on_cpu=_wins)
replace(avg_pool.avg_pool3d_backward, "avg_pool", shapes=like_input, wins_on_cpu=_wins)
