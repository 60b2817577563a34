"""NumPy arrays."""

from collections.abc import Callable
from ctypes import c_size_t
from functools import partial

import numpy as np

from ascops._runtime.arguments import Array
from ascops._runtime.errors import AclnnError
from ascops._runtime.kind import Key, Kind
from ascops._runtime.spec import Spec, dtype_name

# NumPy's C ABI fixes the data pointer right after the object's header. Asking `array.ctypes` for it
# takes longer than a small kernel.
_DATA_FIELD = object.__basicsize__
_pointer_at = c_size_t.from_address


def _byte_bounds(array: Array) -> tuple[int, int]:
    """NumPy 1 and 2 keep their own function in different modules."""
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    first = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    return first, first + sum(map(abs, reaches)) + array.itemsize if array.size else first


def _check_within_owner(array: Array) -> None:
    """`as_strided` makes views that reach anywhere."""
    owner, base = array, array.base
    while base is not None:
        owner = base if isinstance(base, np.ndarray) else owner
        base = getattr(base, "base", None)
    if owner is array:
        return
    (begin, end), (least, most) = _byte_bounds(array), _byte_bounds(owner)
    if array.size and (begin < least or end > most):
        raise AclnnError(
            f"a view of shape {array.shape} and strides {array.strides} reaches past the "
            f"{most - least} bytes that it is a view of"
        )


def _check_writable(out: Array) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array like the inputs, not {type(out).__name__}")
    if not out.flags.writeable:
        raise AclnnError("out is read-only; it must be writable")
    span = out.itemsize
    for step, size in sorted(zip(map(abs, out.strides), out.shape, strict=True)):
        if size > 1 and step < span and out.size:
            raise AclnnError(f"out (strides {out.strides}) may overlap itself")
        span += (size - 1) * step


def laid_out(spec: Spec, memory: Array) -> Array:
    strides = [step * memory.itemsize for step in spec.strides]
    return np.ndarray(spec.shape, memory.dtype, memory, 0, strides)


class NumpyKind(Kind):
    def accept(self, array: Array, is_out: bool = False) -> Array:
        if is_out:
            _check_writable(array)
        if type(array) is not np.ndarray:
            if not isinstance(array, np.ndarray | np.generic) or np.ma.isMaskedArray(array):
                raise TypeError(f"expected a plain NumPy array, not {type(array).__name__}")
            array = np.asarray(array)
        flags, base = array.flags, array.base
        if base is not None and type(base) is not np.ndarray:
            _check_within_owner(array)
        if flags.aligned and array.dtype.isnative:
            size = array.itemsize or 1
            if flags.forc or all(step >= 0 and step % size == 0 for step in array.strides):
                return array
        return array.astype(array.dtype.newbyteorder("="))

    def key(self, array: Array) -> Key:
        return array.shape, array.strides, array.dtype

    def spec(self, key: Key) -> Spec:
        shape, strides, dtype = key
        name = dtype_name(dtype, "an array's dtype")
        return Spec(shape, tuple(step // dtype.itemsize for step in strides), name)

    def allocator(self, spec: Spec, place: None) -> Callable[[], Array]:
        dtype = np.dtype(spec.dtype)
        strides = tuple(step * dtype.itemsize for step in spec.strides)
        new: Callable[..., Array] = np.ndarray
        return partial(new, spec.shape, dtype, None, 0, strides)

    def pointer(self, array: Array) -> int:
        return _pointer_at(id(array) + _DATA_FIELD).value

    def deliver(self, out: Array, result: Array) -> None:
        if result is not out and not np.may_share_memory(out, result):
            out[...] = result


ARRAYS = NumpyKind()
