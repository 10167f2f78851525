"""The user's data, lined up with what the model was fitted on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.containers import Container, container_of, to_pandas
from xaikit.core.model import Model, libraries_of
from xaikit.core.schema import Table, pick_columns


def encode_for(model: Model, X: Any, container: Container, frame: pd.DataFrame | None) -> Table:
    """The data in the columns and container of fitting. ``frame`` is X, if that has names."""
    if isinstance(X, pd.Series):
        raise ValueError("X must be a table, not a Series. For one feature, pass X.to_frame().")
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.names is None:
        raise ValueError("X has one dimension. For one feature, pass X.reshape(-1, 1).")
    if frame is None and (not model.features or container.kind == "sparse"):
        table = Table.of(X)
        _check_width(model, table.values.shape[1])
        return table
    if frame is None:
        frame, container = to_pandas(X, "X"), Container("pandas")
        _check_width(model, frame.shape[1])
        frame = frame.set_axis(list(model.features or ()), axis=1).infer_objects()
    elif not model.features:
        _check_width(model, frame.shape[1])
    columns = frame.columns.tolist()
    names = list(model.features or (name for name in columns if name not in model.ignored))
    used = set(names)
    reordered = [name for name in columns if name in used] != names
    if names != columns:
        frame = to_pandas(pick_columns(frame, names, "X"), "X")
    table = Table.of_frame(
        frame, names, Container("numpy") if model.takes_array else container, True
    )
    return replace(table, schema=replace(table.schema, reordered=True)) if reordered else table


def _check_width(model: Model, width: int) -> None:
    expected = len(model.features) if model.features else model.n_features
    if expected not in (None, width):
        raise ValueError(
            f"X has {width} columns, but the model was fitted on {expected}. "
            "Pass the columns that it was fitted on, in the same order."
        )


def check_stored_zeros(model: Model, table: Any, what: str) -> None:
    """Encoding keeps one kind of zero, and XGBoost knows two."""
    sparse = "xgboost" in libraries_of(model.source) and container_of(table).kind == "sparse"
    if sparse and not table.tocsr().data.all():
        raise ValueError(
            f"{what} stores zeros, which XGBoost tells from absent entries, and these cannot be "
            "kept apart here. Pass a dense table with NaN for the absent entries."
        )
