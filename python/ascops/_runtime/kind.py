"""What ascops needs from a kind of array."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ascops._runtime.arguments import Array
from ascops._runtime.library import Library
from ascops._runtime.spec import Spec

# Everything about an array that a plan depends on, in whatever form is quickest to get.
Key = tuple[Any, ...]


class Device(Protocol):
    """An NPU that holds the arrays."""

    library: Library

    def activated(self) -> AbstractContextManager[object]: ...

    def stream(self) -> int:
        """Called just before each launch."""


class Kind:
    """As it stands, this is the kind of a bare Spec, which only `explain` takes."""

    resizes_empty_outs = False

    def accept(self, array: Array, is_out: bool = False) -> Array:
        """Refuses an array of another kind. Returns it, or a copy that a Spec can describe."""
        if not isinstance(array, Spec):
            raise TypeError(f"expected a tensor such as float16:8x64x56x56, not {array!r}")
        return array

    def key(self, array: Array) -> Key:
        return tuple(array)

    def keys(self, arrays: list[Array], are_outs: bool = False) -> tuple[Key | None, ...]:
        """Accepts each array in place."""
        keys = []
        for i, array in enumerate(arrays):
            if array is not None:
                array = arrays[i] = self.accept(array, are_outs)
            keys.append(array if array is None else self.key(array))
        return tuple(keys)

    def spec(self, key: Key) -> Spec:
        return Spec(*key[:3])

    def place(self, keys: Sequence[Key]) -> Any:
        """Where the arrays are, which must be one place."""

    def device(self, place: Any) -> Device | None:
        """None for host memory. Raises for a place where nothing can run."""
        return None

    def allocator(self, spec: Spec, place: Any) -> Callable[[], Array]:
        return lambda: spec

    def pointer(self, array: Array) -> int:
        raise TypeError("a shape has no data; it can only be explained")

    def address(self, array: Array, span_bytes: int) -> int | None:
        """`pointer` for a caller's array, or None if a kernel cannot use it as it lies."""
        return self.pointer(array)

    def copy(self, array: Array) -> Array:
        """For an array that has no `address`."""

    def deliver(self, out: Array, result: Array) -> None:
        """Finishes an `out=`. The kernel wrote `result`, which may be `out` itself."""


KINDS: dict[type, Kind] = {Spec: Kind()}
