"""Mean effects: curves with intervals over the data's distribution, and surfaces for pairs."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.plots import style
from xaikit.plots.curves import MAX_LEVELS, Canvas, Curve, Panel, finish_panels, share_scale

#: The part of a panel that the data's distribution takes.
RUG = 0.12
#: Lines and dots for each time through the colours.
_LAPS = (("-", "o"), ("--", "s"), (":", "^"))


@dataclass(frozen=True)
class Trace:
    x: Sequence[Any]
    y: Any
    stderr: Any
    series: str = ""
    #: Curves × points, drawn faintly behind the mean.
    individual: Any = ()
    #: Whether these are the observations that the series predicts.
    observed: bool = False
    #: The ends of the 95% intervals, where they do not follow from ``stderr``.
    interval: tuple[Any, Any] | None = None


@dataclass(frozen=True)
class EffectPanel:
    name: str
    categorical: bool
    traces: Sequence[Trace]
    #: How many rows lie at each of these values.
    x: Sequence[Any]
    counts: Any
    note: str = ""


@dataclass(frozen=True)
class Surface:
    """Heights over two features; the first three fields have an entry for each."""

    names: Sequence[str]
    values: Sequence[Sequence[Any]]
    categorical: Sequence[Any]
    heights: Any
    counts: Any
    series: str
    axis: str
    #: Whether zero is the middle of the colours.
    signed: bool


def plot_effects(
    panels: Sequence[EffectPanel | Surface],
    *,
    title: str,
    axis: str,
    contour: bool,
    data: bool,
    ax: Any = None,
) -> Any:
    """All curves on one scale and all surfaces on another; returns the figure."""
    surfaces = [panel for panel in panels if isinstance(panel, Surface)]
    axes = style.new_panels(ax, len(panels), *((5.2, 4.0) if surfaces else (4.2, 2.9)))
    entries: dict[str, Any] = {}
    series: list[str] = []
    drawn = []
    for own, panel in zip(axes, panels, strict=True):
        if isinstance(panel, Surface):
            _draw_surface(own, panel, _limits(surfaces), contour, data)
            continue
        curves = [Curve(trace.x, np.nan_to_num(trace.y)) for trace in panel.traces]
        # Of too many levels, a canvas keeps the marked ones: here the commonest.
        curves += [Curve([], [], at=(panel.x[k], 0)) for k in np.argsort(panel.counts)[-5:]]
        canvas = Canvas(own, Panel(panel.name, panel.categorical, curves, panel.note), axis)
        traces, shared = _observed_once(panel.traces)
        for i, trace in enumerate(traces):
            series += [trace.series] * (trace.series not in series)
            name, colour = trace.series, style.colour(series.index(trace.series))
            if trace.observed:
                name, colour = ("observed", style.INK) if shared else (f"{name}, observed", colour)
            offset = (i - (len(traces) - 1) / 2) * min(0.18, 0.6 / len(traces))
            lap = series.index(trace.series) // len(style.PALETTE) % len(_LAPS)
            line = _draw_trace(canvas, trace, colour, offset, *_LAPS[lap])
            if len(trace.individual):
                name, faint = name or "mean", style.GREY if name else colour
                entries.setdefault(
                    "one row (ICE)", own.plot([], [], color=faint, lw=0.7, alpha=0.5)[0]
                )
            if name and (name not in entries or not canvas.sideways):
                entries[name] = line
        drawn.append((canvas, panel))
    if drawn:
        share_scale([canvas for canvas, _ in drawn])
    for canvas, panel in drawn:
        if data and panel.counts.any():
            entries["rows of the data"] = _draw_rug(canvas, panel)
    if data and any(surface.counts.any() for surface in surfaces):
        entries.setdefault("rows of the data", axes[0].plot([], [], **_DOTS)[0])
    return finish_panels(axes, entries, title, own_figure=ax is None)


def _observed_once(traces: Sequence[Trace]) -> tuple[Sequence[Trace], bool]:
    """Models on the same rows share one trace of observations. Also says whether they do."""
    observed = [trace for trace in traces if trace.observed]
    if all(np.array_equal(trace.y, observed[0].y, equal_nan=True) for trace in observed):
        return [trace for trace in traces if not trace.observed] + observed[:1], True
    return traces, False


def _draw_trace(
    canvas: Canvas, trace: Trace, colour: str, offset: float, ls: str, marker: str
) -> Any:
    if len(trace.individual):
        canvas.lines(trace.x, trace.individual, color=colour, alpha=0.16, lw=0.7, ms=2)
    reach = style.Z95 * np.nan_to_num(trace.stderr)
    low, high = trace.interval or (trace.y - reach, trace.y + reach)
    if canvas.sideways or trace.observed:
        canvas.stems(trace.x, low, high, np.full(len(low), offset), color=colour, lw=1.2)
        fill = "white" if trace.observed else colour
        dots = canvas.points(
            trace.x, trace.y, color=colour, mfc=fill, marker=marker, ms=4.5, zorder=4
        )
        if canvas.sideways:
            dots.set_ydata(dots.get_ydata() + offset)
        return dots
    if (high > low).any():
        below, above = (canvas.line(trace.x, y, visible=False) for y in (low, high))
        canvas.ax.fill_between(*below.get_data(), above.get_ydata(), color=colour, alpha=0.2, lw=0)
    return canvas.line(trace.x, trace.y, color=colour, ls=ls, lw=2, zorder=3)


def _draw_rug(canvas: Canvas, panel: EffectPanel) -> Any:
    """Bars along the feature's axis, in room made for them beside the curves."""
    ax, sideways = canvas.ax, canvas.sideways
    low, high = ax.get_xlim() if sideways else ax.get_ylim()
    heights = np.where(panel.counts > 0, np.maximum(panel.counts / panel.counts.max(), 0.06), 0)
    zeros = np.zeros(len(heights))
    bars = canvas.stems(
        panel.x,
        zeros,
        RUG * 0.9 * heights,
        zeros,
        color="#BBBBBB",
        lw=6 if sideways else 2,
        transform=ax.get_yaxis_transform() if sideways else ax.get_xaxis_transform(),
    )
    (ax.set_xlim if sideways else ax.set_ylim)(low - (high - low) * RUG / (1 - RUG), high)
    return bars


