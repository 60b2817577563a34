"""aten's average pools and their gradients."""

from typing import Any

import torch
from torch import Tensor

from ascops._ops import avg_pool
from ascops.torch._replacement import like_input, replace

aten = torch.ops.aten


def _adaptive_shapes(input: Tensor, output_size: Any) -> list[Any]:
    return [[*input.shape[: -len(output_size)], *output_size]]


for _axes in (2, 3):
    _name = f"avg_pool{_axes}d"
    replace(
        getattr(avg_pool, _name),
        "avg_pool",
        shapes=lambda *args, _name=_name, **kwargs: [getattr(aten, _name)(*args, **kwargs).shape],
    )
    replace(
        getattr(avg_pool, f"{_name}_backward"),
        "avg_pool",
        shapes=like_input,
    )
    # The public operator calls the private one, unless a backend has its own, as torch_npu does.
    replace(
        getattr(avg_pool, f"adaptive_{_name}"),
        "avg_pool",
        [getattr(aten, f"{mark}adaptive_{_name}").default for mark in ("_", "")],
        shapes=_adaptive_shapes,
    )
    replace(
        getattr(avg_pool, f"adaptive_{_name}_backward"),
        "avg_pool",
        [getattr(aten, f"_adaptive_{_name}_backward").default],
        shapes=like_input,
    )
