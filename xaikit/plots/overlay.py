"""Numbers laid over an image, by segment or by pixel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xaikit.plots import style

#: How many of the largest segments carry their number.
NUMBERED = 5
#: The opacity of the strongest tint.
STRONGEST = 0.85


def displayable(image: Any) -> NDArray[np.float64]:
    """Height × width × 3 between 0 and 1. Any range but 8 bits or 0 to 1 is stretched to fit."""
    pixels = np.atleast_3d(image).astype(float)
    if pixels.shape[2] not in (3, 4):
        pixels = pixels[..., :1] if pixels.shape[2] == 2 else pixels.mean(axis=2, keepdims=True)
    pixels = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    low, high = pixels.min(), pixels.max()
    if low >= 0 and high <= 1:
        return pixels.copy()
    if low >= 0 and 64 < high <= 255:
        return pixels / 255
    return np.asarray((pixels - low) / (high - low or 1))


def plot_segments(
    image: Any, owners: Any, panels: Mapping[str, Any], axis: str, limit: int | None, ax: Any
) -> Any:
    """A panel for each title, with a value for each segment. The ``limit`` largest are tinted."""
    from matplotlib.collections import LineCollection
    from matplotlib.patheffects import withStroke

    if limit is not None:
        style.check_limit(limit)
    ranks = [np.argsort(-np.abs(values), kind="stable")[:limit] for values in panels.values()]
    maps = [
        (values * np.isin(np.arange(len(values)), kept))[owners]
        for values, kept in zip(panels.values(), ranks, strict=True)
    ]
    axes = _draw([image] * len(maps), maps, list(panels), axis, 100, ax)
    borders, halo = _borders(owners), [withStroke(linewidth=2, foreground="white")]
    for panel, values, kept in zip(axes, panels.values(), ranks, strict=True):
        panel.add_collection(LineCollection(borders, colors="white", lw=0.5, alpha=0.7))
        for j in kept[:NUMBERED][values[kept[:NUMBERED]] != 0]:
            y, x = _middle(owners == j)
            label = style.number(values[j], signed=True, digits=2)
            panel.text(x, y, label, ha="center", va="center", size=8, path_effects=halo)
    return axes[0] if len(axes) == 1 else axes[0].figure


def plot_pixels(
    images: Sequence[Any], maps: Sequence[Any], titles: Sequence[str], axis: str, ax: Any
) -> Any:
    """Each map stretched over its image, or by itself where the image is None."""
    # In a large image, a few extreme pixels would leave all others blank.
    axes = _draw(images, maps, titles, axis, 100 if maps[0].size < 1000 else 99.7, ax)
    return axes[0] if len(axes) == 1 else axes[0].figure


def _draw(
    images: Sequence[Any],
    maps: Sequence[Any],
    titles: Sequence[str],
    axis: str,
    percentile: float,
    ax: Any,
) -> list[Any]:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize, to_rgba

    sizes = np.abs(maps)
    largest = float(np.percentile(sizes, percentile) or sizes.max() or 1)
    height, width = (maps[0] if images[0] is None else images[0]).shape[:2]
    side = 4.6 if len(maps) == 1 else 3.7 if len(maps) <= 6 else 2.2
    shape = side, side * np.clip(height / width, 0.4, 1.4) + 0.6
    axes = style.new_panels(ax, len(maps), *shape, columns=3 if len(maps) <= 6 else 5)
    ends = [(style.DOWN, STRONGEST), (style.DOWN, 0), (style.UP, 0), (style.UP, STRONGEST)]
    stops: Any = list(zip((0, 0.5, 0.5, 1), (to_rgba(*end) for end in ends), strict=True))
    scale = ScalarMappable(Normalize(-largest, largest), style.gradient(*stops))
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    for panel, image, values, title in zip(axes, images, maps, titles, strict=True):
        if image is not None:  # pale grey, so that all colour is the explanation's
            grey = displayable(image).mean(axis=2)
            panel.imshow(0.3 + 0.7 * grey, cmap="gray", vmin=0, vmax=1, extent=extent)
        aspect = "auto" if image is None else "equal"
        panel.imshow(scale.to_rgba(values), extent=extent, interpolation="nearest", aspect=aspect)
        panel.set_title(style.text(title, int(12 * side), 5), fontsize=9)
        if image is not None:
            panel.set_axis_off()
    extend = "both" if sizes.max() > largest else "neither"
    bar = axes[0].figure.colorbar(scale, ax=axes, shrink=0.8, extend=extend)
    bar.set_label(style.text(axis, 40))
    bar.ax.tick_params(labelsize=9)
    return axes


def _borders(owners: Any) -> Any:
    """A line along each side that two pixels of different segments share."""
    right = np.argwhere(owners[:, 1:] != owners[:, :-1])[:, None, ::-1]
    below = np.argwhere(owners[1:] != owners[:-1])[:, None, ::-1]
    corner = np.array([[0.5, -0.5], [0.5, 0.5]])
    return np.concatenate([right + corner, below + corner[:, ::-1]])


def _middle(inside: Any) -> Any:
    """The segment's pixel nearest to its centre, which may itself lie outside."""
    pixels = np.argwhere(inside)
    return pixels[np.argmin(((pixels - pixels.mean(axis=0)) ** 2).sum(axis=1))]
