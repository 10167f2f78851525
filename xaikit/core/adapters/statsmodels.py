"""statsmodels results, fitted from a formula or from a design matrix."""

import inspect
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, plain
from xaikit.core.model import Model, no_margin, not_fitted

_IDENTITY_LINK = {"RegressionModel", "RLM", "MixedLM"}


def adapt_statsmodels(results: Any, scale: str, columns: Sequence[Hashable] | None) -> Model:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise not_fitted(results)
    model = results.model
    kinds = {cls.__name__ for cls in type(model).__mro__}
    options: dict[str, Any] = {}
    if scale == "link" and not kinds & _IDENTITY_LINK:
        if "which" not in inspect.signature(model.predict).parameters or "OrderedModel" in kinds:
            raise no_margin(model)
        options["which"] = "linear"
    classes = _classes(model, kinds)
    # Multinomial models fix the first class's margin at zero, and may leave it out.
    width = len(classes) if classes and "MultinomialModel" in kinds else None
    task = "classification" if classes else "regression"
    if getattr(model, "formula", None) is not None:
        predict = partial(_predict, results, options, None, width)
        ignored = (str(model.formula).partition("~")[0].strip(),)
        return Model(predict, task, classes, ignored=ignored, source=results)
    names, constant = _design(model, columns)
    return Model(
        partial(_predict, results, options, constant, width),
        task,
        classes,
        features=names,
        source=results,
    )


def _classes(model: Any, kinds: set[str]) -> tuple[Hashable, ...] | None:
    if "MultinomialModel" in kinds:
        labels = np.asarray(model.data.orig_endog)
        if labels.ndim == 2 and labels.shape[1] > 1:  # a formula's indicator columns
            return tuple(_level(name) for name in model.data.orig_endog.columns)
        return tuple(plain(label) for label in np.unique(labels))
    if "OrderedModel" in kinds:
        return tuple(plain(label) for label in model.labels)
    binomial = type(getattr(model, "family", None)).__name__ == "Binomial"
    if not ("BinaryModel" in kinds or binomial) or not np.isin(model.endog, (0, 1)).all():
        return None
    if isinstance(model.endog_names, list) and "[" in model.endog_names[0]:
        # A formula codes a text response as two indicators, and the first is the success.
        return tuple(_level(name) for name in reversed(model.endog_names))
    return (0, 1)


def _level(indicator: str) -> str:
    return indicator.partition("[")[2].removesuffix("]")


def _design(
    model: Any, columns: Sequence[Hashable] | None
) -> tuple[tuple[Hashable, ...] | None, tuple[int, float, int] | None]:
    """The inputs' names, and the position, value and width of a design with a constant column."""
    exog, at = model.data.orig_exog, model.data.const_idx
    names = list(exog.columns) if hasattr(exog, "columns") and columns is not None else None
    constant = None
    if at is not None and np.ptp(model.exog[:, at]) == 0:
        constant = (int(at), float(model.exog[0, at]), model.exog.shape[1])
        if names is not None and columns is not None and names[at] not in columns:
            del names[at]
    return None if names is None else tuple(names), constant


def _predict(
    results: Any,
    options: dict[str, Any],
    constant: tuple[int, float, int] | None,
    width: int | None,
    table: Any,
) -> Array:
    if getattr(results.model, "formula", None) is None:
        table = np.asarray(table, dtype=float)
        if constant is not None and table.shape[1] == constant[2] - 1:
            table = np.insert(table, constant[0], constant[1], axis=1)
    scores = np.asarray(results.predict(table, **options))
    if width is not None and scores.shape[1] == width - 1:
        scores = np.insert(scores, 0, 0.0, axis=1)
    return scores
