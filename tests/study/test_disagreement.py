import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import xaikit as xk
from tests.support import mixed_data, mixed_model


def by_definition(a, b, k):
    top_a, top_b = (sorted(range(len(a)), key=lambda j: -abs(v[j]))[:k] for v in (a, b))
    shared = set(top_a) & set(top_b)
    rank = {j for j in shared if top_a.index(j) == top_b.index(j)}
    sign = {j for j in shared if np.sign(a[j]) == np.sign(b[j])}
    alike = [
        np.sign(abs(a[i]) - abs(a[j])) == np.sign(abs(b[i]) - abs(b[j]))
        for i, j in itertools.combinations(range(len(a)), 2)
    ]
    counts = [len(found) / k for found in (shared, rank, sign, rank & sign)]
    return [*counts, spearmanr(np.abs(a), np.abs(b)).statistic, np.mean(alike)]


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("k", [1, 3, 7])
def test_the_six_measures(k, ties):
    values = np.random.default_rng(k).normal(scale=2, size=(2, 25, 7))
    a, b = values.round() if ties else values
    frame = xk.disagreement({"a": pd.DataFrame(a), "b": pd.DataFrame(b)}, k=k).to_frame()
    lines = frame[frame.method != frame.other]
    expected = np.array([by_definition(*pair, k) for pair in zip(a, b, strict=True)])
    np.testing.assert_allclose(lines.agreement, expected.mean(axis=0))
    np.testing.assert_allclose(lines.stderr, expected.std(axis=0, ddof=1) / 5, atol=1e-12)


def test_rows_and_features_align_by_name_and_rounding_is_no_disagreement():
    a = pd.DataFrame([[3, 0, 0, -1], [1, 2, 2, 0]], ["p", "q"], list("wxyz"))
    b = (a + np.array([0, -1e-17, 3e-16, 0])).iloc[::-1, ::-1]
    assert (xk.disagreement({"a": a, "b": b}).to_frame().agreement == 1).all()


@pytest.mark.parametrize("first", [list, np.array, pd.Series, lambda v: dict(enumerate(v))])
def test_one_list_of_numbers_is_one_row(first):
    a, b = [3, -2, 1, 0.5], [1, 2, 3, 0.5]
    frame = xk.disagreement({"a": first(a), "b": b}, k=2).to_frame()
    np.testing.assert_allclose(frame[frame.method != frame.other].agreement, by_definition(a, b, 2))


def test_results_of_different_methods():
    X = mixed_data(20)
    ex = xk.Explainer(mixed_model, X)
    values, weights = xk.shapley(ex, X[:3]), xk.lime(ex, X[:3], budget=200, random_state=0)
    found = xk.disagreement({"shapley": values, "lime": weights}, k=2)
    expected = by_definition(values.contributions.to_numpy()[1], weights.weights.to_numpy()[1], 2)
    assert found.matrix("pairwise_rank", row=X.index[1]).loc["lime", "shapley"] == expected[5]
    assert found.plot("sign").images[0].get_array().tolist() == found.matrix("sign").values.tolist()
    with pytest.raises(ValueError, match="are for the rows"):
        xk.disagreement({"a": values, "b": xk.shapley(ex, X[3:6])})
    with pytest.raises(ValueError, match="more than the 6 features"):
        xk.disagreement({"a": values, "b": weights}, k=7)


def test_shared_seeds_do_not_pass_for_agreement():
    X = mixed_data(40)
    methods = {"a": "random", "b": "random"}
    study = xk.compare(xk.Explainer(mixed_model, X), X, methods=methods, seeds=3, exact=False)
    np.testing.assert_allclose(study.disagreement(k=3).matrix("feature"), 0.5, atol=0.08)


def test_one_seed_says_nothing_of_a_random_methods_agreement_with_itself():
    X = mixed_data(5)
    study = xk.compare(xk.Explainer(mixed_model, X), X, methods=["random", "exact"], seeds=1)
    np.testing.assert_array_equal(np.diag(study.disagreement().matrix()), [np.nan, 1])
