"""xaikit's default grids and Gower distances, against those that R works out by itself."""

import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from r_bridge.python_model import layout, model_for_r
from tests.r_bridge.problems import run_r, with_gaps
from tests.support import mixed_data
from xaikit.core.schema import Table

SIZE = 11
DEFAULT_GRIDS = """function(model, data, features, size) {
  explainer <- dalex_explainer(model, data)
  names <- column_names(features)
  grids_of <- function(profile) {
    lapply(names, function(name) as_codes(profile[profile$`_vname_` == name, name]))
  }
  first <- explainer$data[1, , drop = FALSE]
  predictor <- iml_predictor(model, data)
  list(
    uniform = grids_of(DALEX::predict_profile(explainer, first, names, grid_points = size)),
    quantile = grids_of(ingredients::ceteris_paribus(explainer, first, NULL, names, NULL, size)),
    iml = lapply(names, function(name) {
      as_codes(iml::FeatureEffect$new(predictor, name, "pdp", grid.size = size)$results[[name]])
    })
  )
}"""


@pytest.fixture(scope="module")
def grids():
    """`grids[rule][feature]` is (xaikit's grid, R's), as codes."""
    rng = np.random.default_rng(0)
    X = mixed_data().assign(tied=rng.integers(0, 3, 60) / 2, many=rng.integers(0, 500, 60))
    X["grade"] = X.grade.cat.add_categories("unused")
    X.loc[100, "size"] = np.nan
    ex = xk.Explainer(lambda d: d.share, X)
    model = model_for_r(xk.Evaluator(ex), 0, integers=True)
    features = np.arange(X.shape[1]) + 1
    found = run_r(DEFAULT_GRIDS, model=model, data=ex.data.values, features=features, size=SIZE)
    pairs = {}
    for rule, spacing in {"uniform": "uniform", "quantile": "quantile", "iml": "uniform"}.items():
        ours = xk.ceteris_paribus(ex, X.iloc[[1]], grid=SIZE, spacing=spacing).grids
        both = zip((grid.values[:, 0] for grid in ours), found[rule], strict=True)
        pairs[rule] = dict(zip(X, both, strict=True))
    return pairs


@pytest.mark.parametrize("rule", ["uniform", "quantile", "iml"])
@pytest.mark.parametrize("feature", ["size", "share", "tied", "rooms", "area", "grade", "lift"])
def test_default_grids_are_those_of_r(grids, rule, feature):
    ours, theirs = grids[rule][feature]
    np.testing.assert_allclose(ours, np.sort(theirs), rtol=0, atol=1e-12)


def test_many_integers_are_thinned_as_in_iml_where_dalex_takes_them_all(grids):
    np.testing.assert_array_equal(*grids["iml"]["many"])
    ours, theirs = grids["uniform"]["many"]
    assert len(ours) == SIZE < len(theirs)


def in_r(X, function):
    """All pairwise distances by `gower_dist` or `daisy`."""
    table = Table.of(X)
    code = """function(rows, layout, ordered, by) {
      data <- as_frame(rows, layout)
      data[ordered] <- lapply(data[ordered], function(f) ordered(f, levels(f)))
      to <- function(i) gower::gower_dist(data[i, , drop = FALSE], data)
      suppressWarnings(
        if (by == "daisy") as.matrix(cluster::daisy(data, "gower")) else sapply(1:nrow(data), to)
      )
    }"""
    ordered = np.array([getattr(column, "ordered", False) for column in table.schema.columns])
    return run_r(
        code, rows=table.values, layout=layout(table.schema.columns), ordered=ordered, by=function
    )


@pytest.mark.parametrize("X", [mixed_data(), with_gaps(mixed_data())], ids=["clean", "missing"])
def test_gower_on_mixed_data(X):
    np.testing.assert_allclose(xk.gower_distance(X), in_r(X, "gower_dist"), rtol=0, atol=1e-14)
    ordinal = xk.gower_distance(X, ordinal=True)
    np.testing.assert_allclose(ordinal, in_r(X, "daisy"), rtol=0, atol=1e-14)


U = np.array([0.0, 1.0, 4.0])
RANKS = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)


@pytest.mark.parametrize(
    ("columns", "ours", "gower_dist", "daisy"),
    [
        ([U, [5.0, 5.0, 5.0]], 0.25, 0.25, 0.125),
        ([U, ["a", "a", "a"]], 0.125, 0.125, 0.125),
        ([U, [0, np.nan, 2]], 0.25, 0.25, 0.25),
        ([U, ["a", None, "a"]], 0.25, 0.25, 0.25),
        ([U, RANKS], 0.625, 0.625, 0.375),
        ([U, [False, False, True]], 0.25, 0.25, 0.25),
        ([U * 1e-9, [0.0, 0.0, 1.0]], 0.125, 0.0, 0.125),
        ([U - 5], 0.25, 0.25, 0.25),
        ([U - 4], 0.25, 0.25, 0.25),
        ([1.7e9 + 10 * U], 0.25, 0.25, 0.25),
        ([U.astype(int)], 0.25, 0.25, 0.25),
    ],
)
def test_gower_where_implementations_differ(columns, ours, gower_dist, daisy):
    X = pd.DataFrame(dict(enumerate(columns)))
    found = xk.gower_distance(X), in_r(X, "gower_dist"), in_r(X, "daisy")
    assert [matrix[0, 1] for matrix in found] == pytest.approx([ours, gower_dist, daisy], abs=1e-14)


def test_ranges_span_the_query_and_the_data_as_in_r():
    theirs = run_r("function(u) gower::gower_dist(data.frame(u = 8), data.frame(u))", u=U)
    np.testing.assert_array_equal(xk.gower_distance({"u": [8.0]}, {"u": U})[0], theirs)
