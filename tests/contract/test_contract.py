"""What every method promises, whatever it computes."""

import dataclasses
import pickle
import random

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import xaikit as xk
from tests.contract.method import all_methods
from tests.support import Counted, mixed_data, mixed_model

METHODS = all_methods()
X = mixed_data(40)
Y = mixed_model(X) + np.random.default_rng(1).normal(size=len(X))
ROWS = X.iloc[[3, 17]]


def each(wanted=lambda method: True):
    return pytest.mark.parametrize("method", list(filter(wanted, METHODS)), ids=lambda m: m.name)


def run(method, model=mixed_model, data=X, rows=ROWS, y=Y, options=None, **explainer):
    ex = xk.Explainer(model, data, y, label="model", **explainer)
    return method.call(ex, rows, **({"random_state": 5} if method.seeded else {}) | (options or {}))


def numbers(result):
    return result.to_frame().select_dtypes("float")


def assert_same(a, b):
    assert_frame_equal(a.to_frame(), b.to_frame(), rtol=1e-9, atol=1e-11)


def awkward_data():
    """Odd names, every kind of dtype, and missing values."""
    data = X.set_axis([f"row <{i}>" for i in range(len(X))]).assign(
        size=lambda d: d["size"].astype("float32"), rooms=lambda d: d.rooms.astype("int8")
    )
    gaps = np.arange(len(data)) % 7 == 0
    data["$x$ <b>"] = pd.Series(data.rooms * 2, dtype="Int64").mask(gaps)
    data["größe λ"] = data.area.astype("string").mask(np.roll(gaps, 3))
    data[7] = pd.date_range("2024-03-30", periods=len(data), freq="7h", tz="Europe/Vienna")
    return data


@each()
def test_the_model_sees_its_own_columns_and_dtypes(method, tmp_path):
    data = awkward_data()

    def model(d):
        assert d.dtypes.to_dict() == data.dtypes.to_dict()
        assert list(d.columns) == list(data.columns)
        extra = d["$x$ <b>"].fillna(3).to_numpy(float) + d["größe λ"].isna() + d[7].dt.day / 10
        return mixed_model(d) + extra

    result = run(method, model, data, data.iloc[[3, 7]])
    assert len(result.to_frame())
    assert "<b>" not in result._repr_html_()
    result.plot().figure.canvas.draw()
    result.save(tmp_path / "result.json")
    assert_frame_equal(xk.load(tmp_path / "result.json").to_frame(), result.to_frame())


@each()
def test_rows_align_by_column_name(method):
    assert_same(run(method, rows=ROWS[ROWS.columns[::-1]].assign(extra=1)), run(method))


@each()
def test_pandas_numpy_and_polars_give_the_same_numbers(method):
    data = X[["size", "share", "rooms"]].astype(float).reset_index(drop=True)
    data.columns = ["x0", "x1", "x2"]

    def results(convert, kind):
        def model(table):
            assert isinstance(table, kind)
            a = np.asarray(table)
            return 2 * a[:, 0] + a[:, 0] * a[:, 1] * a[:, 2] + a[:, 2]

        return numbers(run(method, model, convert(data), convert(data[:2])))

    expected = results(pd.DataFrame, pd.DataFrame)
    assert_frame_equal(results(np.asarray, np.ndarray), expected)
    assert_frame_equal(results(pl.from_pandas, pl.DataFrame), expected)


@each()
@pytest.mark.parametrize("as_array", [False, True])
def test_inputs_stay_unchanged_even_if_the_model_overwrites_its_own(method, as_array):
    data = X[["size", "share"]].to_numpy().copy() if as_array else X.copy()
    clean = (lambda a: 3 * a[:, 0] + a[:, 0] * a[:, 1]) if as_array else mixed_model

    def vandal(table):
        predictions = np.array(clean(table))
        (table if as_array else table.iloc)[:, 0] = 99.0
        return predictions

    rows, y, before = data[:2].copy(), Y.copy(), data.copy()
    assert_same(run(method, vandal, data, rows, y), run(method, clean, before, before[:2]))
    assert_frame_equal(pd.DataFrame(data), pd.DataFrame(before))
    assert_frame_equal(pd.DataFrame(rows), pd.DataFrame(before[:2]))
    np.testing.assert_array_equal(y, Y)