_DOTS: dict[str, Any] = {"marker": "o", "ls": "none", "mfc": "white", "mec": style.INK, "mew": 0.5}


def _limits(surfaces: Sequence[Surface]) -> tuple[float, float]:
    heights = np.concatenate([surface.heights.ravel() for surface in surfaces])
    heights = heights[np.isfinite(heights)]
    low, high = (heights.min(), heights.max()) if len(heights) else (0.0, 0.0)
    if surfaces[0].signed:
        low, high = -max(-low, high), max(-low, high)
    return (low, high) if high - low > 1e-12 * max(abs(low), 1e-290) else (low - 1, high + 1)


def _draw_surface(
    ax: Any, surface: Surface, limits: tuple[float, float], contour: bool, data: bool
) -> None:
    # Levels are easier to read down the side.
    turned = bool(surface.categorical[0] and not surface.categorical[1])
    places, kept = [], []
    for i, axis in zip((int(turned), 1 - turned), (ax.xaxis, ax.yaxis), strict=True):
        at, keep = _lay_out(axis, surface, i)
        places.append(at)
        kept.append(keep)
    heights, counts = (
        (grid if turned else grid.T)[np.ix_(kept[1], kept[0])]
        for grid in (surface.heights, surface.counts)
    )
    look = {"cmap": "RdBu_r" if surface.signed else "viridis", "vmin": limits[0], "vmax": limits[1]}
    smooth = contour and not any(surface.categorical) and min(heights.shape) > 1
    if smooth and np.isfinite(heights).all():
        from matplotlib.ticker import MaxNLocator

        levels = MaxNLocator(14).tick_values(*limits)
        if surface.signed:  # no effect lies within a band, and not between two colours
            levels = _cell_edges(levels)
        colours = ax.contourf(*places, heights, levels, **look)
    else:
        colours = ax.pcolormesh(*map(_cell_edges, places), heights, **look)
    if surface.categorical[1 - turned]:
        ax.invert_yaxis()
    bar = ax.figure.colorbar(colours, ax=ax)
    bar.set_label(style.text(surface.axis, 40), fontsize=9)
    bar.ax.tick_params(labelsize=9)
    if data and counts.any():
        row, column = np.nonzero(counts)
        sizes = 2 + 34 * counts[row, column] / counts.max()
        ax.scatter(places[0][column], places[1][row], sizes, "white", edgecolors=style.INK, lw=0.5)
    ax.set_title(style.text(surface.series, 40), fontsize=10)


def _lay_out(axis: Any, surface: Surface, i: int) -> tuple[Any, Any]:
    """Label one axis. Returns the places along it, and which of the feature's values they show."""
    values, name = surface.values[i], surface.names[i]
    if not surface.categorical[i]:
        keep = np.unique(np.array(values), return_index=True)[1]
        at = [v / dt.timedelta(days=1) if isinstance(v, dt.timedelta) else v for v in values]
        axis.update_units(at)
        axis.set_label_text(style.text(name, 40), fontsize=9)
        if axis.axis_name == "x" and isinstance(values[0], dt.date):
            axis.set_tick_params(labelrotation=30)
        return np.asarray(axis.convert_units(at), float)[keep], keep
    keep = np.sort(np.argsort(-surface.counts.sum(axis=1 - i), kind="stable")[:MAX_LEVELS])
    labels = [style.text(style.value_text(values[k]), 22, 1) for k in keep]
    slanted = {"rotation": 35, "ha": "right"} if axis.axis_name == "x" else {}
    axis.set_ticks(range(len(keep)), labels, fontsize=8, **slanted)
    note = f" (the {len(keep)} commonest of {len(values)})" * (len(keep) < len(values))
    axis.set_label_text(style.text(name + note, 40), fontsize=9)
    return np.arange(len(keep), dtype=float), keep


def _cell_edges(at: Any) -> Any:
    if len(at) == 1:
        return at[0] + np.array([-0.5, 0.5])
    middles = (at[:-1] + at[1:]) / 2
    return np.concatenate([[2 * at[0] - middles[0]], middles, [2 * at[-1] - middles[-1]]])
