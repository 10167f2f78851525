"""Dates in a file's cells."""

import datetime as dt
import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from xaikit.cli.inputs.cells import Cells

_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4}"
)


def read_dates(cells: Cells) -> pd.Series | None:
    """The column as times, or None if most of its cells are no dates."""
    dated = [isinstance(c, dt.date) or bool(_DATE.match(str(c).strip())) for c in cells.distinct]
    if cells.share(dated) <= 0.5:
        return None
    texts = [str(cell).strip() for cell in cells.distinct]
    first, formats = texts[dated.index(True)], ["ISO8601"]
    if not first[:4].isdigit():
        with warnings.catch_warnings(action="ignore"):  # of the order that does not fit
            guesses = {guess_datetime_format(first, dayfirst=order) for order in (True, False)}
        formats = sorted(filter(None, guesses)) or formats
    zoned = bool(re.search(r":\d\d(\.\d+)? ?(Z|[+-]\d\d:?\d\d)$", first))
    parsed = [pd.to_datetime(texts, format=form, errors="coerce", utc=zoned) for form in formats]
    best, *others = sorted(parsed, key=lambda times: times.isna().sum())
    if best.isna().any():
        raise ValueError(
            f"{cells.describe(int(best.isna().argmax()))}, which is not a date like {first!r}. "
            f"Correct the cell, or pass --text {cells.name} if the column holds labels."
        )
    if others and not others[0].isna().any() and (others[0] != best).any():
        raise ValueError(
            f"{cells.describe(int(np.argmax(others[0] != best)))}, and no date in the column "
            "shows whether the day or the month comes first. Write dates as 2024-01-31."
        )
    return cells.spread(best)
