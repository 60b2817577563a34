"""What ascops needs from a kind of array."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from ascops._arguments import Array
from ascops._library import Library
from ascops._spec import Spec

# Everything about an array that a plan depends on, in whatever form is quickest to get.
Key = tuple[Any, ...]


class Device(Protocol):
    """An NPU that holds the arrays."""

    def library(self) -> Library: ...

    def activated(self) -> AbstractContextManager[object]: ...

    def stream(self) -> int:
        """Called just before each launch."""


class Kind(Protocol):
    def plain(self, array: Array) -> Array:
        """The array itself if a kernel can use it as it is, else a copy that a kernel can."""

    def key(self, array: Array) -> Key: ...

    def spec(self, key: Key) -> Spec: ...

    def place(self, keys: Sequence[Key]) -> Hashable:
        """Where the arrays are, which must be one place."""

    def device(self, place: Any) -> Device | None:
        """None for host memory. Raises for a place where nothing can run."""

    def allocator(self, spec: Spec, place: Any) -> Callable[[], Array]: ...

    def address(self, array: Array, span_bytes: int) -> int:
        """Of the first element, after checking that the kernel may touch `span_bytes`."""

    def check_writable(self, out: Array) -> None: ...

    def deliver(self, out: Array, result: Array) -> None:
        """Finishes an `out=`, where `result` is what `plain(out)` gave."""
