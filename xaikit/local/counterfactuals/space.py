"""One row's possible changes, and what each costs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import Column, Real, storage
from xaikit.core.compiled import kernel
from xaikit.local.counterfactuals.limits import Limit

#: Parts of the way to either end at which a number is first tried, the most telling first.
_REACH = (0.5, 0.25, 0.1, 0.75, 0.03, 0.37, 0.17, 0.06, 0.01)


@dataclass(frozen=True, eq=False)
class Space:
    """The cost of a candidate is its Gower distance to the row, plus a charge for each change."""

    row: Array
    #: The row, moved inside its bounds.
    start: Array
    #: For numbers, the limits and spacing of new values. Categories are bounded by their moves.
    low: Array
    high: Array
    step: Array
    #: For a real number, the data's spread, against which a change may be too small to see.
    spread: Array
    narrow: dict[int, Column]
    #: A change adds ``rate`` × its size to the distance if it has a size, and else ``jump``.
    rate: Array
    jump: Array
    charge: float
    #: For each feature, the values to try on their own, the most telling first.
    moves: tuple[Array, ...]
    categorical: Array

    @classmethod
    def of(
        cls, row: Array, limits: Sequence[Limit], weights: Array, sparsity: float
    ) -> Space | None:
        """None if the limits leave some feature without any value."""
        start, (low, high, step, span) = row.copy(), np.zeros((4, len(row)))
        moves = []
        narrow: dict[int, Column] = {}
        for j, (own, limit) in enumerate(zip(row.tolist(), limits, strict=True)):
            column = limit.column
            if column.categorical:
                values, low[j], high[j] = limit.levels(own), -np.inf, np.inf
            else:
                low[j], high[j], step[j] = limit.interval(own)
                span[j] = max(own, limit.most) - min(own, limit.least) if len(limit.typical) else 0
                values = _tries(limit.typical, own, low[j], high[j], step[j])
                if isinstance(column, Real) and storage(column.dtype).itemsize < 8:
                    narrow[j], values = column, column.snap(values)
            if not limit.permits(own):
                if not len(values):
                    return None
                start[j] = values[0] if column.categorical else np.clip(own, low[j], high[j])
            moves.append(values[values != start[j]])
        shares, graded = weights / weights.sum(), span > 0
        rate = np.divide(shares, span, out=np.zeros(len(row)), where=graded)
        jump = np.where(graded, 0, shares)
        categorical = np.array([limit.column.categorical for limit in limits])
        charge = sparsity / len(row)
        spread = np.where(step, 0, [limit.spread for limit in limits])
        return cls(
            row,
            start,
            low,
            high,
            step,
            spread,
            narrow,
            rate,
            jump,
            charge,
            tuple(moves),
            categorical,
        )

    @cached_property
    def movable(self) -> Array:
        return np.array([len(values) > 0 for values in self.moves])

    def moved(self, candidates: Array) -> Array:
        """Which cells differ from the start. A cell is only ever missing if it was so there."""
        return np.asarray((candidates != self.start) & ~np.isnan(candidates))

    def distance(self, candidates: Array, charge: float = 0.0) -> Array:
        return _distances(candidates, self.row, self.rate, self.jump + charge)

    def cost(self, candidates: Array) -> Array:
        return self.distance(candidates, self.charge)

    def graded(self, candidates: Array, origin: Array) -> Array:
        """The part of the distance that comes from the sizes of changes."""
        return _distances(candidates, origin, self.rate, np.zeros(len(origin)))

    def scaled(self, candidates: Array, factors: Array) -> Array:
        """Each change that has a size, multiplied by a factor."""
        resized = self.start + (candidates - self.start) * factors
        return np.where((self.rate > 0) & (factors != 1), resized, candidates)

    def valid(self, candidates: Array) -> Array:
        """The nearest candidates of permitted values. Unmoved cells keep their very bits."""
        spacing = np.where(self.step > 0, self.step, 1)
        snapped = np.where(self.step > 0, np.rint(candidates / spacing) * spacing, candidates)
        snapped = np.minimum(np.maximum(snapped, self.low), self.high) + 0.0
        for j, column in self.narrow.items():
            snapped[:, j] = column.snap(snapped[:, j])
        moved = self.moved(candidates) & self.movable & (snapped != self.start)
        return np.where(moved, snapped, self.start)


def _distances(candidates: Array, origin: Array, rate: Array, jump: Array) -> Array:
    out = np.zeros(len(candidates))
    _add_changes(np.ascontiguousarray(candidates), origin.copy(), rate, jump, out)
    return out


@kernel
def _add_changes(candidates: Array, origin: Array, rate: Array, jump: Array, out: Array) -> None:
    for i in range(len(out)):
        for j in range(len(origin)):
            value = candidates[i, j]
            if value != origin[j] and not np.isnan(value):
                out[i] += jump[j] + (rate[j] * abs(value - origin[j]) if rate[j] else 0.0)


def _tries(typical: Array, own: float, low: float, high: float, step: float) -> Array:
    if low > high:
        return np.zeros(0)
    centre = (low + high) / 2 if np.isnan(own) else min(max(own, low), high)
    between = [centre + part * (end - centre) for part in _REACH for end in (low, high)]
    values = np.array([low, high, *between, *typical.tolist(), centre])
    values = (np.rint(values / step) * step if step else values).clip(low, high) + 0.0
    return np.array(list(dict.fromkeys(values.tolist())))
