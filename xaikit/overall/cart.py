"""A small regression tree on encoded rows, with rules in the data's own terms.

L. Breiman et al. (1984), *Classification and Regression Trees*. scikit-learn's trees round to
float32 and, in most versions, cannot split a category into two sets of levels.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.schema import Schema
from xaikit.overall.splits import best_split, moments, partition
from xaikit.plots.style import value_text

_OR_MISSING = " or missing"


@dataclass(frozen=True)
class SurrogateNode:
    """A node's rows and mean prediction and, unless it is a leaf, its split."""

    count: int
    value: float
    spread: float
    feature: Hashable = None
    #: For a number, the greatest value that goes left. For a category, the levels that do.
    #: Empty if the split only parts known values from missing ones.
    left_values: tuple[Any, ...] = ()
    #: For a category, the levels that go right. Unseen ones go with the larger part.
    right_values: tuple[Any, ...] | None = None
    #: Whether missing values go left; None if there were none, and then as for unseen levels.
    missing_left: bool | None = None
    children: tuple[SurrogateNode, ...] = ()

    def conditions(self) -> list[str]:
        """What sends a row to each child, without the feature's name."""
        if not self.left_values:
            return ["is missing", "is not missing"][:: 1 if self.missing_left else -1]
        if self.right_values is None:
            limit = self.left_values[0]
            shown = f"{limit:.15g}" if isinstance(limit, float) else value_text(limit)
            sides = [f"≤ {shown}", f"> {shown}"]
        else:
            sides = [
                _levels(self.left_values, self.right_values),
                _levels(self.right_values, self.left_values),
            ]
        if self.missing_left is not None:
            sides[not self.missing_left] += _OR_MISSING
        return sides

    def encoded(self, schema: Schema) -> SurrogateNode:
        """The same tree with column positions for features, and codes for values."""
        if not self.children:
            return self
        j = schema.position(self.feature)

        def codes(values: tuple[Any, ...]) -> Array:
            return schema.columns[j].encode(pd.Series(values, dtype=object))[1]

        return self._with(j, codes, [child.encoded(schema) for child in self.children])

    def decoded(self, schema: Schema) -> SurrogateNode:
        """The way back from :meth:`encoded`."""
        if not self.children:
            return self
        column = schema.columns[cast(int, self.feature)]
        children = [child.decoded(schema) for child in self.children]
        return self._with(column.name, lambda codes: tuple(column.values(codes)), children)

    def _with(self, feature: Hashable, convert: Any, children: list[Any]) -> SurrogateNode:
        sides: dict[str, Any] = {"left_values": self.left_values, "right_values": self.right_values}
        sides = {name: convert(v) for name, v in sides.items() if v is not None and len(v)}
        return replace(self, feature=feature, children=tuple(children), **sides)

    def predict(self, columns: Array, rows: Array, out: Array) -> None:
        """Fill ``out[rows]`` from an encoded tree; ``columns`` is columns × rows."""
        if not self.children:
            out[rows] = self.value
            return
        codes = columns[cast(int, self.feature)][rows]
        first, second = self.children
        larger = first.count >= second.count
        if not len(self.left_values):
            left = np.full(len(codes), not self.missing_left)
        elif self.right_values is None:
            left = codes <= self.left_values[0]
        else:
            smaller = np.asarray(self.right_values if larger else self.left_values, np.intp)
            by_code = np.full(smaller.max() + 2, larger)
            by_code[smaller] = not larger
            left = by_code.take(np.fmax(codes, 0).astype(np.intp), mode="clip")
        left[np.isnan(codes)] = larger if self.missing_left is None else self.missing_left
        first.predict(columns, rows[left], out)
        second.predict(columns, rows[~left], out)

    def leaves(self, path: tuple[str, ...] = ()) -> Iterator[tuple[str, SurrogateNode]]:
        """Each leaf with its rule."""
        if not self.children:
            # Without brackets, "a or missing and b" would read as "a, or missing and b".
            parts = (f"({p})" if len(path) > 1 and p.endswith(_OR_MISSING) else p for p in path)
            yield " and ".join(parts) or "all rows", self
            return
        for child, condition in zip(self.children, self.conditions(), strict=True):
            # A later bound on the same side of a number is the tighter one.
            looser = f"{self.feature} {condition[:2]}" if condition[0] in "≤>" else None
            kept = (part for part in path if not (looser and part.startswith(looser)))
            yield from child.leaves((*kept, f"{self.feature} {condition}"))


