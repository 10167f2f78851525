"""A small regression tree on encoded rows, with rules in the data's own terms.

L. Breiman et al. (1984), *Classification and Regression Trees*. scikit-learn's trees round to
float32 and, in most versions, cannot split a category into two sets of levels.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.schema import Schema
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

    def goes_left(self, column: Column, codes: Array) -> Array:
        def encoded(values: tuple[Any, ...]) -> Array:
            return column.encode(pd.Series(values, dtype=object))[1]

        larger = self.children[0].count >= self.children[1].count
        if not self.left_values:
            left = np.full(len(codes), not self.missing_left)
        elif self.right_values is None:
            left = codes <= encoded(self.left_values)[0]
        elif larger:
            left = ~np.isin(codes, encoded(self.right_values))
        else:
            left = np.isin(codes, encoded(self.left_values))
        missing = larger if self.missing_left is None else self.missing_left
        return np.asarray(np.where(np.isnan(codes), missing, left))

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

    def predict(self, schema: Schema, values: Array) -> Array:
        out = np.full(len(values), self.value)
        if self.children:
            j = schema.position(self.feature)
            left = self.goes_left(schema.columns[j], values[:, j])
            for child, rows in zip(self.children, (left, ~left), strict=True):
                out[rows] = child.predict(schema, values[rows])
        return out

    def leaves(self, path: tuple[str, ...] = ()) -> Iterator[tuple[str, SurrogateNode]]:
        """Each leaf with its rule."""
        if not self.children:
            # Without brackets, "a or missing and b" would read as "a, or missing and b".
            parts = (f"({p})" if len(path) > 1 and p.endswith(_OR_MISSING) else p for p in path)
            yield " and ".join(parts) or "all rows", self
            return
        for child, condition in zip(self.children, self.conditions(), strict=True):
            yield from child.leaves((*path, f"{self.feature} {condition}"))


def _levels(own: tuple[Any, ...], others: tuple[Any, ...]) -> str:
    if len(own) == 1:
        return f"= {value_text(own[0])}"
    if len(own) > max(3, len(others)):
        return f"not in {{{value_text(others)}}}"
    return f"in {{{value_text(own)}}}"


@dataclass(frozen=True, eq=False)
class Grower:
    schema: Schema
    #: For each column, its distinct codes in order (any NaN last), and which one each row has.
    distinct: list[Array]
    which: list[Array]
    y: Array
    weights: Array
    min_leaf: int

    @classmethod
    def of(cls, schema: Schema, values: Array, y: Array, weights: Array, min_leaf: int) -> Grower:
        found = [np.unique(codes, return_inverse=True) for codes in values.T]
        return cls(schema, [f[0] for f in found], [f[1] for f in found], y, weights, min_leaf)

    def grow(self, rows: Array, depth: int) -> SurrogateNode:
        y, weights = self.y[rows], self.weights[rows]
        mean = float(np.average(y, weights=weights))
        variance = float(np.average((y - mean) ** 2, weights=weights))
        leaf = SurrogateNode(len(rows), mean, variance**0.5)
        if not depth or np.ptp(y) <= 1e-12 * abs(mean):
            return leaf
        sums = [None, weights, weights * (y - mean)]
        splits = [self._best_split(j, rows, sums) for j in range(len(self.which))]
        # Rounded, so that of two equally good features the first wins.
        gains = np.round([gain / (variance * weights.sum()) for gain, _, _ in splits], 10)
        j = int(gains.argmax())
        if gains[j] <= 0:
            return leaf
        _, left, right = splits[j]
        goes_left = np.isin(self.which[j][rows], left)
        children = tuple(self.grow(rows[side], depth - 1) for side in (goes_left, ~goes_left))
        return replace(leaf, children=children, **self._described(j, left, right))

    def _best_split(self, j: int, rows: Array, sums: list[Any]) -> tuple[float, Array, Array]:
        """The fall in the sum of squares, and the distinct values that go left and right."""
        which = self.which[j][rows]
        table = np.array([np.bincount(which, values) for values in sums])
        seen = np.flatnonzero(table[0])
        orders = [seen]
        if self.schema.columns[j].categorical:
            # The best two sets are a cut of the levels in the order of their means.
            orders = [seen[np.argsort(table[2, seen] / table[1, seen], kind="stable")]]
        elif np.isnan(self.distinct[j][seen[-1]]):
            orders.append(np.roll(seen, 1))
        best = 0.0, seen, seen
        for order in orders if len(seen) > 1 else ():
            running = table[:, order].cumsum(axis=1)
            left, right = running[:, :-1], running[:, -1:] - running[:, :-1]
            allowed = (np.minimum(left[0], right[0]) >= self.min_leaf) & (right[1] > 0)
            gains = left[2] ** 2 / left[1] + right[2] ** 2 / np.where(allowed, right[1], 1)
            cut = int((gains * allowed).argmax())
            if allowed[cut] and gains[cut] > best[0] * (1 + 1e-9):
                best = float(gains[cut]), order[: cut + 1], order[cut + 1 :]
        return best

    def _described(self, j: int, left: Array, right: Array) -> dict[str, Any]:
        column = self.schema.columns[j]
        sides = [self.distinct[j][np.sort(side)] for side in (left, right)]
        missing = [bool(np.isnan(side[-1])) for side in sides]
        low, high = (side[~np.isnan(side)] for side in sides)
        split = {"feature": column.name, "missing_left": missing[0] if any(missing) else None}
        if not (len(low) and len(high)):
            return split
        if column.categorical:
            return split | {
                "left_values": tuple(column.values(low)),
                "right_values": tuple(column.values(high)),
            }
        limit = low[-1] if column.integer else _roundest(low[-1], high[0])
        return split | {"left_values": tuple(column.values(np.array([limit])))}


def _roundest(low: float, high: float) -> float:
    """A number with few digits in [low, high), so that the printed rule is the rule."""
    rounded = (float(f"{low / 2 + high / 2:.{digits}g}") for digits in range(1, 18))
    return next((value for value in rounded if low <= value < high), low)
