"""Several packages' numbers together. Each table has ``package``, ``x`` and ``number``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from xaikit.plots import style
from xaikit.plots.curves import Canvas, Curve, Panel, finish_panels

# Each is drawn thinner than the last, so that all stay visible where they agree.
_LOOKS = (
    {"marker": "o", "ms": 9, "lw": 4, "ls": "-"},
    {"marker": "s", "ms": 5, "lw": 2, "ls": "-"},
    {"marker": "x", "ms": 6, "lw": 1.5, "ls": "--"},
)
_COLOURS = (style.colour(4), style.UP, style.INK)


@dataclass(frozen=True)
class Comparison:
    title: str
    axis: str
    table: pd.DataFrame
    #: Whether ``x`` holds one feature's values, and not the names of features.
    curve: bool = False


def plot_packages(
    panels: Sequence[Comparison], packages: Sequence[str], *, title: str, limit: int, ax: Any = None
) -> Any:
    style.check_limit(limit)
    axes, entries = style.new_panels(ax, len(panels), 4.4, 3.2), {}
    for own, panel in zip(axes, panels, strict=True):
        table = panel.table
        if not panel.curve:
            sizes = table.number.abs().groupby(table.x, sort=False).max()
            largest = sizes.sort_values(ascending=False, kind="stable").index[:limit]
            table = pd.concat([table[table.x == name] for name in largest])
        levels = any(isinstance(x, str | bool) for x in table.x)
        whole = Panel(panel.title, levels, [Curve(table.x.tolist(), table.number.to_numpy())])
        canvas = Canvas(own, whole, panel.axis)
        if not panel.curve:
            own.axvline(0, color=style.GREY, lw=0.8)
        for package, look, colour in zip(packages, _LOOKS, _COLOURS, strict=False):
            lines = table[table.package == package]
            if len(lines):
                plain = {"ls": "none"} if levels else {"marker": ""}
                draw = canvas.points if levels else canvas.line
                draw(lines.x.tolist(), lines.number.to_numpy(), color=colour, **look | plain)
                (entries[package],) = own.plot([], [], color=colour, **look)
    ordered = {package: entries[package] for package in packages if package in entries}
    return finish_panels(axes, ordered, title, own_figure=ax is None)
