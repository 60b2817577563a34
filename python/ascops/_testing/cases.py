"""Every family's cases.

A family's module has BUILDERS, which turn a row into a case by its entry; `layers()`, rows of real
sizes; and `small()`, a row for each dtype and route.
"""

from ascops._testing import avg_pool, conv, max_pool, pad, reduce
from ascops._testing.rows import Case, Row

_FAMILIES = (reduce, pad, avg_pool, max_pool, conv)
BUILDERS = {entry: build for family in _FAMILIES for entry, build in family.BUILDERS.items()}


def build(row: Row) -> Case:
    case: Case = BUILDERS[row["entry"]](row)
    return case


def layers() -> list[Row]:
    return [row for family in _FAMILIES for row in family.layers()]


def small() -> list[Row]:
    return [row for family in _FAMILIES for row in family.small()]
