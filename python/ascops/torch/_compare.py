"""Times one call on ascops and on the native kernel, and checks that the results agree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ascops._runtime.timing import paired_seconds

_ROUNDS = 5
_HF32_EPSILON = 2**-10  # torch_npu's convolutions round float32 operands to this by default.
_SUMMING_ERROR = 2**-16  # Of the same sum over absolute values, as in the accuracy rule.


def microseconds(device: torch.device, *calls: Callable[[], Any]) -> list[float]:
    wait = partial(torch.get_device_module(device).synchronize, device)
    return [1e6 * seconds for seconds in paired_seconds(calls, 0, _ROUNDS, wait)]


def _results(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _largest(x: Tensor) -> float:
    return x.abs().nan_to_num(0, 0, 0).max().item() if x.numel() else 0


def _magnitudes(x: Any) -> Any:
    return x.cpu().abs().to(x.device) if torch.is_tensor(x) and x.is_floating_point() else x


def _within(ours: Tensor, theirs: Tensor, mass: Tensor | None) -> bool:
    on_cpu, ours, theirs = ours.is_cpu, ours.cpu(), theirs.cpu()
    if not (ours.is_floating_point() or ours.is_complex()):
        return ours.long().equal(theirs.long())
    info = torch.finfo(ours.dtype)
    epsilon = max(info.eps, 0 if on_cpu else _HF32_EPSILON)
    bound = 4 * epsilon * _largest(theirs) + info.tiny * info.eps
    bound += 0 if mass is None else _SUMMING_ERROR * _largest(mass.cpu())
    wide = torch.promote_types(ours.dtype, torch.float32)
    return ours.to(wide).allclose(theirs.to(wide), rtol=0, atol=bound, equal_nan=True)


def agree(ours: Any, theirs: Any, native: Callable[..., Any], args: Any) -> bool:
    """`theirs` is `native(*args)`. It has errors of its own, so the bound is for a whole tensor."""
    # Some native kernels also return a result that was masked off.
    pairs = [(i, x, _results(theirs)[i]) for i, x in enumerate(_results(ours)) if x is not None]
    if any(y is None or x.shape != y.shape for _, x, y in pairs):
        return False
    doubtful = [(i, x, y) for i, x, y in pairs if not _within(x, y, None)]
    if not doubtful:
        return True
    # Where terms cancel, as before a normalisation, the results are mostly rounding errors.
    masses = _results(native(*map(_magnitudes, args)))
    return all(_within(x, y, masses[i]) for i, x, y in doubtful)
