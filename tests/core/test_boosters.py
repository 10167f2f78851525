"""XGBoost, LightGBM and CatBoost, wrapped and bare, against their own predictions."""

import catboost as cb
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy.special import expit

import xaikit as xk
from tests.core.problems import (
    AMOUNT,
    AMOUNTS,
    CODED,
    FLAGS,
    LEVEL,
    NUMBERS,
    THREE,
    TWO,
    YES_NO,
    check,
)

X = CODED.rename(columns={"size": "floor size"})
X = X.assign(share=X["share"].mask(X["rooms"] == 2))
CAT = {"iterations": 4, "depth": 2, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
CAT_COLUMNS = {"cat_features": ["area", "grade"]}

# Regressor, classifier, options, and how the library gives its margin.
WRAPPERS = {
    "xgboost": (
        xgb.XGBRegressor,
        xgb.XGBClassifier,
        {"n_estimators": 4, "enable_categorical": True, "n_jobs": 1},
        {"output_margin": True},
    ),
    "lightgbm": (
        lgb.LGBMRegressor,
        lgb.LGBMClassifier,
        {"n_estimators": 4, "min_child_samples": 5, "verbose": -1, "n_jobs": 1},
        {"raw_score": True},
    ),
    "catboost": (
        cb.CatBoostRegressor,
        cb.CatBoostClassifier,
        CAT | CAT_COLUMNS,
        {"prediction_type": "RawFormulaVal"},
    ),
}
COUNTS = {"xgboost": "count:poisson", "lightgbm": "poisson", "catboost": "Poisson"}


@pytest.mark.parametrize("library", WRAPPERS)
def test_wrappers(library):
    regressor, classifier, options, raw = WRAPPERS[library]
    data = X.assign(extra=0).iloc[:, ::-1]
    model = regressor(objective=COUNTS[library], **options).fit(X, AMOUNT)
    assert check(model, data, AMOUNT, model.predict(X), ["amount"]).features == tuple(X)
    check(model, data, AMOUNT, model.predict(X, **raw), ["amount"], scale="link")
    model = classifier(**options).fit(X, TWO)
    check(model, data, TWO, model.predict_proba(X)[:, 1], [1])
    check(model, data, TWO, model.predict(X, **raw), [1], scale="link")
    model = classifier(**options).fit(X, THREE)
    check(model, data, THREE, model.predict_proba(X), [0, 1, 2])
    check(model, data, None, model.predict(X, **raw)[:, 2], [2], scale="link", output=2)


@pytest.mark.parametrize("library", WRAPPERS)
def test_wrappers_fitted_without_text_names(library):
    regressor, _, options, _ = WRAPPERS[library]
    options = {name: value for name, value in options.items() if name != "cat_features"}
    model = regressor(**options).fit(NUMBERS.to_numpy(), AMOUNT)
    for data in (NUMBERS, NUMBERS.to_numpy()):
        check(model, data, AMOUNT, model.predict(NUMBERS.to_numpy()), ["amount"])
    numbered = NUMBERS.set_axis([2, 0, 1], axis=1)
    model = regressor(**options).fit(numbered, AMOUNT)
    for predict in (None, "predict"):
        check(
            model,
            numbered[[0, 1, 2]],
            None,
            model.predict(numbered),
            ["prediction"],
            predict=predict,
        )


@pytest.mark.parametrize("library", WRAPPERS)
def test_unfitted_wrappers(library):
    for kind in WRAPPERS[library][:2]:
        with pytest.raises(ValueError, match=f"{kind.__name__} is not fitted"):
            xk.Explainer(kind(), X)


def xgboost_booster(y, objective, **params):
    matrix = xgb.DMatrix(X, y, enable_categorical=True)
    booster = xgb.train({"objective": objective, "nthread": 1, **params}, matrix, 4)
    return booster, booster.predict(matrix), booster.predict(matrix, output_margin=True)


def lightgbm_booster(y, objective, **params):
    params = {"objective": objective, "verbose": -1, "min_data": 5, "num_threads": 1, **params}
    trained = lgb.train(params, lgb.Dataset(X, y), 4)
    booster = lgb.Booster(model_str=trained.model_to_string())
    return booster, booster.predict(X), booster.predict(X, raw_score=True)


def catboost_booster(y, objective):
    model = cb.CatBoost({"loss_function": objective, **CAT, **CAT_COLUMNS}).fit(X, y)
    response = {"Poisson": "Exponent", "MultiRMSE": "RawFormulaVal"}.get(objective, "Probability")
    scores = model.predict(X, prediction_type=response)
    return model, scores[:, 1] if objective == "Logloss" else scores, model.predict(X)


@pytest.mark.parametrize(
    ("train", "y", "objective", "params", "outputs"),
    [
        (xgboost_booster, AMOUNT, "count:poisson", {}, ["amount"]),
        (xgboost_booster, AMOUNTS, "reg:squarederror", {}, ["amount", "signal"]),
        (xgboost_booster, TWO, "binary:logistic", {"booster": "dart", "rate_drop": 0.5}, [1]),
        (xgboost_booster, THREE, "multi:softprob", {"num_class": 3}, [0, 1, 2]),
        (xgboost_booster, FLAGS, "binary:logistic", {}, [("two", 1), ("large", 1)]),
        (lightgbm_booster, AMOUNT, "poisson", {}, ["amount"]),
        (lightgbm_booster, TWO, "binary", {}, [1]),
        (lightgbm_booster, THREE, "multiclass", {"num_class": 3}, [0, 1, 2]),
        (catboost_booster, AMOUNT, "Poisson", {}, ["amount"]),
        (catboost_booster, AMOUNTS, "MultiRMSE", {}, ["amount", "signal"]),
        (catboost_booster, YES_NO, "Logloss", {}, ["yes"]),
        (catboost_booster, LEVEL, "MultiClass", {}, ["high", "low", "mid"]),
        (catboost_booster, FLAGS, "MultiLogloss", {}, [("two", 1), ("large", 1)]),
    ],
)
def test_bare_boosters(train, y, objective, params, outputs):
    booster, response, margin = train(y, objective, **params)
    for scale, expected in (("response", response), ("link", margin)):
        ex = xk.Explainer(booster, X.iloc[:, ::-1], y, scale=scale)
        assert ex.outputs == tuple(outputs)
        assert ex.task == ("regression" if outputs[0] == "amount" else "classification")
        np.testing.assert_allclose(ex.predict(X), expected, rtol=1e-6, atol=1e-6)
        np.testing.assert_allclose(ex.predict(X.iloc[[3]]), expected[3:4], rtol=1e-6, atol=1e-6)


def test_a_booster_that_numbers_its_classes_takes_names_or_a_y_that_lacks_one():
    booster, response, _ = lightgbm_booster(THREE, "multiclass", num_class=3)
    some = (THREE > 0).to_numpy()
    check(booster, X[some], THREE[some], response[some], [0, 1, 2])
    ex = check(booster, X, THREE, response[:, 2], ["c"], classes=["a", "b", "c"], output="c")
    np.testing.assert_array_equal(ex.targets("test")[:, 0], THREE == 2)


def test_a_linear_booster():
    matrix = xgb.DMatrix(NUMBERS, AMOUNT)
    booster = xgb.train({"booster": "gblinear", "nthread": 1}, matrix, 4)
    check(booster, NUMBERS, AMOUNT, booster.predict(matrix), ["amount"])


def test_early_stopping_uses_the_trees_that_the_library_does():
    train, test = (X[:60], AMOUNT[:60]), (X[60:], -AMOUNT[60:])
    model = xgb.XGBRegressor(early_stopping_rounds=3, enable_categorical=True, n_jobs=1)
    model.fit(*train, eval_set=[test], verbose=False)
    every_tree = model.get_booster().predict(xgb.DMatrix(X, enable_categorical=True))
    assert not np.allclose(every_tree, model.predict(X))
    check(model, X, None, model.predict(X), ["prediction"], scale="link")
    check(model.get_booster(), X, None, every_tree, ["prediction"])
    params = {"verbose": -1, "min_data": 5, "early_stopping_round": 3, "num_threads": 1}
    booster = lgb.train(
        params, lgb.Dataset(*train), valid_sets=[lgb.Dataset(*test)], keep_training_booster=True
    )
    assert booster.best_iteration < booster.num_trees()
    check(
        booster, X, None, booster.predict(X, num_iteration=booster.best_iteration), ["prediction"]
    )


def test_margins_never_pass_for_probabilities():
    model = xgb.XGBClassifier(
        objective="binary:logitraw", n_estimators=1, learning_rate=0.01, base_score=0.5
    )
    model.fit(NUMBERS, TWO)
    for form in (model, model.get_booster()):
        with pytest.raises(ValueError, match=r"no probabilities.*scale='link'"):
            xk.Explainer(form, NUMBERS)
        check(form, NUMBERS, TWO, model.predict(NUMBERS, output_margin=True), [1], scale="link")


def test_labels_of_wrappers():
    model = xgb.XGBClassifier(n_estimators=2).fit(NUMBERS, FLAGS)
    check(model, NUMBERS, None, model.predict_proba(NUMBERS), [(0, 1), (1, 1)])
    model = cb.CatBoostClassifier(**CAT).fit(NUMBERS, TWO == 1)
    ex = check(model, NUMBERS, TWO == 1, expit(model.predict(NUMBERS, "RawFormulaVal")), [True])
    assert ex.targets("test")[:, 0].tolist() == TWO.tolist()


def test_a_ranker():
    model = cb.CatBoostRanker(**CAT).fit(NUMBERS, TWO, group_id=np.arange(len(TWO)) // 10)
    for scale in ("response", "link"):
        check(model, NUMBERS, None, model.predict(NUMBERS), ["prediction"], scale=scale)


def test_a_sum_of_catboost_models():
    parts = [cb.CatBoostRegressor(**CAT, random_seed=k).fit(NUMBERS, AMOUNT) for k in range(2)]
    found = xk.shapley(xk.Explainer(cb.sum_models(parts), NUMBERS), NUMBERS[:3])
    expected = sum(part.predict(NUMBERS[:3]) for part in parts)
    np.testing.assert_allclose(found.contributions.sum(axis=1) + found.base, expected)


@pytest.mark.parametrize("options", [{}, {"booster": "dart"}, {"missing": 0.0}])
def test_xgboost_on_real_numbers_predicts_as_on_its_frame(options):
    data = NUMBERS.astype(float).round().mask(NUMBERS > 1.5).astype({NUMBERS.columns[0]: "float32"})
    model = xgb.XGBClassifier(n_estimators=4, **options).fit(data, np.median(AMOUNT) < AMOUNT)
    found = xk.Explainer(model, data[data.columns[::-1]]).predict(data)
    np.testing.assert_array_equal(found, model.predict_proba(data)[:, 1])
