"""Counterfactuals as a grid: a line for each changed feature, a column for each answer."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.plots import style


def change_text(old: Any, new: Any) -> str:
    return " → ".join(_pair(old, new))


def _pair(old: Any, new: Any) -> list[str]:
    """Both values, told apart. The new one has all its digits, or it might miss the target."""
    if not isinstance(new, float):
        return [style.value_text(old), style.value_text(new)]
    known = isinstance(old, float) and not np.isnan(old)
    for digits in range(4, 18):
        before = style.number(old, digits=digits) if known else style.value_text(old)
        after = style.number(new, digits=digits)
        typed = float(after.replace("−", "-").replace(",", ""))
        with np.errstate(over="ignore"):
            if before != after and new in (typed, float(np.float32(typed))):
                break
    return [before, after]


def plot_changes(table: pd.DataFrame, *, title: str, axis: str, note: str, ax: Any = None) -> Any:
    """The table has ``answer``, ``feature``, ``value``, ``new_value``, ``distance``, ``prediction``
    and whether the feature is ``ordered``. A ``note`` says why answers are lacking.
    """
    features = list(dict.fromkeys(table.feature))
    answers = table.drop_duplicates("answer")
    ax = style.new_axes(ax, 3.6 + 1.9 * max(len(answers), 2), 2.1 + 0.52 * max(len(features), 1))
    labels: dict[Any, str] = {}
    for change in table.itertuples():
        old, new = _pair(change.value, change.new_value)
        labels[change.feature] = max(
            labels.get(change.feature, ""), f"{change.feature} = {old}", key=len
        )
        colour, mark = style.GREY, "→"
        if change.ordered and not pd.isna(change.value):
            up = change.new_value > change.value
            colour, mark = (style.UP, "↑") if up else (style.DOWN, "↓")
        x, y = change.answer, features.index(change.feature)
        ax.barh(y, 0.94, 0.86, x - 0.47, color=colour, alpha=0.22, lw=0)
        ax.text(x, y, style.text(f"{mark} {new}", 26), ha="center", va="center", fontsize=9)
    ax.spines["bottom"].set_visible(False)
    if features:
        style.label_rows(ax, [labels[feature] for feature in features])
        ax.set_xlim(0.5, len(answers) + 0.5)
        ax.grid(False)
    else:
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
        ax.text(0.5, 0.5, style.text(note), ha="center", va="center", transform=ax.transAxes)
    ends = [
        f"answer {a.answer}: {style.number(a.prediction)}\ndistance {style.number(a.distance)}"
        for a in answers.itertuples()
    ]
    ax.set_xticks(answers.answer.tolist(), ends)
    ax.tick_params(axis="x", length=0)
    return style.finish(ax, title, axis + f"\n{note}" * bool(note and features))
