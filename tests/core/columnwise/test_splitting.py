import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pp
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

import xaikit as xk
from tests.core.columnwise.pipelines import NUMBERS, STEPS, both, data, dense, fitted, hot
from xaikit.core.columnwise import split
from xaikit.core.model import UnreadableError


def moved_by(model, X, name):
    """Which transformed columns change when one column is shuffled."""
    shuffled = X.assign(**{name: X[name].sample(frac=1, random_state=0).set_axis(X.index)})
    return (dense(model[:-1].transform(X)) != dense(model[:-1].transform(shuffled))).any(axis=0)


def assert_reads(model, X):
    ex = xk.Explainer(model, X)
    found, expected = split(ex), dense(model[:-1].transform(X))
    assert found.final is model[-1]
    np.testing.assert_allclose(found.transform(ex.schema, ex.data.values), expected, atol=1e-13)
    for j, name in enumerate(X):
        assert (found.owner[moved_by(model, X, name)] == j).all()
    return found


@pytest.mark.parametrize("name", STEPS)
def test_each_output_belongs_to_the_column_that_moves_it(name):
    assert_reads(*fitted(name, Ridge()))


@pytest.mark.parametrize("name", [name for name in STEPS if name != "powers"])
def test_the_replica_gives_the_steps_output_to_the_last_bit(name):
    model, X = fitted(name, Ridge())
    ex = xk.Explainer(model, X)
    rows = np.random.default_rng(0).permuted(ex.data.values, axis=0)
    if name in ("scaled", "nested", "sparse", "remainder_scaled", "holes"):  # take any number
        rows[:, :3] = np.random.default_rng(0).normal(3, 50, (len(X), 3))
    if name == "holes":
        rows[:, :2], rows[::3, 2] = ex.data.values[:, :2], np.nan
    expected = dense(model[:-1].transform(ex.schema.decode(rows)))
    np.testing.assert_array_equal(split(ex).replica(rows), expected)


@pytest.mark.parametrize("change", [{"area": "moon"}, {"area": None}, {"size": np.inf}])
def test_the_replica_leaves_to_the_steps_what_it_has_not_seen(change):
    ex = xk.Explainer(*fitted("scaled", Ridge()))
    assert split(ex).replica(ex.schema.encode(ex.X[:2].assign(**change)).values) is None


def test_a_wide_table_of_numbers_has_a_replica():
    X, new = np.random.default_rng(0).normal(size=(2, 20, 1100))
    model = make_pipeline(pp.StandardScaler(), Ridge()).fit(X, X[:, 0])
    np.testing.assert_array_equal(
        split(xk.Explainer(model, X)).replica(new), model[0].transform(new)
    )


def test_a_replica_that_is_off_by_rounding_is_not_used():
    X, y = data()
    model = make_pipeline(pp.StandardScaler(), Ridge()).fit(X[NUMBERS], y)
    scale = model[0].transform
    model[0].transform = lambda table: np.nextafter(scale(table), 9)
    assert split(xk.Explainer(model, X)).replica is None


def test_data_with_a_level_that_the_steps_refuse_can_still_be_read():
    model, X = fitted("dropped_levels", Ridge())
    X.iloc[1, 3] = "moon"
    assert split(xk.Explainer(model, X)).final is model[-1]


def test_the_schema_names_the_container_that_the_last_step_receives():
    kinds = {
        name: split(xk.Explainer(*fitted(name, Ridge()))).schema.container.kind
        for name in ("scaled", "sparse", "pandas", "remainder")
    }
    assert list(kinds.values()) == ["numpy", "sparse", "pandas", "numpy"]


def test_a_bias_column_has_no_owner():
    owner = split(xk.Explainer(*fitted("powers", Ridge()))).owner
    assert owner[-8:].tolist() == [-1, 1, 1, 1, -1, 0, 1, 2]


def test_target_encoding_of_three_classes():
    X, y = data()
    model = make_pipeline(both(labels=pp.TargetEncoder()), LogisticRegression())
    found = assert_reads(model.fit(X, np.digitize(y, [2, 4])), X)
    assert found.owner.tolist() == [0, 1, 2, 3, 3, 3, 4, 4, 4, 5, 5, 5]


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize(("keep", "owner"), [(False, [0, 2, 1]), (True, [0, 1, 2, 1])])
def test_an_imputer_may_drop_an_empty_column(keep, owner):
    X, y = data()
    X = X[NUMBERS].assign(share=np.nan)
    model = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=keep), Ridge())
    assert assert_reads(model.fit(X, y), X).owner.tolist() == owner


@pytest.mark.parametrize("column", ["area", "grade"])
def test_passed_categories_keep_levels_that_the_data_lacks(column):
    X, y = data()
    steps = make_column_transformer(
        (pp.StandardScaler(), NUMBERS), ("passthrough", [column]), verbose_feature_names_out=False
    ).set_output(transform="pandas")
    final = HistGradientBoostingRegressor(categorical_features=[column], max_iter=3)
    model = make_pipeline(steps, final).fit(X, y)
    rows = X[:3].astype({column: object}).assign(**{column: ["west", "top", "other"]})
    run = xk.Evaluator(xk.Explainer(model, X[X.area != "west"]))
    table, found = run.encode(rows), split(run.ex)
    # Codes mean the same from one call to the next, whichever rows come first.
    codes = [found.transform(run.schema, table.values[[i]])[0, 3] for i in (2, 0, 1)]
    labels = found.schema_for(run.schema).columns[3].values(np.array(codes))
    assert labels == ["other", "west", "top"]
    assert found.schema.columns[3].dtype == X[column].dtype


