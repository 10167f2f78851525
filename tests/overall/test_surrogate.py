from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeRegressor

import xaikit as xk
from tests.overall.problems import uniform


@pytest.mark.parametrize("weights", [None, np.arange(300) % 3 + 1])
def test_on_numbers_it_is_scikit_learns_tree(weights):
    X = uniform(300).round({"v": 1})
    ex = xk.Explainer(lambda d: np.sin(4 * d.u) * d.v + d.w, X, sample_weight=weights)
    y = ex.predict(X)
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=5).fit(X, y, weights)
    found = xk.surrogate_tree(ex, random_state=0)
    assert_allclose(found.predict(X), tree.predict(X))
    assert found.r2 == pytest.approx(tree.score(X, y, weights))
    assert found.held_out_r2 < found.r2
    assert found.to_frame()["count"].sum() == 300


def test_rules_use_sets_of_levels_and_missing_values():
    X = uniform(120).assign(kind=np.resize(list("abcd"), 120), n=np.resize([1, 2, np.nan], 120))
    ex = xk.Explainer(lambda d: 10.0 * d.kind.isin(["a", "c"]) + (d.n == 2), X)
    found = xk.surrogate_tree(ex)
    rules = found.to_frame().set_index("prediction").rule
    assert rules[10] == "kind in {a, c} and (n ≤ 1.5 or missing)"
    assert rules[1] == "kind in {b, d} and n > 1.5"
    assert (found.r2, found.held_out_r2) == (1, 1)


def test_held_out_fidelity_exposes_a_tree_that_only_memorises():
    ex = xk.Explainer(lambda d: np.sin(1e6 * d.u), uniform(60))
    found = xk.surrogate_tree(ex, max_depth=8, min_leaf=1, random_state=0)
    assert found.r2 > 0.7
    assert found.held_out_r2 < 0


@pytest.mark.parametrize("fill", [0.1, 0.9, 5])
def test_missing_numbers_go_to_the_best_side_of_the_best_cut(fill):
    X = uniform(60).assign(u=lambda d: d.u.round(1).mask(d.v < 0.3))
    ex = xk.Explainer(lambda d: d.u.fillna(fill) + d.w, X)
    y, sides = pd.Series(ex.predict(X)), [X.u <= cut for cut in X.u.dropna()]
    sides += [side | X.u.isna() for side in sides]
    best = max(y.groupby(s).transform("mean").var() for s in sides if 5 <= s.sum() <= 55)
    assert xk.surrogate_tree(ex, features="u", max_depth=1).r2 == pytest.approx(best / y.var())


def test_a_category_splits_into_the_best_of_all_pairs_of_sets():
    levels = [*"abcdef", None]
    X = uniform(70).assign(kind=np.random.default_rng(0).choice(levels, 70))
    found = xk.surrogate_tree(xk.Explainer(lambda d: d.u, X), features="kind", max_depth=1)
    names = X.kind.fillna("-")
    sides = (names.isin(c) for size in (1, 2, 3) for c in combinations(set(names), size))
    best = max(X.u.groupby(side).transform("mean").var() for side in sides)
    assert found.r2 == pytest.approx(best / X.u.var())


def test_a_loaded_tree_sends_unseen_and_missing_values_with_the_larger_part(tmp_path):
    X = pd.DataFrame({"kind": ["a"] * 6 + ["b"] * 9 + ["c"] * 5})
    xk.surrogate_tree(xk.Explainer(lambda d: 2.0 * (d.kind == "a"), X)).save(tmp_path / "tree.json")
    found = xk.load(tmp_path / "tree.json").predict({"kind": ["new", "a", None, "c"]})
    assert found.tolist() == [0, 2, 0, 0]


def test_a_rule_keeps_only_the_tighter_of_two_bounds():
    ex = xk.Explainer(lambda d: d.u // 10, pd.DataFrame({"u": range(40)}))
    rules = xk.surrogate_tree(ex, max_depth=2).to_frame().rule.tolist()
    assert rules == ["u ≤ 9", "u ≤ 19 and u > 9", "u > 19 and u ≤ 29", "u > 29"]
