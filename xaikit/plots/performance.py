"""A model's errors: residuals, curves over the threshold, calibration and confusion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style
from xaikit.plots.curves import finish_panels
from xaikit.plots.matrix import draw_matrix

# kind: title, and the column and label of each axis.
_LAYOUTS = {
    "roc": ("ROC curve", "fpr", "false positive rate", "tpr", "true positive rate"),
    "precision_recall": ("Precision and recall", "tpr", "recall", "precision", "precision"),
    "lift": ("Lift", "share", "share of rows called positive", "lift", "precision / base rate"),
    "gain": ("Cumulative gain", "share", "share of rows called positive", "tpr", "recall"),
    "f_beta": ("F-score by threshold", "threshold", "threshold", "f_beta", "F{beta:g} score"),
    "calibration": ("Calibration", "predicted", "mean probability", "observed", "observed share"),
    "confusion": ("Confusion matrix", "", "predicted", "", "actual"),
    "residuals": ("Residuals", "predicted", "prediction", "residual", "y − prediction"),
    "observed": ("Observed and predicted", "predicted", "prediction", "observed", "y"),
    "histogram": ("Distribution of residuals", "residual", "y − prediction", "", "share of rows"),
    "exceedance": ("Large residuals", "", "|y − prediction|", "", "share of rows above"),
}
FOR_CLASSES, FOR_RESIDUALS = tuple(_LAYOUTS)[:7], tuple(_LAYOUTS)[7:]
#: More points than this only hide each other.
MAX_POINTS = 5000
MAX_CLASSES = 20
_GUIDE = {"color": style.GREY, "lw": 0.9, "ls": "--", "zorder": 1}


def plot_performance(
    panels: Sequence[tuple[str, dict[str, pd.DataFrame]]],
    *,
    title: str,
    beta: float,
    fpr: Any = None,
    tpr: Any = None,
    ax: Any = None,
) -> Any:
    """A panel is a kind and each series' table. Returns the axes, or the figure of several."""
    axes = style.new_panels(ax, len(panels), 4.4, 3.7 if len(panels) > 1 else 4.8)
    for own, (kind, tables) in zip(axes, panels, strict=True):
        heading, x, xlabel, y, ylabel = _LAYOUTS[kind]
        if kind == "confusion":
            ((series, table),) = tables.items()
            heading += f": {series}" * bool(series) + _draw_confusion(own, table)
        else:
            _draw_series(own, kind, tables, x, y)
        if kind == "roc" and (fpr is not None or tpr is not None):
            span = own.axvspan if tpr is None else own.axhspan
            span(*(fpr if tpr is None else tpr), color="#EEEEEE", zorder=0)
        heading += f"\n{title}" * (len(panels) == 1)
        style.finish(own, heading, xlabel, ylabel.format(beta=beta))
    return axes[0] if len(panels) == 1 else finish_panels(axes, {}, title, own_figure=ax is None)


def _draw_series(ax: Any, kind: str, tables: dict[str, pd.DataFrame], x: str, y: str) -> None:
    entries = {}
    for i, (series, table) in enumerate(tables.items()):
        colour = style.colour(i)
        if kind in ("residuals", "observed"):
            line = _draw_cloud(ax, table, x, y, colour)
        elif kind == "histogram":
            pooled = np.concatenate([t.residual for t in tables.values()])
            edges = np.histogram_bin_edges(
                pooled, int(np.clip((len(pooled) / len(tables)) ** 0.5, 5, 50))
            )
            weights = np.histogram(table.residual, edges, weights=table.weight)[0]
            line = ax.stairs(weights / weights.sum(), edges, color=colour, lw=1.8)
        elif kind == "exceedance":
            ordered = table.assign(size=table.residual.abs()).sort_values("size")
            above = 1 - ordered.weight.cumsum() / ordered.weight.sum()
            corners = np.append(0, ordered["size"]), np.append(1, above)
            (line,) = ax.step(*corners, where="post", color=colour, lw=1.8)
        elif kind == "calibration":
            ax.vlines(table[x], table.lower, table.upper, color=colour, lw=1)
            (line,) = ax.plot(table[x], table[y], "o-", color=colour, ms=4, lw=1.5)
        else:
            known = table[np.isfinite(table[x])].assign(**{y: lambda t: t[y].bfill()})
            steps = {"precision_recall": "steps-pre", "f_beta": "steps-post"}.get(kind, "default")
            (line,) = ax.plot(known[x], known[y], color=colour, lw=1.8, drawstyle=steps)
        if name := ": ".join(filter(None, [series, table.attrs.get("note")])):
            entries[name] = line
    if kind in ("roc", "gain", "calibration", "observed"):
        middle = float(np.mean(ax.get_xlim()))
        ax.axline((middle, middle), slope=1, **_GUIDE)
    elif kind in ("residuals", "lift", "precision_recall"):
        level = table.precision.iloc[-1] if kind == "precision_recall" else float(kind == "lift")
        ax.axhline(level, **_GUIDE)
    elif kind == "histogram":
        ax.axvline(0, **_GUIDE)
    ax.grid(color="#EEEEEE")
    if entries:
        style.legend(ax, entries, loc=_CORNERS.get(kind, "upper right"))


