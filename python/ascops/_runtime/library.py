"""The ctypes binding of the C ABI."""

import ctypes
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import c_bool, c_char_p, c_int8, c_int32, c_int64, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ascops._runtime.errors import RUNTIME_ERROR, AclnnError
from ascops._runtime.spec import ACL_DTYPES, Spec

FOLDER = Path(__file__).absolute().parents[1] / "lib"
_BAD_ALLOC = 200000
_FORMAT_ND = 2
_IDEAL_LAUNCH_US = 4
_UNKNOWN_RANK = (-2,)  # An output of this shape asks the entry for the real one.
_INTEGERS = {"int8": c_int8, "int32": c_int32, "int64": c_int64}

_POINTER = c_void_p
_FUNCTIONS: dict[str, tuple[Any, ...]] = {  # The result, then the arguments.
    "aclCreateTensor": (
        *(_POINTER, _POINTER, c_uint64, c_int32, _POINTER),
        *(c_int64, c_int32, _POINTER, c_uint64, _POINTER),
    ),
    "aclCreateIntArray": (_POINTER, _POINTER, c_uint64),
    "aclCreateBoolArray": (_POINTER, _POINTER, c_uint64),
    "aclDestroyTensor": (c_int32, _POINTER),
    "aclDestroyIntArray": (c_int32, _POINTER),
    "aclDestroyBoolArray": (c_int32, _POINTER),
    "ascopsRunExecutor": (c_int32, _POINTER, c_char_p, _POINTER, _POINTER),
    "ascopsDestroyExecutor": (None, _POINTER),
    "ascopsExpectsWin": (c_bool, _POINTER, ctypes.c_double),
    "ascopsDescribeExecutor": (c_char_p, _POINTER),
    "ascopsDescribeChip": (c_char_p,),
    "ascopsDescribeShapes": (c_char_p,),
    "ascopsGetLastError": (c_char_p,),
}
ENTRIES: dict[str, dict[str, str]] = {}  # For each entry, the kind of each parameter.


def declare(entry: str, parameters: str) -> None:
    """Gives a C entry's first phase as `name:kind` words, without `workspaceSize` and `executor`.

    An `in` tensor is read; of a `like` tensor, only the shape and dtype are.
    """
    ENTRIES[entry] = dict(word.split(":") for word in parameters.split())


def outputs_last(entry: str) -> dict[str, str]:
    """The parameters in the order that requests give them."""
    return dict(sorted(ENTRIES[entry].items(), key=lambda pair: pair[1] == "out"))


class Chip(NamedTuple):
    name: str
    kernels: str
    vector_cores: int
    regbase: bool
    bytes_per_us: float  # Of its memory; 0 for a CPU.
    multiply_adds_per_us: dict[str, float]  # Of its cubes, by dtype.

    def ideal_us(self, compulsory_bytes: int, multiply_adds: int, dtype: str) -> float:
        """A launch, and the memory's or the cubes' time at their peak rate."""
        cube_us = multiply_adds and multiply_adds / self.multiply_adds_per_us[dtype]
        return _IDEAL_LAUNCH_US + max(compulsory_bytes / self.bytes_per_us, cube_us)


def _fitting(value: int, name: str, bits: int = 64) -> int:
    """ctypes would silently drop the high bits."""
    if not -(1 << bits - 1) <= value < 1 << bits - 1:
        raise AclnnError(f"{name} holds {value}; it must fit a signed {bits}-bit integer")
    return value


def _int64s(values: Sequence[int], name: str) -> "ctypes.Array[c_int64]":
    return (c_int64 * len(values))(*(_fitting(value, name) for value in values))


