"""The neighbours' profiles with their residuals, and the residuals' histogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.plots import style
from xaikit.plots.curves import Canvas, Curve, Panel, finish_panels, share_scale


@dataclass(frozen=True)
class Histogram:
    edges: Any
    near: Any
    rest: Any
    note: str


def plot_fidelity(
    panels: Sequence[Panel],
    residuals: Any,
    histogram: Histogram | None,
    *,
    title: str,
    axis: str,
    ax: Any = None,
) -> Any:
    """In each panel the last curve is the row's, and the others are its neighbours'."""
    axes = style.new_panels(ax, len(panels) + (histogram is not None), 4.3, 3.4)
    canvases = [Canvas(a, panel, axis) for a, panel in zip(axes, panels, strict=False)]
    entries: dict[str, Any] = {}
    for canvas, panel in zip(canvases, panels, strict=True):
        *others, own = panel.curves
        canvas.lines(
            own.x, [curve.y for curve in others], color=style.GREY, alpha=0.45, lw=0.7, ms=2
        )
        if residuals is not None:
            _draw_residuals(canvas, others, residuals)
        canvas.line(own.x, own.y, color=style.INK, lw=2.2, zorder=3)
        if own.at:
            canvas.points([own.at[0]], [own.at[1]], color=style.INK, mec="white", ms=9, zorder=4)
    if panels:
        share_scale(canvases)
        keys = {"the row": style.INK, "its neighbours": style.GREY}
        if residuals is not None:
            keys["residual: y above the prediction"] = style.UP
            keys["residual: y below the prediction"] = style.DOWN
        entries = {
            name: axes[0].plot([], [], color=colour, lw=2)[0] for name, colour in keys.items()
        }
    if histogram is not None:
        _draw_histogram(axes[-1], histogram)
    return finish_panels(axes, entries, title, own_figure=ax is None)


def _draw_residuals(canvas: Canvas, curves: Sequence[Curve], residuals: Any) -> None:
    """A stem from each neighbour's prediction to its observed value."""
    x, predicted = zip(*(curve.at for curve in curves if curve.at), strict=True)
    spread = np.linspace(-0.35, 0.35, len(curves))
    for colour, chosen in ((style.UP, residuals > 0), (style.DOWN, residuals <= 0)):
        at = np.flatnonzero(chosen)
        start, look = np.take(predicted, at), {"color": colour, "lw": 0.8, "alpha": 0.7}
        canvas.stems([x[i] for i in at], start, start + residuals[at], spread[at], **look)


def _draw_histogram(ax: Any, histogram: Histogram) -> None:
    near, rest = histogram.near, histogram.rest
    entries = {
        f"{near.sum():,} neighbours": ax.stairs(
            near / near.sum(), histogram.edges, color=style.INK, lw=1.8, zorder=3
        ),
        f"{rest.sum():,} other rows": ax.stairs(
            rest / rest.sum(), histogram.edges, color="#CCCCCC", fill=True
        ),
    }
    ax.set_ylim(top=1.35 * max(near.max() / near.sum(), rest.max() / rest.sum()))
    style.legend(ax, entries, loc="upper right")
    ax.set_title(f"residuals\n{histogram.note}", fontsize=10)
    ax.set_xlabel("y − prediction", fontsize=9)
    ax.set_ylabel("share of rows", fontsize=9)
