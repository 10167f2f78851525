import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import xaikit as xk

X = pd.DataFrame(np.random.default_rng(0).random((300, 3)), columns=["a", "b", "c"])


def model(d):
    return 4 * d.a + d.b * d.c**2


@pytest.fixture(scope="module")
def fidelity():
    """The model misses a bump around the row."""
    y = model(X) + np.exp(-20 * ((X - X.iloc[0]) ** 2).sum(axis=1))
    return xk.local_fidelity(xk.Explainer(model, X, y), X[:1], k=20, grid=11), y - model(X)


def test_the_neighbours_residuals_are_tested_against_the_rest(fidelity):
    result, residuals = fidelity
    near = ((X - X.iloc[0]).abs() / (X.max() - X.min())).mean(axis=1).nsmallest(20).index
    assert result.neighbors.neighbor.tolist() == near.tolist()
    np.testing.assert_allclose(result.neighbors.residual, residuals[near])
    test = ks_2samp(residuals[near], residuals.drop(near))
    assert (result.ks_statistic, result.p_value) == pytest.approx((test.statistic, test.pvalue))
    assert result.p_value < 1e-9


def test_instability_in_closed_form(fidelity):
    result = fidelity[0]
    near, row, grid = X.loc[result.neighbors.neighbor], X.iloc[0], np.linspace(X.min(), X.max(), 11)

    def spread(values):
        return np.abs(values - values.mean()).mean()

    b = (near.c**2 - row.c**2).abs().mean() * spread(grid[:, 1])
    c = (near.b - row.b).abs().mean() * spread(grid[:, 2] ** 2)
    np.testing.assert_allclose(result.instability, [0, b, c], atol=1e-12)


def test_panels_are_ranked_by_instability(fidelity):
    result = fidelity[0]
    panels = result.plot(kind="profiles").axes[:3]
    ranked = result.instability.sort_values(ascending=False).index.tolist()
    assert [panel.get_title().split()[0] for panel in panels] == ranked


def test_a_classifiers_residual_is_for_the_explained_class():
    y = np.where(X.a > 0.5, "yes", "no")
    ex = xk.Explainer(lambda d: np.column_stack([1 - d.a, d.a]), X, y, output="no")
    found = xk.local_fidelity(ex, X[:1], k=5, grid=3).neighbors
    a = X.a[found.neighbor].to_numpy()
    np.testing.assert_allclose(found.residual, (a <= 0.5) - (1 - a))


@pytest.mark.parametrize(
    ("y", "rows", "k", "message"),
    [(None, 1, 5, "y"), (X.a, 2, 5, "one row, not 2"), (X.a, 1, 300, "smaller k")],
)
def test_bad_input(y, rows, k, message):
    with pytest.raises(ValueError, match=message):
        xk.local_fidelity(xk.Explainer(model, X, y), X[:rows], k=k)
