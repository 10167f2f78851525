"""Each package at its defaults, and the conventions that account for the differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import r_bridge
import xaikit as xk
from r_bridge import dalex, iml
from r_bridge.conventions import METHODS
from tests.r_bridge.problems import function_explainer, python_explainer, r_explainer
from tests.support import mixed_data, mixed_model


def verdicts(differences):
    return differences.to_frame().groupby(["method", "reference"]).status.first()


@pytest.fixture(scope="module")
def explained():
    ex = function_explainer(n=120)
    row = ex.X.iloc[[3]]
    found = r_bridge.explain_differences(ex, row, features=["size", "area"], random_state=0)
    return ex, row, found


def test_every_difference_has_its_convention(explained):
    *_, differences = explained
    frame = differences.to_frame()
    assert differences.explained
    assert len(verdicts(differences)) == sum(map(len, METHODS.values()))
    assert set(frame.status) == {"same", "explained"}
    ends = frame[frame.status == "explained"].groupby(["method", "reference"])
    assert (ends.before.first().drop("ceteris_paribus") > 1e-4).all()  # that profile is a line
    assert (ends.after.last() <= ends.tolerance.last()).all()
    for convention in ("DALEX averages over 100 random rows", "iml reports the median"):
        assert convention in repr(differences)


def test_the_arguments_give_rs_numbers_after_saving_too(explained, tmp_path):
    ex, row, differences = explained
    differences.save(tmp_path / "differences.json")
    loaded = xk.load(tmp_path / "differences.json")
    pd.testing.assert_frame_equal(loaded.to_frame(), differences.to_frame())
    numbers = loaded.numbers().set_index(["method", "package"]).sort_index(kind="stable")
    for package in ("DALEX", "iml"):
        for result, column in [
            (xk.shapley(ex, row, **loaded.arguments("shapley", package)), "contribution"),
            (
                xk.partial_dependence(ex, **loaded.arguments("partial_dependence", package)),
                "effect",
            ),
        ]:
            theirs = numbers.number[result.provenance.function, package]
            np.testing.assert_allclose(result.to_frame()[column], theirs, rtol=0, atol=1e-9)


def test_the_plot_has_all_three_packages(explained):
    *_, differences = explained
    figure = differences.plot()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["xaikit", "DALEX", "iml"]
    assert len(figure.axes) == len(METHODS) - 1
    assert len(differences.plot("partial_dependence").axes) == 2


def test_an_r_model_of_three_classes_on_missing_data():
    ex = r_explainer("rpart(y ~ ., data, minsplit = 12)", "multi-class", "missing")
    methods = [method for method in METHODS if method != "shapley"]  # which is slow in R
    found = r_bridge.explain_differences(
        ex, ex.X[:1], methods=methods, features=["size", "grade"], random_state=0
    )
    assert found.explained
    assert [key[0] for key, status in verdicts(found).items() if status == "skipped"] == ["lime"]
    assert "no missing values" in repr(found)


def test_weights_and_a_subsample_are_stated():
    X = mixed_data(90)
    ex = xk.Explainer(mixed_model, X, sample_weight=X.rooms)
    methods = ["break_down", "permutation_importance"]
    found = r_bridge.explain_differences(ex, X[:1], methods=methods, max_rows=50, random_state=0)
    assert verdicts(found).tolist() == ["explained", "skipped", "skipped"]
    assert "DALEX ignores sample weights" in repr(found)
    assert "50 of 90 rows" in repr(found)


def test_a_fault_is_not_explained_away_and_fails_the_cross_validation(monkeypatch):
    ex, right = python_explainer("binary", "numeric"), xk.break_down

    def wrong(ex, rows, **options):
        result = right(ex, rows, **options)
        return replace(result, phi=result.phi + 1e-6)

    def check():
        return r_bridge.cross_validate(ex, ex.X[:1], methods="break_down", defaults=True)

    assert check().passed
    monkeypatch.setattr(xk, "break_down", wrong)
    agreement = check()
    assert set(agreement.to_frame().status) == {"pass"}
    assert "UNEXPLAINED" in repr(agreement)
    assert not agreement.passed


def test_bad_requests_name_their_cause(explained):
    ex, row, differences = explained
    with pytest.raises(ValueError, match="one row, not 2"):
        r_bridge.explain_differences(ex, ex.X[:2])
    with pytest.raises(ValueError, match="Did you mean 'shapley'"):
        r_bridge.explain_differences(ex, row, methods="shaply")
    with pytest.raises(ValueError, match="Choose from 'DALEX'"):
        differences.arguments("break_down", "iml")


@pytest.mark.parametrize(
    ("theirs", "ours", "local", "options"),
    [
        (dalex.shapley, xk.shapley, True, {"B": 2}),
        (iml.shapley, xk.shapley, True, {"sample_size": 3}),
        (dalex.break_down, xk.break_down, True, {}),
        (dalex.ceteris_paribus, xk.ceteris_paribus, True, {}),
        (iml.ceteris_paribus, xk.ceteris_paribus, True, {}),
        (iml.local_model, xk.lime, True, {"k": 2}),
        (dalex.partial_dependence, xk.partial_dependence, False, {"N": 9}),
        (iml.accumulated_effects, xk.accumulated_effects, False, {}),
        (dalex.permutation_importance, xk.permutation_importance, False, {"B": 2}),
        (iml.permutation_importance, xk.permutation_importance, False, {"n_repetitions": 2}),
    ],
    ids=lambda f: f"{f.__module__}.{f.__name__}" if callable(f) else "",
)
def test_rs_results_are_like_ours_and_plot_and_save(tmp_path, theirs, ours, local, options):
    ex = python_explainer("binary", "numeric")
    given = (ex, ex.X[:1]) if local else (ex,)
    found, own = theirs(*given, **options), ours(*given)
    assert type(found) is type(own)
    assert list(found.to_frame()) == list(own.to_frame())
    assert (found.provenance.route, found.provenance.versions["DALEX"]) == ("R", "2.5.3")
    found.plot()
    found.save(tmp_path / "result.json")
    pd.testing.assert_frame_equal(xk.load(tmp_path / "result.json").to_frame(), found.to_frame())


@pytest.mark.parametrize(("method", "size"), [(dalex.shapley, "B"), (iml.shapley, "sample_size")])
def test_a_budget_buys_the_most_draws_that_fit(method, size):
    ex = python_explainer("binary", "numeric")
    cost = method(ex, ex.X[:1], **{size: 4}).provenance.model_rows
    for budget, expected in [(cost, 4), (cost - 1, 3), (1, 2)]:
        assert method(ex, ex.X[:1], budget=budget).provenance.arguments[size] == expected
    with pytest.raises(ValueError, match="not both"):
        method(ex, ex.X[:1], budget=cost, **{size: 4})
