"""A model as column-wise transformers followed by a last estimator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from xaikit.core.adapters import adapt
from xaikit.core.checks import Array, read_only
from xaikit.core.columns import Real, storage
from xaikit.core.columnwise.replica import Replica, values_to_try
from xaikit.core.columnwise.steps import NOBODY, Output, take_apart, trace
from xaikit.core.containers import container_of
from xaikit.core.explainer import BATCH_CELLS, BATCH_ROWS, Explainer
from xaikit.core.model import Model, UnreadableError, libraries_of
from xaikit.core.readings import readings
from xaikit.core.schema import Schema, Table
from xaikit.core.scores import call_model

N_PROBES = 16

#: Each explainer's split, or the reason why it has none.
_READ: WeakKeyDictionary[Explainer, Split | str] = readings()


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
    #: For the user's columns that reach ``final`` as labels, how many levels ``schema`` knows.
    n_levels: Mapping[int, int] = field(default_factory=dict)
    #: About how many cells of a transformed row are not zero.
    n_nonzero: int = 0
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
            return _dense(self._encoded(schema, target, values))
        out = np.empty((len(values), len(self.owner)))
        for start in range(0, len(values), self.batch_size):
            part = slice(start, start + self.batch_size)
            out[part] = _dense(self._encoded(schema, target, values[part]))
        return out

    def predict(self, schema: Schema, values: Array) -> Array:
        """Rows × explained outputs, from ``final`` itself on the transformed rows."""
        target, size = self.schema_for(schema), min(self.batch_size, self.max_rows)
        parts = (
            self.transform(schema, values[at : at + size]) for at in range(0, len(values), size)
        )
        scores = [call_model(self.last, target, t, scratch=bool(self.steps))[0] for t in parts]
        return self.pick(np.concatenate(scores))

    def transform_columns(self, schema: Schema, codes: Mapping[int, Array]) -> dict[int, Array]:
        """For each column j, its values × :meth:`outputs_of` j. All share one run of the steps."""
        if not self.steps:
            return {j: np.asarray(column, float)[:, None] for j, column in codes.items()}
        at = {j: self.outputs_of(j) for j in codes}
        out = {j: np.empty((len(codes[j]), len(at[j]))) for j in codes}
        for part, matrix in self.stacked(schema, codes):
            for j, block in out.items():
                block[part] = _dense(matrix[: len(block[part]), at[j]])
        return out

    def stacked(self, schema: Schema, codes: Mapping[int, Array]) -> Iterator[tuple[slice, Any]]:
        """In batches, the transformed table whose row i holds the i-th code of every column.

        A batch is a sparse matrix if that is what the steps give.
        """
        target = self.schema_for(schema)
        for part, rows in self._filled(codes):
            yield part, self._encoded(schema, target, rows)

    def apply(self, schema: Schema, values: Array) -> Any:
        """What the steps themselves return for encoded rows."""
        return _apply(self.steps, schema, values)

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
            yield part, _stack(self.filler, {j: column[part] for j, column in codes.items()})

    def _encoded(self, schema: Schema, target: Schema, values: Array) -> Any:
        known = self.replica(values) if self.replica else None
        return _encode(target, self.apply(schema, values)) if known is None else known


def split(ex: Explainer) -> Split:
    """Read the explainer's model, once. :class:`UnreadableError` says why that cannot be done."""
    if ex not in _READ:
        try:
            _READ[ex] = _read(ex)
        except UnreadableError as error:
            _READ[ex] = str(error)
    if isinstance(found := _READ[ex], str):
        raise UnreadableError(found)
    return found


def precision(ex: Explainer, found: Split) -> float:
    """The relative rounding error of the coarsest floats on the way through the model."""
    schemas = [schema for schema in (ex.schema, found.schema) if not schema.all_float]
    dtypes = map(storage, {column.dtype for schema in schemas for column in schema.columns})
    return max([ex.precision, *(float(np.finfo(d).eps) for d in dtypes if d.kind == "f")])


def agree(ex: Explainer, found: Split, ours: Array, own: Array) -> bool:
    """Whether predictions are the model's ``own``, to its rounding."""
    tolerance = max(1e-11, 32 * precision(ex, found)) * np.abs(own).max()
    return ours.shape == own.shape and bool((np.abs(ours - own) <= tolerance).all())


def _read(ex: Explainer) -> Split:
    if ex.adapter.source is None:
        raise UnreadableError("The model is given as a function, so its structure cannot be read.")
    steps, final = take_apart(ex.adapter.source)
    if not steps:
        owner, filler = read_only(np.arange(len(ex.features))), ex.data.values[0]
        return Split(
            final,
            ex.schema,
            owner,
            (),
            frozenset(),
            filler,
            ex.adapter,
            ex.pick_outputs,
            ex.batch_size,
        )
    slow = {j for j, column in enumerate(ex.schema.columns) if column.categorical}
    plain = (column.is_number and not column.boxed for column in ex.schema.columns)
    outputs = [Output(j, () if is_plain else None) for j, is_plain in enumerate(plain)]
    try:
        for step in steps:
            outputs = trace(step, outputs, slow)
        read = partial(_probed, ex, tuple(steps), final, outputs, frozenset(slow))
        if (codes := values_to_try(outputs, ex.data)) is not None:
            with suppress(ValueError, TypeError):  # the steps may refuse some rows of the data
                return read(codes)
        return read(None)
    except UnreadableError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableError(f"The Pipeline's steps could not be read: {error}") from error


