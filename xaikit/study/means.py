"""Means in which NaN marks what is failed or unknown."""

from typing import Any

import numpy as np

from xaikit.core.checks import Array


def known_mean(values: Array, axis: Any) -> Array:
    """The mean of what is not NaN; NaN, without a warning, if that is nothing."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(values, axis) / (~np.isnan(values)).sum(axis))


def mean_and_stderr(values: Array, axis: int) -> tuple[Array, Array]:
    """Of what is not NaN. One value has no standard error."""
    mean, n = known_mean(values, axis), (~np.isnan(values)).sum(axis)
    with np.errstate(invalid="ignore"):
        spread = known_mean((values - np.expand_dims(mean, axis)) ** 2, axis)
    return mean, np.sqrt(spread / np.where(n > 1, n - 1, np.nan))
