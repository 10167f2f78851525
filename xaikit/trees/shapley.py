"""Shapley values and pairwise interactions of an ensemble: choose kernels, and share the work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.trees import background_leaves, background_walk, path_dependent, symmetric_shapley
from xaikit.trees.cells import n_cells, write_by_player
from xaikit.trees.ensemble import Ensemble
from xaikit.trees.pieces import PIECE_COST, THREAD_COST, by_cost, piece_cost, run_tasks
from xaikit.trees.plan import Plan, make_plan

#: Going leaf by leaf pays for its plan with this many rows, or this many pairs past the first row.
_MANY_ROWS, _MANY_PAIRS = 8, 2000

#: Adds to margins × cells × rows, at about this cost.
Job = tuple[Callable[[Array], None], float]


@dataclass(frozen=True, eq=False)
class TreeGames:
    """An ensemble whose features belong to players.

    Methods write to ``out``: rows × players × margins, or with ``pairs`` rows × players × players ×
    margins. They call ``report`` with each share of their work that is done.
    """

    ensemble: Ensemble
    #: For each feature, its player.
    player: Array
    pairs: bool = False
    workers: int = 1

    @cached_property
    def plans(self) -> list[Plan]:
        return [make_plan(self.ensemble, self.player, m) for m in range(len(self.ensemble.base))]

    @property
    def mean_by_cover(self) -> Array:
        """The worth of nobody in the path-dependent game, by margin."""
        mean: Array = self.ensemble.base + [plan.trees["mean"].sum() for plan in self.plans]
        return mean

    def path_dependent(self, X: Array, out: Array, report: Callable[[float], None]) -> None:
        if not self.pairs and symmetric_shapley.pays(self.ensemble, len(X)):
            self._by_levels(X, None, out, report)
            return
        plans = [Plan(plan.steps, plan.trees[plan.trees["n_slots"] > 0]) for plan in self.plans]
        costs = [path_dependent.costs(plan, self.pairs) for plan in plans]
        total = len(X) * sum(cost.sum() for cost in costs)
        workers = self.workers if total > 4 * THREAD_COST else 1
        size = _rows_per_block(len(X), max(cost.max(initial=1) for cost in costs), workers)
        groups = [by_cost(cost * size, PIECE_COST) for cost in costs]

        def task(rows: slice) -> Iterator[None]:
            block = np.array(X[rows].T, order="C")
            sums = self._zeros(out[rows])
            for plan, cost, some, into in zip(plans, costs, groups, sums, strict=True):
                for trees in some:
                    path_dependent.add_values(self.ensemble, plan, trees, block, self.pairs, into)
                    report(cost[trees].sum() * block.shape[1] / total)
                    yield
            write_by_player(sums, out[rows])

        run_tasks([task(rows) for rows in batches(len(X), size)], workers)

    def marginal(
        self,
        X: Array,
        background: Array,
        weights: Array,
        out: Array,
        report: Callable[[float], None],
    ) -> None:
        if not self.pairs and symmetric_shapley.pays(self.ensemble, len(X), len(background)):
            self._by_levels(X, (background, weights), out, report)
            return
        jobs = self._jobs(np.concatenate([X, background]).T.copy(), np.array(weights, float))
        total = sum(cost for _, cost in jobs)
        # Each worker has its own sums and a fixed share, so the same call rounds the same way.
        shares: list[list[Job]] = [[] for _ in range(max(1, min(self.workers, len(jobs))))]
        loads = np.zeros(len(shares))
        for job in jobs:
            shares[loads.argmin()].append(job)
            loads[loads.argmin()] += job[1]
        sums = [self._zeros(out) for _ in shares]

        def task(share: list[Job], into: Array) -> Iterator[None]:
            for add, cost in share:
                add(into)
                report(cost / total)
                yield

        run_tasks(list(map(task, shares, sums)), self.workers)
        for more in sums[1:]:
            sums[0] += more
        write_by_player(sums[0], out)

    def _by_levels(
        self,
        X: Array,
        against: tuple[Array, Array] | None,
        out: Array,
        report: Callable[[float], None],
    ) -> None:
        """``against`` is a background and its weights, or None for the path-dependent game."""
        e, out[:] = self.ensemble, 0
        for levels in symmetric_shapley.by_levels(
            e, self.player, len(against[0]) if against else 0
        ):
            games = TreeGames(levels.ensemble, levels.player, workers=self.workers)
            kinds = levels.kinds
            table = np.zeros((*kinds.shape, len(e.base)))
            if against:
                games.marginal(
                    kinds, levels.features(against[0]), against[1], table, lambda _: None
                )
            else:
                games.path_dependent(kinds, table, lambda _: None)
            levels.add_values(table, X, out, self.workers)
            report(len(levels.owner) / len(e.trees))

    def _jobs(self, both: Array, weights: Array) -> list[Job]:
        """Each tree goes to the kernel that should be faster for it."""
        e, n_rows = self.ensemble, both.shape[1] - len(weights)
        walking = n_rows * background_walk.rough_costs(e, len(weights))
        choices, by_leaves = [], np.full(len(e.trees), np.inf)
        if n_rows >= _MANY_ROWS or (n_rows - 1) * len(weights) >= _MANY_PAIRS:
            sizes = (n_rows, len(weights), self.pairs)
            choices = [background_leaves.choose(plan, *sizes) for plan in self.plans]
            by_leaves = np.sum([choice.tree_costs for choice in choices], axis=0)
            walking = np.max([background_walk.costs(plan, *sizes) for plan in self.plans], axis=0)
        limit = piece_cost(np.minimum(by_leaves, walking).sum(), self.workers)

        jobs: list[Job] = []
        for margin, choice in enumerate(choices):
            steps = np.flatnonzero(np.repeat(by_leaves <= walking, choice.plan.lengths))
            for some in by_cost(choice.costs[steps], limit):
                task = (e, choice, steps[some], both, weights, self.pairs, margin)
                cost = choice.costs[steps[some]].sum()
                jobs.append((partial(background_leaves.add_values, *task), cost))
        trees = np.flatnonzero(by_leaves > walking)
        for some in by_cost(walking[trees], limit):
            cost = walking[trees[some]].sum()
            for rows in batches(n_rows, int(n_rows * 1.5 * limit / cost) or 1):
                walk = (e, self.player, trees[some], both, weights, self.pairs, rows)
                share = (rows.stop - rows.start) / n_rows
                jobs.append((partial(background_walk.add_values, *walk), cost * share))
        return jobs

    def _zeros(self, out: Array) -> Array:
        return np.zeros((out.shape[-1], n_cells(out.shape[1], self.pairs), len(out)))


def _rows_per_block(n_rows: int, dearest: float, workers: int) -> int:
    """Whole vectors of rows, as many for each worker, and few enough to pass any tree soon."""
    most = min(path_dependent.BLOCK, 8 * max(1, int(PIECE_COST / dearest)))
    n_blocks = workers * -(-n_rows // (workers * most))
    return 8 * -(-n_rows // (8 * n_blocks))
