"""aten's padding gradients."""

from typing import Any

from torch import Tensor

from ascops._ops import pad
from ascops.torch._replacement import is_large, like_input, replace


def _wins(grad: Tensor, input: Tensor, padding: Any) -> bool:
    # PyTorch's kernels use vectors only along a last channel axis.
    return is_large(input) and input.stride(-1) == 1


for _name in pad.__all__:
    replace(getattr(pad, _name), "pad", shapes=like_input, wins_on_cpu=_wins)
