import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import xaikit as xk
from tests.overall.problems import coverage, explainer, profiles, uniform
from tests.support import mixed_data, mixed_model


def by_definition(predict, X, feature, edges):
    """Apley and Zhu's estimator, bin by bin."""
    bins = pd.cut(X[feature], edges, include_lowest=True, labels=False)
    steps = [
        np.diff(profiles(predict, X[bins == k], feature, edges[k : k + 2])).mean()
        for k in range(len(edges) - 1)
    ]
    effect = np.append(0, np.cumsum(steps))
    return effect - ((effect[:-1] + effect[1:]) / 2)[bins.dropna().astype(int)].mean()


def test_numbers_follow_the_definition_and_leave_out_rows_that_lack_them():
    X = mixed_data()
    X.loc[X.index[::7], "share"] = np.nan

    def model(d):
        return mixed_model(d.fillna({"share": 0.5}))

    frame = xk.accumulated_effects(xk.Explainer(model, X), grid=6).to_frame()
    for name in ("size", "share", "rooms"):
        lines = frame[frame.feature == name]
        assert_allclose(lines.effect, by_definition(model, X, name, list(lines.value)), atol=1e-12)


def test_an_ordered_category_steps_through_its_levels_over_the_rows_of_both():
    ex, levels = explainer(), ["low", "mid", "top"]
    X, pairs = ex.X, [levels[:2], levels[1:]]
    steps = [np.diff(profiles(mixed_model, X[X.grade.isin(p)], "grade", p)).mean() for p in pairs]
    expected = np.append(0, np.cumsum(steps))
    found = xk.accumulated_effects(ex, features="grade").to_frame()
    assert found.value.tolist() == levels
    assert_allclose(found.effect, expected - expected[X.grade.cat.codes].mean())


def test_unordered_levels_are_sorted_by_how_alike_their_rows_are():
    X = uniform(400).assign(kind=np.resize(list("abcd"), 400))
    X["u"] += X.kind.map({"a": 0.2, "b": 0.6, "c": 0.0, "d": 0.4})
    found = xk.accumulated_effects(xk.Explainer(lambda d: d.u, X), features="kind")
    assert "".join(found.to_frame().value) in ("cadb", "bdac")


def test_apleys_second_example():
    X = uniform(5000, "abcd")
    terms = {"a": lambda z: 4 * z, "b": lambda z: 3.87 * z**2, "d": lambda z: 0 * z}
    terms["c"] = lambda z: 2.97 * expit(10 * z - 5)

    def model(d):
        return sum(f(d[name]) for name, f in terms.items()) + 13.86 * (d.a - 0.5) * (d.b - 0.5)

    ex = xk.Explainer(model, X)
    for name, lines in xk.accumulated_effects(ex, grid=51).to_frame().groupby("feature"):
        expected = terms[name](lines.value.astype(float)) - terms[name](X[name]).mean()
        assert_allclose(lines.effect, expected, atol=0.1 if name in "ab" else 1e-3)
    pair = xk.accumulated_effects(ex, features=("a", "b"), grid=11).to_frame()
    expected = 13.86 * (pair.value - 0.5) * (pair.other_value - 0.5)
    assert_allclose(pair.effect, expected.astype(float), atol=0.15)


def test_a_pair_without_interaction_is_flat_even_with_empty_cells():
    X = uniform(200)
    X["v"] = X.u + 0.05 * X.v
    found = xk.accumulated_effects(xk.Explainer(lambda d: d.u**2 + d.v, X), features=("u", "v"))
    assert (found.counts == 0).any()
    assert_allclose(found.effect, 0, atol=1e-12)


def test_correlated_features_part_ale_from_partial_dependence():
    """Biecek and Burzykowski, section 18.3.3."""
    z = np.linspace(-1, 1, 401)
    ex = xk.Explainer(lambda d: (d.u + 1) * d.v, pd.DataFrame({"u": z, "v": z}))
    assert_allclose(xk.partial_dependence(ex, features="u", grid=5).effect, 0, atol=1e-12)
    found = xk.accumulated_effects(ex, features="u", grid=41).to_frame()
    expected = (found.value.astype(float) ** 2 - 1) / 2
    assert_allclose(found.effect - found.effect[0], expected, atol=6e-3)
    smooth = xk.accumulated_effects(ex, features="u", grid=41, method="kernel").to_frame()
    assert_allclose(smooth.effect - smooth.effect[0], expected, atol=0.06)


def test_an_empty_bin_is_crossed_by_the_nearest_rows():
    X = pd.DataFrame({"u": np.r_[:20, 50:70] * 1.0})
    ex = xk.Explainer(lambda d: d.u * d.w, X.assign(w=X.u))
    found = xk.accumulated_effects(ex, grid={"u": [0, 19, 48, 69]}).effect.ravel()
    assert found[2] - found[1] == pytest.approx(29 * np.mean([*range(14, 20), *range(50, 54)]))


