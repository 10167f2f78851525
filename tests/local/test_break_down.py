"""Break-down and interaction values of black boxes, against brute force."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from tests.support import marginal_shapley, marginal_worth, mixed_data, mixed_model, subsets

X = mixed_data(25)
ROW = mixed_data(5, seed=3).iloc[[1]]
EX = xk.Explainer(mixed_model, X)
WORTH = {s: marginal_worth(mixed_model, ROW, X)(s) for s in subsets(X)}


def along(order):
    return np.diff([WORTH[frozenset(order[:k])] for k in range(len(order) + 1)])


def test_a_given_order():
    order = ["lift", "size", "grade", "share", "area", "rooms"]
    frame = xk.break_down(EX, ROW, order=order).to_frame()
    assert frame.feature.tolist() == order
    np.testing.assert_allclose(frame.contribution, along(order), atol=1e-12)


def test_the_greedy_order_ranks_single_effects():
    order = sorted(X, key=lambda name: -abs(along([name])[0]))
    frame = xk.break_down(EX, ROW).to_frame()
    assert frame.feature.tolist() == order
    np.testing.assert_allclose(frame.contribution, along(order), atol=1e-12)


def test_a_pair_that_acts_only_together_is_one_step():
    data = pd.DataFrame(itertools.product([-1, 1], repeat=3), columns=["a", "b", "c"])
    ex = xk.Explainer(lambda d: 5 * d.a * d.b + d.c, data)
    frame = xk.break_down(ex, data.tail(1), interactions=True).to_frame()
    assert frame[["feature", "contribution"]].to_numpy().tolist() == [["a:b", 5], ["c", 1]]


def test_groups_arrive_together():
    result = xk.break_down(EX, ROW, groups={"space": ["size", "rooms"]}, order=["space"])
    assert result.contributions.space.item() == pytest.approx(along(["size", "rooms"]).sum())


@pytest.fixture(scope="module")
def matrix():
    cells = pd.DataFrame(0.0, X.columns, X.columns)
    for i, j in itertools.permutations(X, 2):
        for s in subsets(set(X) - {i, j}):
            gain = WORTH[s | {i, j}] - WORTH[s | {i}] - WORTH[s | {j}] + WORTH[s]
            cells.loc[i, j] += gain / (2 * 5 * math.comb(4, len(s)))
    return cells + np.diag(marginal_shapley(mixed_model, ROW, X) - cells.sum(axis=1))


def test_exact_interactions(matrix):
    result = xk.shapley_interactions(EX, ROW)
    assert result.provenance.method == "exact"
    np.testing.assert_allclose(result.matrix(), matrix, atol=1e-12)


def test_sampled_interactions(matrix):
    frame = xk.shapley_interactions(EX, ROW, method="sampling", random_state=0).to_frame()
    assert (np.abs(frame.contribution - matrix.to_numpy().ravel()) <= 4 * frame.stderr + 1e-9).all()
    assert 0 < frame.stderr.max() < 0.05


def test_interactions_of_many_features_work_at_the_default_budget():
    data = np.random.default_rng(0).normal(size=(200, 300))
    row = np.full((1, 300), 2.0)
    ex = xk.Explainer(lambda t: 3 * t[:, 7] * t[:, 250] + t[:, :100].sum(axis=1), data)
    result = xk.shapley_interactions(ex, row, random_state=0)
    assert result.provenance.model_rows <= 60_000
    cells, stderr = result.phi[0, ..., 0], result.phi_stderr[0, ..., 0]
    expected = 3 * ((2 - data[:, 7]) * (2 - data[:, 250])).mean() / 2
    assert abs(cells[7, 250] - expected) < 3 * stderr[7, 250] < 0.75 * expected
    assert np.argwhere(np.abs(np.triu(cells, 1)) > 1e-9).tolist() == [[7, 250]]
    assert cells.sum() == pytest.approx((result.prediction - result.base).item())
