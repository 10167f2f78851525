"""Methods side by side: by their cost, by their scores, and by their agreement."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style
from xaikit.plots.curves import finish_panels
from xaikit.plots.matrix import draw_matrix

_MARKERS = "osD^v<>P"


def plot_by_cost(
    table: pd.DataFrame, title: str, across: str, height: str, scale: str, *, ax: Any = None
) -> Any:
    """A line for each ``series`` in each ``panel``, through ``x`` and ``y`` ± ``margin``.

    ``scale`` is "log", "linear", or "share" for a coverage. Returns one axes, or else the figure.
    """
    names = list(table.series.unique())  # a series keeps its look in plots that lack the others
    table = table[table.y.notna()]
    panels = list(table.panel.unique())
    axes = style.new_panels(ax, len(panels), 8 if len(panels) == 1 else 4.6, 4.4)
    entries = {}
    # A logarithmic axis has no zero, so exact answers and free ones stand at its edge.
    left = _edge(table.x)
    floor = _edge(table.y) if scale == "log" else -np.inf
    for own, panel in zip(axes, panels, strict=True):
        for name, lines in table[table.panel == panel].groupby("series", sort=False):
            i, x, y = names.index(name), lines.x.clip(left), lines.y.clip(floor)
            look = {"color": style.colour(i), "marker": _MARKERS[(i + i // 8) % 8], "ms": 5}
            (entries[name],) = own.plot(x, y, ls="--" if i >= 8 else "-", **look)
            low = np.maximum(y - lines.margin, y / 3)
            own.vlines(x, low.where(lines.margin > 0, y), y + lines.margin, color=look["color"])
            for at in zip(x[lines.y < floor], y[lines.y < floor], strict=True):
                own.annotate("0", at, (0, 6), textcoords="offset points", ha="center", fontsize=8)
        _logarithmic(own, "x")
        if scale == "log":
            _logarithmic(own, "y")
        else:
            own.set_ylim(bottom=0, top=1.02 if scale == "share" else None)
        if scale == "share":
            own.axhline(0.95, color=style.GREY, lw=1, ls=":")
        own.grid(color="#E8E8E8")
        free = " (none at the far left)" * bool((table.x < left).any())
        style.finish(own, panel, across + free, height)
    if len(axes) > 1:
        return finish_panels(axes, entries, title, own_figure=ax is None)
    style.legend(axes[0], entries, loc="upper left", bbox_to_anchor=(1, 1))
    return style.finish(axes[0], title)


def plot_means(table: pd.DataFrame, *, title: str, ax: Any = None) -> Any:
    """The mean ``score`` of each ``series`` in each ``panel``, with its 95% interval.

    Several lines of one series are its sample; a single line brings its own ``stderr``.
    """
    panels, names = list(table.panel.unique()), list(table.series.unique())
    colours = list(table.colour.unique())
    axes = style.new_panels(ax, len(panels), 4.2, 1.3 + 0.28 * len(names))
    for own, panel in zip(axes, panels, strict=True):
        for name, lines in table[table.panel == panel].groupby("series", sort=False):
            scores = lines.score[np.isfinite(lines.score)]
            stderr = scores.sem() if len(lines) > 1 else lines.stderr.iloc[0]
            colour = style.colour(colours.index(lines.colour.iloc[0]))
            own.errorbar(
                scores.mean(), names.index(name), None, style.Z95 * stderr, "o", color=colour
            )
        style.label_rows(own, names)
        own.locator_params(axis="x", nbins=5)
        own.set_xlabel(style.text(panel, 45, 3), fontsize=9)
    title += ", with 95% intervals"
    if len(axes) == 1:
        return style.finish(axes[0], title)
    return finish_panels(axes, {}, title, own_figure=ax is None)


def plot_steps(table: pd.DataFrame, title: str, across: str, height: str, *, ax: Any = None) -> Any:
    """The mean ``height`` of each ``series`` by the count ``k``; returns the axes."""
    ax, entries = style.new_axes(ax, 7.5, 4), {}
    for i, (name, lines) in enumerate(table.groupby("series", sort=False)):
        mean = lines.groupby("k").height.mean()
        (entries[name],) = ax.plot(mean.index, mean, color=style.colour(i), marker="o", ms=3)
    ax.locator_params(axis="x", integer=True)
    ax.grid(color="#E8E8E8")
    if len(entries) > 1:
        style.legend(ax, entries)
    return style.finish(ax, title, across, height)


def plot_agreement(
    panels: Mapping[str, Any], names: Sequence[str], *, title: str, note: str, ax: Any = None
) -> Any:
    """A heat map for each named matrix; returns one axes, or else the figure."""
    side = 1.9 + 0.36 * len(names)
    axes = style.new_panels(ax, len(panels), side + 0.5, side)
    for own, (name, shares) in zip(axes, panels.items(), strict=True):
        cells = [
            ["" if np.isnan(s) else f"{s:.2f}".replace("-", "−") for s in row] for row in shares
        ]
        draw_matrix(own, shares, names, cells)
        for cell in own.texts:
            cell.set_fontsize(8)
        style.finish(own, name)
    if len(axes) == 1:
        return style.finish(axes[0], f"{title}\n{next(iter(panels))}{note}")
    return finish_panels(axes, {}, title + note, own_figure=ax is None)


def plot_differences(table: pd.DataFrame, *, title: str, axis: str, ax: Any = None) -> Any:
    """Each ``label``'s ``difference`` between ``lower`` and ``upper``, filled if ``marked``."""
    ax, entries = style.new_axes(ax, 8, 2.2 + 0.3 * len(table)), {}
    y, marked = np.arange(len(table)), table.marked.to_numpy()
    ax.hlines(y, table.lower, table.upper, color=style.INK, lw=1.1)
    for name, chosen, fill in (
        ("significant", marked, style.DOWN),
        ("not significant", ~marked, "w"),
    ):
        if chosen.any():
            points = ax.plot(table.difference[chosen], y[chosen], "o", color=style.DOWN, mfc=fill)
            entries[name] = points[0]
    ax.axvline(0, color=style.GREY, lw=0.8)
    ax.locator_params(axis="x", nbins=6)
    style.label_rows(ax, list(table.label))
    style.legend(
        ax, entries, loc="upper left", bbox_to_anchor=(1, 1), title="After Holm's correction"
    )
    return style.finish(ax, title, axis)


def _logarithmic(ax: Any, name: str) -> None:
    """With plain numbers at 1, 2 and 5 where the axis is too short for powers of ten."""
    from matplotlib.ticker import LogLocator, NullFormatter

    ax.set(**{f"{name}scale": "log"})
    axis = getattr(ax, f"{name}axis")
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(lambda value, _: style.number(value))
        axis.set_minor_formatter(NullFormatter())


def _edge(values: pd.Series) -> float:
    """Somewhat below the least value that is more than rounding error."""
    real = values[values > 1e-20 * values.max()]
    return float(real.min() / 5) if len(real) else 1.0
