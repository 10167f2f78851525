"""Garreau and von Luxburg, "Looking Deeper into Tabular LIME", Corollary 4, as the authors' code in
dgarreau/tabular_lime_theory states it.

For a linear model with slopes wⱼ and p quantile bins, LIME's weight tends to

    wⱼ/(p − 1) · Σ_b (μⱼ,own − μⱼ,b),

where μ is the mean of a bin's truncated normal. The kernel's width drops out, and an unused feature
gets zero. The set-up is ours: 1,000 standard normal rows, quartiles, slopes (3, −2, 1, 0, 5), and
the mean of 40 runs of 5,000 samples.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.stats import truncnorm

import xaikit as xk
from papers.findings import SIGMAS, Finding, derived

SLOPES = np.array([3.0, -2, 1, 0, 5])
BINS, RUNS, SAMPLES = 4, 40, 5000


def run() -> Iterator[Finding]:
    X = np.random.default_rng(0).normal(size=(1000, len(SLOPES)))
    ex = xk.Explainer(lambda rows: rows @ SLOPES, X)
    limit = SLOPES * [contrast(column, column[0]) for column in X.T]
    for width in (1.0, 0.75 * np.sqrt(len(SLOPES)), 5.0):
        runs = np.array(
            [
                xk.lime(ex, X[:1], budget=SAMPLES, width=width, random_state=seed).weights.iloc[0]
                for seed in range(RUNS)
            ]
        )
        noise = runs.std(axis=0, ddof=1) / np.sqrt(RUNS)
        tolerance = SIGMAS * noise + np.abs(limit) * shrinkage(width)
        for j, mean in enumerate(runs.mean(axis=0)):
            yield derived(f"Feature {j}, width {width:.2f}", limit[j], mean, within=tolerance[j])


def contrast(column: Any, value: float) -> float:
    """The mean of the value's own bin, less the mean of the other bins' means."""
    edges = np.quantile(column, np.linspace(0, 1, BINS + 1))
    means = []
    for low, high in pairwise(edges):
        inside = column[(low <= column) & (column <= high)]
        mu, sigma = inside.mean(), inside.std()
        means.append(truncnorm.mean((low - mu) / sigma, (high - mu) / sigma, mu, sigma))
    own = means[np.searchsorted(edges[1:-1], value)]
    return float(sum(own - mean for mean in means) / (BINS - 1))


def shrinkage(width: float) -> float:
    """The share of a weight that the ridge penalty of 1 takes. The limit has no penalty."""
    one_feature = (1 + (BINS - 1) * np.exp(-1 / (2 * width**2))) / BINS  # its mean kernel weight
    in_own_bin = 1 / BINS / one_feature
    return float(1 / (1 + SAMPLES * one_feature ** len(SLOPES) * in_own_bin * (1 - in_own_bin)))
