"""A data file as rows of cells, before anything is known of its header or types."""

import csv
import re
import signal
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

import r_bridge
from xaikit.core.checks import unknown

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
#: Each keeps the memory that reading takes to about 10 GB.
MAX_CELLS, MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES = 200 * 10**6, 2000 * 10**6, 200 * 10**6
#: How far down a header is looked for.
TOP_ROWS = 50
ROW_NAMES = "rownames"
_FALSE_GAPS = {
    rb'<c r="\w+"(?: s="\d+")?><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>': "formulas with no value",
    rb'table:number-rows-spanned="(?!1")': "cells merged down a column, which .ods hides",
}

#: A row's line number, and its cells.
Row = tuple[int, list[Any]]


@dataclass(frozen=True)
class Spelling:
    """How a file is written. Whatever is None is found from the file, but text is UTF-8."""

    sheet: str | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    #: More words for a missing value. An empty one turns the usual words off.
    missing: tuple[str, ...] = ()


class Sheet:
    """The rows that are not empty: the ``top`` ones, and the ``rest`` to be read once."""

    def __init__(
        self, name: str, rows: Iterator[Row], sep: str | None = None, may_name_rows: bool = False
    ) -> None:
        self.name, self.top, self.rest = name, list(islice(rows, TOP_ROWS)), rows
        #: None for a workbook.
        self.sep = sep
        self.unit = "row" if sep is None else "line"
        #: Whether a field too many in every row can only be R's row name, and no decimal comma.
        self.may_name_rows = may_name_rows


def read_sheets(path: Path, spelling: Spelling, keys: set[str]) -> list[Sheet] | pd.DataFrame:
    """The sheets of a text file or a workbook; or a table, from a format that keeps types.

    ``keys`` are the wanted columns' names, as :func:`name_key` gives them.
    """
    suffix = path.suffix.lower()
    if suffix == ".rds" or suffix in PARQUET:
        frame = r_bridge.read_rds_table(path) if suffix == ".rds" else _parquet(path)
        if frame.index.names == [None]:
            unnamed = frame.index.equals(pd.RangeIndex(len(frame)))
            return frame if unnamed else frame.reset_index(names=ROW_NAMES, allow_duplicates=True)
        return frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    if suffix not in (*TEXT, *WORKBOOKS):
        raise ValueError(
            f"{path} is not a data file that xaikit reads. Tables can be CSV, TSV, Parquet, "
            "Excel or RDS files, named with their usual ending and not compressed."
        )
    limit = MAX_TEXT_BYTES if suffix in TEXT else MAX_WORKBOOK_BYTES
    if path.stat().st_size > limit:
        raise ValueError(
            f"{path} is over the limit of {limit // 10**6:,} MB for its format. "
            "Save it as Parquet, or keep a sample of its rows."
        )
    sheets = [_text(path, spelling, keys)] if suffix in TEXT else _workbook(path, spelling.sheet)
    if not any(sheet.top for sheet in sheets):
        raise ValueError(f"{path} is empty.")
    return [sheet for sheet in sheets if sheet.top]


def _check_cells(name: Path | str, n_cells: float) -> None:
    if n_cells > MAX_CELLS:
        raise ValueError(
            f"{name} has about {n_cells / 1e6:,.0f} million cells, over the limit of "
            f"{MAX_CELLS // 10**6} million. Keep a sample of its rows, or only the model's columns."
        )


def _text(path: Path, spelling: Spelling, keys: set[str]) -> Sheet:
    top = list(islice(filter(str.strip, _lines(path, spelling.encoding)), TOP_ROWS)) or [""]
    sep = spelling.sep or max(",;\t|", key=partial(_n_named, top, keys))
    sample = "".join(top)
    _check_cells(path, path.stat().st_size * sample.count(sep) / (len(sample) + 1))
    may_name_rows = sep != "," or top[-1].startswith('"')
    return Sheet(str(path), _records(path, spelling.encoding, sep), sep, may_name_rows)


def _n_named(top: list[str], keys: set[str], sep: str) -> tuple[int, int]:
    """How many of the wanted columns a line names when split there, and into how many fields."""
    most = (0, top[0].count(sep))
    for line in top:
        named = keys & {name_key(field.strip().strip('"')) for field in line.split(sep)}
        most = max(most, (len(named), line.count(sep) * bool(named)))
        if named == keys:
            break
    return most


def _lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        with path.open(encoding=encoding or "utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise ValueError(f"{path}, line {number} has a NUL: it is damaged, or no text.")
                yield line
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Name its encoding, such as "
            "--encoding cp1252 for Excel's CSV in Western Europe, or utf-16 for its Unicode text."
        ) from None


def _records(path: Path, encoding: str | None, sep: str) -> Iterator[Row]:
    # Faster parsers count no lines, and let a stray quotation mark swallow rows.
    reader = csv.reader(_lines(path, encoding), delimiter=sep, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: a quotation mark is amiss ({error}).") from None


def _workbook(path: Path, wanted: str | None) -> list[Sheet]:
    merges = path.suffix.lower() != ".ods"  # the reader does not know them in this format
    try:
        with (
            _interruptible(),
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            if wanted is not None and wanted not in book.sheet_names:
                raise unknown("sheet", wanted, book.sheet_names)
            read = partial(book.get_sheet_by_name, load_merged_cells=merges)
            names = book.sheet_names if wanted is None else [wanted]
            return [_sheet(f"{path}, sheet {name!r}", read(name), merges) for name in names]
    except CalamineError as error:
        raise ValueError(
            f"{path} is damaged, locked, too large or no workbook ({error})."
        ) from None


def _sheet(name: str, sheet: CalamineSheet, merges: bool) -> Sheet:
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in cells]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and rows and left < len(rows[0]):  # one value for several rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return Sheet(name, ((i, row) for i, row in enumerate(rows, 1) if any(map(is_filled, row))))


def check_gaps(path: Path) -> None:
    """Refuse a workbook whose empty cells may only seem so to the reader."""
    if path.suffix.lower() not in WORKBOOKS or not zipfile.is_zipfile(path):
        return
    with _interruptible(), zipfile.ZipFile(path) as book:
        for part in filter(
            re.compile(r"content\.xml|xl/worksheets/[^/]*").fullmatch, book.namelist()
        ):
            content = book.read(part)
            for pattern, cause in _FALSE_GAPS.items():
                if re.search(pattern, content):
                    raise ValueError(f"{path} has {cause}. Open it, and save it as .xlsx.")


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        shape = parquet.read_metadata(path)
        _check_cells(path, shape.num_rows * shape.num_columns)
        with _interruptible():
            return pd.read_parquet(path)
    except (ArrowException, OSError) as error:
        raise ValueError(f"{path} is damaged, or is not a Parquet file ({error}).") from None


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let Ctrl-C end the process inside one long library call. Nothing has been written yet."""
    before = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def cell_text(cell: Any) -> str:
    """A cell as it reads. A workbook holds the label 7 as the number 7.0."""
    whole = isinstance(cell, float) and cell.is_integer()
    return unicodedata.normalize("NFC", str(int(cell) if whole else cell).strip())


def name_key(name: Any) -> str:
    """R turns a name's spaces and hyphens into dots, and LightGBM into underscores."""
    text = unicodedata.normalize("NFKC", cell_text(name)).casefold()
    return re.sub(r"[\s._-]+", "_", text)
