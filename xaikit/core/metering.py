"""An explainer that counts the rows put to its model, whichever way a method asks."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.explainer import Explainer
from xaikit.core.schema import Schema, same_cells

_PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Metered(Explainer):
    """``model_rows`` grows with ``predict``, with every ``Evaluator``, and with ``model`` itself.

    Predicting the data as a whole, or the ``explained`` rows, is free, as in every budget.
    """

    def __init__(self, ex: Explainer, explained: Array) -> None:
        vars(self).update(vars(ex))
        del self.model
        self.unmetered, self.model_rows, self._explained = ex, 0, explained

    def predict_encoded(self, schema: Schema, values: Array, *, scratch: bool = False) -> Array:
        if is_same(values, self.data.values):
            return self.unmetered.predictions.copy()
        if not is_same(values, self._explained):
            self.model_rows += len(values)
        return super().predict_encoded(schema, values, scratch=scratch)

    @functools.cached_property
    def model(self) -> Any:
        """A stand-in of the model's own class, since other libraries go by that."""
        model = self.unmetered.model
        names = [name for name in _PREDICTING if hasattr(model, name)]
        if not names:
            return self._counting(model) if callable(model) else model
        twin = copy.copy(model)
        vars(twin).update({name: self._counting(getattr(model, name)) for name in names})
        return twin

    def _counting(self, predict: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(predict)
        def counted(*arguments: Any, **options: Any) -> Any:
            scores = predict(*arguments, **options)
            self.model_rows += (np.shape(scores) or (1,))[0]
            return scores

        return counted


def is_same(a: Array, b: Array) -> bool:
    """Whether two sets of encoded rows are identical."""
    return a.shape == b.shape and bool(same_cells(a, b).all())
