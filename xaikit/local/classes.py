"""Which class a classifier predicts, from the outputs that an explainer explains."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array, listing
from xaikit.core.explainer import Explainer
from xaikit.core.model import model_name

#: A score that equals a threshold counts as above it.
_TIE = 1e-12


class UndecidedError(ValueError):
    """The explained outputs do not tell which class is predicted. The message says why."""


@dataclass(frozen=True)
class Decision:
    """The rule by which a model turns its scores into a class."""

    classes: tuple[Any, ...]
    #: Whether scores are margins, and not probabilities.
    link: bool
    #: Of two classes: the position of the first explained one, and the score at which it wins.
    explained: int = 0
    threshold: float | None = None

    @classmethod
    def of(cls, ex: Explainer) -> "Decision":
        if ex.classes is None:
            raise UndecidedError("This model has no classes.")
        link = ex.scale == "link"
        if len(ex.classes) > 2 and ex.outputs != ex.classes:
            raise UndecidedError(
                f"The predicted class depends on all of {listing(ex.classes)}, and this explainer "
                "has one. Leave output= out of it."
            )
        final = unwrap(ex.adapter.source)[1]
        scale = _deciding_scale(final) or ex.scale
        if scale != ex.scale:
            raise UndecidedError(
                f"{model_name(final)} does not choose its class by the scores that this explainer "
                f"has. Use Explainer(..., scale={scale!r})."
            )
        if len(ex.classes) > 2:
            return cls(ex.classes, link)
        explained = ex.classes.index(ex.outputs[0])
        threshold = getattr(final, "best_threshold_", getattr(final, "threshold", "auto"))
        if not _has_threshold(final) or threshold == "auto":
            return cls(ex.classes, link, explained, 0.0 if link else 0.5)
        scorer = getattr(final, "_curve_scorer", None)
        label = final.pos_label if scorer is None else scorer._get_pos_label()
        threshold = float(threshold) - _TIE
        if explained != (1 if label is None else ex.classes.index(label)):
            threshold = -threshold if link else 1 - threshold
        return cls(ex.classes, link, explained, threshold)

    def scores(self, outputs: Array) -> Array:
        """Rows × all classes, of which the highest is predicted."""
        if self.threshold is None:
            return outputs
        own, t = outputs[:, 0], self.threshold
        pair = [own - t, t - own] if self.link else [own * (1 - t), (1 - own) * t]
        return np.column_stack(pair[::-1] if self.explained else pair)


def _has_threshold(final: Any) -> bool:
    return _is_a(final, "BaseThresholdClassifier")


def _deciding_scale(final: Any) -> str | None:
    """The scale on which a model picks its class, if the other may disagree."""
    if _is_a(final, "BaseSVC"):  # its probabilities come from a separate fit
        return "link"
    if _has_threshold(final):
        by_probability = final.response_method != "decision_function"
        return "response" if by_probability and hasattr(final, "predict_proba") else "link"
    return None


def _is_a(model: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(model).__mro__)
