"""A recording stand-in for torch_npu and its device, and a run of the `npu` tests on it.

This is no NPU. Its "npu" tensors are real PrivateUse1 tensors over host memory, its operators are
PyTorch's CPU ones, and its device library is fast mode. It shows that ascops makes the right calls
in the right order, and nothing about a chip. Installing it cannot be undone, so it gets a process
of its own: `ASCOPS_STAND_IN=1 pytest -m npu`.
"""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

import torch
from ascops._runtime import torch_kind
from ascops._runtime.library import Library, cpu_library
from ascops.torch._replacement import REPLACEMENTS
from torch.utils._pytree import tree_map
from torch.utils.backend_registration import (
    _DummyBackendModule,
    _setup_privateuseone_for_python_backend,
)

aten = torch.ops.aten
ND, FRACTAL_NZ = 2, 29
_DLPACK_CPU, _DLPACK_EXTENSION = 1, 12
_CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def _relabelled(tensor, device_type, index):
    """The same memory as a tensor of another device, by editing a DLPack capsule."""
    capsule = torch._C._to_dlpack(tensor)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    (ctypes.c_int32 * 2).from_address(address + 8)[:] = device_type, index
    return torch._C._from_dlpack(capsule)


def _on_device(tensor, device):
    return _relabelled(tensor.detach(), _DLPACK_EXTENSION, device.index or 0)


def _on_host(value):
    if isinstance(value, torch.Tensor) and value.device.type == "npu":
        return _relabelled(value, _DLPACK_CPU, 0)
    return torch.device("cpu") if isinstance(value, torch.device) else value


class Stream:
    """Like torch_npu's, it holds queued tasks back until someone asks for the raw stream."""

    made = 0

    def __init__(self):
        Stream.made += 1
        self.handle = Stream.made << 40  # Too wide for a C int.
        self.tasks = []

    @property
    def npu_stream(self):
        device.events.append(("stream", self.handle))
        self.synchronize()
        return self.handle

    def synchronize(self):
        while self.tasks:
            self.tasks.pop(0)()

    def wait_stream(self, other):
        other.synchronize()


class NPUGraph:
    def __init__(self):
        self.launches, self.memory = [], []

    def replay(self):
        for launch in self.launches:
            assert launch() == 0


class Device(_DummyBackendModule):
    """`torch.npu`. `events` is the record."""

    is_stand_in = True
    Stream, NPUGraph = Stream, NPUGraph

    def __init__(self):
        self.events = []
        self.index = 0
        self.streams = [Stream(), Stream()]
        self.capturing = None
        self.private = {}
        self.gives_masks = False  # As torch_npu does by default on A2.
        self.conv = SimpleNamespace(allow_hf32=True)

    def current_stream(self, place=None):
        return self.streams[self.index if place is None else place.index]

    def synchronize(self, place=None):
        self.events.append(("synchronize", self.index if place is None else place.index))
        self.current_stream(place).synchronize()

    def get_device_name(self, index=None):
        return "the recording stand-in, which is no NPU"

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    @contextmanager
    def device(self, place):
        earlier, self.index = self.index, place.index
        try:
            yield
        finally:
            self.index = earlier

    @contextmanager
    def stream(self, stream):
        earlier, self.streams[self.index] = self.streams[self.index], stream
        try:
            yield
        finally:
            self.streams[self.index] = earlier

    @contextmanager
    def graph(self, graph):
        self.capturing = graph
        try:
            with self.stream(Stream()):
                yield
        finally:
            self.capturing = None

    def format_of(self, tensor):
        return FRACTAL_NZ if tensor.data_ptr() in self.private else ND

    def format_cast(self, tensor, code):
        """The bytes of a tensor in a private format are junk to anyone who reads them as ND."""
        if code == ND:
            return self.private[tensor.data_ptr()][1].clone()
        junk = torch.full(tensor.shape, torch.nan, dtype=tensor.dtype).to(tensor.device)
        self.private[junk.data_ptr()] = (junk, tensor)
        return junk


device = Device()


class RecordingLibrary(Library):
    """Fast mode in the place of libascops_npu.so."""

    def __init__(self):
        super().__init__(cpu_library().path)
        real = self.c

        def launch(executor, addresses, workspace, stream):
            device.events.append(("launch", device.index, stream.value))

            def start():
                return real.ascopsRunExecutor(executor, addresses, workspace, None)

            if device.capturing is None:
                return start()
            device.capturing.launches.append(start)
            return 0

        class Functions:
            def __getattr__(self, name):
                return getattr(real, name)

            def __getitem__(self, name):
                return {"ascopsRunExecutor": launch}[name]

        self.c = Functions()

    def first_phase(self, entry, arguments):
        device.events.append(("plan", device.index))
        return super().first_phase(entry, arguments)


