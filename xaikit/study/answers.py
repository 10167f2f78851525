"""Whatever a method returns, as one number for each row, feature and output."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, listing
from xaikit.core.explainer import Explainer
from xaikit.core.result import Result, label_index
from xaikit.core.schema import Table, pick_columns
from xaikit.local.attribution import Attribution
from xaikit.local.surrogates.surrogate import LocalSurrogate

UNDECLARED = "undeclared"


@dataclass(frozen=True, eq=False)
class Answer:
    #: Rows × features × outputs. The standard errors are NaN where the method gives none.
    values: Array
    stderr: Array
    quantity: str = UNDECLARED


def read_answer(
    found: Any, features: tuple[Hashable, ...], outputs: tuple[Hashable, ...], n_rows: int
) -> Answer:
    """Results, tables and Series align by feature name; arrays go by position."""
    shape = (n_rows, len(features), len(outputs))
    if isinstance(found, Result):
        if found.outputs != outputs and len(outputs) == 1 and outputs[0] in found.outputs:
            found = found.select(outputs[0])
        answer = _from_result(found, features)
    elif isinstance(found, tuple) and len(found) == 2 and np.ndim(found[0]):
        answer = Answer(_from_numbers(found[0], features), _from_numbers(found[1], features))
    else:
        values = _from_numbers(found, features)
        answer = Answer(values, np.full(values.shape, np.nan))
    for array in (answer.values, answer.stderr):
        if [n for n in array.shape if n != 1] != [n for n in shape if n != 1]:
            raise ValueError(
                f"The attributions have shape {array.shape}, but there are {n_rows} rows, "
                f"{len(features)} features and {len(outputs)} outputs."
            )
    if not np.isfinite(answer.values).all():
        raise ValueError("The attributions hold NaN or infinity.")
    return replace(answer, values=answer.values.reshape(shape), stderr=answer.stderr.reshape(shape))


def row_positions(name: str, found: Any, rows: Table | pd.Index) -> Array:
    """Where the attributions have these rows, or these labels. Unlabelled ones go by position."""
    labels = rows.labels if isinstance(rows, Table) else rows
    table = found.table if isinstance(found, Attribution | LocalSurrogate) else None
    own = found.index if isinstance(found, pd.DataFrame) else getattr(table, "labels", None)
    at: Array = np.arange(len(labels))
    if own is None or own.equals(labels):
        pass
    elif own.is_unique and labels.isin(own).all():
        at = own.get_indexer(labels)
    elif table is not None or not own.equals(pd.RangeIndex(len(own))):
        raise ValueError(
            f"The attributions in {name} are for the rows {listing(own)}, not {listing(labels)}."
        )
    if table is not None and isinstance(rows, Table):
        theirs = rows.schema.encode(table.to_frame()).values[at]
        if not np.array_equal(theirs, rows.values, equal_nan=True):
            raise ValueError(f"The rows in {name} have the same labels, but other values.")
    return at


def quantity_of(found: Any, ex: Explainer, declared: str | None) -> str:
    """What was estimated. Shares of another mean than the explainer's are another quantity."""
    if not isinstance(found, Result):
        return declared or UNDECLARED
    quantity, background = found.provenance.quantity, found.provenance.arguments.get("background")
    if declared or not quantity.startswith(("marginal", "break-down")):
        return declared or quantity
    # A random sample of the data estimates the values against all of it.
    if isinstance(background, Integral) or not isinstance(found, Attribution):
        return quantity
    mean = np.average(ex.predictions, axis=0, weights=ex.sample_weight)
    rounding = max(1e-6, 100 * ex.precision) * np.abs(ex.predictions).max()
    same = (np.abs(found.base_values - mean) <= rounding).all()
    return quantity if same else f"{quantity} from a base of {found.base_values[0, 0]:.6g}"


def _from_result(found: Result, features: tuple[Hashable, ...]) -> Answer:
    if isinstance(found, Attribution):
        values, stderr = found.phi, found.phi_stderr
    elif isinstance(found, LocalSurrogate) and not hasattr(found, "rules"):
        values, stderr = found.coefficients, found._stderr
    else:
        raise TypeError(
            f"A {type(found).__name__} has no number for each feature. "
            "Pass Shapley values, a break-down, LIME's weights, or a table of rows × features."
        )
    if found.features != features:
        if set(found.features) != set(features):
            raise ValueError(
                f"The attributions are for {listing(found.features)}, and the features are "
                f"{listing(features)}. Groups and interactions cannot be compared with features."
            )
        at = label_index(found.features).get_indexer(label_index(features))
        values, stderr = values[:, at], stderr[:, at]
    return Answer(values, stderr, found.provenance.quantity)


def as_table(found: Any) -> Any:
    """A Series or a dict by feature is one row."""
    return pd.Series(found).to_frame().T if isinstance(found, pd.Series | dict) else found


def _from_numbers(found: Any, features: tuple[Hashable, ...]) -> Array:
    found = as_table(found)
    if isinstance(found, pd.DataFrame):
        numbered = isinstance(found.columns, pd.RangeIndex) and set(found) != set(features)
        found = found if numbered else pick_columns(found, features, "The table of attributions")
    try:
        return np.array(found, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(
            f"Attributions must be an xaikit result, a table or an array, not {found!r:.60}."
        ) from None
