"""Five cooperative games, solved in exact fractions.

Cookies: the article "SHAP Values for Explainable AI". Two bakers make 10 and 20, or 40 together.
Diners: the slides of "Advanced Computing Techniques", lecture 6. Manu Joseph's "Interpretability
part 3" gives diner A 51.17, as the mean of 80, 80, 56, 16, 5 and 70. Those terms mix in the other
diners' contributions: A's own are 80, 80, 24, 18, 15 and 18.
Councils: Shapley and Shubik (1954) and Mayer (2018, Games 9(2), 29), both second-hand, through the
reference entry "Shapley-Shubik power index".
Airport: the thread "Calculate the Shapley value of the Airport Game". A coalition pays for the
longest runway that it needs, so each stretch is shared equally by those who use it.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import xaikit as xk
from papers.findings import Finding, derived, printed, refuted


def run() -> Iterator[Finding]:
    yield from cookies()
    yield from diners()
    yield from councils()
    yield from airport()


def solve(game: xk.Game) -> Any:
    return game.shapley(fractions=True).contributions


def cookies() -> Iterator[Finding]:
    shares = solve(xk.Game.from_table({"first": 10, "second": 20, ("first", "second"): 40}))
    yield printed("Cookies, first baker", "15", shares["first"], within=0)
    yield printed("Cookies, second baker", "25", shares["second"], within=0)


def diners() -> Iterator[Finding]:
    bills = {"A": 80, "B": 56, "C": 70, "AB": 80, "AC": 85, "BC": 72, "ABC": 90}
    shares = solve(xk.Game.from_table({tuple(party): bill for party, bill in bills.items()}))
    for diner, figure in {"A": "39.2", "B": "20.7", "C": "30.2"}.items():
        yield printed(f"Diner {diner}", figure, shares[diner])
    by_hand = Fraction(80 + 80 + 24 + 18 + 15 + 18, 6)
    yield derived("Diner A, from the six orders", by_hand, shares["A"], within=0)
    yield refuted("Diner A, by Joseph", "51.17", shares["A"])


def councils() -> Iterator[Finding]:
    # Nine of fifteen votes with five vetoes is the same game as these weights.
    power = solve(xk.Game.weighted_voting(39, [7] * 5 + [1] * 10))
    yield printed("Security Council, a permanent member", "421/2145", power.iloc[0])
    yield printed("Security Council, an elected member", "4/2145", power.iloc[-1])

    votes = {"France": 4, "Germany": 4, "Italy": 4, "Belgium": 2, "Netherlands": 2, "Luxembourg": 1}
    power = solve(xk.Game.weighted_voting(12, list(votes.values())))
    for (state, weight), share in zip(votes.items(), power, strict=True):
        figure = {4: "7/30", 2: "3/20", 1: "0"}[weight]
        yield printed(f"EEC of 1958, {state}", figure, share, within=0)


def airport() -> Iterator[Finding]:
    costs = [40, 50, 60, 70, 80, 90]
    shares = solve(xk.Game(costs, lambda planes: max(planes, default=0)))
    stretches = [
        Fraction(longer - shorter, len(costs) - i)
        for i, (shorter, longer) in enumerate(pairwise([0, *costs]))
    ]
    for cost, fee in zip(costs, accumulate(stretches), strict=True):
        yield derived(f"Airport, the plane that needs {cost}", fee, shares[cost], within=0)
