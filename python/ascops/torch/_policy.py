"""Which of the supported calls to take: the user's settings first, then the default rule."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from torch import Tensor

from ascops._runtime.arguments import Array
from ascops._runtime.call import Plan, cached_plan
from ascops._runtime.errors import AclnnError
from ascops._runtime.record import Operator
from ascops._runtime.torch_kind import BELOW_AUTOGRAD, TorchKind
from ascops.torch._choices import Choices, Source, load
from ascops.torch._replacement import REPLACEMENTS, Names, chosen

Judge = Callable[[Plan], str | None]  # Why a call is not taken, if it is not.
_BY_DEFAULT: Judge = attrgetter("why_not_by_default")
_MOST_VERDICTS = 1024  # For each operator.


class Policy(NamedTuple):
    operators: tuple[str, ...]
    named: bool  # Whether the user named them.
    always: bool
    choices: Choices | None

    @classmethod
    def of(
        cls, operators: Names, always: bool, choices: Source | None, devices: Sequence[str]
    ) -> "Policy":
        saved = None if choices is None else load(choices, devices)
        return cls(chosen(operators), operators is not None, bool(always), saved)

    def _listed(self, name: str, device: str) -> dict[str, bool]:
        if self.choices is None or self.choices.device_type != device:
            return {}
        return {call: take for call, take in self.choices.calls if call.startswith(f"{name}(")}

    def may_take(self, name: str, device: str) -> bool:
        """If not, the operator is left alone, and its calls cost nothing."""
        if device != "npu" or not REPLACEMENTS[name].on_request:
            return True
        return self.always or self.named or any(self._listed(name, device).values())

    def judge(self, name: str, device: str) -> Judge | None:
        """None takes every call."""
        asked_for = device == "npu" and self.named and REPLACEMENTS[name].on_request
        unlisted = None if self.always or asked_for else _BY_DEFAULT
        listed = self._listed(name, device)

        def judge(plan: Plan) -> str | None:
            take = listed.get(plan.call)
            if take is None:
                return unlisted(plan) if unlisted else None
            return None if take else "the saved choices leave it"

        return judge if listed else unlisted


class _AnyTensor(TorchKind):
    def accept(self, array: Array, is_out: bool = False) -> Array:
        return array


_ANY_TENSOR = _AnyTensor(above_autograd=False)


def plan_of(
    operator: Operator, args: Any, kwargs: Any, soc: str | None = None, typed: bool = True
) -> Plan:
    """Plans a call with aten's arguments, whose tensors may be fake, for their device or `soc`."""
    operator = operator.in_torch(operator, args[0]) if operator.in_torch else operator
    inputs, attributes = operator.bind(args, kwargs, typed)
    keys, scope = _ANY_TENSOR.keys(inputs), soc and (soc, False)
    plan: Plan = cached_plan(BELOW_AUTOGRAD, operator, attributes, keys, (), False, scope)
    return plan


def objection(judge: Judge, operator: Operator, args: Any, kwargs: Any) -> str | None:
    """The judge's reason. A call without a plan has none: its obstacle or its error says more."""
    try:
        return judge(plan_of(operator, args, kwargs))
    except AclnnError:
        return None


def remembering(judge: Judge, operator: Operator) -> Callable[[Any, Any], str | None]:
    """`objection` for the dispatcher's arguments, at a third of the cost for a call seen before."""
    known: dict[tuple[Any, ...], str | None] = {}

    def object_to(args: Any, kwargs: Any) -> str | None:
        first = args[0]
        parts = [*kwargs.items()]
        if not first.is_cpu:
            parts.append((first.device, operator.in_torch and operator.in_torch(operator, first)))
        for x in args:
            if isinstance(x, Tensor):
                parts.append((x.shape, x.stride(), x.dtype))
            else:
                parts.append(tuple(x) if type(x) is list else x)
        key = tuple(parts)
        try:
            return known[key]
        except KeyError:
            if len(known) >= _MOST_VERDICTS:
                known.clear()
        reason = known[key] = objection(judge, operator, args, kwargs)
        return reason

    return object_to
