"""Shapley values of a model's predictions: check the request, choose a route, run it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator, resolve_seed
from xaikit.games.draws import Draws
from xaikit.games.estimate import Sampling
from xaikit.games.estimators import BEST_ESTIMATOR, ESTIMATORS, check_sampling, warn_if_short
from xaikit.local import enumeration
from xaikit.local.attribution import Attribution
from xaikit.local.background import resolve_background
from xaikit.local.marginal import MarginalGames
from xaikit.local.players import resolve_players

#: Running estimates are many times the size of the result, so only the first rows keep them.
ROWS_WITH_HISTORY = 10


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
        ``"exact"`` enumerates, and refuses past 10⁹ model rows. ``"strumbelj"`` is Štrumbelj and
        Kononenko's Monte-Carlo estimator. ``"auto"`` enumerates each row that fits the budget,
        and estimates the others.
    value_function
        The quantity: ``"marginal"``, as above.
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
        Explicit orders and background rows, in place of random ones.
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
    run = Evaluator(ex)
    check_option("method", method, ("auto", "exact", *ESTIMATORS))
    check_option("value_function", value_function, ("marginal",))
    seed = resolve_seed(random_state)
    table = run.encode(rows)
    players = resolve_players(run.schema, groups)
    reference = resolve_background(run, background, seed)
    sampling = check_sampling(
        method, len(players), len(reference.table), budget, tolerance, allocation, draws
    )
    games = MarginalGames.of(run, players, table, reference)

    phi = np.zeros((len(table), len(players), len(ex.outputs)))
    stderr, enumerated = np.zeros_like(phi), np.zeros(len(table), dtype=bool)
    if method in ("auto", "exact"):
        merged = games.merged()
        if method == "exact":
            cost = enumeration.checked_costs(merged, None if budget is None else sampling.budget)
            enumerated[:] = True
        else:
            cost = enumeration.costs(merged, sampling.budget)
            enumerated = cost <= sampling.budget
        if enumerated.any():
            cheap = replace(
                merged, rows=games.rows[enumerated], predictions=games.predictions[enumerated]
            )
            phi[enumerated], stderr[enumerated] = enumeration.exact(
                run, cheap, cost[enumerated], n_jobs
            )

    used = "exact" if enumerated.all() else BEST_ESTIMATOR if method == "auto" else method
    rest, histories = np.flatnonzero(~enumerated).tolist(), {}
    work = partial(_estimate_row, games, used, sampling, seed)
    answers = run.map(work, rest, n_jobs=n_jobs, model_rows=len(rest) * sampling.budget)
    for i, (values, errors, history) in zip(rest, answers, strict=True):
        phi[i], stderr[i] = values, errors
        if history is not None:
            histories[i] = history
    if rest:
        warn_if_short(sampling, stderr[rest])

    arguments = {
        "method": method,
        "value_function": value_function,
        "background": reference.recorded,
        "budget": budget,
        "tolerance": tolerance,
        "groups": players.recorded(run.schema),
        "allocation": allocation,
        "draws": draws,
    }
    random = (bool(rest) and draws is None) or reference.fraction < 1
    quantity = "marginal Shapley values"
    kept: list[Any] = [np.stack(part) for part in zip(*histories.values(), strict=True)]
    kept = kept or [None] * 3
    return Attribution(
        subject=run.subject,
        provenance=run.provenance(
            "shapley", quantity, arguments, method=used, seed=seed if random else None
        ),
        table=table,
        features=players.names,
        owner=players.owner,
        phi=phi,
        phi_stderr=stderr,
        base_values=np.tile(games.base, (len(table), 1)),
        predictions=games.predictions,
        history_rows=tuple(histories),
        history_samples=kept[0],
        history_phi=kept[1],
        history_stderr=kept[2],
    )


def _estimate_row(
    games: MarginalGames, method: str, sampling: Sampling, seed: int, run: Evaluator, i: int
) -> tuple[Array, Array, tuple[Array, Array, Array] | None]:
    family = games.family(run, slice(i, i + 1))
    estimate = ESTIMATORS[method](family, sampling, generator(seed, 0, i))
    samples = estimate.samples if i < ROWS_WITH_HISTORY else None
    return estimate.values, estimate.stderr, samples.history() if samples else None
