"""aten's mean."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from ascops._ops import reduce
from ascops._ops.common import named
from ascops._runtime import torch_private
from ascops._runtime.spec import ACL_DTYPES
from ascops.torch._replacement import replace

aten = torch.ops.aten
_ARGUMENTS = "Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None"


def _shapes(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> list[Any]:
    return [torch.sum(x, dim, keepdim).shape]  # Which checks dim, and unlike a mean takes integers.


def _cast_then_mean(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return aten.mean.dim(x.to(dtype or x.dtype), dim, keepdim)


def _fuse_cast(mean: Node) -> None:
    """Ours converts each element before adding it, so it can stand for a cast and a mean."""
    cast: Any = mean.args[0]
    if cast.target not in torch_private.casts() or cast.args[0].meta.get("val") is None:
        return
    before, after = cast.args[0].meta["val"], cast.meta["val"]
    if (before.device, before.layout) != (after.device, after.layout):
        return
    if named(before.dtype) not in ACL_DTYPES or before.is_complex() > after.is_complex():
        return
    # An exported graph may write in place, so that the source is no longer what was cast.
    schemas = (torch_private.schema(node.target) for node in mean.graph.nodes if cast < node < mean)
    writes = any(schema and schema.is_mutable for schema in schemas)
    if mean.kwargs.get("dtype") in (None, after.dtype) and not writes:
        mean.update_arg(0, cast.args[0])
        mean.update_kwarg("dtype", after.dtype)
        if not cast.users:
            mean.graph.erase_node(cast)


replace(
    reduce.mean,
    "mean",
    [aten.mean.dim, aten.mean.default],
    shapes=_shapes,
    fallback=_cast_then_mean,
    fuse=_fuse_cast,
    schema=f"({_ARGUMENTS}) -> Tensor",
)
