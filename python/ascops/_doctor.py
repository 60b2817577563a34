"""What is installed and found, and what to fix."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ascops._runtime.acl import AclDevice
from ascops._runtime.errors import AclnnError
from ascops._runtime.library import FOLDER, cpu_library, npu_library
from ascops._runtime.versions import can_override, installed, release

_REINSTALL = "run `pip install --force-reinstall --no-deps --no-cache-dir .` in the source folder"
_SET_ENV = "source CANN's set_env.sh"
_VERSION_FILES = ("compiler/version.info", "share/info/asc-devkit/version.info")
_EXPORT = "export ASCEND_CUSTOM_OPP_PATH=$(python -m ascops opp)"
_DROP_IN = "op_api/lib/libcust_opapi.so"
PACKAGE = FOLDER / "opp"


class Finding(NamedTuple):
    topic: str
    found: str
    fix: str | None = None

    def __str__(self) -> str:
        return f"{self.topic:<11}{self.found}" + (f"\n  to fix:  {self.fix}" if self.fix else "")


def _has_driver() -> bool:
    return any(Path("/dev").glob("davinci[0-9]*"))


def _packages() -> Iterator[Finding]:
    yield Finding("system", f"{platform.platform()}, Python {platform.python_version()}")
    for package in ("ascops", "numpy", "ml_dtypes"):
        yield Finding(package, installed(package) or "not installed by pip")
    torch, torch_npu = installed("torch"), installed("torch_npu")
    upgrade = "install torch 2.9 or later for ascops.torch.enable(); the rest works from 2.7.1"
    fix = upgrade if torch and not can_override(torch) else None
    yield Finding("torch", torch or "not installed (optional)", fix)
    matches = torch_npu is None or release(torch_npu) == release(torch or "")
    fix = None if matches else "install torch and torch_npu of the same release"
    yield Finding("torch_npu", torch_npu or "not installed (optional)", fix)


def _cpu() -> Iterator[Finding]:
    names = sorted(path.stem.removeprefix("lib") for path in FOLDER.glob("*.so"))
    yield Finding("libraries", f"{', '.join(names) or 'none'} in {FOLDER}")
    try:
        vectors = cpu_library().chip().kernels
    except OSError as error:
        yield Finding("CPU", f"the library does not load: {error}", _REINSTALL)
        return
    threads = os.environ.get("OMP_NUM_THREADS", "unset")
    found = f"{platform.machine()}, {vectors} kernels, {os.cpu_count()} cores"
    fix = None if f"ascops_fast_{vectors}" in names else _REINSTALL
    yield Finding("CPU", f"{found}, OMP_NUM_THREADS {threads}", fix)


def _cann(home: str | None) -> Finding:
    if not home:
        return Finding("CANN", "ASCEND_HOME_PATH is not set", _SET_ENV if _has_driver() else None)
    for path in (Path(home, name) for name in _VERSION_FILES):
        if path.is_file() and (line := re.search(r"^Version=(\S+)", path.read_text(), re.M)):
            fix = "install CANN 9.0 or later (9.1 for the 950)" if release(line[1]) < (9,) else None
            return Finding("CANN", f"{line[1]} in {home}", fix)
    return Finding("CANN", f"no version file in {home}", f"{_SET_ENV} of a whole toolkit")


def _npu(has_cann: bool, index: int) -> Finding:
    if not (FOLDER / "libascops_npu.so").exists():
        fix = f"{_SET_ENV}, then {_REINSTALL}" if has_cann or _has_driver() else None
        return Finding("NPU", "ascops was built for the CPU only", fix)
    try:
        chip = AclDevice(npu_library(), index).library.chip()
    except AclnnError as error:
        return Finding("NPU", str(error), f"{_SET_ENV}, and check the device with `npu-smi info`")
    found = f"{chip.name}, {chip.vector_cores} vector cores"
    if (FOLDER / f"libascops_npu_{chip.kernels}.so").exists():
        return Finding("NPU", found)
    fix = f"with a CANN toolkit that supports this chip, {_REINSTALL}"
    return Finding("NPU", f"{found}; there are no {chip.kernels} kernels", fix)


def vendor_package() -> Path:
    """The folder for ASCEND_CUSTOM_OPP_PATH."""
    if not (PACKAGE / _DROP_IN).exists():
        message = "ascops was built for the CPU only, and the vendor package needs a device build"
        raise FileNotFoundError(f"{message}; {_SET_ENV}, then {_REINSTALL}")
    return PACKAGE


def _loads(topic: str, library: Path) -> Finding:
    """Tried in another process, since loading registers things with CANN."""
    command = [sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", str(library)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        return Finding(topic, str(library))
    cause = (done.stderr.splitlines() or [f"status {done.returncode}"])[-1]
    return Finding(topic, f"{library} does not load: {cause}", f"{_SET_ENV}, or {_REINSTALL}")


def _package() -> Iterator[Finding]:
    library = PACKAGE / _DROP_IN
    if not library.exists():
        yield Finding("drop-in", "none: the vendor package needs a device build")
        return
    if library.stat().st_uid in (0, os.getuid()):
        yield _loads("drop-in", library)
    else:
        found = f"torch_npu skips {library}, which neither you nor root owns"
        yield Finding("drop-in", found, "install ascops as yourself or as root")
    plugins = [_loads("graph", path) for path in PACKAGE.glob("op_graph/lib/*/*/*.so")]
    yield from plugins or [Finding("graph", "none: the operators need a build with CANN 9.1")]


def _variable() -> Finding:
    value = os.environ.get("ASCEND_CUSTOM_OPP_PATH", "")
    roots = [Path(root).resolve() for root in value.split(":") if root]
    found = f"ASCEND_CUSTOM_OPP_PATH is {value or 'not set'}"
    if missing := [root for root in roots if not root.is_dir()]:
        return Finding("variable", f"{found}; there is no {missing[0]}", f"unset it, or {_EXPORT}")
    if PACKAGE.resolve() not in roots:
        hint = f"; to use ascops's package, {_EXPORT}" if PACKAGE.exists() else ""
        return Finding("variable", found + hint)
    for root in roots[roots.index(PACKAGE.resolve()) + 1 :]:
        if root != PACKAGE.resolve() and (root / _DROP_IN).exists():
            found += f"; calls that ascops passes on go to CANN, and never to {root}"
            return Finding("variable", found, "put ascops's package last")
    return Finding("variable", f"{found}, which holds ascops's package")


def examine(npu_index: int = 0) -> list[Finding]:
    home = os.environ.get("ASCEND_HOME_PATH")
    return [
        *_packages(),
        *_cpu(),
        _cann(home),
        _npu(bool(home), npu_index),
        *_package(),
        _variable(),
    ]
