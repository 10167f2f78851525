"""A square table of contributions, as a heat map."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style
from xaikit.plots.matrix import draw_matrix


def plot_cells(cells: pd.DataFrame, *, signed: bool, title: str, axis: str, ax: Any = None) -> Any:
    """Main effects would take all the colour, so the scale is that of the pairs."""
    values, side = cells.to_numpy(), 3.2 + 0.42 * len(cells)
    ax = style.new_axes(ax, side + 1.6, side)
    size = np.abs(values).max() or 1.0
    values = np.where(np.abs(values) < 1e-12 * size, 0.0, values)
    top = np.abs(values - np.diag(np.diag(values))).max() or size
    written = [[style.number(value, digits=2) for value in line] for line in values]
    image = draw_matrix(ax, np.abs(values) / top, list(cells.index), written)
    image.set_data(values)
    image.set_clim(-top * signed, top)
    if signed:
        image.set_cmap(style.gradient(style.DOWN, "white", style.UP))
    extend = "neither" if top == size else "both" if signed else "max"
    ax.figure.colorbar(image, ax=ax, shrink=0.8, extend=extend).set_label(style.text(axis, 50))
    return style.finish(ax, title)
