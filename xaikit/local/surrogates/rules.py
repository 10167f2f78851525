"""LIME with a shallow tree as its surrogate, read as rules."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.result import PER_OUTPUT
from xaikit.games.surrogate_tree import MEAN, SHARE, boxes, leaves_of
from xaikit.local.surrogates.surrogate import LocalSurrogate
from xaikit.plots.surrogates import plot_rules


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocalRules(LocalSurrogate):
    """For each row, a regression tree fitted to the predictions near it.

    ``to_frame()`` has the rule that the row meets. There a weight is how far the splits on a
    feature move the mean prediction, from the intercept at the root to the row's leaf.
    """

    #: Rows × nodes × node columns × outputs, padded with zeros.
    trees: Array = field(metadata=PER_OUTPUT)

    title = "Local rules"

    def rules(self) -> pd.DataFrame:
        """Every leaf: its prediction, its share of the weight, and whether it ``applies``."""
        lines = [
            (label, " and ".join(parts), *line, self.subject.model, output)
            for k, output in enumerate(self.outputs)
            for i, label in enumerate(self.table.labels)
            for parts, *line in self._leaves(i, k)
        ]
        columns = ["row", "rule", "prediction", "share", "applies", "model", "output"]
        return pd.DataFrame(lines, columns=columns)

    def plot(self, *, row: Any = None, max_features: int = 12, ax: Any = None) -> Any:
        """Up to ``max_features`` of one row's rules, with its own marked; returns the axes."""
        i, k = self._shown(row)
        table = pd.DataFrame(
            self._leaves(i, k), columns=["parts", "prediction", "share", "applies"]
        )
        return plot_rules(table, **self._captions(i, k), limit=max_features, ax=ax)

    def _leaves(self, i: int, k: int) -> list[tuple[list[str], float, float, bool]]:
        tree, own, row = self.trees[i, ..., k], self._own_leaf(i, k), self.table.take([i])
        lines = []
        for leaf, box in boxes(tree):
            parts = [self._side(i, j, row.column(j)[0], *ends) for j, ends in box.items()]
            rule = parts or ["always"]
            lines.append((rule, float(tree[leaf, MEAN]), float(tree[leaf, SHARE]), leaf == own))
        return sorted(lines, key=lambda line: -line[1])

    def _own_leaf(self, i: int, k: int) -> int:
        row = self.table.values[i]
        point = self._basis.design(i, row, row[None], self.table.schema)
        return int(leaves_of(self.trees[i, ..., k], point)[0])

    def _side(self, i: int, j: int, value: Any, low: float, high: float) -> str:
        """low < term ≤ high, in the feature's own words and units."""
        basis, column = self._basis, self.table.schema.columns[j]
        if not basis.linear(i, self.table.values[i])[j]:
            return basis.condition(self.table, i, j, value, holds=high >= 1)
        ends = basis.mean[j] + basis.scale[j] * np.array([low, high])
        if column.integer:
            ends = np.floor(ends)
        return basis.between(self.table, i, j, *ends)

    def _predict(self, i: int, design: Array) -> Array:
        trees = np.moveaxis(self.trees[i], 2, 0)
        return np.column_stack([tree[leaves_of(tree, design), MEAN] for tree in trees])

    def _term(self, i: int, j: int, k: int, value: Any) -> Hashable:
        linear = self._basis.linear(i, self.table.values[i])[j]
        return self._condition(i, j, k, value) if linear else super()._term(i, j, k, value)

    def _condition(self, i: int, j: int, k: int, value: Any) -> str:
        box = dict(boxes(self.trees[i, ..., k]))[self._own_leaf(i, k)]
        return self._side(i, j, value, *box[j])