_CORNERS = {
    "roc": "lower right",
    "gain": "lower right",
    "precision_recall": "lower left",
    "f_beta": "lower left",
    "calibration": "upper left",
    "observed": "upper left",
}


def _draw_cloud(ax: Any, table: pd.DataFrame, x: str, y: str, colour: str) -> Any:
    """The rows, thinned but for the largest residuals, and a line through means by bin."""
    shown = table
    if len(table) > MAX_POINTS:
        worst = table.residual.abs().nlargest(50).index
        shown = table.loc[worst.union(table.sample(MAX_POINTS, random_state=0).index)]
    ax.scatter(shown[x], shown[y], 9, colour, alpha=min(0.7, 8 / len(shown) ** 0.5), lw=0)
    n_bins = int(np.clip(len(table) ** 0.5 / 2, 1, 25))
    bins = np.ceil(table[x].rank(pct=True) * n_bins)
    sums = table[[x, y]].mul(table.weight, axis=0).groupby(bins).sum()
    means = sums.div(table.weight.groupby(bins).sum(), axis=0)
    return ax.plot(means[x], means[y], color=colour, lw=2, zorder=3)[0]


def _draw_confusion(ax: Any, table: pd.DataFrame) -> str:
    """Cells are coloured by their share of the actual class. Returns a note for the title."""
    totals = table.sum(axis=1).to_numpy(float)
    kept = np.sort(np.argsort(-totals, kind="stable")[:MAX_CLASSES])
    note = f" (the {len(kept)} commonest of {len(table)} classes)" * (len(kept) < len(table))
    table = table.iloc[kept, kept]
    counts = table.to_numpy(float)
    shares = counts / np.maximum(totals[kept, None], np.finfo(float).tiny)
    cells = [
        [
            style.number(n) + f"\n{share:.0%}" * (len(table) < 6)
            for n, share in zip(*row, strict=True)
        ]
        for row in zip(counts, shares, strict=True)
    ]
    draw_matrix(ax, shares, list(table.index), cells)
    return note


def plot_confused(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    threshold: float | None,
    limit: int,
    ax: Any = None,
) -> Any:
    """The table has ``actual``, ``predicted``, ``kind``, ``rank``, ``row``, ``prediction``,
    ``count`` and ``series``."""
    cell = [f"{a} called {p}" for a, p in zip(table.actual, table.predicted, strict=True)]
    table = table.assign(cell=cell)
    cells, series = list(table.cell.unique()), list(table.series.unique())
    title += f" ({limit} of {len(cells)} cells)" * (len(cells) > limit)
    cells = cells[:limit]
    ax = style.new_axes(ax, 8.5, 1.8 + 0.6 * len(cells) * len(series))
    entries = {}
    shown = table[table.cell.isin(cells)]
    for (name, own, kind), lines in shown.groupby(["series", "cell", "kind"], sort=False):
        i, sure = series.index(name), kind == "surest"
        y = cells.index(own) + (i + 0.35 + 0.3 * (not sure)) / len(series) * 0.9 - 0.45
        look = {"color": style.colour(i), "mfc": style.colour(i) if sure else "white", "ms": 6}
        (dots,) = ax.plot(lines.prediction, np.full(len(lines), y), "o", **look)
        entries[", ".join([name] * (len(series) > 1) + [kind])] = dots
        if sure:
            label, at = (
                style.text(style.row_name(lines.row.iloc[0]), 24, 1),
                (lines.prediction.iloc[0], y),
            )
            ax.annotate(label, at, (0, 5), textcoords="offset points", fontsize=8, ha="center")
    if threshold is not None and np.isfinite(threshold):
        entries["threshold"] = ax.axvline(threshold, **_GUIDE)
    counts = shown.groupby("cell")["count"].first()
    style.label_rows(ax, [c + f"\n(n = {counts[c]:,})" * (len(series) == 1) for c in cells])
    style.legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(ax, title, axis)
