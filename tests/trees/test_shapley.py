"""Every kernel against enumeration, for every kind of model, and against the libraries' own."""

import catboost as cb
import numpy as np
import pytest
import shap
import xgboost as xgb

import xaikit as xk
from tests.trees import kernels
from tests.trees.enumeration import assert_exact
from tests.trees.models import close, each_model, explainer, fitted
from xaikit.trees import symmetric_shapley
from xaikit.trees.reading import read_trees


@each_model
def test_values_against_a_background_are_those_of_enumeration(name):
    ex, X, expected = explainer(name, additive=True), fitted(name)[1], None
    for kernel in kernels.KERNELS:
        with kernels.only(kernel):
            expected = assert_exact(ex, X[:9], X[20:34], np.arange(14) % 5, expected)


@each_model
def test_path_dependent_values_are_those_of_enumeration(name):
    assert_exact(explainer(name, additive=True), fitted(name)[1][:21])


@pytest.mark.parametrize("name", ["cat", "cat-nan-last", "cat-labels", "cat-classes", "cat-sum"])
def test_symmetric_trees_explain_each_kind_of_row_once(name, monkeypatch):
    monkeypatch.setattr(symmetric_shapley, "_CELLS", 300)
    ex, X = explainer(name, additive=True), fitted(name)[1]
    rows = X.take(np.arange(300) % len(X), axis=0)
    assert symmetric_shapley.pays(read_trees(ex, ex.schema).ensemble, len(rows))
    assert_exact(ex, rows, X[20:24], np.arange(4))
    assert_exact(ex, rows, groups={"both": [ex.features[0], ex.features[3]]})


def by_path(name):
    """Our values, base and interactions. Only a peer can confirm that covers are read rightly."""
    ex, rows = explainer(name, additive=True), fitted(name)[1][:30]
    values = xk.shapley(ex, rows, value_function="tree_path")
    pairs = xk.shapley_interactions(ex, rows, value_function="tree_path")
    with_base = np.column_stack([values.phi[..., 0], values.base_values])
    return ex, rows, with_base, pairs.phi[..., 0]


@pytest.mark.parametrize("name", ["tree", "forest", "gb", "gb-binary", "hgb", "lgb"])
def test_path_dependent_values_are_shaps(name):
    ex, rows, with_base, pairs = by_path(name)
    theirs = shap.TreeExplainer(ex.model)
    close(with_base[:, :-1], theirs.shap_values(rows), ex)
    close(with_base[0, -1], np.ravel(theirs.expected_value)[0], ex)
    close(pairs, theirs.shap_interaction_values(rows), ex)


@pytest.mark.parametrize("name", ["xgb", "xgb-labels", "xgb-binary", "xgb-poisson", "xgb-forest"])
def test_path_dependent_values_are_xgboosts(name):
    ex, rows, with_base, pairs = by_path(name)
    booster, matrix = ex.model.get_booster(), xgb.DMatrix(rows, enable_categorical=True)
    close(with_base, booster.predict(matrix, pred_contribs=True), ex)
    close(pairs, booster.predict(matrix, pred_interactions=True)[:, :-1, :-1], ex)


@pytest.mark.parametrize("name", ["lgb-labels", "lgb-zero", "lgb-dropout", "lgb-sigmoid"])
def test_path_dependent_values_are_lightgbms(name):
    ex, rows, with_base, _ = by_path(name)
    close(with_base, ex.model.predict(rows, pred_contrib=True), ex)


@pytest.mark.parametrize("name", ["cat", "cat-binary"])
def test_path_dependent_values_are_catboosts(name):
    ex, rows, with_base, _ = by_path(name)
    theirs = ex.model.get_feature_importance(cb.Pool(rows), type="ShapValues", thread_count=1)
    np.testing.assert_allclose(with_base, theirs, atol=1e-7)
