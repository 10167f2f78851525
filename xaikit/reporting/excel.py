"""Results as an Excel workbook, in which users' text is never a formula or a link."""

import datetime as dt
import io
import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

from xaikit.core.checks import plain
from xaikit.core.result import Result
from xaikit.core.saving import write_atomically
from xaikit.local.attribution import Attribution
from xaikit.overall.confused import ConfusedRows
from xaikit.plots.style import value_text

#: What Excel can hold.
MAX_ROWS, MAX_COLUMNS, MAX_TEXT, MAX_NAME = 2**20 - 1, 2**14, 32_767, 31
_REALS = (float, Decimal, Fraction)
_DATES = {"date": "yyyy-mm-dd", "time": "yyyy-mm-dd hh:mm:ss"}


def to_excel(
    results: Result | Sequence[Result] | Mapping[str, Result], path: str | os.PathLike[str]
) -> None:
    """Write a sheet for each result, and one that says how they were made; all or nothing.

    :func:`most_confused` rows come with their features. Attributions get a second sheet, with a
    line for each row and a column for each feature. Any other result is its ``to_frame()``.

    Parameters
    ----------
    results
        One result, a list of them, or ``{sheet name: result}``.
    path
        A file name that ends in ``.xlsx``.
    """
    if Path(path).suffix.lower() != ".xlsx":
        raise ValueError(f"Excel opens this workbook only if its name ends in .xlsx, not {path}.")
    named = _named(results)
    sheets = [sheet for name, result in named for sheet in _sheets(name, result)]
    sheets.append(("About", pd.DataFrame([_about(name, result) for name, result in named])))
    for name, frame in sheets:
        if len(frame) > MAX_ROWS or frame.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"{name} has {len(frame):,} lines of {frame.shape[1]:,} cells, and Excel holds "
                f"{MAX_ROWS:,} of {MAX_COLUMNS:,}. Explain fewer rows, or write a CSV file."
            )
    content = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        book = xlsxwriter.Workbook(content, {"constant_memory": True, "tmpdir": folder})
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _DATES.items()}
        formats["header"] = book.add_format({"bold": True, "bottom": 1})
        for name, frame in sheets:
            taken = {sheet.name.lower() for sheet in book.worksheets()}
            _write(book.add_worksheet(_sheet_name(name, taken)), frame, formats)
        book.close()  # not after an error or Ctrl-C, since packing a large book is slow
    write_atomically(path, content.getvalue())


def _named(results: Any) -> list[tuple[str, Result]]:
    if isinstance(results, Mapping):
        names, found = list(map(str, results)), list(results.values())
    else:
        names, found = [], list(results) if isinstance(results, list | tuple) else [results]
    if not found or not all(isinstance(result, Result) for result in found):
        raise TypeError(
            "to_excel takes a result, a list of results or {name: result}, then a path."
        )
    names = names or [result.provenance.function.replace("_", " ") for result in found]
    return list(zip(names, found, strict=True))


def _sheets(name: str, result: Result) -> Iterator[tuple[str, pd.DataFrame]]:
    frame = result.to_frame()
    if isinstance(result, ConfusedRows):
        frame = pd.concat([frame, result.rows.reset_index(drop=True)], axis=1)
    yield name, frame
    if isinstance(result, Attribution):
        parts = []
        for output in result.outputs:
            one = result.select(output)
            ends = pd.concat([one.base, one.prediction], axis=1)
            ends.insert(0, "output", [output] * len(ends))
            wide = one.contributions.reset_index(drop=True)
            parts.append(pd.concat([ends.reset_index(), wide], axis=1))
        yield f"{name[: MAX_NAME - 7]} by row", pd.concat(parts)


def _about(name: str, result: Result) -> dict[str, Any]:
    record = result.provenance
    return {
        "result": name,
        "model": result.subject.model,
        "explains": result.subject.describe(),
        "quantity": record.quantity,
        "method": record.method,
        "seed": record.seed,
        "model rows": record.model_rows,
        "data fingerprint": record.fingerprint,
        "versions": ", ".join(f"{library} {v}" for library, v in record.versions.items()),
    }


def _sheet_name(wanted: str, taken: set[str]) -> str:
    """The nearest name that Excel allows and the workbook lacks."""
    stem = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", wanted)[:MAX_NAME].strip("' ") or "result"
    name, n = stem, 1
    while name.lower() in {*taken, "history"}:
        n += 1
        name = f"{stem[: MAX_NAME - 4]} {n}"
    return name


def _write(sheet: Any, frame: pd.DataFrame, formats: dict[str, Any]) -> None:
    """Line by line, so that each can leave memory once it is written."""
    sheet.set_row(0, None, formats["header"])
    for j, (name, column) in enumerate(frame[:200].items()):
        _write_text(sheet, 0, j, value_text(name))
        widths = [11 if isinstance(cell, float) else len(str(cell)) for cell in column]
        sheet.set_column(j, j, min(max([len(str(name)) + 2, *widths]), 50) + 2)
    for i, line in enumerate(frame.itertuples(index=False, name=None), start=1):
        for j, cell in enumerate(line):
            _write_cell(sheet, i, j, plain(cell), formats)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)


def _write_cell(sheet: Any, i: int, j: int, cell: Any, formats: dict[str, Any]) -> None:
    """Whatever Excel would alter, such as a 16-digit number or a time zone, is written as text."""
    if isinstance(cell, str):
        _write_text(sheet, i, j, cell)
    elif isinstance(cell, bool):
        sheet.write_boolean(i, j, cell)
    elif isinstance(cell, _REALS) and math.isfinite(cell):
        sheet.write_number(i, j, float(cell))
    elif isinstance(cell, int) and abs(cell) < 10**15:
        sheet.write_number(i, j, cell)
    elif not isinstance(cell, tuple) and pd.isna(cell):
        return
    elif isinstance(cell, dt.date) and cell.year > 1900 and not getattr(cell, "tzinfo", None):
        timed = isinstance(cell, dt.datetime) and cell.time() != dt.time()
        sheet.write_datetime(i, j, cell, formats["time" if timed else "date"])
    else:
        _write_text(sheet, i, j, ", ".join(map(str, cell)) if type(cell) is tuple else str(cell))


def _write_text(sheet: Any, i: int, j: int, text: str) -> None:
    if len(text) > MAX_TEXT:
        raise ValueError(
            f"A value has {len(text):,} characters, and an Excel cell holds {MAX_TEXT:,}. "
            "Write a CSV file."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
        sheet.write_rich_string(i, j, text[0], text[1], text[2:])
    else:
        sheet.write_string(i, j, text)
