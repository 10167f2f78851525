"""R's methods join a study, and are verified, as plain functions."""

import pytest

import r_bridge
import xaikit as xk
from tests.support import Counted, mixed_data, mixed_model

X = mixed_data(10)


def test_iml_and_dalex_lie_on_the_same_budget_axis():
    model = Counted(mixed_model)
    ex = xk.Explainer(model, X)
    methods, truth = [r_bridge.iml.shapley, r_bridge.dalex.shapley], xk.shapley(ex, X[:1])
    before = model.rows
    study = xk.compare(ex, X[:1], methods=methods, budgets=600, seeds=1, exact=truth)
    errors = study.errors()
    assert errors.method.tolist() == ["iml.shapley (R)", "dalex.shapley (R)"]
    assert errors.model_rows.between(400, 660).all()
    assert 0 <= model.rows - before - errors.model_rows.sum() <= 2 + len(ex.watched)
    assert errors.rmse.between(1e-6, 0.3).all()
    assert "iml" in study.provenance.versions


def test_a_result_of_r_is_verified_with_its_function():
    ex = xk.Explainer(mixed_model, X)
    result = r_bridge.iml.shapley(ex, X[:1], sample_size=5)
    with pytest.raises(ValueError, match="function="):
        xk.verify(result, ex)
    assert xk.verify(result, ex, function=r_bridge.iml.shapley).passed
