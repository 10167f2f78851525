"""The search for one row, in a few large rounds, since each call of a model has a fixed cost.

The first round tries each change on its own. Every later one shrinks the answers found so far,
and tries mixtures of changes that would cost less than they do. Nothing assumes a gradient.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel
from xaikit.core.schema import same_cells
from xaikit.local.counterfactuals import proposals
from xaikit.local.counterfactuals.goal import Goal
from xaikit.local.counterfactuals.space import Space

#: A round takes this part of the budget, within a memory bound.
ROUNDS, ROUND_CELLS = 64, 2**20
#: Rounds in a row without anything new to try, after which the space counts as exhausted.
DRY_ROUNDS = 5
#: Points of each kind that are kept as parents.
KEPT = 24
#: Answers are tried as short decimals, which may lengthen each change by these shares.
ROUNDINGS = (1e-2, 1e-4)


def round_size(budget: int, n_features: int) -> int:
    return max(32, min(budget // ROUNDS, ROUND_CELLS // n_features))


@dataclass(frozen=True, eq=False)
class Points:
    """Predicted candidates, cheapest first."""

    rows: Array
    cost: Array
    progress: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: Array | slice | list[int]) -> Points:
        return Points(self.rows[at], self.cost[at], self.progress[at])

    def merged(self, other: Points) -> Points:
        rows, cost = np.vstack([self.rows, other.rows]), np.append(self.cost, other.cost)
        both = Points(rows, cost, np.append(self.progress, other.progress))
        return both[np.lexsort([-both.progress, cost])]

    def frontier(self, among: Array) -> Points:
        """Those that make more progress than any cheaper one."""
        order = np.lexsort([-self.progress, self.cost])
        order = order[among[order]]
        record = np.maximum.accumulate(np.append(-np.inf, self.progress[order]))
        return self[order[record[1:] > record[:-1]]]


@dataclass(eq=False)
class Search:
    """Call ``propose`` and ``learn`` in turn, until nothing is proposed; then ``finalists``."""

    space: Space
    goal: Goal
    data: Array
    #: Which candidates meet the user's constraint.
    allowed: Callable[[Array], Array] | None
    n: int
    budget: int
    tolerance: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        width = len(self.space.start)
        nothing = Points(np.zeros((0, width)), np.zeros(0), np.zeros(0))
        self.answers = nothing
        # The best of each set of changes that reaches the goal; the best that fall short for
        # their cost; and those that pass an interval altogether.
        self._reached, self._short, self._past = nothing, nothing, nothing
        self._effects: proposals.Effects | None = None
        self._size = round_size(self.budget, width)
        self._salt = self.rng.integers(2**63, size=width, dtype=np.uint64) * 2 + 1
        self._seen = np.array([2**64 - 1], np.uint64)  # hashes in order, and never empty
        self._rounds, self._settled, self._base = 0, False, 0.0

    @property
    def spendable(self) -> int:
        """The budget that is left, less what rounding the answers will take."""
        return max(self.budget - len(ROUNDINGS) * len(self.answers), 0)

    def propose(self) -> Array:
        """The next candidates to predict: all valid, allowed, new and within the budget."""
        if self._effects is None:
            limit = min(max(self.budget // 2, 1), 8 * ROUND_CELLS // len(self.space.start) + 1)
            return self._take(proposals.single_changes(self.space, limit), limit)
        for _ in range(DRY_ROUNDS):
            if self._settled or not self.spendable or not self.space.movable.any():
                break
            # Rounds grow while they find nothing.
            size = self._size * (1 if len(self.answers) else min(2 ** (self._rounds - 1), 8))
            smaller = self._take(self._smaller(size // 2), size)
            found = np.vstack([smaller, self._others(size - len(smaller), self._effects)])
            if len(found):
                return found
        return self.answers.rows[:0]

    def learn(self, candidates: Array, scores: Array, own: Array) -> None:
        """Take in the predictions of the candidates. ``own`` is that of the row itself."""
        reached, progress = self.goal.judge(scores, own)
        if self._effects is None:
            at_start = len(candidates) and not self.space.moved(candidates[0]).any()
            self._base = progress[0] if at_start else self.goal.judge(own[None], own)[1][0]
            self._effects = proposals.Effects.of(self.space, candidates, progress - self._base)
        points = Points(candidates, self.space.cost(candidates), progress)
        past = progress > self.goal.room
        self._past = self._past.merged(points[past])[:KEPT]
        short = self._short.merged(points.frontier(~reached & ~past))
        self._short = short.frontier(np.ones(len(short), bool))
        found = self._reached.merged(points[reached])
        _, first = np.unique(self.space.moved(found.rows) @ self._salt, return_index=True)
        self._reached = found[np.sort(first)[: KEPT * self.n]]

        before, self.answers = self.answers, self._diverse(self._reached)
        self._rounds += 1
        moved = self.space.moved(self.answers.rows)
        self._settled = (len(moved) > 0 and not moved[0].any()) or (
            len(before) == self.n
            and np.array_equal(moved, self.space.moved(before.rows))
            and self._gained(before) <= max(self.tolerance, 1e-9)
        )

    def finalists(self) -> list[Array]:
        """For each answer, its allowed roundings, shortest first, and then the answer itself."""
        shares, found = [share for share in ROUNDINGS if share <= self.tolerance], []
        for answer in self.answers.rows:
            short = np.array([proposals.rounded(self.space, answer, share) for share in shares])
            short = short.reshape(-1, len(answer))
            short = short[~same_cells(short, answer).all(axis=1)][: self.budget]
            if self.allowed is not None and len(short):
                short = short[self.allowed(short)]
            self.budget -= len(short)
            found.append(np.vstack([short, answer]))
        return found

    def _gained(self, before: Points) -> float:
        """The largest share of its distance that an answer has lost, of what rounding keeps."""
        space = self.space
        old, new = space.distance(before.rows), space.distance(self.answers.rows)
        least = self.tolerance * (space.moved(before.rows) @ (space.spread * space.rate))
        return float(((old - new) / np.maximum(np.maximum(old, least), 1e-300)).max())

    def _diverse(self, points: Points) -> Points:
        """The cheapest points, leaving out any that changes all the features of a cheaper one."""
        moved, left = self.space.moved(points.rows), np.ones(len(points), bool)
        chosen: list[int] = []
        while left.any() and len(chosen) < self.n:
            chosen.append(int(left.argmax()))
            left &= ~moved[:, moved[chosen[-1]]].all(axis=1)
        return points[chosen]

    def _bounds(self) -> Array:
        """What a candidate must undercut to take each place among the answers."""
        return np.append(self.answers.cost, np.inf)[: self.n]

    def _improves(self, candidates: Array) -> Array:
        cost, moved = self.space.cost(candidates), self.space.moved(candidates)
        useful = cost < self._bounds()[-1]
        for answer, bound in zip(
            self.space.moved(self.answers.rows), self.answers.cost, strict=True
        ):
            useful &= (cost < bound) | ~moved[:, answer].all(axis=1)
        return np.asarray(useful)

    def _smaller(self, size: int) -> Array:
        """Parts of the answers, of their nearest rivals, and of some that went too far."""
        space, rng = self.space, self.rng
        past = self._past.rows[[0, int(rng.integers(len(self._past)))] if len(self._past) else []]
        rivals = np.vstack([self._reached.rows[1:4], past])
        share = max(size // max(len(self.answers), 1), 24) * 2 // 3
        parts = [space.start[None]]
        parts += [proposals.undone(space, answer) for answer in self.answers.rows]
        parts += [proposals.shrunk(space, answer, share, rng) for answer in self.answers.rows]
        parts += [proposals.shrunk(space, rival, size // len(rivals), rng) for rival in rivals]
        candidates = space.valid(np.vstack(parts))
        return np.asarray(candidates[self._improves(candidates)])

    def _others(self, size: int, effects: proposals.Effects) -> Array:
        """New mixtures: mostly those that the single changes make look best, some at random."""
        space, rng, bounds = self.space, self.rng, self._bounds()
        if size <= 0:
            return self.answers.rows[:0]
        affordable = space.jump + space.charge < bounds[-1]
        promise = effects.promise * (affordable | (space.start != space.row))
        promise = promise / (promise.sum() or 1)
        short = self._short.rows[self._short.cost < bounds[-1]][-KEPT:]
        pool = np.vstack([space.start, short, self._reached.rows[:KEPT], *[self.answers.rows] * 8])
        parents = pool[rng.integers(len(pool), size=size)]
        parents = proposals.mixed(space.start, parents, 1 - 0.5 * rng.random((size, 1)) ** 2, rng)
        donors = proposals.random_values(space, size, rng)
        parts = [
            proposals.from_ladder(space, effects, bounds[-1], size, rng),
            proposals.mixed(parents, donors, promise * rng.integers(1, 4, (size, 1)), rng),
        ]
        if np.isinf(bounds[-1]):  # a model may be flat near the row, so look far away too
            donors[::2] = proposals.real_values(space, self.data, len(donors[::2]), rng)
            parts.append(proposals.mixed(space.start, donors, 1.3 * rng.random((size, 1)), rng))
        candidates = np.vstack(parts)
        candidates = np.where(promise > 0, candidates, space.start)

        # Each candidate aims at one place among the answers, so it must differ from those above.
        place = rng.integers(len(bounds), size=len(candidates))
        for above, answer in enumerate(self.answers.rows[: len(bounds) - 1]):
            below = np.flatnonzero(place > above)
            features = rng.choice(np.flatnonzero(space.moved(answer)), len(below))
            candidates[below, features] = space.start[features]
        candidates = space.valid(proposals.within(space, candidates, bounds[place], rng))
        candidates = candidates[self._improves(candidates)]

        progress = self._base + effects.guess(candidates)
        progress = np.minimum(progress, self.goal.room - progress)
        if np.isinf(bounds[-1]):  # of those that should arrive, the cheapest
            progress = np.where(progress > 0, 1 / (1e-12 + space.cost(candidates)), progress)
        shuffled = rng.permutation(len(candidates))
        ranked = shuffled[np.argsort(-progress[shuffled], kind="stable")]
        return self._take(candidates[np.column_stack([ranked, shuffled]).ravel()], size)

    def _take(self, candidates: Array, size: int) -> Array:
        """The first ``size`` that are new and allowed, charged to the budget."""
        hashes = np.zeros(len(candidates), np.uint64)
        _hash(np.ascontiguousarray(candidates).view(np.uint64), self._salt, hashes)
        new = np.unique(hashes, return_index=True)[1]
        at = np.searchsorted(self._seen, hashes[new])
        new = np.sort(new[self._seen.take(at, mode="clip") != hashes[new]])
        if self.allowed is not None and len(new):
            new = new[self.allowed(candidates[new])]
        new = new[: min(size, self.spendable)]
        self._seen = np.sort(np.append(self._seen, np.sort(hashes[new])), kind="stable")  # a merge
        self.budget -= len(new)
        return np.asarray(candidates[new])


@kernel
def _hash(bits: Array, salt: Array, out: Array) -> None:
    for i in range(len(out)):
        for j in range(len(salt)):
            mixed = (bits[i, j] ^ (bits[i, j] >> np.uint64(32))) * salt[j]
            out[i] += (mixed ^ (mixed >> np.uint64(29))) * salt[j]
