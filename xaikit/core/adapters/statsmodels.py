"""statsmodels results, fitted from a formula or from a design matrix."""

import inspect
import re
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, plain
from xaikit.core.containers import to_pandas
from xaikit.core.model import Model, Response, model_name, no_margin, not_fitted

_IDENTITY_LINK = {"RegressionModel", "RLM", "MixedLM"}


def adapt_statsmodels(results: Any, scale: str, columns: Sequence[Hashable] | None) -> Model:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise not_fitted(results)
    model = results.model
    kinds = {cls.__name__ for cls in type(model).__mro__}
    if "TimeSeriesModel" in kinds:
        raise ValueError(
            f"{model_name(model)} forecasts a series, and does not predict from a table's rows. "
            "Pass a function of a table as predict=."
        )
    options: dict[str, Any] = {}
    if scale == "link" and not kinds & _IDENTITY_LINK:
        if "which" not in inspect.signature(model.predict).parameters or "OrderedModel" in kinds:
            raise no_margin(model)
        options["which"] = "linear"
    classes = _classes(model, kinds)
    # Multinomial models fix the first class's margin at zero, and may leave it out.
    width = len(classes) if classes and "MultinomialModel" in kinds else None
    task = "classification" if classes else "regression"
    response = None if classes else _response(model)
    if getattr(model, "formula", None) is not None:
        if columns is None:
            raise ValueError("A formula model reads columns by name. Pass X as a DataFrame.")
        predict = partial(_predict, results, options, None, width)
        name = _response_name(model)
        on_right = re.search(rf"\b{re.escape(name)}\b", str(model.formula).partition("~")[2])
        ignored = () if on_right else (name,)
        return Model(predict, task, classes, ignored=ignored, source=results, response=response)
    design = _design(results)
    return Model(
        partial(_predict, results, options, design, width),
        task,
        classes,
        features=None if columns is None else _features(model, design.at, columns),
        source=results,
        response=response,
    )


class _Design(NamedTuple):
    """A design matrix's width, and its constant column, which the user's data may leave out."""

    width: int
    at: int | None
    value: float

    def complete(self, table: Any) -> Array:
        matrix = to_pandas(table, "X").to_numpy(float) if hasattr(table, "columns") else table
        if self.at is not None and matrix.shape[1] == self.width - 1:
            return np.insert(np.asarray(matrix, dtype=float), self.at, self.value, axis=1)
        if matrix.shape[1] != self.width:
            raise ValueError(
                f"X has {matrix.shape[1]} columns, but the model was fitted on {self.width}"
                f"{'' if self.at is None else ', one of them a constant'}. Pass those columns."
            )
        return np.asarray(matrix, dtype=float)


def _features(
    model: Any, constant: int | None, columns: Sequence[Hashable]
) -> tuple[Hashable, ...] | None:
    if hasattr(model.data.orig_exog, "columns"):
        names = list(model.data.orig_exog.columns)
    elif model.exog is None and model.data.xnames and "x1" not in model.data.xnames:
        names = list(model.data.xnames)
    else:  # fitted on an array
        return None
    return tuple(name for j, name in enumerate(names) if j != constant or name in columns)


def _design(results: Any) -> _Design:
    model = results.model
    at = model.data.const_idx
    if model.exog is None:  # saved with remove_data=True
        width = len(results.params) - getattr(model, "k_extra", 0)
        return _Design(width, None if at is None else int(at), 1.0)
    if at is None or np.ptp(model.exog[:, at]) != 0:
        return _Design(model.exog.shape[1], None, 1.0)
    return _Design(model.exog.shape[1], int(at), float(model.exog[0, at]))


