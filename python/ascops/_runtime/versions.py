"""Which releases of torch can do what."""

import re


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def can_override(torch_version: str) -> bool:
    """Earlier releases cannot call a kernel once it has been replaced."""
    return release(torch_version) >= (2, 9)
