"""Choosing a surrogate's terms. All of it works on weighted sums of squares and products."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram

from xaikit.core.checks import Array
from xaikit.core.compiled import kernel

SELECTIONS = ("auto", "forward", "highest_weights", "lasso_path", "none")


@dataclass(frozen=True, eq=False)
class Moments:
    """A design and its targets, centred on their weighted means."""

    n_samples: int
    total: float
    means: Array
    target_means: Array
    centred: Array
    centred_targets: Array
    #: Weighted sums: terms × terms, terms × outputs, and each output with itself.
    gram: Array
    products: Array
    target_squares: Array

    @classmethod
    def of(cls, design: Array, targets: Array, weights: Array) -> Moments:
        total = float(weights.sum())
        means, centred = _centre(design, weights, total)
        target_means, centred_targets = _centre(targets, weights, total)
        weighted = centred.T * weights
        return cls(
            len(design),
            total,
            means,
            target_means,
            centred,
            centred_targets,
            weighted @ centred,
            weighted @ centred_targets,
            weights @ centred_targets**2,
        )


def _centre(columns: Array, weights: Array, total: float) -> tuple[Array, Array]:
    # Measuring from one of the samples leaves a constant column exactly zero.
    origin = columns[np.argmax(weights)]
    centred = columns - origin
    shift = weights @ centred / total
    centred -= shift
    return origin + shift, centred


def select(moments: Moments, output: int, limit: int, selection: str) -> Array:
    """Positions of at most ``limit`` terms, in increasing order; with "none", of all that vary."""
    varying = np.flatnonzero(moments.gram.diagonal() > 0)
    if selection == "none" or limit >= len(varying):
        return varying
    gram, products = moments.gram[np.ix_(varying, varying)], moments.products[varying, output]
    if selection == "auto":
        selection = "forward" if limit <= 6 else "highest_weights"
    choose = {"forward": _forward, "highest_weights": _highest, "lasso_path": _lasso_path}
    return np.sort(varying[choose[selection](gram, products, limit)])


def _forward(gram: Array, products: Array, limit: int) -> Array:
    """Add the term that raises R² most, take it out of the others, and repeat."""
    rounding = 1e-10 * gram.diagonal()
    chosen = []
    for _ in range(limit):
        left = gram.diagonal()
        free = np.flatnonzero(left > rounding)
        if not len(free):
            break
        j = free[np.argmax(np.abs(products[free]) / np.sqrt(left[free]))]
        chosen.append(j)
        slopes = gram[j] / gram[j, j]
        gram, products = gram - np.outer(slopes, gram[j]), products - slopes * products[j]
    return np.array(chosen, dtype=np.intp)


def _highest(gram: Array, products: Array, limit: int) -> Array:
    """The largest coefficients of a barely penalised fit on all terms."""
    coefficients = np.linalg.solve(gram + 0.01 * np.eye(len(gram)), products)
    return np.argsort(-np.abs(coefficients), kind="stable")[:limit]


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
    least = 1e-4 if moments.n_samples >= len(norms) else 1e-2
    penalties = np.abs(correlations).max() * np.geomspace(1, least, 100)
    path = _descend(moments.gram / np.outer(norms, norms), correlations, penalties)
    kept = np.count_nonzero(path, axis=1)
    at = np.flatnonzero(kept == limit if limit in kept else kept < limit)[-1]
    return np.asarray(path[at] * size / norms)


@kernel
def _descend(gram: Array, correlations: Array, penalties: Array) -> Array:
    """Penalties × terms by coordinate descent, ending where R² has stopped growing."""
    path = np.zeros((len(penalties), len(gram)))
    beta, gradient, r2 = np.zeros(len(gram)), correlations.copy(), 0.0
    for step in range(1, len(penalties)):
        for _ in range(100_000):
            largest = 0.0
            for j in range(len(gram)):
                free = beta[j] + gradient[j]
                change = np.sign(free) * max(abs(free) - penalties[step], 0.0) - beta[j]
                if change:
                    beta[j] += change
                    for i in range(len(gram)):
                        gradient[i] -= change * gram[j, i]
                    largest = max(largest, abs(change))
            if largest < 1e-12:
                break
        path[step] = beta * (np.abs(beta) > 1e-10)  # a duplicate term enters by rounding alone
        before, r2 = r2, np.sum(beta * (correlations + gradient))
        if step >= 4 and (r2 - before < 1e-5 * r2 or r2 > 0.999):
            return path[: step + 1]
    return path
