"""Turn a fitted object or a function into a :class:`~xaikit.core.model.Model`."""

import contextlib
import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from xaikit.core.adapters.boosters import adapt_bare_booster, skipping_frames
from xaikit.core.adapters.estimators import adapt_estimator, describe_estimator
from xaikit.core.adapters.statsmodels import adapt_statsmodels
from xaikit.core.adapters.torch_modules import adapt_torch, is_torch
from xaikit.core.model import Model, ModelProvider, libraries_of, model_name, no_margin


def adapt(
    model: Any,
    predict: str | Callable[..., Any] | None,
    scale: str,
    columns: Sequence[Hashable] | None,
) -> Model:
    """``columns`` are the names in the user's data, or None if it is an array."""
    if isinstance(model, type):
        raise ValueError(f"{model.__name__} is a class. Pass a fitted instance of it.")
    if predict is not None:
        return _with_predict(model, predict, columns)
    if isinstance(model, ModelProvider):
        return model.as_xaikit_model(scale)
    if "statsmodels" in libraries_of(model):
        return adapt_statsmodels(model, scale, columns)
    if is_torch(model) and not hasattr(model, "classes_"):
        return adapt_torch(model, scale)
    if booster := adapt_bare_booster(model, scale, columns):
        return skipping_frames(booster)
    if any(hasattr(model, name) for name in ("predict", "predict_proba", "decision_function")):
        return skipping_frames(adapt_estimator(model, scale, columns))
    if getattr(model, "refit", None) is False:
        raise ValueError(f"This {model_name(model)} kept no model. Fit it with refit=True.")
    if not callable(model):
        raise TypeError(
            f"Cannot predict with a {model_name(model)}. Call Explainer(model, X) with a fitted "
            "model or a function of a table, or say how to predict with predict=."
        )
    if scale == "link":
        raise no_margin(model)
    return Model(model)


def _with_predict(
    model: Any, predict: str | Callable[..., Any], columns: Sequence[Hashable] | None
) -> Model:
    known = describe_estimator(model, columns) if hasattr(model, "fit") else Model(model)
    if not isinstance(predict, str) and getattr(predict, "__self__", None) is not model:
        # The user's function may prepare the table, so the model's inputs need not be the data's.
        same = set(known.features or ()) == set(columns or ())
        features = known.features if same else None
        known = replace(known, features=features, n_features=None, takes_array=False)
    return replace(known, predict=_bind(model, predict), source=None, predict_encoded=None)


def _bind(model: Any, predict: str | Callable[..., Any]) -> Callable[[Any], Any]:
    """``predict`` is a method's name, a function of a table, or one of the model and a table."""
    function: Any = getattr(model, predict, None) if isinstance(predict, str) else predict
    if not callable(function):
        raise ValueError(
            f"predict={predict!r} is neither a function nor a method of {model_name(model)}."
        )
    try:
        signature = inspect.signature(function)
    except ValueError:  # built-in functions may have no signature
        return partial(function)
    for first in ((),) if isinstance(predict, str) else ((), (model,)):
        with contextlib.suppress(TypeError):
            signature.bind(*first, None)
            return partial(function, *first)
    raise ValueError(f"predict= must take a table, or the model and a table, not {signature}.")
