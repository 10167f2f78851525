"""Small public data sets, each returned as features and a target.

All come from the UCI Machine Learning Repository under CC BY 4.0. :func:`credits` gives their
creators, sources and the changes made.
"""

from importlib.resources import files

import pandas as pd

__all__ = ["adult", "bike_sharing", "credits", "german_credit", "student", "youtube_spam"]

_DATA = files(__name__) / "data"


def german_credit() -> tuple[pd.DataFrame, pd.Series]:
    """1,000 loans with 20 features; the target is "good" or "bad" (Grömping 2019)."""
    return _read("german_credit", "credit_risk")


def adult() -> tuple[pd.DataFrame, pd.Series]:
    """32,561 census records with missing values; the target is income (Becker and Kohavi 1996)."""
    return _read("adult", "income")


def student(subject: str = "math") -> tuple[pd.DataFrame, pd.Series]:
    """Pupils of "math" (395) or "portuguese" (649); the target is the final grade (Cortez 2008)."""
    if subject not in ("math", "portuguese"):
        raise ValueError(f"Unknown subject {subject!r}. Choose 'math' or 'portuguese'.")
    return _read(f"student_{subject}", "G3")


def bike_sharing() -> tuple[pd.DataFrame, pd.Series]:
    """731 days, indexed by date; the target is the day's rentals (Fanaee-T 2013).

    The columns ``casual`` and ``registered`` add up to the target, and are left out.
    """
    X, y = _read("bike_sharing_daily", "cnt")
    dates = pd.DatetimeIndex(X["date"])
    return X.drop(columns=["date", "casual", "registered"]).set_axis(dates), y.set_axis(dates)


def youtube_spam() -> tuple[pd.DataFrame, pd.Series]:
    """1,953 comments with their video; the target is "spam" or "ham" (Alberto and Lochter 2015)."""
    return _read("youtube_spam", "label")


def credits() -> str:
    """Creators, licence, sources and changes of every data set."""
    return (_DATA / "README.md").read_text(encoding="utf-8")


def _read(name: str, target: str) -> tuple[pd.DataFrame, pd.Series]:
    with (_DATA / f"{name}.csv.gz").open("rb") as file:
        # Only an empty field is missing: "None" and "NA" are words in these tables.
        table = pd.read_csv(file, compression="gzip", keep_default_na=False, na_values=[""])
    return table.drop(columns=target), table[target]
