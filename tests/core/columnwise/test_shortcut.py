"""Large jobs transform each value once, and must still give the Pipeline's own predictions."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model as lm
from sklearn import preprocessing as pp
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import xaikit as xk
from tests.core.columnwise.pipelines import NUMBERS, STEPS, both, data, fitted, hot
from xaikit.core.columnwise import memo, shortcut


@pytest.fixture
def eager(monkeypatch):
    """Take the shortcut on jobs small enough to test quickly."""
    monkeypatch.setattr(shortcut, "_SETUP", 0)


def mixes(values, n, seed=0):
    at = np.random.default_rng(seed).integers(0, len(values), (n, values.shape[1]))
    return np.take_along_axis(values, at, axis=0)


def route(run):
    return run.provenance("test", "test", {}).route


def assert_same(model, X, method="predict", rows=None, tolerance=1e-12, **options):
    """Two batches, the second with new values, against the Pipeline called directly."""
    run = xk.Evaluator(xk.Explainer(model, X, **options))
    later = run.ex.data.values if rows is None else run.encode(rows).values
    for values in (mixes(run.ex.data.values[:20], 100), mixes(later, 300)):
        expected = np.reshape(getattr(model, method)(run.schema.decode(values)), (len(values), -1))
        if expected.shape[1] == 2 and run.ex.task == "classification":
            expected = expected[:, 1:]
        np.testing.assert_allclose(run.predict(values), expected, tolerance, tolerance)
    assert route(run) == "column-wise"
    assert run._shortcut._route is not None, "it fell back on the second batch"
    assert run.model_rows == 400


@pytest.mark.parametrize("final", [lm.Ridge, DecisionTreeRegressor])
@pytest.mark.parametrize("name", STEPS)
def test_every_kind_of_step(eager, name, final):
    assert_same(*fitted(name, final()))


def two(y):
    return y > 3


def three(y):
    return np.digitize(y, [1, 4])


@pytest.mark.parametrize(
    ("final", "y", "method", "scale"),
    [
        (lm.LogisticRegression(), two, "predict_proba", "response"),
        (lm.LogisticRegression(), three, "predict_proba", "response"),
        (lm.LogisticRegression(), three, "decision_function", "link"),
        (lm.SGDClassifier("modified_huber", random_state=0), three, "predict_proba", "response"),
        (LinearDiscriminantAnalysis(), three, "predict_proba", "response"),
        (OneVsRestClassifier(lm.LogisticRegression()), three, "predict_proba", "response"),
        (LinearSVC(), two, "decision_function", "link"),
        (lm.PoissonRegressor(), np.abs, "predict", "response"),
        (lm.Lasso(0.1), lambda y: np.c_[y, y**2], "predict", "response"),
        (RandomForestClassifier(3), three, "predict_proba", "response"),
    ],
)
def test_links_scales_and_outputs(eager, final, y, method, scale):
    assert_same(*fitted("scaled", final, y), method, scale=scale)


@pytest.mark.parametrize("name", ["sparse", "holes", "pandas", "remainder"])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_boosters(eager, library, name):
    module = pytest.importorskip(library)
    if library == "xgboost":
        final = module.XGBRegressor(n_estimators=5)
    else:
        final = module.LGBMRegressor(n_estimators=5, min_child_samples=2, verbose=-1)
    assert_same(*fitted(name, final))


def test_catboost_takes_its_text_as_text(eager):
    catboost = pytest.importorskip("catboost")
    X, y = data()
    steps = make_column_transformer(("passthrough", ["area", "rooms"]), (pp.MinMaxScaler(), [0]))
    final = catboost.CatBoostRegressor(5, cat_features=[0, 1], verbose=0, allow_writing_files=False)
    assert_same(make_pipeline(steps, final).fit(X, y), X)


@pytest.mark.parametrize("passed", [False, True])
def test_levels_and_fractions_that_the_data_lacks(eager, passed):
    X, y = data()
    steps = both(labels="passthrough" if passed else None, verbose_feature_names_out=False)
    final = HistGradientBoostingRegressor(
        max_iter=9, min_samples_leaf=2, categorical_features=["area", "grade"] if passed else None
    )
    model = make_pipeline(steps.set_output(transform="pandas"), final).fit(X, y)
    rows = X[:6].assign(area=["west", "moon", None] * 2, rooms=2.5, share=np.nan)
    assert_same(model, X[X.area != "west"], rows=rows)


@pytest.mark.parametrize("final", [lm.Ridge, DecisionTreeRegressor])
def test_float32_arrays(eager, final):
    X = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    model = make_pipeline(pp.SplineTransformer(), final()).fit(X, X[:, 0] ** 2)
    assert_same(model, X, tolerance=1e-5)


def test_polars(eager):
    pl = pytest.importorskip("polars")
    X, y = data()
    X = pl.DataFrame({name: X[name].tolist() for name in X})
    steps = both(pp.StandardScaler()).set_output(transform="polars")
    assert_same(make_pipeline(steps, DecisionTreeRegressor()).fit(X, y), X)


def test_labels_that_are_numbers_are_multiplied_as_such(eager):
    X, y = data()
    X["rooms"] = (X.rooms**2).astype("category")
    assert_same(make_pipeline(both().set_output(transform="pandas"), lm.Ridge()).fit(X, y), X)


@pytest.mark.parametrize("final", [lm.Ridge, DecisionTreeRegressor])
def test_a_memo_grows_and_starts_afresh_when_full(eager, monkeypatch, final):
    monkeypatch.setattr(memo, "MAX_ENTRIES", 9000)
    monkeypatch.setattr(shortcut, "_SLOW_CELL", 1e4)
    model, X = fitted("scaled", final(), n=8000)
    run = xk.Evaluator(xk.Explainer(model, X, batch_size=3000))
    values = mixes(run.ex.data.values, 15_000)
    np.testing.assert_allclose(run.predict(values)[:, 0], model.predict(run.schema.decode(values)))
    assert 0 < run._shortcut._route.memo._n_entries <= 9000 + 2 * 3000


def count_rows(step):
    """Record the length of each table that the step transforms."""
    seen, transform = [], step.transform
    step.transform = lambda table: seen.append(len(table)) or transform(table)
    return seen


@pytest.mark.parametrize("n_rows", [3, 60_000])
def test_the_usual_steps_are_called_once_for_all_jobs(n_rows):
    model, X = fitted("scaled", lm.Ridge())
    seen = count_rows(model[0])
    ex = xk.Explainer(model, X)
    values = mixes(ex.data.values, n_rows)
    values[:, 0] = np.random.default_rng(0).normal(size=n_rows)
    expected = model.predict(ex.schema.decode(values))
    for most in (1, 0):
        run = xk.Evaluator(ex)
        seen.clear()
        np.testing.assert_allclose(run.predict(values)[:, 0], expected, atol=1e-13)
        assert (len(seen), route(run)) == (most, "column-wise")


def test_other_steps_transform_few_rows_of_a_large_job_whose_values_repeat():
    model, X = fitted("powers", lm.Ridge())
    seen = count_rows(model[0])
    ex = xk.Explainer(model, X)
    run, values = xk.Evaluator(ex), mixes(ex.data.values, 200_000)
    run.predict_built(len(values), lambda part: values[part].copy())
    assert sum(seen) < 300
    assert route(run) == "column-wise"

    run, values = xk.Evaluator(ex), values[:60_000]
    values[:, 0] = np.random.default_rng(0).normal(size=len(values))
    expected = model.predict(ex.schema.decode(values))
    np.testing.assert_array_equal(run.predict(values)[:, 0], expected)
    assert route(run) == "general"


def test_other_models_take_the_general_route(eager):
    X, y = data()
    mixing = make_pipeline(both(PCA(2)), lm.Ridge()).fit(X, y)
    scaling = make_pipeline(pp.StandardScaler(), lm.Ridge()).fit(X[NUMBERS], y)
    for model in (mixing, scaling, fitted("scaled", lm.Ridge())[0].predict):
        run = xk.Evaluator(xk.Explainer(model, X))
        np.testing.assert_array_equal(run.predict(run.ex.data.values), run.ex.predictions)
        assert route(run) == "general"


def test_the_model_wins_where_the_two_disagree(eager):
    model, X = fitted("scaled", lm.Ridge())
    plain = model.predict
    model.predict = lambda table: plain(table) + 1e-7
    run = xk.Evaluator(xk.Explainer(model, X))
    np.testing.assert_array_equal(run.predict(run.ex.data.values)[:, 0], model.predict(X))
    assert route(run) == "general"


@pytest.mark.parametrize(
    ("change", "message"), [({"area": "moon"}, "unknown categories"), ({"size": np.nan}, "NaN")]
)
def test_bad_rows_get_the_models_own_error(eager, change, message):
    run = xk.Evaluator(xk.Explainer(*fitted("dropped_levels", lm.Ridge())))
    run.predict(run.ex.data.values)
    assert route(run) == "column-wise"
    bad = run.encode(run.ex.X[:2].assign(**change)).values
    with pytest.raises(ValueError, match=message):
        run.predict(np.vstack([run.ex.data.values, bad]))


def predict_share(run, values):
    return run.predict(values)


def test_workers_and_batch_sizes_change_nothing():
    model, X = fitted("sparse", DecisionTreeRegressor())
    ex = xk.Explainer(model, X, batch_size=7001)
    values, run = mixes(ex.data.values, 80_000), xk.Evaluator(ex)
    largest = count_rows(model[0])
    with joblib.parallel_config("threading"):
        parts = run.map(predict_share, np.split(values, 2), n_jobs=2, model_rows=len(values))
        scores = np.vstack(list(parts))
    assert max(largest) <= 80
    assert (route(run), run.model_rows) == ("column-wise", len(values))
    np.testing.assert_array_equal(scores[:, 0], model.predict(ex.schema.decode(values)))


def test_an_evaluator_can_travel_to_another_process(eager):
    run = xk.Evaluator(xk.Explainer(*fitted("scaled", lm.LogisticRegression(), two)))
    run.predict(run.ex.data.values[:9])
    moved = pickle.loads(pickle.dumps(run))
    np.testing.assert_allclose(moved.predict(run.ex.data.values), run.ex.predictions)
    assert moved._shortcut._route is not None


@pytest.mark.parametrize("final", [lm.Ridge(), DecisionTreeRegressor(max_depth=3)])
def test_wide_one_hot_outputs_stay_in_bounded_memory(final):
    X = pd.DataFrame({"id": [f"id{i}" for i in range(1500)], "x": np.arange(1500.0)})
    model = make_pipeline(make_column_transformer((hot(), ["id"]), remainder="passthrough"), final)
    run = xk.Evaluator(xk.Explainer(model.fit(X, X.x % 7), X))
    values = mixes(run.ex.data.values, 131_000)  # 1.5 GB once transformed
    run.predict(values[:60_000])
    tracemalloc.start()
    scores = run.predict(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    np.testing.assert_allclose(scores[-99:, 0], model.predict(run.schema.decode(values[-99:])))
