"""Tabular LIME against the lime package, a closed form, and its own repeated sampling."""

import numpy as np
import pandas as pd
import pytest
from lime.lime_tabular import LimeTabularExplainer
from scipy.stats import norm, truncnorm

import xaikit as xk
from tests.support import mixed_data, mixed_model

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.normal(size=(600, 4)), RNG.exponential(size=600), RNG.choice(3, 600)])
SLOPES = np.array([3, -2, 1, 0, 5])


def probabilities(a):
    a = np.asarray(a, float)
    margins = np.column_stack([a[:, 0] * a[:, 1] + a[:, 4], a[:, 2] + (a[:, 5] == 1), -a[:, 0]])
    return np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)


Y = probabilities(X).argmax(axis=1)


def table(a):
    return pd.DataFrame(a).astype({5: int}).astype({5: "category"})


EX = xk.Explainer(probabilities, table(X), Y, classes=[0, 1, 2])


def peer(discretizer, seed, selection="auto", **options):
    return LimeTabularExplainer(
        X,
        training_labels=Y,
        categorical_features=[5],
        discretize_continuous=discretizer is not None,
        discretizer=discretizer or "quartile",
        feature_selection=selection,
        random_state=seed,
        **options,
    )


def weights_of(found):
    weights = np.zeros((6, 3))
    for label, pairs in found.local_exp.items():
        for j, weight in pairs:
            weights[j, label] = weight
    return weights


@pytest.mark.parametrize(
    ("discretizer", "selection", "theirs", "n"),
    [
        ("quartile", "auto", "auto", 3),
        ("quartile", "forward", "forward_selection", 2),
        ("quartile", "highest_weights", "highest_weights", 3),
        ("quartile", "lasso_path", "lasso_path", 3),
        ("decile", "none", "none", 3),
        ("entropy", "auto", "auto", 6),
        (None, "forward", "forward_selection", 4),
    ],
)
def test_the_lime_packages_own_samples_give_its_numbers(discretizer, selection, theirs, n):
    seen = []
    found = peer(discretizer, 0, theirs, kernel_width=1.5).explain_instance(
        X[3], lambda a: seen.append(a) or probabilities(a), (0, 1, 2), None, n, 1000
    )
    options = {"discretizer": discretizer, "selection": selection, "n_features": n, "width": 1.5}
    ours = xk.lime(EX, table(X[3:4]), draws=table(seen[0][1:]), **options)
    np.testing.assert_allclose(ours.coefficients[0], weights_of(found), atol=1e-9)
    np.testing.assert_allclose(ours.intercepts[0], list(found.intercept.values()), atol=1e-9)
    assert ours.select(2).r2.item() == pytest.approx(found.score)
    assert ours.select(2).local_prediction.item() == pytest.approx(found.local_pred[0])


@pytest.mark.parametrize(
    ("options", "their_options"),
    [
        ({"discretizer": "quartile"}, {}),
        ({"discretizer": "decile"}, {}),
        ({"discretizer": "entropy"}, {}),
        ({"discretizer": None}, {}),
        ({"discretizer": None, "neighborhood": "centered"}, {"sample_around_instance": True}),
    ],
)
def test_the_mean_over_seeds_is_the_lime_packages(options, their_options):
    runs, explainer = 30, peer(options["discretizer"], 0, **their_options)
    theirs = [
        weights_of(explainer.explain_instance(X[3], probabilities, (0, 1, 2), None, 10, 3000))
        for _ in range(runs)
    ]
    ours = [
        xk.lime(EX, table(X[3:4]), budget=3000, random_state=seed, **options).coefficients[0]
        for seed in range(runs)
    ]
    error = np.sqrt((np.var(ours, 0, ddof=1) + np.var(theirs, 0, ddof=1)) / runs)
    assert (np.abs(np.mean(ours, 0) - np.mean(theirs, 0)) < 4 * error).all()
    assert np.abs(np.mean(theirs, 0) / error).max() > 30  # so a bias of 15% would show


@pytest.mark.parametrize("width", [1.0, None, 10.0])
@pytest.mark.parametrize(("discretizer", "p"), [("quartile", 4), ("decile", 10)])
def test_garreau_and_von_luxburgs_limit_for_a_linear_model(discretizer, p, width):
    """Corollary 4 of "Looking deeper into tabular LIME": w/(p − 1) Σ_b (μ_own − μ_b)."""
    data, limit = X[:, :5], []
    for values, slope in zip(data.T, SLOPES, strict=True):
        edges = np.quantile(values, np.linspace(0, 1, p + 1))
        at, means = np.searchsorted(edges[1:-1], values), []
        for b in range(p):
            mean, std = values[at == b].mean(), values[at == b].std()
            means.append(truncnorm.mean(*(edges[b : b + 2] - mean) / std, mean, std))
        limit.append(slope / (p - 1) * np.sum(means[at[3]] - np.array(means)))
    ex = xk.Explainer(lambda a: a @ SLOPES, data)
    options = {"discretizer": discretizer, "width": width, "budget": 200_000}
    found = xk.lime(ex, data[3:4], random_state=0, **options)
    assert (np.abs(found.weights - limit) < 4 * found.stderr).all(axis=None)
    assert found.stderr.max(axis=None) < 0.02 * np.abs(limit).max()


@pytest.mark.parametrize(
    "options",
    [{}, {"width": 0.9}, {"discretizer": None}, {"neighborhood": "centered", "standardize": False}],
)
def test_95_percent_intervals_cover_the_weights_of_a_far_larger_sample(options):
    data = mixed_data(200)
    ex, row = xk.Explainer(mixed_model, data), data.iloc[[4]]
    limit = xk.lime(ex, row, budget=500_000, random_state=999, **options).coefficients
    runs = [xk.lime(ex, row, random_state=seed, **options) for seed in range(120)]
    z = np.array([(run.coefficients - limit) / run.coefficient_stderr for run in runs])
    assert 0.92 < np.mean(np.abs(z) < norm.ppf(0.975)) < 0.98
