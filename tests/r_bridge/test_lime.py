"""LIME's lasso on the nearest rows against real iml."""

from dataclasses import replace

import numpy as np
import pytest

import r_bridge
import xaikit as xk
from r_bridge.checks import lime
from tests.r_bridge.problems import (
    assert_all_pass,
    function_explainer,
    python_explainer,
    r_explainer,
    run_r,
)
from tests.support import mixed_data, mixed_model


def check(ex, rows=None):
    rows = ex.X[:3] if rows is None else rows
    return r_bridge.cross_validate(ex, rows, methods="lime", random_state=0)


def test_it_agrees_to_rounding_and_leaves_nothing_attached():
    ex, attached = function_explainer(), list(run_r("function() search()"))
    agreement = check(ex, ex.X[:3].assign(size=[9.5, 0, 1], area=["west", "south", "east"]))
    assert_all_pass(agreement)
    line = agreement.to_frame().iloc[0]
    assert (line.reference, line.compared) == ("iml::LocalModel", 3 * 7)
    assert line.max_abs_diff < 1e-10
    assert list(run_r("function() search()")) == attached


@pytest.mark.parametrize("task", ["regression", "multi-class"])
def test_missing_values_are_left_out_and_the_note_says_so(task):
    ex = python_explainer(task, "missing")
    agreement = check(ex, ex.X[ex.X["size"].isna()][:1])
    assert_all_pass(agreement)
    assert "of 80 rows; 5 of 6 features" in agreement.to_frame().note[0]


def test_an_r_model():
    assert_all_pass(check(r_explainer("lm(y ~ size * area + ., data)", "regression", "mixed")))


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_odd_units_and_repeated_columns(unit):
    X = mixed_data().assign(twin=lambda d: 3 * d["size"], far=lambda d: 1e6 * d.share**2, one=1)
    assert_all_pass(check(xk.Explainer(lambda d: unit * mixed_model(d), X)))


def test_what_glmnet_cannot_fit_is_skipped():
    X = mixed_data()
    for ex in (xk.Explainer(lambda d: np.ones(len(d)), X), xk.Explainer(abs, X[["size"]])):
        line = check(ex).to_frame().iloc[0]
        assert line.status == "skipped"
        assert "glmnet" in line.note


@pytest.mark.parametrize("field", ["coefficients", "intercepts", "width"])
def test_a_planted_error_fails(monkeypatch, field):
    def wrong(*args, **options):
        if field == "width":
            return xk.lime(*args, **options | {"width": 1.001})
        result = xk.lime(*args, **options)
        numbers = getattr(result, field).copy()
        numbers.flat[-1] += 1e-6
        return replace(result, **{field: numbers})

    monkeypatch.setattr(lime, "lime", wrong)
    assert check(function_explainer()).to_frame().status.tolist() == ["fail"]
