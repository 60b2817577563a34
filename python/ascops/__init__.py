"""Ascend NPU operators in AscendC that also run on any CPU."""

from typing import TYPE_CHECKING

from ascops import aclnn as aclnn
from ascops._ops.avg_pool import *  # noqa: F403
from ascops._ops.conv import *  # noqa: F403
from ascops._ops.max_pool import *  # noqa: F403
from ascops._ops.pad import *  # noqa: F403
from ascops._ops.reduce import *  # noqa: F403
from ascops._runtime.api import OPERATORS as _OPERATORS
from ascops._runtime.errors import AclnnError as AclnnError
from ascops._runtime.explain import Explanation as Explanation
from ascops._runtime.explain import explain as explain
from ascops._runtime.trace import Launch as Launch
from ascops._runtime.trace import Trace as Trace
from ascops._runtime.trace import emulate as emulate

if not TYPE_CHECKING:  # A type checker cannot compute this, and goes by the imports.
    __all__ = ["AclnnError", "Explanation", "Launch", "Trace", "aclnn", "emulate", "explain"]
    __all__ += _OPERATORS
