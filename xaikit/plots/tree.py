"""Small decision trees, drawn from left to right so that long rules stay readable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xaikit.plots import style

MAX_LEAVES = 64


@dataclass(frozen=True)
class Box:
    #: What leads here from the parent, and the text in the box.
    condition: str
    text: str
    value: float
    children: Sequence[Box] = ()

    @property
    def leaves(self) -> list[Box]:
        return [leaf for child in self.children for leaf in child.leaves] or [self]

    @property
    def label(self) -> str:
        return style.text(self.condition, 38, 4)

    @property
    def n_lines(self) -> int:
        """The lines of the longest label in this subtree."""
        return max([self.label.count("\n") + 1, *(child.n_lines for child in self.children)])

    @property
    def depth(self) -> int:
        return max((child.depth + 1 for child in self.children), default=0)


def plot_tree(trees: Sequence[Box], titles: Sequence[str], *, ax: Any = None) -> Any:
    """One panel per tree, with leaves coloured by value; returns the figure."""
    n_leaves, depth = max(len(t.leaves) for t in trees), max(t.depth for t in trees)
    if n_leaves > MAX_LEAVES:
        raise ValueError(
            f"This tree has {n_leaves} leaves, and a plot has room for {MAX_LEAVES}. "
            "Lower max_depth, or read the rules in to_frame()."
        )
    pitch = max(0.62, 0.1 + 0.27 * max(t.n_lines for t in trees))
    axes = style.new_panels(ax, len(trees), 2 + 3.3 * depth, 1.2 + pitch * n_leaves, columns=1)
    for own, tree, title in zip(axes, trees, titles, strict=True):
        values = [leaf.value for leaf in tree.leaves]
        _draw(own, tree, 0, 0, (min(values), max(values)))
        own.set(xlim=(-0.25, tree.depth + 0.25), ylim=(len(values) - 0.5, -0.7))
        own.set_axis_off()
        style.finish(own, title)
    return axes[0].figure


def _draw(ax: Any, box: Box, x: int, top: int, limits: tuple[float, float]) -> float:
    """Draw a subtree whose first leaf is on line ``top``; returns the line of its root."""
    from matplotlib import colormaps

    lines = []
    for child in box.children:
        lines.append(_draw(ax, child, x + 1, top, limits))
        top += len(child.leaves)
    y = sum(lines) / len(lines) if lines else top
    for child, line in zip(box.children, lines, strict=True):
        ax.plot([x, x, x + 1], [y, line, line], color=style.GREY, lw=1, zorder=1)
        shift, side = (-0.04, "bottom") if line < y else (0.06, "top")  # away from the parent
        ax.text(x + 0.02, line + shift, child.label, fontsize=8, va=side)
    share = (box.value - limits[0]) / ((limits[1] - limits[0]) or 1)
    fill = "white" if box.children else colormaps["Blues"](0.08 + 0.47 * share)
    frame = {"boxstyle": "round,pad=0.35", "fc": fill, "ec": style.GREY}
    ax.text(x, y, style.text(box.text, 18), ha="center", va="center", fontsize=9, bbox=frame)
    return y
