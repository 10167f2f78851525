"""The coefficients of scikit-learn's linear models."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columnwise.steps import sklearn_name
from xaikit.core.model import UnreadableError, model_name
from xaikit.core.schema import Schema

_KERNEL_MACHINES = {"SVC", "NuSVC", "SVR", "NuSVR"}
_OTHERS = {"LinearSVC", "LinearSVR", "LinearDiscriminantAnalysis", "PLSRegression"}
_ONE_PER_OUTPUT = {"OneVsRestClassifier", "MultiOutputRegressor"}


@dataclass(frozen=True, eq=False)
class LinearForm:
    """``margins = inputs @ weights + intercept``, one column for each that the model gives."""

    weights: Array
    intercept: Array
    #: Whether the response is something other than the margin.
    has_link: bool


def read_linear(model: Any) -> LinearForm:
    name = sklearn_name(model)
    if name == "RANSACRegressor":
        return read_linear(model.estimator_)
    if name in _ONE_PER_OUTPUT:
        forms = [read_linear(part) for part in model.estimators_]
        return LinearForm(
            np.hstack([form.weights for form in forms]),
            np.hstack([form.intercept for form in forms]),
            any(form.has_link for form in forms),
        )
    if name in _KERNEL_MACHINES and model.kernel == "linear":
        if len(getattr(model, "classes_", ())) > 2:
            raise UnreadableError(
                f"{name} counts votes between pairs of classes, so its margin is not linear."
            )
    elif name not in _OTHERS and not type(model).__module__.startswith("sklearn.linear_model."):
        raise UnreadableError(f"{model_name(model)} is not a known linear model.")
    coefficients = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.ascontiguousarray(np.atleast_2d(coefficients).T, dtype=float)
    intercept = np.zeros(weights.shape[1]) + getattr(model, "intercept_", 0.0)
    if name == "PLSRegression":
        intercept -= model._x_mean @ weights
    link = getattr(getattr(model, "_base_loss", None), "link", None)
    has_link = hasattr(model, "classes_") or type(link).__name__ not in ("NoneType", "IdentityLink")
    if name == "SGDOneClassSVM":  # it predicts ±1
        return LinearForm(weights, intercept - model.offset_, True)
    return LinearForm(weights, intercept, has_link)


def taking_margins(model: Any, form: LinearForm) -> Any:
    """A copy of the model that takes margins as its inputs, and so applies only its own link."""
    if "coef_" not in vars(model):
        raise UnreadableError(f"The link of {model_name(model)} cannot be applied on its own.")
    twin, n_margins = copy.copy(model), len(form.intercept)
    twin.coef_ = np.eye(n_margins) if model.coef_.ndim == 2 else np.ones(1)
    twin.intercept_, twin.n_features_in_ = 0.0, n_margins
    vars(twin).pop("feature_names_in_", None)
    return twin


def as_numbers(schema: Schema, values: Array) -> Array:
    """Encoded rows as the numbers that a linear model multiplies; labels may be numbers too."""
    if schema.all_float:
        return values
    numbers = values.copy()
    for j, column in enumerate(schema.columns):
        if not (column.is_number or column.boolean):
            numbers[:, j] = np.asarray(column.decode(values[:, j]), dtype=float)
    return numbers
