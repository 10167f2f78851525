"""The searches of several rows, run side by side, and the check of what they find."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError
from xaikit.core.randomness import generator
from xaikit.core.result import label_index
from xaikit.core.schema import Schema, Table
from xaikit.local.counterfactuals.goal import Goal
from xaikit.local.counterfactuals.limits import Limit
from xaikit.local.counterfactuals.search import Search
from xaikit.local.counterfactuals.space import Space
from xaikit.local.walking import guide_for
from xaikit.trees.model import ROUTE as TREES
from xaikit.trees.model import TreeModel


@dataclass(frozen=True, eq=False)
class Outcome:
    original: Array
    status: str
    answers: Array
    predictions: Array
    distances: Array
    route: str = "general"


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    table: Table
    goal: Goal
    limits: Sequence[Limit]
    constraint: Callable[[pd.DataFrame], Any] | None
    weights: Array
    sparsity: float
    n: int
    budget: int
    tolerance: float
    seed: int

    def solve(self, run: Evaluator, group: slice) -> list[Outcome]:
        if guide := guide_for(run.ex):
            with suppress(UnreadableError):
                return self._attempt(run, group, guide)
        return self._attempt(run, group, None)

    def _attempt(self, run: Evaluator, group: slice, guide: TreeModel | None) -> list[Outcome]:
        rows, own_predict = self.table.values[group], partial(run.ex.predict_encoded, run.schema)
        predict = (
            partial(guide.predict, run.schema) if guide else partial(run.predict, scratch=True)
        )
        searches = [self._search(run, i) for i in range(group.start, group.stop)]
        originals, n_predicted = _in_rounds(searches, rows, predict)

        # The last word is the model's own, not that of any faster route.
        finalists = [[] if search is None else search.finalists() for search in searches]
        found = [np.vstack([rows[:0], *versions]) for versions in finalists]
        if guide is None:
            again = _each(own_predict, found)
        else:
            originals, *again = _each(own_predict, [rows, *found])
            if not self._agree(run.ex, [originals, *again], _each(predict, [rows, *found])):
                raise UnreadableError("The model contradicts the guide.")
            run.count(n_predicted)
        run.count(sum(map(len, found)))
        sizes = [[len(version) for version in versions] for versions in finalists]
        outcomes = map(self._outcome, searches, originals, found, again, sizes)
        return [replace(one, route=TREES) if guide else one for one in outcomes]

    def _agree(self, ex: Explainer, theirs: list[Array], ours: list[Array]) -> bool:
        """Whether model and guide predict the same: for the rows, then for each one's answers."""
        exact, guessed = np.vstack(theirs), np.vstack(ours)
        margin = max(1e-9, 32 * ex.precision) * np.abs(exact).max()
        return bool((np.abs(exact - guessed) <= margin).all()) and all(
            np.array_equal(self.goal.judge(a, own)[0], self.goal.judge(b, guess)[0])
            for own, guess, a, b in zip(theirs[0], ours[0], theirs[1:], ours[1:], strict=True)
        )

    def _search(self, run: Evaluator, i: int) -> Search | None:
        space = Space.of(self.table.values[i], self.limits, self.weights, self.sparsity)
        if space is None:
            return None
        allowed = None
        if self.constraint is not None:
            allowed = partial(_allowed, self.constraint, run.schema, self.table.labels[i])
        spendable, rng = self.budget - 1 - self.n, generator(self.seed, i)
        data = run.ex.data.values
        return Search(space, self.goal, data, allowed, self.n, spendable, self.tolerance, rng)

    def _outcome(
        self, search: Search | None, own: Array, found: Array, again: Array, sizes: list[int]
    ) -> Outcome:
        """Of the ``sizes[a]`` versions of answer a in ``found``, the first that holds is kept."""
        if search is None:
            return Outcome(own, "none: the limits leave no value", found, again, np.zeros(0))
        held = np.flatnonzero(self.goal.judge(again, own)[0])
        answer = np.repeat(np.arange(len(sizes)), sizes)
        held = held[np.unique(answer[held], return_index=True)[1]]
        held = held[np.argsort(search.space.cost(found[held]), kind="stable")]
        found, again = found[held], again[held]
        end = "within the budget" if not search.spendable else "and nothing left to try"
        if len(found) < len(sizes):
            status = f"{len(found) or 'none'} found: the model changed its prediction for the rest"
        elif len(found) and np.array_equal(found[0], search.space.row, equal_nan=True):
            status = "already at the target"
        elif len(found) < self.n:
            status = f"{f'only {len(found)}' if len(found) else 'none'} found {end}"
        else:
            status = "found"
        return Outcome(own, status, found, again, search.space.distance(found))


def _in_rounds(
    searches: Sequence[Search | None], rows: Array, predict: Callable[[Array], Array]
) -> tuple[Array, int]:
    """Run the searches side by side. Returns the rows' predictions, and how many were made."""
    active = {i: search for i, search in enumerate(searches) if search is not None}
    # The rows themselves travel with the first round.
    proposed = [search.propose() for search in active.values()]
    originals, *scores = _each(predict, [rows, *proposed])
    n_predicted = len(rows)
    while active:
        for (i, search), candidates, own in zip(active.items(), proposed, scores, strict=True):
            search.learn(candidates, own, originals[i])
            n_predicted += len(candidates)
        following = {i: search.propose() for i, search in active.items()}
        active = {i: search for i, search in active.items() if len(following[i])}
        proposed = [following[i] for i in active]
        scores = _each(predict, proposed) if active else []
    return originals, n_predicted


def _each(predict: Callable[[Array], Array], parts: Sequence[Array]) -> list[Array]:
    """The predictions of each part, from one call."""
    return np.split(predict(np.vstack(parts)), np.cumsum([len(part) for part in parts])[:-1])


def _allowed(
    constraint: Callable[[pd.DataFrame], Any], schema: Schema, label: Hashable, candidates: Array
) -> Array:
    frame = schema.frame(candidates).set_axis(label_index([label]).repeat(len(candidates)))
    verdict = constraint(frame)
    if isinstance(verdict, pd.Series) and isinstance(verdict.dtype, pd.BooleanDtype):
        verdict = verdict.to_numpy(bool, na_value=False)  # as a comparison with NaN would be
    verdict = np.asarray(verdict)
    if verdict.shape != (len(candidates),) or verdict.dtype != bool:
        raise ValueError(
            f"constraint must return True or False for each of the {len(candidates)} rows that it "
            f"is given, but returned {verdict.dtype} of shape {verdict.shape}."
        )
    return np.asarray(verdict)
