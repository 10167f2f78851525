"""Shapley values and LIME weights of the parts of a text or an image."""

from __future__ import annotations

import html
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_option
from xaikit.core.result import PER_OUTPUT, Result, label_index
from xaikit.games.values import GameValues
from xaikit.local.surrogates.surrogate import POOR_FIT, SAMPLES_PER_TERM, SHRUNK
from xaikit.plots.highlights import highlighted
from xaikit.plots.overlay import plot_segments
from xaikit.plots.style import number
from xaikit.plots.surrogates import plot_weights
from xaikit.unstructured.document import Document
from xaikit.unstructured.picture import Picture

Parts = Document | Picture
#: Of more outputs than this, plots and displays show the highest.
SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _OfParts(Result):
    """The views that lay a number for each part over the original."""

    parts: Parts

    def _numbers(self) -> tuple[Array, Array]:
        """Parts × outputs, and the prediction for each output."""
        raise NotImplementedError

    def _summary(self, k: int) -> str:
        raise NotImplementedError

    def _highest(self) -> list[int]:
        return list(np.argsort(-self._numbers()[1], kind="stable")[:SHOWN])

    def _describe(self, k: int) -> str:
        return self.select(self.outputs[k]).subject.describe()

    @property
    def heatmap(self) -> Array:
        """For an image: height × width, with each segment's number in all of its pixels."""
        if not isinstance(self.parts, Picture):
            raise AttributeError("Only the explanation of an image has a heatmap.")
        return self._single(self._numbers()[0], "heatmap")[self.parts.owners]

    def to_html(self) -> str:
        """For a text: the text with its words highlighted, as a fragment of a page."""
        if not isinstance(self.parts, Document):
            raise ValueError("Only a text is highlighted. Draw an image with .plot().")
        values, shown = self._numbers()[0], self._highest()
        by_token = values[self.parts.owners]
        panels = {f"{self._describe(k)}: {self._summary(k)}": by_token[:, k] for k in shown}
        return highlighted(self.parts.pieces(), panels)

    def _repr_html_(self) -> str:
        if isinstance(self.parts, Picture):
            return super()._repr_html_()
        name = html.escape(f"{self.provenance.quantity} for {self.subject.model}")
        table = f"<details><summary>{name}</summary>{super()._repr_html_()}</details>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.to_html()}{table}</div>'

    def _kind(self, kind: str | None, *others: str) -> str:
        kinds = ("overlay",) * isinstance(self.parts, Picture) + others
        check_option("kind", kind or kinds[0], kinds)
        return kind or kinds[0]

    def _overlay(self, what: str, limit: int | None, ax: Any) -> Any:
        assert isinstance(self.parts, Picture)
        values, shown = self._numbers()[0], self._highest()
        panels = {f"{self._describe(k)}\n{self._summary(k)}": values[:, k] for k in shown}
        axis = f"{what} ({self.subject.model})"
        return plot_segments(self.parts.image, self.parts.owners, panels, axis, limit, ax)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartValues(_OfParts, GameValues):
    """The Shapley values of words or segments. They add up to ``prediction − base``."""

    @property
    def prediction(self) -> Any:
        """The model's output for the original. ``base`` is its output with all parts hidden."""
        return self.total

    def plot(
        self, *, kind: str | None = None, max_players: int | None = None, ax: Any = None
    ) -> Any:
        """Draw as ``"bar"``, ``"waterfall"``, ``"convergence"`` or, for an image, ``"overlay"``.

        An overlay tints the ``max_players`` segments that matter most, by default all, and
        numbers the largest. Of more than six outputs it shows the six highest, and other kinds
        the highest.
        """
        kind = self._kind(kind, "bar", "waterfall", "convergence")
        if kind == "overlay":
            return self._overlay("Shapley value", max_players, ax)
        if len(self.outputs) > SHOWN:
            highest = self.select(self.outputs[self._highest()[0]])
            return highest.plot(kind=kind, max_players=max_players, ax=ax)
        return super().plot(
            kind=kind, max_players=15 if max_players is None else max_players, ax=ax
        )

    def _numbers(self) -> tuple[Array, Array]:
        return self.phi.astype(float), self.ends[1].astype(float)

    def _summary(self, k: int) -> str:
        base, prediction = (number(float(end)) for end in self.ends[:, k])
        return f"{prediction}, from {base} with all hidden"

    def _heading(self) -> list[str]:
        first = f"{super()._heading()[0]} for {self.subject.model}"
        if len(self.outputs) > 1:
            return [f"{first}: {self.subject.describe()}"]
        return [f"{first}\n{self.subject.describe()}: {self._summary(0)}"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartSurrogate(_OfParts):
    """LIME's model of a prediction: ``intercept + Σ weight`` over the parts that are shown.

    Weights are not contributions: they need not add up to the prediction.
    """

    #: Parts × outputs, zero for parts that are not ``selected``.
    coefficients: Array = field(metadata=PER_OUTPUT)
    coefficient_stderr: Array = field(metadata=PER_OUTPUT)
    selected: Array = field(metadata=PER_OUTPUT)
    #: By output: the intercept, R², the penalty's least shrinkage, and the model's prediction.
    intercepts: Array = field(metadata=PER_OUTPUT)
    r2_values: Array = field(metadata=PER_OUTPUT)
    shrinkages: Array = field(metadata=PER_OUTPUT)
    predictions: Array = field(metadata=PER_OUTPUT)
    effective_samples: float

    title = "LIME"

    @property
    def weights(self) -> pd.Series:
        """Each part's weight, zero if it is left out."""
        return self._by_part(self.coefficients, "weights")

    @property
    def stderr(self) -> pd.Series:
        """The weights' standard errors, from the sampling."""
        return self._by_part(self.coefficient_stderr, "stderr")

    @property
    def intercept(self) -> float:
        return float(self._single(self.intercepts, "intercept"))

    @property
    def r2(self) -> float:
        """The share of the samples' weighted variance that the surrogate explains."""
        return float(self._single(self.r2_values, "r2"))

    @property
    def prediction(self) -> float:
        """The model's output for the original."""
        return float(self._single(self.predictions, "prediction"))

    @property
    def local_prediction(self) -> float:
        """The surrogate's output for the original."""
        return self.intercept + float(self.coefficients.sum())

    def to_frame(self) -> pd.DataFrame:
        """The chosen parts for each output, by decreasing size of their weights."""
        numbers = {"weight": self.coefficients, "stderr": self.coefficient_stderr}
        frame = self._tidy({"player": label_index(self.parts.names)}, numbers)
        order = np.lexsort([-frame.weight.abs(), frame.index // len(self.parts.names)])
        return frame.iloc[order[self.selected.T.ravel()[order]]].reset_index(drop=True)

    def plot(
        self, *, kind: str | None = None, max_players: int | None = None, ax: Any = None
    ) -> Any:
        """Draw as ``"bar"`` with 95% intervals or, for an image, as ``"overlay"``.

        Bars show the output with the highest prediction; ``select`` another.
        """
        if self._kind(kind, "bar") == "overlay":
            return self._overlay("LIME weight", max_players, ax)
        k = self._highest()[0]
        frame = self.select(self.outputs[k]).to_frame()
        return plot_weights(
            frame.assign(label=frame.player.map(str)),
            title=f"{self.title}: {self.subject.model}\n{self._fit(k)}",
            axis=self._describe(k),
            cautions=self._cautions(k),
            limit=15 if max_players is None else max_players,
            ax=ax,
        )

    def _numbers(self) -> tuple[Array, Array]:
        return self.coefficients, self.predictions

    def _by_part(self, array: Array, name: str) -> pd.Series:
        index = label_index(self.parts.names, "player")
        return pd.Series(self._single(array, name), index, name=name)

    def _fit(self, k: int) -> str:
        local = self.intercepts[k] + self.coefficients[:, k].sum()
        return (
            f"model {number(self.predictions[k])}, surrogate {number(local)}, "
            f"R² {self.r2_values[k]:.2f}"
        )

    def _summary(self, k: int) -> str:
        return "\nCaution: ".join([self._fit(k), *self._cautions(k)])

    def _cautions(self, k: int) -> list[str]:
        needed = SAMPLES_PER_TERM * (self.selected[:, k].sum() + 1)
        doubts = {
            "the fit is poor": self.r2_values[k] < POOR_FIT,
            "too few samples for so many weights": self.effective_samples < needed,
            f"the penalty shrinks weights by {self.shrinkages[k]:.0%}": self.shrinkages[k] > SHRUNK,
        }
        return [doubt for doubt, applies in doubts.items() if applies]

    def _heading(self) -> list[str]:
        if len(self.outputs) == 1:
            return [*super()._heading(), self._summary(0)]
        return [
            *super()._heading(),
            *(f"{self.outputs[k]}: {self._summary(k)}" for k in self._highest()),
        ]
