"""A table comes back from its encoding as it went in, and widens rather than lose a value."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse

import xaikit as xk
from tests.core.tables import COLUMNS, assert_identical
from xaikit.core.schema import Table, same_cells

WIDTHS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


def round_trip(data):
    table = Table.of(data)
    return table.schema.decode(table.values)


def through(data, rows):
    """The column that a model is given for `rows`, when the explainer's data is `data`."""
    table = Table.of(pd.DataFrame({"a": data})).schema.encode(pd.DataFrame({"a": rows}))
    return table.schema.decode(table.values)["a"]


@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_column_survives(kind, repeats):
    frame = pd.concat([COLUMNS[kind].to_frame("a")] * repeats, ignore_index=True)
    assert_identical(round_trip(frame), frame)


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_row_alone_gets_the_codes_it_has_in_the_data(kind):
    frame = COLUMNS[kind].to_frame("a")
    table = Table.of(frame)
    for i in range(len(frame)):
        row = table.schema.encode(frame.iloc[[i]])
        assert same_cells(row.values, table.values[[i]]).all()
        assert_identical(row.to_frame(), frame.iloc[[i]])


def test_all_kinds_survive_side_by_side_in_any_order():
    frame = pd.DataFrame(COLUMNS)
    rows = Table.of(frame).schema.encode(frame.iloc[::-1, ::-1].assign(extra=1))
    assert_identical(rows.to_frame(), frame.iloc[::-1])


@pytest.mark.parametrize("dtype", [*WIDTHS, "float16", "float32", "float64", "bool"])
@given(data=st.data())
def test_any_numpy_numbers_survive(dtype, data):
    first, later = (data.draw(arrays.arrays(dtype, st.integers(1, 5))) for _ in range(2))
    table = Table.of(pd.DataFrame({"a": first}))
    rows = table.schema.encode(pd.DataFrame({"a": later}))
    # Under the grown schema, the earlier codes still mean the earlier values.
    both = rows.schema.decode(np.vstack([table.values, rows.values]))["a"].to_numpy()
    np.testing.assert_array_equal(both, np.concatenate([first, later]), strict=True)


@given(st.lists(st.lists(st.integers(-40, 40), min_size=1, max_size=6), min_size=2, max_size=4))
def test_close_integers_far_from_the_origin_stay_apart(batches):
    schema, seen, codes = Table.of(pd.DataFrame({"a": [0]})).schema, [], []
    for batch in batches:
        values = [(2**60 if n % 2 else -(2**60)) + n for n in batch]
        table = schema.encode(pd.DataFrame({"a": values}))
        schema, seen, codes = table.schema, seen + values, [*codes, table.values]
    assert schema.decode(np.vstack(codes))["a"].tolist() == seen


@pytest.mark.parametrize("dtype", ["M8[ns]", "m8[ns]", "M8[s]"])
@given(
    ticks=st.lists(st.integers(-(2**33), 2**33), min_size=1, max_size=6), shift=st.integers(0, 29)
)
def test_any_times_survive(dtype, ticks, shift):
    scale = 2**shift + 1 if dtype.endswith("[ns]") else 1
    frame = pd.DataFrame({"a": (np.array(ticks) * scale).view(dtype)})
    assert_identical(round_trip(frame), frame)


@given(st.lists(st.text(max_size=3) | st.sampled_from([None, np.nan, pd.NA]), min_size=1))
def test_any_text_survives_with_its_kind_of_missing(items):
    frame = pd.DataFrame({"a": pd.Series(items, dtype=object)})
    assert_identical(round_trip(frame), frame)


@pytest.mark.parametrize(
    ("data", "rows", "dtype"),
    [
        (np.int8([1, 2]), [300], "int64"),
        (np.uint8([1, 2]), [-1], "int64"),
        ([1, 2], [1.7], "float64"),
        ([1, 2], [np.nan, 3], "float64"),
        ([1, 2], [2**60 + 1], "int64"),
        ([1, 2], np.uint64([2**64 - 1]), "uint64"),
        ([1, 2], [3.0], "int64"),
        ([2**60, 2**60 + 1], pd.array([2**60 + 3, None]), "Int64"),
        (pd.array([1, None], "Int8"), [0.5], "Float64"),
        (pd.array([1, None], "int8[pyarrow]"), [300], "Int64"),
        (np.float32([1, 2]), [0.1], "float64"),
        (np.float32([1, 2]), [1e300], "float64"),
        (np.float32([1, 2]), [0.5], "float32"),
        ([True, False], pd.array([True, None]), "boolean"),
        ([True, False], [1, 0], "bool"),
        (
            pd.to_datetime(["2020-01-01"]).as_unit("s"),
            [pd.Timestamp("2020-01-02 0:0:0.5")],
            "M8[ns]",
        ),
    ],
)
def test_a_dtype_widens_only_when_it_must(data, rows, dtype):
    column = through(data, rows)
    assert column.dtype == dtype
    assert column.dropna().tolist() == pd.Series(rows).dropna().tolist()
    assert column.isna().tolist() == pd.Series(rows).isna().tolist()