def test_an_imputed_label_is_known_though_the_data_has_no_gaps():
    X, y = data()
    X = X[["area"]].astype(object)
    steps = SimpleImputer(strategy="constant", fill_value="none").set_output(transform="pandas")
    final = HistGradientBoostingRegressor(categorical_features=["area"], max_iter=2)
    ex = xk.Explainer(make_pipeline(steps, final).fit(X, y), X)
    codes = split(ex).transform(ex.schema, np.array([[np.nan], [0]]))
    assert split(ex).schema.columns[0].values(codes[:, 0]) == ["none", "east"]


def test_a_bare_model_is_its_own_last_step():
    X, y = data()
    ex = xk.Explainer(Ridge().fit(X[NUMBERS], y), X)
    found = split(ex)
    assert (found.final, found.schema, found.owner.tolist()) == (ex.model, ex.schema, [0, 1, 2])
    assert found.transform(ex.schema, ex.data.values) is ex.data.values


def test_searches_and_frozen_models_are_looked_into():
    X, y = data()
    inner = make_pipeline(both(), make_pipeline(pp.StandardScaler(), Ridge()))
    search = GridSearchCV(inner, {"pipeline__ridge__alpha": [1, 2]}, cv=2).fit(X, y)
    found = split(xk.Explainer(FrozenEstimator(search), X))
    assert found.final is search.best_estimator_[-1][-1]
    assert len(found.steps) == 2


class Blending(pp.StandardScaler):
    def transform(self, X):
        return super().transform(X).cumsum(axis=1)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (PCA(2), "PCA step mixes columns"),
        (pp.Normalizer(), "Normalizer step mixes columns"),
        (pp.PolynomialFeatures(2), "PolynomialFeatures step mixes columns"),
        (KNNImputer(), "KNNImputer step is not known"),
        (Blending(), "Blending step is not known"),
        (pp.FunctionTransformer(np.fliplr), "fliplr is not a NumPy ufunc"),
    ],
)
def test_steps_that_may_mix_columns_are_refused(step, reason):
    X, y = data()
    ex = xk.Explainer(make_pipeline(both(step), Ridge()).fit(X, y), X)
    for _ in range(2):
        with pytest.raises(UnreadableError, match=reason):
            split(ex)


def test_probe_rows_catch_a_step_that_is_not_what_its_class_says():
    X, y = data()
    model = make_pipeline(both(), pp.StandardScaler(), Ridge()).fit(X, y)
    model[1].transform = np.fliplr
    with pytest.raises(UnreadableError, match="probe rows"):
        split(xk.Explainer(model, X))


def test_a_pipeline_subclass_is_not_looked_into():
    class Doubling(Pipeline):
        def predict(self, X):
            return 2 * super().predict(X)

    X, y = data()
    model = Doubling([("a", both()), ("b", Ridge())]).fit(X, y)
    assert split(xk.Explainer(model, X)).final is model


def test_a_function_is_a_black_box():
    model, X = fitted("scaled", Ridge())
    for ex in (xk.Explainer(model.predict, X), xk.Explainer(model, X, predict="predict")):
        with pytest.raises(UnreadableError, match="function"):
            split(ex)


def test_stored_zeros_before_xgboost_are_refused():
    xgboost = pytest.importorskip("xgboost")
    X, y = data()
    steps = both(labels=hot(sparse_output=True), sparse_threshold=1)
    model = make_pipeline(steps, xgboost.XGBRegressor(n_estimators=2))
    assert split(xk.Explainer(model.fit(X, y), X)).schema.container.kind == "sparse"
    steps.set_params(transformer_weights={"onehotencoder": 0.0})
    with pytest.raises(UnreadableError, match="stores zeros"):
        split(xk.Explainer(model.fit(X, y), X))


@pytest.mark.parametrize("sparse", [False, True])
def test_arrays_and_many_batches(sparse):
    X = np.random.default_rng(0).integers(0, 700, (900, 12)).astype(float)
    model = make_pipeline(hot(sparse_output=sparse), Ridge()).fit(X, X[:, 0])
    ex = xk.Explainer(model, X)
    found = split(ex)
    assert found.batch_size < len(X)
    assert (found.stored_batch_size > len(X)) == sparse
    expected = dense(model[0].transform(X))
    np.testing.assert_array_equal(found.transform(ex.schema, X), expected)
    stacked = np.vstack([dense(part) for _, part in found.stacked(ex.schema, {4: X[:, 4]})])
    np.testing.assert_array_equal(stacked[:, found.owner == 4], expected[:, found.owner == 4])


def test_the_reading_is_kept_but_does_not_keep_the_explainer():
    X = pd.DataFrame({"a": [0.0, 1.0]})
    ex = xk.Explainer(make_pipeline(pp.StandardScaler(), Ridge()).fit(X, X.a), X)
    assert split(ex) is split(ex)
    alive = weakref.ref(ex)
    del ex
    gc.collect()
    assert alive() is None
