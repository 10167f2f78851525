"""What only the values of ``y`` show: prices for a model of log(price), or swapped classes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.model import Response


def check_response_scale(response: Response, y: pd.Series, predictions: Array) -> None:
    """Refuse a ``y`` that is not on the scale of the response. ``predictions`` are of some rows."""
    if not pd.api.types.is_numeric_dtype(y):
        return
    values = y.to_numpy(float)
    if response.raw:
        wrong = any(_is_raw(values, response.fitted, raw) for raw in response.raw)
    else:  # a regression is right on average, more or less
        allowed = 2 * predictions.std() + 4 * values.std() / len(values) ** 0.5
        wrong = len(values) > 5 and abs(values.mean() - predictions.mean()) > allowed
    if wrong:
        raise ValueError(
            f"The model predicts {response.text}, and y is not on that scale: its mean is "
            f"{values.mean():.3g}, and the predictions' about {predictions.mean():.3g}. Residuals "
            f"and losses would be wrong. Pass the values of {response.text} as y, or leave y out."
        )


def check_class_order(classes: tuple[Hashable, ...], y: pd.Series, scores: Array) -> None:
    """Refuse ``scores``, taken to be for the second class, that are clearly for the first."""
    second = (y == classes[1]).to_numpy(float)
    varied = np.ptp(second) and np.ptp(scores)
    if varied and np.corrcoef(second, scores)[0, 1] < -2.5 / len(y) ** 0.5:  # standard errors
        raise ValueError(
            f"The model returns one column, which was taken to be for {classes[1]!r}, but it is "
            f"higher where y is {classes[0]!r}. Say which it is for: classes={list(classes[::-1])} "
            f"for {classes[0]!r}, or classes={list(classes)}."
        )


def _is_raw(y: Array, fitted: Array, raw: Array) -> bool:
    """Whether ``y`` is distributed more like the raw column, and not by chance alone."""
    to_fitted, to_raw = _distance(y, fitted), _distance(y, raw)
    among_raw = np.isin(y, raw).all() and not np.isin(y, fitted).all()
    return to_raw < to_fitted and bool(among_raw or to_fitted[0] > 1.36 / len(y) ** 0.5)


def _distance(a: Array, b: Array) -> tuple[float, float]:
    """Kolmogorov's distance, and to break ties the gap between the means."""
    a, b = np.sort(a), np.sort(b[~np.isnan(b)])
    points = np.concatenate([a, b])
    gaps = a.searchsorted(points, "right") / len(a) - b.searchsorted(points, "right") / len(b)
    return float(np.abs(gaps).max()), float(abs(a.mean() - b.mean()))
