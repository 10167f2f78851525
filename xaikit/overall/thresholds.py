"""What a classifier does at every threshold, for one class against the rest."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count
from xaikit.overall.measures import f_beta, ranked, ratio
from xaikit.overall.sampling import Sample
from xaikit.plots.style import Z95


def threshold_table(y: Array, p: Array, rows: Sample, beta: float) -> pd.DataFrame:
    """One line per distinct score, from the highest; the first line calls no row positive."""
    if not np.ptp(y):
        raise ValueError(
            "These curves need rows both with and without the class, and y has one kind."
        )
    thresholds, (tp,), (fp,) = ranked(y, p, rows, corners_only=False)
    precision, total = ratio(tp, tp + fp), tp[-1] + fp[-1]
    columns = {
        "threshold": thresholds,
        "fpr": fp / fp[-1],
        "tpr": tp / tp[-1],
        "precision": precision,
        "f_beta": f_beta(tp, fp, tp[-1] - tp, beta),
        "share": (tp + fp) / total,
        "lift": precision * (total / tp[-1]),
    }
    return pd.DataFrame(columns, copy=False)


def partial_auc(table: pd.DataFrame, fpr: Any, tpr: Any, standardize: bool) -> float:
    """The area under the ROC curve within a range of FPR, or to its right within one of TPR."""
    if (fpr is None) == (tpr is None):
        raise ValueError("Give a range of either rate: fpr=(low, high) or tpr=(low, high).")
    low, high = _range("fpr", fpr) if tpr is None else _range("tpr", tpr)
    x, height = (table.fpr, table.tpr) if tpr is None else (table.tpr, 1 - table.fpr)
    x, height = x.to_numpy(), height.to_numpy()
    # Cut each segment of the curve to the range, and take the height at the middle of the cut.
    start, stop = x[:-1].clip(low, high), x[1:].clip(low, high)
    along = np.nan_to_num(ratio((start + stop) / 2 - x[:-1], np.diff(x)))
    area = float((stop - start) @ (height[:-1] + along * np.diff(height)))
    if not standardize:
        return area
    by_chance = (high - low) * ((low + high) / 2 if tpr is None else 1 - (low + high) / 2)
    return (1 + (area - by_chance) / (high - low - by_chance)) / 2


def operating_point(table: pd.DataFrame, limits: dict[str, Any]) -> pd.Series:
    """The line with the most recall within a limit; for a least recall, the fewest false alarms."""
    given = {name: value for name, value in limits.items() if value is not None}
    if len(given) != 1:
        raise ValueError("Give exactly one of fpr=, precision= and recall=.")
    ((name, limit),) = given.items()
    if not isinstance(limit, Real) or not 0 <= float(limit) <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {limit!r}.")
    rate = table["tpr" if name == "recall" else name]
    held = table[rate <= float(limit) + 1e-12 if name == "fpr" else rate >= float(limit) - 1e-12]
    if held.empty:
        raise ValueError(
            f"No threshold reaches a {name} of {limit:g}; the best is {rate.max():.4g}."
        )
    if name == "recall":
        held = held[held.fpr == held.fpr.min()]
    return held.loc[held.tpr.idxmax()].rename(None)


def calibration_table(y: Array, p: Array, rows: Sample, bins: int) -> pd.DataFrame:
    """Bins of about equal count, with Wilson's 95% interval around the observed share."""
    edges = np.quantile(p, np.linspace(0, 1, min(check_count("bins", bins), len(p)) + 1))
    at = np.unique(np.searchsorted(edges[1:-1], p), return_inverse=True)[1]
    w = rows.weights
    total = np.bincount(at, w)
    share, n = np.bincount(at, w * y) / total, total**2 / np.bincount(at, w**2)
    lower, upper = wilson(share, n)
    columns = {"predicted": np.bincount(at, w * p) / total, "observed": share}
    return pd.DataFrame(columns | {"lower": lower, "upper": upper, "count": np.bincount(at)})


def wilson(share: Array, n: Array) -> tuple[Array, Array]:
    """The 95% interval of a share of ``n`` rows, which stays within 0 and 1."""
    middle = (share + Z95**2 / (2 * n)) / (1 + Z95**2 / n)
    reach = Z95 * np.sqrt(share * (1 - share) / n + (Z95 / (2 * n)) ** 2) / (1 + Z95**2 / n)
    return middle - reach, middle + reach


def _range(name: str, value: Any) -> tuple[float, float]:
    ends = list(value) if isinstance(value, tuple | list) else []
    if (
        len(ends) != 2
        or not all(isinstance(end, Real) for end in ends)
        or not 0 <= ends[0] < ends[1] <= 1
    ):
        raise ValueError(f"{name} must be a range (low, high) within 0 and 1, not {value!r}.")
    return float(ends[0]), float(ends[1])
