"""Measures of fit, from scikit-learn's metrics. One that these rows leave undefined is NaN."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.randomness import generator
from xaikit.overall.losses import log_loss, mse
from xaikit.overall.sampling import Sample, jackknife

Measures = dict[str, float]
#: From targets, scores and weights to the AUC and the average precision.
Areas = Callable[[Array, Array, Array | None], tuple[float, float]]
#: Standard errors come from at most this many rows, scaled to all the rows.
ERROR_ROWS = 10_000


def regression_measures(y: Array, p: Array, w: Array | None) -> Measures:
    from sklearn import metrics

    mse = metrics.mean_squared_error(y, p, sample_weight=w)
    return {
        "rmse": mse**0.5,
        "mse": mse,
        "mae": metrics.mean_absolute_error(y, p, sample_weight=w),
        "median_absolute_error": metrics.median_absolute_error(y, p, sample_weight=w),
        "r2": metrics.r2_score(y, p, sample_weight=w) if np.ptp(y) else np.nan,
        "mean_residual": float(np.average(y - p, weights=w)),
    }


def checked_areas(y: Array, p: Array, w: Array | None) -> tuple[float, float]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    return roc_auc_score(y, p, sample_weight=w), average_precision_score(y, p, sample_weight=w)


def quick_areas(y: Array, p: Array, w: Array | None) -> tuple[float, float]:
    """The same for jackknife replicates, on which scikit-learn's checks take most of the time."""
    order = np.argsort(-p)
    ends = np.flatnonzero(np.diff(p[order], append=-np.inf))
    weights = np.ones(len(y)) if w is None else w[order]
    tp, called = (np.append(0, v.cumsum()[ends]) for v in (weights * y[order], weights))
    recall, fpr = tp / tp[-1], (called - tp) / (called - tp)[-1]
    return np.diff(fpr) @ (recall[1:] + recall[:-1]) / 2, np.diff(recall) @ (tp[1:] / called[1:])


def class_measures(
    y: Array, p: Array, called: Array, w: Array | None, beta: float, margin: bool, areas: Areas
) -> Measures:
    """One class against the rest. ``called`` marks the rows that are predicted to have it."""
    auc, average_precision = areas(y, p, w) if np.ptp(y) else (np.nan, np.nan)
    tn, fp, fn, tp = confusion(y.astype(np.intp), called.astype(np.intp), w, 2).ravel()
    found = {
        "auc": auc,
        "average_precision": average_precision,
        "accuracy": (tp + tn) / (tp + tn + fp + fn),
        "balanced_accuracy": (ratio(tp, tp + fn) + ratio(tn, tn + fp)) / 2,
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "specificity": ratio(tn, tn + fp),
        "f1": f_beta(tp, fp, fn, 1),
        f"f{beta:g}": f_beta(tp, fp, fn, beta),
        "mcc": ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
    }
    if not margin:
        found |= {"log_loss": log_loss(y, p, w), "brier": mse(y, p, w)}
    return {name: float(value) for name, value in found.items()}


def joint_measures(y: Array, p: Array, w: Array | None, margin: bool) -> Measures:
    """All classes together, each row being called its likeliest. Absent classes are left out."""
    table = confusion(y.argmax(axis=1), p.argmax(axis=1), w, y.shape[1])
    tp, actual, called = table.diagonal(), table.sum(axis=1), table.sum(axis=0)
    f1 = f_beta(tp, called - tp, actual - tp, 1)
    found = {
        "accuracy": tp.sum() / table.sum(),
        "balanced_accuracy": np.nanmean(ratio(tp, actual)),
        "macro_f1": np.nanmean(f1),
        "weighted_f1": np.nansum(f1 * actual) / table.sum(),
    }
    if not margin:
        found["log_loss"] = log_loss(y, p, w)
    return {name: float(value) for name, value in found.items()}


def confusion(actual: Array, called: Array, w: Array | None, n_classes: int) -> Array:
    """Actual × predicted: the rows, or their weight."""
    cells = np.bincount(actual * n_classes + called, w, n_classes**2)
    return cells.reshape(n_classes, n_classes).astype(float)


def f_beta(tp: Array, fp: Array, fn: Array, beta: float) -> Array:
    return ratio((1 + beta**2) * tp, (1 + beta**2) * tp + beta**2 * fn + fp)


def ratio(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def standard_errors(
    measures: Callable[[Array], Measures], n_rows: int, rarest: int | None
) -> Array:
    """The jackknife error of each of the ``measures`` of the rows at some positions.

    The subset grows until it should hold 1,000 rows of the class that has ``rarest`` in all.
    """
    size = ERROR_ROWS if rarest is None else max(ERROR_ROWS, 1000 * n_rows // max(rarest, 1))
    rows = Sample(np.arange(n_rows), np.ones(n_rows)).draw(size, generator(0))
    rows = replace(rows, fraction=0.0)
    folds = range(-1, rows.n_folds if rows.n_folds > 1 else 0)
    replicates = [list(measures(rows.positions[rows.folds != fold]).values()) for fold in folds]
    return np.asarray(jackknife(np.array(replicates), 0.0) * np.sqrt(len(rows) / n_rows))
