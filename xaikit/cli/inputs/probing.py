"""A few predictions, to find what a model minds but does not record."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs.expected import Expected
from xaikit.core.checks import Array, listing
from xaikit.core.model import Model

PROBED_ROWS, MAX_CODES = 200, 50
_KINDS = {"i": "numbers", "u": "numbers", "f": "numbers", "b": "booleans", "M": "dates"}


def predict(model: Model, rows: pd.DataFrame) -> Any:
    return model.predict(rows.to_numpy() if model.takes_array else rows)


def scores_with(
    model: Model, rows: pd.DataFrame, name: Hashable = None, cells: Any = None
) -> Array | None:
    """The predictions with these cells in the column, or None if the model refuses them."""
    rows = rows.reset_index(drop=True).copy()
    if cells is not None:
        rows[name] = cells
    try:
        with warnings.catch_warnings(action="ignore"):  # of the made-up cells
            scores = np.asarray(predict(model, rows), dtype=float).reshape(len(rows), -1)
    except Exception:  # a model can raise anything
        return None
    return scores if np.isfinite(scores).all() else None


def try_model(model: Model, X: pd.DataFrame, file: str) -> None:
    """If the model refuses the table, say how its columns were read."""
    odd = {"missing values": X.isna(), "infinite values": np.isinf(X.select_dtypes("float"))}
    firsts = [cells.to_numpy(bool, na_value=False).argmax(axis=0) for cells in odd.values()]
    try:
        predict(model, X.iloc[np.unique(np.r_[0, *firsts])[:PROBED_ROWS]])
    except Exception as error:  # a model can raise anything
        columns: dict[str, list[Hashable]] = {}
        for name, dtype in X.dtypes.items():
            columns.setdefault(_KINDS.get(dtype.kind, "labels"), []).append(name)
        columns |= {kind: list(cells.columns[cells.any()]) for kind, cells in odd.items()}
        read = "; ".join(
            f"{kind} in {listing(names, 6)}" for kind, names in columns.items() if names
        )
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        hint = " If it takes dates as text, name them with --text." * ("dates" in columns)
        raise ValueError(
            f"The model cannot predict from {file} ({cause}). It has {read}.{hint}"
        ) from error


def coded_columns(
    model: Model, X: pd.DataFrame, expected: Mapping[Hashable, Expected], *, probe: bool
) -> list[Hashable]:
    """Columns of codes with gaps, such as 4, 6 and 8 cylinders, where no method may try a 5.

    An encoder lists its codes. A formula does not, so with ``probe`` the model is asked.
    """
    coded = []
    names = [name for name in X.columns if probe or expected[name].levels]
    for name, column in X[names].select_dtypes("number").items():
        values = np.sort(column.dropna().unique())
        gaps = np.flatnonzero((np.diff(values) != 1) | (column.dtype.kind == "f"))
        if len(gaps) and expected[name].levels:
            coded.append(name)
        elif len(gaps) and len(values) <= MAX_CODES:
            row = X[:1].copy()
            row[name] = values[gaps[0]] + (values[gaps[0] + 1] - values[gaps[0]]) / np.pi
            try:
                model.predict(row)
            except Exception:  # each formula engine has its own class of error
                coded.append(name)
    return coded