@pytest.mark.parametrize("kind", ["text", "string", "arrow text", "category", "ordered"])
def test_an_unseen_level_reaches_the_model_and_leaves_the_schema_alone(kind):
    table = Table.of(COLUMNS[kind].to_frame("a"))
    rows = table.schema.encode({"a": ["new", "b"]})
    assert rows.to_frame()["a"].tolist() == ["new", "b"]
    assert "new" not in table.schema.columns[0].levels
    assert_identical(rows.schema.decode(table.values), COLUMNS[kind].to_frame("a"))


def test_categories_match_by_label_and_not_by_code():
    column = through(pd.Categorical([30, 10], [30, 20, 10]), pd.Categorical([10, 20]))
    assert column.tolist() == [10, 20]
    assert column.cat.codes.tolist() == [2, 1]


def test_an_instant_in_another_zone_is_the_same_instant():
    instant = pd.Timestamp("2021-06-01 12:00", tz="Asia/Tokyo")
    column = through(COLUMNS["zoned"], [instant])
    assert column[0] == instant
    assert column.dtype == COLUMNS["zoned"].dtype


def test_decimals_are_numbers():
    table = Table.of(COLUMNS["decimal"].to_frame("a"))
    assert table.values[:2, 0].tolist() == [1.1, -2.25]
    assert through(COLUMNS["decimal"], [0.125]).tolist() == [Decimal("0.125")]


