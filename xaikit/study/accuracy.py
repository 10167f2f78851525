"""Error, bias, variance and coverage of estimates that were repeated over seeds."""

import numpy as np

from xaikit.core.checks import Array
from xaikit.plots.style import Z95
from xaikit.study.means import known_mean, mean_and_stderr


def row_errors(estimates: Array, exact: Array, rounding: float) -> Array:
    """Seeds × rows × outputs: the mean over the features of the squared error."""
    errors = estimates - exact
    return np.asarray((np.where(np.abs(errors) <= rounding, 0, errors) ** 2).mean(axis=2))


def accuracy(
    estimates: Array, stderr: Array, exact: Array, random: bool, rounding: float
) -> dict[str, Array]:
    """By output, from seeds × rows × features × outputs. NaN marks what is failed or unknown.

    The mean squared error is bias² + variance. A mean over S seeds is itself off by variance / S,
    which is no bias, and taking the whole variance from the squared error removes it.
    """
    squares = row_errors(estimates, exact, rounding)
    by_row = known_mean(squares, 0)
    n = (~np.isnan(estimates)).sum(axis=0)
    spread = known_mean((estimates - known_mean(estimates, 0)) ** 2, 0)
    variance = (spread * n / np.where(n > 1, n - 1, np.nan) if random else 0 * spread).mean(axis=1)
    rmse = np.sqrt(known_mean(by_row, 0))

    # The seeds are the random part: these rows are given. The root halves a relative error.
    by_seed = known_mean(squares, 1)
    wobble = mean_and_stderr(by_seed, 0)[1] if random else 0 * known_mean(by_seed, 0)

    # A value that is known exactly, such as an unused feature's, would be covered for free.
    gaps = np.abs(estimates - exact)
    tested = ~np.isnan(gaps + stderr) & ((gaps > rounding) | (stderr > rounding))
    return {
        "rmse": rmse,
        "rmse_stderr": wobble / np.where(rmse, 2 * rmse, 1),
        "bias": np.sqrt(np.maximum(known_mean(by_row - variance, 0), 0)),
        "variance": known_mean(variance, 0),
        "coverage": known_mean(np.where(tested, gaps <= Z95 * stderr, np.nan), (0, 1, 2)),
    }
