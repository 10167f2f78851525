"""Attributions of a network's output, in the shape of its inputs."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, unknown
from xaikit.core.result import PER_OUTPUT, Result, label_index
from xaikit.plots.contributions import plot_bars
from xaikit.plots.overlay import plot_pixels
from xaikit.plots.style import feature_label, number, row_name

#: Of more outputs than this, a plot of images shows the highest.
PANELS = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NetworkAttribution(Result):
    """What :func:`gradient_shap` and :func:`deep_shap` return."""

    inputs: Array
    #: The rows' labels, and for a table its columns.
    labels: pd.Index
    columns: tuple[Hashable, ...] | None
    #: The output of ``layer``, if that is explained in place of the inputs.
    activations: Array | None
    #: All of the module's outputs, and rows × the positions of the explained ones.
    names: tuple[Hashable, ...]
    targets: Array = field(metadata=PER_OUTPUT)
    #: The inputs' or the layer's shape × outputs.
    phi: Array = field(metadata=PER_OUTPUT)
    phi_stderr: Array | None = field(metadata=PER_OUTPUT)
    #: Rows × outputs.
    sum_stderr: Array = field(metadata=PER_OUTPUT)
    predictions: Array = field(metadata=PER_OUTPUT)
    base_values: Array = field(metadata=PER_OUTPUT)

    @property
    def contributions(self) -> Array:
        """An array in the shape of the inputs, or of the layer's output."""
        return self._single(self.phi, "contributions")

    @property
    def stderr(self) -> Array:
        """Their standard errors; zero for Deep SHAP, which samples nothing."""
        return self._single(self._errors, "stderr")

    @property
    def prediction(self) -> pd.Series:
        """The module's output for each input."""
        return self._by_row(self.predictions, "prediction")

    @property
    def base(self) -> pd.Series:
        """The mean of that output over the background."""
        return self._by_row(self.base_values, "base")

    @property
    def gap(self) -> pd.Series:
        """The completeness gap: prediction − base − the sum of the contributions."""
        return self._by_row(self._gaps, "gap")

    def completeness(self) -> pd.DataFrame:
        """For each row and output: its ``target`` output, and the gap with its standard error."""
        numbers = {
            "target": label_index(self.names).to_numpy()[self.targets],
            "prediction": self.predictions,
            "base": self.base_values,
            "gap": self._gaps,
            "gap_stderr": self.sum_stderr,
        }
        return self._tidy({"row": self.labels}, numbers)

    def to_frame(self) -> pd.DataFrame:
        """A line for each number of each input. ``feature`` is its column or flat position."""
        n, size = len(self.labels), self._values[0].size
        keys = {
            "row": self.labels.repeat(size),
            "feature": self._features[np.tile(np.arange(size), n)],
            "value": self._values.ravel(),
        }
        return self._tidy(keys, {"contribution": self.phi, "stderr": self._errors})

    def plot(
        self, *, row: Any = None, image: Any = None, max_features: int = 15, ax: Any = None
    ) -> Any:
        """One row (by default the first): bars for a vector, and else a map for each output.

        A map sums over channels, and lies over the input or over ``image`` (height × width, or
        with channels last). With ``image``, a vector of as many numbers is drawn as a map too.
        """
        if row is not None and row not in self.labels:
            raise unknown("row", row, self.labels)
        i = 0 if row is None else self.labels.get_loc(row)
        shown = np.sort(np.argsort(-self.predictions[i], kind="stable")[:PANELS])
        shape = self.phi.shape[1:-1]
        if len(shape) == 1 and image is None:
            return self._bars(
                i, shown[np.argsort(-self.predictions[i, shown])[:6]], max_features, ax
            )
        if len(shape) == 1 and np.size(image) != shape[0]:
            raise ValueError(f"image has {np.size(image)} numbers, and a row has {shape[0]}.")
        if len(shape) > 3:
            raise ValueError(
                f"A map has two axes, not shape {shape}. Plot slices of .contributions."
            )
        like = self.inputs.shape[1:]
        # A layer's output has its channels where the input has them.
        last = len(like) == 3 and like[2] in (1, 3, 4) and like[0] not in (1, 3, 4)
        maps = [self.phi[i, ..., k] for k in shown]
        if len(shape) == 1:
            maps = [np.atleast_3d(m.reshape(np.shape(image))).sum(axis=2) for m in maps]
        elif len(shape) == 3:
            maps = [m.sum(axis=2 if last and shape == like else 0) for m in maps]
        if image is None and len(like) == len(shape) == 3:
            image = self.inputs[i] if last else np.moveaxis(self.inputs[i], 0, 2)
        titles = [
            f"output {self._target(i, k)}\n{number(self.predictions[i, k])}, "
            f"from {number(self.base_values[i, k])}"
            for k in shown
        ]
        under = None if image is None else np.asarray(image)
        return plot_pixels(under, dict(zip(titles, maps, strict=True)), self._what, ax)

    def _bars(self, i: int, shown: Array, limit: int, ax: Any) -> Any:
        labels = list(map(feature_label, self._features, self._values[i].tolist()))
        columns = {"contribution": self.phi[i], "stderr": self._errors[i]}
        table = pd.DataFrame({name: array[:, shown].T.ravel() for name, array in columns.items()})
        table["label"] = labels * len(shown)
        table["series"] = np.repeat([self._target(i, k) for k in shown], len(labels))
        axis = f"output {self._target(i, shown[0])}" if len(shown) == 1 else "each output"
        title = f"{self._what}, {row_name(self.labels[i])}"
        return plot_bars(table, title=title, axis=axis, limit=limit, ax=ax)

    def _target(self, i: int, k: int) -> str:
        return str(self.names[self.targets[i, k]])

    @property
    def _values(self) -> Array:
        return self.inputs if self.activations is None else self.activations

    @property
    def _features(self) -> pd.Index:
        flat = pd.RangeIndex(self._values[0].size)
        return flat if self.columns is None else label_index(self.columns)

    @property
    def _errors(self) -> Array:
        return np.broadcast_to(0.0, self.phi.shape) if self.phi_stderr is None else self.phi_stderr

    @property
    def _gaps(self) -> Array:
        totals = self.phi.reshape(len(self.labels), -1, len(self.outputs)).sum(axis=1)
        return np.asarray(self.predictions - self.base_values - totals)

    @property
    def _what(self) -> str:
        layer = self.provenance.arguments["layer"]
        where = "" if layer is None else f", layer {layer}"
        return f"{self.provenance.quantity} for {self.subject.model}{where}"

    def _by_row(self, array: Array, name: str) -> pd.Series:
        return pd.Series(self._single(array, name), self.labels.rename("row"), name=name)

    def _heading(self) -> list[str]:
        arguments = self.provenance.arguments
        given = f"a background of {arguments['background_rows']:,}"
        against = "zeros" if arguments["background"] is None else given
        return [f"{self._what}: shape {self.phi.shape[:-1]}, against {against}"]

    def _display(self) -> pd.DataFrame:
        frame = self.completeness().drop(columns=["model", "output"])
        return frame.rename(columns={"target": "output"})
