"""Fitting the model again on altered training data."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import N_PROBES, Explainer
from xaikit.core.model import libraries_of, model_name
from xaikit.core.outputs import read_y
from xaikit.core.randomness import generator
from xaikit.core.schema import Schema, Table
from xaikit.overall.sampling import Sample
from xaikit.overall.typical import typical_values

#: Refits that differ by chance alone, to show how much of a change is the fitting's own noise.
NOISE_FITS = 4
#: Training rows on which such refits are compared with the model itself.
N_COMPARED = 200


@dataclass(frozen=True)
class Change:
    """How one refit's training data differs. The default changes nothing."""

    without_columns: Sequence[int] = ()
    without_row: int | None = None
    #: Above zero, the rows come in another order and the model gets another seed.
    reshuffle: int = 0


@dataclass(frozen=True, eq=False)
class Refitter:
    train: Table
    #: The targets, as the user gave them.
    y: Any
    fit: Callable[[Any, Any], Any] | None
    seed: int
    #: Whether columns can really be removed. Otherwise they are made constant.
    removes: bool

    @classmethod
    def of(cls, run: Evaluator, train: Any, fit: Any, seed: int, needed_by: str) -> Refitter:
        ex = run.ex
        if fit is None and not (ex.adapter.source is not None and _is_estimator(ex.model)):
            raise ValueError(
                f"{needed_by} refits the model, and cannot refit {model_name(ex.model)} by itself. "
                "Explain a scikit-learn style estimator without predict=, or pass "
                "fit=lambda X, y: <a fitted model or a prediction function>."
            )
        if fit is not None and not callable(fit):
            raise ValueError(f"fit must be a function of (X, y), not {fit!r:.60}.")
        if not isinstance(train, tuple | list) or len(train) != 2:
            raise ValueError(
                f"{needed_by} refits the model, so it needs the training data: train=(X, y). "
                "The explainer's own data is often a test set."
            )
        X, y = train
        table = run.encode(X, "The training data")
        read_y(y, X, len(table))
        y = y.reset_index(drop=True) if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)
        return cls(table, y, fit, seed, fit is None and _ignores_positions(ex.model))

    def predict(self, run: Evaluator, change: Change, rows: Array) -> Array:
        """Rows × outputs from the model as refitted with this change."""
        at = np.arange(len(self.train))
        if change.without_row is not None:
            at = np.delete(at, change.without_row)
        if change.reshuffle:
            at = generator(self.seed, 1, change.reshuffle).permutation(at)
        view = self._view(run, list(change.without_columns))
        X, y = view(self.train.values[at]), self.y.take(at, axis=0)
        if isinstance(y, pd.Series | pd.DataFrame):
            y = y.reset_index(drop=True)
        model = self.fit(X, y) if self.fit else _fitted(self._fresh(run.ex, change.reshuffle), X, y)
        refitted = _like(run.ex, model, view(run.ex.data.values[:N_PROBES]))
        return refitted.predict(view(rows)).reshape(len(rows), -1)

    def unchanged(self, run: Evaluator, rows: Array, n_jobs: int | None) -> Array:
        """Fits × rows × outputs, on all the training data: as it is, and then in other orders."""
        probes = self.train.values[:: -(-len(self.train) // N_COMPARED)]
        work = partial(self.predict, rows=np.vstack([rows, probes]))
        changes = [Change(reshuffle=i) for i in range(NOISE_FITS + 1)]
        found = np.array(list(run.map(work, changes, n_jobs=n_jobs)))
        if self.fit is None:
            _check_same(run.ex.predict_encoded(run.schema, probes), found[:, len(rows) :])
        return found[:, : len(rows)]

    def typical(self, columns: list[int] | None) -> Array:
        n = len(self.train)
        return typical_values(self.train, Sample(np.arange(n), np.ones(n)), columns)

    def targets(self, ex: Explainer) -> Array:
        """Rows × outputs of the training targets; for a class, 1 or 0."""
        on_train = copy.copy(ex)
        on_train.y, on_train.scale = read_y(self.y, None, len(self.train)), "response"
        return on_train.targets("Choosing candidates")

    def _view(self, run: Evaluator, without: list[int]) -> Callable[[Array], Any]:
        """A function from encoded rows to the table that a model without these columns takes."""
        schema = run.schema
        kept = [j for j in range(len(schema.columns)) if j not in without]
        if self.removes and kept:
            narrow: Schema = replace(schema, columns=tuple(schema.columns[j] for j in kept))
            return lambda values: narrow.decode(values[:, kept])
        constants = self.typical(without)

        def with_constants(values: Array) -> Any:
            values = values.copy()
            values[:, without] = constants
            return schema.decode(values, scratch=True)

        return with_constants

    def _fresh(self, ex: Explainer, reshuffle: int) -> Any:
        """An unfitted copy. Seeds left open are fixed, so that refits differ by their data only."""
        from sklearn.base import clone

        model = clone(_tuned(ex.model))
        seed = int(generator(self.seed, 2, reshuffle).integers(2**31))
        seeds = {
            name: seed
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and (value is None or reshuffle)
        }
        return model.set_params(**seeds) if seeds else model


def _fitted(model: Any, X: Any, y: Any) -> Any:
    try:
        return model.fit(X, y)
    except Exception as error:  # each library has its own class of error
        raise ValueError(
            f"A copy of the model could not be fitted on train: {error}\nIf fitting takes a "
            "validation set or other arguments, pass fit=lambda X, y: <the fitted model>."
        ) from error


def _check_same(own: Array, refits: Array) -> None:
    """Refuse to describe another model than the explained one, as a clone without its weights."""
    gap = np.abs(refits - own).mean(axis=(1, 2)).min()
    by_chance, spread = np.abs(refits[1:] - refits[0]).mean(), np.abs(own - own.mean(axis=0)).mean()
    if gap > 3 * by_chance + 0.05 * spread + 1e-6 * np.abs(own).mean():
        raise ValueError(
            f"Fitting a copy of the model on train gives other predictions than its own, by "
            f"{gap:.3g} on average. Pass the rows that it was fitted on; or, if fitting took "
            "weights, early stopping or other arguments, pass fit=lambda X, y: <the fitted model>."
        )


def _tuned(model: Any) -> Any:
    """The estimator inside a parameter search, or inside a wrapper that would ignore ``fit``."""
    if type(model).__name__ == "FrozenEstimator":
        return _tuned(model.estimator)
    return getattr(model, "best_estimator_", model)


def _is_estimator(model: Any) -> bool:
    return all(hasattr(model, name) for name in ("fit", "get_params", "set_params"))


def _ignores_positions(model: Any) -> bool:
    """Whether no step or setting can refer to a column, by name or by number."""
    model = _tuned(model)
    if unwrap(model)[1] is not model or "catboost" in libraries_of(model):
        return False
    known = type(model).__module__.startswith(("sklearn.", "xgboost.", "lightgbm."))
    return known and all(
        value is None
        or isinstance(value, int | float)
        or str(value).replace(":", "_").isidentifier()
        for value in model.get_params(deep=False).values()
    )


def _like(ex: Explainer, model: Any, X: Any) -> Explainer:
    """An explainer that asks of ``model`` what ``ex`` asks of its own."""
    if model is None:
        raise ValueError("fit must return the fitted model, or a prediction function.")
    found = getattr(model, "classes_", None)
    if ex.classes is not None and found is not None and len(found) != len(ex.classes):
        raise ValueError(
            f"The refitted model has {len(found)} classes, and the explained one has "
            f"{len(ex.classes)}. Every class must stay in the training data."
        )
    is_function = not hasattr(model, "fit") and callable(model)
    return Explainer(
        model,
        X,
        None if ex.y is None else ex.y[:N_PROBES].to_numpy() if ex.classes else ex.y[:N_PROBES],
        predict=model if is_function else None,
        task=ex.task,
        classes=ex.classes,
        output=ex.outputs[0] if len(ex.outputs) == 1 else None,
        scale=ex.scale,
        batch_size=ex.batch_size,
        progress=False,
    )
