"""Shapley values of a linear model, in closed form.

If a model is a sum of terms, f(x) = c + Σ_j t_j(x_j), then player j adds t_j(x_j) − E t_j(B_j) to
every coalition, where B is the background, so that is its Shapley value. With t_j(x_j) = β_j x_j
it is β_j (x_j − E B_j).
"""

from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.core.model import UnreadableError
from xaikit.local.background import Reference
from xaikit.local.linear_terms import Terms, read_terms
from xaikit.local.request import Answer, Request

ROUTE = "linear"
_N_CHECKED = 16


def shapley(request: Request) -> Answer:
    """Raises :class:`UnreadableError`, with the reason, for a model that is not such a sum."""
    if request.value_function != "marginal":
        raise UnreadableError("The closed form is for value_function='marginal'.")
    terms, rows = read_terms(request.run, request.players), request.rows.values
    _check(request, terms)
    mean, stderr = _mean_terms(request, terms, request.reference)
    phi = np.empty((len(rows), *mean.shape))
    totals = np.empty((len(rows), mean.shape[1]))
    for part in batches(len(rows), terms.batch_size):
        of_rows, totals[part] = _finite_terms(request, terms, rows[part])
        np.subtract(of_rows, mean, out=phi[part])
    errors = np.broadcast_to(stderr, phi.shape).copy() if stderr.any() else np.zeros(phi.shape)
    base = terms.intercept + mean.sum(axis=0)
    return Answer(phi, errors, base, terms.intercept + totals, ROUTE)


def interactions(request: Request) -> Answer:
    """A sum of terms has main effects only, which go on the diagonal."""
    answer = shapley(request)
    diagonal = np.eye(len(request.players))[:, :, None]
    return replace(
        answer, phi=answer.phi[:, None] * diagonal, stderr=answer.stderr[:, None] * diagonal
    )


def _mean_terms(request: Request, terms: Terms, reference: Reference) -> tuple[Array, Array]:
    """E t_j(B_j) and its standard error, players × outputs."""
    background, n = reference.table.values, len(reference.weights)
    sampled = reference.fraction < 1
    if terms.proportional and not sampled:
        mean = _finite_terms(request, terms, _mean_row(background, reference.weights))[0][0]
        return mean, np.zeros_like(mean)
    moments = np.zeros((3, len(request.players), len(terms.intercept)))
    # Measured from the first row's terms, a constant term has an exact mean and no error.
    origin = terms.of(background[:1])[0]
    for part in batches(n, terms.batch_size):
        t, w = _finite_terms(request, terms, background[part])[0] - origin, reference.weights[part]
        moments[0] += np.tensordot(w, t, 1)
        if sampled:
            moments[1:] += np.tensordot(w**2, t, 1), np.tensordot(w**2, t**2, 1)
    mean, first, second = moments
    if not sampled:
        return origin + mean, np.zeros_like(mean)
    spread = np.maximum(second - 2 * mean * first + mean**2 * (reference.weights**2).sum(), 0)
    return origin + mean, np.sqrt((1 - reference.fraction) * n / (n - 1) * spread)


def _mean_row(values: Array, weights: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        mean = weights @ values
        # A constant column keeps its value exactly, so that it contributes exactly nothing.
        for j in np.flatnonzero(np.abs(mean - values[0]) <= 1e-9 * np.abs(mean)):
            if (values[:, j] == values[0, j]).all():
                mean[j] = values[0, j]
    return np.asarray(mean[None])


def _finite_terms(request: Request, terms: Terms, values: Array) -> tuple[Array, Array]:
    """The rows' terms, and their sums over the players."""
    t = terms.of(values)
    totals = np.einsum("ijk->ik", t)
    if not np.isfinite(totals).all():
        # The model refuses such a row too, and says why.
        bad = values[~np.isfinite(totals).all(axis=1)]
        request.run.ex.predict_encoded(request.run.schema, bad[:1])
        raise UnreadableError("The model's terms are not finite for some rows.")
    return t, totals


def _check(request: Request, terms: Terms) -> None:
    """The terms must add up to the model's own predictions, also when rows swap some of them."""
    run, players = request.run, request.players
    x, b = (
        values[np.linspace(0, len(values) - 1, _N_CHECKED).astype(int)]
        for values in (request.rows.values, request.reference.table.values)
    )
    present = np.random.default_rng(0).random((_N_CHECKED, len(players))) < 0.5
    present[:2], present[-2:] = True, False
    own = run.ex.predict_encoded(run.schema, np.where(present[:, players.owner], x, b))
    t = np.where(present[:, :, None], *np.split(terms.of(np.vstack([x, b])), 2))
    size = np.abs(terms.intercept) + np.abs(t).sum(axis=1).max(axis=0)
    gap = np.abs(terms.intercept + t.sum(axis=1) - own)
    if not (gap <= max(1e-10, 32 * terms.precision) * size).all():
        raise UnreadableError("The model's coefficients do not give its own predictions.")
