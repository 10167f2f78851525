"""Which class a classifier predicts, from the outputs that an explainer explains."""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.explainer import Explainer


def class_scores(ex: Explainer, scores: Array) -> Array | None:
    """Rows × all classes, of which the highest is predicted. None if the outputs cannot tell."""
    if ex.classes is None or ex.outputs == ex.classes:
        return None if ex.classes is None else scores
    if len(ex.classes) > 2:
        return None
    other = 1 - scores if ex.scale == "response" else -scores
    return np.hstack([other, scores] if ex.outputs[0] == ex.classes[1] else [scores, other])
