"""The names of a file's rows, and the choice among them."""

import re
from collections.abc import Sequence

import pandas as pd

from xaikit.cli.inputs.layout import Body
from xaikit.cli.inputs.sheets import ROW_NAMES, cell_text
from xaikit.core.checks import unknown


def row_labels(body: Body, id_column: str | None, notes: list[str]) -> pd.Index:
    """Numbers from 1, so that a file gives the same rows with or without its row names."""
    numbered = pd.RangeIndex(1, len(body.cells) + 1)
    if id_column is None:
        named = body.header[0] == ROW_NAMES
        first = map(cell_text, body.cells[0].tolist()) if named else ()
        if any(name != str(i) for i, name in enumerate(first, 1)):
            notes.append(f"Rows are numbered from 1. --id {ROW_NAMES} uses the file's names.")
        return numbered
    texts = list(map(cell_text, body.column(id_column).tolist()))
    whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in texts)
    labels = pd.Index(list(map(int, texts)) if whole else texts, name=id_column)
    if labels.has_duplicates:
        i = int(labels.duplicated().argmax())
        raise ValueError(f"{body.place(i)}: {texts[i]!r} is there twice, and --id must be unique.")
    return labels


def choose_rows(X: pd.DataFrame, wanted: Sequence[str]) -> pd.DataFrame:
    """The rows with these labels. "3-5" is a range of row numbers, and "all" every row."""
    at = {str(label): i for i, label in enumerate(X.index.tolist())}
    chosen: list[int] = []
    for item in wanted:
        for part in [item] if item in at else map(str.strip, item.split(",")):
            span = re.fullmatch(r"(\d+)-(\d+)", part)
            if part in at:
                chosen.append(at[part])
            elif part == "all":
                chosen += at.values()
            elif span and at.get(span[1], len(at)) <= at.get(span[2], -1):
                chosen += range(at[span[1]], at[span[2]] + 1)
            elif X.index.name is None:
                raise ValueError(
                    f"There is no row {part!r}. Rows are numbered from 1 to {len(at)}; "
                    "to choose them by a column's values, name it with --id."
                )
            else:
                raise unknown("row", part, at)
    return X.iloc[list(dict.fromkeys(chosen))]
