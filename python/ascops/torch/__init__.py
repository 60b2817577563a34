"""Runs PyTorch models on ascops.

Importing this registers `torch.ops.ascops.*` and leaves aten's operators as they are.
"""

from ascops.torch import _custom_ops  # noqa: F401
from ascops.torch._graphs import backend, rewrite
from ascops.torch._override import disable, enable, enabled
from ascops.torch._profile import profile
from ascops.torch._report import Report, Row
from ascops.torch._stats import Stats, reset_stats, stats

__all__ = [
    "Report",
    "Row",
    "Stats",
    "backend",
    "disable",
    "enable",
    "enabled",
    "profile",
    "reset_stats",
    "rewrite",
    "stats",
]
