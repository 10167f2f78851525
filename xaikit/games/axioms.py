"""Shapley's four axioms, tested on one game's table of worths."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.provenance import Provenance
from xaikit.core.result import Result, Subject
from xaikit.games.exact import gains
from xaikit.plots.checks import plot_checks


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AxiomCheck(Result):
    """Which axioms a way of sharing meets. One that the game gives no hold on is "untested"."""

    #: (axiom, largest gap or NaN, what was compared)
    findings: tuple[tuple[str, float, str], ...]
    tolerance: float

    @property
    def passed(self) -> bool:
        """Whether no axiom fails."""
        return not any(gap > self.tolerance for _, gap, _ in self.findings)

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.findings, columns=["axiom", "gap", "detail"])
        status = np.select(
            [frame.gap.isna(), frame.gap > self.tolerance], ["untested", "fail"], "pass"
        )
        frame.insert(1, "status", status)
        return frame.assign(model=self.subject.model, output=self.outputs[0])

    def plot(self, *, ax: Any = None) -> Any:
        """Each axiom's gap beside the tolerance."""
        frame = self.to_frame().rename(columns={"axiom": "label"}).assign(tolerance=self.tolerance)
        return plot_checks(frame, title=self._heading()[0], ax=ax)

    def _heading(self) -> list[str]:
        return [f"Axioms for {self.provenance.method}"]

    def _display(self) -> pd.DataFrame:
        return self.to_frame().drop(columns=["model", "output"])


def check_axioms(
    players: Sequence[Hashable],
    worths: Array,
    second: Array,
    arguments: dict[str, Any],
    rule: Callable[[Array], Array] | Array,
    name: str,
) -> AxiomCheck:
    """``rule`` maps a worth table to values, or is the values for ``worths``."""
    values = rule(worths) if callable(rule) else rule
    if not np.isfinite(values).all():
        raise ValueError("The players' values must be finite numbers.")
    size = float(np.abs(worths).max()) or 1.0
    rounding = 1e-13 * size

    total = worths[-1] - worths[0]
    findings = [("efficiency", abs(values.sum() - total), f"{values.sum():g} shared of {total:g}")]

    pairs = itertools.combinations(range(len(players)), 2)
    twins = [(i, j) for i, j in pairs if _interchangeable(worths, i, j, rounding)]
    gap = max((abs(values[i] - values[j]) for i, j in twins), default=np.nan)
    findings.append(("symmetry", gap, f"{len(twins)} interchangeable pair(s)"))

    # A dummy adds the same to every coalition, and is owed just that; often it is zero.
    dummies = [i for i in range(len(players)) if np.ptp(gains(worths, i)) <= rounding]
    gap = max((abs(values[i] - (worths[1 << i] - worths[0])) for i in dummies), default=np.nan)
    names = ", ".join(str(players[i]) for i in dummies)
    findings.append(("dummy", gap, f"dummies: {names}" if dummies else "no player is a dummy"))

    if callable(rule):
        # On the first game's scale, so that one tolerance serves.
        second = second * (size / (float(np.abs(second).max()) or 1.0))
        gap = np.abs(rule(worths + second) - values - rule(second)).max()
        findings.append(("additivity", gap, "the sum of two games against each alone"))
    else:
        findings.append(("additivity", np.nan, "needs a rule, not one set of values"))

    return AxiomCheck(
        subject=Subject("game", ("worth",), task="game"),
        provenance=Provenance(
            "Game.check_axioms", name, "Shapley's axioms", arguments, model_rows=len(worths) - 2
        ),
        findings=tuple((axiom, float(gap), detail) for axiom, gap, detail in findings),
        tolerance=1e-9 * size,
    )


def _interchangeable(worths: Array, i: int, j: int, rounding: float) -> bool:
    """Whether v(S ∪ i) = v(S ∪ j) for every S with neither, where i < j."""
    by_membership = worths.reshape(-1, 2, 2 ** (j - i - 1), 2, 2**i)
    return bool(np.abs(by_membership[:, 0, :, 1] - by_membership[:, 1, :, 0]).max() <= rounding)
