"""Losses by name, the user's own, and scikit-learn's scorers, all as functions of predictions."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from xaikit.core.checks import Array, unknown
from xaikit.core.explainer import Explainer
from xaikit.core.model import model_name

#: Takes targets, predictions and weights (or None). Lower is better.
LossFunction = Callable[[Array, Array, Array | None], Any]
#: Probabilities are kept this far from zero in the log loss, as in scikit-learn.
_TINY = float(np.finfo(float).eps)


def mse(y: Array, p: Array, w: Array | None) -> float:
    return float(np.average((y - p) ** 2, weights=w))


def rmse(y: Array, p: Array, w: Array | None) -> float:
    return float(np.sqrt(mse(y, p, w)))


def mae(y: Array, p: Array, w: Array | None) -> float:
    return float(np.average(np.abs(y - p), weights=w))


def log_loss(y: Array, p: Array, w: Array | None) -> float:
    return float(np.average(surprise(y, p), weights=w))


def surprise(y: Array, p: Array) -> Array:
    """Each row's log loss."""
    of_truth = np.where(y, p, 1 - p) if y.ndim == 1 else np.einsum("ik,ik->i", y, p)
    return np.asarray(-np.log(np.clip(of_truth, _TINY, 1 - _TINY)))


def error_rate(y: Array, p: Array, w: Array | None, threshold: float = 0.5) -> float:
    wrong = (p >= threshold) != y if y.ndim == 1 else y.argmax(axis=1) != p.argmax(axis=1)
    return float(np.average(wrong, weights=w))


def one_minus_auc(y: Array, p: Array, w: Array | None) -> float:
    """The chance that a negative row outscores a positive one, with ties counting half."""
    positive = y == 1
    if positive.all() or not positive.any():
        return np.nan
    negatives, positives = p[~positive], p[positive]
    if w is None:
        negatives.sort()
        positives.sort()
        running = np.arange(len(negatives) + 1.0)
    else:
        order = np.argsort(negatives)
        negatives, running = negatives[order], np.append(0, w[~positive][order].cumsum())
    below = running[negatives.searchsorted(positives, "left")]
    not_above = running[negatives.searchsorted(positives, "right")]
    beaten = below + not_above
    mean = beaten.sum() / len(beaten) if w is None else np.average(beaten, weights=w[positive])
    return float(1 - mean / 2 / running[-1])


LOSSES: dict[str, LossFunction] = {
    "rmse": rmse,
    "mse": mse,
    "mae": mae,
    "brier": mse,
    "log_loss": log_loss,
    "error_rate": error_rate,
    "one_minus_auc": one_minus_auc,
}
_FOR_CLASSES = ("brier", "log_loss", "error_rate", "one_minus_auc")


@dataclass(frozen=True, eq=False)
class Losses:
    """Several losses of one explainer's predictions."""

    #: Each loss's name, and the output that it judges; None for all classes together.
    measures: tuple[tuple[str, Hashable], ...]
    #: For each measure, its function and the column or columns that this takes.
    functions: tuple[tuple[LossFunction, int | slice], ...]
    targets: Array
    weights: Array | None
    #: The ``loss`` argument that gives these.
    recorded: Any

    def of(self, positions: Array, scores: Array, strict: bool = True) -> Array:
        """Versions × measures, for ``scores`` that are versions × rows × outputs.

        An undefined loss is an error if ``strict``, and otherwise NaN.
        """
        y = self.targets[positions]
        weights = None if self.weights is None else self.weights[positions]
        losses = np.array(
            [[float(f(y[:, k], p[:, k], weights)) for f, k in self.functions] for p in scores]
        )
        for m in np.flatnonzero(~np.isfinite(losses).all(axis=0) & strict):
            cause = "It gave no finite number. Use another loss."
            if not np.ptp(y[:, self.functions[m][1]], axis=0).all():
                cause = "y does not vary in them: use more rows (max_rows=None), or another loss."
            raise ValueError(
                f"The loss {self.measures[m][0]} is undefined on these {len(y):,} rows. {cause}"
            )
        return losses


def has_margin(ex: Explainer) -> bool:
    return ex.task == "classification" and ex.scale == "link"


class HasClasses(Protocol):
    @property
    def outputs(self) -> tuple[Hashable, ...]: ...
    @property
    def classes(self) -> tuple[Hashable, ...] | None: ...


def is_multiclass(ex: HasClasses) -> bool:
    """Whether the outputs are all the classes, of more than two."""
    return ex.classes is not None and len(ex.outputs) == len(ex.classes) > 2


def observed_targets(ex: Explainer, needed_by: str, *, ranks: bool = False) -> Array:
    """Rows × outputs of targets. A method that only ``ranks`` rows can use a class's margin."""
    if ranks and has_margin(ex):
        ex = copy.copy(ex)
        ex.scale = "response"
    return ex.targets(needed_by)


