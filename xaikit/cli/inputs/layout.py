"""Where the table lies in a file: its header, its rows, and the columns that are wanted."""

import difflib
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from xaikit.cli.inputs.sheets import (
    ROW_NAMES,
    Sheet,
    Spelling,
    cell_text,
    is_filled,
    name_key,
    read_sheets,
)
from xaikit.core.checks import listing

#: A text file's cells, which as Python's strings would take several times the memory.
PACKED = pd.ArrowDtype(pa.string())
#: What pandas, base R and readr call a column of row names once they have read and saved it.
_UNNAMED = ("", "Unnamed: 0", "...1")


@dataclass(frozen=True)
class Body:
    """A table's cells under its header, as the file has them."""

    name: str
    header: list[str]
    #: Its columns are numbered.
    cells: pd.DataFrame
    lines: Sequence[int]
    unit: str = "row"
    sep: str | None = None
    #: Whether the format keeps types, so that text is meant as text.
    typed: bool = False

    def place(self, i: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[i]}"

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for j, name in enumerate(self.header):
            found.setdefault(name_key(name), []).append(j)
        return found

    def column(self, name: Hashable) -> pd.Series:
        return self.cells[self.positions([name])[0]]

    def positions(self, wanted: Sequence[Hashable]) -> list[int]:
        """Each name's column: the one spelt the same, or else the same but for case and spaces."""
        found, absent = dict[int, Hashable](), list[Hashable]()
        exact = set(map(cell_text, wanted))
        for name in wanted:
            text = cell_text(name)
            text = ROW_NAMES if text in _UNNAMED and text not in self.header else text
            alike = self._by_key.get(name_key(text), [])
            at = [j for j in alike if self.header[j] == text]
            at = at or [j for j in alike if self.header[j] not in exact]
            if len(at) > 1 or found.keys() & at:
                raise ValueError(
                    f"{self.name}: it is unclear which column is {name!r}, since several have "
                    f"names like {listing(self.header[j] for j in at)}. Rename or remove one."
                )
            if at:
                found[at[0]] = name
            else:
                absent.append(name)
        if absent:
            raise self._lacks(absent, [c for j, c in enumerate(self.header) if j not in found])
        return list(found)

    def _lacks(self, absent: list[Hashable], spare: list[str]) -> ValueError:
        near = difflib.get_close_matches(str(absent[0]), spare, n=1)
        hint = f" Is {near[0]!r} meant for {absent[0]!r}?" if near else ""
        if (
            self.sep is not None
            and len(spare) == len(self.header)
            and re.search(r"[,;\t| ]", "".join(spare))
        ):
            hint = f" Its fields were split at {self.sep!r}; name another separator with --sep."
        return ValueError(
            f"{self.name} lacks the column{'s' * (len(absent) > 1)} {listing(absent)}. "
            f"Its header has {listing(self.header, 12)}.{hint}"
        )


def read_body(
    path: Path, wanted: Sequence[Hashable], spelling: Spelling, also: Sequence[str] = ()
) -> Body:
    """The table whose header has most of the ``wanted`` names, and of the ``also`` ones."""
    keys = set(map(name_key, [*wanted, *also]))
    sheets = read_sheets(path, spelling, keys)
    if isinstance(sheets, pd.DataFrame):
        header, cells = list(map(cell_text, sheets.columns)), sheets.reset_index(drop=True)
        cells.columns = range(len(header))
        body = Body(str(path), header, cells, range(1, len(cells) + 1), typed=True)
    else:
        found = [(*_find_header(sheet, keys), sheet) for sheet in sheets]
        best = [entry for entry in found if entry[0] == max(count for count, _, _ in found)]
        if len(best) > 1 and (best[0][0] or not keys):
            names = listing(sheet.name.rpartition(", sheet ")[2][1:-1] for _, _, sheet in best)
            raise ValueError(f"{path} has tables in the sheets {names}. Choose with --sheet.")
        count, at, sheet = best[0]
        if keys and not count:  # this says more than any complaint about the rows
            header = list(map(cell_text, sheet.top[at][1]))
            Body(sheet.name, header, pd.DataFrame(), (), sep=sheet.sep).positions(wanted)
        body = _below(sheet, at)
    if not len(body.cells):
        raise ValueError(f"{body.name} has a header, but no rows.")
    return body


