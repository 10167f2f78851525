"""Seeds. Every sampled method draws from private generators made from one recorded integer."""

import secrets
from numbers import Integral
from typing import Any

import numpy as np


def resolve_seed(random_state: Any) -> int:
    """The integer to record: the one given, one drawn from a given generator, or a fresh one."""
    if random_state is None:
        return secrets.randbits(31)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    raise ValueError(
        f"random_state must be a non-negative integer or a NumPy generator, not {random_state!r}."
    )


def generator(seed: int, *stream: int) -> np.random.Generator:
    """An independent stream of the seed, such as one row's, whatever else is drawn."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))
