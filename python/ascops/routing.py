"""What the wrapper decides before a launch. These are pure functions of sizes.

Every C entry is right without them; they only make a call cheaper.
"""

from collections.abc import Sequence
from typing import NamedTuple


class MaxPoolRoute(NamedTuple):
    kernel_size: tuple[int, ...] | None  # Set where the call goes to the argmax entry.
    reason: str


def route_adaptive_max_pool(
    regbase: bool, input_size: Sequence[int], output_size: Sequence[int]
) -> MaxPoolRoute:
    """Chooses the entry for an adaptive max-pool gradient, given its spatial sizes."""
    if regbase:
        return MaxPoolRoute(None, "a RegBase chip scatters with SIMT, so rerouting saves nothing")
    sizes = list(zip(input_size, output_size, strict=True))
    if all(0 < count <= size and size % count == 0 for size, count in sizes):
        kernel = tuple(size // count for size, count in sizes)
        return MaxPoolRoute(kernel, f"every size is divisible, so kernel = stride = {list(kernel)}")
    return MaxPoolRoute(None, "not every input size is divisible by its output size")


def clamp_stride(
    stride: int, input_size: int, grad_size: int, total_padding: int, least: int = 1
) -> int:
    """Caps the factor by which one axis of a gradient is spread.

    With one window the stride is never stepped, so any that reaches past the padded input is as
    good as another. The padding must be in the bound: a stride of just `input_size` would leave
    room for a second window. A pool passes its kernel size as `least`, because under ceil_mode
    its one window may be longer than the padded input.
    """
    bound = max(input_size + total_padding, least, 1)
    return bound if grad_size == 1 and stride > bound else stride


def clamp_strides(
    strides: Sequence[int],
    input_size: Sequence[int],
    grad_size: Sequence[int],
    total_padding: Sequence[int],
    least: Sequence[int] = (1,),
) -> tuple[int, ...]:
    """`clamp_stride` for each spatial axis. A list of one value stands for every axis.

    Lists that do not fit together are returned as they are, for the C entry to refuse.
    """
    axes = len(input_size)
    lists = [
        [*values] * axes if len(values) == 1 and values is not grad_size else values
        for values in (strides, input_size, grad_size, total_padding, least)
    ]
    if axes == 0 or any(len(values) != axes for values in lists):
        return tuple(strides)
    clamped = tuple(map(clamp_stride, *lists))
    return tuple(strides) if list(clamped) == list(lists[0]) else clamped
