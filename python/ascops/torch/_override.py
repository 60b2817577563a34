"""Puts our kernels in the place of aten's in the dispatcher, and takes them out again."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import torch

from ascops._runtime import torch_private
from ascops._runtime.errors import RUNTIME_ERROR, AclnnError
from ascops._runtime.torch_kind import USE_PROFILE
from ascops._runtime.trace import current_scope
from ascops._runtime.versions import can_override
from ascops.torch._choices import Source
from ascops.torch._policy import Policy, remembering
from ascops.torch._replacement import REPLACEMENTS, Names
from ascops.torch._stats import attempt, count_pass, measuring

_DISPATCH_KEYS = {"cpu": "CPU", "npu": "PrivateUse1"}


class _Settings(NamedTuple):
    devices: tuple[str, ...]
    policy: Policy


_lock = threading.RLock()
_settings: _Settings | None = None
_library: Any = None


@lru_cache(128)  # So that a step in a block of its own finds the verdicts of the step before.
def _objections(policy: Policy, name: str, device: str) -> Callable[[Any, Any], str | None] | None:
    judge = policy.judge(name, device)
    return judge and remembering(judge, REPLACEMENTS[name].operator)


def _kernel(policy: Policy, name: str, device: str, original: Any) -> Callable[..., Any]:
    operator, pass_on = REPLACEMENTS[name].operator, original.call_boxed
    obstacle, object_to = operator.obstacle, _objections(policy, name, device)

    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        if not measuring.get():
            # Most calls are passed on, with cold caches, so the judge comes first.
            result = (
                (object_to and not current_scope.get() and object_to(args, kwargs))
                or (obstacle and obstacle(*args, **kwargs))
                or attempt(operator, args, kwargs)
            )
            if type(result) is not str:
                return result
            count_pass(name, result)
        return pass_on(keyset, *args, **kwargs)

    return kernel


def _meta_kernel(original: Any) -> Callable[..., Any]:
    def kernel(keyset: Any, *args: Any, **kwargs: Any) -> Any:
        if current_scope.get() and not torch_private.in_dispatch_mode():  # A tracer or a profile.
            raise AclnnError(f"emulate needs data, and the tensors are on meta; {USE_PROFILE}")
        return original.call_boxed(keyset, *args, **kwargs)

    return kernel


def _register(name: str, key: str, kernel_over: Callable[[Any], Callable[..., Any]]) -> None:
    full, *shorter = REPLACEMENTS[name].overloads
    # Without a kernel of its own a shorter overload calls the full one, and would count twice.
    for overload in [full, *(other for other in shorter if torch_private.has_kernel(other, key))]:
        kernel = kernel_over(torch.library.get_kernel(overload, key))
        torch_private.hide_from_dynamo(kernel)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            _library.impl(overload, kernel, key, with_keyset=True, allow_override=True)


def _apply(settings: _Settings | None) -> None:
    global _library, _settings
    with _lock:
        if _library is not None:
            torch_private.unregister(_library)
        _library, _settings = None, settings
        if settings is None:
            return
        _library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
        devices, policy = settings
        for name in policy.operators:
            # Torch would keep calling a Python kernel for "Meta" itself after it is taken out.
            _register(name, "AutogradMeta", _meta_kernel)
            for device in devices:
                if policy.may_take(name, device):
                    _register(name, _DISPATCH_KEYS[device], partial(_kernel, policy, name, device))


def device_types(names: Names) -> tuple[str, ...]:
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


def enable(
    devices: Names = None,
    operators: Names = None,
    *,
    always: bool = False,
    choices: Source | None = None,
) -> None:
    """Runs aten's means, pools, convolutions and pad gradients on ascops, on every thread.

    `devices` holds "cpu" or "npu"; by default the CPU, and the NPU if torch_npu is imported.
    `operators` holds aten names or families: mean, pad, avg_pool, max_pool and convolution.
    `choices` is a file from a profile's `save`, which decides the calls that it lists. Any other
    call is taken if ours is expected to be faster, or `always` is set. On an NPU, convolutions
    are also taken if `operators` names them. Inside `ascops.emulate` every supported call is taken.
    Enabling again replaces the settings.
    """
    if not can_override(torch.__version__):
        raise AclnnError(
            f"torch is {torch.__version__}, and the override needs 2.9 or later; upgrade it, or "
            "use ascops.torch.backend(), rewrite() or the array API",
            RUNTIME_ERROR,
        )
    types = device_types(devices)
    policy = Policy.of(operators, always, choices, ["npu"] if "npu" in types else types)
    _apply(_Settings(types, policy))


def disable() -> None:
    """Puts back the kernels that `enable` found."""
    _apply(None)


@contextmanager
def enabled(
    devices: Names = None,
    operators: Names = None,
    *,
    always: bool = False,
    choices: Source | None = None,
) -> Iterator[None]:
    """`enable` for a block, after which the earlier settings return."""
    with _lock:
        earlier = _settings
        enable(devices, operators, always=always, choices=choices)
    try:
        yield
    finally:
        _apply(earlier)
