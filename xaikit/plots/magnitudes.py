"""Sizes by feature. The table has ``label``, ``series`` and ``magnitude``."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style
from xaikit.plots.contributions import largest_series


def plot_magnitudes(
    table: pd.DataFrame, *, title: str, axis: str, stacked: bool = False, ax: Any = None
) -> Any:
    """Bars in the order of their total, side by side or stacked for each ``series``."""
    table = table.assign(label=table.label.map(str), series=table.series.map(str))
    shown, note = largest_series(table.series, table.magnitude)
    rest = "the others"
    table["series"] = table.series.where(table.series.isin(shown), rest)
    wide = table.pivot_table("magnitude", "label", "series", "sum", sort=False).fillna(0)
    wide = wide[shown + [rest] * bool(note and stacked)]
    last = table.label[table["last"]].unique() if "last" in table else []
    wide = wide.iloc[np.lexsort([-wide.sum(axis=1), wide.index.isin(last)])]
    lanes = 1 if stacked else wide.shape[1]
    ax = style.new_axes(ax, 8, 1.6 + len(wide) * max(0.34, 0.2 * lanes))
    left, entries = np.zeros(len(wide)), {}
    for i, (name, sizes) in enumerate(wide.items()):
        y = np.arange(len(wide)) + (0 if stacked else (i - (lanes - 1) / 2) * 0.72 / lanes)
        colour = style.colour(i) if i < len(shown) else style.GREY
        entries[name] = ax.barh(y, sizes, 0.72 / lanes, left, color=colour)
        left = left + sizes.to_numpy() * stacked
    style.label_rows(ax, list(wide.index))
    if len(entries) > 1:
        style.legend(ax, entries, title=note, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(ax, title, axis)
