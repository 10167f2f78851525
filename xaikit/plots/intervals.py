"""Ranked bars with intervals.

The table has ``label``, ``series``, ``size``, ``lower``, ``upper`` and ``panel``, which names
the axis.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style
from xaikit.plots.curves import finish_panels


def plot_intervals(
    table: pd.DataFrame,
    *,
    title: str,
    limit: int,
    origin: float = 0.0,
    marks: Mapping[str, Sequence[float]] | None = None,
    ax: Any = None,
) -> Any:
    """The ``limit`` largest, in the first panel's order; returns one axes, or else the figure.

    ``marks`` gives, by series, the sizes that refitting reaches by chance.
    """
    style.check_limit(limit)
    table = table.assign(label=table.label.map(str), reach=(table["size"] - origin).abs())
    panels, series = list(table.panel.unique()), list(table.series.unique())
    ranked = table[table.panel == panels[0]].groupby("label", sort=False)
    shown = ranked.reach.max().sort_values(ascending=False, kind="stable").index[:limit]
    labels = ranked["size"].mean()[shown].sort_values(ascending=False, kind="stable").index
    if len(labels) < table.label.nunique():
        note = f"(the {len(labels)} largest of {table.label.nunique():,})"
        title += ("\n" if len(title.splitlines()[-1] + note) >= 70 else " ") + note
    height = 1.8 + len(labels) * max(0.3, 0.18 * len(series))
    axes = style.new_panels(ax, len(panels), 8 if len(panels) == 1 else 5, height)
    entries, width = {}, 0.72 / len(series)
    for own, panel in zip(axes, panels, strict=True):
        for i, name in enumerate(series):
            lines = table[
                (table.panel == panel) & (table.series == name) & table.label.isin(labels)
            ]
            y = labels.get_indexer(lines.label) + (i - (len(series) - 1) / 2) * width
            bars = own.barh(y, lines["size"] - origin, width, origin, color=style.colour(i))
            own.hlines(y, lines.lower, lines.upper, color=style.INK, lw=1.1)
            if len(lines) and len(series) > 1:
                entries[name] = bars
            for mark in (marks or {}).get(name, ()):
                colour = style.colour(i) if len(series) > 1 else style.INK
                entries["noise of refitting"] = own.axvline(mark, color=colour, ls="--", lw=1.2)
        own.axvline(origin, color=style.GREY, lw=0.8)
        style.label_rows(own, list(labels))
        lines = table[table.panel == panel]
        note = ", with 95% intervals" * bool(np.any(lines.upper > lines.lower))
        own.set_xlabel(style.text(panel + note, 70 if len(panels) == 1 else 40))
    if len(panels) > 1:
        return finish_panels(axes, entries, title, own_figure=ax is None)
    if entries:
        style.legend(axes[0], entries, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(axes[0], title)
