"""Apley, the vignette of the R package ALEPlot, Example 2.

    f = 4x₁ + 3.87x₂² + 2.97·logistic(10x₃ − 5) + 13.86(x₁ − ½)(x₂ − ½)

Of four independent uniform inputs, each main effect should be its additive term, and the
second-order effect the product. This explains f itself and no fitted model, on 5,000 rows and 50
bins, so that the only error is the estimator's. Each line gives the largest gap along a curve.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import xaikit as xk
from papers.findings import ROUNDING, SIGMAS, Finding, derived

N, PRODUCT = 5000, 13.86
TERMS: dict[str, Callable[[Any], Any]] = {
    "x1": lambda x: 4 * x,
    "x2": lambda x: 3.87 * x**2,
    "x3": lambda x: 2.97 * expit(10 * x - 5),
    "x4": lambda x: 0 * x,
}


def product(x1: Any, x2: Any) -> Any:
    return PRODUCT * (x1 - 0.5) * (x2 - 0.5)


def model(X: pd.DataFrame) -> Any:
    return sum(term(X[name]) for name, term in TERMS.items()) + product(X.x1, X.x2)


def run() -> Iterator[Finding]:
    X = pd.DataFrame(np.random.default_rng(0).uniform(size=(N, 4)), columns=list(TERMS))
    ex = xk.Explainer(model, X)
    # The partner's mean in a bin is not quite ½, so the product leaks into the main effects of x₁
    # and x₂. The leaks add up to a random walk, which ends with this standard deviation.
    leak = PRODUCT / np.sqrt(12 * N)
    population = (np.arange(10**5) + 0.5) / 10**5
    for name, term in TERMS.items():
        curve = xk.accumulated_effects(ex, features=name, grid=51).to_frame()
        gaps = curve.effect - term(curve.value.astype(float))
        noise = leak if name in ("x1", "x2") else 0
        shape = (gaps - gaps.iloc[0]).abs().max()
        yield derived(f"{name}, from its first edge", 0, shape, within=SIGMAS * noise + ROUNDING)
        # Centring on the sample adds the error of a mean.
        noise += term(population).std() / np.sqrt(N)
        centred = (gaps + term(population).mean()).abs().max()
        yield derived(f"{name}, centred", 0, centred, within=SIGMAS * noise + ROUNDING)

    pair = xk.accumulated_effects(ex, features=[("x1", "x2")]).to_frame()
    gaps = pair.effect - product(pair.value.astype(float), pair.other_value.astype(float))
    # Removing the two main effects costs half a leak each, and centring the error of a covariance.
    noise = leak + PRODUCT / (12 * np.sqrt(N))
    yield derived("x1 and x2, second order", 0, gaps.abs().max(), within=SIGMAS * noise)
