"""Conditional and accumulated profiles with a Gaussian kernel in place of bins.

P. Biecek and T. Burzykowski (2021), *Explanatory Model Analysis*, chapter 18.
Each function returns replicates × points × outputs.
"""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.overall.bins import level_of
from xaikit.overall.moves import Moves, Source, completed
from xaikit.overall.sampling import CHUNK_CELLS, leave_out, shrunk


def smoothed_effect(source: Source, j: int, grid: Array, span: float, accumulated: bool) -> Array:
    """The mean profile, or its summed mean steps, with rows weighted by nearness to each point."""
    if source.run.schema.columns[j].categorical:
        (means,) = completed(source.run, [_by_level(source, j, grid, accumulated)], 1)
    else:
        means = _by_kernel(source, j, grid, span, accumulated)
    known = ~np.isnan(means[0, :, 0])
    if not accumulated or not known.any():
        return means
    effect = np.where(known[:, None], np.nancumsum(means, axis=1), np.nan)
    rows = source.rows
    mean_prediction = np.average(source.run.ex.predictions[rows.positions], 0, rows.weights)
    return np.asarray(effect - effect[:, known].mean(axis=1, keepdims=True) + mean_prediction)


def _by_kernel(source: Source, j: int, grid: Array, span: float, steps: bool) -> Array:
    run = source.run
    known = source.rows.take(np.isfinite(source.column(j)))
    if not len(known) or np.isnan(grid).any():
        return source.flat(len(grid), np.nan)
    sample = known.draw(source.max_rows, source.rng)
    x, width = sample.column(run.ex.data, j), span * (np.ptp(grid) or 1.0)
    # Weights count from each point's nearest row, so that a narrow kernel cannot underflow.
    ordered = np.sort(x)
    beside = ordered.take(np.searchsorted(ordered, grid) + np.array([[-1], [0]]), mode="clip")
    least = (((beside - grid) / width) ** 2).min(axis=0)
    totals = np.zeros(1)
    for part in batches(len(sample), max(1, CHUNK_CELLS // (len(grid) * len(run.ex.outputs)))):
        curves = run.curves(run.ex.data.values[sample.positions[part]], {(j,): grid[:, None]})
        if steps:
            curves = np.diff(curves, axis=1, prepend=curves[:, :1])
        kernel = np.exp((least - ((x[part, None] - grid) / width) ** 2) / 2)[..., None]
        totals = totals + sample.fold_totals(
            np.concatenate([kernel, kernel * curves], axis=2), part
        )
    weights, sums = np.split(leave_out(totals), [1], axis=2)
    return shrunk(sums / np.where(weights > 1e-9 * weights[0], weights, np.nan), sample.fraction)


def _by_level(source: Source, j: int, levels: Array, steps: bool) -> Moves | Array:
    """A category's kernel is equality: each level counts its own rows only."""
    strata = source.strata(level_of(source.column(j), levels), len(levels))
    if not strata.weights.any():
        return source.flat(len(levels), np.nan)
    if not steps:
        return Moves(strata, (j,), [None], strata.means)
    seen = np.flatnonzero(strata.weights)
    previous = seen.take(np.searchsorted(seen, strata.cells) - 1, mode="clip")
    settings = [[levels[previous]], None]
    return Moves(strata, (j,), settings, lambda before, own: strata.means(own - before))
