"""Checks beside their tolerances. The table has ``label``, ``gap``, ``tolerance``, ``status``."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style


def plot_checks(table: pd.DataFrame, *, title: str, ax: Any = None) -> Any:
    ax = style.new_axes(ax, 8, 1.8 + 0.36 * len(table))
    y = np.arange(len(table))
    sizes = np.concatenate([table.gap, table.tolerance, [1e-9]])
    floor = sizes[sizes > 0].min() / 100  # where a gap of zero stands on the logarithmic axis
    entries = {"tolerance": ax.plot(table.tolerance, y, "|", color=style.INK, ms=14)[0]}
    for status, marker, colour in (("pass", "o", style.DOWN), ("fail", "X", style.UP)):
        if (has := (table.status == status).to_numpy()).any():
            gaps = table.gap[has].clip(floor, 1e300)
            (entries[status],) = ax.plot(gaps, y[has], marker, color=colour, ms=8)
    for at, status, gap in zip(y, table.status, table.gap, strict=True):
        if gap == 0 or np.isnan(gap):
            note = "no difference" if gap == 0 else status
            ax.annotate(
                note, (floor, at), (8, 0), textcoords="offset points", va="center", fontsize=9
            )
    ax.set_xscale("log")
    ax.set_xlim(left=floor / 3)
    style.label_rows(ax, list(table.label))
    style.legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(ax, title, "largest absolute difference")
