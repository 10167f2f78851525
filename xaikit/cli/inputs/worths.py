"""A cooperative game from a table of coalitions and their worths."""

import re
from collections.abc import Hashable
from fractions import Fraction
from itertools import compress
from pathlib import Path
from typing import Any

from xaikit.cli.inputs import numbers
from xaikit.cli.inputs.cells import Cells
from xaikit.cli.inputs.labels import folded
from xaikit.cli.inputs.layout import Body, read_body
from xaikit.cli.inputs.sheets import ROW_NAMES, Spelling, cell_text, name_key
from xaikit.cli.inputs.tables import SUMMARY
from xaikit.core.checks import listing
from xaikit.games.game import Game

WORTH = ("worth", "value", "payoff", "cost", "v")
COALITION = ("coalition", "players", "members")
_NOBODY = ("", "∅", "ø", "-", "none", "nobody", "empty")
_PRESENT = {"1": True, "true": True, "yes": True, "x": True}
_PRESENT |= {"0": False, "false": False, "no": False, "": False}
_FRACTION = re.compile(r"-?\d+/0*[1-9]\d*")

Coalition = tuple[Hashable, ...]


def read_game(path: Path, spelling: Spelling, worth: str | None = None) -> Game:
    """One column has the worths. One more lists the members, or each player has a column."""
    worth_names = WORTH if worth is None else (worth,)
    body = read_body(path, worth_names[:1], spelling, also=[*worth_names, *COALITION])
    keys = list(map(name_key, body.header))
    name = next((name for name in worth_names if name_key(name) in keys), worth_names[0])
    at = body.positions([name])[0]
    if listed := [name for name in COALITION if name in keys]:
        coalitions = _listed(body, body.positions(listed[:1])[0])
    else:
        coalitions = _marked(body, at)

    if len(coalitions) > 1 and SUMMARY.fullmatch(" ".join(map(str, coalitions[-1]))):
        raise ValueError(f"{body.place(-1)} looks like a row of totals. Remove it.")
    table: dict[frozenset[Hashable], tuple[Coalition, Any]] = {}
    for i, entry in enumerate(zip(coalitions, _worths(body, at, spelling), strict=True)):
        if table.setdefault(frozenset(entry[0]), entry)[1] != entry[1]:
            raise ValueError(
                f"{body.place(i)}: the coalition [{listing(entry[0])}] has another worth above."
            )
    alone = {members[0] for members in coalitions if len(members) == 1}
    for i, members in enumerate(coalitions):
        if strangers := [player for player in members if player not in alone]:
            raise ValueError(
                f"{body.place(i)} has {strangers[0]!r}, but no row has that player alone."
            )
    try:
        return Game.from_table(dict(table.values()))
    except ValueError as error:
        raise ValueError(f"{body.name}: {str(error).partition(' Write each')[0]}") from None


def _worths(body: Body, at: int, spelling: Spelling) -> list[Any]:
    """Numbers, and fractions such as 1/3."""
    column = body.cells[at]
    texts = [cell_text(cell) for cell in column]
    fractions = {text for text in texts if _FRACTION.fullmatch(text)}
    cells = Cells(body, body.header[at], column.astype(object).fillna("")).without(fractions)
    marks = [spelling.decimal] if spelling.decimal else list(numbers.MARKS)
    if not (found := numbers.readings(cells, marks)):
        raise numbers.not_numbers(cells, marks, "Every coalition needs its worth.")
    values = numbers.settle([(cells, found)])[0].tolist()
    return [Fraction(t) if t in fractions else v for t, v in zip(texts, values, strict=True)]


def _listed(body: Body, at: int) -> list[Coalition]:
    """Members as in "A, B", "{A, B}" or "A+B"; or "A B" or "AB", if no cell has such a mark."""
    texts = [cell_text(cell).strip("{}()[] ") for cell in body.cells[at].fillna("")]
    texts = ["" if text.casefold() in _NOBODY else text for text in texts]
    mark = next((mark for mark in ",;+&|" if any(mark in text for text in texts)), None)
    parts = [text.split(mark) for text in texts]
    words = {word for part in parts for word in part}
    if mark is None and len(words) > 1 and all(set(word) <= words for word in words):
        parts = [list("".join(part)) for part in parts]
    names = [[name.strip(" '\"") for name in part if name.strip()] for part in parts]
    alone = dict.fromkeys(part[0] for part in names if len(part) == 1)
    spelt = {folded(name): name for name in reversed(alone)}
    # Players whose names differ only in case are distinct if each has a row of their own.
    return [tuple(n if n in alone else spelt.get(folded(n), n) for n in part) for part in names]


def _marked(body: Body, worth: int) -> list[Coalition]:
    """Members as a column of 1 and 0 for each player. A column with neither is a remark."""
    names = [name for j, name in enumerate(body.header) if j != worth and name != ROW_NAMES]
    present = {}
    for name, j in zip(names, body.positions(names), strict=True):
        cells = Cells(body, name, body.cells[j].astype(object).fillna(""))
        marks = [_PRESENT.get(cell_text(c).lower().removesuffix(".0")) for c in cells.distinct]
        if True in marks and None in marks:
            raise ValueError(
                f"{cells.describe(marks.index(None))}, and a player's column holds 1 or 0."
            )
        if True in marks:
            present[name] = cells.spread(marks)
    if not present:
        raise ValueError(
            f"{body.name} needs a column 'coalition' that lists the members, or a column of 1 and "
            f"0 for each player. Its header has {listing(body.header)}."
        )
    return [tuple(compress(present, row)) for row in zip(*present.values(), strict=True)]
