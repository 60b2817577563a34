"""Runs an operator: a cached plan, the outputs, and one foreign call."""

import struct
import sys
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from ctypes import c_void_p
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ascops._arguments import Array
from ascops._entries import ENTRIES
from ascops._explain import Explanation, PlannedLaunch
from ascops._kind import Key, Kind
from ascops._library import cpu_library
from ascops._numpy_kind import NumpyKind
from ascops._spec import Spec
from ascops._trace import Launch, Scope, current_scope

MOST_PLANS = 1024


class Request(NamedTuple):
    """The C entry to call, its arguments between the inputs and the outputs, and the outputs."""

    entry: str
    attributes: tuple[Any, ...]
    outputs: tuple[Spec | None, ...]
    notes: tuple[str, ...] = ()
    # Gives the entry another view of each tensor's memory.
    view: Callable[[Spec], Spec] = lambda spec: spec


# Called as planner(chip, *input specs, *attributes), once for each distinct call.
Planner = Callable[..., Request]

KINDS: dict[type, Kind] = {np.ndarray: NumpyKind()}

# Types that have their own way into `run`, called as `call` is.
_CALLERS: dict[type, Callable[..., Any]] = {}


def _span_bytes(spec: Spec) -> int:
    return spec.span() * np.dtype(spec.dtype).itemsize


class Plan:
    def __init__(
        self,
        kind: Kind,
        planner: Planner,
        attributes: Hashable,
        keys: tuple[Key, ...],
        out_keys: tuple[Key | None, ...] | None,
        soc: str | None,
        runs: bool,
    ) -> None:
        assert isinstance(attributes, tuple)
        inputs = [kind.spec(key) for key in keys]
        place = kind.place([*keys, *filter(None, out_keys or ())])
        self.device = kind.device(place) if runs else None
        library = self.device.library() if self.device else cpu_library()
        with self.device.activated() if self.device else cpu_library().planning_for(soc):
            self.chip = library.chip()
            self.request = request = planner(self.chip, *inputs, *attributes)
            outputs = list(request.outputs)
            for i, key in enumerate(out_keys or ()):
                outputs[i] = kind.spec(key) if key else outputs[i]
            viewed = [spec and request.view(spec) for spec in outputs]
            self.executor = library.first_phase(
                request.entry, [*map(request.view, inputs), *request.attributes, *viewed]
            )
        kinds = [parameter.kind for parameter in ENTRIES[request.entry]]
        self.reads = [(i, _span_bytes(spec)) for i, spec in enumerate(inputs) if kinds[i] == "in"]
        self.writes = [(i, _span_bytes(spec)) for i, spec in enumerate(outputs) if spec]
        self.allocators = [kind.allocator(spec, place) if spec else type(None) for spec in outputs]
        self.pack = struct.Struct(f"{len(self.reads) + len(self.writes)}P").pack
        # A copy without argtypes, since converting by them takes longer than a small kernel.
        self.launch = library.c["ascopsRunExecutor"]
        size = self.executor.workspace_bytes
        self.workspace = kind.allocator(Spec.dense((size,), "uint8"), place) if size else None

    def explain(self) -> Explanation:
        described = self.executor.describe()
        launches = tuple(PlannedLaunch(**launch) for launch in described["launches"])
        request = self.request
        return Explanation(
            self.chip.name, request.entry, request.notes, launches, described["workspace_bytes"]
        )


cached_plan: Any = lru_cache(MOST_PLANS)(Plan)


def call(
    planner: Planner,
    inputs: tuple[Array, ...],
    attributes: tuple[Hashable, ...],
    outs: tuple[Array | None, ...] | None,
) -> Any:
    """Returns the one output, or a tuple of them. `outs` holds any that the caller provides."""
    first = inputs[0]
    caller = _CALLERS.get(type(first))
    if caller is not None:
        return caller(planner, inputs, attributes, outs)
    kind = KINDS.get(type(first))
    if kind is not None:
        return run(kind, planner, inputs, attributes, outs)
    if isinstance(first, np.ndarray | np.generic):
        return run(KINDS[np.ndarray], planner, inputs, attributes, outs)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(first, torch.Tensor):
        raise TypeError(f"expected a NumPy array or a torch tensor, not {type(first).__name__}")
    from ascops._torch_kind import call_on_tensors

    _CALLERS[torch.Tensor] = _CALLERS[torch.nn.Parameter] = call_on_tensors
    return call_on_tensors(planner, inputs, attributes, outs)


def run(
    kind: Kind,
    planner: Planner,
    inputs: tuple[Array, ...],
    attributes: tuple[Hashable, ...],
    outs: tuple[Array | None, ...] | None,
) -> Any:
    arrays = tuple(map(kind.plain, inputs))
    keys = tuple(map(kind.key, arrays))
    scope = current_scope.get()
    if scope is None and outs is None:
        plan = cached_plan(kind, planner, attributes, keys, None, None, True)
        if plan.device is None:
            results = [allocate() for allocate in plan.allocators]
            _launch(plan, kind, arrays, results)
            return results[0] if len(results) == 1 else tuple(results)
    return _call_fully(kind, planner, attributes, arrays, keys, outs, scope)


def _call_fully(
    kind: Kind,
    planner: Planner,
    attributes: tuple[Hashable, ...],
    arrays: tuple[Array, ...],
    keys: tuple[Key, ...],
    outs: tuple[Array | None, ...] | None,
    scope: Scope | None,
) -> Any:
    given = [(i, out) for i, out in enumerate(outs or ()) if out is not None]
    for _, out in given:
        kind.check_writable(out)
    targets = {i: kind.plain(out) for i, out in given}
    out_keys = outs and tuple(
        kind.key(targets[i]) if i in targets else None for i in range(len(outs))
    )
    runs = scope is None or scope.trace is not None
    plan = cached_plan(kind, planner, attributes, keys, out_keys, scope and scope.soc, runs)
    if not runs:
        return plan.explain()
    with plan.device.activated() if plan.device else nullcontext():
        results = [targets[i] if i in targets else new() for i, new in enumerate(plan.allocators)]
        _launch(plan, kind, arrays, results)
    for i, out in given:
        kind.deliver(out, results[i])
        results[i] = out
    if scope and scope.trace and plan.device is None:
        scope.trace.launches += [Launch(**launch) for launch in cpu_library().checked_launches()]
    return results[0] if len(results) == 1 else tuple(results)


def _launch(plan: Plan, kind: Kind, arrays: tuple[Array, ...], results: list[Array]) -> None:
    address = kind.address
    addresses = []
    for i, span in plan.reads:
        addresses.append(address(arrays[i], span))
    for i, span in plan.writes:
        addresses.append(address(results[i], span))
    workspace = plan.workspace() if plan.workspace else None
    status = plan.launch(
        plan.executor.handle,
        plan.pack(*addresses),
        None if workspace is None else c_void_p(address(workspace, 0)),
        plan.device and c_void_p(plan.device.stream()),
    )
    if status != 0:
        raise plan.executor.library.error(status)
