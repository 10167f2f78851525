"""Biecek and Burzykowski (2021), "Explanatory Model Analysis", section 18.3.3.

For f = (x₁ + 1)·x₂, with x₁ = x₂ uniform on [−1, 1], the partial dependence on x₁ is zero and its
accumulated effect, taken from −1, is (z² − 1)/2. This uses 401 evenly spaced rows and 40 bins. Each
line gives the largest gap along a curve.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import xaikit as xk
from papers.findings import Finding, derived


def run() -> Iterator[Finding]:
    x, step = np.linspace(-1, 1, 401, retstep=True)
    ex = xk.Explainer(lambda d: (d.x1 + 1) * d.x2, pd.DataFrame({"x1": x, "x2": x}))

    dependence = xk.partial_dependence(ex, features="x1").to_frame()
    yield derived("Partial dependence against 0", 0, dependence.effect.abs().max())

    ale = xk.accumulated_effects(ex, features="x1", grid={"x1": x[::10]}).to_frame()
    gaps = ale.effect - ale.effect.iloc[0] - (ale.value.astype(float) ** 2 - 1) / 2
    # A bin holds its right edge and not its left, so its rows lie half a step right of its middle.
    # Over a range of 2, that adds up to one step.
    yield derived("Accumulated effect against (z² − 1)/2", 0, gaps.abs().max(), within=step)
