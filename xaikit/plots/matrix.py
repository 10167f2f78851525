"""A symmetric matrix of features as a heat map, with its diagonal set apart."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style


def plot_matrix(cells: pd.DataFrame, *, signed: bool, title: str, axis: str, ax: Any = None) -> Any:
    """Only the pairs are coloured, since the main effects would drown them."""
    n, values = len(cells), cells.to_numpy()
    ax = style.new_axes(ax, 4.2 + 0.62 * n, 2.8 + 0.42 * n)
    pairs = np.ma.masked_array(values, np.eye(n, dtype=bool))
    top = max(np.abs(pairs.filled(0)).max(), 1e-9 * np.abs(values).max()) or 1.0
    colours = style.gradient(*[style.DOWN] * signed, "white", style.UP).with_extremes(bad="#E4E4E4")
    image = ax.imshow(pairs, cmap=colours, vmin=-top * signed, vmax=top, aspect="auto")
    for (i, j), value in np.ndenumerate(values):
        if i == j or abs(value) > top / 50:
            ink = "white" if i != j and abs(value) > 0.75 * top else style.INK
            note = style.number(value, digits=2)
            ax.text(j, i, note, ha="center", va="center", fontsize=7.5, color=ink)
    names = [style.text(name, 24) for name in cells.index]
    ax.set_xticks(range(n), names, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(n), names)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.figure.colorbar(image, ax=ax, label=style.text(axis, 45)).outline.set_visible(False)
    return style.finish(
        ax, title, "main effects on the diagonal; half of each pair's on either side"
    )
