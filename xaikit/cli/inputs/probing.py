"""A few predictions, to find what a model minds but does not record."""

import re
import warnings
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs.expected import Expected
from xaikit.cli.inputs.layout import Body
from xaikit.cli.inputs.sheets import cell_text
from xaikit.core.checks import listing
from xaikit.core.model import Model

PROBED_ROWS, MAX_CODES = 200, 50
_KINDS = {"i": "numbers", "u": "numbers", "f": "numbers", "b": "booleans", "M": "dates"}


def restore_labels(
    model: Model, X: pd.DataFrame, body: Body, unknown: list[Hashable], missing: Collection[str]
) -> pd.DataFrame:
    """Find the labels that were read as a number (007), a date, or missing (NA, for Namibia).

    ``unknown`` names the columns whose labels the model does not record. It knows a label if it
    predicts from it unlike from the cell as it was read, and unlike from a made-up label.
    """
    X = X.copy()
    cells = body.cells.iloc[:, body.positions(unknown)].set_axis(X.index)
    written = {name: cells.iloc[:, j] for j, name in enumerate(unknown)}
    for name, column in written.items():
        dates = X[name].dtype.kind == "M"
        pattern = r".+" if dates else r"0\d+"
        texts = [c for c in column.unique() if isinstance(c, str) and re.fullmatch(pattern, c)]
        labels = column[column.isin(texts) & X[name].notna()]
        if len(labels) and X[name].dtype.kind in "ifM":
            own, as_read, made_up = _trials(model, X, name, labels, "0" + labels)
            # A model that parses dates itself might take the month for the day.
            if _differs(own, as_read, made_up) and (not dates or _same(as_read, made_up)):
                X[name] = column.map(cell_text).where(X[name].notna())
    for name, column in written.items():
        marked = (column == "NA") & X[name].isna()
        unsaid = marked.any() and X[name].dtype.kind == "O" and "NA" not in missing
        if unsaid and _differs(*_trials(model, X, name, column[marked], "QZ")):
            raise ValueError(
                f"{body.place(int(marked.argmax()))}: {name!r} holds 'NA', which the model seems "
                "to know as a label. Pass --missing '' to keep it, or --missing NA."
            )
    return X


def _trials(
    model: Model, X: pd.DataFrame, name: Hashable, labels: pd.Series, made_up: Any
) -> list[Any]:
    """Predictions with the labels, the cells as read, and made-up labels; None where refused."""
    rows = X.loc[labels.index]
    # The model may refuse a row for a gap in another column.
    whole = rows.drop(columns=[name]).notna().all(axis=1)
    rows, found = (rows[whole] if whole.any() else rows)[:PROBED_ROWS], list[Any]()
    for values in (labels, X[name], made_up):
        trial = rows.copy()
        trial[name] = values
        try:
            with warnings.catch_warnings(action="ignore"):  # of the made-up labels
                scores = np.asarray(model.predict(trial.to_numpy() if model.takes_array else trial))
            found.append(scores if np.isfinite(scores).all() else None)
        except Exception:  # a model can raise anything
            found.append(None)
    return found


def _same(first: Any, second: Any) -> bool:
    return first is not None and second is not None and np.allclose(first, second, 1e-9, 0)


def _differs(own: Any, *others: Any) -> bool:
    return own is not None and not any(_same(own, other) for other in others)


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

    A column that the model uses must therefore predict unlike a made-up label. If it does so more
    often in another spelling of the same values, the ``table`` gets that spelling.
    """
    step = max(1, len(table) // PROBED_ROWS)
    used = catboost.get_feature_importance()

    def margins(name: Hashable, labels: Any) -> Any:
        trial = table[names].iloc[::step].astype({name: object})
        trial[name] = labels
        return catboost.predict(trial, prediction_type="RawFormulaVal")

    for j in (j for j in catboost.get_cat_feature_indices() if used[j] > 0):
        name, labels = names[j], table[names[j]].astype(str)
        unseen = margins(name, "never seen")
        spellings = [labels, " " + labels]  # with the space that follows a file's commas
        if (flags := labels.str.lower()).isin(["true", "false"]).all():
            # CatBoost hashes a boolean as 1 or 0.
            spellings += [flags.map({"true": "1", "false": "0"}), flags.str.title()]
        if labels.str.isdigit().all():  # a spreadsheet makes 501 of 00501
            spellings.append(labels.str.zfill(int(labels.str.len().max())))
        counts = [int((margins(name, s) != unseen).sum()) for s in spellings]
        known = spellings[int(np.argmax(counts))] if any(counts) else None
        if known is None and used[j] > 1 and labels.nunique() > 1:
            raise ValueError(
                f"The model treats all labels of {name!r} ({listing(labels.unique(), 3)}) as new. "
                "Spell them as in fitting, or pass --new-labels if that is right."
            )
        if known is not None and known is not labels:
            table[name] = known
