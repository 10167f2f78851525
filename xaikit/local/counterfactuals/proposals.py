"""Candidates worth predicting: smaller versions of what works, and new mixtures of changes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from xaikit.core.checks import Array
from xaikit.local.counterfactuals.space import Space

#: Rungs between the one most efficient change and all helpful ones.
_RUNGS = 32


def single_changes(space: Space, limit: int) -> Array:
    """The start, then up to ``limit`` − 1 changes of one feature, each feature's best first."""
    counts = [len(values) for values in space.moves]
    feature = np.repeat(np.arange(len(counts)), counts)
    rank = np.arange(len(feature)) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = np.argsort(rank, kind="stable")[: limit - 1]
    candidates = np.tile(space.start, (len(kept) + 1, 1))
    candidates[np.arange(1, len(candidates)), feature[kept]] = np.concatenate(space.moves)[kept]
    return candidates


@dataclass(frozen=True, eq=False)
class Effects:
    """What each change did on its own. Their sum is a guess at what they do together."""

    #: By feature: the values tried, in increasing order, and the progress that each made.
    curves: dict[int, tuple[Array, Array]]
    #: Rungs × features. Each rung holds the changes whose progress outweighs their cost at one
    #: rate of exchange. For an additive model, no cheaper row makes as much progress.
    ladder: Array
    #: How often each feature deserves to be tried.
    promise: Array

    @classmethod
    def of(cls, space: Space, singles: Array, gains: Array) -> Effects:
        line, feature = np.nonzero(space.moved(singles))
        order = np.lexsort([singles[line, feature], feature])
        line, feature = line[order], feature[order]
        values, gains = singles[line, feature], gains[line]
        costs = np.maximum(space.cost(singles)[line] - space.cost(space.start[None]), 1e-12)
        ladder, best = np.tile(space.start, (_RUNGS, 1)), np.zeros(len(space.start))
        features, starts, group = np.unique(feature, return_index=True, return_inverse=True)
        if (gains > 0).any():
            efficiency = (gains / costs)[gains > 0]
            least = max(efficiency.min() / 2, efficiency.max() / 1e4)
            net = gains - np.geomspace(0.99 * efficiency.max(), least, _RUNGS)[:, None] * costs
            top = np.maximum.reduceat(net, starts, axis=1)[:, group]
            rung, move = np.nonzero((net == top) & (net > 0))
            ladder[rung, feature[move]] = values[move]
            np.maximum.at(best, feature, gains / gains.max())
        curves = {}
        for j, start, stop in zip(features, starts, [*starts[1:], len(values)], strict=False):
            # A missing start has no place among the values, and makes no progress.
            at = np.append(values[start:stop], space.start[j])
            order = np.argsort(at)[: len(at) - np.isnan(at[-1])]
            curves[int(j)] = at[order], np.append(gains[start:stop], 0)[order]
        return cls(curves, ladder, space.movable * (best + 0.1))

    def guess(self, candidates: Array) -> Array:
        total = np.zeros(len(candidates))
        for j, (values, gains) in self.curves.items():
            if gains.any():
                gain = np.interp(candidates[:, j], values, gains)
                total += np.where(np.isnan(candidates[:, j]), 0, gain)
        return total


def undone(space: Space, parent: Array) -> Array:
    """The parent without each change in turn, and with each whole number one step back."""
    features = np.flatnonzero(space.moved(parent))
    back = parent - np.sign(parent - space.start) * space.step
    candidates = np.tile(parent, (2, len(features), 1))
    candidates[:, np.arange(len(features)), features] = space.start[features], back[features]
    return candidates.reshape(-1, len(parent))


def rounded(space: Space, parent: Array, share: float) -> Array:
    """Each changed real number as a short decimal, up to ``share`` of its change further out.

    A row that lies on a tree's threshold crosses it by any change, however small. So one that is
    under this share of the feature's spread grows to about that.
    """
    short = parent.copy()
    for j in np.flatnonzero(space.moved(parent) & ~space.categorical & (space.step == 0)):
        start, value = np.nan_to_num(space.start[j]), parent[j]
        if change := value - start:
            unit, least = (_power_of_ten(share * size) for size in (abs(change), space.spread[j]))
            if abs(change) < float(least) / 2 and not np.isnan(space.start[j]):
                unit, value = least, start + math.copysign(float(least) / 2, change)
            outward = ROUND_CEILING if change > 0 else ROUND_FLOOR
            whole = (Decimal(str(value)) / unit).to_integral_value(outward)
            short[j] = float(whole * unit)
    return np.asarray(space.valid(short[None])[0])


