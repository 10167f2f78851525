"""Worth functions from a table of coalitions, and from voting weights."""

import itertools
import math
from collections.abc import Callable, Hashable, Mapping
from fractions import Fraction
from functools import partial
from numbers import Rational
from typing import Any

import numpy as np

from xaikit.core.checks import Array, listing, plain

Worth = Callable[[Any], Any]


def from_table(worths: Mapping[Any, Any]) -> tuple[list[Hashable], Worth]:
    """The players, in order of first mention, and a function of a frozenset."""
    table: dict[frozenset[Hashable], Any] = {}
    players: dict[Hashable, None] = {}
    for key, worth in worths.items():
        members = key if isinstance(key, tuple | frozenset) else () if key == "" else (key,)
        if frozenset(members) in table and table[frozenset(members)] != worth:
            raise ValueError(f"The coalition {key!r} is listed twice, with different worths.")
        table[frozenset(members)] = worth
        ordered = members if isinstance(members, tuple) else sorted(members, key=str)
        players |= dict.fromkeys(ordered)
    table.setdefault(frozenset(), 0)
    if len(table) < 2 ** len(players):
        subsets = (s for k in range(len(players) + 1) for s in itertools.combinations(players, k))
        absent = next(subset for subset in subsets if frozenset(subset) not in table)
        raise ValueError(
            f"The table lacks the coalition {absent!r}: players {listing(players)} form "
            f"{2 ** len(players) - 1:,} coalitions, and it lists {len(table) - 1:,}. "
            "Write each as a tuple, such as ('A', 'B')."
        )
    return list(players), table.__getitem__


def from_votes(quota: float, weights: Any) -> tuple[list[Hashable], Worth]:
    """The voters, and a vectorised function that says which coalitions win."""
    named = dict(weights if hasattr(weights, "keys") else enumerate(weights))
    if not all(0 <= weight < math.inf for weight in named.values()):
        raise ValueError("Voting weights must be finite and not negative.")
    # Whole numbers, so that 0.1 + 0.7 reaches 0.8.
    numbers = [as_fraction(number) for number in (quota, *named.values())]
    unit = math.lcm(*(number.denominator for number in numbers))
    needed, *votes = (int(number * unit) for number in numbers)
    if not 0 < needed <= sum(votes):
        raise ValueError(f"quota must be above 0 and at most the total weight, not {quota}.")
    array = np.array(votes, dtype=float if sum(votes) < 2**53 else object)
    return list(named), partial(_wins, array, needed)


def _wins(votes: Array, needed: int, coalitions: Array) -> Array:
    wins: Array = coalitions @ votes >= needed
    return wins


def as_fraction(number: Any) -> Fraction:
    """Floats are read as written: 0.1 is one tenth."""
    number = plain(number)
    return Fraction(number) if isinstance(number, Rational) else Fraction(str(number))
