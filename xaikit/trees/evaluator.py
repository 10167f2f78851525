"""The way from a method's evaluator to its model's trees."""

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, libraries_of
from xaikit.core.provenance import Provenance
from xaikit.core.schema import Schema
from xaikit.trees.model import ROUTE, TreeModel
from xaikit.trees.reading import is_tree_model, odd_columns, read_trees

#: Reading a model costs about as much as having it predict this many rows.
START_ROWS = 10_000
#: What one call of a model costs, in rows.
CALL_ROWS = 300


@dataclass(frozen=True)
class _Checked:
    """The trees, or None if they failed, and the levels and odd values that they have met."""

    trees: TreeModel | None
    schema: Schema
    odd: Array


_CHECKED: WeakKeyDictionary[Evaluator, _Checked] = WeakKeyDictionary()


def trees_for(run: Evaluator, *tables: Array) -> TreeModel | None:
    """The model's trees, if they give its predictions for encoded rows such as these.

    They are checked once for each evaluator, and again whenever rows bring a kind of value that
    the model may refuse.
    """
    last = _CHECKED.get(run)
    if (last and not last.trees) or not (last or is_tree_model(run.ex)):
        return None
    odd = np.any([*map(odd_columns, tables), *([last.odd] if last else [])], axis=0)
    if last is None or last.schema is not run.schema or (odd != last.odd).any():
        try:
            last = _Checked(read_trees(run.ex, run.schema, *tables), run.schema, odd)
        except UnreadableError:
            last = _Checked(None, run.schema, odd)
        _CHECKED[run] = last
    return last.trees


def route_of(run: Evaluator) -> str:
    """For provenance: whether :func:`trees_for` gave this evaluator trees."""
    return ROUTE if run in _CHECKED and _CHECKED[run].trees else "general"


class TreeEvaluator(Evaluator):
    """An :class:`~xaikit.Evaluator` for any model, which gives the same numbers.

    On large jobs it predicts from the trees of scikit-learn and LightGBM. XGBoost and CatBoost are
    as fast themselves, and a Pipeline's time goes to its steps.
    """

    def __init__(self, ex: Explainer) -> None:
        super().__init__(ex)
        steps, final = unwrap(ex.adapter.source)
        slower = not steps and not libraries_of(final) & {"xgboost", "catboost"}
        self._until_trees = START_ROWS if slower and is_tree_model(ex) else np.inf

    def predict(self, values: Array, *, scratch: bool = False) -> Array:
        self._until_trees -= len(values) + CALL_ROWS
        if self._until_trees > 0 or not len(values) or not (trees := trees_for(self, values)):
            return super().predict(values, scratch=scratch)
        self.count(len(values))
        return trees.predict(self.schema, values)

    def provenance(self, *args: Any, **options: Any) -> Provenance:
        record = super().provenance(*args, **options)
        return replace(record, route=route_of(self)) if record.route == "general" else record
