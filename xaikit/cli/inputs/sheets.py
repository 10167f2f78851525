"""A data file as rows of cells, before anything is known of its header or types."""

import csv
import importlib.util
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError

import r_bridge
from xaikit.core.checks import unknown

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
#: As cells in memory, text takes about 15 times its size, and a compressed workbook 100 times.
MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES = 250 * 10**6, 50 * 10**6
#: A table has too few words to tell one single-byte encoding from another.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
ROW_NAMES = "rownames"


@dataclass(frozen=True)
class Spelling:
    """How a file is written. Whatever is None is found from the file."""

    sheet: str | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    #: More words for a missing value. An empty one turns the usual words off.
    missing: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sheet:
    """The rows that are not empty, each with its line number."""

    name: str
    rows: list[list[Any]]
    lines: Sequence[int]
    #: None for a workbook.
    sep: str | None = None
    #: Whether a field too many in every row can only be R's row name, and not a decimal comma.
    may_name_rows: bool = False

    @property
    def unit(self) -> str:
        return "row" if self.sep is None else "line"


def read_sheets(path: Path, spelling: Spelling) -> list[Sheet] | pd.DataFrame:
    """The sheets of a text file or a workbook; or a table, from a format that keeps types."""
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
            f"{path} is over the limit of {limit // 10**6} MB for its format. "
            "Save it as Parquet, or keep a sample of its rows."
        )
    sheets = [_text(path, spelling)] if suffix in TEXT else _workbook(path, spelling.sheet)
    if not any(sheet.rows for sheet in sheets):
        raise ValueError(f"{path} is empty.")
    return [sheet for sheet in sheets if sheet.rows]


def _text(path: Path, spelling: Spelling) -> Sheet:
    content = path.read_bytes()
    guess = partial(chardet.detect, max_bytes=len(content) + 1, include_encodings=ENCODINGS)
    encoding = spelling.encoding or guess(content)["encoding"]
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"{path} cannot be read as text ({error}). Name its encoding with --encoding."
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path}, line {line} has a NUL character: it is damaged, or is not text.")
    sep = spelling.sep
    if sep is None:
        # Only the separator is taken: quoted fields may first appear after the sample.
        dialect = clevercsv.Detector().detect(text[:20_000], delimiters=list(",;\t|"))
        sep = (dialect and dialect.delimiter) or ","
    reader = csv.reader(io.StringIO(text, None), delimiter=sep, skipinitialspace=True, strict=True)
    rows, lines, line = [], [], 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                rows.append(row)
                lines.append(line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: a quotation mark is amiss ({error}).") from None
    quoted = text.rstrip().rpartition("\n")[2].startswith('"')
    return Sheet(str(path), rows, lines, sep, may_name_rows=sep != "," or quoted)


def _workbook(path: Path, wanted: str | None) -> list[Sheet]:
    merges = path.suffix.lower() != ".ods"  # the reader does not know them in this format
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if wanted is not None and wanted not in book.sheet_names:
                raise unknown("sheet", wanted, book.sheet_names)
            read = partial(book.get_sheet_by_name, load_merged_cells=merges)
            names = book.sheet_names if wanted is None else [wanted]
            return [_sheet(f"{path}, sheet {name!r}", read(name), merges) for name in names]
    except CalamineError as error:
        raise ValueError(f"{path} is damaged, locked, or not a workbook ({error}).") from None


def _sheet(name: str, sheet: CalamineSheet, merges: bool) -> Sheet:
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in cells]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and rows and left < len(rows[0]):  # one value for several rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    at = [i for i, row in enumerate(rows) if any(map(is_filled, row))]
    return Sheet(name, [rows[i] for i in at], [i + 1 for i in at])


def _parquet(path: Path) -> pd.DataFrame:
    if importlib.util.find_spec("pyarrow") is None:
        raise ValueError(f"Reading {path} needs pyarrow: pip install pyarrow")
    try:
        return pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise ValueError(f"{path} is damaged, or is not a Parquet file ({error}).") from None


def is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def cell_text(cell: Any) -> str:
    """A cell as it reads. A workbook holds the label 7 as the number 7.0."""
    whole = isinstance(cell, float) and cell.is_integer()
    return unicodedata.normalize("NFC", str(int(cell) if whole else cell).strip())
