"""A chip's time for a plan that has no data: strict mode runs it on zeros."""

from typing import NamedTuple

import numpy as np

from ascops._runtime.call import Plan, run
from ascops._runtime.numpy_kind import ARRAYS, laid_out
from ascops._runtime.trace import Launch, emulate

_MOST_BYTES = 1 << 31


class Estimate(NamedTuple):
    us: float
    launches: tuple[Launch, ...] | None  # Without them, the time is only the planner's rough price.


def estimate(plan: Plan, longest_us: float) -> Estimate:
    """Strict mode is some thousand times slower than a chip, so it gets no longer call."""
    price_us, specs = plan.executor.describe()["price_us"], [*plan.inputs, *plan.outputs]
    size = plan.executor.workspace_bytes + sum(spec.span_bytes() for spec in specs if spec)
    if plan.soc is None or price_us > longest_us or size > _MOST_BYTES:
        return Estimate(price_us, None)
    arrays = [spec and laid_out(spec, np.zeros(spec.span(), spec.dtype)) for spec in specs]
    inputs, outs = arrays[: len(plan.inputs)], arrays[len(plan.inputs) :]
    if plan.operator.make_valid:
        plan.operator.make_valid(**plan.operator.by_name(inputs, plan.attributes))
    with emulate(plan.soc) as trace:
        run(ARRAYS, plan.operator, inputs, plan.attributes, outs)
    return Estimate(trace.estimated_us, tuple(trace.launches))
