"""Text cells, spelt as the model knows them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from xaikit.cli.inputs.cells import Cells
from xaikit.cli.inputs.sheets import cell_text
from xaikit.core.checks import listing


def read_labels(cells: Cells, levels: Sequence[Any], notes: list[str], *, new: str) -> pd.Series:
    """Labels that differ from a level only in case or spacing become that level.

    ``new`` says which other labels pass: "none", "all", or those that are "plausible".
    """
    known = [level for level in levels if not pd.isna(level)]
    if not known:
        as_saved = cells.body.typed
        return cells.spread([str(c) if as_saved else cell_text(c) for c in cells.distinct])
    find, labels, respelt, unseen = matcher(known), [], [], []
    for k, cell in enumerate(cells.distinct):
        matches = find(cell)
        if len(matches) > 1:
            raise ValueError(
                f"{cells.describe(k)}, which could be any of the model's labels "
                f"{listing(matches)}. Spell it as one of them."
            )
        labels.append(matches[0] if matches else cell_text(cell))
        if not matches:
            unseen.append(k)
        elif cell_text(cell) != cell_text(matches[0]):
            respelt.append(f"{cell_text(cell)!r} as {matches[0]!r}")
    if respelt:
        notes.append(
            f"In {cells.name!r}, read {', '.join(respelt[:3])}{', …' * (len(respelt) > 3)}."
        )
    if unseen:
        _check_unseen(cells, unseen, known, new)
        strangers = listing((labels[k] for k in unseen), 3)
        notes.append(f"In {cells.name!r}, the model was not fitted on {strangers}.")
    return cells.spread(labels)


def matcher(levels: list[Any]) -> Callable[[Any], list[Any]]:
    """A function from a cell to the levels that it spells most nearly."""
    indexes = [(key, _index(levels, key)) for key in (_as_is, cell_text, folded, _number)]
    return lambda cell: next((index[key(cell)] for key, index in indexes if key(cell) in index), [])


def _check_unseen(cells: Cells, unseen: list[int], known: list[Any], new: str) -> None:
    if new == "none":
        raise ValueError(
            f"{cells.describe(unseen[0])}, but the model's classes are {listing(known)}. "
            "Correct the cell, or name the classes in the model's order with --classes."
        )
    if new == "all":
        return
    remedy = "Correct the file or its --encoding, or pass --new-labels if it is right."
    alike = _index(known, _skeleton)
    for k in unseen:
        if near := alike.get(_skeleton(cells.distinct[k])):
            raise ValueError(f"{cells.describe(k)}, and the model knows {near[0]!r}. {remedy}")
    strangers = set(unseen)
    if cells.share([k in strangers for k in range(len(cells.distinct))]) > 0.5:
        raise ValueError(
            f"{cells.describe(unseen[0])}, and like most of the column it is none of the model's "
            f"labels ({listing(known, 4)}). {remedy}"
        )


def _index(levels: list[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    index = defaultdict(list)
    for level in levels:
        if key(level) is not None:
            index[key(level)].append(level)
    return dict(index)


def _as_is(cell: Any) -> Any:
    return cell


def folded(cell: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell_text(cell)).casefold().split())


def _number(cell: Any) -> float | None:
    """A spreadsheet makes 7 of the label "007", and 1,5 of "1.5"."""
    text = cell_text(cell)
    return float(text.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d{1,2})?", text) else None


def _skeleton(cell: Any) -> str | None:
    """What survives a wrong encoding or stray punctuation."""
    return re.sub(r"[^a-z0-9]", "", cell_text(cell).lower()) or None
