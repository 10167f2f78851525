"""A model as column-wise transformers followed by a last estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columnwise.replica import Replica
from xaikit.core.explainer import BATCH_CELLS, BATCH_ROWS
from xaikit.core.model import Model, UnreadableError
from xaikit.core.schema import Schema
from xaikit.core.scores import call_model


@dataclass(frozen=True, eq=False)
class Split:
    """``model(x) = final(steps(x))``, where each output of the steps depends on one column of x.

    Methods take the schema of the user's rows, since that grows with each call's new levels.
    """

    #: The fitted last estimator, or a bare booster.
    final: Any
    #: The table that ``final`` receives. Where it has categories, see :meth:`schema_for`.
    schema: Schema
    #: For each of its columns, the position of the user's column that it depends on, or -1.
    owner: Array
    #: The transformers, in order: none if the model takes the user's table itself.
    steps: tuple[Any, ...]
    #: The user's columns that are slow to transform: labels, and the inputs of encoders.
    slow: frozenset[int]
    #: An encoded row that the steps accept, to fill the columns that nobody asked about.
    filler: Array
    #: ``final`` as a model, the way from its scores to the explained outputs, and its most rows.
    last: Model
    pick: Callable[[Array], Array]
    max_rows: int
    #: The relative rounding error of the coarsest floats on the way through the model.
    precision: float
    #: For the user's columns that reach ``final`` as labels, how many levels ``schema`` knows.
    n_levels: Mapping[int, int] = field(default_factory=dict)
    #: About how many cells of a transformed row are not zero.
    n_nonzero: int = 0
    #: Transformed rows, and what the whole model predicted for them.
    watched: tuple[Array, Array] | None = None
    #: What stands in for the steps, on rows whose values it knows.
    replica: Replica | None = None

    def outputs_of(self, j: int) -> Array:
        """Positions of the transformed columns that depend on the user's column ``j``."""
        return np.flatnonzero(self.owner == j)

    def schema_for(self, schema: Schema) -> Schema:
        """``self.schema``, knowing also the levels that ``schema`` has gained.

        It is what transformed rows are encoded under; earlier codes keep their meaning.
        """
        if not self.steps:
            return schema
        levels = {j: len(getattr(schema.columns[j], "levels", ())) for j in self.n_levels}
        counts = {j: n for j, n in levels.items() if n > self.n_levels[j]}
        grown = self.schema
        for _, rows in self._filled({j: np.arange(n, dtype=float) for j, n in counts.items()}):
            grown = grown.encode(self.apply(schema, rows)).schema
        return grown

    def transform(self, schema: Schema, values: Array) -> Array:
        """Encoded rows as ``final`` receives them: a dense float64 matrix, not to be written to."""
        if not self.steps:
            return values
        target = self.schema_for(schema)
        if 0 < len(values) <= self.batch_size:
            return as_dense(self._encoded(schema, target, values))
        out = np.empty((len(values), len(self.owner)))
        for start in range(0, len(values), self.batch_size):
            part = slice(start, start + self.batch_size)
            out[part] = as_dense(self._encoded(schema, target, values[part]))
        return out

    def predict(self, schema: Schema, values: Array) -> Array:
        """Rows × explained outputs, from ``final`` itself on the transformed rows."""
        target, size = self.schema_for(schema), min(self.batch_size, self.max_rows)
        parts = (values[start : start + size] for start in range(0, len(values), size))
        return np.concatenate([self._finish(target, self.transform(schema, t)) for t in parts])

    def reference(self, schema: Schema, transformed: Array) -> Array:
        """What a route must give for a few transformed rows: the outputs of ``final``.

        The same call confirms that these are the whole model's, on rows that it has predicted.
        """
        rows, expected = self.watched or (transformed[:0], None)
        both, target = np.concatenate([transformed, rows]), self.schema_for(schema)
        parts = np.array_split(both, -(-len(both) // self.max_rows))
        scores = np.concatenate([self._finish(target, part) for part in parts])
        if expected is not None and not self.agree(scores[len(transformed) :], expected):
            raise UnreadableError("The Pipeline's parts do not give its own predictions.")
        return scores[: len(transformed)]

    def agree(self, ours: Array, own: Array) -> bool:
        """Whether predictions are the model's ``own``, to its rounding."""
        tolerance = max(1e-11, 32 * self.precision) * np.abs(own).max()
        return ours.shape == own.shape and bool((np.abs(ours - own) <= tolerance).all())

    def _finish(self, target: Schema, transformed: Array) -> Array:
        return self.pick(call_model(self.last, target, transformed, scratch=bool(self.steps))[0])

    def stacked(self, schema: Schema, codes: Mapping[int, Array]) -> Iterator[tuple[slice, Any]]:
        """In batches, the transformed table whose row i holds the i-th code of every column.

        A batch is a sparse matrix if that is what the steps give.
        """
        target = self.schema_for(schema)
        for part, rows in self._filled(codes):
            yield part, self._encoded(schema, target, rows)

    def apply(self, schema: Schema, values: Array) -> Any:
        """What the steps themselves return for encoded rows."""
        return run_steps(self.steps, schema, values)

    @property
    def sparse(self) -> bool:
        return self.schema.container.kind == "sparse"

    @cached_property
    def batch_size(self) -> int:
        """How many dense transformed rows fit in a batch."""
        return self._fitting(len(self.owner))

    @cached_property
    def stored_batch_size(self) -> int:
        """How many fit as the steps give them, which is more if they are sparse."""
        return (
            self._fitting(2 * self.n_nonzero)
            if self.sparse and not self.replica
            else self.batch_size
        )

    def _fitting(self, cells: int) -> int:
        return max(256, min(BATCH_ROWS, BATCH_CELLS // max(cells, len(self.filler))))

    def _filled(self, codes: Mapping[int, Array]) -> Iterator[tuple[slice, Array]]:
        longest = max(map(len, codes.values()), default=0)
        for start in range(0, longest, self.stored_batch_size):
            part = slice(start, min(start + self.stored_batch_size, longest))
            yield part, stack(self.filler, {j: column[part] for j, column in codes.items()})

    def _encoded(self, schema: Schema, target: Schema, values: Array) -> Any:
        known = self.replica(values) if self.replica else None
        return encode_output(target, self.apply(schema, values)) if known is None else known


def stack(filler: Array, codes: Mapping[int, Array]) -> Array:
    """Rows of which the i-th holds the i-th code of every column that has so many."""
    rows = np.tile(filler, (max(map(len, codes.values()), default=0), 1))
    for j, column in codes.items():
        rows[: len(column), j] = column
    return rows


def run_steps(steps: Any, schema: Schema, values: Array) -> Any:
    table = schema.decode(values)
    for step in steps:
        table = step.transform(table)
    return table


def encode_output(schema: Schema, table: Any) -> Any:
    """The steps' output as float64, still sparse if it was."""
    if schema.container.kind == "sparse":
        return table.tocsr().astype(float, copy=False)
    if isinstance(table, np.ndarray) and schema.all_float:
        return np.asarray(table, dtype=float) if table.dtype.kind != "O" else _unboxed(table)
    encoded = schema.encode(table)
    if encoded.schema is not schema:
        raise UnreadableError("The Pipeline's steps gave labels that could not be foreseen.")
    return encoded.values.copy()


def _unboxed(table: Array) -> Array:
    return np.where(pd.isna(table), np.nan, table).astype(float)


def as_dense(matrix: Any) -> Array:
    dense: Array = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return dense