def _find_header(sheet: Sheet, keys: set[str]) -> tuple[int, int]:
    """How many of the names the header has, and where it is: the first of the fullest rows."""
    rows = [row for _, row in sheet.top]
    widest = max(sum(map(is_filled, row)) for row in rows)
    # A header may leave the column of row names unnamed.
    full = widest - (widest > 2)
    scores = []
    for row in rows:
        scores.append((len(keys & set(map(name_key, row))), min(sum(map(is_filled, row)), full)))
        if scores[-1] == (len(keys), full):
            break
    return max(scores)[0], scores.index(max(scores))


def _below(sheet: Sheet, at: int) -> Body:
    header_line, names = sheet.top[at]
    for line, row in sheet.top[:at]:
        numbers = any(re.fullmatch(r"-?[\d.,]+", cell_text(cell)) for cell in row)
        if numbers and sum(map(is_filled, row)) >= sum(map(is_filled, names)) > 2:
            raise ValueError(
                f"{sheet.name}, {sheet.unit} {line} looks like data, but is above the header "
                f"({sheet.unit} {header_line}). Move the header up, or remove that row."
            )
    header, lines = list(map(cell_text, names)), list[int]()
    first = [row for _, row in sheet.top[at + 1 :] if row != names]
    if named := sheet.may_name_rows and _has_row_names(first, len(header)):
        header.insert(0, "")
    width = max(j for j, name in enumerate(header, 1) if name)  # unnamed columns hold remarks
    rows = _cases(sheet, at, len(header), width, mode(map(len, first or [header])), lines)
    cells = pd.DataFrame(list(rows), dtype=object) if sheet.sep is None else _packed(rows, width)
    header = header[:width]
    if lines and header[0] in _UNNAMED and cells[0].is_unique:
        header[0] = ROW_NAMES
    elif named:
        raise ValueError(f"{sheet.name} has more fields in each row than in its header.")
    return Body(sheet.name, header, cells, lines, sheet.unit, sheet.sep)


def _has_row_names(rows: list[list[Any]], width: int) -> bool:
    """R's write.table starts each row with its name, and gives the header no field for it."""
    longer = all(len(row) == width + 1 for row in rows) and any(row[-1] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)


def _cases(
    sheet: Sheet, at: int, n_fields: int, width: int, usual: int, lines: list[int]
) -> Iterator[list[Any]]:
    """The first ``width`` cells of each row under the header. Its number joins ``lines``.

    A row has the header's ``n_fields``, or the ``usual`` number if only separators trail.
    """
    names = sheet.top[at][1]

    def check_note(line: int, row: list[Any]) -> None:
        if len(filled := list(filter(is_filled, row))) == 1 and sum(map(is_filled, names)) > 2:
            raise ValueError(
                f"{sheet.name}, {sheet.unit} {line} holds only {cell_text(filled[0])[:40]!r}, like "
                "a note under the table or a row that was cut off. Remove or complete it."
            )

    line, row = 0, list[Any]()
    for line, row in chain(sheet.top[at + 1 :], sheet.rest):
        if row == names:  # files joined end to end
            continue
        n = len(row)
        if n != n_fields and (n != usual or n < width or any(map(is_filled, row[width:]))):
            check_note(line, row)
            raise ValueError(
                f"{sheet.name}, line {line} has {n} fields, and the header has {n_fields}. "
                f"Complete the row, or put quotes around text that holds {sheet.sep!r}."
            )
        lines.append(line)
        yield row if n == width else row[:width]
    check_note(line, row)


def _packed(rows: Iterator[list[str]], width: int) -> pd.DataFrame:
    """Rows of text as columns, a block at a time."""
    blocks, size = [], max(2**15 // width, 256)
    while cells := list(chain.from_iterable(islice(rows, size))):
        by_column = np.arange(len(cells)).reshape(-1, width).T
        blocks.append((pa.array(cells, pa.string()).take(by_column.ravel()), by_column.shape[1]))
    columns = ([block.slice(j * n, n) for block, n in blocks] for j in range(width))
    arrays = (pd.arrays.ArrowExtensionArray(pa.chunked_array(c, pa.string())) for c in columns)
    return pd.DataFrame(dict(enumerate(arrays)), copy=False)
