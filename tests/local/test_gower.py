import gower
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import xaikit as xk
from tests.support import mixed_data, mixed_model


def by_definition(A, B, weights=None):
    both, distances = pd.concat([A, B]), np.full((len(A), len(B)), np.nan)
    for i, j in np.ndindex(distances.shape):
        total = compared = 0
        for name, weight in zip(A, weights or [1] * A.shape[1], strict=True):
            x, y, column = A[name].iloc[i], B[name].iloc[j], both[name]
            if pd.isna(x) or pd.isna(y) or (column.dtype.kind == "b" and not x and not y):
                continue
            if column.dtype.kind not in "fi":
                total, compared = total + weight * (x != y), compared + weight
            elif span := column.max() - column.min():
                total, compared = total + weight * abs(x - y) / span, compared + weight
        distances[i, j] = total / compared if compared else np.nan
    return distances


@st.composite
def tables(draw, missing=True):
    n = draw(st.integers(1, 5))

    def column(values, dtype):
        cells = st.one_of(values, st.none()) if missing else values
        return pd.Series(draw(st.lists(cells, min_size=n, max_size=n)), dtype=dtype)

    return pd.DataFrame(
        {
            "real": column(st.floats(-1e6, 1e6, allow_subnormal=False), float),
            "whole": column(st.integers(-3, 3), "Int64"),
            "text": column(st.sampled_from("abc"), "string"),
            **({"flag": column(st.booleans(), "boolean")} if missing else {}),
        }
    )


def explainer(X):
    return xk.Explainer(lambda d: np.zeros(len(d)), X)


@given(tables(), tables(), st.lists(st.integers(1, 5), min_size=4, max_size=4))
def test_the_definition_on_mixed_data_with_gaps_and_weights(A, B, weights):
    found = xk.gower_distance(A, B, weights=weights)
    np.testing.assert_allclose(found, by_definition(A, B, weights), atol=1e-12)
    np.testing.assert_allclose(found, xk.gower_distance(B, A, weights=weights).T, atol=1e-12)
    assert not ((found < 0) | (found > 1)).any()


@given(tables(missing=False))
def test_on_complete_data_it_is_a_metric(X):
    d = xk.gower_distance(X)
    assert not np.diag(d).any()
    assert (d[:, None, :] <= d[:, :, None] + d[None] + 1e-12).all()


@given(tables(), st.floats(1e-200, 1e200))
def test_units_do_not_matter(X, unit):
    found = xk.gower_distance(X.assign(whole=X.whole.astype(float) * unit))
    np.testing.assert_allclose(found, xk.gower_distance(X), atol=1e-12)


def test_the_gower_package_agrees_on_clean_data():
    X = mixed_data()[["size", "share", "area"]].astype({"area": object})
    weights, labels = np.array([1.0, 2, 3]), np.array([False, False, True])
    theirs = gower.gower_matrix(X.to_numpy(), weight=weights, cat_features=labels)
    np.testing.assert_allclose(xk.gower_distance(X, weights=weights), theirs, atol=1e-6)


def test_two_tables_of_equal_length_are_not_mirrored():
    found = xk.gower_distance(pd.DataFrame({"u": [0.0, 10]}), pd.DataFrame({"u": [2.0, 5]}))
    np.testing.assert_allclose(found, [[0.2, 0.5], [0.8, 0.5]])


def test_missing_values_drop_out():
    X = pd.DataFrame({"u": [0, np.nan, 4], "w": [0.0, 1, 2], "text": [None, "a", "b"]})
    np.testing.assert_allclose(xk.gower_distance(X), [[0, 0.5, 1], [0.5, 0, 0.75], [1, 0.75, 0]])


@pytest.mark.parametrize(
    "column",
    [
        1.8e9 + np.array([0.0, 1, 4]),
        pd.Timestamp("2020-01-01") + pd.to_timedelta([0, 1, 4], "s"),
        [0, 1, 4],
        pd.array([0, 1, 4], "UInt8"),
        np.array([-1.6e308, -0.8e308, 1.6e308]),
    ],
)
def test_every_kind_of_number(column):
    np.testing.assert_allclose(xk.gower_distance(pd.DataFrame({"u": column}))[0], [0, 0.25, 1])


def test_ordered_categories_are_ranks_only_on_request():
    X = pd.DataFrame({"u": pd.Categorical(["low", "mid", "top"], ["low", "mid", "top"], True)})
    assert xk.gower_distance(X)[0].tolist() == [0, 1, 1]
    assert xk.gower_distance(X, ordinal=True)[0].tolist() == [0, 0.5, 1]


def test_neighbours_are_the_nearest_by_the_definition():
    X, rows = mixed_data(40), mixed_data(3, seed=5)
    frame = xk.neighbors(xk.Explainer(mixed_model, X), rows, k=6).to_frame()
    for label, found in frame.groupby("row"):
        nearest = pd.Series(by_definition(rows.loc[[label]], X)[0], X.index).nsmallest(6)
        assert found.neighbor.tolist() == nearest.index.tolist()
        np.testing.assert_allclose(found.distance, nearest)


def test_neighbours_do_not_depend_on_the_other_queries():
    ex = explainer(pd.DataFrame({"u": [0.0, 4]}))
    found = xk.neighbors(ex, pd.DataFrame({"u": [1.0, 100]}), k=1)
    assert found.distances[:, 0].tolist() == [0.25, 0.96]


def test_ties_keep_the_order_of_the_data():
    values = np.random.default_rng(0).integers(0, 7, 5000)
    found = xk.neighbors(explainer(pd.DataFrame({"u": values / 10})), {"u": 0.3}, k=900)
    assert found.positions[0].tolist() == np.argsort(abs(values - 3), kind="stable")[:900].tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xk.gower_distance(pd.DataFrame({"u": [0, np.inf]})), "'u' holds infinity"),
        (lambda: xk.gower_distance(np.zeros((40_000, 1))), "use neighbors"),
        (lambda: xk.gower_distance(np.eye(2), weights=[1, -1]), "weights"),
        (lambda: xk.neighbors(explainer(np.eye(2)), np.full((1, 2), np.nan)), "no feature"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
