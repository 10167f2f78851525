"""An evaluator that predicts large jobs from the model's trees, where that is faster."""

from dataclasses import replace
from typing import Any

import numpy as np

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, libraries_of
from xaikit.core.provenance import Provenance
from xaikit.core.schema import Schema
from xaikit.trees.model import ROUTE, TreeModel
from xaikit.trees.reading import is_tree_model, read_trees

#: Reading a model costs about as much as having it predict this many rows.
START_ROWS = 10_000
#: What one call of a model costs, in rows.
CALL_ROWS = 300


class TreeEvaluator(Evaluator):
    """An :class:`~xaikit.Evaluator` for any model, which gives the same numbers.

    It turns to the trees of scikit-learn and LightGBM. XGBoost and CatBoost are as fast themselves,
    and a Pipeline's time goes to its steps.
    """

    def __init__(self, ex: Explainer) -> None:
        super().__init__(ex)
        steps, final = unwrap(ex.adapter.source)
        slower = not steps and not libraries_of(final) & {"xgboost", "catboost"}
        self._until_trees = START_ROWS if slower and is_tree_model(ex) else np.inf
        self._trees: TreeModel | None = None
        self._checked: Schema | None = None
        self._odd = np.zeros(len(ex.features), bool)

    def predict(self, values: Array, *, scratch: bool = False) -> Array:
        self._until_trees -= len(values) + CALL_ROWS
        if self._until_trees > 0 or not len(values):
            return super().predict(values, scratch=scratch)
        try:
            scores = self._trees_for(values).predict(self.schema, values)
        except UnreadableError:
            self._until_trees = np.inf
            return super().predict(values, scratch=scratch)
        self.count(len(values))
        return scores

    def provenance(self, *args: Any, **options: Any) -> Provenance:
        record = super().provenance(*args, **options)
        return replace(record, route=ROUTE) if self._trees and record.route == "general" else record

    def _trees_for(self, values: Array) -> TreeModel:
        """The trees, checked anew whenever rows bring a kind of value that the model may refuse."""
        odd = self._odd
        if not np.isfinite(values.sum()):
            odd = odd | ~np.isfinite(values).all(axis=0)
        if self._trees is None or self._checked is not self.schema or (odd != self._odd).any():
            self._trees = read_trees(self.ex, self.schema, values)
            self._checked, self._odd = self.schema, odd
        return self._trees
