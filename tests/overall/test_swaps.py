"""Swaps from the trees of every library are the model's own predictions."""

from catboost import CatBoostRegressor
from xgboost import XGBRegressor

import xaikit as xk
from tests.overall.problems import uniform
from tests.trees.models import CAT, close, each_model, explainer
from xaikit.overall.from_trees import Swap, tree_swaps
from xaikit.trees.evaluator import trees_for


@each_model
def test_swaps_are_the_models_own(name):
    ex = explainer(name)
    rows, others = ex.data.values[:40], ex.data.values[::-1]
    # The last two share columns with earlier ones.
    sets = [[], [0], [3, 1], [2], [0, 2], [2]]
    swaps = [Swap(columns, others[k : k + 40, columns]) for k, columns in enumerate(sets)]
    found = tree_swaps(trees_for(xk.Evaluator(ex), ex.data.values), ex.schema, rows, swaps)
    for scores, (columns, values) in zip(found, swaps, strict=True):
        altered = rows.copy()
        altered[:, columns] = values
        close(scores, ex.predict_encoded(ex.schema, altered), ex)


def test_catboosts_trees_are_found_symmetric_and_xgboosts_are_not():
    def symmetric(model):
        X = uniform(80).assign(kind=["a", "b", "c", "d"] * 20)
        X = X if isinstance(model, CatBoostRegressor) else X.drop(columns="kind")
        ex = xk.Explainer(model.fit(X, X.u * (X.index % 4) + X.v), X)
        e = trees_for(xk.Evaluator(ex), ex.data.values).ensemble
        return e.symmetric

    assert symmetric(CatBoostRegressor(**CAT, cat_features=["kind"], one_hot_max_size=9))
    assert not symmetric(XGBRegressor(n_estimators=3, max_depth=2))
