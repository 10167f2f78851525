"""Decide what is explained: the task, the classes, the outputs, and each output's target."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option, listing, plain, unknown
from xaikit.core.model import Model

TASKS = ("regression", "classification")


@dataclass(frozen=True)
class Outputs:
    task: str | None
    classes: tuple[Hashable, ...] | None
    #: Every output that could be explained, and the positions of those that are.
    names: tuple[Hashable, ...]
    chosen: tuple[int, ...]
    #: Columns in what the model returns. A binary classifier may return only its second class.
    width: int
    scale: str
    #: The model's own labels, which ``y`` may use where ``classes`` renames them.
    own_classes: tuple[Hashable, ...] | None = None

    def pick(self, scores: Array) -> Array:
        """The explained columns of the model's scores."""
        if self.width < len(self.names):
            other = 1 - scores if self.scale == "response" else -scores
            return scores if self.chosen == (1,) else np.hstack([other, scores])[:, self.chosen]
        return scores if self.chosen == tuple(range(self.width)) else scores[:, self.chosen]


def check_pairing(name: str, values: Any, X: Any) -> None:
    """Refuse values for the rows of ``X`` whose labels and positions disagree."""
    if isinstance(values, pd.Series | pd.DataFrame) and isinstance(X, pd.DataFrame):
        index = values.index
        shuffled = not X.index.equals(index) and X.index.is_unique and index.is_unique
        if shuffled and len(index) == len(X) and X.index.isin(index).all():
            raise ValueError(
                f"{name} has the index labels of X in another order, so rows could be paired in "
                f"two ways. Pass {name}.loc[X.index] to pair by label, or {name}.to_numpy() to "
                "pair by position."
            )


def read_y(y: Any, X: Any, n_rows: int) -> pd.DataFrame:
    """A copy of ``y`` with one column per target."""
    if isinstance(y, pd.Series | pd.DataFrame):
        frame = y.to_frame(y.name or "prediction") if isinstance(y, pd.Series) else y
    else:
        array = np.asarray(y)
        if array.ndim not in (1, 2):
            raise ValueError(f"y must hold one target value per row of X, not {y!r:.60}.")
        name = getattr(y, "name", None) or "prediction"
        names = getattr(y, "columns", None) or ([name] if array.size == len(array) else None)
        frame = pd.DataFrame(array, columns=names)
    if len(frame) != n_rows:
        raise ValueError(f"y has {len(frame)} rows, but X has {n_rows}. Pass one target per row.")
    check_pairing("y", y, X)
    if n_missing := int(pd.isna(cells := frame.to_numpy()).any(axis=1).sum()):
        raise ValueError(f"y is missing in {n_missing} rows. Drop them from X and y, or omit y.")
    if cells.dtype.kind == "f" and np.isinf(cells).any():
        raise ValueError("y holds infinity. Drop those rows from X and y, or omit y.")
    return frame.reset_index(drop=True).copy()


def resolve_outputs(
    model: Model,
    scores: Array,
    y: pd.DataFrame | None,
    *,
    task: str | None,
    classes: Sequence[Hashable] | None,
    output: Any,
    scale: str,
) -> Outputs:
    """Combine what the user, the model, ``y`` and a few ``scores`` say, in that order."""
    width = scores.shape[1]
    if task is not None:
        check_option("task", task, TASKS)
    if task == "regression" and classes is not None:
        raise ValueError("classes= goes with task='classification', not with regression.")
    task = task or ("classification" if classes is not None else model.task)
    task = task or _task_from(y, scores, scale)
    several_targets = model.outputs is not None or (y is not None and y.shape[1] == width > 1)
    labels = None
    if task == "classification" and (classes is not None or not several_targets):
        labels = _classes(classes, model, y, width)
        if scale == "response" and not _are_probabilities(scores):
            raise ValueError(
                "A classifier's response is a probability, but the model returned values from "
                f"{scores.min():.3g} to {scores.max():.3g}. For a margin, pass scale='link' (and a "
                "function as predict=); for any other score, pass task='regression'."
            )
    if labels is not None:
        names = labels
    elif model.outputs is not None:
        names = _name_targets(model.outputs, y)
    elif y is not None and y.shape[1] == width:
        names = tuple(y.columns)
        # np.log(y) keeps the name of y, under which the predictions would be misread.
        if model.response and width == 1 and str(names[0]) in model.response.text:
            names = (model.response.text,)
    else:
        names = ("prediction",) if width == 1 else tuple(range(width))
    if len(names) != width and (len(names), width) != (2, 1):
        raise ValueError(
            f"The model returned {width} columns for {len(names)} classes ({listing(names)}). "
            "It must return one column per class; pass classes= in the columns' order. "
            "To explain one class, return them all and name it with output=."
        )
    default = (1,) if labels is not None and len(labels) == 2 else tuple(range(len(names)))
    chosen = default if output is None else (output_position(output, names),)
    # Boosters that keep no labels were fitted on the classes' numbers.
    own = model.classes or (tuple(range(len(names))) if model.source is not None else None)
    return Outputs(task, labels, names, chosen, width, scale, own)


