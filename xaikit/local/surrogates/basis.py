"""The interpretable representation: one term for each feature, relative to an explained row."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xaikit.core.checks import Array, read_only
from xaikit.core.columns import Column, Time
from xaikit.core.schema import Schema, Table
from xaikit.plots.style import value_text


@dataclass(frozen=True, eq=False)
class Basis:
    """A term is 1 where a sample shares the row's level, its bin, or its being missing, else 0.

    A number without bins is its own term, and counts as its mean where it is missing.
    """

    categorical: Array
    #: Rows × features: the row's bin is lower < x ≤ upper. NaN where there are no bins.
    lower: Array
    upper: Array
    mean: Array
    scale: Array
    #: Whether a number's term is (x − mean) / scale, or x.
    standardized: bool
    #: The columns' origins when these codes were made. A loaded table has others.
    origins: tuple[int, ...]
    #: Whether each feature is missing in any samples.
    gaps: Array

    def __post_init__(self) -> None:
        for array in (self.categorical, self.lower, self.upper, self.mean, self.scale, self.gaps):
            read_only(array)

    @classmethod
    def plain(cls, table: Table) -> Basis:
        """Numbers as they are, and an indicator for each of the row's levels."""
        columns, no_bins = table.schema.columns, np.full(table.values.shape, np.nan)
        categorical = np.array([column.categorical for column in columns])
        origins = tuple(getattr(column, "origin", 0) for column in columns)
        mean, scale = np.zeros(len(columns)), np.ones(len(columns))
        gaps = np.ones(len(columns), bool)
        return cls(categorical, no_bins, no_bins, mean, scale, False, origins, gaps)

    def linear(self, i: int, row: Array) -> Array:
        """Which terms of row ``i`` are numbers, and not indicators."""
        return np.asarray(~self.categorical & np.isnan(self.lower[i]) & ~np.isnan(row))

    def design(self, i: int, row: Array, samples: Array, schema: Schema) -> Array:
        """Samples × terms for row ``i``. The row and the samples are coded by ``schema``."""
        design, linear = np.empty(samples.shape, order="F"), self.linear(i, row)
        for j, values in enumerate(samples.T):
            if shift := self._shift(schema.columns[j], j):
                values = values + shift
            if np.isnan(row[j]):
                design[:, j] = np.isnan(values)
            elif self.categorical[j]:
                design[:, j] = samples[:, j] == row[j]
            elif linear[j]:
                values = np.where(np.isnan(values), self.mean[j], values)
                design[:, j] = (
                    (values - self.mean[j]) / self.scale[j] if self.standardized else values
                )
            else:
                design[:, j] = (values > self.lower[i, j]) & (values <= self.upper[i, j])
        return design

    def condition(self, table: Table, i: int, j: int, value: Any, holds: bool = True) -> str:
        """Term ``j`` of row ``i`` in words, or its opposite. ``value`` is the row's own."""
        column, code = table.schema.columns[j], table.values[i, j]
        if np.isnan(code):
            return f"{column.name} is {'' if holds else 'not '}missing"
        if self.categorical[j]:
            return f"{column.name} {'=' if holds else '≠'} {value_text(value)}"
        if not np.isnan(self.lower[i, j]):
            low, high = self.lower[i, j], self.upper[i, j]
            if not holds and not self.gaps[j] and np.isinf(low) != np.isinf(high):
                low, high, holds = (high, np.inf, True) if np.isinf(low) else (-np.inf, low, True)
            text = self.between(table, i, j, low, high)
            return text if holds else f"not ({text})"
        if not self.standardized:
            return str(column.name)
        if isinstance(column, Time):
            return f"{column.name} (standardised)"
        mean = self.mean[j] + self.origins[j]
        return f"({column.name} {'+' if mean < 0 else '−'} {abs(mean):.4g}) / {self.scale[j]:.4g}"

    def between(self, table: Table, i: int, j: int, low: float, high: float) -> str:
        """low < feature ≤ high, with enough digits to show on which side the row lies."""
        column = table.schema.columns[j]
        ends = np.array([low, high]) - self._shift(column, j)
        finite = np.isfinite(ends)
        if not finite.any():
            return f"{column.name} is not missing"
        if isinstance(column, Time) or self.origins[j]:
            texts = [value_text(end) for end in column.values(np.floor(ends[finite]))]
        else:
            own = table.values[i, j] + getattr(column, "origin", 0)
            texts = _short(np.array([low, high])[finite], own)
        if finite.all():
            return f"{texts[0]} < {column.name} ≤ {texts[1]}"
        return f"{column.name} {'>' if finite[0] else '≤'} {texts[0]}"

    def for_fitting(self) -> Basis:
        """Penalties, selection and distances always see standardised numbers."""
        return replace(self, standardized=True)

    def _shift(self, column: Column, j: int) -> float:
        return float(getattr(column, "origin", 0) - self.origins[j])


def _short(ends: Array, own: float) -> list[str]:
    """The fewest digits, from four, that keep the ends apart and the row's value on its side."""
    for digits in range(4, 18):
        whole = (10 ** (digits - 1) <= np.abs(ends)) & (np.abs(ends) < 1e15)
        texts = [f"{end:.0f}" if whole[k] else f"{end:.{digits}g}" for k, end in enumerate(ends)]
        shown = np.array(texts, dtype=float)
        if len(set(texts)) == len(texts) and ((own <= shown) == (own <= ends)).all():
            break
    return [text.replace("-", "−") for text in texts]