class Library:
    """libascops.so or libascops_npu.so."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.c = ctypes.CDLL(str(path))
        for name, (result, *arguments) in _FUNCTIONS.items():
            function = getattr(self.c, name)
            function.restype = result
            function.argtypes = arguments

    def error(self, status: int) -> Exception:
        message = self.c.ascopsGetLastError().decode(errors="replace")
        return MemoryError(message) if status == _BAD_ALLOC else AclnnError(message, status)

    def chip(self) -> Chip:
        described = self.c.ascopsDescribeChip()
        if described is None:
            raise self.error(RUNTIME_ERROR)
        return Chip(**json.loads(described))

    def first_phase(self, entry: str, arguments: Sequence[Any]) -> "Executor":
        """Tensors are given as a Spec, or None for null."""
        return Executor(self, *self._call(entry, arguments))

    def output_shapes(self, entry: str, arguments: Sequence[Any], dtypes: Sequence[Any]) -> Any:
        """Validates the arguments before the outputs. An output whose dtype is None is null."""
        self._call(entry, [*arguments, *(x and Spec(_UNKNOWN_RANK, (1,), x) for x in dtypes)])
        return json.loads(self.c.ascopsDescribeShapes()) if any(dtypes) else dtypes

    def _call(self, entry: str, arguments: Sequence[Any]) -> tuple[c_void_p, int]:
        workspace_bytes, handle = c_uint64(), c_void_p()
        with ExitStack() as descriptors:
            given = dict(zip(outputs_last(entry), arguments, strict=True))
            converted = [
                None if given[name] is None else self._convert(name, kind, given[name], descriptors)
                for name, kind in ENTRIES[entry].items()
            ]
            status = getattr(self.c, f"{entry}GetWorkspaceSize")(
                *converted, ctypes.byref(workspace_bytes), ctypes.byref(handle)
            )
        if status != 0:
            raise self.error(status)
        return handle, workspace_bytes.value

    def _convert(self, name: str, kind: str, value: Any, descriptors: ExitStack) -> Any:
        if kind == "bool":
            return c_bool(value)
        if kind == "dtype":
            return c_int32(ACL_DTYPES[value])
        if kind == "text":
            return c_char_p(value.encode(errors="replace").replace(b"\0", b"?"))
        if kind in _INTEGERS:
            return _INTEGERS[kind](_fitting(value, name, int(kind.removeprefix("int"))))
        if isinstance(value, Spec):
            made = self.c.aclCreateTensor(
                *(_int64s(value.shape, name), len(value.shape), ACL_DTYPES[value.dtype]),
                *(_int64s(value.strides, name), 0, _FORMAT_ND),
                *(_int64s([1 if value.shape == _UNKNOWN_RANK else value.span()], name), 1, None),
            )
            descriptors.callback(self.c.aclDestroyTensor, made)
        elif kind == "ints":
            made = self.c.aclCreateIntArray(_int64s(value, name), len(value))
            descriptors.callback(self.c.aclDestroyIntArray, made)
        else:
            made = self.c.aclCreateBoolArray((c_bool * len(value))(*value), len(value))
            descriptors.callback(self.c.aclDestroyBoolArray, made)
        if made is None:
            raise MemoryError(f"no memory to describe {name}")
        return c_void_p(made)


class Executor:
    """The result of a first phase, which runs any number of times."""

    def __init__(self, library: Library, handle: c_void_p, workspace_bytes: int) -> None:
        self.library = library
        self.handle = handle
        self.workspace_bytes = workspace_bytes
        self._destroy = library.c.ascopsDestroyExecutor

    def __del__(self) -> None:
        self._destroy(self.handle)

    def describe(self) -> Any:
        return json.loads(self.library.c.ascopsDescribeExecutor(self.handle))

    def why_no_win(self, overhead_us: float) -> str | None:
        wins = self.library.c.ascopsExpectsWin
        if wins(self.handle, overhead_us):
            return None
        return "too small to pay for Python" if wins(self.handle, 0) else self.describe()["reason"]


class CpuLibrary(Library):
    def __init__(self) -> None:
        super().__init__(FOLDER / "libascops.so")
        self.c.ascopsDescribeLaunches.restype = c_char_p

    @contextmanager
    def planning_for(self, soc: str | None) -> Iterator[None]:
        """Within this, first phases plan for an emulated chip; None is fast mode."""
        name = None if soc is None else soc.encode(errors="replace").replace(b"\0", b"?")
        status = self.c.ascopsEmulate(name)
        if status != 0:
            raise self.error(status)
        try:
            yield
        finally:
            self.c.ascopsEmulate(None)

    def checked_launches(self) -> Any:
        return json.loads(self.c.ascopsDescribeLaunches())


@cache
def cpu_library() -> CpuLibrary:
    return CpuLibrary()


@cache
def npu_library() -> Library:
    path = FOLDER / "libascops_npu.so"
    if not path.exists():
        raise AclnnError(
            "ascops was built without its NPU library; source CANN's set_env.sh and reinstall with "
            "`pip install --force-reinstall --no-deps --no-cache-dir .`",
            RUNTIME_ERROR,
        )
    try:
        return Library(path)
    except OSError as error:
        raise AclnnError(
            f"the NPU library does not load ({error}); source CANN's set_env.sh", RUNTIME_ERROR
        ) from error
