"""Many rows' contributions as points: the beeswarm, and one feature's dependence scatter."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style

MAX_POINTS = 5000
MAX_LEVELS = 15


@dataclass(frozen=True)
class Variable:
    """One feature's values over the rows."""

    name: str
    #: Numbers in the values' order; NaN where missing, or where values have no order.
    numbers: Any
    #: For categories, each row's position in ``levels``.
    codes: Any = None
    levels: Sequence[str] = ()
    #: For numbers and times, the values themselves.
    shown: Any = None

    def ranks(self) -> Any:
        """From 0 for the lowest to 1 for the highest, so that outliers take no more colour."""
        ranks = pd.Series(self.numbers).rank().to_numpy()
        low, high = np.fmin.reduce(ranks), np.fmax.reduce(ranks)
        return (ranks - low) / (high - low) if high > low else ranks * 0 + 0.5

    def bins(self, n: int) -> Any:
        """The categories, or about ``n`` bins of like size and one for the missing."""
        if self.codes is not None:
            return self.codes
        return np.nan_to_num(np.minimum(self.ranks() * n, n - 1), nan=n).astype(int)

    def common(self, limit: int) -> tuple[Any, list[str]]:
        """Codes and names, with all but the most common levels as "others"."""
        if len(self.levels) <= limit:
            return self.codes, list(self.levels)
        kept = np.sort(np.argsort(-np.bincount(self.codes), kind="stable")[: limit - 1])
        codes = np.full(len(self.levels), limit - 1)
        codes[kept] = range(limit - 1)
        names = [*(self.levels[i] for i in kept), f"{len(self.levels) - len(kept)} others"]
        return codes[self.codes], names


def plot_beeswarm(
    variables: Sequence[Variable], phi: Any, *, title: str, axis: str, ax: Any = None
) -> Any:
    """A line of points for each feature, coloured by value. Categories are named in place."""
    ax = style.new_axes(ax, 9, 1.8 + 0.5 * len(variables))
    at, title = _sample(len(phi), title)
    span, colours = np.ptp(phi) or 1.0, _by_rank()
    for y, (variable, x) in enumerate(zip(variables, phi.T, strict=True)):
        offsets = _swarm((x[at] - phi.min()) / span)
        points = ax.scatter(
            x[at], y + 0.3 * offsets, c=variable.ranks()[at], cmap=colours, vmin=0, vmax=1,
            plotnonfinite=True, **_dots(len(at)),
        )  # fmt: skip
        if variable.codes is not None:
            _name_levels(ax, variable, x, y, span)
    ax.axvline(0, color=style.GREY, lw=0.8, zorder=0)
    ax.margins(x=0.12)
    style.label_rows(ax, [variable.name for variable in variables])
    bar = ax.figure.colorbar(points, ax=ax, aspect=45, label="value (grey: unordered or missing)")
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.solids.set_alpha(1)
    bar.outline.set_visible(False)
    return style.finish(ax, title, f"contribution to {axis}")


def plot_dependence(
    x: Variable, y: Any, partner: Variable | None, *, title: str, axis: str, ax: Any = None
) -> Any:
    """Contributions against the feature's values. Categories run down the side."""
    at, title = _sample(len(y), title)
    label, jitter = f"contribution to {axis}", np.random.default_rng(0).uniform(-0.28, 0.28, len(y))
    if x.codes is not None:
        codes, names = x.common(MAX_LEVELS)
        ax = style.new_axes(ax, 9, max(4, 1.8 + 0.42 * len(names)))
        _coloured(ax, y, codes + jitter, partner, at)
        ax.axvline(0, color=style.GREY, lw=0.8, zorder=0)
        style.label_rows(ax, names)
        return style.finish(ax, title, label, x.name)

    ax = style.new_axes(ax, 8.5, 4.8)
    known = np.isfinite(x.numbers)
    values = [
        v / dt.timedelta(days=1) if isinstance(v, dt.timedelta) else v for v in x.shown[known]
    ]
    place = np.zeros(len(y))
    if known.any():
        ax.xaxis.update_units(np.array(values))
        place[known] = ax.convert_xunits(np.array(values))
    low, width = place[known].min(initial=np.inf), np.ptp(place[known]) if known.any() else 0
    low, width = low if known.any() else 0.0, width or 1.0
    place[~known] = low - width * (0.1 + 0.08 * jitter[~known])
    _coloured(ax, place, y, partner, at)
    if not known.all():
        ax.axvspan(low - 0.15 * width, low - 0.05 * width, color="#F2F2F2", zorder=0)
        look = {"transform": ax.get_xaxis_transform(), "ha": "center", "va": "top", "fontsize": 8}
        ax.text(low - 0.1 * width, 1, "missing", **look)
        ax.set_xticks([t for t in ax.get_xticks() if -0.04 <= (t - low) / width <= 1.04])
    ax.axhline(0, color=style.GREY, lw=0.8, zorder=0)
    if values and isinstance(values[0], dt.date):
        ax.tick_params(axis="x", labelrotation=30)
    return style.finish(ax, title, x.name, label)


