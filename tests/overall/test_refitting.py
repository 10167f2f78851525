import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import xaikit as xk
from tests.overall.problems import uniform

X, TEST = uniform(40).set_axis(np.arange(40) + 100), uniform(50, seed=1)


def target(table):
    return 3 * table.u + table.v + np.random.default_rng(0).normal(0, 0.2, len(table))


Y, Y_TEST = target(X), target(TEST)
LINE = LinearRegression().fit(X, Y)
SCALED = make_pipeline(make_column_transformer((StandardScaler(), list(X))), LinearRegression())


@pytest.mark.parametrize(
    ("model", "fit"),
    [
        (LINE, None),
        (SCALED.fit(X, Y), None),
        (LINE.predict, lambda X, y: LinearRegression().fit(X, y)),
    ],
)
def test_dropping_a_column_equals_refitting_by_hand(model, fit):
    def loss(columns):
        refitted = LinearRegression().fit(X[columns], Y)
        return root_mean_squared_error(Y_TEST, refitted.predict(TEST[columns]))

    found = xk.drop_column_importance(xk.Explainer(model, TEST, Y_TEST), train=(X, Y), fit=fit)
    for line in found.to_frame().itertuples():
        expected = loss(X.columns.drop(line.feature)) - loss(X.columns)
        assert line.importance == pytest.approx(expected, abs=1e-10)
        assert (line.lower > 0) == (line.feature != "w")


def test_a_copy_of_a_column_stands_in_unless_they_are_grouped():
    twins = X.assign(w=X.u)
    ex = xk.Explainer(LinearRegression().fit(twins, Y), twins, Y)
    alone = xk.drop_column_importance(ex, train=(twins, Y), features="u")
    together = xk.drop_column_importance(ex, train=(twins, Y), groups={"both": ["u", "w"]})
    assert alone.to_frame().importance.item() == pytest.approx(0, abs=1e-10)
    assert together.to_frame().set_index("feature").importance["both"] > 0.4


def test_influence_on_least_squares_has_its_closed_form():
    design = sm.add_constant(X)
    shifts = design.to_numpy() @ sm.OLS(Y, design).fit().get_influence().dfbeta.T
    ex = xk.Explainer(LINE, X)
    whole = xk.influential_rows(ex, train=(X, Y)).to_frame().set_index("row").loc[X.index]
    assert_allclose(whole.influence, np.abs(shifts).mean(axis=0), atol=1e-12)
    one = xk.influential_rows(ex, train=(X, Y), row=X.iloc[[7]], candidates=[103, 120])
    assert_allclose(one.to_frame().set_index("row").change[[103, 120]], shifts[7, [3, 20]])


def test_a_few_candidates_include_the_wrong_label_and_bound_the_fits():
    y, fits = (X.u > 0.5).astype(int), []
    y[X.u.idxmax()] = 0

    def fit(X, y):
        fits.append(len(X))
        return LogisticRegression(C=100).fit(X, y)

    ex = xk.Explainer(LogisticRegression(C=100).fit(X, y), X, y)
    found = xk.influential_rows(ex, train=(X, y), candidates=4, fit=fit)
    assert found.to_frame().row[0] == X.u.idxmax()
    assert fits.count(39) == 4


def test_a_random_model_shows_its_noise_repeats_with_a_seed_and_stays_as_it_was():
    model = RandomForestRegressor(3).fit(X, Y)
    ex, before = xk.Explainer(model, X), model.predict(X)
    first, second = (
        xk.influential_rows(ex, train=(X, Y), candidates=2, random_state=0) for _ in range(2)
    )
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())
    assert first.noise.item() > 0.01
    assert model.random_state is None
    assert (model.predict(X) == before).all()


@pytest.mark.parametrize("method", [xk.drop_column_importance, xk.influential_rows])
def test_what_refitting_lacks_is_named(method):
    with pytest.raises(ValueError, match=r"train=\(X, y\)"):
        method(xk.Explainer(LINE, X, Y))
    with pytest.raises(ValueError, match=r"cannot refit.*fit=lambda"):
        method(xk.Explainer(lambda d: d.u, X, Y), train=(X, Y))
    with pytest.raises(ValueError, match="lacks the columns 'w'"):
        method(xk.Explainer(LINE, X, Y), train=(X[["u", "v"]], Y))
    stopped = XGBRegressor(n_estimators=3, early_stopping_rounds=1, n_jobs=1)
    stopped.fit(X, Y, eval_set=[(X, Y)], verbose=False)
    with pytest.raises(ValueError, match=r"early stopping.*\n.*pass fit=lambda"):
        method(xk.Explainer(stopped, X, Y), train=(X, Y))


@pytest.mark.parametrize("method", [xk.drop_column_importance, xk.influential_rows])
def test_a_copy_that_fits_another_model_is_refused(method):
    y, weights = Y + 3 * (X.w > 0.5), X.w**4

    def fit(table, y):
        return LinearRegression().fit(table, y, table.w**4 + 1e-9)

    ex = xk.Explainer(LinearRegression().fit(X, y, weights), X, y)
    with pytest.raises(ValueError, match="if fitting took weights"):
        method(ex, train=(X, y))
    assert len(method(ex, train=(X, y), fit=fit).to_frame())
