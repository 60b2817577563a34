"""Runs an operator: a cached plan, the outputs, and one foreign call."""

import struct
from collections.abc import Sequence
from ctypes import c_void_p
from functools import lru_cache
from typing import Any

from ascops._runtime.arguments import Array
from ascops._runtime.explain import Explanation, PlannedLaunch
from ascops._runtime.kind import Kind
from ascops._runtime.library import ENTRIES, Library, cpu_library
from ascops._runtime.record import Operator, Output, Request
from ascops._runtime.spec import Spec
from ascops._runtime.trace import Launch, current_scope

Specs = list[Spec | None]


def _seen_by(request: Request, values: Sequence[Any]) -> list[Any]:
    axis = request.new_axis
    return [x.with_axis(axis) if axis is not None and type(x) is Spec else x for x in values]


def _outputs(library: Library, request: Request, given: Specs, resizes: bool) -> Specs:
    """The caller's outputs, and new ones in the shapes that the entry asks for."""
    if request.outputs is None:
        return given
    pairs = list(zip(request.outputs, given, strict=True))
    dtypes = [wanted and (out or wanted).dtype for wanted, out in pairs]
    shapes = library.output_shapes(request.entry, _seen_by(request, request.arguments), dtypes)
    outputs = []
    for (wanted, out), dtype, shape in zip(pairs, dtypes, shapes, strict=True):
        if wanted and dtype and (not out or (resizes and 0 in out.shape)):
            if request.new_axis is not None:
                del shape[request.new_axis]
            out = Spec.dense(tuple(shape), dtype, wanted.channels_last)
        outputs.append(wanted and out)
    return outputs


class Plan:
    def __init__(self, kind: Kind, operator: Operator, attributes: Any, *described: Any) -> None:
        keys, out_keys, contiguous, soc, runs = described
        inputs, given = ([key and kind.spec(key) for key in each] for each in (keys, out_keys))
        for name, spec in zip(operator.inputs, inputs, strict=True):
            if spec is None and operator.signature.parameters[name].annotation is Spec:
                raise TypeError(f"{name} must be an array, not None")
        place = kind.place([key for key in keys + out_keys if key])
        self.device = kind.device(place) if runs else None
        library = self.device.library if self.device else cpu_library()
        request = operator.request(**operator.by_name(inputs, attributes))
        if contiguous and request.outputs:
            plain = tuple(output and Output(output.dtype) for output in request.outputs)
            request = request._replace(outputs=plain)
        with self.device.activated() if self.device else cpu_library().planning_for(soc):
            self.chip = library.chip()
            self.request = request = request.route(request, self.chip) if request.route else request
            given = given or [None] * operator.results
            outputs = _outputs(library, request, given, kind.resizes_empty_outs)
            arguments = _seen_by(request, [*request.arguments, *outputs])
            self.executor = library.first_phase(request.entry, arguments)
        # For each address that the executor takes: which array, and how much of it is touched.
        numbers, unread = {id(x): i for i, x in enumerate(inputs)}, set(map(id, request.unread))
        self.reads = [
            (None if id(spec) in unread else numbers[id(spec)], spec.span_bytes())
            for use, spec in zip(ENTRIES[request.entry].values(), request.arguments, strict=False)
            if use == "in" and spec
        ]
        self.writes = [
            (i, spec.span_bytes(), None if spec is given[i] else kind.allocator(spec, place))
            for i, spec in enumerate(outputs)
            if spec
        ]
        self.no_results = [None] * len(outputs)
        self.pack = struct.Struct(f"{len(self.reads) + len(self.writes)}P").pack
        # A copy without argtypes, since converting by them takes longer than a small kernel.
        self.launch = library.c["ascopsRunExecutor"]
        size = self.executor.workspace_bytes
        self.workspace = kind.allocator(Spec.dense((size,), "uint8"), place) if size else None

    def explain(self) -> Explanation:
        launches = tuple(PlannedLaunch(**launch) for launch in self.executor.describe()["launches"])
        request, size = self.request, self.executor.workspace_bytes
        return Explanation(self.chip.name, request.entry, request.notes, launches, size)


cached_plan: Any = lru_cache(1024)(Plan)


def _launch(plan: Plan, kind: Kind, arrays: list[Array], targets: list[Array]) -> Any:
    """Returns the results, or None after putting a copy in the place of an array that needs one."""
    addresses, results = [], plan.no_results.copy()
    for source, span in plan.reads:
        addresses.append(0 if source is None else kind.address(arrays[source], span))
        if addresses[-1] is None and source is not None:
            arrays[source] = kind.copy(arrays[source])
            return None
    for i, span, allocate in plan.writes:
        result = results[i] = allocate() if allocate else targets[i]
        addresses.append(kind.pointer(result) if allocate else kind.address(result, span))
        if addresses[-1] is None:
            targets[i] = kind.copy(result)
            return None
    workspace = plan.workspace and plan.workspace()
    status = plan.launch(
        plan.executor.handle,
        plan.pack(*addresses),
        None if workspace is None else c_void_p(kind.pointer(workspace)),
        plan.device and c_void_p(plan.device.stream()),
    )
    if status != 0:
        raise plan.executor.library.error(status)
    return results


def run(
    kind: Kind,
    operator: Operator,
    inputs: Sequence[Array],
    attributes: tuple[Any, ...],
    outs: Sequence[Array] = (),
    as_traced: bool = False,
) -> Any:
    """Returns the one result, or a tuple. `outs` is empty, or has an array or None for each.

    With `as_traced`, results have the memory format that a tracer can tell from the record.
    """
    arrays, keys, targets, out_keys = [], [], [], []
    for x in inputs:
        arrays.append(x if x is None else kind.accept(x))
        keys.append(x if x is None else kind.key(arrays[-1]))
    for x in outs:
        targets.append(x if x is None else kind.accept(x, True))
        out_keys.append(x if x is None else kind.key(targets[-1]))
    drops, scope = operator.drops_format, current_scope.get()
    contiguous = drops is not None and not as_traced and drops(*arrays, *attributes)
    soc, trace = scope or (None, None)
    runs = scope is None or trace is not None
    described = tuple(keys), tuple(out_keys), contiguous, soc, runs
    plan = cached_plan(kind, operator, attributes, *described)
    if not runs:
        return plan.explain()
    if plan.device is None:
        results = _launch(plan, kind, arrays, targets)
    else:
        with plan.device.activated():
            results = _launch(plan, kind, arrays, targets)
    if results is None:
        results = run(kind, operator, arrays, attributes, targets, as_traced)
        results = list(results) if isinstance(results, tuple) else [results]
    elif trace and plan.device is None:
        trace.launches += [Launch(**launch) for launch in cpu_library().checked_launches()]
    for i, out in enumerate(outs):
        if out is not None and results[i] is not None:
            kind.deliver(out, results[i])
            results[i] = out
    return results[0] if len(results) == 1 else tuple(results)