def resolve_losses(ex: Explainer, loss: Any, needed_by: str) -> Losses:
    """``loss`` is a name, function or scorer; a list of them; or ``{name: one of them}``."""
    targets = observed_targets(ex, needed_by, ranks=True)
    if loss is None and ex.task != "classification":
        loss = "rmse"
    elif loss is None:
        loss = "log_loss" if is_multiclass(ex) and not has_margin(ex) else "one_minus_auc"
    if isinstance(loss, Mapping):
        named = {str(name): item for name, item in loss.items()}
    else:
        items = list(loss) if isinstance(loss, list | tuple) else [loss]
        named = {_name(item): item for item in items}
        if len(named) < len(items):
            raise ValueError("Two losses have the same name. Pass them as {name: loss}.")
    if not named:
        raise ValueError("No loss was named. Name at least one, or leave loss= out.")
    measures: list[tuple[str, Hashable]] = []
    functions: list[tuple[LossFunction, int | slice]] = []
    for name, item in named.items():
        function, joint = _function(ex, item)
        if joint and is_multiclass(ex):
            measures.append((name, None))
            functions.append((function, slice(None)))
        else:
            measures += [(name, output) for output in ex.outputs]
            functions += [(function, k) for k in range(len(ex.outputs))]
    return Losses(tuple(measures), tuple(functions), targets, ex.sample_weight, loss)


def _name(loss: Any) -> str:
    return loss if isinstance(loss, str) else model_name(getattr(loss, "_score_func", loss))


def _function(ex: Explainer, loss: Any) -> tuple[LossFunction, bool]:
    """The loss as a function, and whether it can judge several classes together."""
    if isinstance(loss, str) and loss in LOSSES:
        if loss in _FOR_CLASSES and ex.task != "classification":
            raise ValueError(f"The loss {loss} is for classifiers. Use rmse, mse or mae.")
        if has_margin(ex) and loss == "error_rate":
            return partial(error_rate, threshold=0.0), True
        if has_margin(ex) and loss != "one_minus_auc":
            raise ValueError(
                f"The loss {loss} needs probabilities, and this explainer gives a margin. "
                "Use one_minus_auc or error_rate, or an explainer with scale='response'."
            )
        return LOSSES[loss], loss in ("log_loss", "error_rate")
    if isinstance(loss, str):
        from sklearn.metrics import get_scorer, get_scorer_names

        if loss not in get_scorer_names():
            raise unknown("loss", loss, [*LOSSES, *get_scorer_names()])
        return partial(_scored, get_scorer(loss), *_kind_of_model(ex, own_labels=False)), True
    if hasattr(loss, "_score_func"):
        return partial(_scored, loss, *_kind_of_model(ex, own_labels=True)), True
    if not callable(loss):
        raise ValueError(f"A loss is a name, a function or a scorer, not {loss!r:.60}.")
    _check_own(ex, loss)
    return partial(_own, loss), True


def _check_own(ex: Explainer, loss: Any) -> None:
    name, module = model_name(loss), str(getattr(loss, "__module__", ""))
    if module.startswith("sklearn.metrics") and name.endswith("_score"):
        raise ValueError(
            f"{name} rises as the model gets better, so it is no loss. Pass its scorer's name, "
            "such as loss='roc_auc', or wrap it in sklearn.metrics.make_scorer."
        )
    weights = {} if ex.sample_weight is None else {"sample_weight": None}
    try:
        inspect.signature(loss).bind(None, None, **weights)
    except TypeError:
        raise ValueError(
            f"The loss {name} must take (y, prediction{', sample_weight=' * bool(weights)})."
        ) from None
    except ValueError:  # built-in functions may have no signature
        pass


def _own(loss: Callable[..., Any], y: Array, p: Array, w: Array | None) -> Any:
    return loss(y.copy(), p.copy(), **({} if w is None else {"sample_weight": w.copy()}))


def _kind_of_model(ex: Explainer, own_labels: bool) -> tuple[Array | None, int, bool]:
    """The classes that a scorer sees, the place of the explained one, and if scores are margins.

    A scorer that goes by name sees the explained class as 1, which is what ``"f1"`` expects.
    """
    if ex.task != "classification":
        return None, 0, False
    classes, positive = np.arange(len(ex.outputs) if is_multiclass(ex) else 2), 1
    if own_labels and ex.classes is not None and len(ex.classes) == len(classes):
        classes, positive = np.array(ex.classes), ex.classes.index(ex.outputs[0])
    return classes, positive, has_margin(ex)


def _scored(
    scorer: Any, classes: Array | None, positive: int, margin: bool, y: Array, p: Array, w: Any
) -> float:
    weights = {} if w is None else {"sample_weight": w}
    if classes is None:
        return -float(scorer(_Predicted(p, None, margin), p[:, None], y, **weights))
    if y.ndim == 1:
        y, p = (np.column_stack(pair) for pair in ((1 - y, y), (-p if margin else 1 - p, p)))
        y, p = (y, p) if positive else (y[:, ::-1], p[:, ::-1])
    return -float(scorer(_Predicted(p, classes, margin), p, classes[y.argmax(axis=1)], **weights))


class _Predicted:
    """Stands in for the estimator, so that a scorer judges predictions already made."""

    def __init__(self, scores: Array, classes: Array | None, margin: bool) -> None:
        self.scores, self.classes_ = scores, classes
        if classes is not None:
            # Scorers ask which of the two methods exists, and then look at its name.
            name = "decision_function" if margin else "predict_proba"
            answer = scores[:, 1] if margin and len(classes) == 2 else scores

            def method(X: Any) -> Array:
                return answer

            method.__name__ = name
            setattr(self, name, method)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.classes_ is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))

    def predict(self, X: Any) -> Any:
        return self.scores if self.classes_ is None else self.classes_[self.scores.argmax(axis=1)]
