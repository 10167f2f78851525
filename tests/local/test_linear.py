"""The closed form against brute-force enumeration of each model's own predictions."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from sklearn import linear_model as lm
from sklearn import svm
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import xaikit as xk
from tests.core.columnwise.pipelines import NUMBERS, STEPS, both, data, fitted
from tests.support import shapley_by_definition, subsets
from xaikit.core.model import UnreadableError
from xaikit.local import linear
from xaikit.local.background import Background, resolve_background
from xaikit.local.players import resolve_players
from xaikit.local.request import Request

X, Y = data()
N = X[NUMBERS]
TARGETS = {
    "real": Y,
    "count": np.abs(Y).round() + 1,
    "two": (Y + 3 * np.sin(np.arange(80)) > 3).astype(int),
    "three": np.digitize(Y + 3 * np.sin(np.arange(80)), [1, 4]),
    "pair": np.c_[Y, Y**2],
}


def closed_form(ex, rows, background=None, groups=None, seed=0, value_function="marginal"):
    run = xk.Evaluator(ex)
    table, reference = run.encode(rows), resolve_background(run, background, seed)
    players = resolve_players(run.schema, groups)
    return linear.shapley(Request(run, table, players, reference, value_function, None))


def brute_force(predict, row, background, weights, groups):
    """Values, base and prediction by definition, with all coalitions in one call of the model."""
    coalitions = list(subsets(groups))
    parts = [
        background.assign(**{name: row[name].iloc[0] for p in s for name in groups[p]})
        for s in coalitions
    ]
    scores = np.asarray(predict(pd.concat(parts, ignore_index=True)), float)
    means = np.average(scores.reshape(len(parts), len(background), -1), axis=1, weights=weights)
    worth = dict(zip(coalitions, means, strict=True))
    return shapley_by_definition(groups, worth.get), means[0], means[-1]


def assert_exact(ex, predict, rows=None, groups=None, tolerance=1e-9):
    table = ex.X
    rows, background = table[7:9] if rows is None else rows, table[10:22]
    weights = np.arange(12.0)
    groups = groups or {name: [name] for name in table}
    answer = closed_form(ex, rows, Background(background, weights), groups)
    for i in range(len(rows)):
        phi, base, prediction = brute_force(predict, rows[i : i + 1], background, weights, groups)
        assert np.abs(phi).max() > 1e-3
        np.testing.assert_allclose(answer.phi[i], phi, atol=tolerance, strict=True)
        np.testing.assert_allclose(answer.base, base, atol=tolerance, strict=True)
        np.testing.assert_allclose(answer.predictions[i], prediction, atol=tolerance, strict=True)
    assert not answer.stderr.any()


@pytest.mark.parametrize("name", STEPS)
def test_each_column_is_one_player_through_any_steps(name):
    model, table = fitted(name, lm.Ridge())
    assert_exact(xk.Explainer(model, table), model.predict)


@pytest.mark.parametrize(
    ("model", "y", "method"),
    [
        (lm.LinearRegression(), "real", "predict"),
        (lm.LinearRegression(fit_intercept=False), "pair", "predict"),
        (lm.ElasticNetCV(cv=2), "real", "predict"),
        (lm.MultiTaskLasso(0.1), "pair", "predict"),
        (lm.BayesianRidge(), "real", "predict"),
        (lm.HuberRegressor(), "real", "predict"),
        (lm.SGDRegressor(random_state=0), "real", "predict"),
        (lm.RANSACRegressor(random_state=0), "real", "predict"),
        (lm.TweedieRegressor(power=0), "real", "predict"),
        (svm.SVR(kernel="linear"), "real", "predict"),
        (PLSRegression(2), "pair", "predict"),
        (MultiOutputRegressor(lm.HuberRegressor(max_iter=999)), "pair", "predict"),
        (lm.PoissonRegressor(), "count", "log"),
        (lm.LogisticRegression(), "two", "decision_function"),
        (lm.LogisticRegression(), "three", "decision_function"),
        (lm.RidgeClassifier(), "two", "decision_function"),
        (lm.SGDOneClassSVM(random_state=0), "two", "decision_function"),
        (svm.LinearSVC(), "three", "decision_function"),
        (svm.SVC(kernel="linear"), "two", "decision_function"),
        (LinearDiscriminantAnalysis(), "three", "decision_function"),
        (OneVsRestClassifier(lm.LogisticRegression()), "three", "decision_function"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_scikit_learn_models(model, y, method):
    model.fit(N, TARGETS[y])
    predict = (lambda d: np.log(model.predict(d))) if method == "log" else getattr(model, method)
    ex = xk.Explainer(model, N, scale="response" if method == "predict" else "link")
    assert_exact(ex, predict)


def test_a_table_of_floats():
    model = lm.Ridge().fit(N, TARGETS["pair"])
    assert_exact(xk.Explainer(model, N.astype(float)), model.predict)


def test_one_named_class():
    model = lm.LogisticRegression().fit(N, TARGETS["two"]).sparsify()
    ex = xk.Explainer(model, N, scale="link", output=0)
    assert_exact(ex, lambda d: -model.decision_function(d))
    model, _ = fitted("sparse", lm.LogisticRegression(), lambda _: TARGETS["three"])
    ex = xk.Explainer(model, X, scale="link", output=2)
    assert_exact(ex, lambda d: model.decision_function(d)[:, 2])


def test_groups_and_new_levels():
    model, _ = fitted("remainder", lm.Ridge())
    groups = {"a": ["lift", "size"], "b": ["share"], "c": ["grade", "area", "rooms"]}
    rows = X[:2].assign(area=["moon", "west"], rooms=2.5)
    assert_exact(xk.Explainer(model, X[X.area != "west"]), model.predict, rows, groups)
    bare = lm.Ridge().fit(N, Y)
    assert_exact(
        xk.Explainer(bare, N), bare.predict, None, {"a": ["rooms", "size"], "b": ["share"]}
    )


def test_booleans_float32_and_labels_that_are_numbers():
    table = N.assign(lift=X.lift, rooms=(X.rooms**2).astype("category"))
    model = lm.Ridge().fit(table, Y)
    assert_exact(xk.Explainer(model, table), model.predict)
    model = lm.Ridge().fit(N.astype("float32"), Y)
    assert_exact(xk.Explainer(model, N.astype("float32")), model.predict, tolerance=1e-5)


@pytest.mark.parametrize("background", [None, 9])
def test_a_constant_column_gets_exactly_nothing(background):
    table = N[:77].astype(float).assign(share=0.1)
    answer = closed_form(xk.Explainer(lm.Ridge().fit(N, Y), table), table, background)
    assert not answer.phi[:, 1].any()
    assert not answer.stderr[:, 1].any()


@pytest.mark.parametrize("constant", ["added", "in the data", "none"])
def test_statsmodels_design_matrices(constant):
    design = N if constant == "none" else sm.add_constant(N, prepend=False)
    results = sm.OLS(Y, design).fit()
    ex = xk.Explainer(results, design if constant == "in the data" else N)
    assert_exact(ex, lambda d: results.predict(d.assign(const=1.0)[design.columns]))


FORMULA = "y ~ size + I(size**2) + np.log(share) + C(rooms) + area + lift"


@pytest.mark.parametrize(
    ("make", "y", "invert"),
    [
        (smf.ols, "real", None),
        (smf.rlm, "real", None),
        (smf.quantreg, "real", None),
        (smf.glm, "real", None),
        (lambda f, d: smf.mixedlm(f, d, groups=np.arange(80) % 9), "real", None),
        (lambda f, d: smf.glm(f, d, family=sm.families.Poisson()), "count", np.log),
        (smf.negativebinomial, "count", np.log),
        (smf.logit, "two", lambda p: np.log(p / (1 - p))),
        (smf.mnlogit, "three", lambda p: np.log(p / p[:, :1])),
    ],
)
@pytest.mark.filterwarnings(
    "ignore::statsmodels.tools.sm_exceptions.ModelWarning", "ignore::scipy.optimize.OptimizeWarning"
)
def test_statsmodels_formulas(make, y, invert):
    results = make(FORMULA, X.assign(y=TARGETS[y])).fit()
    ex = xk.Explainer(results, X, scale="link" if invert else "response")
    assert_exact(
        ex, lambda d: (invert or np.asarray)(np.asarray(results.predict(d))), None, None, 1e-6
    )


@pytest.mark.parametrize(
    ("engine", "quoted"), [("patsy", "Q('a share')"), ("formulaic", "np.exp(`a share`)")]
)
def test_an_interaction_must_lie_within_a_group(monkeypatch, engine, quoted):
    pytest.importorskip(engine)
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    elif engine != "patsy":
        pytest.skip("This statsmodels has only patsy.")
    table = X[["size", "share", "area"]].rename(columns={"share": "a share"})
    results = smf.ols(f"y ~ size + area * {quoted}", table.assign(y=Y)).fit()
    ex = xk.Explainer(results, table)
    with pytest.raises(UnreadableError, match="joins 'a share', 'area'"):
        closed_form(ex, table)
    assert_exact(ex, results.predict, groups={"a": ["area", "a share"], "b": ["size"]})


class Squashed(lm.Ridge):
    def predict(self, X):
        return np.tanh(super().predict(X))


@pytest.mark.parametrize(
    ("model", "y", "scale", "reason"),
    [
        (lm.LogisticRegression(), "two", "response", "probability .* scale='link'"),
        (lm.GammaRegressor(), "count", "response", "prediction .* scale='link'"),
        (DecisionTreeRegressor(), "real", "response", "DecisionTreeRegressor is not a known"),
        (Squashed(), "real", "response", "Squashed is not a known"),
        (svm.SVR(), "real", "response", "SVR is not a known"),
        (svm.SVC(kernel="linear"), "three", "link", "votes"),
        (make_pipeline(PCA(2), lm.Ridge()), "real", "response", "PCA step mixes"),
    ],
)
def test_refusals_give_the_reason(model, y, scale, reason):
    with pytest.raises(UnreadableError, match=reason):
        closed_form(xk.Explainer(model.fit(N, TARGETS[y]), N, scale=scale), N)


def test_other_refusals():
    model = lm.Ridge().fit(N, Y)
    with pytest.raises(UnreadableError, match="function"):
        closed_form(xk.Explainer(model.predict, N), N)
    with pytest.raises(UnreadableError, match="marginal"):
        closed_form(xk.Explainer(model, N), N, value_function="tree_path")
    logit = sm.Logit(TARGETS["two"], N).fit(disp=0)
    with pytest.raises(UnreadableError, match="scale='link'"):
        closed_form(xk.Explainer(logit, N), N)
    model.predict = lambda d: d.to_numpy() @ model.coef_ + model.intercept_ + 1e-6 * d.share**2
    with pytest.raises(UnreadableError, match="own predictions"):
        closed_form(xk.Explainer(model, N), N)


def test_refusing_another_model_runs_none_of_its_steps(monkeypatch):
    model, _ = fitted("scaled", DecisionTreeRegressor())
    ex = xk.Explainer(model, X)
    monkeypatch.setattr(type(model[0]), "transform", lambda *_: pytest.fail("The steps ran."))
    with pytest.raises(UnreadableError):
        closed_form(ex, X)


@pytest.mark.parametrize("where", ["rows", "background"])
def test_a_missing_value_gets_the_models_own_error(where):
    holed = X.assign(size=np.where(np.arange(80) == 1, np.nan, X["size"]))
    bare, piped = lm.Ridge().fit(N, Y), make_pipeline(both(), lm.Ridge()).fit(X, Y)
    for model, table in ((bare, N), (bare, N.astype(float)), (piped, X)):
        with pytest.raises(ValueError, match="contains NaN"):
            closed_form(xk.Explainer(model, table), **{"rows": X, "background": X, where: holed})


def test_the_standard_error_of_a_sample_is_the_spread_over_all_samples():
    table = N[:6].assign(rooms=[0, 0, 0, 0, 0, 1])  # most samples miss the rare value
    model = lm.Ridge().fit(table, Y[:6])
    means = [table.iloc[list(at)].mean() for at in itertools.combinations(range(6), 2)]
    expected = np.abs(model.coef_) * np.std(means, axis=0)
    for seed in range(3):
        answer = closed_form(xk.Explainer(model, table), table[:1], 2, seed=seed)
        np.testing.assert_allclose(answer.stderr[0, :, 0], expected)


@pytest.mark.parametrize("weights", [None, np.arange(80.0) % 5])
def test_intervals_from_a_sampled_background_cover(weights):
    model = lm.Ridge().fit(N, Y)
    ex = xk.Explainer(model, N, sample_weight=weights)
    truth = model.coef_ * (N.to_numpy()[0] - np.average(N, axis=0, weights=weights))
    answers = [closed_form(ex, N[:1], 50, seed=seed) for seed in range(200)]
    covered = [abs(a.phi[0, :, 0] - truth) <= 1.96 * a.stderr[0, :, 0] for a in answers]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_large_background_takes_little_memory():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(20_000, 200))
    model = lm.Ridge().fit(table[:500], rng.normal(size=(500, 4)))
    ex = xk.Explainer(model, table)
    tracemalloc.start()
    answer = closed_form(ex, table[:300])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < table.nbytes / 2
    expected = (table[:300] - table.mean(axis=0))[:, :, None] * model.coef_.T
    np.testing.assert_allclose(answer.phi, expected, atol=1e-12)
