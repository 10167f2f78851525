"""Numbers with a decimal point or a decimal comma. The whole file says which it uses."""

import contextlib
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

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
_PLAIN = {mark: re.compile(rf"[0-9eE{mark}+-]*") for mark in MARKS}


def as_number(cell: Any, mark: str) -> float | None:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float | Decimal) else None
    text = cell.strip().translate(_TYPOGRAPHY)
    return float(text.translate(_TO_PLAIN[mark])) if _PATTERNS[mark].fullmatch(text) else None


def are_numbers(cells: Cells) -> list[bool]:
    return [any(as_number(cell, mark) is not None for mark in MARKS) for cell in cells.distinct]


def readings(cells: Cells, marks: Sequence[str]) -> dict[str, Array]:
    """The distinct values, under each decimal mark that makes numbers of all the cells."""
    found = {mark: _read_all(cells.distinct, mark) for mark in marks}
    return {mark: values for mark, values in found.items() if values is not None}


def _read_all(distinct: list[Any], mark: str) -> Array | None:
    if set(map(type, distinct)) == {str} and _PLAIN[mark].fullmatch("".join(distinct)):
        with contextlib.suppress(ValueError):  # such as a date, which the loop below finds at once
            return np.array([float(cell.replace(mark, ".")) for cell in distinct])
    values = []
    for cell in distinct:
        if (value := as_number(cell, mark)) is None:
            return None
        values.append(value)
    return np.array(values, dtype=float)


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
    settled = []
    for cells, found in columns:
        mark = next(iter(telling), ".")
        if not telling and len(differing := np.flatnonzero(found["."] != found[","])):
            k = differing[0]
            # Between commas, or in a format with types, nobody writes thousands with points.
            plain = cells.body.sep == "," or cells.body.typed
            if not plain or any("," in str(cells.distinct[k]) for k in differing):
                raise ValueError(
                    f"{cells.describe(k)}, which could be {found['.'][k]:g} or {found[','][k]:g}. "
                    "Name the decimal mark with --decimal point or --decimal comma."
                )
        settled.append(cells.spread(_whole_if_possible(found[mark], cells)))
    return settled


def _whole_if_possible(values: Array, cells: Cells) -> Any:
    if (np.abs(values) < 2**53).all():
        return values.astype(np.int64) if len(values) and (values % 1 == 0).all() else values
    digits = all(isinstance(c, str) and re.fullmatch(r"-?\d+", c.strip()) for c in cells.distinct)
    return [int(cell) for cell in cells.distinct] if digits else values
