"""Models on which other implementations of Tree SHAP go wrong, most of them silently."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier

import xaikit as xk
from tests.trees import kernels
from tests.trees import models as m
from tests.trees.enumeration import as_black_box, assert_exact, assert_profiles
from tests.trees.models import CASES, close, explainer, fitted


def test_iris_values_on_and_beside_thresholds_go_where_the_forest_sends_them():
    X, y = load_iris(return_X_y=True)
    forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    tree = forest.estimators_[0].tree_
    splits = np.flatnonzero(tree.feature >= 0)
    rows = X[np.arange(3 * len(splits)) * 7 % len(X)]
    for shift, some in zip((-1e-9, 0, 1e-9), np.split(rows, 3), strict=True):
        some[range(len(splits)), tree.feature[splits]] = tree.threshold[splits] + shift
    assert_exact(xk.Explainer(forest, X), np.vstack([rows, X[::15]]), np.vstack([rows, X[::5]]))


@pytest.fixture(scope="module")
def deep():
    """A tree of over 130 levels, the row that goes deepest, and each leaf's path."""
    rng = np.random.default_rng(0)
    X = np.vstack([np.diag(rng.random(150) + 1), np.zeros((5, 150))])
    forest = ExtraTreesRegressor(1, random_state=0).fit(X, rng.normal(size=len(X)))
    tree, leaves = forest.estimators_[0].tree_, []
    assert tree.max_depth > 130
    waiting = [(0, [])]
    while waiting:
        at, path = waiting.pop()
        if tree.feature[at] < 0:
            leaves.append((tree.value[at].item(), *map(np.array, zip(*path, strict=True))))
            continue
        for left, child in enumerate((tree.children_right[at], tree.children_left[at])):
            share = tree.weighted_n_node_samples[child] / tree.weighted_n_node_samples[at]
            waiting.append((child, [*path, (tree.feature[at], tree.threshold[at], left, share)]))
    return xk.Explainer(forest, X), leaves


def product_game(absent, present):
    """Shapley values where each player is a factor, by sums of terms that are never negative."""
    k = len(absent)
    by_size = np.zeros((k, k + 1))
    by_size[:, 0] = 1
    for j in range(k):
        own = by_size[j].copy()
        by_size[:, 1:] = absent[j] * by_size[:, 1:] + present[j] * by_size[:, :-1]
        by_size[:, 0] *= absent[j]
        by_size[j] = own
    return (present - absent) * (by_size[:, :k] @ [1 / (k * math.comb(k - 1, s)) for s in range(k)])


def test_values_are_stable_past_depth_130(deep):
    ex, leaves = deep
    row, other = np.zeros(150), np.full(150, 3.0)
    root = leaves[0][1][0]
    for options in ({"value_function": "tree_path"}, {"background": other[None]}):
        phi, with_root = np.zeros((2, 150))
        for value, features, thresholds, left, shares in leaves:
            assert len(set(features)) == len(features)
            meets = 1.0 * ((row[features] <= thresholds) == left)
            if "background" in options:
                shares = 1.0 * ((other[features] <= thresholds) == left)
            phi[features] += value * product_game(shares, meets)
            gap = value * (meets[0] - shares[0])
            with_root[features[1:]] += gap * product_game(shares[1:], meets[1:]) / 2
        with_root[root] = phi[root] - with_root.sum()
        ours = xk.shapley(ex, np.tile(row, (9, 1)), **options).contributions
        np.testing.assert_allclose(ours, np.tile(phi, (9, 1)), rtol=0, atol=1e-12)
        pairs = xk.shapley_interactions(ex, row[None], **options).matrix()
        np.testing.assert_allclose(pairs.iloc[root], with_root, rtol=0, atol=1e-12)


@pytest.mark.parametrize("kernel", kernels.KERNELS)
@pytest.mark.parametrize("n_players", [14, 20, 32, 33])
def test_paths_at_the_limits_of_each_kernel(n_players, kernel):
    """One chain of splits, whose last leaf needs every player."""
    X = np.vstack([np.eye(n_players), np.zeros(n_players)])
    tree = m.DecisionTreeRegressor(random_state=0).fit(X, np.sqrt(np.arange(len(X))))
    assert tree.get_depth() == n_players
    rng = np.random.default_rng(0)
    rows, background = (1.0 * (rng.random((n, n_players)) < 0.1) for n in (70, 4))
    with kernels.only(kernel):
        ours = xk.shapley(xk.Explainer(tree, X), rows, background=background).contributions
    order = tree.tree_.feature[tree.tree_.feature >= 0]
    expected = np.zeros(n_players)
    for other in background:
        for k, value in enumerate(tree.predict(X[[*order, -1]])):
            path = order[: k + 1]
            wanted = np.arange(len(path)) == k
            meets = (1.0 * (cells[path] == wanted) for cells in (other, rows[-1]))
            expected[path] += value * product_game(*meets) / len(background)
    np.testing.assert_allclose(ours.iloc[-1], expected, rtol=0, atol=1e-13)


def with_all_the_data(name):
    """The default call, against enumeration of a black box."""
    ex, rows = explainer(name, additive=True), fitted(name)[1][:8]
    ours = xk.shapley(ex, rows)
    assert ours.provenance.method == "tree"
    close(ours.phi, xk.shapley(as_black_box(ex), rows, method="exact").phi, ex)
    close(ours.base_values[0], ex.predictions.mean(axis=0), ex)
    return ours


