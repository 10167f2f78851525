"""Each row's path from the base value to its prediction."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style

MAX_PATHS = 2000


def plot_decision(
    steps: pd.DataFrame,
    bases: Any,
    *,
    origin: float | None,
    title: str,
    axis: str,
    probabilities: bool = False,
    ax: Any = None,
) -> Any:
    """``steps`` is rows × features, top one first. The shift to ``origin`` is a step of its own."""
    from matplotlib.collections import LineCollection
    from matplotlib.colors import CenteredNorm

    names, moves = list(steps.columns), steps.to_numpy()
    if origin is not None:
        moves = np.column_stack([moves, bases - origin])
        names, bases = [*names, "to the mean prediction"], np.full(len(moves), origin)
    ax = style.new_axes(ax, 8.5, 1.9 + 0.36 * len(names))
    paths = bases[:, None] + np.column_stack([np.zeros(len(moves)), moves[:, ::-1].cumsum(axis=1)])
    y = np.arange(len(names), -1, -1) - 0.5
    ax.axvline(bases[0], color=style.GREY, lw=1)
    if 1 < len(paths) <= len(style.PALETTE):
        entries = {
            style.row_name(label): ax.plot(path, y, color=style.colour(i))[0]
            for i, (label, path) in enumerate(zip(steps.index, paths, strict=True))
        }
        style.legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        if len(paths) > MAX_PATHS:
            paths = paths[np.linspace(0, len(paths) - 1, MAX_PATHS).astype(int)]
            title += f" ({MAX_PATHS:,} drawn)"
        lines = LineCollection(
            list(np.stack(np.broadcast_arrays(paths, y), axis=-1)),
            array=paths[:, -1],
            cmap=style.gradient(style.DOWN, style.GREY, style.UP),
            norm=CenteredNorm(bases[0]),
            alpha=max(0.15, min(1, 5 * len(paths) ** -0.5)),
            lw=2 if len(paths) == 1 else 0.9,
        )
        ax.add_collection(lines)
        ax.autoscale_view()
    style.label_rows(ax, names)
    ax.set_ylim(y[0], y[-1])
    ax.hlines(y, *ax.get_xlim(), color="#E8E8E8", lw=0.8, zorder=0)
    ax.margins(x=0)
    start = f"; paths rise from {style.level_text(bases[0], probabilities)}"
    return style.finish(ax, title, style.level_axis(ax, axis, probabilities) + start)
