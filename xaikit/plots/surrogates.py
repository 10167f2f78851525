"""Local surrogates: weights, rules, and how they move with the kernel and the seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style


def plot_weights(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    cautions: Sequence[str],
    limit: int,
    ax: Any = None,
) -> Any:
    """Bars from a table of ``label``, ``weight``, ``stderr`` and any ``value``, largest first."""
    style.check_limit(limit)
    shown = table[:limit]
    ax = style.new_axes(ax, 9, 2.1 + 0.38 * max(len(shown), 2) + 0.2 * len(cautions))
    y, margins = np.arange(len(shown)), style.Z95 * shown.stderr.fillna(0).to_numpy()
    ax.use_sticky_edges = False
    ax.barh(y, shown.weight, 0.66, color=[style.UP if w > 0 else style.DOWN for w in shown.weight])
    if margins.any():
        ax.errorbar(shown.weight, y, xerr=margins, fmt="none", color=style.INK, lw=1, capsize=2)
    ax.axvline(0, color=style.INK, lw=0.8)
    style.label_rows(ax, list(shown.label) or ["no feature has any weight"])
    if "value" in table:
        _right_column(ax, "row's value", list(shown.value))
    notes = ["95% intervals"] * bool(margins.any()) + _cut(len(shown), len(table), "largest")
    return _finish(ax, title, f"weight on {axis}", notes, cautions)


def plot_rules(
    table: pd.DataFrame,
    *,
    title: str,
    axis: str,
    cautions: Sequence[str],
    limit: int,
    ax: Any = None,
) -> Any:
    """A bar for each rule: its ``parts``, ``prediction``, ``share`` and if it ``applies``."""
    style.check_limit(limit)
    shown = table.iloc[np.sort(np.lexsort([-table.share, ~table.applies])[:limit])]
    rules = ["\nand ".join(style.text(part, 60) for part in parts) for parts in shown.parts]
    depth = max(rule.count("\n") + 1 for rule in rules)
    ax = style.new_axes(ax, 9.5, 2.1 + len(shown) * (0.2 + 0.15 * depth) + 0.2 * len(cautions))
    colours = [style.UP if applies else style.GREY for applies in shown.applies]
    ax.barh(range(len(shown)), shown.prediction, 0.55, color=colours)
    style.label_rows(ax, [""] * len(shown))
    ax.set_yticks(range(len(shown)), rules, fontsize=8)
    _right_column(ax, "share", [f"{share:.0%}" for share in shown.share])
    notes = ["the row's rule in colour", *_cut(len(shown), len(table), "commonest")]
    return _finish(ax, title, axis, notes, cautions)


def plot_sweep(
    lines: pd.DataFrame,
    changes: pd.DataFrame,
    fit: pd.DataFrame,
    *,
    title: str,
    axis: str,
    limit: int,
    ax: Any = None,
) -> Any:
    """Weights by ``width`` above, with the sign ``changes``; R² and effective samples below."""
    style.check_limit(limit)
    top, bottom = style.new_panels(ax, 2, 9.5, 3.1, columns=1)
    if ax is None:
        top.get_gridspec().set_height_ratios([2.4, 1])
        bottom.set_subplotspec(top.get_gridspec()[1])
    flipped = set(changes.feature[changes.beyond_noise])
    by_feature = sorted(
        lines.groupby("feature", sort=False),
        key=lambda item: (item[0] not in flipped, -item[1].weight.abs().mean()),
    )
    entries, marks = {}, {}
    for n, (feature, part) in enumerate(by_feature[:limit]):
        part, colour = part.set_index("width").reindex(fit.width), style.colour(n)
        weight, margin = part.weight.to_numpy(), style.Z95 * part.stderr.to_numpy()
        label = part.condition.dropna().iloc[-1]
        (entries[label],) = top.plot(fit.width, weight, ".-", color=colour, ms=4)
        top.fill_between(fit.width, weight - margin, weight + margin, color=colour, alpha=0.1, lw=0)
        for change in changes[[name == feature for name in changes.feature]].itertuples():
            ends = [change.narrower, change.wider]
            before, after = part.weight.loc[ends].abs()
            crossing = ends[0] * (ends[1] / ends[0]) ** (before / (before + after))
            look = {"marker": "X", "ms": 11} if change.beyond_noise else {"marker": "o", "mfc": "w"}
            name = "sign change" + " within noise" * (not change.beyond_noise)
            (marks[name],) = top.plot(crossing, 0, ls="none", color=colour, zorder=5, **look)
    if entries:  # the bands of a starved kernel would otherwise set the scale
        drawn = np.concatenate([line.get_ydata() for line in entries.values()])
        low, high = min(np.nanmin(drawn), 0), max(np.nanmax(drawn), 0)
        top.set_ylim(low - 0.15 * (high - low or 1), high + 0.15 * (high - low or 1))
        style.legend(top, entries | marks, loc="upper left", bbox_to_anchor=(1.01, 1))
    top.axhline(0, color=style.INK, lw=0.8)
    (r2,) = bottom.plot(fit.width, fit.r2, ".-", color=style.INK)
    samples = bottom.twinx()
    (size,) = samples.plot(fit.width, fit.effective_samples, "--", color=style.GREY)
    samples.set_yscale("log")
    samples.set_ylim(1, 10 ** np.ceil(np.log10(1.01 * fit.effective_samples.max())))
    samples.yaxis.set_major_formatter("{x:,.0f}")
    samples.minorticks_off()
    samples.tick_params(labelsize=9)
    samples.spines["top"].set_visible(False)
    named = {"R² (left)": r2, "effective samples (right)": size}
    style.legend(bottom, named, loc="upper left", bbox_to_anchor=(1.11, 1))
    bottom.set(ylim=(min(0, fit.r2.min()), 1.05), xlabel="kernel width", ylabel="R²")
    ticks = fit.width[:: max(1, len(fit) // 6)]
    for panel in (top, bottom):
        panel.set_xscale("log")
        panel.set_xlim(fit.width.min() / 1.08, fit.width.max() * 1.08)
        panel.set_xticks(ticks, [style.number(width, digits=2) for width in ticks])
        panel.set_xticks([], minor=True)
    notes = ["95% bands", *_cut(min(limit, len(by_feature)), len(by_feature), "features")]
    style.finish(top, f"{title}\n{'; '.join(notes)}", ylabel=f"weight on {axis}")
    return top.figure


def plot_repeats(
    lines: pd.DataFrame, repeats: int, *, title: str, axis: str, limit: int, ax: Any = None
) -> Any:
    """Every ``repeat`` of each feature's ``weight``, with its interval."""
    style.check_limit(limit)
    by_feature = [part for _, part in lines.groupby("feature", sort=False)]
    shown = sorted(by_feature, key=lambda part: -part.weight.abs().sum())[:limit]
    ax = style.new_axes(ax, 9, 2.1 + 0.45 * max(len(shown), 2))
    for at, part in enumerate(shown):
        y = at + 0.66 * (part["repeat"] / (repeats - 1) - 0.5)
        colour = style.DOWN if len(part) == repeats else style.UP
        ax.errorbar(
            part.weight, y, xerr=style.Z95 * part.stderr, fmt=".", color=colour, ms=3, lw=0.6
        )
    ax.axvline(0, color=style.INK, lw=0.8)
    style.label_rows(ax, [part.condition.iloc[0] for part in shown] or ["no feature was chosen"])
    _right_column(ax, "chosen", [f"{len(part)} of {repeats}" for part in shown])
    notes = ["95% intervals", *_cut(len(shown), len(by_feature), "largest")]
    notes += ["orange if not always chosen"] * any(len(part) < repeats for part in shown)
    return _finish(ax, title, f"weight on {axis} in each run", notes, ())


