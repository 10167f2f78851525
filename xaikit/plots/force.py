"""Contributions as two forces that meet at the prediction."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style
from xaikit.plots.contributions import fold


def plot_force(
    table: pd.DataFrame,
    start: tuple[str, float],
    end: tuple[str, float],
    *,
    title: str,
    axis: str,
    limit: int,
    probabilities: bool = False,
    ax: Any = None,
) -> Any:
    """What raises the prediction pushes from the left; what lowers it, from the right."""
    table = fold(table, limit)
    table = table[table.contribution != 0].sort_values("contribution", key=abs, ascending=False)
    sides = [table[table.contribution > 0], table[table.contribution < 0]]
    depth = max(1, *map(len, sides))
    ax = style.new_axes(ax, 10.5, 2.5 + 0.24 * depth)
    meet, length = start[1] + table.contribution.sum(), table.contribution.abs().sum() or 1.0
    for side, way, colour in zip(sides, (1, -1), (style.UP, style.DOWN), strict=True):
        edges = meet - np.r_[0, side.contribution.cumsum()]
        for i, (label, step) in enumerate(zip(side.label, side.contribution, strict=True)):
            head, tail, point = edges[i], edges[i + 1], way * length / 120
            tip = point * (i > 0)
            outline = [(tail, 0), (head, 0), (head + tip, 0.7), (head, 1.4), (tail, 1.4)]
            ax.fill(*zip(*outline, (tail + point, 0.7), strict=True), fc=colour, ec="white", lw=1)
            # Labels point outwards and the innermost hangs lowest, so none crosses another's line.
            middle, level = (head + tail) / 2, i - len(side) - 0.2
            ax.plot([middle, middle], [0, level], color=colour, lw=0.6)
            note = f"{style.text(label, 44, 1)}  ({style.number(step, signed=True)})"
            look = {"ha": "right" if way > 0 else "left", "va": "center", "fontsize": 9}
            ax.annotate(note, (middle, level), (-3 * way, 0), textcoords="offset points", **look)
    for (name, value), height, weight in ((start, 3.2, "normal"), (end, 2.1, "bold")):
        note = f"{name} {style.level_text(value, probabilities)}"
        ax.plot([value, value], [1.4, height], color=style.INK, lw=0.8)
        box = {"fc": "white", "ec": "none", "pad": 1}
        ax.text(value, height, note, ha="center", va="bottom", fontsize=9, weight=weight, bbox=box)
    low, high = meet - sides[0].contribution.sum(), meet - sides[1].contribution.sum()
    ax.set_xlim(low - 0.55 * length, high + 0.55 * length)
    ax.set_ylim(-depth - 1, 4.4)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    return style.finish(ax, title, style.level_axis(ax, axis, probabilities))
