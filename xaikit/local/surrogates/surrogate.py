"""The result of LIME: a small model of the prediction near each row."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.result import PER_OUTPUT, Result, label_index, typed_values
from xaikit.core.schema import Table
from xaikit.local.surrogates.basis import Basis
from xaikit.plots.style import number, row_name, value_text
from xaikit.plots.surrogates import plot_weights

#: Below this R², the surrogate leaves more of the model unexplained than it explains.
POOR_FIT = 0.5
#: The usual rule of thumb for the samples that a regression needs for each term.
SAMPLES_PER_TERM = 10
#: Above this, the penalty's bias is worth a caution, since no standard error includes it.
SHRUNK = 0.1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocalSurrogate(Result):
    """For each row, ``intercept + Σ weight × term``: a model of the predictions near that row.

    A weight compares samples that meet its condition with those that do not. It is not a
    contribution: the weights need not add up to the prediction.
    """

    table: Table
    #: Rows × features × outputs, zero for features that are left out.
    coefficients: Array = field(metadata=PER_OUTPUT)
    #: Rows × outputs: the intercept, the weighted R², and the model's own prediction.
    intercepts: Array = field(metadata=PER_OUTPUT)
    r2_values: Array = field(metadata=PER_OUTPUT)
    predictions: Array = field(metadata=PER_OUTPUT)
    #: By default, numbers as they are and an indicator for each of the row's levels.
    basis: Basis | None = None
    #: Like ``coefficients``. By default no errors are known, and non-zero weights are selected.
    coefficient_stderr: Array | None = field(default=None, metadata=PER_OUTPUT)
    selected: Array | None = field(default=None, metadata=PER_OUTPUT)
    #: Rows × outputs: the weighted standard deviation of the neighbourhood's predictions.
    spreads: Array | None = field(default=None, metadata=PER_OUTPUT)
    #: Rows × outputs: the least share of any weight that the ridge penalty takes away.
    shrinkages: Array | None = field(default=None, metadata=PER_OUTPUT)
    #: By row, the effective number of samples; and by feature, how many meet its condition.
    effective_samples: Array | None = None
    support: Array | None = None
    #: For a classifier, each row's predicted class.
    predicted: tuple[Hashable, ...] | None = None

    title = "Local surrogate"

    @property
    def features(self) -> tuple[Hashable, ...]:
        return self.table.schema.names

    @property
    def rows(self) -> pd.DataFrame:
        """The explained rows."""
        return self.table.to_frame()

    @property
    def weights(self) -> pd.DataFrame:
        """Rows × features, zero for features that are left out."""
        return self._wide(self._single(self.coefficients, "weights"))

    @property
    def stderr(self) -> pd.DataFrame:
        """The weights' standard errors, from the sampling of the neighbourhood."""
        return self._wide(self._single(self._stderr, "stderr"))

    @property
    def intercept(self) -> pd.Series:
        return self._by_row(self.intercepts, "intercept")

    @property
    def r2(self) -> pd.Series:
        """The share of the neighbourhood's weighted variance that the surrogate explains."""
        return self._by_row(self.r2_values, "r2")

    @property
    def prediction(self) -> pd.Series:
        """The model's prediction for each row."""
        return self._by_row(self.predictions, "prediction")

    @property
    def local_prediction(self) -> pd.Series:
        """The surrogate's prediction for each row."""
        return self._by_row(self._local_predictions, "local_prediction")

    def terms(self, rows: Any, *, row: Any = None) -> pd.DataFrame:
        """Any ``rows`` as the terms of one explained ``row`` (by default the first)."""
        other = self.table.schema.encode(rows)
        i = self._position(row)
        design = self._basis.design(i, self.table.values[i], other.values, other.schema)
        return pd.DataFrame(design, other.labels, label_index(self.features, "feature"), float)

    def predict(self, rows: Any, *, row: Any = None) -> Array:
        """What the surrogate of ``row`` predicts for any ``rows``; a column for each output."""
        scores = self._predict(self._position(row), self.terms(rows, row=row).to_numpy())
        return scores[:, 0] if len(self.outputs) == 1 else scores

    def to_frame(self) -> pd.DataFrame:
        """The chosen features of each row, by decreasing size of their weights."""
        return self._lines(self._selected)

    def _lines(self, shown: Array) -> pd.DataFrame:
        output, row, feature = np.nonzero(np.moveaxis(shown, 2, 0))
        order = np.lexsort([-np.abs(self.coefficients[row, feature, output]), row, output])
        output, row, feature = output[order], row[order], feature[order]
        cells = list(zip(row.tolist(), feature.tolist(), strict=True))
        values = {j: self.table.column(j) for j in set(feature.tolist())}
        conditions = [
            self._condition(i, j, k, values[j][i])
            for (i, j), k in zip(cells, output.tolist(), strict=True)
        ]
        columns = {
            "row": self.table.labels[row],
            "feature": label_index(self.features)[feature],
            "condition": conditions,
            "value": typed_values([values[j][i] for i, j in cells]),
            "weight": self.coefficients[row, feature, output],
            "stderr": self._stderr[row, feature, output],
            "model": [self.subject.model] * len(row),
            "output": label_index(self.outputs)[output],
        }
        return pd.DataFrame(columns)

    def diagnostics(self) -> pd.DataFrame:
        """One line for each row and output, with any reasons to distrust it in ``cautions``."""
        n_rows, n_outputs = self.r2_values.shape
        sizes = (
            np.full(n_rows, np.nan) if self.effective_samples is None else self.effective_samples
        )
        numbers = {
            "prediction": self.predictions,
            "local_prediction": self._local_predictions,
            "intercept": self.intercepts,
            "r2": self.r2_values,
            "effective_samples": np.repeat(sizes, n_outputs),
        }
        frame = self._tidy({"row": self.table.labels}, numbers)
        cautions = [self._cautions(i, k) for k in range(n_outputs) for i in range(n_rows)]
        frame.insert(len(numbers) + 1, "cautions", ["; ".join(found) for found in cautions])
        return frame

    def plot(self, *, row: Any = None, max_features: int = 12, ax: Any = None) -> Any:
        """One row's weights with 95% intervals, its values and both predictions; returns the axes.

        Of several outputs, the one with the highest prediction is drawn; ``select`` another.
        """
        i, k = self._shown(row)
        shown = np.zeros(self.coefficients.shape, bool)
        shown[i, :, k] = self._selected[i, :, k]
        frame = self._lines(shown)
        table = frame.assign(label=frame.condition, value=list(map(value_text, frame.value)))
        return plot_weights(table, **self._captions(i, k), limit=max_features, ax=ax)

    @cached_property
    def _basis(self) -> Basis:
        return self.basis or Basis.plain(self.table)

    @cached_property
    def _selected(self) -> Array:
        return self.coefficients != 0 if self.selected is None else self.selected

    @property
    def _stderr(self) -> Array:
        known = self.coefficient_stderr
        return np.full(self.coefficients.shape, np.nan) if known is None else known

    @cached_property
    def _local_predictions(self) -> Array:
        schema = self.table.schema
        return np.vstack(
            [
                self._predict(i, self._basis.design(i, row, row[None], schema))
                for i, row in enumerate(self.table.values)
            ]
        )

    def _predict(self, i: int, design: Array) -> Array:
        return np.asarray(self.intercepts[i] + design @ self.coefficients[i])

    def _condition(self, i: int, j: int, k: int, value: Any) -> str:
        return self._basis.condition(self.table, i, j, value)

    def _term(self, i: int, j: int, k: int, value: Any) -> Hashable:
        """The same for rows with the same condition, whose words have digits to suit the row."""
        if pd.isna(value) is True:
            return None
        if self._basis.categorical[j]:
            return (value,)
        return str(float(self._basis.lower[i, j])), str(float(self._basis.upper[i, j]))

    def _cautions(self, i: int, k: int) -> list[str]:
        found, chosen = [], self._selected[i, :, k]
        if self.r2_values[i, k] < POOR_FIT:
            found.append(f"the fit is poor (R² {self.r2_values[i, k]:.2f})")
        if self.spreads is not None:
            gap = abs(self._local_predictions[i, k] - self.predictions[i, k])
            if gap > self.spreads[i, k] + 1e-9 * abs(self.predictions[i, k]):
                found.append(f"the surrogate misses the row's prediction by {number(gap)}")
        needed = SAMPLES_PER_TERM * (chosen.sum() + 1)
        if self.effective_samples is not None and self.effective_samples[i] < needed:
            found.append(f"the effective number of samples is only {self.effective_samples[i]:.0f}")
        if self.shrinkages is not None and self.shrinkages[i, k] > SHRUNK:
            found.append(f"the penalty shrinks the weights by {self.shrinkages[i, k]:.0%} or more")
        if self.support is not None:
            for j in np.flatnonzero(chosen & (self.support[i] < SAMPLES_PER_TERM)):
                found.append(
                    f"the weight of {self.features[j]} rests on under {SAMPLES_PER_TERM} samples"
                )
        return found

    def _position(self, row: Any) -> int:
        return 0 if row is None else self.table.position(row)

    def _shown(self, row: Any) -> tuple[int, int]:
        i = self._position(row)
        return i, int(np.argmax(self.predictions[i]))

    def _summary(self, i: int, k: int) -> str:
        return (
            f"model {number(self.predictions[i, k])}, "
            f"surrogate {number(self._local_predictions[i, k])}, "
            f"intercept {number(self.intercepts[i, k])}, R² {self.r2_values[i, k]:.2f}"
        )

    def _captions(self, i: int, k: int) -> dict[str, Any]:
        heading = f"{self.title}: {self.subject.model}, {row_name(self.table.labels[i])}"
        return {
            "title": f"{heading}\n{self._summary(i, k)}",
            "axis": self.select(self.outputs[k]).subject.describe(),
            "cautions": self._cautions(i, k),
        }

    def _by_row(self, array: Array, name: str) -> pd.Series:
        return pd.Series(self._single(array, name), self.table.labels.rename("row"), name=name)

    def _wide(self, array: Array) -> pd.DataFrame:
        index = self.table.labels.rename("row")
        return pd.DataFrame(array, index, label_index(self.features, "feature"))

    def _heading(self) -> list[str]:
        lines = super()._heading()
        if self.r2_values.size == 1:
            return [*lines, self._summary(0, 0), *(f"Caution: {c}" for c in self._cautions(0, 0))]
        if doubtful := int((self.diagnostics().cautions != "").sum()):
            lines.append(f"Caution on {doubtful} of {self.r2_values.size} fits: see .diagnostics()")
        return lines

    def __repr__(self) -> str:
        if self._selected.any():
            return super().__repr__()
        return "\n".join([*self._heading(), "No feature has any weight."])

    def _display(self) -> pd.DataFrame:
        return super()._display().drop(columns="feature")
