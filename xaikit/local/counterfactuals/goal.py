"""What a counterfactual has to reach: a class, any other class, or an interval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from xaikit.core.checks import Array, listing, plain, unknown
from xaikit.core.explainer import Explainer
from xaikit.local.classes import Decision
from xaikit.plots.style import number

#: Keeps the logarithm of a zero probability finite.
_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class ClassGoal:
    """The class at ``position`` must beat all others. With None, the row's own must lose."""

    decision: Decision
    position: int | None

    #: How far progress can go past zero and still reach the goal.
    room = math.inf

    def judge(self, scores: Array, own: Array) -> tuple[Array, Array]:
        """Whether each prediction reaches the goal, and its progress, which is negative before."""
        table = self.decision.scores(np.vstack([own, scores]))
        position = int(table[0].argmax()) if self.position is None else self.position
        wanted, rest = table[1:, position], np.delete(table[1:], position, axis=1).max(axis=1)
        if self.position is None:
            wanted, rest = rest, wanted
        if self.decision.link:
            return wanted > rest, wanted - rest
        # Effects add up better in log-odds than in probabilities.
        return wanted > rest, np.log(np.abs((wanted + _FLOOR) / (rest + _FLOOR)))

    def describe(self) -> str:
        classes = self.decision.classes
        return "another class" if self.position is None else f"class {classes[self.position]}"


@dataclass(frozen=True)
class IntervalGoal:
    low: float
    high: float

    @property
    def room(self) -> float:
        return self.high - self.low

    def judge(self, scores: Array, own: Array) -> tuple[Array, Array]:
        """Progress is measured from the end that the row faces, so it shows an overshoot too."""
        values = scores[:, 0]
        rising = own[0] <= self.high and self.low > -math.inf
        reached = (self.low <= values) & (values <= self.high)
        return reached, values - self.low if rising else self.high - values

    def describe(self) -> str:
        low, high = number(self.low, digits=6), number(self.high, digits=6)
        if math.isfinite(self.room):
            return f"{low} to {high}"
        return f"at least {low}" if math.isfinite(self.low) else f"at most {high}"


Goal = ClassGoal | IntervalGoal


def read_target(ex: Explainer, target: Any) -> Goal:
    is_class = np.ndim(target) == 0 or isinstance(target, tuple)
    if ex.classes is not None and (target is None or (is_class and target in ex.classes)):
        return ClassGoal(Decision.of(ex), None if target is None else ex.classes.index(target))
    if not isinstance(target, list | tuple | np.ndarray) or len(target) != 2:
        if ex.classes is not None:
            raise unknown("class", target, ex.classes)
        raise ValueError(
            f"This model has no classes, so target must be an interval such as (10, 20) or "
            f"(10, None), not {target!r}. For a classifier, give Explainer its classes=."
        )
    low = -math.inf if target[0] is None else plain(target[0])
    high = math.inf if target[1] is None else plain(target[1])
    numbers = isinstance(low, Real) and isinstance(high, Real)
    if not (numbers and low <= high and (math.isfinite(low) or math.isfinite(high))):
        raise ValueError(f"target must be two numbers, low then high, or one and None: {target!r}.")
    if len(ex.outputs) > 1:
        raise ValueError(
            f"An interval needs one output, and this explainer has {listing(ex.outputs)}. "
            "Choose with Explainer(..., output=)."
        )
    return IntervalGoal(float(low), float(high))
