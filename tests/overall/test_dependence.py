import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xaikit as xk
from tests.overall.problems import coverage, explainer, profiles, uniform, with_values
from tests.support import Counted, mixed_data, mixed_model


@pytest.mark.parametrize("weighted", [False, True])
def test_means_and_ice_curves_equal_brute_force(weighted):
    weights = np.arange(60) % 4 + 1.0 if weighted else None
    ex = explainer(sample_weight=weights)
    found = xk.partial_dependence(ex, grid=4)
    assert found.features == tuple(ex.X)
    for (name, lines), ice in zip(
        found.to_frame().groupby("feature", sort=False), found.individual.by_feature(), strict=True
    ):
        expected = profiles(mixed_model, ex.X, name, lines.value)
        assert_allclose(ice[..., 0], expected, atol=1e-12)
        assert_allclose(lines.effect, np.average(expected, 0, weights), atol=1e-12)
        assert (lines.stderr == 0).all()
        assert lines["count"].sum() == 60


def test_pairs_beside_single_features():
    ex = explainer()
    terms = [("size", "area"), "share", ("rooms", "size")]
    for line in xk.partial_dependence(ex, features=terms, grid=3).to_frame().itertuples():
        values = {line.feature: line.value} | ({line.other: line.other_value} if line.other else {})
        assert line.effect == pytest.approx(mixed_model(with_values(ex.X, **values)).mean())


@pytest.mark.parametrize(("center", "anchor"), [(True, -1.0), ({"size": 0.25}, 0.25)])
def test_centring_moves_every_curve_to_zero_at_the_anchor(center, anchor):
    ex, grid = explainer(), [-1.0, 0.0, 2.0]
    found = xk.partial_dependence(ex, grid={"size": grid}, center=center)
    expected = profiles(mixed_model, ex.X, "size", grid)
    expected -= profiles(mixed_model, ex.X, "size", [anchor])
    assert_allclose(found.individual.curves[..., 0], expected, atol=1e-12)
    assert_allclose(found.to_frame().effect, expected.mean(axis=0), atol=1e-12)


def test_each_group_averages_its_own_rows():
    ex = explainer()
    by_name = xk.partial_dependence(ex, grid={"size": [0.0, 1.0]}, by="area").to_frame()
    assert set(by_name.group) == {"east", "north", "west"}
    for area, lines in by_name.groupby("group"):
        expected = profiles(mixed_model, ex.X[ex.X.area == area], "size", [0.0, 1.0])
        assert_allclose(lines.effect, expected.mean(axis=0))
    by_label = xk.partial_dependence(ex, grid={"size": [0.0, 1.0]}, by=ex.X.area)
    pd.testing.assert_frame_equal(by_label.to_frame(), by_name)


def test_the_typical_row_has_medians_and_modes():
    X = mixed_data(61)
    row = X.mode().head(1).assign(**X[["size", "share", "rooms"]].median())
    ex = xk.Explainer(mixed_model, X)
    assert xk.typical_row(ex).to_dict("records") == row.to_dict("records")
    found = xk.partial_dependence(ex, grid={"share": [0.1, 0.9]}, method="typical")
    assert_allclose(found.to_frame().effect, profiles(mixed_model, row, "share", [0.1, 0.9])[0])


@pytest.mark.parametrize("weighted", [False, True])
def test_intervals_from_a_sample_cover_the_mean_over_all_rows(weighted):
    X = uniform(300)
    weights = X.v + 0.1 if weighted else None
    ex = xk.Explainer(lambda d: d.u * d.v, X, sample_weight=weights)
    options = {"grid": {"u": [1.0]}, "max_rows": 150, "max_curves": 0}
    found = [xk.partial_dependence(ex, **options, random_state=seed) for seed in range(200)]
    estimates, errors = [f.effect.item() for f in found], [f.stderr.item() for f in found]
    assert coverage(estimates, errors, np.average(X.v, weights=weights)) > 0.89
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.15)
    assert "150 of 300 rows" in repr(found[0])


def test_ice_shows_the_slopes_that_the_mean_hides():
    """Goldstein et al. (2015): the slope is ±5 by the sign of a third feature."""
    X = uniform(200) * 2 - 1
    X["w"] = np.resize([-0.5, 0.5], 200)
    ex = xk.Explainer(lambda d: 0.2 * d.u - 5 * d.v + 10 * d.v * (d.w >= 0), X)
    found = xk.partial_dependence(ex, grid={"v": [0.0, 1.0]}, center=True)
    assert_allclose(found.effect, 0, atol=1e-12)
    assert_allclose(found.individual.curves[:, 1, 0], 10 * X.w)


def test_many_rows_and_features_are_averaged_in_parts(monkeypatch):
    options = {"features": ["size", ("size", "area"), "rooms"], "by": "lift", "center": True}
    options |= {"grid": 4, "max_rows": 40, "max_curves": 8, "random_state": 0}
    whole = xk.partial_dependence(explainer(), **options)
    monkeypatch.setattr("xaikit.overall.mean_curves.CHUNK_CELLS", 100)
    parts = xk.partial_dependence(explainer(), **options)
    pd.testing.assert_frame_equal(parts.to_frame(), whole.to_frame())
    assert_allclose(parts.individual.curves, whole.individual.curves)
    assert len(parts.individual.curves) == 8


def test_a_job_past_the_limit_is_refused_before_it_starts():
    model = Counted(lambda d: d.u)
    ex = xk.Explainer(model, uniform(2000))
    with pytest.raises(ValueError, match="Lower max_rows or grid"):
        xk.partial_dependence(ex, features=("u", "v"), grid=1000, max_rows=None)
    assert model.rows < 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "sise"}, "Did you mean 'size'"),
        ({"features": [("size", "size")]}, "two different features"),
        ({"features": []}, "No features"),
        ({"center": 0.5}, "center must be"),
        ({"by": [1, 2]}, "one label for each of the 60 rows"),
        ({"by": np.arange(60)}, "over the limit of 20"),
        ({"draws": [60]}, "from 0 to 59"),
        ({"grid": 10**12}, "limit of 10,000"),
        ({"features": ("size", "share"), "grid": 800}, "limit of 500,000"),
        ({"max_rows": 1}, "max_rows"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        xk.partial_dependence(explainer(), **options)
