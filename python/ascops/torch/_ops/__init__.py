"""The aten operators that ascops replaces, in one module for each family."""

from ascops.torch._ops import avg_pool, conv, max_pool, pad, reduce  # noqa: F401