def output_position(output: Any, names: Sequence[Hashable]) -> int:
    if output not in list(names):
        raise unknown("output", output, names)
    return list(names).index(output)


def targets(outputs: Outputs, y: pd.DataFrame) -> Array:
    """What each explained output should have been: the value, or 1 for the row's class."""
    if outputs.task is None:
        raise ValueError(
            "y could be class labels or numbers, and a function does not say which. "
            "Pass task='classification' or task='regression' to Explainer."
        )
    names = [outputs.names[k] for k in outputs.chosen]
    if outputs.classes is not None and y.shape[1] == 1:
        at = _class_positions(outputs.classes, outputs.own_classes or (), y.iloc[:, 0])
        return np.array(np.equal.outer(at, outputs.chosen), dtype=float)
    if outputs.task == "classification" and all(isinstance(name, tuple) for name in names):
        return np.column_stack([y[name[0]] == name[1] for name in names]).astype(float)  # type: ignore[index]
    if y.shape[1] != len(outputs.names):
        raise ValueError(f"y has {y.shape[1]} columns, but the model has {outputs.width} outputs.")
    try:
        values: Array = y.to_numpy(float)[:, outputs.chosen]
    except (TypeError, ValueError):
        raise ValueError("y must be numeric for a regression model.") from None
    return values


def _class_positions(classes: Sequence[Hashable], own: Sequence[Hashable], y: pd.Series) -> Array:
    inverse, distinct = y.factorize()
    observed = distinct.tolist()
    fitting = [list(labels) for labels in (classes, own) if set(observed) <= set(labels)]
    if not fitting:
        raise ValueError(
            f"y holds {listing(label for label in observed if label not in classes)}, but the "
            f"model's classes are {listing(classes)}. Code y as in fitting, or pass classes=."
        )
    at, *others = ([labels.index(label) for label in observed] for labels in fitting)
    if others and others[0] != at:
        raise ValueError(
            f"y could be coded as the model's classes ({listing(own)}) or as classes= "
            f"({listing(classes)}). Choose names that differ from the model's."
        )
    positions: Array = np.array(at)[inverse]
    return positions


def _task_from(y: pd.DataFrame | None, scores: Array, scale: str) -> str | None:
    """The task of a plain function, or None where ``y`` leaves it open."""
    if y is None or y.shape[1] > 1:
        return "regression"
    target, width = y.iloc[:, 0].infer_objects(), scores.shape[1]
    could_be_classifier = scale == "link" or _are_probabilities(scores)
    if target.dtype.kind not in "iuf":
        return "classification" if could_be_classifier else None
    # A few rows nearly always settle it, and spare hashing a million numbers.
    n_values = target.iloc[: 100 + width].nunique()
    n_values = n_values if n_values > max(width, 2) else target.nunique()
    if n_values > max(width, 2) or (target % 1 != 0).any():
        return "regression"
    matches = n_values == width > 1 or (width == 1 and set(target.unique()) == {0, 1})
    return "classification" if could_be_classifier and matches else None


def _are_probabilities(scores: Array) -> bool:
    return bool(((scores >= -1e-6) & (scores <= 1 + 1e-6)).all())


def _classes(
    given: Sequence[Hashable] | None, model: Model, y: pd.DataFrame | None, width: int
) -> tuple[Hashable, ...]:
    if given is not None:
        if not pd.api.types.is_list_like(given, allow_sets=False):
            raise ValueError(f"classes must be a list of labels in order, not {given!r}.")
        labels = tuple(plain(label) for label in given)
        if len(set(labels)) != len(labels) or len(labels) < 2:
            raise ValueError(f"classes must be two or more distinct labels, not {listing(labels)}.")
        if model.classes and labels != model.classes and set(labels) == set(model.classes):
            raise ValueError(
                f"The model orders its classes {listing(model.classes)}. classes= only renames "
                "them, in that order; to explain another class, pass output=."
            )
        return labels
    if model.classes is not None:
        return model.classes
    if y is None:
        return tuple(range(max(width, 2)))
    labels = tuple(plain(label) for label in np.sort(np.asarray(y.iloc[:, 0].unique())))
    # Boosters number their classes, so a test set that lacks one is still unambiguous.
    numbered = tuple(range(max(width, 2)))
    from_zero = model.source is not None or 0 in labels
    return numbered if from_zero and set(labels) < set(numbered) else labels


def _name_targets(outputs: tuple[Any, ...], y: pd.DataFrame | None) -> tuple[Hashable, ...]:
    """Swap the target numbers in (target, class) outputs for the column names of ``y``."""
    if y is None or not all(isinstance(name, tuple) for name in outputs):
        return outputs
    if y.shape[1] != outputs[-1][0] + 1:
        raise ValueError(f"y has {y.shape[1]} columns, but the model has {outputs[-1][0] + 1}.")
    return tuple((y.columns[target], label) for target, label in outputs)
