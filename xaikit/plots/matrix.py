"""A square table of shares between 0 and 1, as a heat map."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xaikit.plots import style

#: Larger tables have no room for numbers in their cells.
MAX_WRITTEN = 16


def plot_matrix(
    shares: Any,
    names: Sequence[Any],
    *,
    title: str,
    scale: str,
    boxes: Sequence[tuple[int, int]] = (),
    ax: Any = None,
) -> Any:
    """``boxes`` outline the blocks between these first and last positions; returns the axes."""
    side = 3.2 + 0.3 * len(names)
    ax = style.new_axes(ax, side + 1.2, side)
    image = draw_matrix(
        ax, shares, names, [[f"{s:.2f}".lstrip("0") for s in row] for row in shares]
    )
    for first, last in boxes:
        low, high = first - 0.5, last + 0.5
        corners = [low, high, high, low, low], [low, low, high, high, low]
        ax.plot(*corners, color=style.UP, lw=2.2, clip_on=False)
    ax.figure.colorbar(image, ax=ax, shrink=0.8).set_label(scale, fontsize=9)
    return style.finish(ax, title)


def draw_matrix(ax: Any, shares: Any, names: Sequence[Any], cells: Any) -> Any:
    """Colour by ``shares``, and write the text of ``cells``."""
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    labels = [style.text(name, 24, 1) for name in names]
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    crowded = sum(map(len, labels)) > 30
    ax.set_xticks(range(len(names)), labels, **(slanted if crowded else {}))
    ax.set_yticks(range(len(names)), labels)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for i, j in np.ndindex(shares.shape) if len(names) <= MAX_WRITTEN else ():
        colour = "white" if shares[i, j] > 0.55 else style.INK
        size = 10 if len(names) < 6 else 7
        ax.text(j, i, cells[i][j], ha="center", va="center", fontsize=size, color=colour)
    return image
