"""Lundberg and Lee (2017), "A Unified Approach to Interpreting Model Predictions", Figure 4.

The set-ups are second-hand, from a summary that prints no attributions, so the values are worked
out here. A sickness score is 0, 5 or 2 for no, one or two symptoms: by symmetry, each of two
symptoms gets 1. Three men earn the highest of their scores 5, 4 and 0: the first two share 4, and
the first alone adds 1. Each is posed as a model, with an all-zero row as its background.
"""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

import xaikit as xk
from papers.findings import Finding, derived


def run() -> Iterator[Finding]:
    found = explain(sickness, {"fever": 1, "cough": 1})
    for symptom in ("fever", "cough"):
        yield derived(f"Sickness, {symptom}", 1, found[symptom])

    found = explain(lambda scores: scores.max(axis=1), {"first": 5, "second": 4, "third": 0})
    for man, share in {"first": 3, "second": 2, "third": 0}.items():
        yield derived(f"Maximum, {man} man", share, found[man])


def sickness(patients: pd.DataFrame) -> pd.Series:
    return (patients.fever + patients.cough).map({0: 0, 1: 5, 2: 2})


def explain(model: Callable[[pd.DataFrame], Any], row: dict[str, int]) -> pd.Series:
    ex = xk.Explainer(model, pd.DataFrame(0, [0], list(row)))
    return xk.shapley(ex, row, method="exact").contributions.iloc[0]