def _levels(own: tuple[Any, ...], others: tuple[Any, ...]) -> str:
    if len(own) == 1:
        return f"= {value_text(own[0])}"
    if len(own) > max(3, len(others)):
        return f"not in {{{value_text(others)}}}"
    return f"in {{{value_text(own)}}}"


class Grower:
    """Grows encoded trees on one table, which is sorted once for all targets and folds."""

    def __init__(self, columns: Sequence[Column], values: Array, weights: Array, min_leaf: int):
        """``values`` is columns × rows."""
        self.columns, self.values, self.min_leaf = columns, values, min_leaf
        self.weights = weights / weights.max()
        self.categorical = np.array([column.categorical for column in columns])
        self.sorted = np.array([_sorting(codes) for codes in values])
        self.sums, self.left = np.empty(len(weights)), np.empty(len(weights), bool)

    def grow(self, y: Array, used: Array, depth: int) -> SurrogateNode:
        """A tree for the rows that ``used`` marks."""
        orders = self.sorted.copy()
        return self._node(y, orders, 0, partition(orders, 0, len(y), used), depth)

    def _node(self, y: Array, orders: Array, start: int, stop: int, depth: int) -> SurrogateNode:
        total, mean, variance = moments(orders[0, start:stop], y, self.weights, self.sums)
        own, j = (stop - start, mean, variance**0.5), -1
        if depth and variance**0.5 > 1e-13 * abs(mean):
            node, rest = (start, stop, total, variance), (self.weights, self.sums, self.min_leaf)
            j = best_split(self.values, self.categorical, orders, node, *rest, self.left)
        if j < 0:
            return SurrogateNode(*own)
        if depth == 1:  # leaves need their rows in one order only
            orders = orders[j : j + 1]
        middle = partition(orders, start, stop, self.left)
        rows = orders[0 if depth == 1 else j]
        split = self._described(j, rows[start:middle], rows[middle:stop])
        first = self._node(y, orders, start, middle, depth - 1)
        return SurrogateNode(
            *own, j, *split, (first, self._node(y, orders, middle, stop, depth - 1))
        )

    def _described(self, j: int, left: Array, right: Array) -> tuple[Any, Any, bool | None]:
        """A node's three fields for a split, from each side's rows in the column's order."""
        x, column = self.values[j], self.columns[j]
        missing = [math.isnan(x[rows[-1]]) for rows in (left, right)]
        missing_left = missing[0] if any(missing) else None
        if math.isnan(x[left[0]]) or math.isnan(x[right[0]]):
            return (), None, missing_left
        if column.categorical:
            return _levels_in(x[left]), _levels_in(x[right]), missing_left
        limit = float(np.nanmax(x[left]) if missing_left else x[left[-1]])
        limit = limit if column.integer else _roundest(limit, float(x[right[0]]))
        return np.array([limit]), None, missing_left


def _levels_in(ordered: Array) -> Array:
    return np.append(ordered[0], ordered[1:][ordered[1:] > ordered[:-1]])


def _sorting(codes: Array) -> Array:
    """Rows in the order of their values, with missing ones last. NaN would slow the sort itself."""
    missing = np.isnan(codes)
    if not missing.any():
        return np.argsort(codes).astype(np.uint32)
    known = np.flatnonzero(~missing)
    return np.append(known[np.argsort(codes[known])], np.flatnonzero(missing)).astype(np.uint32)


def _roundest(low: float, high: float) -> float:
    """A number with few digits in [low, high), so that the printed rule is the rule."""
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in rounded if low <= value < high), low)
