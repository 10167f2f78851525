"""Panels of curves over a feature's values: lines for numbers, dots for categories."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style

MAX_LEVELS = 15


@dataclass(frozen=True)
class Curve:
    x: Sequence[Any]
    y: Any
    #: Curves of one series share a colour and a legend entry.
    series: str = ""
    #: A point to mark, such as the row's own value and prediction.
    at: tuple[Any, float] | None = None


@dataclass(frozen=True)
class Panel:
    name: str
    categorical: bool
    curves: Sequence[Curve]
    note: str = ""


class Canvas:
    """One panel's axes. Categories run down the side, where long names stay readable."""

    def __init__(self, ax: Any, panel: Panel, axis: str) -> None:
        self.ax, self.sideways = ax, panel.categorical
        self.levels = _levels(panel) if panel.categorical else {}
        if panel.categorical:
            names = [style.text(level, 24, 1 + (len(self.levels) <= 7)) for level in self.levels]
            ax.set_yticks(range(len(names)), names, fontsize=8)
            ax.set_ylim(len(names) - 0.5, -0.5)
            ax.set_xlabel(style.text(axis, 40), fontsize=9)
            ax.locator_params(axis="x", nbins=4)
        else:
            ax.set_ylabel(style.text(axis, 30), fontsize=9)
            if _is_time(panel):
                ax.tick_params(axis="x", labelrotation=30)
            else:
                whole = all(isinstance(x, int | np.integer) for x in panel.curves[0].x)
                ax.locator_params(axis="x", nbins=5, integer=whole)
        n_levels = len({style.value_text(x) for x in panel.curves[0].x}) if panel.categorical else 0
        notes = [panel.note] + [f"{len(self.levels)} of {n_levels} levels"] * (
            n_levels > len(self.levels)
        )
        heading = [style.text(panel.name, 36), *filter(None, notes)]
        ax.set_title("\n".join(heading), fontsize=10)
        ax.grid(color="#EEEEEE")

    def line(self, x: Sequence[Any], y: Any, **look: Any) -> Any:
        at, y = self._place(x, y)
        order = np.argsort(at, kind="stable")
        if self.sideways:
            look = {"marker": "o", "ms": 3.5, **look, "lw": look.get("lw", 1) / 2, "ls": ":"}
        elif len(at) == 1:
            look = {"marker": "o", "ms": 3.5, **look}
        return self._draw(at[order], y[order], look)

    def lines(self, x: Sequence[Any], ys: Any, **look: Any) -> Any:
        """Curves over the same values, in one look; returns one of them for a legend."""
        first = self.line(x, ys[0], **look)
        if len(ys) > 1:  # the rest as two artists, since thousands take seconds
            from matplotlib.collections import LineCollection

            at, heights = self._place(x, np.transpose(ys[1:]))
            along = first.get_xydata()[:, int(self.sideways)]  # times have become numbers
            along, heights = np.broadcast_arrays(along, heights[np.argsort(at, kind="stable")].T)
            xy = np.stack([heights, along] if self.sideways else [along, heights], axis=-1)
            same = {name: getattr(first, f"get_{name}")() for name in ("color", "alpha", "zorder")}
            self.ax.add_collection(
                LineCollection(list(xy), lw=first.get_lw(), ls=first.get_ls(), **same)
            )
            if first.get_marker() != "None":
                self.ax.plot(*xy.reshape(-1, 2).T, "o", ms=first.get_ms(), **same)
            self.ax.autoscale_view()
        return first

    def points(self, x: Sequence[Any], y: Any, **look: Any) -> Any:
        return self._draw(*self._place(x, y), {"marker": "o", "ls": "none", **look})

    def stems(self, x: Sequence[Any], start: Any, stop: Any, spread: Any, **look: Any) -> Any:
        """Segments along the prediction's axis; in a category's row, offset by ``spread``."""
        at, ends = self._place(x, np.column_stack([start, stop, spread]))
        if self.sideways:
            return self.ax.hlines(at + ends[:, 2], ends[:, 0], ends[:, 1], **look)
        return self.ax.vlines(at, ends[:, 0], ends[:, 1], **look)

    def _place(self, x: Sequence[Any], y: Any) -> tuple[Any, Any]:
        if self.sideways:
            x = [self.levels.get(style.value_text(value)) for value in x]
        known = np.array([not pd.isna(value) for value in x], dtype=bool)
        at = [_plottable(value) for value, is_known in zip(x, known, strict=True) if is_known]
        return np.array(at), np.asarray(y)[known]

    def _draw(self, at: Any, y: Any, look: dict[str, Any]) -> Any:
        return self.ax.plot(*((y, at) if self.sideways else (at, y)), **look)[0]


