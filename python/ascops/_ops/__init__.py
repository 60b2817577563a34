"""Each operator's record, in one module for each family."""

from ascops._ops import avg_pool, conv, max_pool, pad, reduce  # noqa: F401
