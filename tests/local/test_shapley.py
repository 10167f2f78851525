"""Shapley values of black boxes, against brute force on the model's own predictions."""

import itertools
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR

import xaikit as xk
from tests.support import Counted, marginal_shapley, mixed_data, mixed_model

SAMPLED = ["leverage", "kernel", "permutation", "strumbelj"]
ALL = ["auto", "exact", *SAMPLED]
GROUPS = {"place": ["area", "grade"], "space": ["rooms", "size"], "share": ["share"]}
GROUPS["lift"] = ["lift"]

X = mixed_data(30)
ROW = mixed_data(5, seed=3).iloc[[1]]


def assert_near(result, expected):
    """Within rounding if exact, else within four standard errors."""
    gap = np.abs(result.contributions.to_numpy() - expected)
    assert (gap <= 4 * result.stderr.to_numpy() + 1e-9 * np.abs(expected).max()).all()
    assert result.stderr.max(axis=None) <= 0.2 * np.abs(expected).max()


def products(n, seed=0):
    """A linear model plus products of three features, and its values in closed form."""
    rng = np.random.default_rng(seed)
    slopes = rng.normal(size=n)
    triples = [rng.choice(n, min(n, 3), replace=False) for _ in range(min(n, 10))]

    def predict(table):
        return table @ slopes + sum(table[:, t].prod(axis=1) for t in triples)

    def values(row, background):
        phi = (row - background.mean(axis=0)) * slopes
        for triple in triples:
            orders = list(itertools.permutations(triple))
            for order, k in itertools.product(orders, range(len(triple))):
                before, j, after = list(order[:k]), order[k], list(order[k + 1 :])
                gain = (row[j] - background[:, j]) * background[:, after].prod(axis=1)
                phi[j] += row[before].prod() * gain.mean() / len(orders)
        return phi

    return predict, values


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("groups", [None, GROUPS], ids=["columns", "groups"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_method_estimates_the_marginal_values(method, groups, weighted):
    weights = np.arange(30.0) ** 2 if weighted else None
    result = xk.shapley(
        xk.Explainer(mixed_model, X),
        ROW,
        method=method,
        groups=groups,
        background=xk.Background(X, weights),
        budget=900 if method == "leverage" else None,
        random_state=0,
    )
    assert list(result.contributions) == list(groups or X)
    assert_near(result, marginal_shapley(mixed_model, ROW, X, weights, groups))
    assert result.base.item() == pytest.approx(np.average(mixed_model(X), weights=weights))


@pytest.mark.parametrize("method", ALL)
def test_every_output_is_explained(method):
    def both(d):
        return np.column_stack([mixed_model(d), np.asarray(d["size"] * d.share)])

    result = xk.shapley(xk.Explainer(both, X), ROW, method=method, random_state=0)
    for output, expected in zip(result.outputs, marginal_shapley(both, ROW, X).T, strict=True):
        assert_near(result.select(output), expected)


def test_auto_enumerates_when_the_budget_allows():
    ex = xk.Explainer(mixed_model, X)
    exact = xk.shapley(ex, ROW)
    assert exact.provenance.method == "exact"
    assert not exact.stderr.any(axis=None)
    short = xk.shapley(ex, ROW, budget=exact.provenance.model_rows - 1)
    assert short.provenance.method == "leverage"


def test_values_shared_with_a_background_row_cost_nothing():
    model = Counted(lambda table: table.prod(axis=1))
    row = np.r_[2.0, 3.0, np.ones(48)][None]
    result = xk.shapley(xk.Explainer(model, np.ones((4, 50))), row, method="exact")
    np.testing.assert_allclose(result.contributions.iloc[0], np.r_[2, 3, np.zeros(48)])
    assert result.provenance.model_rows == 2


@pytest.mark.parametrize(
    ("n_features", "n_background", "budget"),
    [(2, 1, 50), (12, 1, 600), (30, 40, 9000), (30, 3000, 9000), (1000, 20, None), (4, 10**6, 900)],
)
def test_leverage_adds_up_within_budget_at_any_size(n_features, n_background, budget):
    rng = np.random.default_rng(1)
    background, row = rng.normal(size=(n_background, n_features)), rng.normal(size=n_features)
    predict, values = products(n_features)
    model = Counted(predict)
    ex = xk.Explainer(model, background)
    ex.predictions, ex.probes  # noqa: B018  (made once, and outside any budget)
    before = model.rows
    result = xk.shapley(ex, row[None], method="leverage", budget=budget, random_state=0)
    assert model.rows - before <= (budget or 200 * n_features) + 1 + len(ex.watched)
    gap = predict(row[None])[0] - predict(background).mean()
    assert result.contributions.sum(axis=1).item() == pytest.approx(gap, abs=1e-9)
    assert_near(result, values(row, background))


@pytest.mark.parametrize("method", SAMPLED)
@pytest.mark.parametrize("background", [None, 60])
def test_intervals_cover_the_values_over_all_the_data(method, background):
    rng = np.random.default_rng(0)
    data, weights = rng.normal(size=(400, 8)), rng.normal(size=(8, 5)) / 2
    ex = xk.Explainer(lambda table: np.tanh(table @ weights).sum(axis=1), data)
    exact = xk.shapley(ex, data[:3], method="exact").phi
    options = {"method": method, "background": background, "budget": 4000}
    found = [xk.shapley(ex, data[:3], random_state=seed, **options) for seed in range(50)]
    covered = [np.abs(f.phi - exact) <= 1.96 * f.phi_stderr for f in found]
    assert 0.92 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    "explain",
    [
        partial(xk.shapley, method="tree"),
        partial(xk.shapley, method="exact"),
        partial(xk.shapley, method="permutation", budget=1000),
        partial(xk.break_down, order=["x0", "x1", "x2", "x3", "x4", "x5", "x6"]),
    ],
    ids=["tree", "exact", "permutation", "break-down"],
)
def test_intervals_cover_features_that_a_sampled_background_rarely_shows(explain):
    rng = np.random.default_rng(0)
    flags = rng.random((1000, 4)) < [0.01, 0.02, 0.05, 0.2]
    data = np.column_stack([rng.normal(size=(1000, 2)), flags, np.ones(1000)])
    model = GradientBoostingRegressor(n_estimators=15, learning_rate=0.4, random_state=0)
    model.fit(data, data @ [1, 1, 3, 2, 2, 1, 0])
    ex, rows = xk.Explainer(model, data), data[:3]
    exact = (explain if "order" in explain.keywords else partial(xk.shapley, method="exact"))(
        ex, rows
    )
    found = [explain(ex, rows, background=50, random_state=seed) for seed in range(30)]
    covered = np.array([np.abs(f.phi - exact.phi) <= 1.96 * f.phi_stderr for f in found])
    assert 0.92 <= covered[:, :, :6].mean() < 1
    assert covered[:, :, 2].mean() >= 0.9  # which three samples in five miss altogether
    assert not any(f.stderr.x6.any() for f in found)


def test_a_tolerance_that_the_background_cannot_meet_is_reported():
    with pytest.warns(UserWarning, match="Raise background to go further"):
        xk.shapley(xk.Explainer(mixed_model, X), ROW, background=5, tolerance=1e-6)


def test_rows_of_the_data_are_recorded_by_position_whatever_their_labels():
    ex = xk.Explainer(mixed_model, X)
    found = xk.shapley(ex, ROW, background=X.iloc[[9, 4]].reset_index(drop=True))
    assert found.provenance.arguments["background"].positions.tolist() == [9, 4]
    with pytest.raises(ValueError, match="from 0 to 29"):
        xk.shapley(ex, ROW, background=xk.Background(positions=[30]))


def test_strumbelj_follows_the_paper_on_given_draws():
    orders, rows = [[2, 0, 5, 1, 4, 3], [5, 4, 3, 2, 1, 0], [1, 3, 0, 2, 5, 4]], [7, 0, 21]
    samples = np.zeros((3, 6))
    for m, (order, w) in enumerate(zip(orders, rows, strict=True)):
        b = X.iloc[[w]].copy()
        for j in order:
            before = mixed_model(b)[0]
            b.iloc[0, j] = ROW.iloc[0, j]
            samples[m, j] = mixed_model(b)[0] - before
    ex = xk.Explainer(mixed_model, X)
    result = xk.shapley(ex, ROW, method="strumbelj", draws=xk.Draws(orders, rows))
    np.testing.assert_allclose(result.contributions.iloc[0], samples.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(result.stderr.iloc[0], samples.std(axis=0, ddof=1) / 3**0.5)


@pytest.mark.parametrize("method", ["exact", *SAMPLED])
def test_too_small_a_budget_names_the_minimum(method):
    with pytest.raises(ValueError, match=r"budget=5 is too small.*minimum"):
        xk.shapley(xk.Explainer(mixed_model, X), ROW, method=method, budget=5)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": ["size"], "b": ["size", "rooms"]}, "must not overlap"),
        ({"a": ["sise"]}, "sise"),
        ({"rooms": ["size", "share"]}, "name of a column outside it"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        xk.shapley(xk.Explainer(mixed_model, X), ROW, groups=groups)


def test_a_summary_is_real_rows_with_their_clusters_weights():
    rng = np.random.default_rng(0)
    kind = rng.permutation(np.repeat(["a", "b", "c"], [100, 60, 40]))
    centre = pd.Series(kind).map({"a": 0, "b": 50, "c": 100})
    data = pd.DataFrame({"kind": kind, "u": centre + rng.integers(0, 3, 200)})
    ex = xk.Explainer(lambda d: d.u + 7 * (d.kind == "b"), data)
    summary = xk.summarize(ex, 3, random_state=0)
    pd.testing.assert_frame_equal(summary.rows, data.loc[summary.rows.index])
    shares = dict(zip(summary.rows.kind, summary.weights, strict=True))
    assert shares == {"a": 0.5, "b": 0.3, "c": 0.2}
    short, full = (xk.shapley(ex, data[:1], background=b).contributions for b in (summary, None))
    np.testing.assert_allclose(short, full, atol=0.2)


@pytest.mark.parametrize("method", ALL)
class TestWhereOtherExplainersGoWrong:
    def test_reordered_columns(self, method):
        ex = xk.Explainer(mixed_model, X)
        back = list(X)[::-1]
        result = xk.shapley(ex, ROW[back], method=method, background=X[back], random_state=0)
        assert_near(result, marginal_shapley(mixed_model, ROW, X))

    def test_close_timestamps_and_tiny_values(self, method):
        data = pd.DataFrame({"time": 1.8e9 + np.array([0.0, 60]), "dose": [1e-9, 3e-9]})
        ex = xk.Explainer(lambda d: (d.time - 1.8e9) + 1e10 * d.dose, data)
        row = {"time": 1.8e9 + 90, "dose": 4e-9}
        assert_near(xk.shapley(ex, row, method=method, random_state=0), [60, 20])

    def test_a_fractional_row_on_an_integer_background(self, method):
        ex = xk.Explainer(lambda table: table.sum(axis=1), np.zeros((3, 2), int))
        assert_near(xk.shapley(ex, np.array([[1.7, 2.6]]), method=method), [1.7, 2.6])

    def test_no_active_feature_is_dropped(self, method):
        slopes = np.arange(1.0, 16)
        ex = xk.Explainer(lambda table: table @ slopes, np.zeros((1, 15)))
        assert_near(xk.shapley(ex, np.ones((1, 15)), method=method, random_state=0), slopes)

    def test_the_whole_background_counts(self, method):
        data = np.random.default_rng(0).exponential(size=(500, 2))
        ex = xk.Explainer(lambda table: table.sum(axis=1), data)
        result = xk.shapley(ex, np.zeros((1, 2)), method=method, random_state=0)
        assert result.base.item() == pytest.approx(data.sum(axis=1).mean())
        assert result.background_rows is None
        assert_near(result, -data.mean(axis=0))

    def test_a_pipeline_on_text_and_nullable_integers(self, method):
        data = X[["area", "rooms", "size"]].astype({"rooms": "Int64"})
        encode = make_column_transformer((OneHotEncoder(), ["area"]), remainder=StandardScaler())
        model = make_pipeline(encode, SVR()).fit(data, mixed_model(X))
        result = xk.shapley(xk.Explainer(model, data), data[:1], method=method, random_state=0)
        assert_near(result, marginal_shapley(model.predict, data[:1], data))


@pytest.mark.parametrize("method", SAMPLED)
def test_a_large_background_is_sampled_in_bounded_memory_and_recorded(method):
    data = np.random.default_rng(0).normal(size=(20_000, 345))
    ex = xk.Explainer(lambda table: np.tanh(table[:, :5].sum(axis=1)), data)
    tracemalloc.start()
    result = xk.shapley(ex, data[:1], method=method, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**30
    if method != "strumbelj":  # which draws from all the rows anew for each sample
        assert 1 < result.background_rows < 20_000
    assert result.stderr.iloc[0, :5].gt(0).all()


def test_the_default_adds_up_where_it_samples():
    data = np.random.default_rng(0).normal(size=(5000, 25))
    result = xk.shapley(xk.Explainer(lambda table: table.sum(axis=1), data), data[:3])
    assert result.provenance.method == "leverage"
    np.testing.assert_allclose(result.contributions.sum(axis=1), result.prediction - result.base)
