"""Exact Shapley values of a model: enumerate each background row's game, and average.

A feature whose value a background row shares with the explained row cannot matter in that game,
so each shared value halves its cost.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator, batches
from xaikit.games.exact import enumeration_cost, shapley_values, worth_tables
from xaikit.games.family import Family
from xaikit.games.interactions import interaction_values
from xaikit.local.marginal import MarginalGames

MAX_MODEL_ROWS = 10**9
#: Model rows in one task: enough to fill batches, few enough to share among workers.
_TASK_ROWS = 2**19


def costs(games: MarginalGames, give_up_at: float = np.inf) -> Array:
    """Model rows that enumeration takes for each row; a lower bound once past ``give_up_at``."""
    total = np.zeros(len(games.rows))
    n_background, n_columns = games.background.shape
    for part in batches(n_background, max(1, 2**14 // n_columns)):
        open_rows = np.flatnonzero(total <= give_up_at)
        for some in batches(len(open_rows), 64):
            at = open_rows[some]
            differ = games.players.differ(games.rows[at, None], games.background[None, part])
            total[at] += enumeration_cost(differ.sum(axis=-1)).sum(axis=1)
    return total


def checked_costs(games: MarginalGames, budget: int | None) -> Array:
    """The costs, or a refusal if they pass the budget or what can be finished."""
    cost = np.zeros(len(games.rows))
    remedy = (
        f"It has {len(games.players)} players and {len(games.background):,} background rows: "
        "join columns with groups=, pass a smaller background=, or use method='auto'."
    )
    for part in batches(len(cost), 64):  # in steps, so that a hopeless job is refused at once
        cost[part] = costs(replace(games, rows=games.rows[part]), MAX_MODEL_ROWS)
        if cost.sum() > MAX_MODEL_ROWS:
            raise ValueError(
                f"Exact enumeration would take over {MAX_MODEL_ROWS:,} model rows. {remedy}"
            )
    if budget is not None and cost.max() > budget:
        raise ValueError(
            f"budget={budget:,} is too small for method='exact': the minimum here is "
            f"{cost.max():,.0f}. {remedy}"
        )
    return cost


def affordable(games: MarginalGames, budget: int) -> bool:
    """Whether the budget might enumerate any row, judging by the first background rows."""
    return bool((costs(games.part(slice(256)).merged(), budget) <= budget).any())


def exact(
    run: Evaluator, games: MarginalGames, cost: Array, pairwise: bool, n_jobs: int | None
) -> tuple[Array, Array]:
    """Values and standard errors, rows × players (× players, if ``pairwise``) × outputs."""
    n_rows, n_background = len(games.rows), len(games.background)
    shape = (*[len(games.players)] * (1 + pairwise), len(run.ex.outputs))
    # A task is several cheap rows with all the background, or one dear row with part of it.
    load = max(float(cost.mean()) / n_background, math.prod(shape) / 4)
    pairs = max(1, int(_TASK_ROWS / max(load, 1)))
    tasks = [
        (rows, others)
        for rows in batches(n_rows, max(1, pairs // n_background))
        for others in batches(n_background, pairs)
    ]
    moments = np.zeros((3, n_rows, *shape))
    work = partial(_moments, games, pairwise)
    answers = run.map(work, tasks, n_jobs=n_jobs, model_rows=int(cost.sum()))
    for (rows, _), answer in zip(tasks, answers, strict=True):
        moments[:, rows] += answer
    mean, first, second = moments
    if games.fraction == 1:
        return mean, np.zeros_like(mean)
    spread = np.maximum(second - 2 * mean * first + mean**2 * (games.weights**2).sum(), 0)
    return mean, np.sqrt((1 - games.fraction) * n_background / (n_background - 1) * spread)


def _moments(
    games: MarginalGames, pairwise: bool, run: Evaluator, task: tuple[slice, slice]
) -> Array:
    """Σ w φ, Σ w² φ and Σ w² φ² over some background rows, for some rows."""
    rows, others = task
    part = games.part(others)
    phi = _by_game(part.family(run, rows), pairwise)
    phi, w = phi.reshape(-1, len(part.weights), *phi.shape[1:]).swapaxes(0, 1), part.weights
    return np.stack([np.tensordot(a, b, 1) for a, b in ((w, phi), (w**2, phi), (w**2, phi**2))])


def _by_game(family: Family, pairwise: bool) -> Array:
    """Each game's exact values. Inactive players get zero, at no cost."""
    values = np.zeros((len(family), *[family.n_players] * (1 + pairwise), family.n_outputs))
    for at, players, worths in worth_tables(family, np.arange(len(family))):
        if pairwise:
            cells = at[:, None, None], players[:, :, None], players[:, None]
            values[cells] = np.moveaxis(interaction_values(worths), 2, 0)
        else:
            values[at[:, None], players] = shapley_values(worths).swapaxes(0, 1)
    return values
