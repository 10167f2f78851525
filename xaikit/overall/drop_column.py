"""Drop-column importance: how much worse a model fitted without a feature does.

J. Lei et al. (2018), "Distribution-free predictive inference for regression", section 6.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Omitted
from xaikit.core.randomness import resolve_seed
from xaikit.overall.importance import (
    COMPARISONS,
    Importance,
    check_ratio,
    compared,
    measured_columns,
)
from xaikit.overall.losses import Losses, resolve_losses
from xaikit.overall.refitting import Change, Refitter
from xaikit.overall.sampling import Sample, jackknife, population

N_FOLDS = 20


def drop_column_importance(
    ex: Explainer,
    *,
    train: Any = None,
    loss: Any = None,
    compare: str = "difference",
    features: Any = None,
    groups: Any = None,
    fit: Callable[[Any, Any], Any] | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Importance:
    """The loss on the explainer's data of the model refitted without a feature, against with it.

    A bare estimator is refitted without the column. A Pipeline, or an estimator whose settings
    could refer to columns, gets the column held constant, which tells it just as little. The
    standard error covers the explainer's rows as a sample of new data, and the chance in fitting,
    which four more fits measure. It does not cover drawing another training set.

    Parameters
    ----------
    ex
        An explainer with ``y``, best on rows that the model was not fitted on.
    train
        The training data, as ``(X, y)``.
    loss, compare, features, groups
        As in :func:`permutation_importance`.
    fit
        A function of ``(X, y)`` that returns a fitted model or a prediction function. By default
        the model is cloned and fitted; pass this if fitting needs weights or other arguments.
    random_state, n_jobs
        The seed for models that have none, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> from sklearn.linear_model import LinearRegression
    >>> X = pd.DataFrame({"u": [-1.0, -1.0, 1.0, 1.0], "w": [-1.0, 1.0, -1.0, 1.0]})
    >>> y = 3 * X.u + X.w
    >>> ex = xk.Explainer(LinearRegression().fit(X, y), X, y)
    >>> xk.drop_column_importance(ex, train=(X, y)).to_frame().importance.round(9).tolist()
    [3.0, 1.0]
    """
    run = Evaluator(ex)
    losses = resolve_losses(ex, loss, "drop_column_importance")
    check_option("compare", compare, COMPARISONS)
    members, recorded = measured_columns(run.schema, features, groups)
    seed = resolve_seed(random_state)
    refitter = Refitter.of(run, train, fit, seed, "drop_column_importance")
    rows = replace(population(ex), fraction=0.0, max_folds=N_FOLDS)

    values = ex.data.values[rows.positions]
    as_it_is = refitter.unchanged(run, values, n_jobs)
    full = _replicates(losses, rows, as_it_is[0])
    check_ratio(compare, losses.measures, full[0])
    by_chance = losses.of(rows.positions, as_it_is)
    changes = [Change(without_columns=columns) for columns in members.values()]
    refits = run.map(partial(_losses, refitter, losses, rows, values), changes, n_jobs=n_jobs)
    altered = np.array(list(refits))
    of_rows = jackknife(compared(altered, full, compare).swapaxes(0, 1), 0.0)
    # Two fits are compared, and each has its own chance.
    of_fitting = np.sqrt(2) * by_chance.std(axis=0, ddof=1) / (full[0] if compare == "ratio" else 1)

    arguments = {
        "train": Omitted("train"),
        "loss": losses.recorded,
        "compare": compare,
        **recorded,
        "fit": fit,
    }
    return Importance(
        subject=run.subject,
        provenance=run.provenance(
            "drop_column_importance",
            "change in loss when the model is refitted without a feature",
            arguments,
            method="columns removed" if refitter.removes else "columns held constant",
            seed=seed,
        ),
        kind="drop",
        features=tuple(members),
        measures=losses.measures,
        full=full[:1],
        altered=altered[:, :1],
        compare=compare,
        importance_stderr=np.hypot(of_rows, of_fitting),
        degrees=max(rows.n_folds - 1, 1),
        note=f"{len(changes) + len(as_it_is)} fits, scored on {len(rows):,} rows",
    )


def _losses(
    refitter: Refitter, losses: Losses, rows: Sample, values: Array, run: Evaluator, change: Change
) -> Array:
    return _replicates(losses, rows, refitter.predict(run, change, values))


def _replicates(losses: Losses, rows: Sample, scores: Array) -> Array:
    """Replicates × measures. A loss may be undefined without some fold, but not on all rows."""
    return np.vstack(
        [
            losses.of(rows.positions[at], scores[None, at], strict=not fold)
            for fold, at in enumerate(rows.subsets())
        ]
    )