@each(lambda method: method.seeded)
def test_a_seed_fixes_the_result_and_global_generators_stay_untouched(method):
    before = pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
    fresh = run(method, options={"random_state": None})
    assert pickle.dumps((np.random.get_state(), random.getstate())) == before  # noqa: NPY002
    assert fresh.provenance.seed is not None
    assert_same(run(method, options={"random_state": fresh.provenance.seed}), fresh)
    assert run(method, options={"random_state": None}).provenance.seed != fresh.provenance.seed


@each(lambda method: method.per_row)
def test_later_rows_do_not_change_earlier_ones(method):
    both = run(method).to_frame()
    alone = run(method, rows=ROWS[:1]).to_frame()
    assert_frame_equal(both[both.row == ROWS.index[0]].reset_index(drop=True), alone, atol=1e-11)


@each()
def test_batches_are_bounded_and_change_nothing(method):
    model = Counted(mixed_model)
    assert_same(run(method, model, batch_size=23), run(method))
    assert model.largest <= 23


@each(lambda method: method.parallel)
def test_workers_change_nothing(method):
    alone = run(method, batch_size=50)
    with joblib.parallel_config("loky"):
        shared = run(method, batch_size=50, options={"n_jobs": 2})
    assert_same(shared, alone)
    assert shared.provenance.model_rows == alone.provenance.model_rows


@each()
def test_model_rows_are_counted(method):
    model = Counted(mixed_model)
    counted = run(method, model).provenance.model_rows
    unaltered = 3 * (len(X) + len(ROWS))
    assert counted <= model.rows <= counted + unaltered


@each()
def test_a_saved_result_opens_whole(method, tmp_path):
    result = run(method)
    result.save(tmp_path / "result.json")
    for copy in (xk.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        assert type(copy) is type(result)
        assert_frame_equal(copy.to_frame(), result.to_frame(), check_exact=True)
        assert repr(copy) == repr(result)
        copy.save(tmp_path / "again.json")
        assert (tmp_path / "again.json").read_bytes() == (tmp_path / "result.json").read_bytes()


@each()
def test_a_result_is_immutable_and_says_what_it_is(method, monkeypatch):
    monkeypatch.setattr(plt, "show", lambda *_, **__: pytest.fail("plot() called show()"))
    result = run(method)
    frame = result.to_frame()
    assert set(frame.model) == {"model"}
    assert set(frame.output) == {"prediction"}
    assert result.provenance.fingerprint == xk.Explainer(mixed_model, X, Y).fingerprint
    assert result.provenance.versions["xaikit"] == xk.__version__
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.subject = None
    expected = frame.copy(deep=True)
    frame.loc[:, numbers(result).columns] = -1.0
    assert_frame_equal(result.to_frame(), expected)
    settings = dict(plt.rcParams)
    assert result.plot().figure.axes
    assert dict(plt.rcParams) == settings


@each(lambda method: method.several_outputs)
def test_selecting_an_output_gives_its_lines(method):
    def two(d):
        return np.column_stack([mixed_model(d), d["size"] * d["rooms"]])

    result = run(method, two, y=pd.DataFrame({"price": Y, "space": -Y}))
    assert result.outputs == ("price", "space")
    frame, selected = result.to_frame(), result.select("space")
    assert selected.outputs == ("space",)
    lines = frame[(frame.output == "space") | frame.output.isna()].reset_index(drop=True)
    assert_frame_equal(numbers(selected), lines.select_dtypes("float"))
    with pytest.raises(ValueError, match="Unknown output"):
        result.select("height")


@each()
def test_a_model_in_place_of_an_explainer_is_refused(method):
    with pytest.raises(TypeError, match="Explainer"):
        method.call(mixed_model, ROWS)
