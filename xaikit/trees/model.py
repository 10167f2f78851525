"""An explainer's model as trees, from the user's encoded rows to the explained outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columnwise.parts import Split, as_dense, stack
from xaikit.core.evaluator import batches
from xaikit.core.explainer import BATCH_CELLS
from xaikit.core.schema import Schema
from xaikit.trees.coding import Coding
from xaikit.trees.ensemble import Ensemble
from xaikit.trees.links import Link
from xaikit.trees.prediction import margins
from xaikit.trees.profiles import profile_margins

#: The route's name in provenance.
ROUTE = "trees"
#: Features that vary together, and their values: points × those features.
Grid = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class TreeModel:
    """``outputs(margins(ensemble, features(rows)))`` is what the explainer predicts."""

    split: Split
    #: The ensemble's features: those of the last estimator's columns that some node tests.
    tested: Array
    coding: Coding
    ensemble: Ensemble
    #: From margins to the explained outputs. None where they are the same: a sum of trees.
    link: Link | None
    #: Whether the sums are probabilities, which rounding must not take below 0 or above 1.
    shares: bool

    @property
    def owner(self) -> Array:
        """For each feature, the user's column that it depends on, or −1."""
        return np.asarray(self.split.owner[self.tested])

    @property
    def batch_size(self) -> int:
        """How many rows fit in a batch, both as the user's columns and as features."""
        return max(2, BATCH_CELLS // max(len(self.tested), len(self.split.filler)))

    def features(self, schema: Schema, values: Array) -> Array:
        """The user's encoded rows as a new matrix of the ensemble's features."""
        if self.split.steps:  # their output may be sparse, and far wider than what is tested
            parts = self.split.stacked(schema, dict(enumerate(values.T)))
            taken = np.concatenate([as_dense(matrix[:, self.tested]) for _, matrix in parts])
        else:
            taken = values.take(self.tested, axis=1)
        return self.coding.features(self.split.schema_for(schema), taken, self.tested)

    def grid_features(self, schema: Schema, grids: Mapping[int, Array]) -> list[Grid]:
        """For each column's codes, the features that depend on it, and points × their values."""
        table, owner = self.features(schema, stack(self.split.filler, grids)), self.owner
        places = (np.flatnonzero(owner == j) for j in grids)
        return [(at, table[: len(g), at]) for at, g in zip(places, grids.values(), strict=True)]

    def outputs(self, margin: Array) -> Array:
        """The explained outputs, for margins along the last axis. These may be overwritten."""
        if self.link is None:
            return margin.clip(0, 1, out=margin) if self.shares else margin
        return self.link(margin.reshape(-1, margin.shape[-1])).reshape(*margin.shape[:-1], -1)

    def predict(self, schema: Schema, values: Array, workers: int = 1) -> Array:
        """Rows × outputs for the user's encoded rows."""
        parts = batches(len(values), self.batch_size)
        features = (self.features(schema, values[part]) for part in parts)
        return np.concatenate([self.outputs(margins(self.ensemble, X, workers)) for X in features])

    def profiles(
        self,
        schema: Schema,
        rows: Array,
        grids: Mapping[int, Array],
        workers: int = 1,
        own: bool = False,
    ) -> Array:
        """Rows × points × outputs, where the points are the columns' grids, end to end.

        With ``own``, a last point varies nothing, and so is the row's own prediction.
        """
        varied = self.grid_features(schema, grids) + [(np.empty(0, int), np.empty((1, 0)))] * own
        return self.curves(schema, rows, [varied], workers)

    def curves(
        self, schema: Schema, rows: Array, walks: Sequence[Sequence[Grid]], workers: int
    ) -> Array:
        """The same for grids of features. Those of one walk must share none."""
        n_cells = len(self.ensemble.base) * sum(len(points) for walk in walks for _, points in walk)
        curves = []
        for part in batches(len(rows), max(1, min(self.batch_size, BATCH_CELLS // n_cells))):
            X = self.features(schema, rows[part])
            found = [profile_margins(self.ensemble, X, walk, workers) for walk in walks]
            curves.append(self.outputs(found[0] if len(found) == 1 else np.hstack(found)))
        return curves[0] if len(curves) == 1 else np.concatenate(curves)
