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
from xaikit.games.estimate import MAX_MODEL_ROWS
from xaikit.games.exact import enumeration_cost, shapley_values, worth_tables
from xaikit.games.family import Family
from xaikit.games.interactions import interaction_values
from xaikit.games.spread import NO_GAMES, Spread
from xaikit.games.widening import widened
from xaikit.local.marginal import MarginalGames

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
    phi, stderr = np.empty((n_rows, *shape)), np.zeros((n_rows, *shape))
    work, spread = partial(_spread, games, pairwise), NO_GAMES
    answers = run.map(work, tasks, n_jobs=n_jobs, model_rows=int(cost.sum()))
    for (rows, others), answer in zip(tasks, answers, strict=True):
        spread += answer
        if others.stop == n_background:
            possible = games.players.differ(games.rows[rows], games.background[:1]) | games.varying
            found = widened(spread.estimate(games.fraction), possible, games.fraction)
            phi[rows], stderr[rows] = (a.reshape(-1, *shape) for a in (found.values, found.stderr))
            spread = NO_GAMES
    return phi, stderr


def _spread(
    games: MarginalGames, pairwise: bool, run: Evaluator, task: tuple[slice, slice]
) -> Spread:
    """Some rows × cells × outputs, over some background rows."""
    rows, others = task
    part = games.part(others)
    phi = _by_game(part.family(run, rows), pairwise)
    phi = phi.reshape(rows.stop - rows.start, len(part.weights), -1, phi.shape[-1])
    return Spread.of(phi.swapaxes(0, 1), part.weights, games.fraction < 1)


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
