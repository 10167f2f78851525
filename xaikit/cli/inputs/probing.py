"""A few predictions, to find what a model minds but does not record."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs.expected import Expected
from xaikit.core.checks import listing
from xaikit.core.model import Model

PROBED_ROWS, MAX_CODES = 200, 50
_KINDS = {"i": "numbers", "u": "numbers", "f": "numbers", "b": "booleans", "M": "dates"}


def try_model(model: Model, X: pd.DataFrame, file: str) -> None:
    """If the model refuses the table, say how its columns were read."""
    lacking, infinite = X.isna(), X.select_dtypes("float").abs() == np.inf
    odd = pd.concat([lacking, infinite], axis=1).to_numpy(bool, na_value=False)
    probes = X.iloc[np.unique([0, *odd.argmax(axis=0)])[:PROBED_ROWS]]
    try:
        model.predict(probes.to_numpy() if model.takes_array else probes)
    except Exception as error:  # a model can raise anything
        columns: dict[str, list[Hashable]] = {}
        for name, dtype in X.dtypes.items():
            columns.setdefault(_KINDS.get(dtype.kind, "labels"), []).append(name)
        columns["missing values"] = list(X.columns[lacking.any()])
        columns["infinite values"] = list(infinite.columns[infinite.any()])
        read = "; ".join(
            f"{kind} in {listing(names, 6)}" for kind, names in columns.items() if names
        )
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise ValueError(
            f"The model cannot predict from {file} ({cause}). It has {read}."
        ) from error


def coded_columns(
    model: Model, X: pd.DataFrame, expected: Mapping[Hashable, Expected], *, probe: bool
) -> list[Hashable]:
    """Columns of codes with gaps, such as 4, 6 and 8 cylinders, where no method may try a 5.

    An encoder lists its codes. A formula does not, so with ``probe`` the model is asked.
    """
    coded = []
    for name, column in X.select_dtypes("number").items():
        values = np.sort(column.dropna().unique())
        gaps = np.flatnonzero((np.diff(values) != 1) | (column.dtype.kind == "f"))
        if len(gaps) and expected[name].levels:
            coded.append(name)
        elif len(gaps) and probe and len(values) <= MAX_CODES:
            row = X[:1].copy()
            row[name] = values[gaps[0]] + (values[gaps[0] + 1] - values[gaps[0]]) / np.pi
            try:
                model.predict(row)
            except Exception:  # each formula engine has its own class of error
                coded.append(name)
    return coded


def check_hidden_labels(catboost: Any, table: pd.DataFrame, names: list[Hashable]) -> None:
    """CatBoost keeps only hashes of its labels, and takes any other text without a word.

    A column that the model uses must therefore predict unlike a made-up label. If it does so only
    with the space that follows a file's commas, the ``table`` gets that space back.
    """
    probes = table[names].iloc[:: max(1, len(table) // PROBED_ROWS)]
    used = catboost.get_feature_importance()
    for name in (names[j] for j in catboost.get_cat_feature_indices() if used[j] > 1):
        labels = probes[name].astype(str)
        trials = (probes.astype({name: object}) for _ in range(3))
        scores = []
        for trial, values in zip(trials, ("never seen", labels, " " + labels), strict=True):
            trial[name] = values
            scores.append(catboost.predict(trial, prediction_type="RawFormulaVal"))
        as_read, padded = (not np.array_equal(scores[0], other) for other in scores[1:])
        if not as_read and padded:
            table[name] = " " + table[name].astype(str)
        elif not as_read and labels.nunique() > 1:
            raise ValueError(
                f"The model treats all labels of {name!r} ({listing(labels.unique(), 3)}) as new. "
                "Spell them as in fitting, or pass --new-labels if that is right."
            )
