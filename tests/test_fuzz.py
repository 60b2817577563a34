"""Valid calls to each C entry, with one size, stride or attribute made hostile.

Planning must give a plan or a clear refusal, at once. Run it under sanitizers to see overflow too.
"""

import os
import random

import ascops
import pytest
from ascops._entries import ENTRIES
from ascops._library import cpu_library
from ascops._spec import ACL_DTYPES, Spec

from tests.accuracy import A2, REGBASE

ROUNDS = int(os.environ.get("ASCOPS_FUZZ_ROUNDS", "400"))
HOSTILE = [0, 1, -1, 2, 7, 2**16, 2**31 - 1, 2**31, 2**32, 2**55, 2**56, 2**62, 2**63 - 1, -(2**63)]


def dense(*shape, dtype="float32"):
    return Spec.dense(shape, dtype)


def valid_calls():
    x, pooled = dense(2, 4, 6, 6), dense(2, 4, 3, 3)
    x3, pooled3 = dense(2, 4, 6, 6, 6), dense(2, 4, 3, 3, 3)
    indices, indices3 = pooled._replace(dtype="int64"), pooled3._replace(dtype="int32")
    weight, graph = dense(4, 2, 2, 2), [pooled, x.shape, (2, 2), (2, 2)]
    window = [(2, 2), (0, 0), (1, 1)]
    calls = {
        "aclnnMean": [x, (2, -1), False, "float32", dense(2, 4)],
        "aclnnMeanV2": [x, (0,), True, False, dense(1, 4, 6, 6)],
        "aclnnGlobalAveragePool": [x, dense(2, 4, 1, 1)],
        "aclnnAvgPool2dBackward": [pooled, x, (2, 2), (2, 2), (0, 0), True, False, 0, 0, x],
        "aclnnAvgPool3dBackward": [pooled3, x3, (2,), (), (0,), False, True, 3, x3],
        "ascopsAvgPoolGrad": [*graph, "SAME", "NCHW", x],
        "ascopsAvgPoolV2Grad": [*graph, "CALCULATED", (0,) * 4, "NCHW", False, True, False, 0, x],
        "aclnnAdaptiveMaxPool2dBackward": [pooled, x, indices, x],
        "aclnnAdaptiveMaxPool3dBackward": [pooled3, x3, indices3, x3],
        "aclnnMaxPool3dWithArgmaxBackward": [
            pooled3,
            x3,
            indices3,
            (2,),
            (2,),
            (0,),
            (1,),
            False,
            x3,
        ],
        "aclnnConvolutionBackward": [
            *(pooled, x, weight, (4,), *window, False, (0, 0), 2, (True,) * 3, 0),
            *(x, weight, dense(4)),
        ],
        "ascopsConvolutionInputGrad": [pooled, weight, x.shape, *window, 2, x],
    }
    for kind in ("Replication", "Reflection"):
        for axes in (1, 2, 3):
            small, large = dense(2, *[6] * axes), dense(2, *[8] * axes)
            calls[f"aclnn{kind}Pad{axes}dBackward"] = [large, small, (1,) * 2 * axes, small]
    return calls


def spoiled(value, rng):
    if isinstance(value, Spec):
        shape, strides = spoiled(value.shape, rng), spoiled(value.strides, rng)
        return rng.choice(
            [
                Spec.dense(shape, value.dtype),
                value._replace(strides=strides) if len(strides) == len(value.shape) else None,
                value._replace(dtype=rng.choice(list(ACL_DTYPES))),
            ]
        )
    if isinstance(value, tuple):
        at = rng.randrange(len(value) + 1)
        return (*value[:at], *[rng.choice(HOSTILE)] * (rng.random() < 0.9), *value[at + 1 :])
    return rng.choice(HOSTILE) if type(value) is int else value


def resized(value, size, replacement):
    """Changing a size wherever it occurs keeps many calls valid, and so reaches the planners."""
    if isinstance(value, Spec):
        return Spec.dense(resized(value.shape, size, replacement), value.dtype)
    if isinstance(value, tuple):
        return tuple(replacement if type(each) is int and each == size else each for each in value)
    return value


@pytest.mark.parametrize("entry", ENTRIES)
def test_hostile_arguments_are_planned_or_refused(entry):
    rng, library, valid = random.Random(entry), cpu_library(), valid_calls()[entry]
    library.first_phase(entry, valid)
    statuses = set()
    for _ in range(ROUNDS):
        arguments = list(valid)
        for _ in range(rng.randint(1, 2)):
            if rng.random() < 0.4:
                change = rng.choice([0, 1, 2, 3, 4, 6]), rng.choice(HOSTILE)
                arguments = [resized(value, *change) for value in arguments]
            else:
                at = rng.randrange(len(arguments))
                arguments[at] = spoiled(arguments[at], rng)
        try:
            with library.planning_for(rng.choice([None, A2, REGBASE])):
                library.first_phase(entry, arguments)
            statuses.add(0)
        except ascops.AclnnError as refusal:
            statuses.add(refusal.status)
            if refusal.status not in (161001, 161002):
                raise AssertionError(arguments) from refusal
    assert {0, 161002} <= statuses
