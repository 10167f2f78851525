"""LIME's surrogate: a small weighted model of targets on a design matrix.

M. T. Ribeiro, S. Singh and C. Guestrin (2016), "Why should I trust you?", equations 1 and 2 and
algorithm 1. Given samples z with targets f(z) and weights π(z), choose K terms and minimise

    Σ π(z) (f(z) − g(z))².

Nothing here knows what a term stands for: a bin of a column, a word or a superpixel.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from xaikit.core.checks import Array, check_count, check_option, check_weights
from xaikit.core.evaluator import batches
from xaikit.core.randomness import generator
from xaikit.games.surrogate_selection import SELECTIONS, Moments, lasso, select
from xaikit.games.surrogate_tree import grow, steps

#: The lime package's penalty on the squared coefficients.
RIDGE_PENALTY = 1.0
#: Bootstrap refits behind the standard errors of any surrogate but ridge.
REFITS = 50

KERNELS: dict[str, Callable[[Array, float], Array]] = {
    "gaussian": lambda distance, width: np.exp(-0.5 * (distance / width) ** 2),
    "triangular": lambda distance, width: np.maximum(1 - distance / width, 0),
    "uniform": lambda distance, width: (distance <= width).astype(float),
}


@dataclass(frozen=True, eq=False)
class SurrogateFit:
    """One surrogate for each output. Every array ends in the output axis."""

    #: Terms × outputs, zero where a term is not ``selected``. For a tree, the changes in the mean
    #: target on the way from the root to the leaf of the explained point.
    coefficients: Array
    stderr: Array
    selected: Array
    intercept: Array
    #: The weighted R², and the weighted standard deviation of the targets.
    r2: Array
    spread: Array
    #: The least share of any weight that the ridge penalty takes away. Zero for other surrogates.
    shrinkage: Array
    #: (Σπ)² / Σπ², the number of equally weighted samples that would be as informative.
    effective_samples: float
    #: For a tree, its table of nodes for each output.
    trees: tuple[Array, ...] = ()


@dataclass(frozen=True, eq=False)
class _Fitted:
    """One output's surrogate on its chosen terms."""

    coefficients: Array
    intercept: float
    residuals: Array
    tree: Array | None = None


def check_kernel(kernel: Any) -> None:
    if not callable(kernel):
        check_option("kernel", kernel, KERNELS)


def kernel_weights(kernel: Any, distances: Array, width: float) -> Array:
    """π for each sample, from a kernel's name or a function of the distances and the width."""
    weights = (kernel if callable(kernel) else KERNELS[kernel])(distances, width)
    if not np.any(weights):
        raise ValueError(
            f"No sample has any weight at width {width:g}: the nearest is {distances.min():.3g} "
            "away. Use a wider kernel."
        )
    return check_weights("The kernel's result", weights, len(distances), per="distance")


def is_tree(surrogate: Any) -> bool:
    return isinstance(surrogate, DecisionTreeRegressor) or surrogate == "tree"


def check_surrogate(surrogate: Any, selection: str, n_features: int | None) -> None:
    """Refuse bad options. Call this before the model is run."""
    check_option("selection", selection, SELECTIONS)
    if n_features is not None:
        check_count("n_features", n_features)
    if isinstance(surrogate, str):
        check_option("surrogate", surrogate, ("ridge", "lasso", "tree"))
    elif not (
        isinstance(surrogate, BaseEstimator)
        and is_regressor(surrogate)
        and (has_fit_parameter(surrogate, "sample_weight") or hasattr(surrogate, "fit_intercept"))
    ):
        raise ValueError(
            "surrogate must be 'ridge', 'lasso', 'tree', or a scikit-learn linear regression "
            f"model or regression tree, such as Ridge(); not {surrogate!r}."
        )
    if surrogate == "lasso" and selection != "auto":
        raise ValueError("The lasso chooses its own features. Leave selection out.")


