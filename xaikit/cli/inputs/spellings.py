"""How a column may have been spelt in fitting, before a spreadsheet or an export changed it."""

import contextlib
import io
import pickle
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

_DATE_FORMATS = (
    "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y",
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y",
    "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
#: More distinct dates than this are times of events, and no labels.
MAX_DATES = 20_000
#: False and true. CatBoost hashes them as digits, and some workbooks store them so.
_FLAGS = (("False", "True"), ("0", "1"))


def words_in(model: Any) -> list[str]:
    """Every string in a model. The labels of an encoder are among them, wherever it sits."""
    found: dict[str, None] = {}

    class Collector(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            """Anything but None keeps pickle from looking further into the part."""
            if isinstance(part, np.ndarray | pd.Index | pd.Series):
                items = np.ravel(part).tolist() if part.dtype.kind in "OU" else ()
                texts = [item for item in items if isinstance(item, str)]
                found.update(dict.fromkeys(texts))
                return 0 if texts or not items else None
            if isinstance(part, str):
                found[str(part)] = None
            return 0 if hasattr(part, "__qualname__") else None

    with contextlib.suppress(Exception):  # a model need not be one that pickle can walk
        Collector(io.BytesIO()).dump(model)
    return list(found)


def padded(written: list[str], more: int = 0) -> list[str]:
    """Whole numbers with leading zeros, ``more`` digits longer than the longest of them."""
    width = more + max((len(text) for text in written if text.isdigit()), default=0)
    return [text.zfill(width) if text.isdigit() else text for text in written]


def spellings(
    values: pd.Index, written: list[str], matches: Callable[[str], list[str]]
) -> Iterator[list[str]]:
    """Other ways to write a column's distinct values. ``matches`` finds a cell in the model."""
    yield [next(iter(matches(text)), text) for text in written]
    yield [f" {text}" for text in written]  # with the space that follows a file's commas
    yield padded(written)
    truths = [{"false": 0, "0": 0, "true": 1, "1": 1}.get(text.lower(), -1) for text in written]
    if -1 not in truths:
        yield from ([flags[truth] for truth in truths] for flags in _FLAGS)
    if isinstance(values, pd.DatetimeIndex) and len(values) <= MAX_DATES:
        for form in _DATE_FORMATS:
            texts = values.strftime(form).tolist()
            yield texts
            if not form.startswith("%Y"):  # 1/2/24
                yield [re.sub(r"\b0(?=\d\b.)", "", text) for text in texts]
