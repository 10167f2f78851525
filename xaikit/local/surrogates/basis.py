"""The interpretable representation: one term for each feature, relative to an explained row."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xaikit.core.checks import Array, read_only
from xaikit.core.columns import Time
from xaikit.core.schema import Schema, Table
from xaikit.plots.style import number, value_text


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
        mean, scale = np.zeros(len(columns)), np.ones(len(columns))
        gaps = np.ones(len(columns), bool)
        return cls(categorical, no_bins, no_bins, mean, scale, False, _origins(table.schema), gaps)

    def linear(self, i: int, row: Array) -> Array:
        """Which terms of row ``i`` are numbers, and not indicators."""
        return np.asarray(~self.categorical & np.isnan(self.lower[i]) & ~np.isnan(row))

    def design(self, i: int, row: Array, samples: Array, schema: Schema) -> Array:
        """Samples × terms for row ``i``: booleans, if no term is a number.

        The row and the samples are coded by ``schema``.
        """
        if (origins := _origins(schema)) != self.origins:
            samples = samples + [a - b for a, b in zip(origins, self.origins, strict=True)]
        # A level's code is a whole number, and so has a bin to itself.
        lower = np.where(self.categorical, row - 0.5, self.lower[i])
        upper = np.where(self.categorical, row, self.upper[i])
        design: Array = (samples > lower) & (samples <= upper)
        missing, linear = np.isnan(row), self.linear(i, row)
        design[:, missing] = np.isnan(samples[:, missing])
        if linear.any():
            design, mean, numbers = design.astype(float), self.mean[linear], samples[:, linear]
            numbers = np.where(np.isnan(numbers), mean, numbers)
            design[:, linear] = (
                (numbers - mean) / self.scale[linear] if self.standardized else numbers
            )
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
        size = "" if isinstance(column, Time) else f" of {number(self.scale[j])}"
        return f"{column.name}, per standard deviation{size}"

    def between(self, table: Table, i: int, j: int, low: float, high: float) -> str:
        """low < feature ≤ high, with enough digits to show on which side the row lies."""
        column = table.schema.columns[j]
        ends = [float(end) for end in (low, high) if math.isfinite(end)]
        if not ends:
            return f"{column.name} is not missing"
        origin = getattr(column, "origin", 0)
        if isinstance(column, Time) or self.origins[j]:
            codes = np.floor(np.array(ends) + (self.origins[j] - origin))
            texts = [value_text(end) for end in column.values(codes)]
        else:
            texts = _short(ends, float(table.values[i, j] + origin))
        if len(texts) == 2:
            return f"{texts[0]} < {column.name} ≤ {texts[1]}"
        return f"{column.name} {'>' if math.isfinite(low) else '≤'} {texts[0]}"

    def for_fitting(self) -> Basis:
        """Penalties, selection and distances always see standardised numbers."""
        return replace(self, standardized=True)


def _origins(schema: Schema) -> tuple[int, ...]:
    return tuple(getattr(column, "origin", 0) for column in schema.columns)


def _short(ends: list[float], own: float) -> list[str]:
    """The fewest digits, from four, that keep the ends apart and the row's value on its side."""
    for digits in range(4, 18):
        whole = 10 ** (digits - 1)
        texts = [f"{end:.0f}" if whole <= abs(end) < 1e15 else f"{end:.{digits}g}" for end in ends]
        sides = all((own <= float(a)) == (own <= b) for a, b in zip(texts, ends, strict=True))
        if sides and len(set(texts)) == len(texts):
            break
    return [text.replace("-", "−") for text in texts]