def fit_surrogate(
    design: Array,
    targets: Array,
    weights: Array,
    *,
    n_features: int | None = None,
    selection: str = "auto",
    surrogate: Any = "ridge",
    point: Array | None = None,
) -> SurrogateFit:
    """Choose at most ``n_features`` terms for each output, and fit the surrogate on them.

    Parameters
    ----------
    design, targets, weights
        Samples × terms, samples × outputs, and one weight for each sample. Standard errors take
        the samples to be independent draws. A term that never varies is never chosen.
    selection
        ``"forward"``, ``"highest_weights"``, ``"lasso_path"`` or ``"none"``. ``"auto"`` is
        forward selection for up to six terms, and else the highest weights.
    surrogate
        ``"ridge"``, ``"lasso"``, ``"tree"``, or a scikit-learn linear model or regression tree.
    point
        The explained point's terms, which only a tree needs. By default all are 1.

    Examples
    --------
    >>> design = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 500)
    >>> fit = fit_surrogate(design, design @ [[3.0], [0.1]], np.ones(2000), n_features=1)
    >>> fit.coefficients.round(1).ravel()
    array([3., 0.])
    """
    check_surrogate(surrogate, selection, n_features)
    design, targets = np.asarray(design), np.asarray(targets, dtype=float)
    n_terms, n_outputs = design.shape[1], targets.shape[1]
    limit = n_terms if n_features is None else int(n_features)
    moments = Moments.of(design, targets, weights)
    selected = select(moments, limit, "none" if surrogate == "lasso" else selection)

    coefficients, stderr = np.zeros((2, n_terms, n_outputs))
    intercept, unexplained, shrinkage = np.zeros((3, n_outputs))
    trees = []
    if surrogate == "ridge":
        shares = weights / weights.sum()
        for outputs in _with_the_same_terms(selected):
            chosen = np.flatnonzero(selected[:, outputs[0]])
            at = chosen[:, None], outputs
            coefficients[at], stderr[at], unexplained[outputs], shrinkage[outputs] = _ridge(
                moments, chosen, outputs, shares
            )
        intercept = moments.target_means - moments.means @ coefficients
    else:
        for k, chosen in enumerate(map(np.flatnonzero, selected.T)):
            fitter = _fitter(surrogate, limit, chosen, np.ones(n_terms) if point is None else point)
            fit = partial(fitter, design[:, chosen].astype(float), targets[:, k])
            fitted = fit(weights)
            coefficients[chosen, k] = fitted.coefficients
            stderr[chosen, k] = _bootstrap(fit, weights)
            intercept[k], unexplained[k] = fitted.intercept, weights @ fitted.residuals**2
            trees += [] if fitted.tree is None else [fitted.tree]
        selected = coefficients != 0

    total = moments.target_squares
    relative = weights / weights.max()
    return SurrogateFit(
        coefficients=coefficients,
        stderr=stderr * selected,
        selected=selected,
        intercept=intercept,
        r2=1 - np.divide(unexplained, total, out=np.zeros(n_outputs), where=total > 0),
        spread=np.sqrt(total / weights.sum()),
        shrinkage=shrinkage,
        effective_samples=float(relative.sum() ** 2 / (relative @ relative)),
        trees=tuple(trees),
    )


def _with_the_same_terms(selected: Array) -> list[list[int]]:
    groups: dict[bytes, list[int]] = {}
    for k, own in enumerate(selected.T):
        groups.setdefault(own.tobytes(), []).append(k)
    return list(groups.values())


