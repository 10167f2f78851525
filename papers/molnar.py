"""Molnar, "Interpretable Machine Learning", the chapter on feature interaction.

Four houses cost 300, 200, 250 and 150 thousand, which is additive in location and size. Raising the
first to 400 adds an interaction. The chapter gives Friedman's H² as a formula, but no value for
these houses. By hand: the prices are then 150, −50, 0 and −100 from their mean, and the additive
fit misses each by 25, so H² = 4·25² / 35,000 = 1/14.
"""

from collections.abc import Iterator

import pandas as pd

import xaikit as xk
from papers.findings import Finding, derived

HOUSES = pd.DataFrame({"location": ["good", "good", "bad", "bad"], "size": ["big", "small"] * 2})


def run() -> Iterator[Finding]:
    for name, first, h2 in (("Additive", 300, 0), ("Interacting", 400, 1 / 14)):
        ex = explainer([first, 200, 250, 150])
        pair = xk.interaction_strength(ex, pairs=True).to_frame().iloc[0]
        rest = xk.interaction_strength(ex, features="size").to_frame().iloc[0]
        yield derived(f"{name}: H² of the pair", h2, pair.h2)
        yield derived(f"{name}: H² of size against the rest", h2, rest.h2)
        yield derived(f"{name}: H, which iml reports", h2**0.5, pair.h)


def explainer(prices: list[int]) -> xk.Explainer:
    priced = HOUSES.assign(price=prices)
    return xk.Explainer(lambda houses: houses.merge(priced, how="left").price, HOUSES)
