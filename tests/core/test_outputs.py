"""What is explained when the model is a plain function."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, softmax

import xaikit as xk
from tests.core.problems import AMOUNT, AMOUNTS, LEVEL, NUMBERS, THREE, TWO, YES_NO, check


def margin(d):
    return 3 * d["size"] + d["share"]


def probability(d):
    return expit(margin(d))


def two_columns(d):
    return np.column_stack([1 - probability(d), probability(d)])


def three_columns(d):
    return softmax(d.to_numpy(), axis=1)


@pytest.mark.parametrize(
    ("function", "y", "task", "outputs"),
    [
        (margin, None, "regression", ("prediction",)),
        (margin, AMOUNT, "regression", ("amount",)),
        (margin, pl.Series("amount", AMOUNT.to_numpy()), "regression", ("amount",)),
        (margin, THREE.tolist(), "regression", ("prediction",)),
        (margin, TWO, None, ("two",)),
        (probability, AMOUNT, "regression", ("amount",)),
        (probability, TWO, "classification", (1,)),
        (probability, TWO == 1, "classification", (True,)),
        (probability, TWO * 5 + 2, None, ("two",)),
        (probability, TWO * 0, None, ("two",)),
        (two_columns, YES_NO, "classification", ("yes",)),
        (two_columns, AMOUNTS, "regression", ("amount", "signal")),
        (three_columns, LEVEL.astype("category"), "classification", ("high", "low", "mid")),
        (three_columns, THREE + 1, "classification", (1, 2, 3)),
        (three_columns, None, "regression", (0, 1, 2)),
    ],
)
def test_the_task_comes_from_y_where_that_is_clear(function, y, task, outputs):
    ex = xk.Explainer(function, NUMBERS, y)
    assert (ex.task, ex.outputs) == (task, outputs)


def test_an_open_task_is_asked_for_only_when_it_matters():
    with pytest.raises(ValueError, match="Pass task="):
        xk.Explainer(margin, NUMBERS, TWO).residuals("test")
    residuals = xk.Explainer(margin, NUMBERS, TWO, task="regression").residuals("test")
    np.testing.assert_allclose(residuals[:, 0], TWO - margin(NUMBERS))


@pytest.mark.parametrize("function", [probability, two_columns])
def test_either_class_of_two(function):
    p = probability(NUMBERS)
    check(function, NUMBERS, None, p, ["yes"], classes=["no", "yes"])
    ex = check(function, NUMBERS, YES_NO, 1 - p, ["no"], output="no")
    np.testing.assert_allclose(ex.residuals("test")[:, 0], (YES_NO == "no") - (1 - p))


def test_a_margin_as_predict():
    options = {"predict": margin, "scale": "link"}
    ex = check(probability, NUMBERS, YES_NO, -margin(NUMBERS), ["no"], output="no", **options)
    with pytest.raises(ValueError, match="scale='response'"):
        ex.residuals("test")


@pytest.mark.parametrize(
    ("function", "y", "options", "message"),
    [
        (margin, None, {"scale": "link"}, "margin has none.*predict="),
        (margin, TWO, {"task": "classification"}, "is a probability.*scale='link'"),
        (three_columns, YES_NO, {}, "3 columns for 2 classes.*classes="),
        (three_columns, THREE.clip(1), {"task": "classification"}, "3 columns for 2 classes"),
        (probability, LEVEL, {}, "1 columns for 3 classes.*output="),
        (probability, None, {"classes": ["a", "a"]}, "distinct"),
        (probability, None, {"classes": "ab"}, "list of labels"),
        (probability, None, {"classes": [0, 1], "task": "regression"}, "goes with"),
        (probability, YES_NO, {"output": "yess"}, "Unknown output 'yess'. Did you mean 'yes'"),
        (probability, None, {"predict": "missing"}, "neither a function nor a method"),
        (probability, None, {"predict": lambda a, b, c: 0}, "must take a table"),
    ],
)
def test_contradictions_are_named(function, y, options, message):
    with pytest.raises(ValueError, match=message):
        xk.Explainer(function, NUMBERS, y, **options)


def test_y_in_other_labels_than_the_classes():
    ex = xk.Explainer(probability, NUMBERS, YES_NO, classes=["bad", "yes"])
    with pytest.raises(ValueError, match=r"y holds 'no'.*classes are 'bad', 'yes'"):
        ex.targets("test")


def test_y_is_copied():
    y = pd.Series(np.arange(len(NUMBERS)) / 2)
    ex = xk.Explainer(margin, NUMBERS.reset_index(drop=True), y)
    y[0] = 99
    assert ex.targets("test")[0, 0] == 0
