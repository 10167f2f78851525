"""Where the table lies in a file: its header, its rows, and the columns that are wanted."""

import difflib
import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaikit.cli.inputs.sheets import ROW_NAMES, Sheet, Spelling, cell_text, is_filled, read_sheets
from xaikit.core.checks import listing

#: How far down a header is looked for.
HEADER_ROWS = 50
#: What pandas, base R and readr call a column of row names once they have read and saved it.
_UNNAMED = ("", "Unnamed: 0", "...1")


@dataclass(frozen=True)
class Body:
    """A table's cells under its header, as the file has them."""

    name: str
    header: list[str]
    cells: pd.DataFrame
    lines: Sequence[int]
    unit: str = "row"
    sep: str | None = None
    #: Whether the format keeps types, so that text is meant as text.
    typed: bool = False

    def place(self, i: int) -> str:
        return f"{self.name}, {self.unit} {self.lines[i]}"

    def positions(self, wanted: Sequence[Hashable]) -> list[int]:
        """Each name's column: the one spelt the same, or else the same but for case and spaces."""
        keys, found, absent = list(map(name_key, self.header)), list[int](), list[Hashable]()
        exact = {str(name).strip() for name in wanted}
        for name in wanted:
            text = str(name).strip()
            text = ROW_NAMES if text in _UNNAMED and text not in self.header else text
            at = [j for j, cell in enumerate(self.header) if cell == text]
            key = name_key(text)
            at = at or [j for j, k in enumerate(keys) if k == key and self.header[j] not in exact]
            if len(at) > 1 or set(at) & set(found):
                raise ValueError(
                    f"{self.name}: it is unclear which column is {name!r}, since several have "
                    f"names like {listing(self.header[j] for j in at)}. Rename or remove one."
                )
            found += at
            absent += [] if at else [name]
        if absent:
            raise self._lacks(absent, [c for j, c in enumerate(self.header) if j not in found])
        return found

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


def name_key(name: Any) -> str:
    """R turns a name's spaces and hyphens into dots, and LightGBM into underscores."""
    text = unicodedata.normalize("NFKC", cell_text(name)).casefold()
    return re.sub(r"[\s._-]+", "_", text)


def read_body(
    path: Path, wanted: Sequence[Hashable], spelling: Spelling, also: Sequence[str] = ()
) -> Body:
    """The table whose header has most of the ``wanted`` names, and of the ``also`` ones."""
    sheets = read_sheets(path, spelling)
    if isinstance(sheets, pd.DataFrame):
        header, cells = list(map(cell_text, sheets.columns)), sheets.reset_index(drop=True)
        body = Body(str(path), header, cells, range(1, len(cells) + 1), typed=True)
    else:
        keys = set(map(name_key, [*wanted, *also]))
        found = [(*_find_header(sheet, keys), sheet) for sheet in sheets]
        best = [entry for entry in found if entry[0] == max(count for count, _, _ in found)]
        if len(best) > 1 and (best[0][0] or not keys):
            names = listing(sheet.name.rpartition(", sheet ")[2][1:-1] for _, _, sheet in best)
            raise ValueError(f"{path} has tables in the sheets {names}. Choose with --sheet.")
        count, at, sheet = best[0]
        if keys and not count:  # this says more than any complaint about the rows
            header = list(map(cell_text, sheet.rows[at]))
            Body(sheet.name, header, pd.DataFrame(), (), sep=sheet.sep).positions(wanted)
        body = _below(sheet, at)
    if not len(body.cells):
        raise ValueError(f"{body.name} has a header, but no rows.")
    return body


def _find_header(sheet: Sheet, keys: set[str]) -> tuple[int, int]:
    """How many of the names the header has, and where it is: the first of the fullest rows."""
    rows = sheet.rows[:HEADER_ROWS]
    widest = max(sum(map(is_filled, row)) for row in rows)
    # A header may leave the column of row names unnamed.
    full = widest - (widest > 2)
    scores = [
        (len(keys & set(map(name_key, row))), min(sum(map(is_filled, row)), full)) for row in rows
    ]
    return max(scores)[0], scores.index(max(scores))


def _below(sheet: Sheet, at: int) -> Body:
    names, rows, lines = sheet.rows[at], sheet.rows[at + 1 :], list(sheet.lines[at + 1 :])
    n_names = sum(map(is_filled, names))
    for row, line in zip(sheet.rows[:at], sheet.lines, strict=False):
        numbers = any(re.fullmatch(r"-?[\d.,]+", cell_text(cell)) for cell in row)
        if numbers and sum(map(is_filled, row)) >= n_names > 2:
            raise ValueError(
                f"{sheet.name}, {sheet.unit} {line} looks like data, but is above the header "
                f"({sheet.unit} {sheet.lines[at]}). Move the header up, or remove that row."
            )
    if names in rows:  # files joined end to end
        lines = [line for line, row in zip(lines, rows, strict=True) if row != names]
        rows = [row for row in rows if row != names]
    header = list(map(cell_text, names))
    if sheet.may_name_rows and _has_row_names(rows, len(header)):
        header.insert(0, "")
    while not header[-1] and not any(is_filled(c) for row in rows for c in row[len(header) - 1 :]):
        header.pop()
    width = len(header)
    body = Body(sheet.name, header, pd.DataFrame(), lines, sheet.unit, sheet.sep)
    if rows and n_names > 2 and sum(map(is_filled, rows[-1])) == 1:
        only = cell_text(next(filter(is_filled, rows[-1])))
        raise ValueError(
            f"{body.place(-1)} holds only {only[:40]!r}, like a note under the table or a row "
            "that was cut off. Remove or complete it."
        )
    for i, row in enumerate(rows):
        if len(row) != width:
            if len(row) < width or (sheet.sep and any(map(is_filled, row[width:]))):
                raise ValueError(
                    f"{body.place(i)} has {len(row)} fields, and the header has {width}. "
                    f"Complete the row, or put quotes around text that holds {sheet.sep!r}."
                )
            del row[width:]
    cells = np.array(rows, dtype=object).reshape(len(rows), width)
    if header[0] in _UNNAMED and len(set(cells[:, 0])) == len(cells):
        header[0] = ROW_NAMES
    return Body(sheet.name, header, pd.DataFrame(cells, dtype=object), lines, sheet.unit, sheet.sep)


def _has_row_names(rows: list[list[Any]], width: int) -> bool:
    """R's write.table starts each row with its name, and gives the header no field for it."""
    longer = all(len(row) == width + 1 for row in rows) and any(row[-1] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)
