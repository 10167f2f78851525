"""A model together with its data: the first argument of every method."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core import steadiness
from xaikit.core.adapters import adapt
from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array, check_count, check_option, check_weights, read_only
from xaikit.core.containers import Container, container_of, to_pandas
from xaikit.core.fingerprint import fingerprint
from xaikit.core.model import Model, libraries_of, model_name
from xaikit.core.outputs import check_pairing, read_y, resolve_outputs, targets
from xaikit.core.schema import Schema, Table, pick_columns, same_cells
from xaikit.core.scores import call_model

#: Cells in one batch of altered rows (32 MB encoded), and a cap for narrow tables.
BATCH_CELLS = 2**22
BATCH_ROWS = 2**17
N_PROBES = 5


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
        The most rows in one call of the model. By default, as many as fit in 32 MB.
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
        named = container_of(X).kind in ("pandas", "polars")
        columns = to_pandas(X, "X").columns.tolist() if named else None
        self.model = model
        self.adapter = adapt(model, predict, scale, columns)
        self.data = _encode_for(self.adapter, X, columns)
        n_rows, n_columns = self.data.values.shape
        self.y = None if y is None else read_y(y, X, n_rows)
        self.sample_weight = None
        if sample_weight is not None:
            check_pairing("sample_weight", sample_weight, X)
            self.sample_weight = read_only(check_weights("sample_weight", sample_weight, n_rows))
        self.scale = scale
        self.label = model_name(unwrap(model)[1]) if label is None else str(label)
        self.progress = progress
        self.batch_size = max(1, min(BATCH_ROWS, BATCH_CELLS // n_columns))
        if batch_size is not None:
            self.batch_size = check_count("batch_size", batch_size)

        # A few predictions show the model's outputs, and any mismatch with the data, at once.
        at = np.unique(np.linspace(0, n_rows - 1, min(N_PROBES, self.batch_size)).astype(int))
        scores, self.precision = call_model(self.adapter, self.schema, self.data.values[at])
        self._outputs = resolve_outputs(
            self.adapter, scores, self.y, task=task, classes=classes, output=output, scale=scale
        )
        #: Predictions for a few rows of the data, which identify the model in provenance.
        self.probes = read_only(self._outputs.pick(scores))
        self._probed_at, self._probed = at, self.data.values[at]
        self._fitted = steadiness.fitted_state(self.adapter.source)
        # A formula is evaluated anew on each table. Other models are checked in `predictions`.
        if "statsmodels" in libraries_of(model) and len(at) == N_PROBES:
            self._check_company(np.vstack([self._probe(slice(2)), self._probe(slice(2, None))]))

    def check_unchanged(self) -> None:
        """Refuse a model that was fitted again in place, as happens in a notebook."""
        now = steadiness.fitted_state(self.adapter.source)
        if not steadiness.same_state(self._fitted, now):
            again = self._probe()
            # A model that is random at every call has not changed for that.
            if self._differs(again) and self._repeats(again):
                raise ValueError(steadiness.REFITTED)
            self._fitted = now

    def _check_company(self, found: Array) -> None:
        """``found`` is what the probe rows got in other tables."""
        if self._differs(found) and self._repeats(self.probes):
            raise ValueError(steadiness.DEPENDS_ON_BATCH)

    def _repeats(self, scores: Array) -> bool:
        return np.allclose(self._probe(), scores, 32 * self.precision, 0)

    def _differs(self, scores: Array) -> bool:
        return steadiness.differ(self.probes, scores, self.precision)

    def _probe(self, rows: slice = slice(None)) -> Array:
        return self.predict_encoded(self.schema, self._probed[rows].copy())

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

    def pick_outputs(self, scores: Array) -> Array:
        """The explained outputs, from rows × columns as the model returns them."""
        return self._outputs.pick(scores)

    @cached_property
    def predictions(self) -> Array:
        """Rows × outputs for the unaltered data, predicted once."""
        scores = self.predict_encoded(self.schema, self.data.values)
        # Studies and checks copy an explainer and give the copy other rows.
        at = self._probed_at
        if at[-1] < len(scores) and same_cells(self.data.values[at], self._probed).all():
            self._check_company(scores[at])
        return read_only(scores)

    def targets(self, needed_by: str) -> Array:
        """Rows × outputs of observed values; for a class, 1 where the row has it and else 0."""
        if self.y is None:
            raise ValueError(f"{needed_by} needs the observed targets: Explainer(model, X, y).")
        if self.scale == "link" and self.task == "classification":
            raise ValueError(
                f"{needed_by} compares predictions with y, which a margin cannot be. "
                "Use an explainer with scale='response'."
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


def _encode_for(model: Model, X: Any, columns: list[Hashable] | None) -> Table:
    """The data, in the columns and container that the model was fitted on."""
    if isinstance(X, pd.Series):
        raise ValueError("X must be a table, not a Series. For one feature, pass X.to_frame().")
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.names is None:
        raise ValueError("X has one dimension. For one feature, pass X.reshape(-1, 1).")
    container, frame = container_of(X), to_pandas(X, "X")
    names = model.features or tuple(c for c in columns or () if c not in model.ignored)
    expected = len(model.features) if model.features else model.n_features
    if not (columns and model.features) and expected not in (None, frame.shape[1]):
        raise ValueError(
            f"X has {frame.shape[1]} columns, but the model was fitted on {expected}. "
            "Pass the columns that it was fitted on, in the same order."
        )
    if columns is None and (not model.features or container.kind == "sparse"):
        return Table.of(X)
    if columns is None:
        frame, container = frame.set_axis(list(names), axis=1).infer_objects(), Container("pandas")
    elif list(names) != columns:
        frame = pick_columns(frame, names, "X")
    table = Table.of(frame)
    container = Container("numpy") if model.takes_array else container
    used = set(names)
    reordered = columns is not None and [name for name in columns if name in used] != list(names)
    return replace(table, schema=replace(table.schema, container=container, reordered=reordered))
