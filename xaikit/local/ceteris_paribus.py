"""Ceteris-paribus profiles: vary one feature of a row, and hold all else equal.

P. Biecek and T. Burzykowski (2021), *Explanatory Model Analysis*, chapters 10 and 11.
"""

from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.grids import GRID_SIZE, make_grids, recorded_grid
from xaikit.core.schema import Table
from xaikit.core.workers import n_workers
from xaikit.local.profiles import Profiles
from xaikit.trees.evaluator import trees_for
from xaikit.trees.model import ROUTE

#: This many predictions take 2 GB.
MAX_POINTS = 2**28


def ceteris_paribus(
    ex: Explainer,
    rows: Any,
    *,
    features: Any = None,
    grid: Any = GRID_SIZE,
    spacing: str = "uniform",
    n_jobs: int | None = None,
) -> Profiles:
    """The profile h_j(z) = f(x with feature j set to z), for each row x and feature j.

    A tree model's profiles are read from its trees, which gives the same numbers sooner.

    Parameters
    ----------
    ex, rows
        The explainer, and a table of rows to explain.
    features
        One feature or a list; by default all, or those that ``grid`` names.
    grid
        The number of points, or ``{feature: values}`` to use exactly as given. Automatic grids
        use a category's observed levels, and an integer column's observed values if they are
        no more than the points; otherwise they round to values that the column can hold.
    spacing
        ``"uniform"`` over the data's range, or at its ``"quantile"`` values.
    n_jobs
        The number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0.0, 4.0], "w": [1.0, 3.0]})
    >>> ex = xk.Explainer(lambda d: d.u * d.w, X)
    >>> xk.ceteris_paribus(ex, X.iloc[[1]], features="u", grid=3).to_frame().prediction.tolist()
    [0.0, 6.0, 12.0]
    """
    run = Evaluator(ex)
    table = run.encode(rows)
    grids = make_grids(run, features, grid, spacing)
    return profiles_of(run, table, grids, recorded_grid(run, grid, grids), spacing, n_jobs)


def profiles_of(
    run: Evaluator,
    table: Table,
    grids: dict[int, Array],
    grid: Any,
    spacing: str,
    n_jobs: int | None,
) -> Profiles:
    """Profiles of encoded rows; ``grid`` and ``spacing`` are the arguments to record."""
    if (size := len(table) * sum(map(len, grids.values())) * len(run.ex.outputs)) > MAX_POINTS:
        raise ValueError(
            f"These profiles are {size:,} predictions, over the limit of {MAX_POINTS:,}. "
            "Pass fewer rows or features, or a smaller grid."
        )
    if trees := trees_for(run, table.values, grids=grids):
        points = trees.profiles(run.schema, table.values, grids, n_workers(n_jobs), own=True)
        curves, predictions, route = points[:, :-1], points[:, -1], ROUTE
    else:
        curves = _by_calling(run, table.values, grids, n_jobs)
        predictions, route = run.predict_unaltered(table), "general"
    arguments = {"features": [run.schema.names[j] for j in grids], "grid": grid, "spacing": spacing}
    return Profiles(
        subject=run.subject,
        provenance=run.provenance(
            "ceteris_paribus", "ceteris-paribus profiles", arguments, route=route
        ),
        table=table,
        grids=tuple(Table.of_column(run.schema.columns[j], codes) for j, codes in grids.items()),
        curves=curves,
        predictions=predictions,
    )


def _by_calling(run: Evaluator, rows: Array, grids: dict[int, Array], n_jobs: int | None) -> Array:
    """Rows × points × outputs, where the points are all the grids, end to end."""
    feature = np.repeat(list(grids), [len(codes) for codes in grids.values()])
    value = np.concatenate(list(grids.values()))
    curves = np.empty((len(rows) * len(value), len(run.ex.outputs)))
    parts = batches(len(curves), min(run.ex.batch_size, -(-len(curves) // n_workers(n_jobs))))
    work = partial(_predict_varied, rows, feature, value)
    answers = run.map(work, parts, n_jobs=n_jobs, model_rows=len(curves))
    for part, answer in zip(parts, answers, strict=True):
        curves[part] = answer
    return curves.reshape(len(rows), len(value), -1)


def _predict_varied(
    rows: Array, feature: Array, value: Array, run: Evaluator, part: slice
) -> Array:
    row, point = np.divmod(np.arange(part.start, part.stop), len(value))
    altered = rows.take(row, axis=0)
    altered[np.arange(len(row)), feature[point]] = value[point]
    return run.predict(altered, scratch=True)
