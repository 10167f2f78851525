"""Small changes to a row, for columns of any type. A number's scale is its range in the data."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.explainer import Explainer
from xaikit.core.readings import read_once
from xaikit.local.ranges import lattice_step


@dataclass(frozen=True, eq=False)
class Perturber:
    columns: tuple[Column, ...]
    data: Array
    weights: Array | None
    #: By column: the range, and the spacing of valid numbers (0 for any).
    low: Array
    high: Array
    step: Array
    #: Columns of numbers, apart from those with two values, which are flags.
    numeric: Array
    _counted: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    @staticmethod
    @read_once
    def of(ex: Explainer) -> "Perturber":
        columns, data = ex.schema.columns, ex.data.values
        low, high, step, numeric = map(np.array, zip(*map(_range, columns, data.T), strict=True))
        return Perturber(columns, data, ex.sample_weight, low, high, step, numeric)

    def moves(self, row: Array) -> Array:
        """Which of the row's cells can change by a little: numbers that are not missing."""
        return np.asarray(self.numeric & np.isfinite(row))

    def noisy(self, row: Array, sigma: float, n: int, rng: np.random.Generator) -> Array:
        """``n`` copies with Gaussian noise of ``sigma`` ranges on each number.

        Any other cell takes another of its column's values with probability σ√(2/π), which is
        the mean size of a number's move, so that all cells move equally in Gower's distance.
        """
        steps = sigma * rng.normal(size=(n, len(row)))
        rows = self._moved(row, steps, rng.random(steps.shape))
        for j in np.flatnonzero(~self.moves(row)).tolist():
            values, counts = self._frequencies(j)
            counts = counts * (values.view(np.int64) != row[j].view(np.int64))
            if counts.any():
                switched = rng.random(n) < sigma * np.sqrt(2 / np.pi)
                rows[switched, j] = rng.choice(values, switched.sum(), p=counts / counts.sum())
        return rows

    def nearby(self, row: Array, radius: float, n: int, rng: np.random.Generator) -> Array:
        """``n`` copies in which each number moves by up to ``radius`` ranges, and the rest stay."""
        steps = rng.uniform(-radius, radius, (n, len(row)))
        return self._moved(row, steps, (steps < 0) * (1 - 1e-9))

    def _moved(self, row: Array, steps: Array, rounding: Array) -> Array:
        """Whole numbers move by floor(step + rounding). No number leaves the data's range."""
        rows = np.tile(row, (len(steps), 1))
        for j in np.flatnonzero(self.moves(row)):
            low, high, unit = self.low[j], self.high[j], self.step[j]
            step = steps[:, j] * (high - low)
            if unit:
                moved = row[j] + np.floor(step / unit + rounding[:, j]) * unit
            else:
                moved = self.columns[j].snap(row[j] + step)
            rows[:, j] = moved.clip(min(low, row[j]), max(high, row[j]))
        return rows

    def _frequencies(self, j: int) -> tuple[Array, Array]:
        if j not in self._counted:
            at, bits = pd.factorize(self.data[:, j].view(np.int64))
            self._counted[j] = bits.view(float), np.bincount(at, self.weights)
        return self._counted[j]


def _range(column: Column, codes: Array) -> tuple[float, float, float, bool]:
    values = codes[:0] if column.categorical else codes[np.isfinite(codes)]
    if not len(values):
        return 0.0, 0.0, 0.0, False
    low, high = values.min(), values.max()
    return low, high, lattice_step(column, values), ((low < values) & (values < high)).any()