def _power_of_ten(size: float) -> Decimal:
    return Decimal(1).scaleb(Decimal(size).adjusted() if size else -400)


def shrunk(space: Space, parent: Array, size: int, rng: np.random.Generator) -> Array:
    """Line searches from the parent back to the start: for each number alone, and all at once."""
    moved = space.moved(parent)
    numbers = np.flatnonzero(moved & (space.rate > 0))
    lines = 1.0 * (numbers[:, None] == np.arange(len(parent)))
    if len(numbers) > 1:
        lines = np.vstack([lines, lines.sum(axis=0)])
    n_subsets = min(size // 3, 2 ** int(moved.sum())) * int(moved.sum() > 2)
    points = max(2, (size - n_subsets) // max(len(lines), 1))
    # The boundary is likelier to lie near the parent, so the points crowd there.
    cuts = ((np.arange(points) + rng.random()) / points) ** 2
    factors = 1 - (cuts[:, None, None] * lines).reshape(-1, len(parent))
    dropped = rng.random((n_subsets, len(parent))) < rng.random((n_subsets, 1))
    return np.vstack([np.where(dropped, space.start, parent), space.scaled(parent, factors)])


def from_ladder(
    space: Space, effects: Effects, bound: float, size: int, rng: np.random.Generator
) -> Array:
    """Rungs that cost about ``bound`` or less, with some features from other rungs or left out."""
    reach = min(_RUNGS, int((space.cost(effects.ladder) < 2 * bound).sum()) + 3)
    shape = (size, len(space.start))
    noise = (2 * rng.random(shape) - 1) * 12 * rng.random((size, 1))
    rungs = np.clip(rng.integers(reach, size=(size, 1)) + noise.astype(np.intp), 0, _RUNGS - 1)
    dropped = rng.random(shape) < 0.5 * rng.random((size, 1)) ** 2
    return np.where(dropped, space.start, np.take_along_axis(effects.ladder, rungs, axis=0))


def random_values(space: Space, size: int, rng: np.random.Generator) -> Array:
    """Rows in which every feature that can move has moved."""
    counts = np.array([len(values) for values in space.moves])
    shape = (size, len(counts))
    at = np.cumsum(counts) - counts + (rng.random(shape) * counts).astype(np.intp)
    drawn = np.where(counts > 0, np.concatenate(space.moves).take(at, mode="clip"), space.start)
    # Half of the numbers leave the grid of single changes.
    return space.scaled(drawn, np.minimum(0.5 + rng.random(shape), 1))


def real_values(space: Space, data: Array, size: int, rng: np.random.Generator) -> Array:
    """Rows of the data, whose values go together in ways that random ones seldom do."""
    rows = data[rng.integers(len(data), size=size)]
    for j in np.flatnonzero(space.categorical):
        rows[~np.isin(rows[:, j], space.moves[j]), j] = space.start[j]
    return np.where(np.isnan(rows), space.start, rows)


def mixed(parents: Array, donors: Array, chances: Array, rng: np.random.Generator) -> Array:
    return np.where(rng.random(donors.shape) < chances, donors, parents)


def within(space: Space, candidates: Array, bounds: Array, rng: np.random.Generator) -> Array:
    """Numbers resized so that the cost is just under its bound, where a better answer would lie.

    Half of those that are already cheaper stay as they are.
    """
    cost, graded = space.cost(candidates), space.graded(candidates, space.start)
    wanted = bounds * (1 - 0.3 * rng.random(len(cost)) ** 2)
    sizeable = np.isfinite(bounds) & (graded > 1e-200)  # dividing by less could overflow
    resize = sizeable & ((cost > wanted) | (rng.random(len(cost)) < 0.5))
    factors = np.ones(len(cost))
    factors[resize] = np.maximum(1 + (wanted - cost)[resize] / graded[resize], 0)
    return space.scaled(candidates, factors[:, None])
