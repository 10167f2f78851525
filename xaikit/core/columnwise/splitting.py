"""Read a model as column-wise steps and a last estimator, and test that reading."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.adapters import adapt
from xaikit.core.checks import Array, read_only
from xaikit.core.columns import Real, storage
from xaikit.core.columnwise.parts import Split, as_dense, encode_output, run_steps, stack
from xaikit.core.columnwise.replica import Replica, values_to_try
from xaikit.core.columnwise.steps import NOBODY, Output, take_apart, trace
from xaikit.core.containers import container_of
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, libraries_of
from xaikit.core.readings import readings
from xaikit.core.schema import Schema, Table
from xaikit.core.scores import call_model

N_PROBES = 16

#: Each explainer's split, or the reason why it has none.
_READ: WeakKeyDictionary[Explainer, Split | str] = readings()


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
    probes = np.vstack([rows, shuffled, ex.watched, stack(rows[0], codes or {})])
    table = run_steps(steps, ex.schema, probes)
    schema, owner = _schema_of(table, final), read_only(np.array([o.owner for o in outputs], int))
    last = adapt(final, None, ex.scale, list(schema.names) if schema.named else None)
    found = Split(final, schema, owner, steps, slow, rows[0], last, ex.pick_outputs, ex.batch_size)
    matrix = encode_output(schema, table)
    _check_probes(found, matrix, source)
    dense = as_dense(matrix)
    scores = call_model(last, schema, dense[2 * N_PROBES :][: len(ex.watched)])[0]
    if not agree(ex, found, ex.pick_outputs(scores), ex.watched_scores):
        raise UnreadableError(
            "The Pipeline's steps and last estimator do not give its predictions."
        )
    replica = None if codes is None else Replica.of(outputs, probes, dense)
    n_nonzero = int(np.count_nonzero(dense, axis=1).max())
    return _with_levels(replace(found, n_nonzero=n_nonzero, replica=replica), ex.schema)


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
