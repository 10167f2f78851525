"""Tables on their way to R and back."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import r_bridge
from r_bridge.tables import read_table, table_parts
from tests.r_bridge.problems import run_r

EVERY_TYPE = pd.DataFrame(
    {
        "a b": [0.1, np.nan, -np.inf],
        "`); stop('x')#": pd.array([1, None, -7], dtype="Int64"),
        "größe 大": ["NA", None, "é\n'"],
        "level": pd.Categorical(["z", None, "a"], ["z", "unused", "a"]),
        "rank": pd.Categorical(["low", "top", None], ["low", "top"], ordered=True),
        "flag": pd.array([True, None, False], dtype="boolean"),
        "day": [dt.date(1969, 7, 20), pd.NaT, dt.date(2024, 2, 29)],
        "at": pd.to_datetime(["2020-01-01 09:30:00.5", None, "2021-06-01 00:00:00.0"])
        .tz_localize("Asia/Tokyo")
        .as_unit("us"),
        "wait": pd.to_timedelta([90, None, 0], "s").as_unit("us"),
    }
)


def test_r_sees_its_own_types_and_na():
    code = """function(parts) {
      d <- read_table(parts)
      list(
        classes = unname(sapply(d, function(column) class(column)[1])),
        absent = unname(sapply(d, function(column) which(is.na(column)))),
        shown = unname(sapply(d, function(column) format(column[1]))),
        nan = is.nan(d[[1]][2])
      )
    }"""
    found = run_r(code, parts=table_parts(EVERY_TYPE))
    assert " ".join(found["classes"]) == (
        "numeric integer character factor ordered logical Date POSIXct difftime"
    )
    assert found["absent"].tolist() == [2, 2, 2, 2, 3, 2, 2, 2, 2]
    assert found["shown"][3:] == [
        "z",
        "low",
        "TRUE",
        "1969-07-20",
        "2020-01-01 09:30:00",
        "90 secs",
    ]
    assert not found["nan"]


def test_every_type_comes_back_as_it_went():
    parts = run_r("function(parts) write_table(read_table(parts))", parts=table_parts(EVERY_TYPE))
    back = read_table(parts).reset_index(drop=True)
    pd.testing.assert_frame_equal(back.isna(), EVERY_TYPE.isna())
    pd.testing.assert_frame_equal(back[::2], EVERY_TYPE[::2])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": [2**53 + 1]}, r"'id' holds integers past 2\^53"),
        ({"k": [1, "1"]}, "labels of column 'k' repeat"),
        ({1: [0], "1": [0]}, "column names repeat"),
        ({"k": ["a\0b"]}, "NUL"),
    ],
)
def test_what_r_cannot_hold_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        r_bridge.fit("lm(1 ~ 1)", data=pd.DataFrame(columns))


@pytest.mark.parametrize(
    "container", [np.array, csr_array, lambda rows: pl.DataFrame(rows, ["x0", "x1"], orient="row")]
)
def test_arrays_and_polars_tables_can_be_fitted(container):
    rows = container([[0.0, 1.0], [1.0, 3.0], [2**40, 2.0**41 + 1]])
    model = r_bridge.fit("lm(x1 ~ x0, data[1:2, ])", data=rows)
    np.testing.assert_allclose(model.predict(rows), [1, 3, 2**41 + 1])


def test_datasets_keep_their_levels_missing_values_and_row_names():
    titanic = r_bridge.dataset("titanic", "DALEX")
    assert titanic.shape == (2207, 9)
    assert titanic.survived.cat.categories.tolist() == ["no", "yes"]
    assert titanic.age.isna().sum() == 2
    assert r_bridge.dataset("esoph").agegp.cat.ordered
    assert r_bridge.dataset("airquality").Ozone.isna().sum() == 37
    assert r_bridge.dataset("mtcars").mpg["Valiant"] == 18.1
    assert len(r_bridge.dataset("beaver2")) == 100


def test_a_wrong_dataset_is_named():
    with pytest.raises(ValueError, match="Did you mean 'iris'"):
        r_bridge.dataset("iriss")
    with pytest.raises(r_bridge.RPackageError, match="notThere"):
        r_bridge.dataset("iris", "notThere")
    with pytest.raises(r_bridge.RError, match="not a table"):
        r_bridge.dataset("precip")