@pytest.mark.parametrize(
    "name",
    ["forest-labels", "extra-labels", "hgb-labels", "xgb-labels", "lgb-labels", "cat-labels"],
)
def test_sets_of_categories_are_honoured(name):
    if name not in CASES:
        pytest.skip("Forests take categories from scikit-learn 1.10 on.")
    assert np.abs(with_all_the_data(name).phi[:, 2:4]).max() > 0.01


@pytest.mark.parametrize("name", ["hgb-labels", "lgb-labels", "cat-labels"])
def test_a_category_that_the_model_never_saw(name):
    X = fitted(name)[1]
    rows = X[:9].assign(c=pd.Categorical(["new", "newer", *X.c[2:9]]))
    assert_exact(explainer(name), rows, X[30:40])


@pytest.mark.parametrize("name", ["hgb-labels", "lgb-labels", "cat-labels"])
def test_the_same_code_is_another_new_category_in_each_call(name):
    model, X = fitted(name)
    data = X[X.d == 3].assign(d=lambda some: some.d.cat.remove_unused_categories())
    ex = xk.Explainer(model, data)
    for level in (7, 50):
        assert_exact(ex, data[:9].assign(d=pd.Categorical([level] * 9)), data[9:15])


def test_xgboosts_trees_do_not_answer_for_a_category_that_it_never_saw():
    """It raises an error there, or takes the label for another. It never takes it as missing."""
    ex, X = explainer("xgb-labels"), fitted("xgb-labels")[1]
    with pytest.raises(ValueError, match=r"not fitted on the category 5|failed on the rows"):
        xk.shapley(ex, X[:2].assign(d=pd.Categorical([5, 7])), method="tree")


@pytest.mark.parametrize("name", ["xgb-dropout", "xgb-marker", "lgb-zero"])
def test_dropout_weights_and_other_marks_for_missing(name):
    with_all_the_data(name)


def test_lightgbm_with_holes_in_a_column_that_had_none():
    X = fitted("lgb")[1]
    rows = X[:12].assign(b=np.nan, e=np.nan)
    assert_exact(explainer("lgb"), rows[:9], pd.concat([rows[9:], X[30:40]]))
    assert_profiles(explainer("lgb"), rows)


def test_a_lightgbm_forest_is_the_mean_of_its_trees():
    model, X = fitted("lgb-forest")
    ours = xk.shapley(explainer("lgb-forest"), X, value_function="tree_path")
    np.testing.assert_allclose(ours.contributions.sum(axis=1) + ours.base, model.predict(X))


def test_lightgbms_linear_leaves_are_refused_or_enumerated():
    X, y = m.table("")
    ex = xk.Explainer(m.light(linear_tree=True).fit(X, y), X[:20])
    with pytest.raises(ValueError, match="linear leaves"):
        xk.shapley(ex, X[:2], method="tree")
    ours = xk.shapley(ex, X[:2])
    assert ours.provenance.route == "general"
    np.testing.assert_allclose(ours.contributions.sum(axis=1) + ours.base, ex.model.predict(X[:2]))


def test_catboosts_base_includes_its_bias():
    model, X = fitted("cat")
    assert model.get_scale_and_bias()[1] > 10
    assert with_all_the_data("cat").base[0] == pytest.approx(model.predict(X).mean())


@pytest.mark.parametrize("name", ["cat-depthwise", "cat-lossguide"])
def test_catboosts_other_growth_policies_add_up(name):
    with_all_the_data(name)
    assert_exact(explainer(name, additive=True), fitted(name)[1])


@pytest.mark.parametrize("name", ["gb-exponential", "gb-classes"])
def test_gradient_boostings_margins_for_any_loss_and_every_class(name):
    model, X = fitted(name)
    ours = with_all_the_data(name)
    total = ours.phi.sum(axis=1) + ours.base_values
    np.testing.assert_allclose(total.squeeze(), model.decision_function(X[:8]))


@pytest.mark.parametrize("name", ["gb-exponential", "lgb-classes", "lgb-sigmoid"])
def test_a_boosted_probability_is_never_a_rescaled_margin(name):
    model, X = fitted(name)
    ex = xk.Explainer(model, X[:20])
    with pytest.raises(ValueError, match=r"not a sum of trees.*scale='link'"):
        xk.shapley(ex, X[:3], method="tree")
    ours = xk.shapley(ex, X[:3])
    close(ours.phi, xk.shapley(as_black_box(ex), X[:3], method="exact").phi, ex)
    probabilities = model.predict_proba(X[:3])[:, -len(ex.outputs) :]
    np.testing.assert_allclose(ours.phi.sum(axis=1) + ours.base_values, probabilities)


def test_explaining_changes_neither_the_base_nor_the_model():
    ex, X = explainer("xgb-binary", additive=True), fitted("xgb-binary")[1]
    before = ex.model.get_booster().save_raw()
    first = xk.shapley(ex, X[:1], value_function="tree_path")
    base = first.base[0]
    second = xk.shapley(ex, X[1:], value_function="tree_path")
    assert first.base[0] == base == second.base[1]
    assert ex.model.get_booster().save_raw() == before
    with pytest.raises(ValueError, match="read-only"):
        first.base_values[0] = 0


@pytest.mark.parametrize("name", [name for name in CASES if name.endswith("binary")])
def test_binary_classifiers_have_one_labelled_shape(name):
    X = fitted(name)[1]
    ours = xk.shapley(explainer(name, additive=True), X[:3])
    assert ours.outputs == (1,)
    assert ours.contributions.shape == (3, 5)
    assert list(ours.contributions) == list(X)
    other = xk.shapley(explainer(name, additive=True, output=0), X[:3])
    assert other.provenance.method == "tree"
    np.testing.assert_allclose(other.phi, -ours.phi, atol=1e-12)
