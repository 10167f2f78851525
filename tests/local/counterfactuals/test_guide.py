"""Searching on a model's structure finds what searching on the model as a function finds."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import xaikit as xk
from tests.support import mixed_data, mixed_model
from xaikit.local.counterfactuals import problem

X = mixed_data(120)
Y = mixed_model(X)
X = X.assign(size=X["size"].mask(X.share < 0.2), area=X.area.mask(X.rooms == 1))
X["grade"] = X.grade.cat.add_categories("unused")
ROWS = X.iloc[[0, X["size"].isna().argmax(), X.area.isna().argmax()]]


def pipeline(scaler, final, **options):
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), scaler), ["size", "share", "rooms"]),
        (OneHotEncoder(handle_unknown="ignore"), ["area", "grade", "lift"]),
        **options,
    )
    return make_pipeline(steps, final).fit(X, Y)


def route_of_equal_search(model, rows=ROWS, data=X, ex=None, **options):
    options = {"target": (np.quantile(Y, 0.8), None), "budget": 1500, "random_state": 0} | options
    found = xk.counterfactual(ex or xk.Explainer(model, data), rows, **options)
    plain = xk.counterfactual(xk.Explainer(lambda d: model.predict(d), data), rows, **options)
    assert plain.provenance.route == "general"
    assert plain.changed.any()
    assert_frame_equal(found.rows, plain.rows)
    np.testing.assert_allclose(found.predictions.ravel(), model.predict(found.rows))
    assert found.provenance.model_rows <= 1500 * len(rows)
    return found.provenance.route


@pytest.mark.parametrize("sparse", [0, 1])
@pytest.mark.parametrize(
    ("final", "route"),
    [(Ridge(), "column-wise"), (RandomForestRegressor(5, random_state=0), "trees")],
)
def test_a_pipeline_is_searched_by_its_structure(final, route, sparse):
    model = pipeline(StandardScaler(), final, sparse_threshold=sparse)
    assert route_of_equal_search(model) == route


def test_bare_trees_with_categories():
    data = X.astype({"area": "category"})
    model = HistGradientBoostingRegressor(max_iter=8, learning_rate=0.5).fit(data, Y)
    assert route_of_equal_search(model, data[:3], data) == "trees"


@pytest.mark.parametrize("final", [Ridge(), RandomForestRegressor(5, random_state=0)])
@pytest.mark.parametrize(
    "odd", [{"area": "abroad"}, {"grade": "unused"}, {"share": np.nan}, {"size": -20.0}]
)
def test_rows_unlike_the_data_are_searched_alike(odd, final):
    route_of_equal_search(pipeline(MinMaxScaler(clip=True), final), ROWS.assign(**odd))


def test_trees_that_the_model_contradicts_are_given_up(monkeypatch):
    model = pipeline(StandardScaler(), RandomForestRegressor(5, random_state=0))
    other = pipeline(StandardScaler(), RandomForestRegressor(5, random_state=1))
    wrong = problem.guide_for(xk.Explainer(other, X))
    monkeypatch.setattr(problem, "guide_for", lambda ex: wrong if ex.model is model else None)
    assert route_of_equal_search(model) != "trees"


def test_a_model_that_is_fitted_again_is_not_mistaken_for_its_old_self():
    model = pipeline(StandardScaler(), RandomForestRegressor(5, random_state=0))
    ex = xk.Explainer(model, X)
    assert route_of_equal_search(model, ex=ex) == "trees"
    with pytest.raises(ValueError, match="fitted again"):
        route_of_equal_search(model.fit(X, np.asarray(Y)[::-1]), ex=ex)
