"""Small changes to a row, for columns of any type. A number's scale is its range in the data."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.explainer import Explainer
from xaikit.core.schema import Schema, same_cells


@dataclass(frozen=True, eq=False)
class Perturber:
    schema: Schema
    data: Array

    @staticmethod
    def of(ex: Explainer) -> "Perturber":
        if ex not in _MADE:
            _MADE[ex] = Perturber(ex.schema, ex.data.values)
        return _MADE[ex]

    @cached_property
    def _limits(self) -> Array:
        finite = np.where(np.isfinite(self.data), self.data, np.nan)
        return np.nan_to_num([np.fmin.reduce(finite), np.fmax.reduce(finite)])

    @cached_property
    def _numeric(self) -> Array:
        """Columns of numbers, apart from those with two values, which are flags."""
        between = ((self.data > self._limits[0]) & (self.data < self._limits[1])).any(axis=0)
        return np.asarray(between & [not column.categorical for column in self.schema.columns])

    def moves(self, row: Array) -> Array:
        """Which of the row's cells can change by a little: numbers that are not missing."""
        return np.asarray(self._numeric & np.isfinite(row))

    def noisy(self, row: Array, sigma: float, n: int, rng: np.random.Generator) -> Array:
        """``n`` copies with Gaussian noise of ``sigma`` ranges on each number.

        Any other cell takes another of its column's values with probability σ√(2/π), which is
        the mean size of a number's move, so that all cells move equally in Gower's distance.
        """
        steps = sigma * rng.normal(size=(n, len(row)))
        rows = self._moved(row, steps, rng.random(steps.shape))
        for j in np.flatnonzero(~self.moves(row)):
            others = self.data[~same_cells(self.data[:, j], row[j : j + 1]), j]
            if len(others):
                switched = rng.random(n) < sigma * np.sqrt(2 / np.pi)
                rows[switched, j] = rng.choice(others, switched.sum())
        return rows

    def nearby(self, row: Array, radius: float, n: int, rng: np.random.Generator) -> Array:
        """``n`` copies in which each number moves by up to ``radius`` ranges, and the rest stay."""
        steps = rng.uniform(-radius, radius, (n, len(row)))
        return self._moved(row, steps, (steps < 0) * (1 - 1e-9))

    def _moved(self, row: Array, steps: Array, rounding: Array) -> Array:
        """Whole numbers move by floor(step + rounding). No number leaves the data's range."""
        rows, (low, high) = np.tile(row, (len(steps), 1)), self._limits
        for j in np.flatnonzero(self.moves(row)):
            column, step = self.schema.columns[j], steps[:, j] * (high[j] - low[j])
            if column.integer:
                unit = getattr(column, "step", 1)
                step = np.floor(step / unit + rounding[:, j]) * unit
            moved = row[j] + step if column.integer else column.snap(row[j] + step)
            rows[:, j] = moved.clip(min(low[j], row[j]), max(high[j], row[j]))
        return rows


_MADE: WeakKeyDictionary[Explainer, Perturber] = WeakKeyDictionary()
