import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import xaikit as xk
from tests.support import Counted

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


@pytest.mark.parametrize("options", [{}, {"y": X.a, "predict": model, "scale": "link"}])
def test_profiles_need_neither_y_nor_the_response_scale(fidelity, options, tmp_path):
    result = xk.local_fidelity(xk.Explainer(model, X, **options), X[:1], k=20, grid=11)
    result.save(tmp_path / "saved.json")
    result = xk.load(tmp_path / "saved.json")
    pd.testing.assert_series_equal(result.instability, fidelity[0].instability)
    assert "no residuals" in repr(result)
    assert "residual" not in result.neighbors
    assert len([ax for ax in result.plot().axes if ax.get_title()]) == 3
    for needs_residuals in (lambda: result.p_value, lambda: result.plot(kind="residuals")):
        with pytest.raises(ValueError, match="need the observed targets"):
            needs_residuals()


def test_of_many_other_rows_only_a_sample_is_predicted():
    counted, y = Counted(model), model(X) + np.arange(len(X))
    ex = xk.Explainer(counted, X, y)
    result = xk.local_fidelity(ex, X[:1], k=5, grid=2, features="a", max_rows=40)
    np.testing.assert_allclose(result.neighbors.residual, result.neighbors.neighbor, atol=1e-12)
    assert result.bin_counts.sum(axis=(1, 2)).tolist() == [5, 40]
    assert counted.rows < len(X) / 2


@pytest.mark.parametrize(
    ("y", "rows", "k", "message"),
    [(X.a, 2, 5, "one row, not 2"), (X.a, 1, 300, "smaller k")],
)
def test_bad_input(y, rows, k, message):
    with pytest.raises(ValueError, match=message):
        xk.local_fidelity(xk.Explainer(model, X, y), X[:rows], k=k)
