"""`profile`: what ascops would gain on each call of a step, timed or estimated."""

from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from ascops._ops.common import named
from ascops._runtime import torch_private
from ascops._runtime.call import Plan
from ascops._runtime.estimate import estimate
from ascops._runtime.trace import Launch, Scope, current_scope, entered
from ascops.torch._choices import device_name
from ascops.torch._compare import agree, microseconds
from ascops.torch._policy import plan_of
from ascops.torch._replacement import REPLACEMENTS, Replacement
from ascops.torch._report import Report, Row
from ascops.torch._stats import attempt, measuring, or_cause
from ascops.torch._watch import watching

_LONGEST_US = 20_000  # About a minute of strict mode.
_MOST_THREADS = 4  # Each holds one call's tensors.


def _is_dense(x: torch.Tensor) -> bool:
    return x.layout is torch.strided and not x.is_nested


def _signature(value: Any) -> Hashable:
    if torch.is_tensor(value):
        return _is_dense(value) and (value.shape, value.stride()), value.dtype, value.device
    return tuple(map(_signature, value)) if isinstance(value, list | tuple) else value


def _bound(launch: Launch, plan: Plan) -> str:
    memory_us = (launch.bytes_read + launch.bytes_written) / plan.chip.bytes_per_us
    busy_us = launch.busy_us | {"HBM": memory_us}
    busiest = max(busy_us, key=busy_us.__getitem__)
    start_us = min((start for _, start, _ in launch.timeline), default=0)
    return busiest if busy_us[busiest] > start_us else "launch"


def _estimated(row: Row, plan: Plan) -> Row:
    us, launches = estimate(plan, _LONGEST_US)
    longest = max(launches or (), key=lambda launch: launch.estimated_us, default=None)
    return replace(
        row, ours_us=us, launches=launches or (), bound=_bound(longest, plan) if longest else None
    )


@contextmanager
def _aside() -> Iterator[None]:
    """For calls that are not the step's: no override, no count and no strict mode."""
    flag, scope = measuring.set(True), current_scope.set(None)
    try:
        yield
    finally:
        current_scope.reset(scope)
        measuring.reset(flag)


class _Profiler:
    def __init__(self, soc: str | None, progress: Any) -> None:
        self.soc, self.progress = soc, progress
        self.task = progress.add_task("Estimating" if soc else "Timing", total=None)
        self.replaced = {op: each for each in REPLACEMENTS.values() for op in each.overloads}
        self.calls: list[tuple[str, Hashable]] = []
        self.rows: dict[Hashable, Row] = {}  # For each distinct call.
        self.plans: dict[Hashable, Plan] = {}  # Of those that are still to be estimated.
        self.devices: dict[str, torch.device] = {}

    def visit(self, module: str, overload: Any, args: Any, kwargs: Any) -> Any:
        tensors = [x for x in args if torch.is_tensor(x)]
        if not tensors:
            return overload(*args, **kwargs)
        if self.soc is None and not torch_private.has_data(tensors[0]):
            raise ValueError(
                "soc is None, but meta and fake tensors cannot be timed; give soc, such as "
                "'Ascend910B1', for an estimate"
            )
        result = overload(*args, **kwargs)
        key = _signature((overload, args, [*kwargs.items()]))
        if key not in self.rows:
            with _aside():  # At once, so that no tensor is kept.
                self.rows[key] = self._examine(key, overload, args, kwargs, tensors)
        self.calls.append((module, key))
        return result

    def _examine(self, key: Hashable, overload: Any, args: Any, kwargs: Any, tensors: Any) -> Row:
        replacement, first = self.replaced.get(overload), tensors[0]
        name = replacement.operator.name if replacement else overload.name().removeprefix("aten::")
        shapes = tuple(() if x.is_nested else tuple(x.shape) for x in tensors)
        row = Row("", name, shapes, named(first.dtype), first.device.type)
        plan = self._plan(replacement, args, kwargs, tensors)
        if isinstance(plan, str) or replacement is None:
            row = replace(row, reason=str(plan))
        else:
            row = replace(row, reason=plan.why_not_by_default, call=plan.call)
            if plan.chip.bytes_per_us:
                work = replacement.multiply_adds(*args, **kwargs)
                ideal_us = plan.chip.ideal_us(plan.compulsory_bytes(), work, row.dtype)
                row = replace(row, ideal_us=ideal_us)
            if self.soc:
                self.plans[key] = plan
        if self.soc or torch_private.has_effects(overload):
            return row
        self.devices.setdefault(first.device.type, first.device)
        row = self._timed(row, overload, args, kwargs, first.device)
        self.progress.update(self.task, advance=1, refresh=True)
        return row

    def _plan(
        self, replacement: Replacement | None, args: Any, kwargs: Any, tensors: Any
    ) -> Plan | str:
        if replacement is None:
            return "ascops has no such operator"
        if not all(map(_is_dense, tensors)):
            return "a tensor is not dense"
        operator = replacement.operator
        obstacle = operator.obstacle and operator.obstacle(*args, **kwargs)
        return obstacle or or_cause(plan_of, operator, args, kwargs, self.soc)

    def _timed(self, row: Row, overload: Any, args: Any, kwargs: Any, device: Any) -> Row:
        native = partial(overload, **kwargs)
        ours = row.call and attempt(self.replaced[overload].operator, args, kwargs)
        if ours is None or isinstance(ours, str):
            (native_us,) = microseconds(device, partial(native, *args))
            return replace(row, native_us=native_us, reason=ours or row.reason, call=None)
        agrees = agree(ours, native(*args), native, args)
        # Like the override, this comes to our Python through the dispatcher.
        custom = partial(getattr(torch.ops.ascops, row.operator).default, *args, **kwargs)
        ours_us, native_us = microseconds(device, custom, partial(native, *args))
        return replace(row, ours_us=ours_us, native_us=native_us, agrees=agrees)

    def finish(self, report: Report) -> None:
        self.progress.update(self.task, total=len(self.plans if self.soc else self.rows))
        with ThreadPoolExecutor(min(torch.get_num_threads(), _MOST_THREADS)) as threads:
            rows = threads.map(_estimated, map(self.rows.get, self.plans), self.plans.values())
            for key, row in zip(self.plans, rows, strict=True):
                self.rows[key] = row
                self.progress.update(self.task, advance=1, refresh=True)
        named_rows = {call: replace(self.rows[call[1]], module=call[0]) for call in set(self.calls)}
        device = self.devices.get("npu") or self.devices.get("cpu")
        report.fill(
            device_name(device) if device else None, [named_rows[call] for call in self.calls]
        )


@contextmanager
def profile(model: torch.nn.Module, soc: str | None = None) -> Iterator[Report]:
    """Watches a block's pooling, padding, mean and convolution calls, forward and backward.

    Each distinct call is timed on ascops and on the native kernel, on its own device. With `soc` it
    is estimated for that chip instead, from shapes alone. The block's results stay as they are.
    """
    from rich.console import Console  # Late, like torch: most programs profile nothing.
    from rich.progress import MofNCompleteColumn, Progress

    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    with entered(Scope(soc, None)):  # Refuses an unknown chip before the step runs.
        report = Report(soc)
    # A thread that redraws the bar would disturb the timings.
    options: Any = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), **options) as progress:
        profiler = _Profiler(soc, progress)
        with watching(model, profiler.visit):
            yield report
        profiler.finish(report)
