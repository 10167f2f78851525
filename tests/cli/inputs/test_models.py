"""A model read from its file predicts from a CSV file as it did in memory."""

import itertools
import pickle
import sys

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import r_bridge
from tests.cli.running import fitted, flats, mistake, saved
from xaikit.cli.inputs.expected import expectations
from xaikit.cli.inputs.problem import Source, read_files

TABLE = flats(120).replace({"Zürich": "Zug", "Genève": "Sion"})
X, SOLD = TABLE.drop(columns="sold"), (TABLE.sold == "yes").astype(int)
# Not in alphabetical order, so that coding the file's labels afresh would be wrong.
CATEGORIES = X.assign(
    town=X.town.astype("category").cat.reorder_categories(["Zug", "Sion", "Basel, Stadt"])
)


def predictions(path, table=TABLE, **options):
    table[table.columns[::-1]].to_csv(path.with_name("data.csv"), index=False)
    return read_files(Source(path, path.with_name("data.csv"), **options)).ex.predictions[:, 0]


@pytest.mark.parametrize("name", ["m.joblib", "m.joblib.gz", "m.pkl", "m.skops"])
def test_pipelines(name, tmp_path):
    model, path = fitted(TABLE), tmp_path / name
    if name == "m.pkl":
        path.write_bytes(pickle.dumps(model))
    else:
        (skops.io.dump if name == "m.skops" else joblib.dump)(model, path)
    np.testing.assert_allclose(predictions(path), model.predict_proba(X)[:, 1], rtol=1e-12)


