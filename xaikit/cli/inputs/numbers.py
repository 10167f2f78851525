"""Numbers with a decimal point or a decimal comma. The whole file says which it uses."""

import contextlib
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from xaikit.cli.inputs.cells import Cells
from xaikit.core.checks import Array

MARKS = {".": "point", ",": "comma"}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
_GROUPING = {".": ", '", ",": ". '"}
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:e[+-]?\d+)?|inf|infinity)",
        re.IGNORECASE,
    )
    for mark, groups in _GROUPING.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", groups) for mark, groups in _GROUPING.items()}


def as_number(cell: Any, mark: str) -> float | None:
    if not isinstance(cell, str):
        return float(cell) if type(cell) in (int, float, Decimal) else None
    text = cell.strip().translate(_TYPOGRAPHY)
    return float(text.translate(_TO_PLAIN[mark])) if _PATTERNS[mark].fullmatch(text) else None


def are_numbers(cells: Cells) -> list[bool]:
    return [any(as_number(cell, mark) is not None for mark in MARKS) for cell in cells.distinct]


def readings(cells: Cells, marks: Sequence[str]) -> dict[str, Array]:
    """Each row's value, under each decimal mark that makes numbers of all the cells."""
    # The first cells rule out most marks at no cost.
    first = [cell for cell in cells.column.iloc[:8].tolist() if not pd.isna(cell)]
    likely = [mark for mark in marks if all(as_number(cell, mark) is not None for cell in first)]
    found = {mark: _read_all(cells, mark) for mark in likely}
    return {mark: values for mark, values in found.items() if values is not None}


def _read_all(cells: Cells, mark: str) -> Array | None:
    if (texts := cells.texts) is not None:
        if mark == ",":  # a point then groups digits, and must not pass for the decimal mark
            texts = pc.replace_substring(pc.replace_substring(texts, ".", "'"), ",", ".")
        with contextlib.suppress(pa.ArrowInvalid):  # the loop knows more ways to write a number
            plain = np.asarray(texts.cast(pa.float64()))
            if np.isnan(plain).sum() == texts.null_count:
                return plain
    elif pd.api.types.infer_dtype(cells.column) in ("floating", "mixed-integer-float"):
        return np.asarray(cells.column.to_numpy(float, na_value=np.nan))
    values = []
    for cell in cells.distinct:
        if (value := as_number(cell, mark)) is None:
            return None
        values.append(value)
    return np.append(values, np.nan)[cells.codes]


def not_numbers(cells: Cells, marks: Sequence[str], remedy: str) -> ValueError:
    """The error for the first cell that the likelier mark cannot read."""
    unread = {m: [as_number(cell, m) is None for cell in cells.distinct] for m in marks}
    mark = min(marks, key=lambda m: cells.share(unread[m]))
    k = unread[mark].index(True)
    if are_numbers(cells)[k]:
        return ValueError(
            f"{cells.describe(k)}, where numbers have a decimal {MARKS[mark]}. Correct the cell."
        )
    return ValueError(f"{cells.describe(k)}, which is not a number. {remedy}")


def settle(columns: Sequence[tuple[Cells, dict[str, Array]]]) -> list[pd.Series]:
    """Each column's numbers. 1.234 could be either of two, and other cells must say which."""
    telling = {next(iter(found)): cells for cells, found in columns if len(found) == 1}
    if len(telling) > 1:
        point, comma = (
            telling[mark].describe(
                [as_number(cell, other) for cell in telling[mark].distinct].index(None)
            )
            for mark, other in (".,", ",.")
        )
        raise ValueError(f"{point}, but {comma}. Use one decimal mark, or name it with --decimal.")
    if not telling:
        for cells, found in columns:
            _check_one_reading(cells, found["."], found[","])
    mark = next(iter(telling), ".")
    return [_whole_if_possible(found[mark], cells) for cells, found in columns]


def _check_one_reading(cells: Cells, point: Array, comma: Array) -> None:
    differing = np.flatnonzero((point != comma) & ~np.isnan(point))
    if cells.body.sep == "," or cells.body.typed:  # there, nobody writes thousands with points
        differing = differing[abs(point[differing]) > abs(comma[differing])]
    if len(differing):
        i = differing[0]
        raise ValueError(
            f"{cells.describe(cells.codes[i])}, which could be {point[i]:g} or {comma[i]:g}. "
            "Name the decimal mark with --decimal point or --decimal comma."
        )


def _whole_if_possible(values: Array, cells: Cells) -> pd.Series:
    if (values != values.round()).any(where=~np.isnan(values)):
        return pd.Series(values)
    if (abs(values) >= 2**53).any():  # too long for a float
        digits = all(re.fullmatch(r"-?\d+", str(cell).strip()) for cell in cells.distinct)
        return cells.spread(list(map(int, cells.distinct))) if digits else pd.Series(values)
    return pd.Series(values if np.isnan(values).any() else values.astype(np.int64))
