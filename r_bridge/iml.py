"""iml's own methods, at its own defaults, on any explainer. Each returns an xaikit result.

Options have iml's names. A random method's draws are in ``provenance.arguments["draws"]``, in
the form that xaikit's method of the same name replays. R ignores sample weights.
"""

import math
from typing import Any

import numpy as np

from r_bridge.errors import CannotCompareError
from r_bridge.job import Job, iml_shuffles, stacked
from xaikit.core.checks import check_count, check_option, listing
from xaikit.core.explainer import Explainer
from xaikit.games.draws import Draws
from xaikit.local.attribution import Attribution
from xaikit.local.profiles import Profiles
from xaikit.local.surrogates.surrogate import LocalSurrogate
from xaikit.overall.effects import Effects
from xaikit.overall.importance import Importance
from xaikit.overall.losses import is_multiclass, resolve_losses


def shapley(
    ex: Explainer,
    rows: Any,
    *,
    sample_size: int | None = None,
    budget: int | None = None,
    random_state: Any = None,
) -> Attribution:
    """``Shapley``: Štrumbelj's estimate. The errors are iml's own, which are too small.

    ``sample_size`` is 100, or the most that fits a ``budget`` of model rows, and at least 2.
    """
    job = Job(ex, "iml", "shapley", random_state)
    n, p = ex.data.values.shape
    size = job.size("sample_size", sample_size, 100, budget, (n + 1, 2 * p))
    table = job.run.encode(rows)
    request = {"background": ex.data.values, "samples": size, "seed": job.r_seed}
    found = [job.each_output("iml_shapley", row=row[None], **request) for row in table.values]
    draws = Draws(found[0][0]["orders"], found[0][0]["rows"])
    return Attribution(
        **job.fields("marginal Shapley values", "strumbelj", sample_size=size, draws=draws),
        **job.players(table),
        phi=stacked(found, "values"),
        phi_stderr=stacked(found, "stderr"),
        base_values=np.tile(ex.predictions.mean(axis=0), (len(table), 1)),
    )


def ceteris_paribus(ex: Explainer, rows: Any, *, features: Any = None) -> Profiles:
    """``FeatureEffect(method = "ice")`` at 20 points, for ``rows`` as members of the data."""
    job = Job(ex, "iml", "ceteris_paribus")
    table, at, data = job.run.encode(rows), job.columns(features), ex.data.values
    # iml draws a curve for every row of its data. These few give it the same ranges and levels.
    spanning = []
    for column, codes in zip(ex.schema.columns, data.T, strict=True):
        distinct, first = np.unique(codes, return_index=True)
        ends = [0, max(np.isfinite(distinct).sum() - 1, 0)]
        spanning += list(first if column.categorical else first[ends])
    few = np.vstack([table.values, data[np.unique(spanning)]])
    found = job.each_output("iml_own_curves", data=few, features=at + 1, method="ice")
    return job.profiles(table, at, found)


def partial_dependence(ex: Explainer, *, features: Any = None) -> Effects:
    """``FeatureEffect(method = "pdp")``: the mean over all rows, at 20 equally spaced points."""
    job = Job(ex, "iml", "partial_dependence")
    at = job.columns(features)
    found = job.each_output("iml_own_curves", data=ex.data.values, features=at + 1, method="pdp")
    return job.effects("partial", "partial dependence", at, found)


def accumulated_effects(ex: Explainer, *, features: Any = None) -> Effects:
    """``FeatureEffect(method = "ale")``: Apley's bins between 21 quantiles, on all rows.

    A category's unused levels are dropped first, since iml would centre its effects wrongly.
    """
    job = Job(ex, "iml", "accumulated_effects")
    at = job.complete_columns(features)
    found = job.each_output("iml_own_curves", data=ex.data.values, features=at + 1, method="ale")
    return job.effects("binned", "accumulated local effects", at, found)


def permutation_importance(
    ex: Explainer, *, loss: str | None = None, n_repetitions: int = 5, random_state: Any = None
) -> Importance:
    """``FeatureImp``: the median ratio of losses over ``n_repetitions`` shuffles of all rows.

    iml has no default ``loss``. It is "rmse", "mse", "mae" or "one_minus_auc", by default as in
    xaikit; or for several classes, of which iml keeps only the most probable, "error_rate".
    """
    job = Job(ex, "iml", "permutation_importance", random_state)
    repeats = check_count("n_repetitions", n_repetitions)
    joint = is_multiclass(ex) and ex.scale == "response"
    known = ["error_rate"] if joint else ["rmse", "mse", "mae", "one_minus_auc"]
    if loss is not None:
        check_option("loss", loss, known)
    losses = resolve_losses(ex, known[0] if joint else loss, "permutation_importance")
    request: dict[str, Any] = {"data": ex.data.values, "repeats": repeats, "seed": job.r_seed}
    if joint:
        y = losses.targets.argmax(axis=1) + 1
        found = [job.call("iml_importance", slice(None), y=y, loss="ce", **request)]
    else:
        request["loss"] = losses.recorded
        by_output = enumerate(losses.targets.T.astype(float))
        found = [job.call("iml_importance", k, y=y, **request) for k, y in by_output]
    full = np.array([own["full"] for own in found]).T
    ratio = all(own["compare"] == ["ratio"] for own in found)
    errors = np.full((len(ex.features), len(found)), np.nan)
    if repeats > 1:  # of a median, if the repeats are near normal
        spread = np.column_stack([own["losses"].std(axis=0, ddof=1) for own in found])
        errors = spread * math.sqrt(math.pi / 2 / repeats) / (full if ratio else 1)
    arguments = {"loss": losses.recorded, "n_repetitions": repeats, "draws": iml_shuffles(found[0])}
    return Importance(
        **job.fields("median change in loss when a feature is shuffled", **arguments),
        features=ex.features,
        measures=losses.measures,
        full=full,
        altered=np.column_stack([own["medians"] for own in found])[:, None],
        compare="ratio" if ratio else "difference",
        importance_stderr=errors,
        degrees=max(repeats - 1, 1),
        note=f"the median of {repeats} repeats on all {len(ex.data):,} rows",
    )


def local_model(ex: Explainer, rows: Any, *, k: int = 3) -> LocalSurrogate:
    """``LocalModel``: a lasso with ``k`` terms on the data's rows, weighted by Gower similarity.

    A weight is iml's ``beta``. Each output gets its own fit, as with iml's ``class``.
    """
    job = Job(ex, "iml", "local_model")
    table, k = job.run.encode(rows), min(check_count("k", k), len(ex.features))
    gaps = np.isnan(ex.data.values).any(axis=0) | np.isnan(table.values).any(axis=0)
    if gaps.any():
        names = listing(job.names(np.flatnonzero(gaps)))
        raise CannotCompareError(f"iml's LocalModel takes no missing values: {names}. Use xk.lime.")
    request = {"data": ex.data.values, "k": k, "ordered": False}  # it stops at ordered factors
    found = [job.each_output("iml_own_local_model", row=r[None], **request) for r in table.values]
    return LocalSurrogate(
        **job.fields("local surrogate weights", k=k),
        table=table,
        coefficients=stacked(found, "weights"),
        intercepts=stacked(found, "intercept")[:, 0],
        r2_values=stacked(found, "r2")[:, 0],
        predictions=job.run.predict_unaltered(table),
    )
