"""Every method assumes that a row has one prediction: whenever asked, and beside any other rows."""

from typing import Any

import numpy as np

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array

REFITTED = (
    "The model was fitted again or changed after this Explainer was made, which still holds its "
    "old predictions. Make a new one: xk.Explainer(model, X, y)."
)
DEPENDS_ON_BATCH = (
    "The model predicts a row differently beside other rows, so its explanations would be wrong. "
    "It computes something from the table that it is given, such as x.mean(), ranks, factorize or "
    "get_dummies. Learn that once from the training data: in a Pipeline step, or in a formula "
    "with center() or standardize()."
)


class _State(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Workers get none of it: a booster's insides may not pickle, or would travel twice."""
        return dict, ()


def fitted_state(source: Any) -> dict[str, Any]:
    """An estimator's attributes. Fitting replaces some, which shows without calling the model."""
    if not hasattr(source, "get_params"):
        return {}
    attributes = getattr(unwrap(source)[1], "__dict__", {})
    return _State((name, value) for name, value in attributes.items() if not callable(value))


def same_state(before: dict[str, Any], now: dict[str, Any]) -> bool:
    return all(now.get(name) is value for name, value in before.items())


def differ(a: Array, b: Array, precision: float) -> bool:
    """Whether two sets of predictions are further apart than even a half-precision network's."""
    rounding = max(1e-4, 32 * precision) * np.abs(a).max()
    return bool((np.abs(a - b) > rounding + 0.02 * np.ptp(a, axis=0)).any())
