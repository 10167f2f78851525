import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xaikit as xk
from tests.overall.problems import coverage, explainer, uniform, with_values
from tests.support import mixed_model


def by_definition(X, first, second, points, weights):
    """Friedman and Popescu's H², from one partial dependence at a time."""

    def centred(names):
        tables = (with_values(X, **X[names].iloc[i].to_dict()) for i in points)
        means = np.array([np.average(mixed_model(table), weights=weights) for table in tables])
        return means - np.average(means, weights=weights[points])

    joint = centred(first + second)
    gaps = joint - centred(first) - centred(second)
    return weights[points] @ gaps**2 / (weights[points] @ joint**2)


@pytest.mark.parametrize("draws", [None, [3, 1, 8, 8, 11]])
def test_both_forms_follow_the_definition(draws):
    weights = np.arange(14) % 3 + 1.0
    ex = explainer(14, sample_weight=weights)
    X, points = ex.X, draws or list(range(14))
    rest = xk.interaction_strength(ex, features=["size", "area"], draws=draws).to_frame()
    pairs = xk.interaction_strength(ex, pairs=[("size", "area"), ("share", "rooms")], draws=draws)
    for line in [*rest.itertuples(), *pairs.to_frame().itertuples()]:
        second = [line.other] if line.other else list(X.columns.drop(line.feature))
        assert line.h2 == pytest.approx(by_definition(X, [line.feature], second, points, weights))
        assert line.h == pytest.approx(np.sqrt(line.h2))
        assert (line.stderr == 0) == (draws is None)


@pytest.mark.parametrize(("first", "h2"), [(300, 0), (400, 1 / 14)])
def test_molnars_house_prices(first, h2):
    X, prices = pd.DataFrame({"bad": [0, 0, 1, 1], "small": [0, 1, 0, 1]}), [first, 200, 250, 150]
    ex = xk.Explainer(lambda d: np.take(prices, 2 * d.bad + d.small), X)
    assert xk.interaction_strength(ex, pairs=True).to_frame().h2.item() == pytest.approx(h2)


def test_features_without_any_effect_get_zero_and_no_ratio_of_rounding():
    ex = xk.Explainer(lambda d: 1e6 + np.exp(d.u), uniform(40))
    assert_allclose(xk.interaction_strength(ex, pairs=True).to_frame().h, 0)


def test_a_name_pairs_that_feature_with_each_other():
    found = xk.interaction_strength(xk.Explainer(lambda d: d.u, uniform(5)), pairs="v")
    assert found.terms == (("v", "u"), ("v", "w"))


@pytest.mark.parametrize("options", [{"features": "u"}, {"pairs": ("u", "v")}])
def test_intervals_from_a_sample_cover_h_over_all_rows(options):
    ex = xk.Explainer(lambda d: d.u * d.v + 0.3 * d.w, uniform(300))
    truth = xk.interaction_strength(ex, **options).estimates[0, 0, 0]
    found = [
        xk.interaction_strength(ex, **options, max_rows=60, random_state=s) for s in range(120)
    ]
    estimates, errors = (
        [f.estimates[0, 0, 0] for f in found],
        [f.estimate_stderr[0, 0, 0] for f in found],
    )
    assert coverage(estimates, errors, truth) > 0.88
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.25)


def test_bad_requests_name_their_cause():
    with pytest.raises(ValueError, match="at least two features"):
        xk.interaction_strength(explainer(), features="size", pairs=True)
    with pytest.raises(ValueError, match="Lower max_rows"):
        xk.interaction_strength(xk.Explainer(lambda d: d.u, uniform(20_000)), max_rows=None)


@pytest.mark.parametrize("options", [{}, {"pairs": True}, {"draws": [1, 4, 9]}])
def test_batches_of_any_size_give_the_same_numbers(monkeypatch, options):
    ex, options = explainer(30), options | {"max_rows": 20, "random_state": 0}
    whole = xk.interaction_strength(ex, **options)
    monkeypatch.setattr("xaikit.overall.interactions.CHUNK_CELLS", 150)
    parts = xk.interaction_strength(ex, **options)
    assert_allclose(
        [parts.estimates, parts.estimate_stderr],
        [whole.estimates, whole.estimate_stderr],
        atol=1e-9,
    )
