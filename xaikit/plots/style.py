"""Colours, labels and axes that all plots share. No global setting is changed."""

import datetime as dt
import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999933")
UP, DOWN, GREY, INK = "#D55E00", "#0072B2", "#9A9A9A", "#222222"
#: Standard errors to either side of a 95% interval.
Z95 = 1.959963984540054


def new_axes(ax: Any, width: float, height: float) -> Any:
    return new_panels(ax, 1, width, height)[0]


def new_panels(ax: Any, n: int, width: float, height: float, columns: int = 3) -> list[Any]:
    """The caller's axes, or a new grid of ``n`` panels of this size in inches."""
    if ax is None:
        import matplotlib.pyplot as plt  # slow to load, and computing does not need it

        columns = 2 if n == 4 else min(n, columns)
        rows = math.ceil(n / columns)
        size = (max(width * columns, 6.4), max(height * rows + 0.5 * (n > 1), 3.6 * (height > 2.5)))
        figure = plt.figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(n)]
    else:
        axes = list(np.ravel(ax))
        if len(axes) < n:
            raise ValueError(
                f"This plot has {n} panels, and ax holds {len(axes)}. "
                "Pass one axes for each, or choose fewer with features=."
            )
    for panel in axes[:n]:
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_axisbelow(True)
        panel.tick_params(labelsize=9)
    return axes[:n]


def finish(ax: Any, title: str, xlabel: str | None = None, ylabel: str | None = None) -> Any:
    ax.set_title(text(title, 70, 4), fontsize=11)
    if xlabel is not None:
        ax.set_xlabel(text(xlabel, 70))
    if ylabel is not None:
        ax.set_ylabel(text(ylabel, 40))
    return ax


def label_rows(ax: Any, labels: Sequence[Any]) -> None:
    """Name positions 0, 1, ... from the top down."""
    ax.set_yticks(range(len(labels)), [text(label, 38) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x", color="#E8E8E8")


def legend(where: Any, entries: dict[Any, Any], **options: Any) -> None:
    """A legend from ``{name: artist}``, which also shows names that start with an underscore."""
    made = where.legend(
        entries.values(), ["x"] * len(entries), frameon=False, fontsize=9, **options
    )
    for entry, name in zip(made.get_texts(), entries, strict=True):
        entry.set_text(text(name, 40))


def colour(i: int) -> str:
    return PALETTE[i % len(PALETTE)]


def gradient(*colours: str) -> Any:
    from matplotlib.colors import LinearSegmentedColormap

    return LinearSegmentedColormap.from_list("xaikit", colours)


def level_text(value: float, probabilities: bool, digits: int = 3) -> str:
    """A level of the prediction; log-odds can be shown as a probability."""
    return number((1 + math.tanh(value / 2)) / 2 if probabilities else value, digits=digits)


def level_axis(ax: Any, axis: str, probabilities: bool) -> str:
    """The x axis's name. With ``probabilities``, its log-odds get ticks at round probabilities."""
    if not probabilities:
        return axis
    low, high = ax.get_xlim()
    tails = np.array([1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4])
    roundest = np.r_[0.5, tails[[7, 4, 9, 6, 8, 10, 5, 3, 2, 1, 0]]]
    ticks: dict[float, str] = {}
    for p in (*np.column_stack([roundest, 1 - roundest]).ravel(), *np.arange(1, 100) / 100):
        x = math.log(p / (1 - p))
        if low <= x <= high and all(abs(x - other) > (high - low) / 12 for other in ticks):
            ticks[x] = f"{p:.6f}".rstrip("0")
    if len(ticks) < 2:
        ticks = {x: level_text(x, True, 6) for x in np.linspace(low, high, 4)}
    ax.set_xticks(list(ticks), list(ticks.values()))
    return f"{axis.replace('margin for', 'probability of', 1)}, in steps of log-odds"


def text(label: Any, width: int = 60, lines: int = 2) -> str:
    """Users' text, wrapped, and with dollar signs kept from starting a formula."""
    parts = [line for part in str(label).split("\n") for line in textwrap.wrap(part, width)]
    if len(parts) > lines:  # long names often differ only at the end, so cut the middle
        rest, kept = " ".join(parts[lines - 1 :]), width // 2 if lines == 1 else 0
        cut = f"{rest[:kept]}…{rest[kept + 1 - width :]}" if len(rest) > width else rest
        parts = [*parts[: lines - 1], cut]
    return "\n".join(parts).replace("$", r"\$")


def number(value: float, *, signed: bool = False, digits: int = 3) -> str:
    sign = "+" if signed and value else ""
    whole = 10 ** (digits - 1) <= abs(value) < 1e10
    shown = f"{value + 0.0:{sign},.0f}" if whole else f"{value + 0.0:{sign}.{digits}g}"
    return shown.replace("-", "−")


def value_text(value: Any) -> str:
    """A feature's value as a reader would write it."""
    if isinstance(value, tuple):
        return ", ".join(map(value_text, value))
    if pd.isna(value):
        return "missing"
    if isinstance(value, float):
        shown = number(value, digits=4)
        return shown.replace(",", "") if abs(value) < 10_000 else shown  # it may be a year
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        return str(value.date())
    return str(value)


def row_name(label: Any) -> str:
    return f"row {value_text(label) if isinstance(label, dt.date) else label}"


def feature_label(name: Any, value: Any) -> str:
    """ "name = value", or just the name for a group whose values would not fit."""
    shown = value_text(value)
    return str(name) if isinstance(value, tuple) and len(shown) > 30 else f"{name} = {shown}"


def distinct_names(descriptions: Sequence[tuple[str, ...]]) -> list[str]:
    """A name for each result from the parts in which they differ, numbered if none does."""
    telling = [i for i, parts in enumerate(zip(*descriptions, strict=True)) if len(set(parts)) > 1]
    names = [", ".join(parts[i] for i in telling or [-1]) for parts in descriptions]
    counts = Counter(names)
    return [f"{name} ({i + 1})" if counts[name] > 1 else name for i, name in enumerate(names)]


def check_limit(limit: int) -> None:
    if not isinstance(limit, int | np.integer) or limit < 1:
        raise ValueError(f"The number of features to show must be at least 1, not {limit!r}.")
