"""An operator's record, which the array API and the whole torch integration read."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ascops._runtime.arguments import CONVERTERS, Array, Converter
from ascops._runtime.library import Chip
from ascops._runtime.spec import Spec

REQUIRED = inspect.Parameter.empty


class Output(NamedTuple):
    """What Python chooses about a result. The C entry gives its shape."""

    dtype: str
    channels_last: bool = False


class Request(NamedTuple):
    """A call of a C entry."""

    entry: str
    # The entry's, up to its outputs. Each tensor is the very Spec that the operator was given.
    arguments: tuple[Any, ...]
    # These may depend on ranks, dtypes and memory formats, but not on sizes, which a tracer may not
    # know. None is a null output. Without the tuple, the caller's `out` is passed as it is.
    outputs: tuple[Output | None, ...] | None
    # Whatever depends on sizes or the chip: returns a cheaper request with the same results.
    route: "Callable[[Request, Chip], Request] | None" = None
    notes: tuple[str, ...] = ()  # For `explain`.
    unread: tuple[Spec, ...] = ()  # Tensors that the entry often reads, but not in this call.
    new_axis: int | None = None  # The entry sees every tensor with an axis of size 1 put in here.


@dataclass(eq=False)
class Operator:
    # Has the operator's name and signature, without `out`. It is called with a Spec for each array
    # and converted attributes, once for each distinct call.
    request: Callable[..., Request]
    # Called with the call and each result's gradient; returns gradients by parameter name. The call
    # has each argument by name, and `results`. Of a tensor not in `saves` it has shape and dtype.
    derivative: Callable[..., dict[str, Array]] | None = None
    saves: tuple[str | int, ...] = ()  # Parameters by name, and results by number.
    # Why a call of aten's operator must stay with PyTorch, or None: we have no kernel for it, would
    # compute something else, or would take what PyTorch refuses. What both refuse is left to the C
    # entry. It gets aten's arguments, and reads no data, so that it serves a traced graph too.
    obstacle: Callable[..., str | None] | None = None
    # Gets arrays and attributes. Whether the kernel that PyTorch would pick drops channels-last.
    drops_format: Callable[..., bool] | None = None
    # Gets the record and the first tensor. The record to run in aten's place, if a setting decides.
    in_torch: "Callable[[Operator, Array], Operator] | None" = None
    # Gets the first array, and returns keyword arguments whose defaults depend on its device.
    keywords: Callable[[Array], dict[str, Any]] | None = None
    results: int = 1
    # Gets each argument by name, with NumPy arrays of zeros. Fills those that may not hold zeros.
    make_valid: Callable[..., None] | None = None

    def __post_init__(self) -> None:
        self.name: str = self.request.__name__
        self.signature = inspect.signature(self.request)
        parameters = self.signature.parameters.values()
        self._defaults = [(each.name, each.default) for each in parameters]
        self._positional = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)
        self.inputs: dict[str, int] = {}
        self.attributes: list[tuple[str, int, Converter]] = []
        for i, each in enumerate(parameters):
            if each.annotation in (Spec, Spec | None):
                self.inputs[each.name] = i
            else:  # Annotated[..., convert] has a converter of its own.
                own = getattr(each.annotation, "__metadata__", None)
                convert = own[0] if own else CONVERTERS[each.annotation]
                self.attributes.append((each.name, i, convert))

    def bind(
        self, args: Any, kwargs: dict[str, Any], typed: bool = False
    ) -> tuple[list[Array], tuple[Any, ...]]:
        """The arrays and the converted attributes. `Signature.bind` takes longer than a kernel.

        `typed` arguments come from torch's dispatcher, which has converted them.
        """
        if self.keywords:
            kwargs = self.keywords(args[0] if args else kwargs.get("input")) | kwargs
        if kwargs or not len(args) == self._positional == len(self._defaults):
            args = self._with_defaults(args, kwargs)
        inputs, attributes = [], []  # Before Python 3.12, a comprehension costs a call.
        for i in self.inputs.values():
            inputs.append(args[i])
        for name, i, convert in self.attributes:
            x = args[i]
            attributes.append((tuple(x) if type(x) is list else x) if typed else convert(x, name))
        return inputs, tuple(attributes)

    def _with_defaults(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        values, unused = list(args), len(kwargs)
        for name, default in self._defaults[len(args) :]:
            values.append(kwargs.get(name, default))
            unused -= name in kwargs
            unused += values[-1] is REQUIRED
        if unused or len(args) > self._positional:
            self.signature.bind(*args, **kwargs)  # Raises the usual TypeError.
        return values

    def by_name(self, inputs: Sequence[Any], attributes: Sequence[Any]) -> dict[str, Any]:
        names = [*self.inputs, *(name for name, _, _ in self.attributes)]
        return dict(zip(names, [*inputs, *attributes], strict=True))
