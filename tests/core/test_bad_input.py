"""Each mistake gets an error that names its cause and its remedy."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xaikit as xk
from tests.core.problems import AMOUNT, NUMBERS
from tests.support import Counted

X, y = NUMBERS, AMOUNT
MODEL = Ridge().fit(X, y)
ROW = X.iloc[[0]]
TABLES = [
    (X.drop(columns="share"), "lacks the columns 'share'.*add or rename"),
    (X[["size", "size", "share", "rooms"]], "has duplicate columns: 'size'.*Rename or drop"),
    (X[:0], r"is empty \(0 rows.*Pass some data"),
    (X[[]], r"is empty \(120 rows, 0 columns"),
    (X.to_numpy()[:, :2], "has 2 columns, but .* 3"),
    (np.zeros((2, 2, 3)), r"must be a table.*\(2, 2, 3\)"),
    ([[1, 2, 3], [1, 2]], "has rows of different lengths"),
    (7, r"must be a table, such as X or X.iloc\[\[0\]\], not 7"),
    ("data.csv", "must be a table.*'data.csv'"),
]


@pytest.mark.parametrize(("table", "message"), TABLES)
def test_bad_tables(table, message):
    with pytest.raises(ValueError, match=f"^X {message}"):
        xk.Explainer(MODEL, table)
    with pytest.raises(ValueError, match=f"^rows {message}"):
        xk.Explainer(MODEL, X).predict(table)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Ridge(), "Ridge is not fitted. Call its fit"),
        (make_pipeline(StandardScaler(), Ridge()), "Ridge is not fitted"),
        (GridSearchCV(Ridge(), {"alpha": [1]}), "GridSearchCV is not fitted"),
        (GridSearchCV(Ridge(), {"alpha": [1]}, refit=False).fit(X, y), "refit=True"),
        (Ridge, "is a class. Pass a fitted instance"),
        (X, r"Cannot predict with a DataFrame.*Explainer\(model, X\)"),
        (StandardScaler().fit(X), "Cannot predict with a StandardScaler.*predict="),
    ],
)
def test_bad_models(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xk.Explainer(model, X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": y[:5]}, "y has 5 rows, but X has 120. Pass one target per row"),
        ({"y": "amount"}, "one target value per row of X, not 'amount'"),
        ({"y": y[::-1]}, r"another order.*y.loc\[X.index\]"),
        ({"y": y.mask(y > 2)}, r"y is missing in \d+ rows. Drop them"),
        ({"scale": "lnk"}, "Unknown scale 'lnk'. Did you mean 'link'"),
        ({"task": "regress"}, "Unknown task 'regress'. Did you mean 'regression'"),
        ({"output": 3}, "Unknown output 3. Choose from 'prediction'"),
        ({"sample_weight": [1, 2]}, r"one number per row \(120\)"),
        ({"sample_weight": -y}, "not negative"),
        ({"batch_size": 0}, "batch_size must be a whole number of at least 1"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        xk.Explainer(MODEL, X, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "sise"}, "Unknown feature 'sise'. Did you mean 'size'"),
        ({"features": []}, "No features were named"),
        ({"spacing": "even"}, "Unknown spacing 'even'. Choose from 'uniform', 'quantile'"),
        ({"grid": [1, 2]}, "name the feature"),
        ({"grid": {"size": []}}, "one or more values"),
        ({"grid": 1}, "at least 2"),
        ({"n_jobs": 0}, "n_jobs must be a number of workers"),
    ],
)
def test_bad_arguments_of_a_method(options, message):
    with pytest.raises(ValueError, match=message):
        xk.ceteris_paribus(xk.Explainer(MODEL, X), ROW, **options)


def test_a_model_in_place_of_an_explainer():
    with pytest.raises(TypeError, match=r"must be an Explainer, not a Ridge.*xk.Explainer"):
        xk.ceteris_paribus(MODEL, ROW)


def test_a_flat_array_is_not_taken_for_data_of_one_row():
    with pytest.raises(ValueError, match=r"one dimension.*reshape"):
        xk.Explainer(lambda a: a.sum(axis=1), np.arange(9.0))


def test_unnamed_rows_are_refused_when_two_column_orders_are_in_play():
    shuffled = X.iloc[:, ::-1]
    with pytest.raises(ValueError, match=r"no column names.*two ways"):
        xk.Explainer(MODEL, shuffled).predict(shuffled.to_numpy())


def test_an_exact_computation_too_large_is_refused_before_it_starts():
    wide, model = (
        pd.DataFrame(np.eye(60) + np.arange(60)[:, None]),
        Counted(lambda d: d.max(axis=1)),
    )
    ex = xk.Explainer(model, wide)
    with pytest.raises(ValueError, match=r"(?s)model rows.*groups"):
        xk.shapley(ex, wide[:1], method="exact")
    assert model.rows <= 2 * len(wide)


def test_a_missing_value_that_the_model_takes_is_not_blamed_for_its_nan():
    data = pd.DataFrame({"income": [1.0, 2.0], "city": [None, None]})
    ex = xk.Explainer(lambda d: d.income.where(d.income > 0), data)
    with pytest.raises(ValueError, match=r"income=-1\.0.*must accept any such mix"):
        ex.predict(data.assign(income=[-1.0, 2.0]))
