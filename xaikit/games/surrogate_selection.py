"""Choosing a surrogate's terms. All of it works on weighted sums of squares and products."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import batches

SELECTIONS = ("auto", "forward", "highest_weights", "lasso_path", "none")
#: Multiplications in one call that Ctrl-C cannot stop: of a matrix product, and of a plain loop.
_PRODUCT, _LOOP = 2**34, 2**27
_SWEEPS = 100_000


@dataclass(frozen=True, eq=False)
class Moments:
    """A design and its targets, centred on their weighted means and multiplied by √π.

    Weighted least squares with an intercept is then plain least squares without one.
    """

    means: Array
    target_means: Array
    terms: Array
    targets: Array
    #: Weighted sums: terms × terms, terms × outputs, and each output with itself.
    gram: Array
    products: Array
    target_squares: Array

    @classmethod
    def of(cls, design: Array, targets: Array, weights: Array) -> Moments:
        (means, terms), (target_means, targets) = (_centre(x, weights) for x in (design, targets))
        parts = batches(len(terms), _PRODUCT // (terms.shape[1] ** 2 + 1) + 1)
        gram = reduce(iadd, (terms[part].T @ terms[part] for part in parts))
        squares = np.einsum("nk,nk->k", targets, targets)
        return cls(means, target_means, terms, targets, gram, terms.T @ targets, squares)


def _centre(columns: Array, weights: Array) -> tuple[Array, Array]:
    # Measuring from one of the samples leaves a constant column exactly zero.
    origin = columns[np.argmax(weights)].astype(float)
    centred = np.subtract(columns, origin, order="F")
    shift = weights @ centred / weights.sum()
    centred -= shift
    centred *= np.sqrt(weights)[:, None]
    return origin + shift, centred


def select(moments: Moments, limit: int, selection: str) -> Array:
    """Terms × outputs: at most ``limit`` are True for each output; with "none", all that vary."""
    chosen = np.zeros(moments.products.shape, bool)
    varying = np.flatnonzero(moments.gram.diagonal() > 0)
    if selection == "none" or limit >= len(varying):
        chosen[varying] = True
        return chosen
    gram, products = moments.gram[varying][:, varying], moments.products[varying]
    if selection == "highest_weights" or (selection == "auto" and limit > 6):
        found = list(_highest(gram, products, limit))
    else:
        choose = _lasso_path if selection == "lasso_path" else _forward
        found = [choose(gram, own, limit) for own in products.T]
    for k, at in enumerate(found):
        chosen[varying[at], k] = True
    return chosen


def _forward(gram: Array, products: Array, limit: int) -> Array:
    """Add the term that raises R² most, take it out of the others, and repeat."""
    left, chosen = gram.diagonal(), []
    taken = np.zeros((limit, len(gram)))  # rows of the Cholesky factor
    for step in range(limit):
        free = np.flatnonzero(left > 1e-10 * gram.diagonal())
        if not len(free):
            break
        j = free[np.argmax(np.abs(products[free]) / np.sqrt(left[free]))]
        chosen.append(j)
        taken[step] = (gram[j] - taken[:step, j] @ taken[:step]) / np.sqrt(left[j])
        products = products - taken[step] * products[j] / np.sqrt(left[j])
        left = left - taken[step] ** 2
    return np.array(chosen, dtype=np.intp)


def _highest(gram: Array, products: Array, limit: int) -> Array:
    """Outputs × ``limit``: the largest coefficients of a barely penalised fit on all terms."""
    coefficients = np.linalg.solve(gram + 0.01 * np.eye(len(gram)), products)
    return np.argsort(-np.abs(coefficients.T), kind="stable")[:, :limit]


def _lasso_path(gram: Array, products: Array, limit: int) -> Array:
    """The terms at the last knot of the lasso's path that has no more than ``limit``."""
    if not products.any():
        return np.zeros(0, np.intp)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # on dropping a duplicate term
        # The solver's tolerances are absolute, and the order of entry does not depend on scale.
        *_, path = lars_path_gram(
            products / np.abs(products).max(),
            gram / gram.max(),
            n_samples=1,
            method="lasso",
            max_iter=4 * limit + 100,
        )
    knot = np.flatnonzero(np.count_nonzero(path, axis=0) <= limit)[-1]
    return np.flatnonzero(path[:, knot])


def lasso(moments: Moments, limit: int) -> Array:
    """The first output's lasso coefficients at the least penalty that keeps ``limit`` terms.

    Terms are standardised, and the penalties are the usual hundred of Friedman, Hastie and
    Tibshirani (2010). If none keeps exactly ``limit`` terms, the last with fewer is used.
    """
    norms, size = np.sqrt(moments.gram.diagonal()), np.sqrt(moments.target_squares[0])
    if not size or not moments.products.any():
        return np.zeros(len(norms))
    norms[norms == 0] = 1
    correlations = moments.products[:, 0] / (norms * size)
    least = 1e-4 if len(moments.terms) >= len(norms) else 1e-2
    penalties = np.abs(correlations).max() * np.geomspace(1, least, 100)
    path = _descend(moments.gram / np.outer(norms, norms), correlations, penalties, limit)
    kept = np.count_nonzero(path, axis=1)
    at = np.flatnonzero(kept == limit if limit in kept else kept < limit)[-1]
    return np.asarray(path[at] * size / norms)


def _descend(gram: Array, correlations: Array, penalties: Array, limit: int) -> Array:
    """Penalties × terms, ending where R² has stopped growing or there are far too many terms."""
    path = np.zeros((len(penalties), len(gram)))
    beta, gradient, r2 = np.zeros(len(gram)), correlations.copy(), 0.0
    at_once = min(_LOOP // len(gram) ** 2 + 1, _SWEEPS)
    for step in range(1, len(penalties)):
        for _ in range(0, _SWEEPS, at_once):
            if _converges(gram, penalties[step], at_once, beta, gradient):
                break
        path[step] = beta
        before, r2 = r2, beta @ (correlations + gradient)
        flat = step >= 4 and (r2 - before < 1e-5 * r2 or r2 > 0.999)
        if flat or np.count_nonzero(beta) > 2 * limit + 20:
            break
    # A duplicate term enters by rounding alone.
    return np.where(np.abs(path) > 1e-10, path, 0)[: step + 1]


@kernel
def _converges(gram: Array, penalty: float, sweeps: int, beta: Array, gradient: Array) -> bool:
    """Coordinate descent, which updates ``beta`` and its ``gradient`` in place."""
    for _ in range(sweeps):
        largest = 0.0
        for j in range(len(gram)):
            free = beta[j] + gradient[j]
            change = np.sign(free) * max(abs(free) - penalty, 0.0) - beta[j]
            if change:
                beta[j] += change
                for i in range(len(gram)):
                    gradient[i] -= change * gram[j, i]
                largest = max(largest, abs(change))
        if largest < 1e-12:
            return True
    return False