def _coloured(ax: Any, x: Any, y: Any, by: Variable | None, at: Any) -> None:
    look = _dots(len(at))
    if by is None:
        ax.scatter(x[at], y[at], color=style.DOWN, **look)
    elif by.codes is not None:
        codes, names = by.common(len(style.PALETTE))
        ax.scatter(x[at], y[at], color=np.array(style.PALETTE)[codes[at]], **look)
        entries = {name: ax.plot([], [], "o", c=style.colour(i))[0] for i, name in enumerate(names)}
        title = style.text(by.name, 30)
        style.legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), title=title)
    else:
        ranks = by.ranks()
        look |= {"cmap": _by_rank(), "vmin": 0, "vmax": 1, "plotnonfinite": True}
        points = ax.scatter(x[at], y[at], c=ranks[at], **look)
        bar = ax.figure.colorbar(points, ax=ax, aspect=30, label=style.text(by.name, 40))
        marks = np.unique([np.nan_to_num(abs(ranks - q), nan=9).argmin() for q in np.arange(5) / 4])
        marks = marks[np.isfinite(ranks[marks])]
        bar.set_ticks(ranks[marks], labels=[style.value_text(v) for v in by.shown[marks]])
        bar.solids.set_alpha(1)
        bar.outline.set_visible(False)


def _name_levels(ax: Any, variable: Variable, x: Any, y: int, span: float) -> None:
    """Write the levels that raise and lower the prediction most above their points."""
    counts = np.bincount(variable.codes)
    means = np.bincount(variable.codes, x) / counts
    common = np.flatnonzero(counts >= min(0.03 * len(x), counts.max()))
    low, high = common[means[common].argmin()], common[means[common].argmax()]
    close = means[high] - means[low] < 0.25 * span
    for level, side in {low: "right", high: "left"}.items():
        name = style.text(variable.levels[level], 26, 1)
        look = {"ha": side if close else "center", "va": "bottom", "fontsize": 7.5}
        ax.text(means[level], y - 0.27, f" {name} ", color=style.INK, **look)


def _swarm(x: Any) -> Any:
    """Offsets in [−1, 1] that pile up points of like x, which lies in [0, 1]."""
    place = pd.Series(x).groupby((x * 120).astype(int)).cumcount().to_numpy()
    return (place + 1) // 2 * (-1.0) ** place / max(4, (place.max() + 1) // 2)


def _sample(n: int, title: str) -> tuple[Any, str]:
    """The rows to draw, shuffled so that no colour always lies on top."""
    at = np.random.default_rng(0).permutation(n)[:MAX_POINTS]
    return at, title + f" ({len(at):,} drawn)" * (len(at) < n)


def _dots(n: int) -> dict[str, Any]:
    return {"s": 22 if n < 100 else 10, "alpha": 0.8, "lw": 0, "rasterized": n > 500}


def _by_rank() -> Any:
    return style.gradient(style.DOWN, "#9B6FB0", style.UP).with_extremes(bad=style.GREY)