def _run_on_host(operator, *args, **kwargs):
    tensors = [x for x in torch.utils._pytree.tree_leaves((args, kwargs)) if torch.is_tensor(x)]
    places = {x.device for x in tensors if x.dim() or x.device.type == "npu"}
    if len(places) > 1 and operator is not aten.copy_.default:
        raise RuntimeError("Expected all tensors to be on the same device")
    place = kwargs.get("device") or next(x for x in places if x.type == "npu")
    hosted = {id(x): _on_host(x) for x in tensors}
    given = {id(hosted[id(x)]): x for x in tensors}
    args, kwargs = tree_map(
        lambda x: hosted[id(x)] if id(x) in hosted else _on_host(x), (args, kwargs)
    )
    if operator is aten.remainder.Tensor_out:  # A number that torch wrapped reaches Python bare.
        args = [torch.as_tensor(x) for x in args]

    def returned(x):
        if not torch.is_tensor(x):
            return x
        if id(x) in given:
            return given[id(x)]
        if device.capturing:  # A graph has a memory pool of its own.
            device.capturing.memory.append(x)
        return _on_device(x, place)

    if operator is aten.empty_strided.default:
        device.events.append(("allocate", device.index, place.index, kwargs["dtype"]))
    return tree_map(returned, operator(*args, **kwargs))


def _with_torch_npus_indices(operator, on_cpu):
    """Its max pools pass int32 indices or, in 2-D, perhaps an int8 mask, and take nothing else."""
    name = operator.name()
    if "max_pool" not in name or "adaptive_max_pool2d" in name:
        return on_cpu

    def kernel(*args, **kwargs):
        masks = device.gives_masks and "2d" in name
        if "backward" not in name:
            values, indices = on_cpu(*args, **kwargs)
            return values, (~indices.int().contiguous()).view(
                torch.int8
            ) if masks else indices.int()
        assert args[-1].dtype == (torch.int8 if masks else torch.int32)
        return on_cpu(*args[:-1], (~args[-1].view(torch.int32) if masks else args[-1]).long())

    return kernel


def _run_original(operator, original):
    def kernel(*args, **kwargs):
        device.events.append(("original", operator.name()))
        on_cpu = partial(original.call_boxed, _CPU_KEYS)
        return _run_on_host(_with_torch_npus_indices(operator, on_cpu), *args, **kwargs)

    return kernel


def install():
    _setup_privateuseone_for_python_backend("npu", device)
    torch_npu = sys.modules["torch_npu"] = ModuleType("torch_npu")
    torch_npu.__spec__ = ModuleSpec("torch_npu", None)
    torch_npu.npu, torch_npu.__version__ = device, "stand-in"
    torch_npu.get_npu_format, torch_npu.npu_format_cast = device.format_of, device.format_cast

    fallback, kernels = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    fallback.fallback(_run_on_host, "PrivateUse1")
    for view in (aten.as_strided, aten.view, aten._reshape_alias, aten.unfold, aten.view_as_real):
        kernels.impl(
            view.default, lambda *a, op=view.default: op.redispatch(_CPU_KEYS, *a), "PrivateUse1"
        )
    # It has a default kernel that would hide the fallback.
    kernels.impl(aten.copy_.default, lambda *a: _run_on_host(aten.copy_.default, *a), "PrivateUse1")
    for overload in (overload for each in REPLACEMENTS.values() for overload in each.overloads):
        original = torch.library.get_kernel(overload, "CPU")
        kernels.impl(overload, _run_original(overload, original), "PrivateUse1")
    library = RecordingLibrary()
    torch_kind.npu_library = lambda: library
    torch_npu.registrations = SimpleNamespace(fallback=fallback, kernels=kernels)


def test_the_npu_tests_pass_on_the_stand_in():
    # These are long, and take the same way as the rest.
    selection = ["-m", "npu and not slow", "-k", "not (table_row or every_small or sizes_past)"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *selection],
        cwd=Path(__file__).parents[1],
        env=os.environ | {"ASCOPS_STAND_IN": "1", "HYPOTHESIS_PROFILE": "brief"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert " passed" in done.stdout.splitlines()[-1]
