"""Read a model as column-wise steps and a last estimator, and test that reading."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xaikit.core.adapters import adapt
from xaikit.core.checks import Array, evenly, read_only
from xaikit.core.columns import storage
from xaikit.core.columnwise.parts import Split, as_dense, encode_output, run_steps, stack
from xaikit.core.columnwise.replica import Replica, values_to_try
from xaikit.core.columnwise.steps import NOBODY, Output, sklearn_name, take_apart, trace
from xaikit.core.containers import container_of
from xaikit.core.explainer import Explainer
from xaikit.core.model import Model, UnreadableError, libraries_of
from xaikit.core.readings import read_once
from xaikit.core.schema import Schema, Table, matrix_schema

N_PROBES = 16
#: A replica's rows are dense, and past this width making them sparse costs more than a call.
_SPARSE_WIDTH = 200


class _Traced(NamedTuple):
    """What the steps' classes and attributes say, before any of them is run."""

    steps: tuple[Any, ...]
    final: Any
    outputs: list[Output]
    slow: frozenset[int]
    #: What a replica must see transformed; None if there can be none.
    codes: dict[int, Array] | None


@read_once
def split(ex: Explainer) -> Split:
    """Read the explainer's model. :class:`UnreadableError` says why that cannot be done."""
    traced = _traced(ex)
    if not traced.steps:
        return _parts(ex, traced, ex.schema, ex.adapter)
    with _reading():
        if traced.codes is not None:
            with suppress(ValueError, TypeError):  # the steps may refuse some rows of the data
                return _probed(ex, traced, traced.codes)
        return _probed(ex, traced, None)


@read_once
def replicated(ex: Explainer) -> Split | None:
    """The split, if it has a replica and that saves the long call of a ColumnTransformer."""
    if "ColumnTransformer" in map(sklearn_name, take_apart(ex.adapter.source)[0]):
        with suppress(UnreadableError), _reading():
            if _traced(ex).codes is not None and (found := split(ex)).replica:
                found.reference(ex.schema, np.empty((0, len(found.owner))))
                return found
    return None


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableError(f"The Pipeline's steps could not be read: {error}") from error


@read_once
def _traced(ex: Explainer) -> _Traced:
    if ex.adapter.source is None:
        raise UnreadableError("The model is given as a function, so its structure cannot be read.")
    steps, final = take_apart(ex.adapter.source)
    if not steps:
        return _Traced((), final, [], frozenset(), None)
    slow = {j for j, column in enumerate(ex.schema.columns) if column.categorical}
    plain = (column.is_number and not column.boxed for column in ex.schema.columns)
    outputs = [Output(j, () if is_plain else None) for j, is_plain in enumerate(plain)]
    with _reading():
        for step in steps:
            outputs = trace(step, outputs, slow)
    return _Traced(tuple(steps), final, outputs, frozenset(slow), values_to_try(outputs, ex.data))


def _parts(ex: Explainer, traced: _Traced, schema: Schema, last: Model) -> Split:
    steps, final, outputs, slow, _ = traced
    owners = [output.owner for output in outputs] if steps else range(len(ex.features))
    owner, filler = read_only(np.array(owners, int)), ex.data.values[0]
    mixed = [table for table in (ex.schema, schema) if not table.all_float]
    dtypes = map(storage, {column.dtype for table in mixed for column in table.columns})
    precision = max([ex.precision, *(float(np.finfo(d).eps) for d in dtypes if d.kind == "f")])
    ending = (last, ex.pick_outputs, ex.batch_size, precision)
    return Split(final, schema, owner, steps, slow, filler, *ending)


def _probed(ex: Explainer, traced: _Traced, codes: dict[int, Array] | None) -> Split:
    """One run of the steps tests the reading, and shows a replica these ``codes``."""
    # Rows of the data, and then the same cells with each column shuffled on its own.
    rows = ex.data.values[evenly(len(ex.data), N_PROBES)]
    source = np.random.default_rng(0).random(rows.shape).argsort(axis=0)
    shuffled = np.take_along_axis(rows, source, axis=0)
    probes = np.vstack([rows, shuffled, ex.watched, stack(rows[0], codes or {})])
    table = run_steps(traced.steps, ex.schema, probes)
    schema = _schema_of(table, traced.final)
    last = adapt(traced.final, None, ex.scale, list(schema.names) if schema.named else None)
    found = _parts(ex, traced, schema, last)
    matrix = encode_output(schema, table)
    _check_probes(found, matrix, source)
    dense = as_dense(matrix)
    watched = dense[2 * N_PROBES :][: len(ex.watched)].copy(), ex.watched_scores
    too_wide = found.sparse and len(found.owner) > _SPARSE_WIDTH
    replica = None if codes is None or too_wide else Replica.of(traced.outputs, probes, dense)
    n_nonzero = int(np.count_nonzero(dense, axis=1).max())
    found = replace(found, n_nonzero=n_nonzero, watched=watched, replica=replica)
    return _with_levels(found, ex.schema)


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
    before, after = np.split(as_dense(matrix[: 2 * N_PROBES]), 2)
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


def _schema_of(table: Any, final: Any) -> Schema:
    container = container_of(table)
    if container.named:
        return Table.of(table).schema
    dtype = table.dtype
    if dtype.kind != "f":
        cells = table.flat if container.kind == "numpy" else ()
        # Stacking booleans beside numbers gives objects. Only CatBoost tells these from floats.
        if "catboost" in libraries_of(final) or any(isinstance(cell, str) for cell in cells):
            return Table.of(table).schema
        dtype = np.dtype(float)
    return matrix_schema(table.shape[1], dtype, container)
