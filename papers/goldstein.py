"""Goldstein, Kapelner, Bleich and Pitkin (2015), "Peeking Inside the Black Box". The set-up is
second-hand, from course notes.

y = 0.2x₁ − 5x₂ + 10x₂·1[x₃ ≥ 0] + N(0, 1), on 1,000 rows uniform on (−1, 1). The ICE curves of x₂
have slopes −5 and 5, and cancel in the partial dependence. For the formula itself that is exact.
For boosted trees it is a claim, read here as: of −5, 0 and 5, each slope is nearest to the right
one.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import xaikit as xk
from papers.findings import Finding, claimed, derived


def truth(X: pd.DataFrame) -> Any:
    return 0.2 * X.x1 - 5 * X.x2 + 10 * X.x2 * (X.x3 >= 0)


def run() -> Iterator[Finding]:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (1000, 3)), columns=["x1", "x2", "x3"])
    boosted = HistGradientBoostingRegressor().fit(X, truth(X) + rng.normal(size=len(X)))
    above = X.x3 >= 0
    expected = {"ICE, x3 < 0": -5, "ICE, x3 ≥ 0": 5, "partial dependence": 0}

    exact = expected | {"partial dependence": 10 * above.mean() - 5}
    for curve, found in zip(expected, slopes(truth, X), strict=True):
        yield derived(f"Formula: slope of {curve}", exact[curve], found)
    for (curve, ideal), found in zip(expected.items(), slopes(boosted, X), strict=True):
        holds = abs(found - ideal) < 2.5
        yield claimed(f"Boosting: slope of {curve}", f"nearest {ideal}", f"{found:.2f}", holds)


def slopes(model: Any, X: pd.DataFrame) -> list[float]:
    ex = xk.Explainer(model, X)
    ice = xk.ceteris_paribus(ex, X, features="x2", grid=21).to_frame()
    above = ice.row.map(X.x3 >= 0)
    mean = xk.partial_dependence(ex, features="x2", grid=21, max_rows=None).to_frame()
    curves = [(part.value, part.prediction) for part in (ice[~above], ice[above])]
    return [np.polyfit(x.astype(float), y, 1)[0] for x, y in [*curves, (mean.value, mean.effect)]]
