"""Random generators that libraries made as they were imported.

Some were seeded by the system, and need a new seed in each fork. Others were given a fixed seed, and must
keep it. Importing twice tells them apart: only the second kind has the same state both times.
"""

from __future__ import annotations

import functools
import gc
import hashlib
import pickle
import random
import sys
from typing import Any, Callable, Iterator

Action = Callable[[], object]


def digest(state: object) -> str:
    return hashlib.sha256(pickle.dumps(state)).hexdigest()


def reseed_numpy(bits: Any) -> None:
    bits.__init__()


def find_all() -> Iterator[tuple[str, Action, Action | None]]:
    """Each one's state, what reseeds it, and what undoes Python's own reseeding after a fork."""
    bit_generator = getattr(sys.modules.get("numpy.random"), "BitGenerator", ())
    for value in gc.get_objects():
        kind = type(value)
        if issubclass(kind, random.Random) and not issubclass(kind, random.SystemRandom):
            state = random.Random.getstate(value)
            restore = functools.partial(random.Random.setstate, value, state)
            yield digest(state), functools.partial(random.Random.seed, value), restore
        elif issubclass(kind, bit_generator):
            yield digest(value.state), functools.partial(reseed_numpy, value), None
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        yield digest(generator.initial_seed()), generator.seed, None


def states() -> list[str]:
    return [state for state, _, _ in find_all()]


def renewals(states_of_another_import: list[str]) -> list[Action]:
    fixed = set(states_of_another_import)
    actions = [restore if state in fixed else reseed for state, reseed, restore in find_all()]
    return [action for action in actions if action is not None]
