"""Inputs on which other tools' profiles and importances go wrong. iml's are in the R tests."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import xaikit as xk
from tests.overall.problems import profiles, uniform

pytestmark = pytest.mark.usefixtures("trees_on_any_job")


def dependence_from_trees(model, X, feature):
    found = xk.partial_dependence(xk.Explainer(model, X), features=feature, grid=11)
    assert found.provenance.route == "trees"
    frame = found.to_frame()
    assert_allclose(frame.effect, profiles(model.predict, X, feature, frame.value).mean(axis=0))
    return frame.effect.to_numpy()


def test_a_numeric_column_before_a_categorical_one_shows_its_own_effect():
    X = uniform(900, "u").assign(kind=pd.Categorical(np.resize(list("abc"), 900)))
    model = HistGradientBoostingRegressor(max_iter=8, learning_rate=0.6)
    model.fit(X, 10 * X.u + (X.kind == "b"))
    assert np.ptp(dependence_from_trees(model, X, "u")) == pytest.approx(10, abs=1)
    assert np.ptp(dependence_from_trees(model, X, "kind")) == pytest.approx(1, abs=0.3)


def test_gradient_boosting_stays_on_the_scale_of_its_predictions():
    X = uniform(200)
    model = GradientBoostingRegressor(n_estimators=10).fit(X, 10.5 + X.u)
    assert dependence_from_trees(model, X, "u").mean() == pytest.approx(11, abs=0.1)


def test_a_tree_on_correlated_columns_averages_rows_and_not_its_cover():
    X = pd.DataFrame([(0, 0), (0, 1), (1, 0), (1, 1)], columns=["u", "v"])
    X = X.iloc[np.repeat(range(4), [450, 50, 150, 350])]
    model = DecisionTreeRegressor().fit(X, 3 * X.u + X.v * (2 * X.u - 1))
    assert_allclose(dependence_from_trees(model, X, "u"), [-0.4, 3.4])


@pytest.mark.parametrize("spacing", ["uniform", "quantile"])
def test_integer_and_mostly_zero_columns_get_grids_of_observed_values(spacing):
    X = pd.DataFrame({"rooms": np.arange(100) % 4, "gain": [0] * 96 + [5, 70, 70, 900]})
    ex = xk.Explainer(LinearRegression().fit(X, X.rooms + 2 * X.gain), X)
    lines = xk.partial_dependence(ex, spacing=spacing).to_frame().set_index("feature")
    assert lines.value["rooms"].tolist() == [0, 1, 2, 3]
    assert lines.value["gain"].tolist() == [0, 5, 70, 900]
    assert_allclose(lines.effect["gain"], 1.5 + 2 * np.array([0, 5, 70, 900]))


def test_ale_of_a_product_of_nearly_equal_columns_is_half_the_square():
    X = uniform(4000)
    X["v"] = X.u + 0.01 * (X.v - 0.5)
    found = xk.accumulated_effects(xk.Explainer(lambda d: d.u * d.v, X), features="u").to_frame()
    quartile = found.iloc[5]
    assert quartile.value == pytest.approx(0.25, abs=0.02)
    assert quartile.effect - found.effect[0] == pytest.approx(quartile.value**2 / 2, abs=5e-4)


@pytest.mark.parametrize(
    ("method", "total"), [(xk.partial_dependence, 1), (xk.accumulated_effects, 0)]
)
def test_three_classes_are_all_explained_unless_one_is_named(method, total):
    X = uniform(90)
    y = pd.qcut(X.u, 3, labels=list("abc")).astype(str)
    model = LogisticRegression().fit(X, y)
    every = method(xk.Explainer(model, X, y), grid=4)
    assert every.outputs == ("a", "b", "c")
    assert_allclose(every.effect.sum(axis=2), total, atol=1e-12)
    named = method(xk.Explainer(model, X, y, output="c"), grid=4)
    pd.testing.assert_frame_equal(named.to_frame(), every.select("c").to_frame())
    assert named.effect[0, 3, 0] > named.effect[0, 0, 0]
