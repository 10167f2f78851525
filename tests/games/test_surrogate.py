"""The weighted surrogate fit, against scikit-learn and against repeated sampling."""

import numpy as np
import pytest
from sklearn.linear_model import (
    Lasso,
    LassoLars,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from xaikit.games.surrogate import fit_surrogate, kernel_weights


def problem(seed=0, n=400):
    """Correlated words that are present or absent, two outputs, and a kernel's weights."""
    rng = np.random.default_rng(seed)
    design = 1.0 * (rng.normal(size=(n, 8)) + rng.normal(size=(n, 1)) > 0)
    first = design @ [3, -2, 1.5, 0, 0.7, 0, -0.3, 0.1] + 2 * design[:, 0] * design[:, 3]
    targets = np.column_stack([first, np.sin(design @ np.arange(8))])
    return design, targets, np.exp(-(1 - design).sum(axis=1) / 3)


def test_ridge_is_scikit_learns():
    design, targets, weights = problem()
    fit, theirs = fit_surrogate(design, targets, weights), Ridge().fit(design, targets, weights)
    np.testing.assert_allclose(fit.coefficients, theirs.coef_.T, atol=1e-10)
    np.testing.assert_allclose(fit.intercept, theirs.intercept_, atol=1e-10)
    assert fit.r2.mean() == pytest.approx(theirs.score(design, targets, weights))
    assert fit.effective_samples == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


@pytest.mark.parametrize("intercept", [True, False])
def test_a_linear_model_that_takes_no_weights_is_still_weighted(intercept):
    design, targets, weights = problem(n=100)
    weights[::7] = 0
    surrogate = LassoLars(0.05, fit_intercept=intercept)
    fit = fit_surrogate(design, targets[:, :1], weights, surrogate=surrogate)
    theirs = Lasso(0.05, fit_intercept=intercept, tol=1e-12).fit(design, targets[:, 0], weights)
    np.testing.assert_allclose(fit.coefficients[:, 0], theirs.coef_, atol=1e-8)
    assert fit.intercept.item() == pytest.approx(theirs.intercept_)


def test_ridge_errors_sum_the_changes_from_leaving_each_sample_out():
    design, targets, weights = problem(n=60)
    fit = fit_surrogate(design, targets[:, :1], weights)
    left_out = [Ridge().fit(design, targets[:, 0], weights * keep).coef_ for keep in 1 - np.eye(60)]
    expected = np.linalg.norm(left_out - fit.coefficients.T, axis=0)
    np.testing.assert_allclose(fit.stderr[:, 0], expected, rtol=1e-8)


@pytest.mark.parametrize("surrogate", [LinearRegression(), "lasso"])
def test_bootstrap_errors_match_the_spread_over_new_samples(surrogate):
    def fit(seed, surrogate):
        design, targets, weights = problem(seed)
        return fit_surrogate(design[:, :5], targets[:, :1], weights, surrogate=surrogate)

    spread = np.std([fit(seed, "ridge").coefficients for seed in range(200)], axis=0)
    reported = np.mean([fit(seed, surrogate).stderr for seed in range(4)], axis=0)
    np.testing.assert_allclose(reported, spread, rtol=0.3)


def test_forward_selection_adds_the_term_that_raises_r2_most():
    design, targets, weights = problem()
    for k, target in enumerate(targets.T):
        chosen = []

        def score(j, target=target, chosen=chosen):
            terms = design[:, [*chosen, j]]
            return LinearRegression().fit(terms, target, weights).score(terms, target, weights)

        for n in range(1, 5):
            chosen.append(max(set(range(8)) - set(chosen), key=score))
            fit = fit_surrogate(design, targets, weights, n_features=n, selection="forward")
            assert set(np.flatnonzero(fit.selected[:, k])) == set(chosen)


def test_the_lasso_is_scikit_learns_at_the_least_penalty_with_that_many_terms():
    design, targets, weights = problem()
    shares, target = weights / weights.sum(), targets[:, 0]
    centred = design - shares @ design
    scale = np.sqrt(shares @ centred**2)
    penalties = np.abs(shares * target @ centred / scale).max() * np.geomspace(1, 1e-4, 100)
    path = [Lasso(p, tol=1e-12).fit(design / scale, target, weights).coef_ for p in penalties[:45]]
    expected = [beta for beta in path if np.count_nonzero(beta) == 3][-1] / scale
    fit = fit_surrogate(design, targets, weights, n_features=3, surrogate="lasso")
    np.testing.assert_allclose(fit.coefficients[:, 0], expected, atol=1e-8)


@pytest.mark.parametrize("selection", ["forward", "highest_weights", "lasso_path"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_targets_unit_changes_no_choice(selection, unit):
    design, targets, weights = problem()
    plain, scaled = (
        fit_surrogate(design, targets * u, weights, n_features=3, selection=selection)
        for u in (1, unit)
    )
    np.testing.assert_allclose(scaled.coefficients / unit, plain.coefficients, rtol=1e-8)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_tree_steps_from_the_mean_to_the_points_leaf_in_any_unit(unit):
    design, targets, weights = problem()
    tree = DecisionTreeRegressor(max_depth=3, min_weight_fraction_leaf=0.01)
    surrogate = tree if unit == 1 else "tree"
    fit = fit_surrogate(design, unit * targets[:, :1], weights, surrogate=surrogate)
    assert not hasattr(tree, "tree_")
    leaf = tree.fit(design, targets[:, 0], weights).predict(np.ones((1, 8)))[0]
    assert fit.intercept[0] / unit == pytest.approx(np.average(targets[:, 0], weights=weights))
    assert (fit.intercept[0] + fit.coefficients.sum()) / unit == pytest.approx(leaf)
    assert fit.r2[0] == pytest.approx(tree.score(design, targets[:, 0], weights))


@pytest.mark.parametrize("surrogate", ["ridge", "lasso", "tree", Ridge()])
def test_what_never_varies_gets_no_weight(surrogate):
    design, targets, weights = problem(n=50)
    design[:, 2], targets[:, 1] = 0.1, 0.3
    fit = fit_surrogate(design, targets, weights, surrogate=surrogate)
    assert not fit.selected[2].any()
    np.testing.assert_allclose(fit.coefficients[:, 1], 0, atol=1e-12)
    assert fit.r2[1] == 1
    alone = fit_surrogate(design[:, 2:3], targets, weights, surrogate=surrogate)
    np.testing.assert_allclose(alone.intercept, np.average(targets, 0, weights))
    assert alone.r2[0] == pytest.approx(0, abs=1e-12)


def test_kernels():
    distances = np.array([0.0, 1.0, 3.0])
    expected = {
        "gaussian": np.sqrt(np.exp(-(distances**2) / 4)),
        "triangular": [1, 0.5, 0],
        "uniform": [1, 1, 0],
        (lambda d, width: width / (1 + d)): [2, 1, 0.5],
    }
    for kernel, weights in expected.items():
        np.testing.assert_allclose(kernel_weights(kernel, distances, 2), weights)
    with pytest.raises(ValueError, match="wider kernel"):
        kernel_weights("uniform", distances + 5, 2)
    with pytest.raises(ValueError, match="kernel's result"):
        kernel_weights(lambda d, width: 1 - d, distances, 2)


@pytest.mark.parametrize(
    ("surrogate", "message"),
    [
        (Ridge, "such as Ridge"),
        (KNeighborsRegressor(), "linear regression model"),
        (LogisticRegression(), "linear regression model"),
        (PoissonRegressor(), "no weights to report"),
        (3, "surrogate must be"),
    ],
)
def test_an_unfit_surrogate_is_refused(surrogate, message):
    design, targets, weights = problem(n=50)
    with pytest.raises(ValueError, match=message):
        fit_surrogate(design, np.abs(targets), weights, surrogate=surrogate)


def test_shrinkage_is_what_the_penalty_takes_from_an_exact_slope():
    design, _, weights = problem()
    fit = fit_surrogate(design[:, :1], 5 * design[:, :1], weights / 50)
    assert fit.shrinkage[0] == pytest.approx(1 - fit.coefficients.item() / 5)
