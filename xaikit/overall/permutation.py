"""Permutation importance: how much the loss grows when a feature's values are shuffled.

L. Breiman (2001), "Random forests", section 10; A. Fisher, C. Rudin and F. Dominici (2019),
"All models are wrong, but many are useful".
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.evaluator import batches
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import resolve_seed
from xaikit.overall.alterations import SWAP_CELLS, Alterer
from xaikit.overall.from_trees import Swap, with_ties_restored
from xaikit.overall.importance import COMPARISONS, Importance, check_ratio, measured_columns
from xaikit.overall.losses import Losses, resolve_losses
from xaikit.overall.replacements import Replacements
from xaikit.overall.sampling import (
    CHUNK_CELLS,
    check_max_rows,
    check_positions,
    check_size,
    population,
    rows_note,
)

QUANTITIES = {
    "permutation": "change in loss when a feature is shuffled",
    "typical": "change in loss when a feature takes its median or mode",
    "uniform": "change in loss when a feature is drawn uniformly",
}
MAX_REPEATS = 100_000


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
    if repeats > MAX_REPEATS:
        raise ValueError(f"repeats is over the limit of {MAX_REPEATS:,}. Raise max_rows instead.")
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
    classes = losses.targets if ex.task == "classification" else None
    drawing = Replacements.of(ex.data, rows, size, classes, method, columns, seed)
    if draws is None and size < len(rows):  # rows that are drawn by weight then count alike
        losses = replace(losses, weights=None)
    # A task takes as many features as fit, since they share work, and then as many repeats.
    cells = size * len(ex.outputs)
    parts = batches(len(members), max(1, SWAP_CELLS // cells))
    run.choose_route(expected, drawing.choices, n_repeats * size * len(parts))
    together = max(1, CHUNK_CELLS // (cells * len(members)))
    tasks = [(rounds, part) for rounds in batches(n_repeats, together) for part in parts]
    plan = _Plan(columns, losses, drawing, draws, len(tasks))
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
            "permutation_importance", QUANTITIES[method], arguments, method=method, seed=seed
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


@dataclass(frozen=True, eq=False)
class _Plan:
    columns: list[list[int]]
    losses: Losses
    drawing: Replacements
    draws: Shuffles | None
    n_tasks: int


def _losses(plan: _Plan, run: Alterer, task: tuple[slice, slice]) -> Array:
    """Versions × repeats × measures: as the rows are, and then without each of some features."""
    repeats, features = (range(part.start, part.stop) for part in task)
    data, draws, swaps = run.ex.data, plan.draws, []
    if draws is None:
        rows, pools = np.swapaxes([plan.drawing.rows_and_pool(repeat) for repeat in repeats], 0, 1)
    else:
        rows = draws.rows[task[0]]
    for i in features:
        columns = plan.columns[i]
        if draws is None:
            values = np.vstack([*map(partial(plan.drawing.values, data, columns), repeats, pools)])
        else:
            values = data.values[draws.donors[task[0], i].reshape(-1, 1), columns]
        swaps.append(Swap(columns, values))
    versions = run.swapped(rows.ravel(), [Swap([], np.empty((rows.size, 0))), *swaps], plan.n_tasks)
    if run.trees and run.ex.task == "classification":
        for version in versions:
            version[:] = with_ties_restored(version, run.trees.link is None)
    return np.stack([*map(plan.losses.of, rows, np.split(versions, len(rows), axis=1))], axis=1)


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
