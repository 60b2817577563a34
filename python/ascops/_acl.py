"""Arrays in device memory, through ACL alone, so that an NPU can be tested without torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from ctypes import byref, c_size_t, c_uint32, c_void_p
from functools import partial
from typing import Any

import numpy as np

from ascops._arguments import Array
from ascops._call import KINDS
from ascops._errors import RUNTIME_ERROR, AclnnError
from ascops._kind import Key
from ascops._library import Library
from ascops._numpy_kind import NumpyKind
from ascops._spec import Spec

_ALREADY_INITIALIZED = 100002
_HOST_TO_DEVICE, _DEVICE_TO_HOST = 1, 2
_HUGE_PAGES_FIRST = 0
_HOST = NumpyKind()


class AclDevice:
    """One device and one stream, for one thread. The CPU library can stand in for the NPU's."""

    def __init__(self, library: Library, index: int = 0) -> None:
        self._library = library
        self._spare: defaultdict[int, list[int]] = defaultdict(list)
        self._stream = c_void_p()
        count = c_uint32()
        self._acl("aclInit", None, also_fine=_ALREADY_INITIALIZED)
        self._acl("aclrtGetDeviceCount", byref(count))
        if not 0 <= index < count.value:
            raise AclnnError(f"there is no device {index} among {count.value}", RUNTIME_ERROR)
        self._acl("aclrtSetDevice", index)
        self._acl("aclrtCreateStream", byref(self._stream))

    def _acl(self, name: str, *arguments: Any, also_fine: int = 0) -> None:
        status = getattr(self._library.c, name)(*arguments)
        if status not in (0, also_fine):
            raise AclnnError(f"{name} failed", status)

    def library(self) -> Library:
        return self._library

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
        host = _HOST.plain(host)
        array = AclArray(self, _HOST.spec(_HOST.key(host)))
        self._copy(array.address, host.ctypes.data, array.size, _HOST_TO_DEVICE)
        return array

    def download(self, array: "AclArray") -> Array:
        memory = np.empty(array.spec.span(), array.spec.dtype)
        self._copy(memory.ctypes.data, array.address, array.size, _DEVICE_TO_HOST)
        strides = [step * memory.itemsize for step in array.spec.strides]
        return np.ndarray(array.spec.shape, memory.dtype, memory, 0, strides)


class AclArray:
    address = 0

    def __init__(self, device: AclDevice, spec: Spec) -> None:
        self.device = device
        self.spec = spec
        self.size = spec.span() * np.dtype(spec.dtype).itemsize
        self.address = device.take(self.size)

    def __del__(self) -> None:
        if self.address:
            self.device.give_back(self.address, self.size)


class AclKind:
    def plain(self, array: Array) -> Array:
        if not isinstance(array, AclArray):
            raise TypeError(f"expected an array on the device, not {type(array).__name__}")
        return array

    def key(self, array: Array) -> Key:
        return array.spec, array.device

    def spec(self, key: Key) -> Spec:
        spec: Spec = key[0]
        return spec

    def place(self, keys: Sequence[Key]) -> AclDevice:
        devices: set[AclDevice] = {key[1] for key in keys}
        if len(devices) > 1:
            raise AclnnError("the arrays are on different devices")
        return devices.pop()

    def device(self, place: AclDevice) -> AclDevice:
        return place

    def allocator(self, spec: Spec, place: AclDevice) -> Callable[[], Array]:
        return partial(AclArray, place, spec)

    def address(self, array: Array, span_bytes: int) -> int:
        address: int = array.address
        return address

    def check_writable(self, out: Array) -> None:
        self.plain(out)

    def deliver(self, out: Array, result: Array) -> None:
        """`plain` never copies, so the result is already in `out`."""


KINDS[AclArray] = AclKind()
