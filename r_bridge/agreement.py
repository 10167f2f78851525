"""The table of agreement with R."""

import textwrap
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from r_bridge.differences import Differences
from xaikit.core.result import PER_OUTPUT, Result
from xaikit.plots.checks import plot_checks

COLUMNS = (
    "method",
    "reference",
    "compared",
    "max_abs_diff",
    "tolerance",
    "status",
    "note",
    "output",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Agreement(Result):
    """One line per comparison and output: "pass", "fail", or "skipped" with its reason."""

    lines: tuple[tuple[Any, ...], ...]
    #: With ``defaults=True``: why the packages differ at their own defaults.
    differences: Differences | None = field(default=None, metadata=PER_OUTPUT)

    title = "Agreement with R"

    @property
    def passed(self) -> bool:
        """Whether some check passed and none failed. A skipped check counts for nothing.

        A difference at the defaults that no convention explains is a failure too.
        """
        statuses = set(self.to_frame().status)
        if self.differences is not None:
            statuses |= set(self.differences.to_frame().status)
        return "pass" in statuses and not statuses & {"fail", "unexplained"}

    def select(self, output: Any) -> Self:
        return replace(
            super().select(output), lines=tuple(x for x in self.lines if x[-1] == output)
        )

    def to_frame(self) -> pd.DataFrame:
        """``compared`` counts numbers; ``note`` states any subset, or why a check was skipped."""
        frame = pd.DataFrame(self.lines, columns=COLUMNS)
        frame.insert(len(COLUMNS) - 1, "model", self.subject.model)
        return frame

    def plot(self, *, ax: Any = None) -> Any:
        """Each check's largest difference beside its tolerance."""
        frame = self.to_frame()
        outputs = [f" [{output}]" if len(self.outputs) > 1 else "" for output in frame.output]
        table = frame.assign(
            label=frame.method + outputs + "\n" + frame.reference, gap=frame.max_abs_diff
        )
        return plot_checks(table, title=f"{self.title}: {self.subject.model}", ax=ax)

    def _heading(self) -> list[str]:
        counts = self.to_frame().status.value_counts()
        tally = ", ".join(f"{counts.get(s, 0)} {s}" for s in ("pass", "fail", "skipped"))
        return [*super()._heading(), tally]

    def __repr__(self) -> str:
        frame = self._display()
        table = frame.drop(columns="note").to_string(
            index=False, float_format="{:.1e}".format, na_rep=""
        )
        noted = frame[frame.note != ""].groupby("note", sort=False).method.unique()
        notes = [
            textwrap.fill(
                f"{', '.join(methods)}: {note}", 100, initial_indent="- ", subsequent_indent="  "
            )
            for note, methods in noted.items()
        ]
        rest = [] if self.differences is None else ["", repr(self.differences)]
        return "\n".join([*self._heading(), table, *notes, *rest])

    def _repr_html_(self) -> str:
        rest = "" if self.differences is None else self.differences._repr_html_()
        return super()._repr_html_() + rest
