"""Shapley values of a black box: enumerate the rows that the budget allows, estimate the others."""

from dataclasses import replace
from functools import partial

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.randomness import generator
from xaikit.games.estimate import Estimate, Sampling
from xaikit.games.estimators import BEST_ESTIMATOR, ESTIMATORS
from xaikit.games.interaction_sampling import sampled_interactions
from xaikit.games.interactions import check_pairs
from xaikit.games.stopping import Estimator
from xaikit.local import enumeration
from xaikit.local.marginal import MarginalGames
from xaikit.local.request import Answer, Request

#: Running estimates are many times the size of the result, so only the first rows keep them.
ROWS_WITH_HISTORY = 10

History = tuple[Array, Array, Array]


def solve(
    request: Request, method: str, sampling: Sampling, seed: int, *, pairwise: bool
) -> tuple[Answer, str]:
    """The answer, and the method that gave it."""
    run, n_jobs = request.run, request.n_jobs
    games = MarginalGames.of(run, request.players, request.rows, request.reference)
    shape = (len(games.rows), *[len(games.players)] * (1 + pairwise), len(run.ex.outputs))
    phi, stderr = np.zeros(shape), np.zeros(shape)

    enumerated = np.full(len(phi), method == "exact")
    if method == "exact" or (method == "auto" and enumeration.affordable(games, sampling.budget)):
        merged = games.merged()
        if method == "exact":
            cost = enumeration.checked_costs(merged, sampling.budget if sampling.binding else None)
        else:
            cost = enumeration.costs(merged, sampling.budget)
            enumerated = cost <= sampling.budget
        if enumerated.any():
            rows, predictions = games.rows[enumerated], games.predictions[enumerated]
            cheap = replace(merged, rows=rows, predictions=predictions)
            exact = enumeration.exact(run, cheap, cost[enumerated], pairwise, n_jobs)
            phi[enumerated], stderr[enumerated] = exact

    rest, histories, played = np.flatnonzero(~enumerated).tolist(), {}, len(games.background)
    if not rest:
        method = "exact"
    else:
        method = "sampling" if pairwise else BEST_ESTIMATOR if method == "auto" else method
        if pairwise:
            check_pairs(*shape[2:])
        estimator = sampled_interactions if pairwise else ESTIMATORS[method]
        work = partial(_estimate_row, games, estimator, sampling, seed)
        answers = run.map(work, rest, n_jobs=n_jobs, model_rows=len(rest) * sampling.budget)
        for i, (estimate, history) in zip(rest, answers, strict=True):
            phi[i], stderr[i] = (a.reshape(shape[1:]) for a in (estimate.values, estimate.stderr))
            played = min(played, estimate.n_games or played)
            if history is not None:
                histories[i] = history
    fewest = played if played < np.count_nonzero(games.weights) else None
    return Answer(phi, stderr, games.base, games.predictions, "general", fewest, histories), method


def _estimate_row(
    games: MarginalGames,
    estimator: Estimator,
    sampling: Sampling,
    seed: int,
    run: Evaluator,
    i: int,
) -> tuple[Estimate, History | None]:
    estimate = estimator(games.family(run, slice(i, i + 1)), sampling, generator(seed, 0, i))
    history = estimate.samples.history() if estimate.samples and i < ROWS_WITH_HISTORY else None
    return replace(estimate, samples=None), history
