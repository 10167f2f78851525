"""One prediction's contributions. Tables have ``label``, ``contribution`` and ``stderr``."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style


def fold(table: pd.DataFrame, limit: int, ordered: bool = False) -> pd.DataFrame:
    """Largest first (or as given), with all past ``limit`` summed as "others" in each series."""
    style.check_limit(limit)
    table = table.assign(label=table.label.map(str), series=table.get("series", ""))
    size = table.contribution.abs().groupby(table.label, sort=False).sum()
    kept = size.sort_values(ascending=False, kind="stable").index[
        : limit + (len(size) == limit + 1)
    ]
    if ordered:
        kept = size.index[size.index.isin(kept)]
    rank = kept.get_indexer(table.label)
    rest = table[rank < 0].groupby("series", sort=False).contribution.sum().reset_index()
    # The errors of a sum depend on covariances that a table does not hold, so it gets no interval.
    rest = rest.assign(label=f"{len(size) - len(kept)} others", stderr=0.0)
    top = table[rank >= 0].iloc[np.argsort(rank[rank >= 0], kind="stable")]
    return pd.concat([top, rest], ignore_index=True) if len(rest) else top.reset_index(drop=True)


def largest_series(series: pd.Series, sizes: pd.Series) -> tuple[list[Any], str | None]:
    """As many series as there are colours, in their order; and a note if others are left out."""
    codes, names = pd.factorize(series, use_na_sentinel=False)
    kept = np.sort(np.argsort(-np.bincount(codes, sizes), kind="stable")[: len(style.PALETTE)])
    note = f"largest {len(kept)} of {len(names):,}" if len(kept) < len(names) else None
    return list(names[kept]), note


def plot_waterfall(
    table: pd.DataFrame,
    start: tuple[str, float],
    end: tuple[str, float],
    *,
    title: str,
    axis: str,
    limit: int,
    ordered: bool = False,
    probabilities: bool = False,
    ax: Any = None,
) -> Any:
    """Steps from ``start`` to ``end``, each a (name, value). A gap is shown, never spread."""
    folded = fold(table, limit, ordered)
    labels, steps, errors = (folded[name].tolist() for name in ("label", "contribution", "stderr"))
    colours = [style.UP if step > 0 else style.DOWN for step in steps]
    gap = end[1] - start[1] - sum(steps)
    if abs(gap) > 1e-4 * np.abs(steps).sum() + 1e-6 * abs(end[1]):
        labels.append("sampling error" if table.stderr.any() else "not shared out")
        steps, errors, colours = [*steps, gap], [*errors, 0.0], [*colours, style.GREY]
    ax = style.new_axes(ax, 8.5, 1.7 + 0.36 * (len(steps) + 2))
    levels = start[1] + np.concatenate([[0], np.cumsum(steps)])
    y, margins = np.arange(1, len(steps) + 1), style.Z95 * np.nan_to_num(errors)
    ax.use_sticky_edges = False
    ax.barh(y, steps, left=levels[:-1], height=0.62, color=colours)
    ax.vlines(levels, np.r_[0, y + 0.31], np.r_[y - 0.31, len(y) + 1], color=style.GREY, lw=0.8)
    _intervals(ax, levels[1:], y, margins)
    ax.plot([start[1], end[1]], [0, len(y) + 1], "o", color=style.INK, ms=6)
    # Enough digits to tell the two ends apart.
    digits = 3 + int(
        np.clip(np.log10((abs(end[1]) or 1) / (np.ptp(levels) or np.inf) + 1e-9), 0, 9)
    )
    notes: list[tuple[Any, Any, str]] = [
        (start[1], 0, style.level_text(start[1], probabilities, digits))
    ]
    notes += [(end[1], len(y) + 1, style.level_text(end[1], probabilities, digits))]
    right = np.maximum(levels[:-1], levels[1:] + margins)
    notes += [
        (x, at, style.number(s, signed=True)) for x, at, s in zip(right, y, steps, strict=True)
    ]
    for x, at, note in notes:
        ax.annotate(note, (x, at), (6, 0), textcoords="offset points", va="center", fontsize=9)
    ax.margins(x=0.14)
    style.label_rows(ax, [start[0], *labels, end[0]])
    for tick in (0, -1):
        ax.get_yticklabels()[tick].set_fontweight("bold")
    return style.finish(
        ax, title, style.level_axis(ax, axis, probabilities) + _interval_note(margins)
    )


def plot_bars(table: pd.DataFrame, *, title: str, axis: str, limit: int, ax: Any = None) -> Any:
    """Bars from zero with 95% intervals, side by side for each ``series``."""
    series, note = largest_series(table.series, table.contribution.abs())
    table = fold(table[table.series.isin(series)], limit)
    labels = pd.Index(table.label.unique())
    ax = style.new_axes(ax, 8.5, 1.7 + len(labels) * max(0.36, 0.2 * len(series)))
    height, entries = 0.72 / len(series), {}
    for i, name in enumerate(series):
        part = table[[value == name for value in table.series]]
        y = labels.get_indexer(part.label) + (i - (len(series) - 1) / 2) * height
        by_sign = np.where(part.contribution > 0, style.UP, style.DOWN)
        colour = by_sign if len(series) == 1 else style.colour(i)
        entries[name] = ax.barh(y, part.contribution, height=height, color=colour)
        _intervals(ax, part.contribution.to_numpy(), y, style.Z95 * part.stderr.to_numpy())
    ax.axvline(0, color=style.INK, lw=0.8)
    style.label_rows(ax, list(labels))
    if len(series) > 1:
        style.legend(ax, entries, title=note, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(ax, title, f"contribution to {axis}{_interval_note(table.stderr)}")


def _intervals(ax: Any, x: Any, y: Any, margins: Any) -> None:
    has = margins > 0
    if has.any():
        ax.errorbar(x[has], y[has], xerr=margins[has], fmt="none", color=style.INK, lw=1, capsize=2)


def _interval_note(margins: Any) -> str:
    return " (with 95% intervals)" if (margins > 0).any() else ""
