"""The answer to whether a result reproduces."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from xaikit.core.result import Result
from xaikit.plots.checks import plot_checks

NUMBERS, DATA, MODEL, VERSIONS = "numbers", "data", "model predictions", "library versions"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Verification(Result):
    """Whether the numbers, the data, the model and the libraries are the "same" or "changed"."""

    #: What was run again.
    function: str
    #: Each check with its status and a detail. The numbers come first.
    lines: tuple[tuple[str, str, str], ...]
    max_abs_diff: float
    tolerance: float

    @property
    def passed(self) -> bool:
        """Whether the numbers reproduce, whatever else has changed."""
        return self.lines[0][1] == "same"

    @property
    def changed(self) -> tuple[str, ...]:
        """Any of "data", "model predictions" and "library versions"; or only "numbers"."""
        causes = tuple(check for check, status, _ in self.lines[1:] if status == "changed")
        return causes or (NUMBERS,) * (not self.passed)

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.lines, columns=["check", "status", "detail"])
        output = self.outputs[0] if len(self.outputs) == 1 else None
        return frame.assign(model=self.subject.model, output=[output] * len(frame))

    def plot(self, *, ax: Any = None) -> Any:
        """The largest difference beside its tolerance."""
        status = "pass" if self.passed else "fail"
        line = (NUMBERS, self.max_abs_diff, self.tolerance, status)
        table = pd.DataFrame([line], columns=["label", "gap", "tolerance", "status"])
        return plot_checks(table, title=self._heading()[0], ax=ax)

    def _heading(self) -> list[str]:
        verdict = "reproduces" if self.passed else "does not reproduce"
        changed = "only the numbers" if self.changed == (NUMBERS,) else ", ".join(self.changed)
        summary = f"{self.function} for {self.subject.model} {verdict}."
        return [summary + f" Changed: {changed}." * bool(changed)]

    def _display(self) -> pd.DataFrame:
        return self.to_frame().drop(columns=["model", "output"])

    def __repr__(self) -> str:
        lines = [f"{check:<18} {status:<8} {detail}" for check, status, detail in self.lines]
        return "\n".join([*self._heading(), *lines])
