"""Dates reach a model on the scale of fitting, or are refused."""

import joblib
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import r_bridge
from xaikit.cli.inputs.problem import Source, read_files

TIMES = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=40, freq="9D")})
DATES, ZONED = TIMES.apply(lambda c: c.dt.date), TIMES.apply(lambda c: c.dt.tz_localize("UTC"))
SERIALS, Y = pd.DataFrame({"day": 44927 + 9 * np.arange(40)}), np.arange(40.0)
R_TREES = ["ranger(y ~ day, data, 5)", "randomForest(y ~ day, data, ntree=5)", "rpart(y ~ ., data)"]


def days_since(table):
    return table.apply(lambda c: (pd.to_datetime(c) - pd.Timestamp("2023-01-01")).dt.days)


def saved(kind, X, folder):
    if kind in R_TREES:
        path = folder / "m.rds"
        code = f"m <- {kind}; saveRDS(m, '{path.as_posix()}'); m"
        return path, r_bridge.fit(code, data=X.assign(y=Y), seed=0).predict(X)
    if kind == "formula":
        model = smf.ols("y ~ day.dt.month", X.assign(y=Y)).fit()
    else:
        model = make_pipeline(FunctionTransformer(days_since), LinearRegression()).fit(X, Y)
    joblib.dump(model, path := folder / "m.joblib")
    return path, model.predict(X)


def predictions(path, table):
    table.assign(other="k").to_csv(path.with_name("t.csv"), index=False)
    return read_files(Source(path, path.with_name("t.csv"))).ex.predictions[:, 0]


@pytest.mark.parametrize("kind", ["pipeline", "formula", *R_TREES])
def test_a_spreadsheets_serial_numbers_are_refused_where_dates_are_taken(kind, tmp_path):
    path, expected = saved(kind, DATES if kind in R_TREES else TIMES, tmp_path)
    np.testing.assert_allclose(predictions(path, DATES), expected, atol=1e-9)
    with pytest.raises(ValueError, match=r"such as 44927.*fitted on dates.*2023-01-01"):
        predictions(path, SERIALS)


@pytest.mark.parametrize("kind", R_TREES)
def test_plain_numbers_of_that_size_pass(kind, tmp_path):
    path, expected = saved(kind, SERIALS, tmp_path)
    np.testing.assert_allclose(predictions(path, SERIALS), expected)


@pytest.mark.parametrize("kind", R_TREES)
def test_r_trees_fitted_on_times_refuse_dates(kind, tmp_path):
    path, expected = saved(kind, ZONED, tmp_path)
    written = ZONED.apply(lambda c: c.dt.strftime("%Y-%m-%dT%H:%MZ"))
    np.testing.assert_allclose(predictions(path, written), expected)
    with pytest.raises(ValueError, match="fitted on times"):
        predictions(path, DATES)


def test_dates_around_1970_in_one_leaf_are_not_taken_for_times(tmp_path):
    path, expected = saved("rpart(y ~ ., data)", DATES, tmp_path)
    early = pd.DataFrame({"day": ["1965-03-01", "1975-03-01"]})
    np.testing.assert_allclose(predictions(path, early), expected[0])
