"""A reader for each library. None imports its library: whoever holds a model already has."""

from collections.abc import Callable
from typing import Any

from xaikit.core.model import UnreadableError, libraries_of, model_name
from xaikit.core.schema import Schema
from xaikit.trees.readers import catboost, lightgbm, sklearn, xgboost
from xaikit.trees.readers.parts import Parts

#: Takes the model, the schema of its table, and whether the margin is wanted as it is.
Reader = Callable[[Any, Schema, bool], Parts]

_BOOSTERS: dict[str, Reader] = {
    "xgboost": xgboost.read,
    "lightgbm": lightgbm.read,
    "catboost": catboost.read,
}


def reader_for(model: Any) -> Reader:
    """The model's reader, found without reading anything."""
    libraries, name = libraries_of(model), model_name(model)
    found = [(library, read) for library, read in _BOOSTERS.items() if library in libraries]
    found += [
        ("sklearn", sklearn.READERS[cls.__name__])
        for cls in type(model).__mro__
        if cls.__name__ in sklearn.READERS and cls.__module__.startswith("sklearn.")
    ]
    if not found:
        raise UnreadableError(
            f"{name} is not a tree, forest or booster of scikit-learn, XGBoost, LightGBM or "
            "CatBoost."
        )
    library, read = found[0]
    for method in ("predict", "predict_proba", "decision_function"):
        owner = next((cls for cls in type(model).__mro__ if method in vars(cls)), None)
        if method in vars(model) or (owner and owner.__module__.partition(".")[0] != library):
            raise UnreadableError(f"{name} has its own {method}, which its trees do not describe.")
    return read
