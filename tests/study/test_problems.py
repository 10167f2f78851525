import numpy as np
import pytest

import xaikit as xk
from tests.support import marginal_shapley, shapley_by_definition


@pytest.mark.parametrize("kind", ["linear", "correlated", "interactions", "mixed"])
def test_marginal_truth_is_the_definition(kind):
    problem = xk.simulate(kind, n_features=6, n_rows=8, correlation=0.5, random_state=1)
    truth = problem.truth(problem.X[3:4])
    expected = marginal_shapley(problem.model, problem.X[3:4], problem.X)
    np.testing.assert_allclose(truth.contributions.iloc[0], expected, atol=1e-12)
    assert truth.base.item() == pytest.approx(problem.model(problem.X).mean())
    assert (expected[-1] == 0) == (kind != "linear")


def test_conditional_truth_follows_from_the_covariance_of_the_data():
    problem = xk.simulate("correlated", n_features=5, n_rows=20_000, random_state=2)
    covariance = np.kron(np.eye(2), np.full((3, 3), 0.8))[:5, :5] + 0.2 * np.eye(5)
    np.testing.assert_allclose(problem.X.cov(), covariance, atol=0.04)
    x = problem.X.iloc[0].to_numpy()

    def worth(coalition):
        s = sorted(coalition)
        mean = covariance[:, s] @ np.linalg.solve(covariance[np.ix_(s, s)], x[s])
        return problem.model(problem.X[:1] * 0 + mean).item()

    truth = problem.truth(problem.X[:1], value_function="conditional")
    np.testing.assert_allclose(truth.contributions.iloc[0], shapley_by_definition(range(5), worth))


def test_the_truth_scores_a_study_too_wide_to_enumerate():
    problem = xk.simulate("mixed", n_features=40, n_rows=20, random_state=0)
    rows, settings = problem.X[:2], {"methods": "strumbelj", "budgets": [800, 12_800], "seeds": 2}
    errors = xk.compare(problem.explainer, rows, exact=problem.truth(rows), **settings).errors()
    assert 2 < errors.rmse[0] / errors.rmse[1] < 10  # four, for sixteen times the samples


def test_marginal_estimates_are_not_scored_against_conditional_values():
    problem = xk.simulate("correlated", n_features=3, n_rows=9, random_state=0)
    truth = problem.truth(problem.X[:2], value_function="conditional")
    study = xk.compare(problem.explainer, problem.X[:2], methods="exact", exact=truth)
    assert "which are conditional Shapley values" in study.no_errors()


def test_what_has_no_closed_form_is_refused():
    problem = xk.simulate("mixed", random_state=0)
    with pytest.raises(ValueError, match="known for 'linear'"):
        problem.truth(problem.X[:1], value_function="conditional")
    with pytest.raises(ValueError, match="correlation must"):
        xk.simulate(correlation=1)
