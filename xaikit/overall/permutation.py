"""Permutation importance: how much the loss grows when a feature's values are shuffled.

L. Breiman (2001), "Random forests", section 10; A. Fisher, C. Rudin and F. Dominici (2019),
"All models are wrong, but many are useful".
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_option, unknown
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.schema import Schema
from xaikit.local.players import resolve_players
from xaikit.overall.alterations import SWAP_CELLS, Alterer
from xaikit.overall.from_trees import Swap, with_ties_restored
from xaikit.overall.importance import COMPARISONS, Importance, check_ratio
from xaikit.overall.losses import Losses, resolve_losses
from xaikit.overall.sampling import (
    CHUNK_CELLS,
    Sample,
    check_max_rows,
    check_positions,
    check_size,
    population,
    rows_note,
)
from xaikit.overall.typical import typical_values

QUANTITIES = {
    "permutation": "change in loss when a feature is shuffled",
    "typical": "change in loss when a feature takes its median or mode",
    "uniform": "change in loss when a feature is drawn uniformly",
}


@dataclass(frozen=True, eq=False)
class Shuffles:
    """The draws behind a permutation importance, as positions in the explainer's data.

    Parameters
    ----------
    rows
        Repeats × rows: the rows that each repeat is scored on.
    donors
        Repeats × features × rows: the row from which each takes the feature's value.
    """

    rows: Any
    donors: Any


def permutation_importance(
    ex: Explainer,
    *,
    loss: Any = None,
    repeats: int = 10,
    compare: str = "difference",
    method: str = "permutation",
    features: Any = None,
    groups: Any = None,
    max_rows: int | None = 2000,
    draws: Shuffles | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Importance:
    """The loss with a feature shuffled among the rows, against the loss as it is.

    Each repeat draws its own rows and shuffles, so their spread gives a standard error that
    covers both.

    Parameters
    ----------
    ex
        An explainer with ``y``. Its sample weights weigh the loss and the shuffled values.
    loss
        ``"rmse"``, ``"mse"``, ``"mae"``, ``"one_minus_auc"``, ``"log_loss"``, ``"brier"`` or
        ``"error_rate"``; a scikit-learn scorer or its name; a function of the targets (for a
        class, 0 or 1) and predictions; or a list or dict of these, which share the predictions.
        By default RMSE, 1 − AUC for one class, or the log loss for several.
    repeats
        The number of shuffles.
    compare
        The ``"difference"`` of the two mean losses, or their ``"ratio"``.
    method
        What replaces a feature: a ``"permutation"`` of its values, its ``"typical"`` value (the
        median or mode), or ``"uniform"`` draws over its range or levels.
    features, groups
        ``groups`` is ``{name: columns}`` or a list of lists; a group's columns move together.
        ``features`` limits the features or groups that are measured.
    max_rows
        Rows for each repeat, sampled in proportion to the classes; None uses all.
    draws
        :class:`Shuffles` to replay, in place of ``repeats``, ``max_rows`` and the seed.
    random_state, n_jobs
        The seed, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0.0, 1.0, 2.0, 7.0], "w": [1.0, 3.0, 0.0, 2.0]})
    >>> ex = xk.Explainer(lambda d: d.u, X, X.u)
    >>> found = xk.permutation_importance(ex, loss="mae", method="typical").to_frame()
    >>> found.set_index("feature").importance.to_dict()
    {'u': 2.0, 'w': 0.0}
    """
    run = Alterer(ex, n_jobs)
    losses = resolve_losses(ex, loss, "permutation_importance")
    check_option("compare", compare, COMPARISONS)
    check_option("method", method, QUANTITIES)
    members, recorded = measured_columns(run.schema, features, groups)
    repeats, max_rows = check_count("repeats", repeats), check_max_rows(max_rows)
    rows, seed = population(ex), resolve_seed(random_state)
    size, n_repeats = min(len(rows), max_rows or len(rows)), repeats
    exact = method == "typical" and size == len(rows)
    if draws is not None:
        draws = _checked(draws, method, len(members), len(ex.data))
        n_repeats, size = draws.rows.shape
    elif exact:
        n_repeats = 1
    expected = n_repeats * len(members) * size
    check_size(expected, "Lower max_rows or repeats, or name fewer features.")

    columns = list(members.values())
    choices = _choices(run, rows, method, [j for group in columns for j in group])
    # A task takes as many features as fit, since they share work, and then as many repeats.
    cells = size * len(ex.outputs)
    parts = batches(len(members), max(1, SWAP_CELLS // cells))
    run.choose_route(expected, choices, n_repeats * size * len(parts))
    together = max(1, CHUNK_CELLS // (cells * len(members)))
    tasks = [(rounds, part) for rounds in batches(n_repeats, together) for part in parts]
    plan = _Plan(columns, losses, rows, size, len(tasks), method, choices, seed, draws)
    full = np.empty((n_repeats, len(losses.measures)))
    altered = np.empty((len(members), *full.shape))
    answers = run.map(partial(_losses, plan), tasks, n_jobs=1, model_rows=expected)
    for (rounds, part), answer in zip(tasks, answers, strict=True):
        full[rounds], altered[part, rounds] = answer[0], answer[1:]
    check_ratio(compare, losses.measures, full.mean(axis=0))

    arguments = {
        "loss": losses.recorded,
        "repeats": repeats,
        "compare": compare,
        "method": method,
        **recorded,
        "max_rows": max_rows,
        "draws": draws,
    }
    return Importance(
        subject=run.subject,
        provenance=run.provenance(
            "permutation_importance",
            QUANTITIES[method],
            arguments,
            method=method,
            seed=seed,
        ),
        kind=method,
        features=tuple(members),
        measures=losses.measures,
        full=full,
        altered=altered,
        compare=compare,
        importance_stderr=np.zeros_like(altered[:, 0]) if exact else None,
        note=f"{n_repeats} repeats on " * (n_repeats > 1) + rows_note(size, len(rows)),
    )


def measured_columns(
    schema: Schema, features: Any, groups: Any
) -> tuple[dict[Hashable, list[int]], dict[str, Any]]:
    """The columns of each feature or group to measure, and the arguments to record."""
    players = resolve_players(schema, groups)
    members = {
        name: np.flatnonzero(players.owner == i).tolist() for i, name in enumerate(players.names)
    }
    if features is not None and groups is None:
        members = {schema.names[j]: [j] for j in schema.positions(features)}
    elif features is not None:
        wanted = features if isinstance(features, list) else [features]
        for name in wanted or [None]:
            if name not in members:
                raise unknown("feature or group", name, members)
        members = {name: members[name] for name in wanted}
    named = None if features is None else list(members)
    return members, {"features": named, "groups": players.recorded(schema)}


@dataclass(frozen=True, eq=False)
class _Plan:
    columns: list[list[int]]
    losses: Losses
    rows: Sample
    size: int
    n_tasks: int
    method: str
    #: For methods other than permutation, what each column's new values are drawn from.
    choices: dict[int, Array]
    seed: int
    draws: Shuffles | None


def _losses(plan: _Plan, run: Alterer, task: tuple[slice, slice]) -> Array:
    """Versions × repeats × measures: as the rows are, and then without each of some features."""
    repeats, features = (range(part.start, part.stop) for part in task)
    weights = run.ex.sample_weight
    if plan.draws is not None:
        rows = pools = plan.draws.rows[task[0]]
    else:
        drawn = [_rows_and_pool(plan, run, generator(plan.seed, repeat)) for repeat in repeats]
        rows, pools = np.swapaxes(drawn, 0, 1)
        weights = weights if plan.size == len(plan.rows) else None
    swaps = [Swap([], np.empty((rows.size, 0)))]
    for i in features:
        values = [_new_values(plan, run, i, *pair) for pair in zip(repeats, pools, strict=True)]
        swaps.append(Swap(plan.columns[i], np.concatenate(values)))
    versions = run.swapped(rows.ravel(), swaps, plan.n_tasks)
    for version in versions if run.trees and run.ex.task == "classification" else ():
        version[:] = with_ties_restored(version, run.trees is not None and run.trees.link is None)
    scores = np.split(versions, len(rows), axis=1)
    losses = [
        plan.losses.of(own, None if weights is None else weights[own], own_scores)
        for own, own_scores in zip(rows, scores, strict=True)
    ]
    return np.stack(losses, axis=1)


def _new_values(plan: _Plan, run: Evaluator, i: int, repeat: int, pool: Array) -> Array:
    """Rows × columns for the i-th feature or group."""
    columns = plan.columns[i]
    # A feature's draws depend on its first column, not on which others are measured.
    rng = generator(plan.seed, repeat, columns[0])
    if plan.method != "permutation":
        return np.column_stack([_drawn(run, j, plan, len(pool), rng) for j in columns])
    donors = rng.permutation(pool) if plan.draws is None else plan.draws.donors[repeat, i]
    return np.column_stack([run.ex.data.values[:, j][donors] for j in columns])


def _rows_and_pool(plan: _Plan, run: Evaluator, rng: np.random.Generator) -> tuple[Array, Array]:
    """The rows to score, and as many rows to take values from.

    A sample gets a pool of its own. Within the sample, a row would too often keep its value.
    """
    rows = plan.rows
    if plan.size == len(rows):
        pool = _systematic(rows, plan.size, rng) if rows.weighted else rows.positions
        return rows.positions, pool
    pool = rows.draw(plan.size, rng).positions
    if run.ex.task != "classification":
        return rows.draw(plan.size, rng).positions, pool
    # Evenly spaced through the rows sorted by class, so that a rare class is not missed.
    y = plan.losses.targets[rows.positions]
    classes = (y.argmax(axis=1) + y.any(axis=1)).astype(np.uint16)
    return _systematic(rows, plan.size, rng, classes), pool


def _systematic(rows: Sample, size: int, rng: np.random.Generator, strata: Any = None) -> Array:
    """Draws by weight at even steps, so that each row and stratum gets its due to within one."""
    order = rng.permutation(len(rows))
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    running = rows.weights[order].cumsum()
    steps = (rng.random() + np.arange(size)) * running[-1] / size
    return np.sort(rows.positions[order[running[:-1].searchsorted(steps, "right")]])


def _choices(run: Evaluator, rows: Sample, method: str, columns: list[int]) -> dict[int, Array]:
    """Each column's typical value, or its observed levels, or the ends of its range."""
    if method == "typical":
        return dict(zip(columns, typical_values(run.ex.data, rows, columns)[:, None], strict=True))
    choices = {}
    for j in columns if method == "uniform" else ():
        codes = run.ex.data.values[rows.positions, j]
        seen = np.unique(codes[np.isfinite(codes)])
        if len(seen) < 2:
            choices[j] = seen if len(seen) else codes[:1]
        else:
            choices[j] = seen if run.schema.columns[j].categorical else seen[[0, -1]]
    return choices


def _drawn(run: Evaluator, j: int, plan: _Plan, size: int, rng: np.random.Generator) -> Array:
    column, choices = run.schema.columns[j], plan.choices[j]
    if column.categorical or len(choices) == 1:
        return rng.choice(choices, size)
    # Whole values are rounded to, so the ends need half a step more to be as likely as the rest.
    margin = column.integer * getattr(column, "step", 1) / 2
    values = column.snap(rng.uniform(choices[0] - margin, choices[1] + margin, size))
    return np.asarray(values.clip(*choices) + 0.0)


def _checked(draws: Any, method: str, n_features: int, n_rows: int) -> Shuffles:
    if not isinstance(draws, Shuffles) or method != "permutation":
        raise ValueError("draws must be xk.Shuffles(rows, donors), with method='permutation'.")
    rows = check_positions("draws.rows", draws.rows, n_rows, 2)
    donors = check_positions("draws.donors", draws.donors, n_rows, 3)
    if donors.shape != (len(rows), n_features, rows.shape[1]):
        raise ValueError(
            f"draws.donors must be repeats × features × rows, "
            f"{(len(rows), n_features, rows.shape[1])}, not {donors.shape}."
        )
    return Shuffles(rows, donors)
