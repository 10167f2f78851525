"""Reading a model's trees or steps gives the numbers of the same model as a plain function."""

from functools import cache, partial

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

import xaikit as xk
from tests.support import mixed_data, mixed_model

pytestmark = pytest.mark.usefixtures("trees_on_any_job")


def encoded(estimator):
    steps = make_column_transformer((OneHotEncoder(), ["area", "grade"]), remainder="passthrough")
    return make_pipeline(steps, estimator)


MODELS = {
    "votes": (encoded(RandomForestClassifier(10, random_state=0)), 2),
    "votes of three": (encoded(RandomForestClassifier(10, random_state=0)), 3),
    "stumps": (LGBMClassifier(n_estimators=6, num_leaves=3, verbose=-1), 2),
    "booster": (HistGradientBoostingRegressor(max_iter=6), 0),
    "float32": (XGBRegressor(n_estimators=6, enable_categorical=True), 0),
}
CALLS = {
    "ice": partial(xk.partial_dependence, grid=6, center=True),
    "pair": partial(xk.partial_dependence, features=[("size", "area"), "size"], grid=5),
    "ale": partial(xk.accumulated_effects, max_rows=200),
    "ale pair": partial(xk.accumulated_effects, features=[("size", "share"), "size", "area"]),
    "kernel": partial(xk.accumulated_effects, method="kernel", grid=5),
    "groups": partial(xk.permutation_importance, groups=[["size", "area"]], repeats=2),
    "uniform": partial(xk.permutation_importance, method="uniform", repeats=2, max_rows=200),
    "h": partial(xk.interaction_strength, max_rows=40),
    "h at draws": partial(xk.interaction_strength, draws=[3, 5, 5, 80]),
    "h pairs": partial(xk.interaction_strength, pairs="size", max_rows=30),
}


def both(model, n_classes, n=300):
    X = mixed_data(n).astype({"area": "category"})
    y = mixed_model(X) + np.random.default_rng(0).normal(size=n)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    if not hasattr(model, "steps"):
        X["share"] = X.share.mask(X["size"] > 1)
    model.fit(X[:200], y[:200])
    predict = model.predict_proba if n_classes else model.predict
    task = "classification" if n_classes else "regression"
    return xk.Explainer(model, X, y), xk.Explainer(lambda d: predict(d), X, y, task=task)


@cache
def explainers(name):
    return both(*MODELS[name])


def assert_same(fast, plain, tolerance=1e-10):
    ours, theirs = (result.to_frame().select_dtypes("number") for result in (fast, plain))
    pd.testing.assert_frame_equal(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("model", MODELS)
def test_trees_give_the_models_own_numbers(monkeypatch, model, call):
    monkeypatch.setattr("xaikit.overall.alterations.MERGED_FROM", 0)
    fast, plain = (CALLS[call](ex, random_state=0) for ex in explainers(model))
    assert (fast.provenance.route, plain.provenance.route) == ("trees", "general")
    assert_same(fast, plain, 1e-5 if model == "float32" else 1e-10)


def test_values_that_no_split_parts_share_a_prediction():
    fast, plain = (xk.partial_dependence(ex, grid=2000) for ex in explainers("stumps"))
    assert fast.provenance.model_rows < 300 * 20
    assert_same(fast, plain)
    np.testing.assert_allclose(fast.individual.curves, plain.individual.curves, atol=1e-12)


@pytest.mark.parametrize("model", ["votes", "votes of three", "stumps"])
def test_tied_scores_stay_tied(model):
    losses = ["one_minus_auc", "error_rate", "log_loss", "neg_log_loss", "accuracy"]
    options = {"loss": losses, "repeats": 2, "random_state": 0}
    assert_same(*(xk.permutation_importance(ex, **options) for ex in explainers(model)))


@pytest.mark.parametrize("call", ["ice", "ale", "groups", "h"])
def test_workers_keep_the_route_and_the_numbers(call):
    ex = explainers("votes")[0]
    with joblib.parallel_config("threading"):
        shared = CALLS[call](ex, random_state=0, n_jobs=2)
    assert shared.provenance.route == "trees"
    assert_same(shared, CALLS[call](ex, random_state=0))


@pytest.mark.parametrize("method", [xk.partial_dependence, xk.permutation_importance])
def test_a_linear_pipeline_transforms_each_value_once(method):
    fast, plain = (method(ex, random_state=0) for ex in both(encoded(Ridge()), 0, 1000))
    assert fast.provenance.route == "column-wise"
    assert_same(fast, plain)


def test_a_grid_value_that_the_model_refuses_is_still_refused():
    with pytest.raises(ValueError, match="unknown categories"):
        xk.partial_dependence(explainers("votes")[0], grid={"area": ["south"] * 10})


def test_pairs_tell_none_from_nan_as_the_model_does():
    kind = pd.Series(["a", None, np.nan] * 20, dtype=object)
    X = pd.DataFrame({"kind": kind, "u": np.arange(60.0)})
    steps = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(steps, XGBRegressor(n_estimators=4)).fit(X, X.u * ([0, 1, 3] * 20))
    ex, plain = xk.Explainer(model, X), xk.Explainer(lambda d: model.predict(d), X)
    fast, plain = (xk.interaction_strength(e, pairs=True) for e in (ex, plain))
    assert fast.provenance.route == "trees"
    assert_same(fast, plain, 1e-4)


def test_trees_are_read_only_for_jobs_that_repay_it(monkeypatch):
    monkeypatch.undo()
    ex = explainers("float32")[0]
    assert xk.partial_dependence(ex, grid=2).provenance.route == "general"
    assert xk.partial_dependence(ex).provenance.route == "trees"
    one, every = (xk.permutation_importance(ex, features=f, repeats=50) for f in ("size", None))
    assert (one.provenance.route, every.provenance.route) == ("general", "trees")
