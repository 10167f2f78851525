"""Paired t-tests between methods, with Holm's correction for the number of pairs."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import t as student
from statsmodels.stats.multitest import multipletests

from xaikit.core.checks import Array
from xaikit.plots.studies import plot_differences
from xaikit.study.export import Exportable

COLUMNS = (
    *("method", "other", "difference", "lower", "upper", "p_value", "p_holm", "better", "pairs"),
    *("model", "output"),
)


def paired_lines(
    scores: Mapping[str, Array], against: str | None, level: float
) -> Iterator[tuple[Any, ...]]:
    """For each two methods: the mean difference, its interval, its p-value, and the pairs."""
    pairs: Any = itertools.combinations(scores, 2)
    if against is not None:
        pairs = [(name, against) for name in scores if name != against and against in scores]
    for a, b in pairs:
        with np.errstate(invalid="ignore"):
            gaps = scores[a] - scores[b]
        gaps = gaps[np.isfinite(gaps)]
        if len(gaps) < 2:
            continue
        mean, stderr = float(gaps.mean()), float(gaps.std(ddof=1) / np.sqrt(len(gaps)))
        half = float(student.ppf((1 + level) / 2, len(gaps) - 1)) * stderr
        p = float(2 * student.sf(abs(mean) / stderr, len(gaps) - 1)) if stderr else float(not mean)
        yield a, b, mean, mean - half, mean + half, p, len(gaps)


def with_holm(
    lines: list[tuple[tuple[Any, ...], str, Hashable]], better: str, level: float
) -> tuple[tuple[Any, ...], ...]:
    """One family for all the lines, whichever model and output they belong to."""
    adjusted = multipletests([test[5] for test, _, _ in lines], method="holm")[1].tolist()
    finished = []
    for ((a, b, mean, *rest, n), model, output), p in zip(lines, adjusted, strict=True):
        winner = (a if (mean < 0) == (better == "lower") else b) if p < 1 - level else ""
        finished.append((a, b, mean, *rest, p, winner, n, model, output))
    return tuple(finished)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PairedComparison(Exportable):
    """Differences between methods. ``better`` names one only if Holm's p-value is small enough."""

    lines: tuple[tuple[Any, ...], ...]
    #: What was compared, and over what, in words.
    measure: str
    note: str

    title = "Paired comparisons"

    def select(self, output: Hashable) -> Self:
        """One output's lines, whose p-values stay corrected for all."""
        chosen = super().select(output)
        return replace(chosen, lines=tuple(x for x in self.lines if x[-1] == chosen.outputs[0]))

    def to_frame(self) -> pd.DataFrame:
        """``difference`` is ``method`` minus ``other``. Each interval holds on its own."""
        return pd.DataFrame(self.lines, columns=COLUMNS)

    def plot(self, *, ax: Any = None) -> Any:
        """Each difference with its interval; returns the axes."""
        frame = self.to_frame()
        labels = frame.method + " − " + frame.other
        for column in ("model", "output"):
            if frame[column].nunique() > 1:
                labels += frame[column].map(", {}".format)
        table = frame.assign(label=labels, marked=frame.better != "")
        level = self.provenance.arguments["level"]
        axis = f"difference in {self.measure}, with {100 * level:g}% intervals"
        return plot_differences(table, title="\n".join(self._heading()), axis=axis, ax=ax)

    def _heading(self) -> list[str]:
        return [super()._heading()[0], f"{self.measure}, {self.note}"]

    def _display(self) -> pd.DataFrame:
        frame = self.to_frame()
        return frame.drop(columns=[c for c in ("model", "output") if frame[c].nunique() == 1])