def plot_coverage(table: pd.DataFrame, *, title: str, ax: Any = None) -> Any:
    """The ``coverage`` after each chosen ``row``, a line for each ``output``."""
    ax, entries = style.new_axes(ax, 7.5, 4.2), {}
    outputs = list(table.groupby("output", sort=False))
    for n, (output, part) in enumerate(outputs):
        (entries[output],) = ax.plot(part["rank"], part.coverage, "o-", color=style.colour(n))
    ticks = [str(rank) for rank in outputs[0][1]["rank"]]
    if len(outputs) == 1 and len(table) <= 10:
        ticks = [style.text(f"{n + 1}\nrow {row}", 12, 3) for n, row in enumerate(table.row)]
    if len(ticks) <= 20:
        ax.set_xticks(range(1, len(ticks) + 1), ticks)
    if len(outputs) > 1:
        style.legend(ax, entries, loc="lower right")
    ax.set_ylim(0, 1.04)
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.grid(axis="y", color="#E8E8E8")
    return style.finish(ax, title, "rows chosen", "importance covered")


def _right_column(ax: Any, heading: str, cells: Sequence[str]) -> None:
    place = {"textcoords": "offset points", "fontsize": 9, "annotation_clip": False}
    for y, cell in enumerate(cells):
        xy = ax.get_yaxis_transform()
        ax.annotate(style.text(cell, 24), (1, y), (8, 0), xycoords=xy, va="center", **place)
    ax.annotate(heading, (1, 1), (8, 0), xycoords="axes fraction", weight="bold", **place)


def _cut(shown: int, total: int, which: str) -> list[str]:
    return [f"{shown} {which} of {total}"] * (shown < total)


def _finish(ax: Any, title: str, axis: str, notes: Sequence[str], cautions: Sequence[str]) -> Any:
    style.finish(ax, title, axis + f" ({'; '.join(notes)})" * bool(notes))
    if cautions:
        text = "\n".join(style.text(f"Caution: {caution}", 80) for caution in cautions)
        place = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
        ax.annotate(text, (0.5, 0), (0, -6), ha="center", va="top", color=style.UP, size=9, **place)
    return ax
