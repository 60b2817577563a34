"""Runs an operator: a cached plan, the outputs, and one foreign call."""

import struct
from collections.abc import Sequence
from ctypes import c_void_p
from functools import cached_property, lru_cache
from typing import Any

from ascops._runtime.arguments import Array
from ascops._runtime.kind import Kind
from ascops._runtime.library import ENTRIES, Library, cpu_library
from ascops._runtime.record import Operator, Output, Request
from ascops._runtime.spec import Spec
from ascops._runtime.trace import Launch, current_scope

Specs = list[Spec | None]
# What Python adds to a call in a model, where caches are cold. On an NPU it also drains torch_npu's
# task queue, at a cost that nobody has measured.
_CPU_OVERHEAD_US, _NPU_OVERHEAD_US = 45, 50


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
        keys, out_keys, contiguous, scope = described
        self.soc: str | None = scope and scope[0]
        runs = not scope or scope[1]
        inputs, given = ([key and kind.spec(key) for key in each] for each in (keys, out_keys))
        for name, spec in zip(operator.inputs, inputs, strict=True):
            if spec is None and operator.signature.parameters[name].annotation is Spec:
                raise TypeError(f"{name} must be an array, not None")
        place = kind.place([key for key in keys + out_keys if key])
        self.device = kind.device(place) if runs else None
        library = self.device.library if self.device else cpu_library()
        request = self._asked = operator.request(**operator.by_name(inputs, attributes))
        if contiguous and request.outputs:
            plain = tuple(output and Output(output.dtype) for output in request.outputs)
            request = request._replace(outputs=plain)
        with self.device.activated() if self.device else cpu_library().planning_for(self.soc):
            self.chip = library.chip()
            self.request = request = request.route(request, self.chip) if request.route else request
            given = given or [None] * operator.results
            outputs = _outputs(library, request, given, kind.resizes_empty_outs)
            arguments = _seen_by(request, [*request.arguments, *outputs])
            self.executor = library.first_phase(request.entry, arguments)
        self.operator, self.attributes = operator, attributes
        self.inputs, self.outputs = inputs, outputs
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
        self.pack = struct.Struct(f"{len(self.reads) + len(self.writes)}P").pack
        # A copy without argtypes, since converting by them takes longer than a small kernel.
        self.launch = library.c["ascopsRunExecutor"]
        size = self.executor.workspace_bytes
        self.workspace = kind.allocator(Spec.dense((size,), "uint8"), place) if size else None

    @cached_property
    def call(self) -> str:
        """Names the call, however it was spelled."""
        arguments = (list(x) if type(x) is tuple else x for x in self._asked.arguments)
        return f"{self.operator.name}({', '.join(map(str, arguments))})"

    @cached_property
    def why_not_by_default(self) -> str | None:
        """Why the default rule leaves this call to PyTorch or CANN, if it does."""
        on_npu = self.device or self.soc
        return self.executor.why_no_win(_NPU_OVERHEAD_US if on_npu else _CPU_OVERHEAD_US)

    def compulsory_bytes(self) -> int:
        read = (self.inputs[source] for source, _ in self.reads if source is not None)
        return sum(spec.payload_bytes() for spec in (*read, *self.outputs) if spec)


cached_plan: Any = lru_cache(4096)(Plan)  # The override asks it about every layer of a model.


def _launch(plan: Plan, kind: Kind, arrays: list[Array], targets: list[Array]) -> Any:
    """Returns the results, or None after putting a copy in the place of an array that needs one."""
    addresses, results = [], [None] * len(plan.outputs)
    for source, span in plan.reads:
        address = 0 if source is None else kind.address(arrays[source], span)
        if address is None and source is not None:
            arrays[source] = kind.copy(arrays[source])
            return None
        addresses.append(address)
    for i, span, allocate in plan.writes:
        result = results[i] = allocate() if allocate else targets[i]
        address = kind.pointer(result) if allocate else kind.address(result, span)
        if address is None:
            targets[i] = kind.copy(result)
            return None
        addresses.append(address)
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
    arrays: list[Array],
    attributes: tuple[Any, ...],
    outs: Sequence[Array] = (),
    as_traced: bool = False,
) -> Any:
    """Returns the one result, or a tuple. `outs` is empty, or has an array or None for each.

    With `as_traced`, results have the memory format that a tracer can tell from the record. Inside
    `explain` the plan is returned. Copies may take the place of `arrays`.
    """
    targets = [*outs]
    keys, out_keys = kind.keys(arrays), kind.keys(targets, True) if outs else ()
    drops, scope = operator.drops_format, current_scope.get()
    contiguous = drops is not None and not as_traced and drops(*arrays, *attributes)
    where = scope and (scope.soc, scope.trace is not None)
    plan = cached_plan(kind, operator, attributes, keys, out_keys, contiguous, where)
    if scope and scope.trace is None:
        return plan
    if plan.device is None:
        results = _launch(plan, kind, arrays, targets)
    else:
        with plan.device.activated():
            results = _launch(plan, kind, arrays, targets)
    if results is None:
        results = run(kind, operator, arrays, attributes, targets, as_traced)
        results = list(results) if isinstance(results, tuple) else [results]
    elif scope and scope.trace and plan.device is None:
        checked = cpu_library().checked_launches()
        scope.trace.launches += [Launch(**launch, operator=operator.name) for launch in checked]
    if outs:
        for i, out in enumerate(outs):
            if out is not None and results[i] is not None:
                kind.deliver(out, results[i])
                results[i] = out
    return results[0] if len(results) == 1 else tuple(results)
