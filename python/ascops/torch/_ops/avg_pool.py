"""aten's average pools and their gradients."""

from typing import Any

import torch
from torch import Tensor

from ascops._ops import avg_pool
from ascops.torch._replacement import is_large, like_input, replace

aten = torch.ops.aten


def _gradient_wins(grad: Tensor, input: Tensor, kernel: Any, stride: Any, *others: Any) -> bool:
    overlaps = (step < size for step, size in zip(stride, kernel, strict=False))
    return is_large(input) and (input.stride(-1) == 1 or any(overlaps))


def _wins(input: Tensor, *others: Any, **named: Any) -> bool:
    return is_large(input) and input.stride(-1) == 1


def _adaptive_shapes(input: Tensor, output_size: Any) -> list[Any]:
    return [[*input.shape[: -len(output_size)], *output_size]]


for _axes in (2, 3):
    _name = f"avg_pool{_axes}d"
    replace(
        getattr(avg_pool, _name),
        "avg_pool",
        shapes=lambda *args, _name=_name, **kwargs: [getattr(aten, _name)(*args, **kwargs).shape],
        wins_on_cpu=_wins,
    )
    replace(
        getattr(avg_pool, f"{_name}_backward"),
        "avg_pool",
        shapes=like_input,
        wins_on_cpu=_gradient_wins,
    )
    # The public operator calls the private one, unless a backend has its own, as torch_npu does.
    replace(
        getattr(avg_pool, f"adaptive_{_name}"),
        "avg_pool",
        [getattr(aten, f"{mark}adaptive_{_name}").default for mark in ("_", "")],
        shapes=_adaptive_shapes,
        wins_on_cpu=_wins,
    )
    replace(
        getattr(avg_pool, f"adaptive_{_name}_backward"),
        "avg_pool",
        [getattr(aten, f"_adaptive_{_name}_backward").default],
        shapes=like_input,
        wins_on_cpu=lambda grad, input: _wins(input),
    )
