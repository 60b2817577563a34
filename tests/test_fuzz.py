"""Valid calls to each C entry, with one size, stride or attribute made hostile.

Planning must give a plan or a clear refusal, at once. Run it under sanitizers to see overflow too.
"""

import os
import random
from functools import cache
from unittest import mock

import ascops
import pytest
from ascops._runtime.call import cached_plan
from ascops._runtime.library import ENTRIES, Library, cpu_library
from ascops._runtime.spec import ACL_DTYPES, Spec
from ascops._testing import cases

from tests.accuracy import A2, REGBASE

ROUNDS = int(os.environ.get("ASCOPS_FUZZ_ROUNDS", "400"))
HOSTILE = [0, 1, -1, 2, 7, 2**16, 2**31 - 1, 2**31, 2**32, 2**55, 2**56, 2**62, 2**63 - 1, -(2**63)]


@cache
def valid_calls():
    """For each entry, the arguments that the small cases give it."""
    calls, first_phase = {}, Library.first_phase

    def recording(library, entry, arguments):
        calls.setdefault(entry, []).append(arguments)
        return first_phase(library, entry, arguments)

    cached_plan.cache_clear()
    with mock.patch.object(Library, "first_phase", recording):
        for row in cases.small():
            cases.build(row).run()
    return calls


def test_every_entry_has_a_case():
    assert set(valid_calls()) == set(ENTRIES)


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
    rng, library = random.Random(entry), cpu_library()
    statuses = set()
    for _ in range(ROUNDS):
        arguments = list(rng.choice(valid_calls()[entry]))
        for _ in range(rng.randint(1, 2)):
            if rng.random() < 0.4:
                change = rng.choice([0, 1, 2, 3, 5, 6, 12]), rng.choice(HOSTILE)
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
