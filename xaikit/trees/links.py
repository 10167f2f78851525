"""How margins, rows × columns, become the scores that a model returns."""

from collections.abc import Callable

import numpy as np

from xaikit.core.checks import Array

Link = Callable[[Array], Array]


def logistic(margin: Array, slope: float = 1.0) -> Array:
    with np.errstate(over="ignore"):
        probability: Array = 1 / (1 + np.exp(-slope * margin))
    return probability


def softmax(margin: Array) -> Array:
    odds = np.exp(margin - margin.max(axis=1, keepdims=True))
    probability: Array = odds / odds.sum(axis=1, keepdims=True)
    return probability


def softplus(margin: Array) -> Array:
    return np.asarray(np.logaddexp(0, margin))


def signed_square(margin: Array) -> Array:
    return np.asarray(margin * np.abs(margin))


def step(margin: Array) -> Array:
    return (margin > 0).astype(float)


def mean_and_variance(margin: Array) -> Array:
    """From a mean and the logarithm of a standard deviation."""
    return np.column_stack([margin[:, 0], np.exp(2 * margin[:, 1])])
