"""Shapley values of a model's predictions, and their pairwise interactions."""

from typing import Any

import numpy as np

from xaikit.core.explainer import Explainer
from xaikit.games.draws import Draws
from xaikit.local.attribution import Attribution
from xaikit.local.interactions import Interactions
from xaikit.local.routes import explain


def shapley(
    ex: Explainer,
    rows: Any,
    *,
    method: str = "auto",
    value_function: str = "marginal",
    background: Any = None,
    budget: int | None = None,
    tolerance: float | None = None,
    groups: Any = None,
    allocation: str = "equal",
    draws: Draws | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Attribution:
    """Share the gap between each row's prediction and the mean prediction among the features.

    A coalition S is worth the mean prediction when the background rows take the explained row's
    values for the features in S. A feature gets its mean marginal contribution over all orders.

    Parameters
    ----------
    ex, rows
        The explainer, and a table of rows to explain.
    method
        ``"tree"`` and ``"linear"`` read the model, and are exact. ``"exact"`` enumerates, and
        refuses past 10⁹ model rows. ``"leverage"`` is the most accurate estimator; ``"kernel"``,
        ``"permutation"`` and ``"strumbelj"`` are the published ones. ``"auto"`` reads the model
        if it can, else enumerates each row that fits the budget, else takes ``"leverage"``.
    value_function
        The quantity: ``"marginal"``, as above; or for tree models ``"tree_path"``, which
        averages an absent feature's branches by their training counts and needs no background.
    background
        A table, a :class:`Background` with weights, or a number of rows to draw from the data,
        whose sampling error then joins the standard errors. By default, all the data.
    budget
        The most model rows for one explained row: 20,000, or 200 per player if that is more.
    tolerance
        Stop sampling once no standard error is larger, in the prediction's units.
    groups
        ``{name: columns}``, each of which acts as one player. Other columns stay single.
    allocation
        For ``"strumbelj"``: ``"variance"`` gives more samples to the noisier features.
    draws
        For ``"strumbelj"`` and ``"permutation"``: explicit orders and background rows.
    random_state, n_jobs
        The seed, and the number of joblib workers, which does not change the result.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0, 1], "w": [0, 1]})
    >>> xk.shapley(xk.Explainer(lambda d: d.u * d.w, X), {"u": 1, "w": 3}).contributions
    feature     u     w
    row
    0        0.75  1.75
    """
    arguments = {
        "method": method,
        "value_function": value_function,
        "background": background,
        "budget": budget,
        "tolerance": tolerance,
        "groups": groups,
        "allocation": allocation,
        "draws": draws,
    }
    answer, fields = explain(ex, rows, arguments, random_state, n_jobs, pairwise=False)
    histories = map(np.stack, zip(*answer.histories.values(), strict=True))
    names = ("history_samples", "history_phi", "history_stderr")
    fields |= dict(zip(names, histories, strict=False))
    return Attribution(**fields, history_rows=tuple(answer.histories))


def shapley_interactions(
    ex: Explainer,
    rows: Any,
    *,
    method: str = "auto",
    value_function: str = "marginal",
    background: Any = None,
    budget: int | None = None,
    tolerance: float | None = None,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Interactions:
    """Split each Shapley value into a main effect, and half of each pairwise interaction.

    ``method`` is ``"tree"``, ``"exact"``, ``"sampling"`` (unbiased, with standard errors) or
    ``"auto"``, the first of these that applies. The other arguments are as in :func:`shapley`.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> ex = xk.Explainer(lambda d: d.u + d.u * d.w, pd.DataFrame({"u": [0], "w": [0]}))
    >>> xk.shapley_interactions(ex, {"u": 1, "w": 3}).matrix()
    other      u    w
    feature
    u        1.0  1.5
    w        1.5  0.0
    """
    arguments = {
        "method": method,
        "value_function": value_function,
        "background": background,
        "budget": budget,
        "tolerance": tolerance,
        "groups": groups,
    }
    return Interactions(**explain(ex, rows, arguments, random_state, n_jobs, pairwise=True)[1])
