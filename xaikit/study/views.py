"""A study's tables, as plots and as notes."""

from typing import Any

import pandas as pd

from xaikit.plots.studies import plot_by_cost, plot_means
from xaikit.plots.style import Z95
from xaikit.study.answers import UNDECLARED
from xaikit.study.scores import METRICS

_ROWS = "model_rows", "model rows for one explained row"
#: For each kind: the cost and its name, the column shown, and its name.
CURVES = {
    "error": (*_ROWS, "rmse", "root mean squared error"),
    "time": ("seconds", "seconds for one explained row", "rmse", "root mean squared error"),
    "bias": (*_ROWS, "bias", "root mean squared bias"),
    "variance": (*_ROWS, "variance", "variance over seeds"),
    "coverage": (*_ROWS, "coverage", "coverage of 95% intervals"),
}


def draw_curves(errors: pd.DataFrame, kind: str, subject: str, ax: Any) -> Any:
    cost, across, column, height = CURVES[kind]
    margin = Z95 * errors.rmse_stderr if column == "rmse" else 0.0
    table = errors.assign(
        series=errors.method, panel=_panels(errors), x=errors[cost], y=errors[column], margin=margin
    )
    shown = table[table.y.notna()]
    if shown.empty:
        raise ValueError(
            f"No method has a {column}: a bias or a variance takes two seeds, "
            "and coverage takes standard errors."
        )
    absent = [name for name in table.series.unique() if name not in set(shown.series)]
    title = f"{'Error' if column == 'rmse' else column.capitalize()} for {subject}"
    title += f"\nnot scored: {', '.join(absent)}" * bool(absent)
    scale = {"bias": "linear", "coverage": "share"}.get(kind, "log")
    return plot_by_cost(table, title, across, height, scale, ax=ax)


def draw_faithfulness(table: pd.DataFrame, subject: str, ax: Any) -> Any:
    """At the largest budget."""
    table = table[table.budget.fillna(0).isin([0, table.budget.fillna(0).max()])]
    table = table[table.score.notna()]
    others = _panels(table)
    table = table.assign(
        series=table.method + others.map(lambda name: f", {name}" if name else ""),
        colour=table.method,
        panel=[f"{METRICS[m][0]}\n{METRICS[m][1]} is better" for m in table.metric],
    )
    return plot_means(table, title=f"Faithfulness for {subject}", ax=ax)


def notes(errors: pd.DataFrame, no_errors: str | None) -> list[str]:
    """Which methods were not scored, and what they estimate instead."""
    unscored = errors[errors.rmse.isna() & (errors.quantity != "")]
    lines = [no_errors] if no_errors else []
    for quantity, own in unscored.groupby("quantity", sort=False):
        what = "a quantity to declare with xk.Method" if quantity == UNDECLARED else quantity
        lead = "Estimates" if no_errors else "Not scored"
        lines.append(f"{lead}: {', '.join(own.method.unique())} ({what})")
    return lines


def _panels(table: pd.DataFrame) -> pd.Series:
    varying = [table[name].map(str) for name in ("model", "output") if table[name].nunique() > 1]
    names = [", ".join(parts) for parts in zip(*varying, strict=True)]
    return pd.Series(names or "", index=table.index, dtype=object)
