"""Models and weights that would give wrong numbers without a word are refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import xaikit as xk

X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"])
y = 3 * X.a + X.b


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), Ridge()),
        RandomForestRegressor(3, random_state=0),
        XGBRegressor(n_estimators=3),
        LGBMRegressor(n_estimators=3, verbose=-1),
        CatBoostRegressor(iterations=3, verbose=0, allow_writing_files=False),
    ],
)
def test_a_model_fitted_again_needs_a_new_explainer(model):
    ex = xk.Explainer(model.fit(X, y), X, y)
    before = xk.performance(ex).to_frame()
    pd.testing.assert_frame_equal(xk.performance(pickle.loads(pickle.dumps(ex))).to_frame(), before)
    model.fit(X, y)
    pd.testing.assert_frame_equal(xk.performance(ex).to_frame(), before)
    model.fit(X, -y)
    with pytest.raises(ValueError, match="fitted again"):
        xk.performance(ex)


GIVEN = {
    "itself": lambda model: xk.Explainer(model, X, y),
    "method": lambda model: xk.Explainer(model.predict, X, y),
    "function": lambda model: xk.Explainer(lambda d: model.predict(d), X, y),
    "predict=": lambda model: xk.Explainer(model, X, y, predict=lambda m, d: m.predict(d)),
}
CHANGES = {
    "refit": (Ridge, lambda m: m.fit(X, 1.001 * y)),
    "partial_fit": (SGDRegressor, lambda m: m.partial_fit(X[:1], y[:1] + 1)),
    "layers": (lambda: MLPRegressor(hidden_layer_sizes=3, tol=9), lambda m: m.partial_fit(X, y)),
    "a step": (lambda: make_pipeline(StandardScaler(), Ridge()), lambda m: m[0].partial_fit(X + 1)),
    "by hand": (Ridge, lambda m: m.coef_.fill(1)),
    "warm start": (
        lambda: RandomForestRegressor(40, max_depth=2, warm_start=True),
        lambda m: m.set_params(n_estimators=41).fit(X, y),
    ),
    "inside a booster": (
        lambda: LGBMRegressor(n_estimators=2, verbose=-1),
        lambda m: m.booster_.set_leaf_output(0, 0, 9.0),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_place_is_noticed_however_the_model_was_given(change):
    make, alter = CHANGES[change]
    model = make().fit(X, y)
    explainers = [given(model) for given in GIVEN.values()]
    for ex in explainers:
        xk.performance(ex)
    if change != "inside a booster":  # these are first used after the change
        explainers += [given(model) for given in GIVEN.values()]
    alter(model)
    for ex in explainers:
        with pytest.raises(ValueError, match="fitted again"):
            xk.ceteris_paribus(ex, X[:1], grid=2)


def test_a_change_that_the_watched_rows_miss_leaves_nothing_stale():
    model = DecisionTreeRegressor().fit(X, y)
    ex = xk.Explainer(model, X, y)
    xk.performance(ex), xk.shapley(ex, X[:1])
    other = y.mask(X.index == 1, 50)
    model.fit(X, other)
    assert xk.shapley(ex, X[1:2]).prediction[1] == pytest.approx(50)
    np.testing.assert_allclose(ex.predictions[:, 0], other)


def test_an_unchanged_estimator_is_not_called_to_find_that_out(monkeypatch):
    ex = xk.Explainer(make_pipeline(StandardScaler(), Ridge()).fit(X, y), X)
    monkeypatch.setattr(Ridge, "predict", lambda *_: pytest.fail("It was called."))
    xk.neighbors(ex, X[:1]), xk.neighbors(ex, X[:1])


def test_a_formula_may_not_take_means_of_the_table_that_it_predicts():
    with pytest.raises(ValueError, match="beside other rows"):
        xk.Explainer(smf.ols("y ~ I(a - a.mean()) + b", X.assign(y=y)).fit(), X)
    ex = xk.Explainer(smf.ols("y ~ center(a) + b", X.assign(y=y)).fit(), X)
    np.testing.assert_allclose(xk.shapley(ex, X[:2]).prediction, y[:2])


def test_nor_may_a_function():
    with pytest.raises(ValueError, match="beside other rows"):
        xk.shapley(xk.Explainer(lambda d: d.a.rank(pct=True) + d.b / d.b.max(), X), X[:1])


def test_a_random_model_is_not_mistaken_for_one():
    rng = np.random.default_rng(0)
    ex = xk.Explainer(lambda d: d.a + rng.normal(size=len(d)), X)
    assert (ex.predictions[:, 0] - X.a).std() == pytest.approx(1, abs=0.25)


def test_neighbours_may_break_their_ties_either_way(monkeypatch):
    doubled = pd.concat([X, X], ignore_index=True)
    model = KNeighborsRegressor(1).fit(doubled, np.r_[y, y + 1])
    ex = xk.Explainer(make_pipeline(model), X, y)
    # As on several threads, where the twin that is found depends on the table.
    own = KNeighborsRegressor.kneighbors
    monkeypatch.setattr(
        KNeighborsRegressor,
        "kneighbors",
        lambda m, rows, **options: (own(m, rows, **options) + len(X)) % m.n_samples_fit_,
    )
    for explainer in (ex, pickle.loads(pickle.dumps(ex))):
        assert xk.shapley(explainer, X[:1]).base[0] == pytest.approx(model.predict(X).mean())
        np.testing.assert_allclose(explainer.predictions[:, 0], model.predict(X))
    model.fit(X, -y)
    with pytest.raises(ValueError, match="fitted again"):
        xk.performance(ex)


def test_weights_in_another_order_are_refused():
    weights = X.b.abs().sort_values()
    with pytest.raises(ValueError, match=r"sample_weight\.loc\[X.index\]"):
        xk.Explainer(lambda d: d.a, X, sample_weight=weights)
    ex = xk.Explainer(lambda d: d.a, X, sample_weight=weights.loc[X.index])
    assert xk.shapley(ex, X[:1]).base[0] == pytest.approx(np.average(X.a, weights=X.b.abs()))
    with pytest.raises(ValueError, match="another order"):
        xk.shapley(ex, X[:1], background=xk.Background(X, weights))


def test_a_study_may_give_the_explainer_other_rows():
    ex = xk.Explainer(lambda d: d.a * d.b, X)
    for background in (X[:9], X[::-1]):
        study = xk.compare(ex, X[:1], methods=["exact"], seeds=1, background=background)
        assert "failed" not in repr(study)


@pytest.mark.parametrize("output", [None, "bad"])
def test_one_column_that_is_for_the_first_class_is_refused(output):
    labels = np.where(y > 0, "bad", "good")

    def risk(d):
        return 1 / (1 + np.exp(-d.a))

    with pytest.raises(ValueError, match=r"classes=\['good', 'bad'\] for 'bad'"):
        xk.Explainer(risk, X, labels, output=output)
    named = xk.Explainer(risk, X, labels, classes=["good", "bad"])
    guessed = xk.Explainer(lambda d: 1 - risk(d), X, labels, output="bad")
    for ex in (named, guessed):
        np.testing.assert_allclose(ex.residuals("test")[:, 0], (y > 0) - risk(X))


def test_zeros_that_xgboost_tells_from_absent_entries_are_refused():
    clean = scipy.sparse.csr_matrix(X.clip(0))
    stored = clean.copy()
    stored.data[0] = 0
    model = XGBRegressor(n_estimators=2).fit(stored, y)
    with pytest.raises(ValueError, match="X stores zeros"):
        xk.Explainer(model, stored)
    with pytest.raises(ValueError, match="rows stores zeros"):
        xk.shapley(xk.Explainer(model, clean), stored)
