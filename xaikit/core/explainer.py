"""A model together with its data: the first argument of every method."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core import steadiness
from xaikit.core.adapters import adapt
from xaikit.core.adapters.estimators import rows_per_second, unwrap
from xaikit.core.checks import (
    Array,
    check_count,
    check_option,
    check_scale,
    check_weights,
    evenly,
    read_only,
)
from xaikit.core.containers import container_of, to_pandas
from xaikit.core.fingerprint import fingerprint
from xaikit.core.inputs import check_stored_zeros, encode_for
from xaikit.core.model import libraries_of, model_name
from xaikit.core.outputs import check_pairing, read_y, resolve_outputs, targets
from xaikit.core.readings import forget
from xaikit.core.schema import Schema, Table, same_cells
from xaikit.core.scores import call_model
from xaikit.core.y_checks import check_class_order, check_response_scale

#: Cells in one batch of altered rows (32 MB encoded), and a cap for narrow tables.
BATCH_CELLS = 2**22
BATCH_ROWS = 2**17
#: Rows whose predictions go into provenance, and the most that are watched for a change.
N_PROBES, N_WATCHED = 5, 32


class Explainer:
    """A fitted model, the data to explain it against, and a statement of what is explained.

    Parameters
    ----------
    model
        A scikit-learn estimator or Pipeline, an XGBoost, LightGBM or CatBoost model,
        statsmodels results, or a function of a table.
    X
        The data (pandas, Polars, NumPy or sparse), with text, categories and missing values as
        they are. It is copied. Columns that the model was not fitted on are left out.
    y
        The targets, for methods that need residuals.
    predict
        How to predict, in place of the model's own way: a method's name, a function of a table,
        or a function of the model and a table.
    task, classes
        ``"regression"`` or ``"classification"``, and the labels of the model's columns in order.
        By default they come from the model, or for a function from ``y``.
    output
        The one class or target to explain. By default that is ``classes[1]`` for a binary
        classifier, and every output otherwise.
    scale
        ``"response"`` for the prediction or probability, ``"link"`` for the model's margin.
    sample_weight
        One weight per row of ``X``, used wherever the data is averaged over.
    label
        The model's name in tables and plots.
    batch_size
        The most rows in one call of the model. By default, as many as fit in 32 MB, and fewer
        for a kernel machine or a large booster, whose calls Ctrl-C cannot stop.
    progress
        Whether long work shows a progress bar. By default it does in terminals and notebooks.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"rooms": [1, 2, 3], "area": ["east", "west", "west"]})
    >>> ex = xk.Explainer(lambda d: 100.0 * d.rooms + 50 * (d.area == "west"), X)
    >>> ex.predict({"area": "east", "rooms": 2.5})
    array([250.])
    """

    def __init__(
        self,
        model: Any,
        X: Any,
        y: Any = None,
        *,
        predict: str | Callable[..., Any] | None = None,
        task: str | None = None,
        classes: Sequence[Hashable] | None = None,
        output: Any = None,
        scale: str = "response",
        sample_weight: Any = None,
        label: str | None = None,
        batch_size: int | None = None,
        progress: bool | None = None,
    ) -> None:
        check_option("scale", scale, ("response", "link"))
        container = container_of(X)
        frame = to_pandas(X, "X") if container.named else None
        columns = None if frame is None else frame.columns.tolist()
        self.model = model
        self.adapter = adapt(model, predict, scale, columns)
        check_stored_zeros(self.adapter, X, "X")
        self.data = encode_for(self.adapter, X, container, frame)
        n_rows, n_columns = self.data.values.shape
        self.y = None if y is None else read_y(y, X, n_rows)
        self.sample_weight = None
        if sample_weight is not None:
            check_pairing("sample_weight", sample_weight, X)
            self.sample_weight = read_only(check_weights("sample_weight", sample_weight, n_rows))
        self.scale = scale
        final = unwrap(model)[1]
        self.label = model_name(final) if label is None else str(label)
        self.progress = progress
        self.batch_size = max(1, min(BATCH_ROWS, BATCH_CELLS // n_columns, rows_per_second(final)))
        if batch_size is not None:
            self.batch_size = check_count("batch_size", batch_size)

        # A few predictions show the model's outputs, and any mismatch with the data, at once.
        probed = set(evenly(n_rows, min(N_PROBES, self.batch_size)).tolist())
        others = evenly(n_rows, min(min(N_WATCHED, self.batch_size) - N_PROBES, n_rows // 4))
        at = self._watched_at = sorted({*probed, *others.tolist()})
        #: Encoded rows of the data, and what the model predicted for them when it was given.
        self.watched = read_only(self.data.values[at])
        scores, self.precision = call_model(self.adapter, self.schema, self.watched)
        self._outputs = resolve_outputs(
            self.adapter, scores, self.y, task=task, classes=classes, output=output, scale=scale
        )
        #: The explained outputs, from rows × columns as the model returns them.
        self.pick_outputs = self._outputs.pick
        self.watched_scores = read_only(self.pick_outputs(scores).copy())
        if self.task != "classification":  # a rare class may be all but impossible in these rows
            check_scale(self.watched_scores, digits=70)  # the error of a loss takes fourth powers
        #: Predictions for a few rows of the data, which identify the model in provenance.
        self.probes = read_only(self.watched_scores[[i in probed for i in at]])
        self._given = (model, predict)
        self._state: steadiness.State | None = steadiness.State(*self._given)
        self._unused = True
        # Sorting named classes is a guess at which one a single column is for.
        guessed = classes is None and self.adapter.classes is None and scores.shape[1] == 1
        self._guessed_order = guessed and self.classes not in (None, (0, 1))
        self._check_class_order(at, self.watched_scores)
        if self.adapter.response and self.y is not None and scale == "response":
            check_response_scale(
                self.adapter.response,
                self.y.iloc[:, 0],
                scores[:, 0],
                lambda: self.predictions[:, 0],
            )
        # A formula is evaluated anew on each table. Other models are checked in `predictions`.
        if "statsmodels" in libraries_of(model) and len(at) >= N_PROBES:
            self._check_company(np.vstack([self._probe(slice(2)), self._probe(slice(2, None))]))

    def check_unchanged(self) -> None:
        """Refuse a model that was fitted again or changed in place, as happens in a notebook.

        It is called only where its attributes have changed, or cannot show every change.
        """
        if self.adapter.immutable:
            return
        before, now = self._state, steadiness.State(*self._given)
        same = before is not None and now.same_as(before)
        # At the first use, nothing is kept yet that a booster's hidden change could make stale.
        fresh = self._unused and "predictions" not in vars(self)
        retied = before is None and now.may_tie  # unpickled, perhaps with other threads
        if not retied and (not same or now.has_code or (now.has_booster and not fresh)):
            self._check_watched()
        if retied or (before is not None and not same):  # unwatched rows may have changed
            vars(self).pop("predictions", None)
            forget(self)
        self._state, self._unused = now, False

    def _check_watched(self) -> bool:
        """Whether the model repeats itself. One that is random at every call has not changed."""
        again = self._probe()
        if not steadiness.moved(self.watched_scores, again, self.precision):
            return True
        if not steadiness.moved(again, self._probe(), self.precision):
            raise ValueError(steadiness.REFITTED)
        return False

    def _check_company(self, found: Array) -> None:
        """``found`` is what the watched rows got in other tables."""
        if not steadiness.differ(self.watched_scores, found, self.precision):
            return
        if not steadiness.State(*self._given).may_tie and self._check_watched():
            raise ValueError(steadiness.DEPENDS_ON_BATCH)

    def _check_class_order(self, at: Any, scores: Array) -> None:
        if self._guessed_order and self.classes and self.y is not None:
            sign = 1 if self._outputs.chosen == (1,) else -1
            check_class_order(self.classes, self.y.iloc[at, 0], sign * scores[:, 0])

    def _probe(self, rows: slice = slice(None)) -> Array:
        return self.predict_encoded(self.schema, self.watched[rows])

    def with_data(
        self, data: Table, y: pd.DataFrame | None, sample_weight: Array | None
    ) -> Explainer:
        """The same model and outputs, explained against other encoded rows."""
        other = copy.copy(self)
        other.data, other.sample_weight = data, sample_weight
        other.y = None if y is None else y.reset_index(drop=True)
        for cached in ("predictions", "fingerprint"):
            vars(other).pop(cached, None)
        return other

    @property
    def schema(self) -> Schema:
        return self.data.schema

    @property
    def features(self) -> tuple[Hashable, ...]:
        return self.schema.names

    @property
    def X(self) -> pd.DataFrame:
        """A copy of the data."""
        return self.data.to_frame()

    @property
    def task(self) -> str | None:
        """None for a function whose ``y`` could be either labels or numbers."""
        return self._outputs.task

    @property
    def classes(self) -> tuple[Hashable, ...] | None:
        return self._outputs.classes

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        """The classes or targets that are explained."""
        return tuple(self._outputs.names[k] for k in self._outputs.chosen)

    def predict(self, rows: Any) -> Array:
        """The explained quantity: one value per row, or one column per output if several."""
        check_stored_zeros(self.adapter, rows, "rows")
        table = self.schema.encode(rows)
        scores = self.predict_encoded(table.schema, table.values)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_encoded(self, schema: Schema, values: Array, *, scratch: bool = False) -> Array:
        """Rows × outputs for encoded rows, in batches. The model may overwrite ``scratch`` rows."""
        out = np.empty((len(values), len(self._outputs.chosen)))
        for start in range(0, len(values), self.batch_size):
            batch = slice(start, start + self.batch_size)
            scores, _ = call_model(
                self.adapter, schema, values[batch], self._outputs.width, scratch
            )
            out[batch] = self._outputs.pick(scores)
        return out

    @property
    def n_scores(self) -> int:
        """How many columns the model returns."""
        return self._outputs.width

    @cached_property
    def predictions(self) -> Array:
        """Rows × outputs for the unaltered data, predicted once."""
        scores = self.predict_encoded(self.schema, self.data.values)
        at = self._watched_at  # with other data, these may be other rows
        if at[-1] < len(scores) and same_cells(self.data.values[at], self.watched).all():
            self._check_company(scores[at])
        self._check_class_order(slice(None), scores)
        return read_only(scores)

    def targets(self, needed_by: str) -> Array:
        """Rows × outputs of observed values; for a class, 1 where the row has it and else 0."""
        if self.y is None:
            raise ValueError(f"{needed_by} needs the observed targets: Explainer(model, X, y).")
        if self.scale == "link":
            raise ValueError(
                f"{needed_by} compares predictions with y, which is not on the link scale of a "
                "margin. Use an explainer with scale='response'."
            )
        return targets(self._outputs, self.y)

    def residuals(self, needed_by: str) -> Array:
        """Observed minus predicted, rows × outputs."""
        residuals: Array = self.targets(needed_by) - self.predictions
        return residuals

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data's names and values, of ``y`` and of the weights."""
        return fingerprint(self.data, self.y, self.sample_weight)

    def __repr__(self) -> str:
        n_rows, n_columns = self.data.values.shape
        return (
            f"Explainer({self.label}, {n_rows:,} rows × {n_columns} features, "
            f"task={self.task!r}, outputs={list(self.outputs)}, scale={self.scale!r})"
        )