def _ridge(
    moments: Moments, chosen: Array, outputs: list[int], shares: Array
) -> tuple[Array, Array, Array, float]:
    """Coefficients, their sandwich (HC3) errors, the unexplained squares, and the shrinkage.

    The textbook errors of weighted regression take weights to be inverse variances. A kernel's
    are not, so the variance is summed from each sample's own pull on the coefficients.
    """
    inverse = np.linalg.inv(moments.gram[chosen][:, chosen] + RIDGE_PENALTY * np.eye(len(chosen)))
    coefficients = inverse @ moments.products[chosen][:, outputs]
    variance, unexplained = np.zeros(coefficients.shape), np.zeros(len(outputs))
    for part in batches(len(shares), 2**20 // (len(chosen) + 1) + 1):
        terms = moments.terms[part].T[chosen]
        residuals = moments.targets[part].T[outputs] - coefficients.T @ terms
        pull = inverse @ terms
        leverage = shares[part] + np.einsum("jn,jn->n", pull, terms)
        left_out = residuals / np.maximum(1 - leverage, 1e-12)
        variance += np.square(pull, out=pull) @ left_out.T**2
        unexplained += np.einsum("kn,kn->k", residuals, residuals)
    shrinkage = RIDGE_PENALTY * inverse.diagonal().min() if len(chosen) else 0.0
    return coefficients, np.sqrt(variance), unexplained, shrinkage


def _fitter(
    surrogate: Any, limit: int, chosen: Array, point: Array
) -> Callable[[Array, Array, Array], _Fitted]:
    if is_tree(surrogate):
        return partial(_tree, surrogate, chosen, point)
    return partial(_lasso, limit) if surrogate == "lasso" else partial(_estimator, surrogate)


def _lasso(limit: int, terms: Array, target: Array, weights: Array) -> _Fitted:
    moments = Moments.of(terms, target[:, None], weights)
    coefficients = lasso(moments, limit)
    intercept = moments.target_means[0] - moments.means @ coefficients
    return _Fitted(coefficients, intercept, target - intercept - terms @ coefficients)


def _estimator(estimator: Any, terms: Array, target: Array, weights: Array) -> _Fitted:
    if not terms.shape[1]:
        mean = np.average(target, weights=weights)
        return _Fitted(np.zeros(0), mean, target - mean)
    model = clone(estimator)
    if model.get_params().get("random_state", 0) is None:  # it would use the global generator
        model.set_params(random_state=0)
    if not has_fit_parameter(model, "sample_weight"):
        return _rescaled(model, terms, target, weights)
    model.fit(terms, target, sample_weight=weights)
    if np.size(getattr(model, "coef_", ())) == terms.shape[1]:
        coefficients = np.ravel(model.coef_)
        intercept = float(np.ravel(getattr(model, "intercept_", 0.0))[0])
        linear = intercept + terms @ coefficients
        if np.allclose(model.predict(terms), linear, rtol=0, atol=1e-8 * np.abs(linear).max()):
            return _Fitted(coefficients, intercept, target - linear)
    raise ValueError(
        f"{estimator!r} does not predict intercept_ + terms @ coef_, so it has no weights to "
        "report. Use a linear regression model, or a DecisionTreeRegressor."
    )


def _rescaled(model: Any, terms: Array, target: Array, weights: Array) -> _Fitted:
    """For a model that takes no weights: centred samples times √π have the same squared loss."""
    means, mean = np.zeros(terms.shape[1]), 0.0
    if model.fit_intercept:
        means, mean = weights @ terms / weights.sum(), weights @ target / weights.sum()
    kept = weights > 0
    root = np.sqrt(weights[kept] / weights[kept].mean())
    model.set_params(fit_intercept=False)
    model.fit((terms[kept] - means) * root[:, None], (target[kept] - mean) * root)
    coefficients = np.ravel(model.coef_)
    intercept = float(mean - means @ coefficients)
    return _Fitted(coefficients, intercept, target - intercept - terms @ coefficients)


def _tree(
    surrogate: Any, chosen: Array, point: Array, terms: Array, target: Array, weights: Array
) -> _Fitted:
    tree, fitted = grow(surrogate, terms, target, weights, chosen)
    root, changes = steps(tree, point)
    return _Fitted(changes[chosen], root, target - fitted, tree=tree)


def _bootstrap(fit: Callable[[Array], _Fitted], weights: Array) -> Array:
    """Rubin's Bayesian bootstrap, which reweights the samples and so never loses a rare term."""
    rng = generator(0)  # a fixed stream keeps the errors a function of the samples alone
    refits = [
        fit(weights * rng.standard_exponential(len(weights))).coefficients for _ in range(REFITS)
    ]
    return np.asarray(np.std(refits, axis=0, ddof=1))
