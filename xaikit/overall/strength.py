"""The result of measuring interactions by Friedman's H."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from xaikit.core.checks import Array, check_option
from xaikit.core.result import PER_OUTPUT, Result, typed_values
from xaikit.overall.comparison import MAX_OUTPUTS, Comparison
from xaikit.overall.sampling import (
    rows_note,
)
from xaikit.plots.intervals import plot_intervals
from xaikit.plots.style import Z95

MEASURES = {
    "h": "Friedman's H",
    "h2": "H², the share of variance due to interaction",
    "strength": "root mean square of the interaction",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InteractionStrength(Result):
    """Friedman's H for features against the rest, or for pairs."""

    #: One name for a feature against the rest, or two for a pair.
    terms: tuple[tuple[Hashable, ...], ...]
    #: Terms × 3 × outputs: H, H², and the interaction's root mean square; and their errors.
    estimates: Array = field(metadata=PER_OUTPUT)
    estimate_stderr: Array = field(metadata=PER_OUTPUT)
    n_used: int
    n_rows: int

    title = "Interaction strength"

    def to_frame(self) -> pd.DataFrame:
        """``other`` is None against the rest. ``stderr`` is that of ``h``.

        ``strength`` is in the prediction's units. Unlike H, it is small where both effects are.
        """
        keys = {
            "feature": typed_values([term[0] for term in self.terms]),
            "other": typed_values([term[1] if len(term) > 1 else None for term in self.terms]),
        }
        h, h2, strength = self.estimates.swapaxes(0, 1)
        errors = self.estimate_stderr.swapaxes(0, 1)
        numbers = {"h": h, "h2": h2, "stderr": errors[0], "h2_stderr": errors[1]}
        return self._tidy(keys, numbers | {"strength": strength, "strength_stderr": errors[2]})

    def plot(
        self,
        *others: InteractionStrength,
        kind: str = "h",
        max_features: int = 15,
        max_outputs: int = MAX_OUTPUTS,
        ax: Any = None,
    ) -> Any:
        """Bars of ``"h"``, ``"h2"`` or ``"strength"`` with 95% intervals; returns the axes."""
        sizes = self.estimates[:, 2].max(axis=0)
        shown, tables = Comparison(InteractionStrength, [self, *others], max_outputs, sizes), []
        check_option("kind", kind, MEASURES)
        results, m = shown.results, list(MEASURES).index(kind)
        for series, result in shown.series():
            size, reach = result.estimates[:, m, 0], Z95 * result.estimate_stderr[:, m, 0]
            labels = [" × ".join(map(str, term)) for term in result.terms]
            columns = {"size": size, "lower": (size - reach).clip(0), "upper": size + reach}
            tables.append(pd.DataFrame(columns).assign(label=labels, series=series))
        widths = {len(r.terms[0]) for r in results}
        what = " of pairs" * (widths == {2}) + " with all other features" * (widths == {1})
        facts = [(r.subject.describe(), rows_note(r.n_used, r.n_rows)) for r in results]
        title = shown.title(self.title + what, facts)
        table = pd.concat(tables, ignore_index=True).assign(panel=MEASURES[kind])
        return plot_intervals(table, title=title, limit=max_features, ax=ax)

    def _heading(self) -> list[str]:
        return [*super()._heading(), f"From {rows_note(self.n_used, self.n_rows)}"]

    def _display(self) -> pd.DataFrame:
        frame = super()._display().drop(columns=["h2_stderr", "strength_stderr"])
        return frame.fillna({"other": "the rest"}).sort_values("h", ascending=False, kind="stable")
