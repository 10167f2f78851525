import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import xaikit as xk
from tests.overall.problems import uniform
from xaikit.overall.sampling import Sample

P = uniform(200).u.round(2)  # with ties
Y = (uniform(200, seed=1).u < P).astype(int)
WEIGHTS = uniform(200).w + 0.2


def scored(p=P, y=Y, **options):
    return xk.Explainer(lambda d: d.p, pd.DataFrame({"p": p}), y, **options)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_class_measures_equal_scikit_learns(weights):
    found = xk.performance(scored(sample_weight=weights), threshold=0.4, beta=2)
    called, w = (P >= 0.4).astype(int), {"sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(Y, called, **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(Y, called, **w),
        "precision": metrics.precision_score(Y, called, **w),
        "recall": metrics.recall_score(Y, called, **w),
        "specificity": metrics.recall_score(Y, called, pos_label=0, **w),
        "f1": metrics.f1_score(Y, called, **w),
        "f2": metrics.fbeta_score(Y, called, beta=2, **w),
        "mcc": metrics.matthews_corrcoef(Y, called, **w),
        "log_loss": metrics.log_loss(Y, P, **w),
        "brier": metrics.brier_score_loss(Y, P, **w),
        "auc": metrics.roc_auc_score(Y, P, **w),
        "average_precision": metrics.average_precision_score(Y, P, **w),
    }
    assert found.measures[list(expected)].to_dict() == pytest.approx(expected)
    assert_allclose(found.confusion_matrix(), metrics.confusion_matrix(Y, called, **w))


def test_regression_measures_and_residuals_by_hand():
    found = xk.performance(scored([1.0, 2.0, 3.0, 4.0], [1.5, 2.0, 2.0, 6.5]))
    assert found.residuals.tolist() == [0.5, 0, -1, 2.5]
    expected = {"mse": 1.875, "rmse": 1.875**0.5, "mae": 1, "median_absolute_error": 0.75}
    expected |= {"r2": 1 - 7.5 / 16.5, "mean_residual": 0.5}
    assert found.measures.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("n", [400, 30_000])
def test_the_error_of_a_mean_is_near_its_formula(n):
    y = np.random.default_rng(0).normal(size=n)
    errors = xk.performance(scored(np.zeros(n), y)).to_frame().set_index("measure").stderr
    assert errors["mean_residual"] == pytest.approx(n**-0.5, rel=0.12)
    assert errors["mse"] == pytest.approx((2 / n) ** 0.5, rel=0.2)


def test_several_classes_are_judged_together_and_each_against_the_rest():
    X = uniform(150)
    y = pd.qcut(X.u + uniform(150, seed=1).u, 3, labels=list("abc")).astype(str)
    model = LogisticRegression().fit(X, y)
    found, called = xk.performance(xk.Explainer(model, X, y)), model.predict(X)
    assert found.measures["macro_f1"] == pytest.approx(metrics.f1_score(y, called, average="macro"))
    assert found.measures["log_loss"] == pytest.approx(metrics.log_loss(y, model.predict_proba(X)))
    assert_allclose(found.confusion_matrix(), metrics.confusion_matrix(y, called))
    auc = metrics.roc_auc_score(y == "c", model.predict_proba(X)[:, 2])
    assert found.select("c").measures["auc"] == pytest.approx(auc)
    assert "all classes" in repr(found)
    assert "None" not in repr(found)
    with pytest.raises(ValueError, match=r"select\('a'\)"):
        found.thresholds()


def test_a_margin_has_ranks_but_no_calibration():
    X = P.to_frame()
    model = LinearSVC().fit(X, Y)
    found = xk.performance(xk.Explainer(model, X, Y, scale="link"))
    assert found.measures["accuracy"] == pytest.approx(model.score(X, Y))
    with pytest.raises(ValueError, match="needs probabilities"):
        found.calibration()


def test_each_threshold_has_the_rates_of_calling_rows_at_it():
    table = xk.performance(scored(), beta=2).thresholds()
    for line in table.iloc[1::9].itertuples():
        called = line.threshold <= P
        rates = called[Y == 0].mean(), called[Y == 1].mean(), Y[called].mean(), called.mean()
        assert (line.fpr, line.tpr, line.precision, line.share) == pytest.approx(rates)
        assert line.lift == pytest.approx(Y[called].mean() / Y.mean())
        assert line.f_beta == pytest.approx(metrics.fbeta_score(Y, called, beta=2))