def _classes(model: Any, kinds: set[str]) -> tuple[Hashable, ...] | None:
    if "OrderedModel" in kinds:
        return tuple(plain(label) for label in model.labels)
    if "MultinomialModel" in kinds:
        if model.endog is None:
            return tuple(_level(model, str(name)) for name in model._ynames_map.values())
        labels = model.data.orig_endog
        if np.ndim(labels) == 2 and labels.shape[1] > 1:  # one indicator column per class
            names = getattr(labels, "columns", range(labels.shape[1]))
            return tuple(_level(model, name) for name in names)
        # Categories keep their own order, so each class is read from a row that has it.
        first = np.unique(model.endog, return_index=True)[1]
        return tuple(map(_whole, np.asarray(labels).ravel()[first].tolist()))
    binomial = type(getattr(model, "family", None)).__name__ == "Binomial"
    if not ("BinaryModel" in kinds or binomial):
        return None
    if model.endog is not None and not np.isin(model.endog, (0, 1)).all():
        return None
    from_formula = getattr(model, "formula", None) is not None
    if from_formula and isinstance(model.endog_names, list) and "[" in model.endog_names[0]:
        # A formula codes a text response as two indicators, and the first is the success.
        return tuple(_level(model, name) for name in reversed(model.endog_names))
    return (0, 1)


def _response(model: Any) -> Response | None:
    """What is predicted, if that is not a column as it stands: a function of one, or a rate."""
    left = str(getattr(model, "formula", None) or "").partition("~")[0].strip()
    computed = not re.fullmatch(r"\w*|Q\([^()]*\)|`[^`]*`", left)
    # Rows are predicted with no offset. An exposure is one too, and is kept as its logarithm.
    shifts = [name for name in ("exposure", "offset") if np.any(getattr(model, name, 0))]
    if model.endog is None or np.ndim(model.endog) != 1 or not (computed or shifts):
        return Response(left) if computed else None
    text, fitted = left or str(model.endog_names), np.asarray(model.endog, float)
    raw = _columns_in(left, getattr(model.data, "frame", ())) if computed else []
    offset = sum(getattr(model, name) for name in shifts)
    link = type(model.family.link).__name__.lower() if hasattr(model, "family") else "log"
    if shifts and link == "log":
        divisor = "exposure" if "exposure" in shifts else "exp(offset)"
        return Response(f"{text} / {divisor}", fitted / np.exp(offset), (*raw, fitted))
    if shifts and link == "identity":
        return Response(f"{text} − offset", fitted - offset, (*raw, fitted))
    return Response(text, fitted, tuple(raw)) if computed else None


def _columns_in(code: str, frame: Any) -> list[Array]:
    """The numbers in each column that a piece of a formula names."""
    used = (n for n in frame if re.search(rf"(?<![\w.]){re.escape(str(n))}(?![\w(])", code))
    columns = (pd.to_numeric(pd.Series(frame[name]), errors="coerce").dropna() for name in used)
    return [column.to_numpy(float) for column in columns if len(column)]


def _response_name(model: Any) -> str:
    """The column on the formula's left, also inside one call, as in ``np.log(price)``."""
    left = str(model.formula).partition("~")[0].strip()
    call = re.fullmatch(r"""[\w.]+\(\s*(?:["'](.+)["']|(\w+))\s*\)""", left)
    return (call[1] or call[2]) if call else left


def _level(model: Any, indicator: Any) -> Hashable:
    """The label in a name such as ``y[yes]``, in the type that the response column gave it."""
    if getattr(model, "formula", None) is None:
        return cast(Hashable, plain(indicator))
    text = indicator.partition("[")[2].removesuffix("]") or indicator
    frame, name = getattr(model.data, "frame", None), _response_name(model)
    labels = pd.Series(frame[name]).unique() if frame is not None and name in frame else ()
    return cast(Hashable, next((plain(label) for label in labels if str(label) == text), text))


def _whole(label: Any) -> Any:
    """A formula turns integer labels into floats."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _predict(
    results: Any, options: dict[str, Any], design: _Design | None, width: int | None, table: Any
) -> Array:
    table = to_pandas(table, "X") if design is None else design.complete(table)
    try:
        scores = np.asarray(results.predict(table, **options))
    except Exception as error:  # each formula engine has its own class of error
        if design is None and (absent := re.search(r"name ('.+') is not defined", str(error))):
            raise ValueError(
                f"X lacks the column {absent[1]}, which the formula uses. Add or rename it."
            ) from error
        raise
    if width is not None and scores.shape[1] == width - 1:
        scores = np.insert(scores, 0, 0.0, axis=1)
    return scores
