"""What a page is made of. Blocks hold plain text and numbers; the template escapes them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.plots.style import Z95
from xaikit.reporting.digits import decimals_for, fixed


@dataclass(frozen=True)
class Text:
    text: str
    #: "plain", "caution", "skipped", "pass" or "fail".
    tone: str = "plain"


@dataclass(frozen=True)
class Facts:
    items: Sequence[tuple[str, str]]
    #: Whether these are a few headline figures, and not a list.
    large: bool = False


@dataclass(frozen=True)
class Grid:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    #: The columns that hold numbers.
    numeric: Sequence[int] = ()


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    stderr: float = 0.0
    #: Where the bar begins, for a waterfall.
    start: float = 0.0
    #: The position among the page's features of the one that a click selects.
    feature: int | None = None
    #: Half the 95% interval, where that is not the normal one.
    reach: float | None = None

    @property
    def margin(self) -> float:
        margin = Z95 * self.stderr if self.reach is None else self.reach
        return margin if math.isfinite(margin) else 0.0


@dataclass(frozen=True)
class Bars:
    caption: str
    bars: Sequence[Bar]
    #: Whether the direction matters, and so has a colour and a sign.
    signed: bool = False

    def drawn(self) -> list[dict[str, Any]]:
        """Each bar's texts, and its places as percentages of the track."""
        ends = [b.start + b.value + side * b.margin for b in self.bars for side in (-1, 1)]
        ends += [bar.start for bar in self.bars]
        low, span = min(ends, default=0), float(np.ptp(ends or [0])) or 1.0

        decimals = decimals_for(np.array([0, *(abs(bar.value) for bar in self.bars)]))

        def extent(a: float, b: float) -> str:
            return (
                f"left:{100 * (min(a, b) - low) / span:.2f}%;width:{100 * abs(b - a) / span:.2f}%"
            )

        return [
            {
                "bar": bar,
                "extent": extent(bar.start, end := bar.start + bar.value),
                "interval": bar.margin and extent(end - bar.margin, end + bar.margin),
                "origin": extent(self.bars[0].start, self.bars[0].start),
                "tone": ("up" if bar.value > 0 else "down") if self.signed else "even",
                "value": fixed(bar.value, decimals, signed=self.signed),
                "margin": bar.margin and f"± {fixed(bar.margin, decimals)}",
            }
            for bar in self.bars
        ]


@dataclass(frozen=True)
class Line:
    name: str
    y: Array
    #: "main", "second", "faint" (one of many) or "chance" (a dashed yardstick).
    style: str = "main"
    #: Half the 95% interval.
    reach: Array | None = None


@dataclass(frozen=True)
class Chart:
    """Lines over shared points, which the page's script draws at the reader's width."""

    caption: str
    x_name: str
    y_name: str
    #: Each point in words, and its place on the axis; None for categories.
    labels: Sequence[str]
    x: Array | None
    lines: Sequence[Line]
    #: The decimals that a reader needs of the heights.
    decimals: int = 3
    limits: tuple[float, float] | None = None
    #: The point where the explained row stands, and its prediction.
    own: int | None = None
    reference: float | None = None
    #: Rows of the data at each point.
    counts: Array | None = None
    #: Whether the axis takes its ticks from ``labels``, as for dates.
    worded: bool = False

    def data(self) -> dict[str, Any]:
        def listed(values: Array | None) -> list[float | None] | None:
            if values is None:
                return None
            rounded = np.round(np.asarray(values, dtype=float), self.decimals + 1).tolist()
            return [value if math.isfinite(value) else None for value in rounded]

        lines = [
            {
                "name": line.name,
                "style": line.style,
                "y": listed(line.y),
                "reach": listed(line.reach),
            }
            for line in self.lines
        ]
        return {
            "xName": self.x_name,
            "yName": self.y_name,
            "labels": list(self.labels),
            "x": None if self.x is None else np.round(self.x, decimals_for(self.x) + 3).tolist(),
            "lines": lines,
            "decimals": self.decimals,
            "limits": self.limits,
            "own": self.own,
            "reference": self.reference,
            "counts": None if self.counts is None else self.counts.tolist(),
            "worded": self.worded,
        }


@dataclass(frozen=True)
class Group:
    """Blocks side by side, shown while the reader has chosen this row, feature or output."""

    blocks: Sequence[Block]
    row: int | None = None
    feature: int | None = None
    output: int | None = None


Block = Text | Facts | Grid | Bars | Chart | Group


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    #: How to read it.
    guide: str
    blocks: Sequence[Block] = field(default_factory=tuple)