def test_partial_areas_over_either_rate():
    found = xk.performance(scored())
    area = found.partial_auc
    assert area(fpr=(0, 0.23), standardize=True) == pytest.approx(
        metrics.roc_auc_score(Y, P, max_fpr=0.23)
    )
    # A range of sensitivity is a range of the false positive rate with the classes exchanged.
    assert area(tpr=(0.77, 1), standardize=True) == pytest.approx(
        metrics.roc_auc_score(1 - Y, -P, max_fpr=0.23)
    )
    parts = area(tpr=(0, 0.3)) + area(tpr=(0.3, 0.61)) + area(tpr=(0.61, 1))
    assert parts == pytest.approx(metrics.roc_auc_score(Y, P))
    assert xk.performance(scored(0 * P)).partial_auc(fpr=(0.2, 0.4)) == pytest.approx(0.06)


@pytest.mark.parametrize("limit", [{"fpr": 0.1}, {"precision": 0.85}])
def test_a_threshold_holds_its_limit_with_the_most_recall(limit):
    def holds(t):
        return (t <= P)[Y == 0].mean() <= 0.1 if "fpr" in limit else Y[t <= P].mean() >= 0.85

    found = xk.performance(scored()).threshold_for(**limit)
    assert holds(found)
    assert Y[found <= P].sum() == max(Y[t <= P].sum() for t in set(P) if holds(t))


def test_calibration_equals_scikit_learns():
    table = xk.performance(scored()).calibration(5)
    observed, predicted = calibration_curve(Y, P, n_bins=5, strategy="quantile")
    assert_allclose(table[["observed", "predicted"]].T, [observed, predicted])
    assert ((table.lower < table.observed) & (table.observed < table.upper)).all()


def test_the_surest_and_least_sure_rows_of_each_cell():
    p = uniform(200).u.set_axis(np.arange(200) + 1000)
    y = Y.set_axis(p.index)
    found = xk.most_confused(scored(p, y), n=3, threshold=0.4)
    groups = found.to_frame().groupby(["actual", "predicted", "kind"])
    assert groups.ngroups == 8
    for (actual, called, kind), lines in groups:
        distance = (p[(y == actual) & ((p >= 0.4) == called)] - 0.4).abs()
        expected = distance.nlargest(3) if kind == "surest" else distance.nsmallest(3)
        assert lines.row.tolist() == expected.index.tolist()
        assert (lines["count"] == len(distance)).all()
    assert found.rows.p.tolist() == found.to_frame().prediction.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xk.performance(scored(), threshold=50), "must be a probability"),
        (lambda: xk.performance(scored(y=P * 3)).thresholds(), "for classifiers"),
        (lambda: xk.most_confused(scored(y=P * 3)), "for classifiers"),
        (lambda: xk.performance(scored()).partial_auc(fpr=(0.5, 0.1)), "must be a range"),
        (lambda: xk.performance(scored()).threshold_for(), "exactly one"),
        (lambda: xk.performance(scored(0 * P)).threshold_for(precision=0.9), "No threshold"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("measure", "y", "metric"),
    [
        ("auc", Y, metrics.roc_auc_score),
        ("average_precision", Y, metrics.average_precision_score),
        ("r2", P + Y, metrics.r2_score),
        ("median_absolute_error", P * WEIGHTS, metrics.median_absolute_error),
    ],
)
def test_an_error_is_the_jackknife_of_scikit_learns_metric(measure, y, metric):
    folds = Sample(np.arange(200), np.ones(200), 0.0).folds
    without = [metric(y[at], P[at], sample_weight=WEIGHTS[at]) for at in folds != np.c_[:50]]
    frame = xk.performance(scored(y=y, sample_weight=WEIGHTS)).to_frame().set_index("measure")
    assert frame.value[measure] == pytest.approx(metric(y, P, sample_weight=WEIGHTS))
    assert frame.stderr[measure] == pytest.approx(7 * np.std(without))


def test_measures_that_one_class_leaves_undefined_are_missing():
    found = xk.performance(scored(y=0 * Y, task="classification")).measures
    assert found[["auc", "average_precision", "recall"]].isna().all()
    assert found["specificity"] == (P < 0.5).mean()
