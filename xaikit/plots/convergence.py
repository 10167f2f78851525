"""Running estimates. The table has ``label``, ``samples``, ``contribution`` and ``stderr``."""

from typing import Any

import pandas as pd

from xaikit.plots import style


def plot_convergence(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    limit: int,
    marks: pd.Series | None = None,
    marks_name: str = "",
    ax: Any = None,
) -> Any:
    """The largest estimates with 95% bands, and dashed lines at ``marks``."""
    style.check_limit(limit)
    ax = style.new_axes(ax, 8.5, 4.8)
    paths = list(table.groupby("label", sort=False))
    paths.sort(key=lambda path: -abs(path[1].contribution.iloc[-1]))
    entries = {}
    for i, (label, path) in enumerate(paths[: min(limit, len(style.PALETTE))]):
        margin = style.Z95 * path.stderr
        low, high = path.contribution - margin, path.contribution + margin
        ax.fill_between(path.samples, low, high, color=style.colour(i), alpha=0.12, lw=0)
        (entries[label],) = ax.plot(path.samples, path.contribution, color=style.colour(i))
        if marks is not None and label in marks:
            ax.axhline(marks[label], color=style.colour(i), ls="--", lw=0.9)
    if marks is not None:
        (entries[f"{marks_name} values"],) = ax.plot([], [], color=style.GREY, ls="--")
    ax.set_xscale("log")
    ax.margins(x=0)
    style.legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(
        ax, title, "samples per player (bands are 95% intervals)", f"contribution to {axis}"
    )
