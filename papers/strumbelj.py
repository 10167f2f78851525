"""Štrumbelj and Kononenko (2014), "Explaining prediction models and individual predictions with
feature contributions", Knowledge and Information Systems 41. The method is taken second-hand, and
no printed figure is used.

The mean of m samples for feature i is unbiased, with variance σᵢ²/m. With m samples for each of n
features the summed squared error is therefore Σσᵢ²/m, and its root falls as 1/√m. Sharing the same
samples in proportion to σᵢ lowers it to (Σσᵢ)²/(nm), the least possible. Here φᵢ and σᵢ come from
enumerating every order and background row, without xaikit. Each budget is run with 200 seeds.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

import numpy as np

import xaikit as xk
from papers.findings import SIGMAS, Finding, claimed, derived

N, SEEDS, SAMPLES = 5, 200, (25, 100, 400)


def model(x: Any) -> Any:
    """The first feature is far noisier than the others, which is where allocation helps."""
    return 8 * x[:, 0] + x[:, 1] * x[:, 2] + x[:, 3] * (x[:, 4] > 0) + x[:, 3] + x[:, 4]


def run() -> Iterator[Finding]:
    background, row = np.random.default_rng(0).normal(size=(50, N)), np.ones(N)
    ex = xk.Explainer(model, background)
    phi, sigma = moments(row, background)

    def errors(m: int, allocation: str) -> Any:
        """Seeds × features. A sample takes two model rows."""
        options: dict[str, Any] = {"budget": 2 * N * m, "allocation": allocation}
        runs = (
            xk.shapley(ex, row[None], method="strumbelj", random_state=m * SEEDS + seed, **options)
            for seed in range(SEEDS)
        )
        return np.array([found.contributions.iloc[0] for found in runs]) - phi

    equal = {m: errors(m, "equal") for m in SAMPLES}
    few, many = SAMPLES[0], SAMPLES[-1]
    for i, bias in enumerate(equal[few].mean(axis=0)):
        noise = sigma[i] / np.sqrt(few * SEEDS)
        yield derived(f"Bias of feature {i}, m = {few}", 0, bias, within=SIGMAS * noise)

    # A normal error's square has a standard deviation of √2 times its variance.
    total, spread = (sigma**2).sum(), np.sqrt(2 * (sigma**4).sum() / SEEDS)
    mse = {m: (found**2).sum(axis=1).mean() for m, found in equal.items()}
    for m in SAMPLES:
        yield derived(f"Squared error, m = {m}", total / m, mse[m], within=SIGMAS * spread / m)
    rate = np.log(mse[many] / mse[few]) / np.log(many / few) / 2
    noise = np.sqrt(2) * spread / total / np.log(many / few) / 2
    yield derived("Exponent of m in the error's root", -0.5, rate, within=SIGMAS * noise)

    adaptive = (errors(many, "variance") ** 2).sum(axis=1).mean()
    best = sigma * sigma.sum() / (N * many)  # each feature's variance when mᵢ ∝ σᵢ
    noise = np.sqrt(2 * (best**2).sum() / SEEDS)
    what = f"Squared error with allocation, m = {many}"
    yield derived(what, best.sum(), adaptive, within=SIGMAS * noise)
    gain = mse[many] / adaptive
    possible = f"above 1; {total / many / best.sum():.2f} in theory"
    yield claimed("Gain from allocation", possible, f"{gain:.2f}", gain > 1)


def moments(row: Any, background: Any) -> tuple[Any, Any]:
    """The mean and standard deviation of one sample, for each feature."""
    gains: list[list[Any]] = [[] for _ in row]
    for order in permutations(range(N)):
        mixed = background.copy()
        for i in order:
            before = model(mixed)
            mixed[:, i] = row[i]
            gains[i].append(model(mixed) - before)
    return np.mean(gains, axis=(1, 2)), np.std(gains, axis=(1, 2))
