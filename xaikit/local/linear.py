"""Shapley values of a linear model, in closed form.

If a model is a sum of terms, f(x) = c + Σ_j t_j(x_j), then player j adds t_j(x_j) − E t_j(B_j) to
every coalition, where B is the background, so that is its Shapley value. With t_j(x_j) = β_j x_j
it is β_j (x_j − E B_j).
"""

from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array, evenly
from xaikit.core.columnwise import split
from xaikit.core.evaluator import batches
from xaikit.core.model import UnreadableError
from xaikit.local.linear_terms import Terms, read_terms
from xaikit.local.request import Answer, Request

ROUTE = "linear"
_N_CHECKED = 16
#: The most rows of the data from which the error of a sampled background is found.
_N_SPREAD = 100_000


def shapley(request: Request) -> Answer:
    """Raises :class:`UnreadableError`, with the reason, for a model that is not such a sum."""
    if request.value_function != "marginal":
        raise UnreadableError("The closed form is for value_function='marginal'.")
    terms, rows = read_terms(request.run, request.players), request.rows.values
    _check(request, terms)
    mean = _mean_terms(request, terms)
    phi = np.empty((len(rows), *mean.shape))
    totals = np.empty((len(rows), mean.shape[1]))
    for part in batches(len(rows), terms.batch_size):
        of_rows, totals[part] = _finite_terms(request, terms, rows[part])
        np.subtract(of_rows, mean, out=phi[part])
    stderr = np.zeros(phi.shape)
    if request.reference.fraction < 1:
        stderr += _sampling_error(request, terms)
    base = terms.intercept + mean.sum(axis=0)
    return Answer(phi, stderr, base, terms.intercept + totals, ROUTE)


def interactions(request: Request) -> Answer:
    """A sum of terms has main effects only, which go on the diagonal."""
    answer = shapley(request)
    diagonal = np.eye(len(request.players))[:, :, None]
    return replace(
        answer, phi=answer.phi[:, None] * diagonal, stderr=answer.stderr[:, None] * diagonal
    )


def _mean_terms(request: Request, terms: Terms) -> Array:
    """E t_j(B_j), players × outputs."""
    background, weights = request.reference.table.values, request.reference.weights
    if terms.proportional:
        return np.asarray(_finite_terms(request, terms, _mean_row(background, weights))[0][0])
    return _moments(request, terms, background, weights)[0]


def _sampling_error(request: Request, terms: Terms) -> Array:
    """From the terms' variance in the data: the sample itself may lack a rare value."""
    ex, reference = request.run.ex, request.reference
    weights = np.ones(len(ex.data)) if ex.sample_weight is None else ex.sample_weight
    at = np.flatnonzero(weights)
    at = at[:: -(-len(at) // _N_SPREAD)]
    variance = _moments(request, terms, ex.data.values[at], weights[at] / weights[at].sum())[1]
    if reference.fraction:  # drawn without replacement
        variance *= (1 - reference.fraction) * len(ex.data) / (len(ex.data) - 1)
    return np.asarray(np.sqrt(variance / len(reference.table)))


def _moments(request: Request, terms: Terms, values: Array, weights: Array) -> tuple[Array, Array]:
    """Mean and variance of the rows' terms. A constant term has an exact mean, and no variance."""
    origin, first, second = None, 0.0, 0.0
    for part in batches(len(values), terms.batch_size):
        t = _finite_terms(request, terms, values[part])[0]
        origin = t[0].copy() if origin is None else origin
        t -= origin
        first += np.tensordot(weights[part], t, 1)
        second += np.tensordot(weights[part], np.square(t, out=t), 1)
    return np.asarray(origin) + first, np.maximum(second - first**2, 0)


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
        values[evenly(len(values), _N_CHECKED)]
        for values in (request.rows.values, request.reference.table.values)
    )
    present = np.random.default_rng(0).random((_N_CHECKED, len(players))) < 0.5
    present[:2], present[-2:] = True, False
    found, swapped = split(run.ex), np.where(present[:, players.owner], x, b)
    own = found.reference(run.schema, found.transform(run.schema, swapped))
    both = terms.of(np.concatenate([x, b]))
    t = np.where(present[:, :, None], both[:_N_CHECKED], both[_N_CHECKED:])
    size = np.abs(terms.intercept) + np.abs(t).sum(axis=1).max(axis=0)
    gap = np.abs(terms.intercept + t.sum(axis=1) - own)
    if not (gap <= max(1e-10, 32 * found.precision) * size).all():
        raise UnreadableError("The model's coefficients do not give its own predictions.")