def plot_curves(panels: Sequence[Panel], *, title: str, axis: str, ax: Any = None) -> Any:
    """The panels on one scale of predictions; returns the figure."""
    axes = style.new_panels(ax, len(panels), 4.2, 2.9)
    canvases = [Canvas(a, panel, axis) for a, panel in zip(axes, panels, strict=True)]
    names = dict.fromkeys(curve.series for panel in panels for curve in panel.curves)
    series = {name: i for i, name in enumerate(names)}
    entries, marked = {}, None
    for canvas, panel in zip(canvases, panels, strict=True):
        crowd = Counter(curve.series for curve in panel.curves)
        for curves in _grouped(panel, lambda curve: (curve.series, id(curve.x))):
            curve = curves[0]
            i, n = series[curve.series], crowd[curve.series]
            look = {
                "color": style.colour(i),
                "alpha": max(0.1, n**-0.4),
                "lw": 1.8 if n < 5 else 0.9,
            }
            dashes = ("-", "--", "-.")[i // len(style.PALETTE) % 3]
            line = canvas.lines(curve.x, [c.y for c in curves], ls=dashes, **look)
            if curve.series and (curve.series not in entries or not canvas.sideways):
                entries[curve.series] = line
            if dots := [c.at for c in curves if c.at is not None]:
                x, y = zip(*dots, strict=True)
                marked = canvas.points(
                    x, y, ms=7.5 if n < 5 else 4, mec=style.INK, zorder=3, **look
                )
    if marked is not None:
        (entries["the row's own value"],) = axes[0].plot(
            [], [], "o", mfc="white", mec=style.INK, ms=7.5
        )
    share_scale(canvases)
    return finish_panels(axes, entries, title, own_figure=ax is None)


def share_scale(canvases: Sequence[Canvas]) -> None:
    """Give all panels one range of predictions, so that a flat profile looks flat."""
    limits = [c.ax.get_xlim() if c.sideways else c.ax.get_ylim() for c in canvases]
    flat = [
        np.ptp(c.ax.dataLim.intervalx if c.sideways else c.ax.dataLim.intervaly) == 0
        for c in canvases
    ]
    limits = [limit for limit, is_flat in zip(limits, flat, strict=True) if not is_flat] or limits
    for canvas in canvases:
        (canvas.ax.set_xlim if canvas.sideways else canvas.ax.set_ylim)(
            np.min(limits), np.max(limits)
        )


def finish_panels(
    axes: Sequence[Any], entries: dict[str, Any], title: str, own_figure: bool
) -> Any:
    """Add the title and legend; on the caller's figure, only a legend inside the first panel."""
    figure = axes[0].figure
    if own_figure:
        figure.suptitle(style.text(title, int(10 * figure.get_figwidth())), fontsize=12)
    if entries and own_figure:
        columns = min(len(entries), int(figure.get_figwidth() / 2.4))
        style.legend(figure, entries, loc="outside lower center", ncols=columns)
    elif entries:
        style.legend(axes[0], entries)
    return figure


def _grouped(panel: Panel, key: Callable[[Curve], Any]) -> list[list[Curve]]:
    groups = defaultdict(list)
    for curve in panel.curves:
        groups[key(curve)].append(curve)
    return list(groups.values())


def _levels(panel: Panel) -> dict[str, int]:
    """Each level's row. Of too many, the marked ones and those with the most extreme curves."""
    heights: dict[str, list[float]] = {}
    for curves in _grouped(panel, lambda curve: id(curve.x)):
        for x, y in zip(curves[0].x, np.mean([curve.y for curve in curves], axis=0), strict=True):
            heights.setdefault(style.value_text(x), []).append(y)
    marked = [style.value_text(curve.at[0]) for curve in reversed(panel.curves) if curve.at]
    names = list(dict.fromkeys([*heights, *marked]))
    if len(names) > MAX_LEVELS:
        means = pd.Series({name: sum(ys) / len(ys) for name, ys in heights.items()})
        extreme = (means - means.median()).abs().sort_values(ascending=False, kind="stable").index
        kept = list(dict.fromkeys([*marked[:5], *extreme]))[:MAX_LEVELS]
        names = [name for name in names if name in kept]
    return {name: i for i, name in enumerate(names)}


def _is_time(panel: Panel) -> bool:
    return isinstance(panel.curves[0].x[0], dt.date)


def _plottable(value: Any) -> Any:
    """Durations go on the axis in days."""
    return value / dt.timedelta(days=1) if isinstance(value, dt.timedelta) else value