@pytest.mark.parametrize(
    ("data", "rows", "message"),
    [
        ([1.5], ["1.5"], "holds numbers.*'1.5'.*Convert"),
        ([1], [pd.Timestamp("2020")], "holds numbers"),
        (["x"], [1], "holds text.*got 1"),
        (["x"], [["x"]], "lists.*single value"),
        (pd.Categorical([1, 2]), ["1"], "labels such as 1.*'1'"),
        ([True], [2], "holds booleans.*got 2"),
        (COLUMNS["seconds"], ["2020-01-01"], "holds times"),
        (COLUMNS["seconds"], COLUMNS["zoned"], "without a time zone"),
        (COLUMNS["zoned"], COLUMNS["seconds"], "with a time zone"),
        ([[1], [2]], [1], "lists.*single value"),
        ([1j], [1], "complex"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(data, rows, message):
    with pytest.raises(ValueError, match=f"Column 'a' .*{message}"):
        through(data, rows)


@pytest.mark.parametrize(
    "array",
    [
        np.array([[1.5, np.nan], [2, 3]]),
        np.float32([[0.1, np.nan], [2, 3]]),
        np.int16([[1, 2], [3, 4]]),
        np.array([[2**60 + 1, 1], [2**60, 2]]),
        np.array([[True, False], [False, False]]),
        np.array([[1, "x", None], [2, "y", 0.5]], dtype=object),
    ],
    ids=lambda array: str(array.dtype),
)
def test_an_array_stays_an_array(array):
    back = round_trip(array)
    assert back.dtype == array.dtype
    assert repr(back.tolist()) == repr(array.tolist())
    assert back.flags.writeable
    assert not np.shares_memory(back, array)


def test_an_integer_array_widens():
    row = Table.of(np.array([[1, 2]])).schema.encode([1.7, 2.6])
    assert row.schema.decode(row.values).tolist() == [[1.7, 2.6]]


def test_masked_cells_are_missing():
    values = Table.of(np.ma.masked_equal([[1, -99]], -99)).values
    np.testing.assert_array_equal(values, [[1, np.nan]])


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
@pytest.mark.parametrize("dtype", ["float64", "float32", "int64"])
def test_sparse_stays_sparse(kind, dtype):
    dense = np.array([[0, 2, 0], [1, 0, 0]], dtype)
    back = round_trip(kind(dense))
    assert back.format == "csr"
    np.testing.assert_array_equal(back.toarray(), dense, strict=True)


def test_a_huge_sparse_table_is_refused():
    with pytest.raises(ValueError, match=r"over the limit.*sample"):
        Table.of(sparse.csr_matrix((10**5, 10**5)))


POLARS = pl.DataFrame(
    {
        "small": pl.Series([1, None, 3], dtype=pl.Int8),
        "id": [2**62 + 1, None, 5],
        "count": pl.Series([1, 2, 3], dtype=pl.UInt16),
        "null": pl.Series([0.1, None, 2], dtype=pl.Float32),
        "nan": [0.1, np.nan, 2],
        "flag": [True, None, False],
        "text": ["a", None, "b"],
        "category": pl.Series(["a", None, "b"], dtype=pl.Categorical),
        "enum": pl.Series(["a", None, "b"], dtype=pl.Enum(["b", "a", "c"])),
        "date": [dt.date(2020, 1, 1), None, dt.date(1500, 1, 1)],
        "instant": pl.Series([1, None, 2**60 + 1]).cast(pl.Datetime("ns")),
        "zoned": pl.Series([1, None, 2]).cast(pl.Datetime("ms", "Europe/Paris")),
        "duration": [dt.timedelta(1), None, dt.timedelta(0, 1)],
        "clock": [dt.time(1), None, dt.time(2)],
        "decimal": [Decimal("1.10"), None, Decimal("2.25")],
    }
)


@pytest.mark.parametrize("rows", [[0, 1, 2], [0], [1]])
def test_polars_stays_polars(rows):
    table = Table.of(POLARS)
    polars.testing.assert_frame_equal(table.schema.decode(table.values[rows]), POLARS[rows])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("small", 300),
        ("small", 0.5),
        ("count", -1),
        ("null", 0.1),
        ("enum", "new"),
        ("category", "new"),
        ("decimal", Decimal("0.125")),
        ("date", dt.datetime(2020, 1, 1, 12)),
    ],
)
def test_polars_widens(name, value):
    row = Table.of(POLARS.select(name)).schema.encode({name: value})
    assert row.schema.decode(row.values)[name].to_list() == [value]


PEOPLE = pd.DataFrame({"age": [30, 40], "city": ["x", "y"], "pay": [0.5, 1.5]}, index=["p", "q"])


@pytest.mark.parametrize(
    "row",
    [
        PEOPLE.iloc[1],
        PEOPLE.iloc[1, ::-1],
        {"pay": 1.5, "age": 40, "city": "y"},
        [{"pay": 1.5, "age": 40, "city": "y"}],
        [40, "y", 1.5],
        PEOPLE.to_numpy()[1],
        PEOPLE.iloc[[1], ::-1].to_records(index=False),
        pl.DataFrame({"pay": [1.5], "age": [40], "city": ["y"]}),
        pa.table({"pay": [1.5], "age": [40], "city": ["y"]}),
    ],
    ids=lambda row: type(row).__name__,
)
def test_a_row_may_come_in_any_form(row):
    schema = Table.of(PEOPLE).schema
    assert_identical(schema.decode(schema.encode(row).values), PEOPLE[1:].reset_index(drop=True))


def test_an_arrays_features_go_by_name_or_number():
    schema = Table.of(np.zeros((2, 3))).schema
    assert schema.positions(["x2", 0]) == [2, 0]
    assert schema.encode({"x2": 2, "x0": 0, "x1": 1}).values.tolist() == [[0, 1, 2]]
    assert schema.encode({2: 2, 0: 0, 1: 1}).values.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize(
    "names",
    [
        pd.Index([2, 0, 1]),
        pd.Index([("a", 1), "b", 3], tupleize_cols=False),
        pd.MultiIndex.from_tuples([("a", "x"), ("a", "y"), ("b", "x")], names=["top", "sub"]),
    ],
    ids=["integers", "mixed", "levels"],
)
def test_column_names_need_not_be_text(names):
    frame = PEOPLE.set_axis(names, axis=1).reset_index(drop=True)
    schema = Table.of(frame).schema
    assert_identical(schema.decode(schema.encode(frame.iloc[:, ::-1]).values), frame)
    assert schema.positions(names[0]) == [0]


def test_rows_go_by_label_unless_labels_repeat():
    assert Table.of(PEOPLE).labels.tolist() == ["p", "q"]
    assert Table.of(PEOPLE.set_axis(["p", "p"])).labels.tolist() == [0, 1]
    assert Table.of(PEOPLE.set_index(["age", "city"])).position((40, "y")) == 1


@pytest.mark.parametrize(
    "frame", [PEOPLE, PEOPLE[["pay"]], PEOPLE[["age"]]], ids=["mixed", "f", "i"]
)
def test_a_table_shares_no_memory_with_its_source_or_its_decoding(frame):
    source = frame.copy()
    table = Table.of(source)
    for other in (source, table.schema.decode(table.values), table.to_frame()):
        other.iloc[0] = other.iloc[1]
    assert_identical(table.to_frame(), frame)


def test_a_long_column_of_objects_keeps_each_cell():
    cells = ["a", "".join(["a", "b"]), "ab", "a\0b", None, np.nan, pd.NA] * 60
    seen = []
    data = pd.DataFrame({"text": pd.Series(cells, dtype=object)})
    ex = xk.Explainer(lambda d: seen.append(d.text.tolist()) or np.zeros(len(d)), data)
    ex.predict(pd.concat([data, pd.DataFrame({"text": ["new"]}, dtype=object)])[::-2])
    assert list(map(repr, seen[-1])) == list(map(repr, [*cells, "new"][::-2]))