def test_an_empty_bin_keeps_its_own_step():
    X = pd.DataFrame({"u": [0.0, 1.0, 2.0, 10.0], "w": 1.0})
    ex = xk.Explainer(lambda d: d.u**2 + d.w, X)
    found = xk.accumulated_effects(ex, grid={"u": [0, 2, 3, 10], "w": [0, 1]})
    assert_allclose(np.diff(found.effect.ravel()[:4]), [4, 5, 91])


@pytest.mark.parametrize("method", ["kernel", "conditional"])
def test_smoothed_profiles_follow_their_formulas(method):
    ex, grid = explainer(), np.array([-1.0, 0.0, 0.5, 2.0])
    curves = profiles(mixed_model, ex.X, "size", grid)
    weights = np.exp(-0.5 * ((ex.X[["size"]].to_numpy() - grid) / (0.3 * 3)) ** 2)
    expected = np.average(curves, 0, weights)
    if method == "kernel":
        expected = np.append(0, np.average(np.diff(curves), 0, weights[:, 1:]).cumsum())
        expected += mixed_model(ex.X).mean() - expected.mean()
    found = xk.accumulated_effects(ex, grid={"size": grid}, method=method, span=0.3)
    assert_allclose(found.effect.ravel(), expected)


def test_weights_count_as_repeated_rows():
    X, times = mixed_data(), np.arange(60) % 3
    weighted = xk.Explainer(mixed_model, X, sample_weight=times)
    repeated = xk.Explainer(mixed_model, X.iloc[np.arange(60).repeat(times)])
    options = {"features": ["size", "grade", ("size", "share")], "grid": 5}
    ours, theirs = (xk.accumulated_effects(ex, **options).effect for ex in (weighted, repeated))
    assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_weights_order_levels_as_repeated_rows_do(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"u": rng.normal(size=900), "kind": rng.choice(list("abcdefghijkl"), 900)})
    times = rng.integers(0, 9, 900) * (X.u > 1) + 1

    def model(d):
        return d.u * (d.kind < "e")

    weighted = xk.Explainer(model, X, sample_weight=times)
    repeated = xk.Explainer(model, X.iloc[np.arange(900).repeat(times)])
    ours, theirs = (xk.accumulated_effects(ex, features="kind") for ex in (weighted, repeated))
    assert_allclose(ours.effect, theirs.effect, atol=1e-12)


@pytest.mark.parametrize("weights", [None, np.arange(500) % 5 + 1])
def test_a_features_sample_does_not_depend_on_the_others_asked_for(weights):
    ex, options = explainer(500, sample_weight=weights), {"max_rows": 60, "random_state": 0}
    together = xk.accumulated_effects(ex, grid=5, **options).to_frame()
    for name, lines in together.groupby("feature"):
        alone = xk.accumulated_effects(ex, features=name, grid=5, **options).to_frame()
        assert_allclose(lines[["effect", "stderr"]], alone[["effect", "stderr"]], atol=1e-12)


@pytest.mark.parametrize(("method", "weighted"), [("binned", 0), ("binned", 1), ("kernel", 0)])
def test_intervals_from_a_sample_cover_the_effect_over_all_rows(method, weighted):
    X = uniform(600)
    ex = xk.Explainer(lambda d: d.u * d.v, X, sample_weight=X.v + 0.1 if weighted else None)
    options = {"features": "u", "grid": 4, "method": method}
    truth = xk.accumulated_effects(ex, **options, max_rows=None).effect[0, 0, 0]
    found = [
        xk.accumulated_effects(ex, **options, max_rows=200, random_state=s) for s in range(200)
    ]
    estimates, errors = [f.effect[0, 0, 0] for f in found], [f.stderr[0, 0, 0] for f in found]
    assert coverage(estimates, errors, truth) > 0.89
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.15)


def test_groups_accumulate_over_their_own_rows():
    ex, edges = explainer(), [-4.0, 0.0, 4.0]
    found = xk.accumulated_effects(ex, grid={"size": edges}, by="lift").to_frame()
    for lift, lines in found.groupby("group"):
        rows = ex.X[ex.X.lift == lift]
        assert_allclose(lines.effect, by_definition(mixed_model, rows, "size", edges))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ("size", "area")}, "two numeric features"),
        ({"grid": {"size": [1.0, 0.0]}}, "increasing order"),
        ({"grid": {"area": ["east", "east"]}}, "repeats a level"),
        ({"method": "kernel", "span": 0}, "span"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        xk.accumulated_effects(explainer(), **options)
