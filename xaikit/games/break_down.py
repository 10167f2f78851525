"""Break-down: what each player adds along one order of arrival.

M. Staniak and P. Biecek (2018), "Explanations of model predictions with live and breakDown
packages"; with interactions, A. Gosiewska and P. Biecek (2019), "Do not trust additive
explanations". A *step* is one player, or a pair that arrives together.
"""

import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing, unknown
from xaikit.core.evaluator import batches
from xaikit.games.estimate import Estimate, sum_by
from xaikit.games.family import Family
from xaikit.games.interactions import check_pairs
from xaikit.games.permutation import walk
from xaikit.games.spread import NO_GAMES, Spread
from xaikit.games.widening import widened

Step = tuple[int, ...]
#: Contributions of single games held at a time.
_CELLS = 2**22


def greedy_steps(family: Family, given: Sequence[Step], interactions: bool) -> list[list[Step]]:
    """For each output, the ``given`` steps and then the others, the largest effect first.

    A player's effect is v({i}) − v(∅). A pair's is what it adds to its two players' effects.
    """
    free = sorted(set(range(family.n_players)).difference(*given))
    steps: list[Step] = [(i,) for i in free]
    if len(free) < 2:
        return [[*given, *steps]] * family.n_outputs
    if interactions:
        check_pairs(len(free), family.n_outputs)
    pairs = list(itertools.combinations(range(len(free)), 2)) if interactions else []
    steps += [(free[a], free[b]) for a, b in pairs]
    effects = _mean_gains(family, steps)
    if pairs:
        effects[len(free) :] -= effects[np.array(pairs)].sum(axis=1)
    orders = []
    for sizes in np.abs(effects).T:
        # Effects that differ only by rounding are tied, and then single players come first.
        ranked = np.argsort(-np.round(sizes / (sizes.max() or 1), 11), kind="stable")
        order, used = list(given), set[int]()
        for step in (steps[k] for k in ranked):
            if used.isdisjoint(step):
                order.append(step)
                used.update(step)
        orders.append(order)
    return orders


def along(family: Family, steps: Sequence[Step]) -> Estimate:
    """Each step's contribution, with the error of a sampled background for this order."""
    order, spread = np.concatenate(steps), NO_GAMES
    starts = np.cumsum([0, *map(len, steps[:-1])])
    for part in batches(len(family), max(1, _CELLS // (len(order) * family.n_outputs))):
        games = np.arange(part.start, part.stop)
        added = walk(family, games, np.argsort(order))[:, order]
        by_game = np.add.reduceat(added, starts, axis=1)
        spread += Spread.of(by_game, family.weights[part], family.fraction < 1)
    possible = np.logical_or.reduceat(family.can_matter[order], starts)
    return widened(spread.estimate(family.fraction), possible, family.fraction)


def _mean_gains(family: Family, steps: Sequence[Step]) -> Array:
    ends = np.array([(step[0], step[-1]) for step in steps])
    gains = np.zeros((len(steps), family.n_outputs))
    for part in batches(len(steps) * len(family), family.batch_size):
        step, game = np.divmod(np.arange(part.start, part.stop), len(family))
        coalitions = np.zeros((len(step), family.n_players), bool)
        np.put_along_axis(coalitions, ends[step], True, axis=1)
        added = family.worth(game, coalitions) - family.empty[game]
        gains += sum_by(step, family.weights[game, None] * added, len(steps))
    return gains


def given_steps(players: Sequence[Hashable], order: Any) -> list[Step]:
    """A user's order of names and pairs of names, as positions."""

    def is_name(entry: Any) -> bool:
        return not pd.api.types.is_list_like(entry) or (
            isinstance(entry, tuple) and entry in players
        )

    steps = []
    for entry in [] if order is None else [order] if is_name(order) else order:
        names = [entry] if is_name(entry) else list(entry)
        if not 1 <= len(names) <= 2:
            raise ValueError(
                f"A step of order is one feature or a pair, not {entry!r}. Use groups=."
            )
        for name in names:
            if name not in players:
                raise unknown("feature", name, players)
        steps.append(tuple(sorted(map(players.index, names))))
    seen = Counter(itertools.chain(*steps))
    if repeated := [players[i] for i in seen if seen[i] > 1]:
        raise ValueError(f"order names {listing(repeated)} more than once.")
    return steps


def recorded_steps(players: Sequence[Hashable], steps: Sequence[Step]) -> list[Any]:
    return [players[s[0]] if len(s) == 1 else [players[i] for i in s] for s in steps]


def step_name(players: Sequence[Hashable], step: Step) -> Hashable:
    if len(step) == 1:
        return players[step[0]]
    name = ":".join(str(players[i]) for i in step)
    return f"({name})" if name in players else name
