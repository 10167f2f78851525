"""Awkward but ordinary input: every method gives the right answer, or names the cause."""

import re
from functools import cache, partial

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse

import xaikit as xk
from tests.contract.test_contract import ROWS, X, Y, each, numbers, run
from tests.support import mixed_model

#: Columns of a frame that are in a feature's own units, or that time a run.
UNITS = ["value", "other_value", "original", "low", "high", "seconds"]

WITHOUT_THE_MODEL = {"neighbors", "feature_associations", "drop_column_importance"}


@cache
def plain(method):
    return run(method)


def assert_same_numbers(a, b):
    a, b = (numbers(result).drop(columns=UNITS, errors="ignore") for result in (a, b))
    assert_frame_equal(a, b, rtol=1e-7, atol=1e-9)


def assert_usable(result):
    assert repr(result)
    assert not np.isinf(numbers(result)).any(axis=None)
    result.plot().figure.draw_without_rendering()


@each()
def test_a_repeating_text_index_and_integer_column_names(method):
    def relabel(table):
        return table.set_axis(["same"] * len(table)).set_axis([5, 3, 1, 0, 2, 4], axis=1)

    def model(d):
        return mixed_model(d.set_axis(X.columns, axis=1))

    assert_same_numbers(run(method, model, relabel(X), relabel(ROWS)), plain(method))


@each(lambda method: method.unit_free)
def test_huge_and_tiny_features(method):
    def rescale(table, unit):
        return table.assign(size=table["size"] * unit, share=table.share / unit)

    def model(d):
        return mixed_model(rescale(d, 2.0**-300))

    found = run(method, model, rescale(X, 2.0**300), rescale(ROWS, 2.0**300))
    assert_same_numbers(found, plain(method))


@each()
def test_a_sparse_matrix(method):
    dense = X[["size", "share", "rooms"]].to_numpy() * (np.arange(len(X)) % 3 > 0)[:, None]

    def results(convert):
        def model(table):
            assert sparse.issparse(table) == (convert is not np.asarray)
            a = sparse.csr_array(table).toarray()
            return 2 * a[:, 0] + a[:, 1] * a[:, 2]

        return run(method, model, convert(dense), convert(dense[1:3]))

    assert_same_numbers(results(sparse.csr_array), results(np.asarray))


@each()
def test_constant_and_empty_columns_have_no_effect(method):
    data = X.assign(constant=2.5, empty=np.nan, blank=None)
    result = run(method, data=data, rows=data.iloc[[3, 17]])
    assert_usable(result)
    frame = result.to_frame()
    if "feature" in frame:
        idle = frame[frame.feature.isin(["constant", "empty", "blank"])]
        effects = idle.filter(["contribution", "weight", "importance", "instability", "h"])
        np.testing.assert_allclose(effects.astype(float).fillna(0), 0, atol=1e-6)


@each(lambda method: method.per_row)
def test_an_unseen_category_reaches_the_model_as_it_is(method):
    seen = set()

    def model(d):
        seen.update(d.area, d.grade)
        return mixed_model(d)

    assert_usable(run(method, model, rows=ROWS.assign(area="south", grade="luxury")))
    assert seen <= {*X.area, *X.grade, "south", "luxury"}
    assert "south" in seen or method.name == "neighbors"


@each()
@pytest.mark.parametrize("shape", [(1, 2), (40, 1)], ids=["one row", "one column"])
def test_the_smallest_tables(method, shape):
    data = X.iloc[: shape[0], : shape[1]]
    try:
        result = run(method, lambda d: 2 * d["size"], data, data[:1], Y[: shape[0]])
    except ValueError as error:
        if not re.search(r"\b(no|one|two|\d+) (different )?(row|feature|column|value)", str(error)):
            raise
    else:
        assert_usable(result)


@each(lambda method: method.name not in WITHOUT_THE_MODEL)
@pytest.mark.parametrize("raised", [ZeroDivisionError, KeyboardInterrupt])
def test_what_the_model_raises_comes_out_as_itself(method, raised):
    calls = []

    def model(d):
        calls.append(len(d))
        if len(calls) > 1:
            raise raised("from the model")
        return mixed_model(d)

    with pytest.raises(raised, match="from the model"):
        run(method, model)


@each(lambda method: method.unit_free and method.name not in ("most_confused", "run_shap"))
@pytest.mark.parametrize("unit", [2.0**-220, 2.0**220])
def test_huge_and_tiny_predictions(method, unit):
    """Each column of numbers stays, or goes with the predictions' unit or with its square."""
    found = numbers(run(method, lambda d: unit * mixed_model(d), y=unit * Y))
    for name, expected in numbers(plain(method)).drop(columns=UNITS, errors="ignore").items():
        ours, close = found[name], partial(np.isclose, b=expected, atol=1e-9, equal_nan=True)
        assert (close(ours) | close(ours / unit) | close(ours / unit**2)).all(), name


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_predictions_whose_squares_do_not_fit_a_float_are_refused(unit):
    with pytest.raises(ValueError, match="take their logarithm"):
        xk.Explainer(lambda d: unit * mixed_model(d), X)
