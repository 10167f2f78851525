"""scikit-learn's models, against their own predictions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, multioutput, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier, OutputCodeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk
from tests.core.problems import (
    AMOUNT,
    AMOUNTS,
    CODED,
    FLAGS,
    LEVEL,
    MIXED,
    NUMBERS,
    TWO,
    YES_NO,
    check,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
Logistic = linear_model.LogisticRegression


def piped(final):
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["area", "grade"]), remainder="passthrough"
    )
    return make_pipeline(encode, "passthrough", StandardScaler(), final)


def searched(model):
    return GridSearchCV(model, {"logisticregression__C": [0.1, 1]}, cv=2)


@pytest.mark.parametrize(
    ("model", "X"),
    [
        (linear_model.Ridge(), NUMBERS),
        (KNeighborsRegressor(), NUMBERS.to_numpy()),
        (linear_model.Ridge(), sparse.csr_matrix(NUMBERS)),
        (linear_model.Ridge(), pl.from_pandas(NUMBERS)),
        (piped(ensemble.RandomForestRegressor(3)), MIXED),
        (piped(linear_model.Ridge()), pl.from_pandas(MIXED)),
        (ensemble.HistGradientBoostingRegressor(max_iter=5), CODED.mask(CODED == "top")),
        (TransformedTargetRegressor(svm.SVR(), func=np.log, inverse_func=np.exp), NUMBERS),
    ],
)
def test_regressors(model, X):
    ex = check(model.fit(X, AMOUNT), X, AMOUNT, model.predict(X), ["amount"])
    assert (ex.task, ex.classes) == ("regression", None)


@pytest.mark.parametrize(
    "model",
    [
        piped(Logistic()),
        searched(piped(Logistic())),
        make_pipeline(piped("passthrough"), searched(make_pipeline(Logistic()))),
        piped(ensemble.GradientBoostingClassifier(n_estimators=3)),
        piped(ensemble.HistGradientBoostingClassifier(max_iter=3)),
        piped(OneVsRestClassifier(Logistic())),
    ],
)
def test_classifiers_on_both_scales(model):
    model.fit(MIXED, YES_NO)
    check(model, MIXED, YES_NO, model.predict_proba(MIXED)[:, 1], ["yes"])
    check(model, MIXED, None, model.predict_proba(MIXED)[:, 0], ["no"], output="no")
    check(model, MIXED, None, model.decision_function(MIXED), ["yes"], scale="link")
    check(model, MIXED, None, -model.decision_function(MIXED), ["no"], scale="link", output="no")
    model.fit(MIXED, LEVEL)
    classes = ["high", "low", "mid"]
    check(model, MIXED, LEVEL, model.predict_proba(MIXED), classes)
    check(model, MIXED, LEVEL, model.predict_proba(MIXED)[:, 2], ["mid"], output="mid")
    check(
        FrozenEstimator(model), MIXED, None, model.decision_function(MIXED), classes, scale="link"
    )


@pytest.mark.parametrize(
    "model",
    [
        linear_model.PoissonRegressor(),
        linear_model.GammaRegressor(),
        ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=3),
    ],
)
def test_a_log_link(model):
    model.fit(NUMBERS, AMOUNT)
    check(model, NUMBERS, None, np.log(model.predict(NUMBERS)), ["prediction"], scale="link")


def test_a_calibrated_model_has_probabilities_but_no_margin():
    model = CalibratedClassifierCV(svm.LinearSVC(), cv=2).fit(NUMBERS, TWO == 1)
    ex = check(model, NUMBERS, TWO, model.predict_proba(NUMBERS)[:, 1], [True])
    assert ex.targets("test")[:, 0].tolist() == TWO.tolist()
    with pytest.raises(ValueError, match=r"CalibratedClassifierCV has none.*'response'"):
        xk.Explainer(model, NUMBERS, scale="link")


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (svm.SVC(), "response", "SVC gives a margin.*scale='link'"),
        (svm.SVC(decision_function_shape="ovo"), "link", "per pair of classes.*'ovr'"),
        (OutputCodeClassifier(Logistic()), "response", "only class labels.*predict="),
        (DecisionTreeClassifier(), "link", "DecisionTreeClassifier has none"),
    ],
)
def test_a_scale_that_the_model_lacks_is_refused(model, scale, message):
    with pytest.raises(ValueError, match=message):
        xk.Explainer(model.fit(NUMBERS, LEVEL), NUMBERS, scale=scale)


def test_several_numeric_targets():
    model = multioutput.MultiOutputRegressor(linear_model.Ridge()).fit(NUMBERS, AMOUNTS)
    both = model.predict(NUMBERS)
    check(model, NUMBERS, None, both, [0, 1])
    check(model, NUMBERS, AMOUNTS, both, ["amount", "signal"])
    ex = check(model, NUMBERS, AMOUNTS, both[:, 1], ["signal"], output="signal")
    np.testing.assert_allclose(ex.residuals("test")[:, 0], AMOUNTS["signal"] - both[:, 1])


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(max_depth=2), multioutput.MultiOutputClassifier(Logistic())]
)
def test_several_class_targets(model):
    y = pd.DataFrame({"buy": YES_NO, "level": LEVEL})
    buy, level = model.fit(NUMBERS, y).predict_proba(NUMBERS)
    outputs = [("buy", "yes"), ("level", "high"), ("level", "low"), ("level", "mid")]
    ex = check(model, NUMBERS, y, np.hstack([buy[:, 1:], level]), outputs)
    np.testing.assert_array_equal(ex.targets("test")[:, 2], LEVEL == "low")


@pytest.mark.parametrize("model", [OneVsRestClassifier(Logistic()), MLPClassifier(3, max_iter=5)])
def test_two_labels_are_not_two_classes(model):
    both = model.fit(NUMBERS, FLAGS).predict_proba(NUMBERS)
    check(model, NUMBERS, None, both, [(0, 1), (1, 1)])
    ex = check(model, NUMBERS, FLAGS, both, [("two", 1), ("large", 1)])
    np.testing.assert_array_equal(ex.targets("test"), FLAGS)


@pytest.mark.filterwarnings("error")
def test_the_model_gets_the_columns_and_container_that_it_was_fitted_on():
    named = linear_model.Ridge().fit(NUMBERS, AMOUNT)
    expected = named.predict(NUMBERS)
    ex = check(named, MIXED.iloc[:, ::-1], None, expected, ["prediction"])
    assert ex.features == ("size", "share", "rooms")
    check(named, NUMBERS.to_numpy(), None, expected, ["prediction"])
    unnamed = linear_model.Ridge().fit(NUMBERS.to_numpy(), AMOUNT)
    assert check(unnamed, NUMBERS, None, expected, ["prediction"]).features == ex.features


def test_every_form_of_predict():
    model = Logistic().fit(NUMBERS, YES_NO)
    shuffled, margin = NUMBERS.iloc[:, ::-1], model.decision_function(NUMBERS)
    for predict in (
        "decision_function",
        model.decision_function,
        lambda d: model.decision_function(d),
        lambda m, d: m.decision_function(d),
    ):
        check(model, shuffled, YES_NO, margin, ["yes"], predict=predict, scale="link")


def test_a_predict_function_may_prepare_the_table():
    dummies = pd.get_dummies(MIXED)
    model = Logistic().fit(dummies, YES_NO)

    def predict(model, d):
        return model.predict_proba(pd.get_dummies(d).reindex(columns=dummies.columns, fill_value=0))

    ex = check(model, MIXED, YES_NO, model.predict_proba(dummies)[:, 1], ["yes"], predict=predict)
    assert ex.features == tuple(MIXED)


def test_classes_renames_and_y_may_use_either_name():
    model = Logistic().fit(NUMBERS, TWO)
    for y in (TWO, YES_NO):
        ex = check(
            model, NUMBERS, y, model.predict_proba(NUMBERS)[:, 1], ["yes"], classes=["no", "yes"]
        )
        assert ex.targets("test")[:, 0].tolist() == TWO.tolist()
    with pytest.raises(ValueError, match=r"only renames.*output="):
        xk.Explainer(model, NUMBERS, classes=[1, 0])
