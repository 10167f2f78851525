"""Every method assumes that a row has one prediction: whenever asked, and beside any other rows."""

from __future__ import annotations

import operator
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import xxhash

from xaikit.core.checks import Array

REFITTED = (
    "The model was fitted again or changed after this Explainer was made, which still holds its "
    "old predictions. Make a new one: xk.Explainer(model, X, y)."
)
DEPENDS_ON_BATCH = (
    "The model predicts a row differently beside other rows, so its explanations would be wrong. "
    "It computes something from the table that it is given, such as x.mean(), ranks, factorize or "
    "get_dummies. Learn that once from the training data: in a Pipeline step, or in a formula "
    "with center() or standardize(). Nearest neighbours break ties by the table's size, unless "
    "algorithm='ball_tree'."
)

_SCALARS = {type(None), bool, int, float, str}
_INERT = {"builtins", "numpy", "pandas", "scipy", "collections", "ctypes"}
_BOOSTERS = {"xgboost", "lightgbm", "catboost"}
#: Of a longer list only the ends are looked at, and of a larger array this many cells.
_ITEMS, _CELLS = 32, 2**14


class State:
    """What can be seen of a model without calling it: its attributes, and its arrays' contents."""

    def __init__(self, *parts: Any) -> None:
        #: Whether it holds the user's own code, or a booster: neither shows all its changes.
        self.has_code = self.has_booster = False
        self._has_neighbors = False
        self._objects: list[Any] = []
        self._marks: list[int] = []
        self._look(parts, set())
        #: Ties among nearest neighbours fall by the table's size and the number of threads. Each
        #: way is the model's own, and without the user's code nothing else is likely to differ.
        self.may_tie = self._has_neighbors and not self.has_code

    def same_as(self, other: State) -> bool:
        alike = self._marks == other._marks and len(self._objects) == len(other._objects)
        return alike and all(map(operator.is_, self._objects, other._objects))

    def __reduce__(self) -> tuple[Any, ...]:
        """It comes back as None: in another process, every object is another."""
        return type(None), ()

    def _look(self, values: Any, seen: set[int]) -> None:
        self._objects += values
        for value in values:
            if type(value) not in _SCALARS and id(value) not in seen:
                seen.add(id(value))
                self._look(self._inside(value), seen)

    def _inside(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype.kind == "f":  # partial_fit writes into the arrays that it has
                cells = value if value.size <= _CELLS else value.flat[:: value.size // _CELLS]
                self._marks.append(xxhash.xxh3_64_intdigest(cells.tobytes()))
            return ()
        if isinstance(value, list | tuple):
            self._marks.append(len(value))
            return value if len(value) <= _ITEMS else (value[0], value[-1])
        if isinstance(value, MethodType):
            return (value.__self__,)
        origin = value if isinstance(value, FunctionType) else type(value)
        library = str(origin.__module__).partition(".")[0]
        if library == "statsmodels":
            self._inside(np.asarray(getattr(value, "params", ())))
        elif library == "sklearn" or library in _BOOSTERS:
            self.has_booster |= library != "sklearn"
            if type(value).__name__ == "Booster":
                count = value.num_boosted_rounds if library == "xgboost" else value.num_trees
                self._marks.append(count())
            attributes = dict(getattr(value, "__dict__", {}))
            self._has_neighbors |= "n_neighbors" in attributes
            attributes.pop("_transformers_feature_names_out", None)  # set at every transform
            return attributes.values()
        elif library not in _INERT:
            self.has_code = True
        return ()


def moved(a: Array, b: Array, precision: float) -> bool:
    """Whether two answers to the same table differ by more than the order of a sum explains."""
    return bool((np.abs(a - b) > 32 * precision * np.abs(a).max() + 1e-6 * np.ptp(a, axis=0)).any())


def differ(a: Array, b: Array, precision: float) -> bool:
    """Whether two sets of predictions are further apart than even a half-precision network's."""
    rounding = max(1e-4, 32 * precision) * np.abs(a).max()
    return bool((np.abs(a - b) > rounding + 0.02 * np.ptp(a, axis=0)).any())
