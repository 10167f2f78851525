"""The central checks against real iml, DALEX and kernelshap, and the verdicts on them."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import r_bridge
import xaikit as xk
from r_bridge import cross_validation
from r_bridge.checks import case, neighbors, shapley
from r_bridge.checks.case import Check, Pair
from tests.r_bridge.problems import assert_all_pass, function_explainer, run_r, table
from tests.support import mixed_data, mixed_model

CENTRAL = ["ceteris_paribus", "oscillations", "neighbors", "local_fidelity", "shapley"]


def check(ex, rows=None, methods=CENTRAL):
    rows = ex.X.iloc[[3]] if rows is None else rows
    return r_bridge.cross_validate(ex, rows, methods=methods, random_state=0)


def test_every_central_line_agrees_to_1e_9_for_several_rows():
    ex = function_explainer()
    unseen = ex.X.iloc[[0, 1]].assign(size=[9.5, -0.25], area=["south", "west"])
    agreement = check(ex, unseen)
    assert_all_pass(agreement)
    frame = agreement.to_frame()
    assert (frame.max_abs_diff < 1e-12).all()
    assert (frame.tolerance <= 1e-9).all()
    assert (frame.compared > 0).all()
    assert set(frame.reference) >= {
        "DALEX::predict_profile",
        "ingredients::calculate_oscillations",
        "iml::FeatureEffect",
        "DALEX::predict_diagnostics",
        "iml::Shapley",
        "kernelshap::permshap",
    }
    assert agreement.provenance.versions["iml"] == "0.11.4"


def test_a_float32_model_agrees_to_its_own_precision():
    X, y = table("binary", "missing")
    model = XGBClassifier(n_estimators=5, enable_categorical=True).fit(X, y == "yes")
    agreement = check(xk.Explainer(model, X, y == "yes"))
    assert_all_pass(agreement)
    assert 1e-9 < agreement.to_frame().tolerance.max() < 1e-5


def test_a_wide_model_is_checked_on_a_stated_subset():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 12))).add_prefix("v")
    ex = xk.Explainer(lambda d: np.tanh(d.to_numpy() @ np.arange(12) / 20), X)
    frame = check(ex, methods="shapley").to_frame()
    line = frame[frame.reference == "kernelshap::permshap"].iloc[0]
    assert line.status == "pass"
    assert "8 of 12 features, the rest held at the row's values" in line.note
    assert "128 of 200 background rows" in line.note


def test_odd_names_and_every_dtype_survive_the_trip():
    n, rng = 24, np.random.default_rng(0)
    k = rng.integers(0, 3, n)
    X = pd.DataFrame(
        {
            "a b": rng.normal(size=n).astype("float32"),
            "`); stop('x')#": pd.array([None, *k[1:]], dtype="Int8"),
            "größe 大": pd.array(np.array(["NA", "", "é\n"])[k[::-1]], dtype="string"),
            7: pd.Categorical(rng.choice([10, 20], n), [30, 20, 10], ordered=True),
            "_yhat_": pd.array([None, *(k[1:] > 0)], dtype="boolean"),
            "x1": 2**60 + rng.integers(0, 9, n),
            "": pd.Timestamp("2020-01-01", tz="Asia/Tokyo") + pd.to_timedelta(k, "h"),
            "day": [dt.date(2020, 1, int(day)) for day in rng.integers(1, 9, n)],
            "wait": pd.to_timedelta(rng.integers(0, 5, n), "s"),
        }
    )

    def model(d):
        assert d.dtypes.equals(X.dtypes)
        ranks = [pd.Index(X[name].unique()).get_indexer(d[name]) for name in X]
        assert min(rank.min() for rank in ranks[1:]) >= 0  # only values of the data arrive
        return np.sin(sum((j + 1) * rank for j, rank in enumerate(ranks[1:]))) * d["a b"].to_numpy()

    assert_all_pass(check(xk.Explainer(model, X, rng.normal(size=n)), X.iloc[[0]]))


def test_one_column_of_an_array_with_tiny_predictions():
    X = np.random.default_rng(0).random((30, 1))
    frame = check(xk.Explainer(lambda a: 1e-12 * a[:, 0] ** 2, X, 1e-12 * X[:, 0]), X[:1])
    frame = frame.to_frame().set_index("method")
    assert "fail" not in set(frame.status)
    assert frame.status["ceteris_paribus"] == "pass"
    assert frame.tolerance["ceteris_paribus"] < 1e-19


@pytest.mark.parametrize(
    ("module", "function", "field", "line"),
    [
        (case, "ceteris_paribus", "curves", "ceteris_paribus"),
        (case, "ceteris_paribus", "curves", "ceteris_paribus as ICE"),
        (case, "ceteris_paribus", "predictions", "oscillations"),
        (neighbors, "neighbors", "distances", "neighbors"),
        (neighbors, "local_fidelity", "residuals", "local_fidelity residuals"),
        (neighbors, "local_fidelity", "statistics", "local_fidelity KS statistic"),
        (shapley, "shapley", "phi", "shapley exact"),
        (shapley, "shapley", "phi", "shapley strumbelj"),
        (shapley, "shapley", "phi_stderr", "shapley strumbelj"),
    ],
)
def test_one_number_off_by_a_millionth_fails(monkeypatch, module, function, field, line):
    right = getattr(module, function)

    def wrong(*args, **options):
        result = right(*args, **options)
        numbers = getattr(result, field).copy()
        numbers.flat[-1] += 1e-6
        return replace(result, **{field: numbers})

    monkeypatch.setattr(module, function, wrong)
    own = [check for check in cross_validation.CHECKS if line in check.lines]
    monkeypatch.setattr(cross_validation, "CHECKS", own)
    agreement = check(function_explainer(), methods=None)
    assert agreement.to_frame().set_index("method").status[line] == "fail"
    assert not agreement.passed


def test_a_wrong_neighbour_fails_even_with_the_right_distances(monkeypatch):
    def wrong(ex, row, k):
        found = xk.neighbors(ex, row, k=k)
        farthest = xk.neighbors(ex, row, k=len(ex.data)).positions[:, -1:]
        return replace(found, positions=np.hstack([found.positions[:, :-1], farthest]))

    monkeypatch.setattr(neighbors, "neighbors", wrong)
    assert check(function_explainer(), methods="neighbors").to_frame().status.tolist() == ["fail"]


def test_without_y_the_residual_checks_are_skipped_and_that_is_no_pass():
    agreement = check(xk.Explainer(mixed_model, mixed_data()), methods="local_fidelity")
    assert set(agreement.to_frame().status) == {"skipped"}
    assert "needs the observed targets" in repr(agreement)
    assert not agreement.passed


def verdict(monkeypatch, compare):
    monkeypatch.setattr(cross_validation, "CHECKS", [Check({"m": "R"}, lambda *_: compare())])
    return check(function_explainer(), methods=None).to_frame().iloc[0]


@pytest.mark.parametrize(
    ("pairs", "status"),
    [
        ([Pair("m", [1.0], [1.0])], "pass"),
        ([], "skipped"),
        ([Pair("m", [np.nan], [np.nan])], "skipped"),
        ([Pair("m", [1.0], [1.0]), Pair("m", skipped="why")], "skipped"),
        ([Pair("m", [1.0], [2.0]), Pair("m", skipped="why")], "fail"),
        ([Pair("m", [1.0], [np.nan])], "fail"),
        ([Pair("m", [1.0, 1.0], [1.0])], "fail"),
    ],
)
def test_verdicts(monkeypatch, pairs, status):
    assert verdict(monkeypatch, lambda: pairs).status == status


def test_an_r_error_skips_the_line_with_its_message(monkeypatch):
    line = verdict(monkeypatch, lambda: run_r("function() stop('too few levels')"))
    assert line.status == "skipped"
    assert "too few levels" in line.note


def test_the_models_own_exception_comes_back_through_iml_and_dalex():
    calls = {"left": np.inf}

    def model(d):
        calls["left"] -= 1
        if calls["left"] < 0:
            raise ZeroDivisionError("from the model")
        return mixed_model(d)

    ex = function_explainer(model)
    calls["left"] = 3
    with pytest.raises(ZeroDivisionError, match="from the model"):
        check(ex, methods="ceteris_paribus")
    calls["left"] = np.inf
    assert_all_pass(check(ex, methods="oscillations"))


def test_the_table_saves_loads_and_plots(tmp_path):
    agreement = check(function_explainer(), methods="neighbors")
    agreement.save(tmp_path / "agreement.json")
    loaded = xk.load(tmp_path / "agreement.json")
    pd.testing.assert_frame_equal(loaded.to_frame(), agreement.to_frame())
    assert "DALEX::predict_diagnostics" in loaded.plot().get_yticklabels()[0].get_text()


def test_bad_requests_name_their_cause():
    ex = function_explainer(n=120)
    with pytest.raises(ValueError, match="Did you mean 'shapley'"):
        check(ex, methods="shaply")
    with pytest.raises(ValueError, match="Choose from"):
        check(ex, methods=[])
    with pytest.raises(ValueError, match="up to 100 rows"):
        check(ex, ex.X)
