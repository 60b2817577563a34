"""Puts our kernels in the place of aten's in the dispatcher, and takes them out again."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple

import torch

from ascops._runtime import torch_private
from ascops._runtime.errors import RUNTIME_ERROR, AclnnError
from ascops._runtime.trace import current_scope
from ascops._runtime.versions import can_override
from ascops.torch._replacement import REPLACEMENTS, Names, chosen
from ascops.torch._stats import attempt, count_pass

_DISPATCH_KEYS = {"cpu": "CPU", "npu": "PrivateUse1"}


class _Settings(NamedTuple):
    devices: tuple[str, ...]
    operators: tuple[str, ...]
    always: bool


_lock = threading.RLock()
_settings: _Settings | None = None
_library: Any = None


def _kernel(name: str, original: Any, always: bool) -> Callable[..., Any]:
    operator, wins = REPLACEMENTS[name].operator, REPLACEMENTS[name].wins_on_cpu

    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        reason = operator.obstacle(*args, **kwargs) if operator.obstacle else None
        if reason is None and not (always or current_scope.get() or wins(*args, **kwargs)):
            reason = "PyTorch's CPU kernel is as fast"
        result = reason or attempt(operator, args, kwargs)
        if not isinstance(result, str):
            return result
        count_pass(name, result)
        return original.call_boxed(keyset, *args, **kwargs)

    torch_private.hide_from_dynamo(kernel)
    return kernel


def _register(library: Any, name: str, device: str, always: bool) -> None:
    key = _DISPATCH_KEYS[device]
    full, *shorter = REPLACEMENTS[name].overloads
    # Without a kernel of its own a shorter overload calls the full one, and would count twice.
    for overload in [full, *(other for other in shorter if torch_private.has_kernel(other, key))]:
        kernel = _kernel(name, torch.library.get_kernel(overload, key), always)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            library.impl(overload, kernel, key, with_keyset=True, allow_override=True)


def _apply(settings: _Settings | None) -> None:
    global _library, _settings
    with _lock:
        if _library is not None:
            torch_private.unregister(_library)
        _library, _settings = None, settings
        if settings is None:
            return
        _library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
        for device in settings.devices:
            for name in settings.operators:
                _register(_library, name, device, settings.always or device == "npu")


def _devices(names: Names) -> tuple[str, ...]:
    if names is None:
        return ("cpu", "npu") if "torch_npu" in sys.modules else ("cpu",)
    devices = tuple(dict.fromkeys([names] if isinstance(names, str) else names))
    for device in devices:
        if device not in _DISPATCH_KEYS:
            raise ValueError(f"devices holds {device!r}; each must be 'cpu' or 'npu'")
    if "npu" in devices:
        try:
            import_module("torch_npu")  # Its kernels must be in place before ours go over them.
        except ImportError as error:
            raise AclnnError(
                f"torch_npu does not import ({error}); install the release that matches torch "
                f"{torch.__version__}, and source CANN's set_env.sh",
                RUNTIME_ERROR,
            ) from error
    return devices


def enable(devices: Names = None, operators: Names = None, *, always: bool = False) -> None:
    """Runs aten's means and its pad, pool and convolution gradients on ascops, on every thread.

    `devices` holds "cpu" or "npu"; by default the CPU, and the NPU if torch_npu is imported.
    `operators` holds aten names or families: mean, pad, avg_pool, max_pool and convolution.
    A CPU call stays with PyTorch unless ours is faster, `always` is set, or it is made inside
    `ascops.emulate`. Enabling again replaces the settings.
    """
    if not can_override(torch.__version__):
        raise AclnnError(
            f"torch is {torch.__version__}, and the override needs 2.9 or later; upgrade it, or "
            "use ascops.torch.backend(), rewrite() or the array API",
            RUNTIME_ERROR,
        )
    _apply(_Settings(_devices(devices), chosen(operators), always))


def disable() -> None:
    """Puts back the kernels that `enable` found."""
    _apply(None)


@contextmanager
def enabled(
    devices: Names = None, operators: Names = None, *, always: bool = False
) -> Iterator[None]:
    """`enable` for a block, after which the earlier settings return."""
    with _lock:
        earlier = _settings
        enable(devices, operators, always=always)
    try:
        yield
    finally:
        _apply(earlier)
