"""Lets a bare Spec take an array's place in `explain`."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from ascops._arguments import Array
from ascops._call import KINDS
from ascops._kind import Key
from ascops._spec import Spec


def _no_data() -> NoReturn:
    raise TypeError("a shape has no data; it can only be explained")


class SpecKind:
    def plain(self, array: Array) -> Array:
        if not isinstance(array, Spec):
            raise TypeError(f"expected a tensor such as float16:8x64x56x56, not {array!r}")
        return array

    def key(self, array: Array) -> Key:
        return tuple(array)

    def spec(self, key: Key) -> Spec:
        return Spec(*key)

    def place(self, keys: Sequence[Key]) -> None:
        return None

    def device(self, place: None) -> None:
        return None

    def allocator(self, spec: Spec, place: None) -> Callable[[], Array]:
        return _no_data

    def address(self, array: Array, span_bytes: int) -> int:
        _no_data()

    def check_writable(self, out: Array) -> None:
        self.plain(out)

    def deliver(self, out: Array, result: Array) -> None:
        _no_data()


KINDS[Spec] = SpecKind()
