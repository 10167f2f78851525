"""What only the values of ``y`` show: prices for a model of log(price), or swapped classes."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.model import Response


def check_response_scale(
    response: Response, y: pd.Series, some: Array, predict_all: Callable[[], Array]
) -> None:
    """Refuse a ``y`` that is not on the scale of the response. ``some`` are a few predictions."""
    if not pd.api.types.is_numeric_dtype(y):
        return
    values = y.to_numpy(float)
    if response.raw:
        wrong = any(_is_raw(values, response.fitted, raw, predict_all) for raw in response.raw)
    else:  # a regression is right on average, more or less, even where y has drifted
        low, q1, q3, high = np.quantile(values, [0.05, 0.25, 0.75, 0.95])
        bulk = values.clip(low, high)
        allowed = max(2 * some.std() + 4 * bulk.std() / len(bulk) ** 0.5, (q3 - q1) / 2)
        wrong = len(bulk) > 5 and abs(bulk.mean() - some.mean()) > allowed
    if wrong:
        raise ValueError(
            f"The model predicts {response.text}, and y is not on that scale: its mean is "
            f"{values.mean():.3g}, and the predictions' about {some.mean():.3g}. Residuals "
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


def _is_raw(y: Array, fitted: Array, raw: Array, predict_all: Callable[[], Array]) -> bool:
    """Whether ``y`` is distributed more like the raw column, and not by chance or by its rows."""
    to_fitted = _distance(y, fitted)
    if _distance(y, raw) >= to_fitted:
        return False
    fitted, raw = fitted[~np.isnan(fitted)], np.sort(raw[~np.isnan(raw)])
    counts, whole = not (raw % 1).any() and (fitted % 1).any(), not (y % 1).any()
    if ((counts and whole) or np.isin(y, raw).all()) and not np.isin(y, fitted).all():
        return True
    rates = counts and not whole and to_fitted[0] < 0.9
    if rates or to_fitted[0] <= 1.36 / len(y) ** 0.5:
        return False
    # Rows unlike those of fitting shift y too, but the predictions follow. A raw y misses them,
    # and meets them once it is carried over to the response, quantile for quantile.
    predictions = predict_all()
    shares = (raw.searchsorted(y) + raw.searchsorted(y, "right")) / (2 * len(raw))
    seen = np.r_[fitted, predictions]  # a long tail would otherwise pass for chance
    residuals = y.clip(seen.min(), seen.max()) - predictions
    carried = np.quantile(fitted, shares) - predictions
    by_chance = residuals.std() / len(y) ** 0.5
    return bool(abs(residuals.mean()) > 2 * max(abs(carried.mean()), by_chance))


def _distance(a: Array, b: Array) -> tuple[float, float]:
    """Kolmogorov's distance, and to break ties the gap between the means."""
    a, b = np.sort(a), np.sort(b[~np.isnan(b)])
    points = np.concatenate([a, b])
    gaps = a.searchsorted(points, "right") / len(a) - b.searchsorted(points, "right") / len(b)
    return float(np.abs(gaps).max()), float(abs(a.mean() - b.mean()))
