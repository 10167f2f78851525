"""A file's columns in the types that the model expects."""

import math
import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs import numbers
from xaikit.cli.inputs.cells import Cells
from xaikit.cli.inputs.dates import read_dates
from xaikit.cli.inputs.expected import Expected
from xaikit.cli.inputs.labels import read_labels
from xaikit.cli.inputs.layout import Body
from xaikit.cli.inputs.sheets import Spelling, cell_text

MISSING = {"", "NA"}
#: These can be labels too, so they are missing only among numbers, or if the model lacks them.
LIKELY_MISSING = {"NaN", "nan", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "NaT"}
_TRUTH = {"true": True, "false": False}
SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|summe|gesamt):?", re.IGNORECASE)


def read_columns(
    body: Body,
    expected: Mapping[Hashable, Expected],
    spelling: Spelling,
    notes: list[str],
    *,
    classes: Hashable = None,
    new_labels: bool = False,
) -> pd.DataFrame:
    """The expected columns, under the model's names. ``classes`` names one with no new labels.

    Whatever a reader should know of the reading joins ``notes``.
    """
    marks = [spelling.decimal] if spelling.decimal else list(numbers.MARKS)
    columns: dict[Hashable, Any] = {}
    numeric = []
    for (name, wanted), j in zip(expected.items(), body.positions(list(expected)), strict=True):
        column = body.cells[j]
        if body.typed and not spelling.missing and _is_ready(column, wanted):
            columns[name] = column
            continue
        cells = Cells(body, name, column)
        if wanted.kind != "text":
            present = cells.without(_with_named(MISSING | LIKELY_MISSING, spelling))
            if (found := _without_labels(present, wanted, marks)) is not None:
                columns[name] = found
                numeric += [(present, found)] if isinstance(found, dict) else []
                continue
        new = "none" if name == classes else "all" if new_labels else "plausible"
        present = cells.without(_missing_labels(cells, wanted, spelling))
        columns[name] = read_labels(present, wanted.levels, notes, new=new)
    columns |= zip((cells.name for cells, _ in numeric), numbers.settle(numeric), strict=True)
    frame = pd.DataFrame(
        {name: _as_wanted(name, columns[name], expected[name]) for name in expected}, copy=False
    )
    if not body.typed:
        _check_last_row(body, frame)
    return frame


def _is_ready(column: pd.Series, wanted: Expected) -> bool:
    """Whether a column with a type of its own needs no reading."""
    if wanted.kind == "text":
        return column.dtype.kind == "O" and set(column.dropna().unique()) <= set(wanted.levels)
    return wanted.kind == "any" or column.dtype.kind != "O"


def _without_labels(cells: Cells, wanted: Expected, marks: list[str]) -> Any:
    """Booleans or dates as a column, numbers as their readings, and None for labels."""
    if found := numbers.readings(cells, marks):
        return found
    if all(cell_text(cell).lower() in _TRUTH for cell in cells.distinct):
        return cells.spread([_TRUTH[cell_text(cell).lower()] for cell in cells.distinct])
    remedy = "Correct the cell, or pass it to --missing if it marks a missing value."
    if wanted.kind == "number":
        raise numbers.not_numbers(cells, marks, f"The model needs one. {remedy}")
    if cells.share(numbers.are_numbers(cells)) > 0.5:
        remedy += f" If the column holds labels, pass --text {cells.name}."
        raise numbers.not_numbers(cells, marks, remedy)
    return read_dates(cells)


def _missing_labels(cells: Cells, wanted: Expected, spelling: Spelling) -> set[str]:
    if cells.body.typed:
        return _with_named(set(), spelling)
    known = {cell_text(level).casefold() for level in wanted.levels if isinstance(level, str)}
    both = "na" in known and any(map(pd.isna, wanted.levels))
    if (
        both
        and "NA" in cells.distinct
        and "" not in cells.distinct
        and not {"", "NA"} & set(spelling.missing)
    ):
        raise ValueError(
            f"{cells.describe(cells.distinct.index('NA'))}, which the model knows both as a "
            "label and as missing. Pass --missing NA, or --missing '' to keep the label."
        )
    usual = MISSING | (LIKELY_MISSING if known else set())
    return _with_named({word for word in usual if word.casefold() not in known}, spelling)


def _with_named(usual: set[str], spelling: Spelling) -> set[str]:
    """The words for a missing value. A code such as -999 is also saved as -999.0."""
    named = {word + zero for word in spelling.missing if word for zero in ("", ".0", ",0")}
    return {"", *named} if "" in spelling.missing else usual | named


def _as_wanted(name: Hashable, column: pd.Series, wanted: Expected) -> pd.Series:
    if wanted.kind == "text" and column.isna().all():
        column = column.astype(object)
    if not wanted.category or not (wanted.levels or column.dtype.kind == "O"):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    new = sorted(set(column.dropna().unique().tolist()) - set(wanted.levels))
    if wanted.garbled and not wanted.matches(new):
        raise ValueError(
            f"This XGBoost release confuses labels that are not ASCII, such as those of {name!r}, "
            "unless the file has just the labels of fitting. Fit again with a newer release."
        )
    return column.astype(pd.CategoricalDtype([*wanted.levels, *new]))


def _check_last_row(body: Body, frame: pd.DataFrame) -> None:
    """A row of totals would pass for one more case."""
    telling = sums = 0
    for _, column in frame.select_dtypes("number").items():
        values = column.to_numpy(float)
        last, above = values[-1], values[:-1][~np.isnan(values[:-1])]
        # In a short column of small numbers, the last can equal the sum by chance.
        if np.isfinite(last) and np.count_nonzero(above) > 2:
            telling += 1
            sums += last != 0 and math.isclose(last, above.sum(), rel_tol=1e-6)
    incomplete = frame.iloc[-1].isna().any()
    summed = sums >= (1 if incomplete else max(2, telling / 2))
    named = any(
        SUMMARY.fullmatch(cell_text(column.iloc[-1])) and not column.duplicated().iloc[-1]
        for _, column in body.cells.iloc[:, :2].items()
    )
    if summed or (named and incomplete):
        raise ValueError(f"{body.place(-1)} looks like a row of totals, not a case. Remove it.")
