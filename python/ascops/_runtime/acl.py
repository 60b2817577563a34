"""Arrays in device memory, through ACL alone, so that an NPU can be tested without torch."""

import atexit
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import byref, c_size_t, c_uint32, c_void_p
from typing import Any

import numpy as np

from ascops._runtime.arguments import Array
from ascops._runtime.errors import RUNTIME_ERROR, AclnnError
from ascops._runtime.kind import KINDS, Key, Kind
from ascops._runtime.library import Library
from ascops._runtime.numpy_kind import ARRAYS, laid_out
from ascops._runtime.spec import Spec

_ALREADY_INITIALIZED = 100002
_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2
_HUGE_PAGES_FIRST = 0


class AclDevice:
    """One device and one stream, for one thread. The CPU library can stand in for the NPU's."""

    def __init__(self, library: Library, index: int = 0) -> None:
        self.library = library
        self._spare: defaultdict[int, list[int]] = defaultdict(list)
        self._stream = c_void_p()
        count = c_uint32()
        status = library.c.aclInit(None)
        if status == 0:  # Else whoever started ACL ends it. Not before exit: it may not restart.
            atexit.register(library.c.aclFinalize)
        elif status != _ALREADY_INITIALIZED:
            raise AclnnError("aclInit failed", status)
        self._acl("aclrtGetDeviceCount", byref(count))
        if not 0 <= index < count.value:
            raise AclnnError(f"there is no device {index} among {count.value}", RUNTIME_ERROR)
        self._acl("aclrtSetDevice", index)
        atexit.register(library.c.aclrtResetDevice, index)  # These run in reverse order.
        self._acl("aclrtCreateStream", byref(self._stream))
        atexit.register(library.c.aclrtDestroyStream, self._stream)
        atexit.register(library.c.aclrtSynchronizeStream, self._stream)

    def _acl(self, name: str, *arguments: Any) -> None:
        status = getattr(self.library.c, name)(*arguments)
        if status != 0:
            raise AclnnError(f"{name} failed", status)

    def activated(self) -> AbstractContextManager[object]:
        return nullcontext()

    def stream(self) -> int:
        return self._stream.value or 0

    def synchronize(self) -> None:
        self._acl("aclrtSynchronizeStream", self._stream)

    def take(self, size: int) -> int:
        if self._spare[size]:
            return self._spare[size].pop()
        pointer = c_void_p()
        self._acl("aclrtMalloc", byref(pointer), c_size_t(max(size, 1)), _HUGE_PAGES_FIRST)
        return pointer.value or 0

    def give_back(self, address: int, size: int) -> None:
        """A running kernel may still use the memory. Later work on the stream can, safely."""
        self._spare[size].append(address)

    def free_spare_memory(self) -> None:
        self.synchronize()
        for addresses in self._spare.values():
            while addresses:
                self._acl("aclrtFree", c_void_p(addresses.pop()))

    def _copy(self, to: int, source: int, size: int, direction: int) -> None:
        self.synchronize()  # aclrtMemcpy does not wait for the stream.
        if size:
            count = c_size_t(size)
            self._acl("aclrtMemcpy", c_void_p(to), count, c_void_p(source), count, direction)

    def upload(self, host: Array) -> "AclArray":
        host = ARRAYS.accept(host)
        array = AclArray(self, ARRAYS.spec(ARRAYS.key(host)))
        self._copy(array.address, host.ctypes.data, array.size, _HOST_TO_DEVICE)
        return array

    def download(self, array: "AclArray") -> Array:
        memory = np.empty(array.spec.span(), array.spec.dtype)
        self._copy(memory.ctypes.data, array.address, array.size, _DEVICE_TO_HOST)
        return laid_out(array.spec, memory)


class AclArray:
    address = 0

    def __init__(self, device: AclDevice, spec: Spec) -> None:
        self.device = device
        self.spec = spec
        self.size = spec.span_bytes()
        self.address = device.take(self.size)

    def __del__(self) -> None:
        if self.address:
            self.device.give_back(self.address, self.size)


class AclKind(Kind):
    def accept(self, array: Array, is_out: bool = False) -> Array:
        if not isinstance(array, AclArray):
            raise TypeError(f"expected an array on the device, not {type(array).__name__}")
        return array

    def key(self, array: Array) -> Key:
        return *array.spec, array.device

    def place(self, keys: Sequence[Key]) -> AclDevice:
        devices: set[AclDevice] = {key[3] for key in keys}
        if len(devices) > 1:
            raise AclnnError("the arrays are on different devices")
        return devices.pop()

    def device(self, place: AclDevice) -> AclDevice:
        return place

    def allocator(self, spec: Spec, place: AclDevice) -> Callable[[], Array]:
        return lambda: AclArray(place, spec)

    def pointer(self, array: Array) -> int:
        return int(array.address)


KINDS[AclArray] = AclKind()