def test_skops_types_that_could_do_harm_need_trust(tmp_path):
    model = fitted(TABLE, DecisionTreeClassifier(max_depth=2))
    model[0].transformers_[0][1][0].missing_note = flats
    skops.io.dump(model, path := tmp_path / "m.skops")
    with pytest.raises(ValueError, match=r"--trust tests\.cli\.running\.flats") as refusal:
        predictions(path)
    trust = tuple(str(refusal.value).split()[::-1][::2])
    np.testing.assert_allclose(predictions(path, trust=trust), model.predict_proba(X)[:, 1])


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("name", ["m.json", "m.txt", "m.skops", "m.cbm", "m.model"])
def test_a_pickle_under_another_name_is_never_run(name, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    with pytest.raises(ValueError, match="not a model"):
        predictions(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_xgboost_keeps_its_categories_and_its_early_stop(name, tmp_path):
    model = xgboost.XGBClassifier(n_estimators=40, early_stopping_rounds=3, enable_categorical=True)
    model.fit(CATEGORIES[:60], SOLD[:60], eval_set=[(CATEGORIES[60:], SOLD[60:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    model.save_model(path := tmp_path / name)
    expected = model.predict_proba(CATEGORIES)[:, 1]
    np.testing.assert_allclose(predictions(path), expected)
    some = TABLE.town == "Sion"
    np.testing.assert_allclose(predictions(path, TABLE[some]), expected[some])
    with pytest.raises(ValueError, match=r"numbers its classes.*--classes 'no,yes'"):
        predictions(path, target="sold")
    np.testing.assert_allclose(predictions(path, target="sold", classes=("no", "yes")), expected)


def test_xgboost_never_confuses_labels_with_accents(tmp_path):
    table = TABLE.assign(town=np.resize(["Zü", "a", "c"], len(TABLE)))
    matrix = xgboost.DMatrix(
        table[["town"]].astype("category"), table.town == "c", enable_categorical=True
    )
    booster = xgboost.train({}, matrix, 3)
    booster.save_model(path := tmp_path / "m.json")
    expected, some = booster.predict(matrix), table.town == "a"
    np.testing.assert_allclose(predictions(path, table), expected)
    if tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4):
        np.testing.assert_allclose(predictions(path, table[some]), expected[some])
    else:
        with pytest.raises(ValueError, match="confuses labels that are not ASCII"):
            predictions(path, table[some])


def test_a_bare_xgboost_booster(tmp_path):
    matrix = xgboost.DMatrix(CATEGORIES, SOLD, enable_categorical=True)
    booster = xgboost.train({}, matrix, 3)
    booster.save_model(tmp_path / "m.json")
    np.testing.assert_allclose(predictions(tmp_path / "m.json"), booster.predict(matrix))


@pytest.mark.parametrize("kind", ["unordered", "ordered", "numbers too"])
def test_lightgbm_keeps_its_categories(kind, tmp_path):
    data = (
        CATEGORIES.assign(town=CATEGORIES.town.cat.as_ordered())
        if kind == "ordered"
        else CATEGORIES
    )
    data = data.astype({"rooms": "category"}) if kind == "numbers too" else data
    small = {"min_child_samples": 3, "min_data_per_group": 3, "max_cat_to_onehot": 8}
    model = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, **small)
    model.fit(data, SOLD | (TABLE.rooms == 3))
    assert model.feature_importances_.all()
    model.booster_.save_model(path := tmp_path / "m.model")
    some = (TABLE.town != "Zug") & (TABLE.rooms > 1)
    np.testing.assert_allclose(
        predictions(path, TABLE[some]), model.predict_proba(data[some])[:, 1]
    )


@pytest.mark.parametrize("space", ["", " "])
def test_catboost_gets_its_labels_as_in_fitting(space, tmp_path):
    table = TABLE.dropna().assign(rooms=TABLE.rooms.map("{:03}".format))
    data = table.drop(columns="sold").assign(town=space + table.town)
    model = catboost.CatBoostClassifier(20, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(data, table.sold, cat_features=["rooms", "town"]).save_model(tmp_path / "m.cbm")
    found = predictions(tmp_path / "m.cbm", table, target="sold")
    np.testing.assert_allclose(found, model.predict_proba(data)[:, 1])
    with pytest.raises(ValueError, match="treats all labels of 'town'"):
        predictions(tmp_path / "m.cbm", table.assign(town=table.town.str.upper()))


def test_catboost_json(tmp_path):
    data = X.drop(columns="town")
    model = catboost.CatBoostRegressor(5, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(data, SOLD).save_model(tmp_path / "m.json", "json")
    np.testing.assert_allclose(predictions(tmp_path / "m.json"), model.predict(data))


def test_an_r_model(tmp_path):
    table, path = TABLE.dropna(), tmp_path / "m.rds"
    code = "m <- glm(sold ~ floor.area + town + lift, binomial, data.frame(data))"
    r_bridge.fit(f"{code}; saveRDS(m, '{path.as_posix()}'); m", data=table)
    same = smf.logit("y ~ Q('floor area') + town + lift", table.assign(y=SOLD)).fit(disp=0)
    np.testing.assert_allclose(predictions(path, table, target="sold"), same.predict(), atol=1e-7)


@pytest.mark.parametrize("kind", ["lm", "ranger", "statsmodels"])
def test_a_target_on_another_scale_than_the_formula_s_is_refused(kind, tmp_path):
    table = pd.DataFrame({"x": np.arange(12), "price": np.exp(np.arange(12) / 4)})
    if kind == "statsmodels":
        path = tmp_path / "m.joblib"
        joblib.dump(smf.ols("I(price ** 0.5) ~ x", table).fit(), path)
    else:
        path = tmp_path / "m.rds"
        code = f"m <- {kind}(sqrt(price) ~ x, data); saveRDS(m, '{path.as_posix()}'); m"
        r_bridge.fit(code, data=table)
    with pytest.raises(ValueError, match="cannot be compared with 'price'"):
        predictions(path, table, target="price")
    assert len(predictions(path, table.assign(sqrt=table.price**0.5), target="sqrt")) == 12


def customers():
    """With labels that look like numbers and like a missing value, and an additive target."""
    table = pd.DataFrame(
        itertools.product(["00501", "10115"], ["NA", "DE"], [True, False], range(6)),
        columns=["zip", "country", "owner", "age"],
    )
    return table.assign(y=4 * (table.zip == "00501") + 2 * (table.country == "NA") + table.owner)


def test_an_r_model_gets_the_labels_that_it_was_fitted_on(tmp_path):
    table, path = customers(), tmp_path / "m.rds"
    code = "m <- rpart(y ~ ., data, minsplit = 2, cp = 0)"
    r_bridge.fit(f"{code}; saveRDS(m, '{path.as_posix()}'); m", data=table)
    np.testing.assert_allclose(predictions(path, table, target="y"), table.y)


def test_catboost_gets_its_booleans_and_the_zeros_that_a_spreadsheet_dropped(tmp_path):
    table = customers()[["zip", "owner", "y"]]
    data = table.drop(columns="y")
    model = catboost.CatBoostRegressor(20, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(data, table.y, cat_features=["zip", "owner"]).save_model(tmp_path / "m.cbm")
    found = predictions(tmp_path / "m.cbm", table.astype({"zip": int}))
    np.testing.assert_allclose(found, model.predict(data))


def test_another_r_model_with_its_own_predict_code(tmp_path):
    table, path = TABLE.dropna()[["floor area", "rooms", "sold"]], tmp_path / "m.rds"
    code = f"saveRDS(list(slope = 3), '{path.as_posix()}'); lm(mpg ~ wt, mtcars)"
    r_bridge.fit(code)
    found = predictions(path, table, target="floor area", predict="model$slope * newdata$rooms")
    np.testing.assert_allclose(found, 3 * table.rooms)


def test_numbers_that_a_model_takes_as_labels_stay_among_its_levels(tmp_path):
    table = TABLE.dropna().assign(rooms=TABLE.rooms * 2, area=TABLE["floor area"].round(-3))
    code = "m <- lm(lift ~ factor(rooms) + area, data)"
    r_bridge.fit(f"{code}; saveRDS(m, '{(tmp_path / 'r.rds').as_posix()}'); m", data=table)
    smf.ols("I(1 * lift) ~ C(rooms) + area", table).fit().save(tmp_path / "formula.pkl")
    encode = make_column_transformer((OneHotEncoder(), ["rooms"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LinearRegression()).fit(table[["rooms", "area"]], table.lift)
    joblib.dump(pipeline, tmp_path / "encoder.pkl")
    table.to_csv(tmp_path / "data.csv")
    for name in ("r.rds", "formula.pkl", "encoder.pkl"):
        ex = read_files(Source(tmp_path / name, tmp_path / "data.csv")).ex
        assert {c.name: c.categorical for c in ex.schema.columns} == {"rooms": True, "area": False}
        np.testing.assert_allclose(ex.predictions[:, 0], pipeline.predict(table), atol=1e-4)


def test_statsmodels_with_a_formula_or_a_constant(tmp_path):
    table = TABLE.dropna()
    formula = smf.ols("rooms ~ np.log(Q('floor area')) + C(town)", table).fit()
    matrix = sm.OLS(table.rooms, sm.add_constant(table[["floor area"]])).fit()
    for model in (formula, matrix):
        model.save(tmp_path / "m.pkl")
        found = predictions(tmp_path / "m.pkl", table.rename(columns=str.upper), target="rooms")
        np.testing.assert_allclose(found, model.fittedvalues)


def test_a_model_without_names_needs_the_order_of_its_columns(tmp_path):
    table = TABLE.dropna()[["floor area", "rooms"]]
    model = LinearRegression().fit(table.to_numpy(), np.arange(len(table)))
    joblib.dump(model, path := tmp_path / "m.joblib")
    with pytest.raises(ValueError, match=r"order cannot be checked.*--features"):
        predictions(path, table)
    expected = model.predict(table.to_numpy())
    np.testing.assert_allclose(predictions(path, table, features=tuple(table)), expected)
    np.testing.assert_allclose(predictions(path, table.set_axis(["x0", "x1"], axis=1)), expected)


def wrapped():
    plain = fitted(TABLE)
    impute = make_column_transformer(
        (SimpleImputer(), [0, 1]), (SimpleImputer(strategy="most_frequent"), ["town"])
    )
    encode = make_column_transformer((OneHotEncoder(), [2]), remainder="passthrough")
    yield make_pipeline(impute, encode, LogisticRegression(max_iter=500)).fit(X, SOLD)
    yield GridSearchCV(plain, {"logisticregression__C": [1]}, cv=2).fit(X, SOLD)
    yield CalibratedClassifierCV(plain, cv=2, ensemble=False).fit(X, SOLD)
    yield VotingClassifier([("one", plain)], voting="soft").fit(X, SOLD)
    yield HistGradientBoostingClassifier(max_iter=1).fit(CATEGORIES, SOLD)


def test_labels_are_found_inside_wrappers():
    for model in wrapped():
        found = expectations(model, list(X))
        assert {"Zug", "Sion", "Basel, Stadt"} <= set(found["town"].levels), model
        assert found["rooms"].kind != "text"


def test_files_that_cannot_be_opened_say_why(tmp_path, monkeypatch):
    model, data = saved(tmp_path, fitted(TABLE), TABLE)
    assert "The model comes first" in mistake("explain", data, model)
    model.write_bytes(model.read_bytes()[:300])
    assert "is damaged" in mistake("explain", model, data)
    model.write_bytes(b"cmy_features\nScaler\n.")
    assert "needs the module 'my_features'" in mistake("explain", model, data)
    model.write_bytes(b"c__main__\nScaler\n.")
    assert "needs code from the script that saved it" in mistake("explain", model, data)
    joblib.dump({"model": 1}, model)
    assert "holds a dict" in mistake("explain", model, data)
    (tmp_path / "m.txt").write_text("tree\n")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    assert "needs the module 'lightgbm'" in mistake("explain", tmp_path / "m.txt", data)
