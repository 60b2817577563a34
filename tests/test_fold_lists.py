"""A fold's lists of ops: made ahead, made by each core, or too long to keep."""

import re

import ascops
import pytest
from ascops._testing import cases
from ascops._testing.avg_pool import adaptive_average_pool, forward
from ascops._testing.pad import pad

from tests.accuracy import A2, REGBASE, running_in

LAYERS = {
    "one list": (adaptive_average_pool([8, 128, 12, 12], [7, 7]), "1"),
    "edges and chunks": (forward(adaptive_average_pool([2, 256, 65, 65], [6, 6])), r"\d+"),
    "heavy edges": (pad("Replication", [1, 16, 17, 64, 64], [1, 1, 1, 1, 2, 0]), r"[2-9]"),
    "a common factor": (adaptive_average_pool([2, 256, 1, 3200], [1, 2560]), "[12]"),
    "every tile differs": (adaptive_average_pool([1, 1, 1201, 1103], [443, 401]), None),
    "a long list": (adaptive_average_pool([16, 16, 1, 1999], [1, 1235]), None),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_each_kind_of_list_gives_the_right_values(name, dtype):
    layer, lists = LAYERS[name]
    case = cases.build(layer | {"dtype": dtype})
    for where in ("fast", A2, REGBASE):
        with running_in(where):
            assert case.error_share(case.run()) <= 1, where
    plan = ascops.explain(case.function, *case.args, soc=A2, **case.kwargs).launches[0].plan
    if lists is None:
        assert "lists made ahead" not in plan
    else:
        assert re.search(f"lists made ahead: {lists}$", plan)
