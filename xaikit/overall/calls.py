"""The class that each row is called, and the cell of the confusion matrix that it falls in."""

import math
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.explainer import Explainer
from xaikit.overall.losses import HasClasses, has_margin, is_multiclass


def call_classes(ex: Explainer, predicted: Array, threshold: Any) -> tuple[Array, float | None]:
    """Rows × outputs of whether the row is called that class, and the threshold if one decides."""
    if is_multiclass(ex):
        if threshold not in (None, 0.5):
            raise ValueError(
                "With several classes each row is called its likeliest. To set a threshold, "
                f"explain one class: Explainer(..., output={ex.outputs[0]!r})."
            )
        return np.equal.outer(predicted.argmax(axis=1), range(len(ex.outputs))), None
    margin = has_margin(ex)
    if threshold is None:
        threshold = 0.0 if margin else 0.5
    value = float(threshold) if isinstance(threshold, Real) else math.nan
    if math.isnan(value) or not (margin or 0 <= value <= 1 or value == math.inf):
        raise ValueError(
            f"threshold must be a {'number' if margin else 'probability'}, not {threshold!r}."
        )
    return predicted >= value, value


def confusion_cells(of: HasClasses, observed: Array, called: Array) -> tuple[Array, list[Hashable]]:
    """Each row's cell, as actual × classes + predicted, and the names of those classes."""
    outputs = of.outputs
    if is_multiclass(of):
        return observed.argmax(axis=1) * len(outputs) + called.argmax(axis=1), list(outputs)
    if len(outputs) > 1:
        raise ValueError(
            f"A confusion matrix needs one target, and these {len(outputs)} outputs span several. "
            f"Choose one with output={outputs[0]!r}."
        )
    others = [label for label in of.classes or () if label != outputs[0]]
    names = [others[0] if len(others) == 1 else f"not {outputs[0]}", outputs[0]]
    return 2 * observed[:, 0].astype(np.intp) + called[:, 0], names