def _probed(
    ex: Explainer,
    steps: tuple[Any, ...],
    final: Any,
    outputs: list[Output],
    slow: frozenset[int],
    codes: dict[int, Array] | None,
) -> Split:
    """One run of the steps tests the reading, and shows a replica these ``codes``."""
    # Rows of the data, and then the same cells with each column shuffled on its own.
    rows = ex.data.values[np.arange(N_PROBES) * (len(ex.data) - 1) // (N_PROBES - 1)]
    source = np.random.default_rng(0).random(rows.shape).argsort(axis=0)
    shuffled = np.take_along_axis(rows, source, axis=0)
    probes = np.vstack([rows, shuffled, ex.watched, _stack(rows[0], codes or {})])
    table = _apply(steps, ex.schema, probes)
    schema, owner = _schema_of(table, final), read_only(np.array([o.owner for o in outputs], int))
    last = adapt(final, None, ex.scale, list(schema.names) if schema.named else None)
    found = Split(final, schema, owner, steps, slow, rows[0], last, ex.pick_outputs, ex.batch_size)
    matrix = _encode(schema, table)
    _check_probes(found, matrix, source)
    dense = _dense(matrix)
    scores = call_model(last, schema, dense[2 * N_PROBES :][: len(ex.watched)])[0]
    if not agree(ex, found, ex.pick_outputs(scores), ex.watched_scores):
        raise UnreadableError(
            "The Pipeline's steps and last estimator do not give its predictions."
        )
    replica = None if codes is None else Replica.of(outputs, probes, dense)
    n_nonzero = int(np.count_nonzero(dense, axis=1).max())
    return _with_levels(replace(found, n_nonzero=n_nonzero, replica=replica), ex.schema)


def _stack(filler: Array, codes: Mapping[int, Array]) -> Array:
    """Rows of which the i-th holds the i-th code of every column that has so many."""
    rows = np.tile(filler, (max(map(len, codes.values()), default=0), 1))
    for j, column in codes.items():
        rows[: len(column), j] = column
    return rows


def _with_levels(found: Split, schema: Schema) -> Split:
    """Teach the split every level of the data, of which the probe rows show only some."""
    pairs = zip(found.owner.tolist(), found.schema.columns, strict=True)
    labelled = {j for j, column in pairs if column.categorical and not column.boolean}
    n_levels = {j: len(getattr(schema.columns[j], "levels", ())) for j in sorted(labelled)}
    grown = replace(found, n_levels=dict.fromkeys(n_levels, 0)).schema_for(schema)
    if n_levels:
        holed = found.filler[None].copy()
        holed[:, list(n_levels)] = np.nan
        with suppress(ValueError):  # an imputer makes a level of it; other steps may refuse it
            grown = grown.encode(found.apply(schema, holed)).schema
    return replace(found, schema=grown, n_levels=n_levels)


def _check_probes(found: Split, matrix: Any, source: Array) -> None:
    """Each output must follow its owner's cells through the shuffle, and no other column's."""
    if found.sparse and "xgboost" in libraries_of(found.final) and not matrix.data.all():
        raise UnreadableError(
            "The Pipeline's sparse output stores zeros, which XGBoost tells from absent entries."
        )
    before, after = np.split(_dense(matrix[: 2 * N_PROBES]), 2)
    if before.shape[1] == len(found.owner):
        # An output without an owner is constant, so any shuffle will do for it.
        expected = np.take_along_axis(before, source[:, np.maximum(found.owner, 0)], axis=0)
        constant = before[:, found.owner == NOBODY]
        dtypes = map(storage, {column.dtype for column in found.schema.columns})
        tolerance = 1e-5 if np.dtype(np.float32) in dtypes else 1e-11
        same = np.allclose(after, expected, tolerance, tolerance, equal_nan=True)
        if same and (constant == constant[0]).all():
            return
    raise UnreadableError("On probe rows, the Pipeline's steps did not work column by column.")


def _apply(steps: Any, schema: Schema, values: Array) -> Any:
    table = schema.decode(values)
    for step in steps:
        table = step.transform(table)
    return table


def _schema_of(table: Any, final: Any) -> Schema:
    container = container_of(table)
    if container.kind in ("pandas", "polars"):
        return Table.of(table).schema
    dtype = table.dtype
    if dtype.kind != "f":
        cells = table.flat if container.kind == "numpy" else ()
        # Stacking booleans beside numbers gives objects. Only CatBoost tells these from floats.
        if "catboost" in libraries_of(final) or any(isinstance(cell, str) for cell in cells):
            return Table.of(table).schema
        dtype = np.dtype(float)
    columns = tuple(Real(f"x{k}", dtype) for k in range(table.shape[1]))
    return Schema(columns, container, named=False)


def _encode(schema: Schema, table: Any) -> Any:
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


def _dense(matrix: Any) -> Array:
    dense: Array = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    return dense
