"""The random part of permutation importance: the rows to score, and their new values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.randomness import generator
from xaikit.core.schema import Table
from xaikit.overall.sampling import Sample
from xaikit.overall.typical import typical_values


@dataclass(frozen=True, eq=False)
class Replacements:
    rows: Sample
    #: How many of the rows a repeat scores.
    size: int
    #: For a sample of a classifier's rows, those of each class.
    classes: list[Sample]
    #: What each column's new values are drawn from; empty for a permutation.
    choices: dict[int, Array]
    seed: int

    @classmethod
    def of(
        cls,
        data: Table,
        rows: Sample,
        size: int,
        y: Array | None,
        method: str,
        groups: list[list[int]],
        seed: int,
    ) -> Replacements:
        """``y`` is rows × outputs of 0 and 1 for a classifier, and otherwise None."""
        classes, choices, columns = [], {}, [j for group in groups for j in group]
        if y is not None and size < len(rows):
            labels = (y.argmax(axis=1) + y.any(axis=1))[rows.positions].astype(np.uint16)
            order, ends = np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()
            classes = [rows.take(at) for at in np.split(order, ends[:-1])]
        if method == "typical":
            choices = dict(zip(columns, typical_values(data, rows, columns)[:, None], strict=True))
        elif method == "uniform":
            choices = {j: _span(data.schema.columns[j], rows.column(data, j)) for j in columns}
        return cls(rows, size, classes, choices, seed)

    def rows_and_pool(self, repeat: int) -> tuple[Array, Array]:
        """The rows to score, and as many rows to take values from.

        A sample gets a pool of its own. Within the sample, a row would too often keep its value.
        """
        rows, size, rng = self.rows, self.size, generator(self.seed, repeat)
        if size == len(rows):
            return rows.positions, _exactly(rows, size, rng)
        pool = rows.draw(size, rng).positions
        if not self.classes:
            return rows.draw(size, rng).positions, pool
        # Each class gets its share of the sample, so that a rare one is not missed.
        picked = _spread(np.array([own.weights.sum() for own in self.classes]), size, rng)
        quotas = np.bincount(picked, minlength=len(self.classes))
        drawn = [_exactly(own, n, rng) for own, n in zip(self.classes, quotas, strict=True) if n]
        return np.sort(np.concatenate(drawn)), pool

    def values(self, data: Table, columns: list[int], repeat: int, pool: Array) -> Array:
        """Rows × columns of new codes for a feature or group."""
        # A feature's draws depend on its first column, not on which others are measured.
        rng = generator(self.seed, repeat, columns[0])
        if not self.choices:
            return np.asarray(data.values[rng.permutation(pool)[:, None], columns])
        own = [_uniform(data.schema.columns[j], self.choices[j], len(pool), rng) for j in columns]
        return np.column_stack(own)


def _spread(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Draws by weight at even steps, so that each item gets its due to within one."""
    running = weights.cumsum()
    steps: Array = (rng.random() + np.arange(size)) * running[-1] / size
    return running[:-1].searchsorted(steps, "right")


def _exactly(rows: Sample, size: int, rng: np.random.Generator) -> Array:
    """The positions of ``size`` rows, which repeat only if their weight calls for it."""
    if not rows.weighted and size <= len(rows):
        return rows.draw(size, rng).positions
    order = rng.permutation(len(rows))
    return np.asarray(rows.positions[order[_spread(rows.weights[order], size, rng)]])


def _span(column: Column, codes: Array) -> Array:
    """A category's observed levels, or the ends of a number's range."""
    seen = np.unique(codes[np.isfinite(codes)])
    if len(seen) < 2:
        return seen if len(seen) else codes[:1]
    return seen if column.categorical else seen[[0, -1]]


def _uniform(column: Column, choices: Array, size: int, rng: np.random.Generator) -> Array:
    if column.categorical or len(choices) == 1:
        return rng.choice(choices, size)
    # Whole values are rounded to, so the ends need half a step more to be as likely as the rest.
    margin = column.integer * getattr(column, "step", 1) / 2
    values = column.snap(rng.uniform(choices[0] - margin, choices[1] + margin, size))
    return np.asarray(values.clip(*choices) + 0.0)
