"""Measures of fit, each as jackknife replicates. One that the rows leave undefined is NaN."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.randomness import generator
from xaikit.overall.bins import Ordered
from xaikit.overall.losses import surprise
from xaikit.overall.sampling import Sample

Measures = dict[str, Array]
#: Standard errors come from about this many rows, scaled to all the rows.
ERROR_ROWS = 10_000


def regression_measures(y: Array, p: Array, rows: Sample) -> Measures:
    residuals, centred = y - p, y - rows.mean(y)[0]
    sizes, mse = np.abs(residuals), rows.mean(residuals**2)
    medians = [Ordered.of(sizes[at], rows.weights[at]).median() for at in rows.subsets()]
    variance = rows.mean(centred**2) - rows.mean(centred) ** 2
    return {
        "rmse": np.sqrt(mse),
        "mse": mse,
        "mae": rows.mean(sizes),
        "median_absolute_error": np.array(medians),
        "r2": 1 - ratio(mse, variance * (y.min() < y.max())),
        "mean_residual": rows.mean(residuals),
    }


def class_measures(
    y: Array, p: Array, called: Array, rows: Sample, beta: float, margin: bool
) -> Measures:
    """One class against the rest. ``called`` marks the rows that are predicted to have it."""
    _, hits, alarms = ranked(y, p, rows, corners_only=True)
    recalls = np.diff(ratio(hits, hits[:, -1:] * (alarms[:, -1:] > 0)))
    precisions = np.nan_to_num(ratio(hits, hits + alarms))[:, 1:]
    tn, fp, fn, tp = rows.cell_totals(2 * y.astype(np.intp) + called, 4).T
    spreads = np.sqrt((tp + fp) * (tn + fn)) * np.sqrt((tp + fn) * (tn + fp))
    found = {
        "auc": 1 - ratio((recalls * (alarms[:, :-1] + alarms[:, 1:])).sum(1), 2 * alarms[:, -1]),
        "average_precision": (recalls * precisions).sum(axis=1),
        "accuracy": (tp + tn) / (tp + tn + fp + fn),
        "balanced_accuracy": (ratio(tp, tp + fn) + ratio(tn, tn + fp)) / 2,
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "specificity": ratio(tn, tn + fp),
        "f1": f_beta(tp, fp, fn, 1),
        f"f{beta:g}": f_beta(tp, fp, fn, beta),
        "mcc": ratio(tp * tn - fp * fn, spreads),
    }
    if not margin:
        found |= {"log_loss": rows.mean(surprise(y, p)), "brier": rows.mean((y - p) ** 2)}
    return found


def joint_measures(y: Array, p: Array, rows: Sample, margin: bool) -> Measures:
    """All classes together, each row being called its likeliest. Absent classes are left out."""
    truth, call, n_classes = y.argmax(axis=1), p.argmax(axis=1), y.shape[1]
    tp = rows.cell_totals(truth, n_classes, truth == call)
    actual, called = rows.cell_totals(truth, n_classes), rows.cell_totals(call, n_classes)
    f1 = ratio(2 * tp, actual + called)
    found = {
        "accuracy": tp.sum(axis=1) / actual.sum(axis=1),
        "balanced_accuracy": np.nanmean(ratio(tp, actual), axis=1),
        "macro_f1": np.nanmean(f1, axis=1),
        "weighted_f1": np.nansum(f1 * actual, axis=1) / actual.sum(axis=1),
    }
    return found if margin else found | {"log_loss": rows.mean(surprise(y, p))}


def ranked(y: Array, p: Array, rows: Sample, corners_only: bool) -> tuple[Array, Array, Array]:
    """Thresholds from infinity down, and replicates of the true and false positives at each.

    Areas need only the thresholds at which recall rises, and those just before.
    """
    order = np.argsort(-p)
    scores = p[order]
    first = np.flatnonzero(np.append(True, scores[1:] != scores[:-1]))
    if corners_only:
        rises = np.maximum.reduceat(y[order], first) > 0
        first = first[rises | np.append(True, rises[:-1])]
    step = np.empty(len(p), np.intp)
    step[order] = np.arange(1, len(first) + 1).repeat(np.diff(first, append=len(p)))
    hits, alarms = (rows.cell_totals(step, len(first) + 1, own).cumsum(1) for own in (y, 1 - y))
    return np.append(np.inf, scores[first]), hits, alarms


def f_beta(tp: Array, fp: Array, fn: Array, beta: float) -> Array:
    return ratio((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)


def ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def standard_errors(measures: Callable[[Sample], Measures], rows: Sample, rarest: float) -> Array:
    """The error of each of the ``measures``, with the ``rows`` taken as a sample of new data.

    The subset grows until it should hold 1,000 rows of the class that has ``rarest`` in all.
    """
    size = min(len(rows), max(ERROR_ROWS, int(1000 * len(rows) / max(rarest, 1))))
    some = rows.take(generator(0).choice(len(rows), size, False)) if size < len(rows) else rows
    some = replace(some, fraction=0.0, max_folds=rows.max_folds if size < 200_000 else 20)
    replicates = np.column_stack(list(measures(some).values()))
    units = np.where(replicates[0] != 0, np.abs(replicates[0]), 1)  # squares of squares overflow
    return np.asarray(some.stderr(replicates / units) * units * np.sqrt(size / len(rows)))
