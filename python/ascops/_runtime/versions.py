"""Which releases are installed, and what those of torch can do."""

import re
from importlib import metadata


def installed(package: str) -> str | None:
    """Read without importing, since a broken torch_npu can take the process down."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def can_override(torch_version: str) -> bool:
    """Earlier releases cannot call a kernel once it has been replaced."""
    return release(torch_version) >= (2, 9)
