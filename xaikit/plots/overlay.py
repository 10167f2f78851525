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
        return np.asarray(pixels / 255)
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
    axes = _panels(ax, len(maps), owners.shape)
    _draw(axes, image, dict(zip(panels, maps, strict=True)), axis, percentile=100, darkest=0.3)
    borders, halo = _borders(owners), [withStroke(linewidth=2, foreground="white")]
    for panel, values, kept in zip(axes, panels.values(), ranks, strict=True):
        panel.add_collection(LineCollection(borders, colors="white", lw=0.5, alpha=0.7))
        for j in kept[:NUMBERED][values[kept[:NUMBERED]] != 0]:
            y, x = _middle(owners == j)
            label = style.number(values[j], signed=True, digits=2)
            panel.text(x, y, label, ha="center", va="center", size=8, path_effects=halo)
    return axes[0] if len(axes) == 1 else axes[0].figure


def plot_pixels(image: Any, maps: Mapping[str, Any], axis: str, ax: Any) -> Any:
    """Each titled map, stretched over the image if there is one. A new figure also shows that."""
    first = next(iter(maps.values()))
    beside = image is not None and ax is None
    axes = _panels(ax, len(maps) + beside, (first if image is None else image).shape)
    if beside:
        axes[0].imshow(displayable(image))
        axes[0].set_title("input", fontsize=9)
        axes[0].set_axis_off()
    # In a large image, a few extreme pixels would leave all others blank.
    _draw(axes, image, maps, axis, percentile=100 if first.size < 1000 else 99.7, darkest=0.65)
    return axes[0] if len(axes) == 1 else axes[0].figure


def _panels(ax: Any, n: int, shape: Sequence[int]) -> list[Any]:
    side = 4.6 if n == 1 else 3.9 if n <= 6 else 2.0
    height = side * float(np.clip(shape[0] / shape[1], 0.4, 1.4)) + 0.3
    return style.new_panels(ax, n, side, height, columns=3 if n <= 6 else (n + 1) // 2)


def _draw(
    axes: list[Any],
    image: Any,
    maps: Mapping[str, Any],
    axis: str,
    *,
    percentile: float,
    darkest: float,
) -> None:
    """Draw in the last of the axes. The image is pale grey, so that all colour is the maps'."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize, to_rgba

    sizes = np.abs(list(maps.values()))
    largest = float(np.percentile(sizes, percentile) or sizes.max() or 1)
    height, width = (sizes[0] if image is None else image).shape[:2]
    ends = [(style.DOWN, STRONGEST), (style.DOWN, 0), (style.UP, 0), (style.UP, STRONGEST)]
    stops: Any = list(zip((0, 0.5, 0.5, 1), (to_rgba(*end) for end in ends), strict=True))
    scale = ScalarMappable(Normalize(-largest, largest), style.gradient(*stops))
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    for panel, (title, values) in zip(axes[-len(maps) :], maps.items(), strict=True):
        if image is not None:
            grey = darkest + (1 - darkest) * displayable(image).mean(axis=2)
            panel.imshow(grey, cmap="gray", vmin=0, vmax=1, extent=extent)
        aspect = "auto" if image is None else "equal"
        panel.imshow(scale.to_rgba(values), extent=extent, interpolation="nearest", aspect=aspect)
        panel.set_title(style.text(title, 44 if len(axes) <= 6 else 22, 5), fontsize=9)
        if image is not None:
            panel.set_axis_off()
    extend = "both" if sizes.max() > largest else "neither"
    bar = axes[0].figure.colorbar(scale, ax=axes, shrink=0.8, extend=extend)
    bar.set_label(style.text(axis, 40))
    bar.ax.tick_params(labelsize=9)


def _borders(owners: Any) -> Any:
    """A line along each side that two pixels of different segments share."""
    right = np.argwhere(owners[:, 1:] != owners[:, :-1])[:, None, ::-1]
    below = np.argwhere(owners[1:] != owners[:-1])[:, None, ::-1]
    corner = np.array([[0.5, -0.5], [0.5, 0.5]])
    return np.concatenate([right + corner, below + corner[:, ::-1]])


def _middle(inside: Any) -> Any:
    """The pixel deepest inside a segment, whose centre may lie outside it."""
    from scipy.ndimage import distance_transform_edt

    depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    offsets = deepest - deepest.mean(axis=0)
    return deepest.mean(axis=0) if np.abs(offsets).max() < 1 else deepest[len(deepest) // 2]
