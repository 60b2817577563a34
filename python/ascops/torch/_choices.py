"""The file of saved choices: which calls to take on one device, as a profile found."""

import json
import os
import platform
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch

from ascops._runtime.library import cpu_library
from ascops._runtime.versions import installed

FORMAT = 1
Source = str | os.PathLike[str]
_REMAKE = "make it again with ascops.torch.profile and report.save"


class Choices(NamedTuple):
    device_type: str
    calls: tuple[tuple[str, bool], ...]  # Each plan's `call`, and whether to take it.


def device_name(device: torch.device) -> str:
    if device.type == "cpu":
        return f"cpu ({platform.machine()}, {cpu_library().chip().kernels})"
    return f"{device.type} ({torch.get_device_module(device).get_device_name(device.index)})"


def _versions() -> dict[str, str | None]:
    found = {name: installed(name) for name in ("ascops", "torch_npu")}
    return found | {"torch": str(torch.__version__)}


def save(path: Source, device: str, calls: Sequence[dict[str, Any]]) -> None:
    """Each call has `call` and `take`. Its other fields are for people to read."""
    content = {"format": FORMAT, "device": device, "versions": _versions(), "calls": calls}
    target = Path(path).resolve()
    with TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        draft.write_text(json.dumps(content, indent=1) + "\n")
        draft.replace(target)


def load(path: Source, device_types: Sequence[str]) -> Choices:
    """The file must be for this machine's device of one of these types."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"choices must be the path of a file from report.save, not {path!r}")

    def field(holder: Any, name: str, kind: type) -> Any:
        if not isinstance(holder, dict) or type(holder.get(name)) is not kind:
            found = repr(holder.get(name) if isinstance(holder, dict) else holder)[:60]
            raise ValueError(
                f"choices file {path} needs {name!r} of type {kind.__name__}, but has {found}; "
                + _REMAKE
            )
        return holder[name]

    try:
        content = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(f"choices file {path} is not JSON ({error}); {_REMAKE}") from None
    if (found := field(content, "format", int)) != FORMAT:
        raise ValueError(f"choices file {path} has format {found}; it must be {FORMAT}; {_REMAKE}")
    device, versions = field(content, "device", str), field(content, "versions", dict)
    calls: dict[str, bool] = {}
    for each in field(content, "calls", list):
        call, take = field(each, "call", str), field(each, "take", bool)
        if calls.setdefault(call, take) != take:
            raise ValueError(f"choices file {path} both takes and leaves {call}; keep one")
    here = {device_name(torch.device(each)): each for each in device_types}
    if device not in here:
        raise ValueError(
            f"choices file {path} is for the device {device}, not {' or '.join(here)}; {_REMAKE}"
        )
    if versions != _versions():
        message = f"choices file {path} was timed with {versions}, not {_versions()}; {_REMAKE}"
        warnings.warn(message, stacklevel=4)
    return Choices(here[device], tuple(sorted(calls.items())))
