"""Data, models and references that several test files share. None of it uses xaikit."""

import itertools
import math

import numpy as np
import pandas as pd


def mixed_data(n=60, seed=0):
    """Numbers, integers, text, categories and booleans; no missing values."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "share": rng.random(n),
            "rooms": rng.integers(1, 6, n),
            "area": rng.choice(["east", "north", "west"], n),
            "grade": pd.Categorical(
                rng.choice(["low", "mid", "top"], n), ["low", "mid", "top"], ordered=True
            ),
            "lift": rng.random(n) < 0.5,
        },
        index=np.arange(n) * 3 + 100,
    )


def mixed_model(d):
    """A function of `mixed_data` with interactions of two, three and four features."""
    size, share, rooms, lift = (np.asarray(d[c], float) for c in ("size", "share", "rooms", "lift"))
    west, top = np.asarray(d["area"]) == "west", np.asarray(d["grade"]) == "top"
    return (
        2 * size
        + np.sin(3 * share) * rooms
        + 1.5 * west * lift * size
        + top * np.tanh(size * share * rooms)
    )


class Counted:
    """A model that counts the rows it is asked about."""

    def __init__(self, function):
        self.function, self.rows, self.largest = function, 0, 0

    def __call__(self, table):
        self.rows += len(table)
        self.largest = max(self.largest, len(table))
        return self.function(table)


def subsets(players):
    players = list(players)
    for size in range(len(players) + 1):
        yield from map(frozenset, itertools.combinations(players, size))


def shapley_by_definition(players, worth):
    """Shapley's formula, term by term. Players × whatever shape `worth` returns."""
    players, n = list(players), len(players)
    v = {s: np.asarray(worth(s), float) for s in subsets(players)}
    return np.array(
        [
            sum((v[s | {i}] - v[s]) / (n * math.comb(n - 1, len(s))) for s in v if i not in s)
            for i in players
        ]
    )


def marginal_worth(predict, row, background, weights=None, groups=None):
    """v(S): the mean prediction when the background takes the row's values for S."""

    def worth(coalition):
        altered = background.copy()
        for player in coalition:
            for name in (groups or {}).get(player, [player]):
                altered[name] = row[name].iloc[[0] * len(altered)].set_axis(altered.index)
        return np.average(np.asarray(predict(altered), float), axis=0, weights=weights)

    return worth


def marginal_shapley(predict, row, background, weights=None, groups=None):
    """Brute-force marginal Shapley values of a one-row frame; `groups` must name every player."""
    worth = marginal_worth(predict, row, background, weights, groups)
    return shapley_by_definition(groups or background.columns, worth)
