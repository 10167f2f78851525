"""An explainer's model as trees, from the user's encoded rows to the explained outputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columnwise import Split
from xaikit.core.evaluator import batches
from xaikit.core.schema import Schema
from xaikit.trees.coding import Coding
from xaikit.trees.ensemble import Ensemble
from xaikit.trees.links import Link
from xaikit.trees.prediction import margins
from xaikit.trees.profiles import profile_margins

#: The route's name in provenance.
ROUTE = "trees"


@dataclass(frozen=True, eq=False)
class TreeModel:
    """``outputs(margins(ensemble, features(rows)))`` is what the explainer predicts."""

    split: Split
    coding: Coding
    ensemble: Ensemble
    #: From margins to the explained outputs. None where they are the same: a sum of trees.
    link: Link | None

    def features(self, schema: Schema, values: Array) -> Array:
        """The user's encoded rows as a new matrix of the features that the nodes test."""
        transformed = self.split.transform(schema, values)
        return self.coding.features(self.split.schema_for(schema), transformed)

    def grid_features(
        self, schema: Schema, grids: Mapping[int, Array]
    ) -> list[tuple[Array, Array]]:
        """For each column's codes, the features that depend on it, and points × their values."""
        inner, transformed = (
            self.split.schema_for(schema),
            self.split.transform_columns(schema, grids),
        )
        places = {j: self.split.outputs_of(j) for j in grids}
        return [(at, self.coding.features(inner, transformed[j], at)) for j, at in places.items()]

    def outputs(self, margin: Array) -> Array:
        """The explained outputs, for margins along the last axis."""
        if self.link is None:
            return margin
        return self.link(margin.reshape(-1, margin.shape[-1])).reshape(*margin.shape[:-1], -1)

    def predict(self, schema: Schema, values: Array, workers: int = 1) -> Array:
        """Rows × outputs for the user's encoded rows."""
        parts = batches(len(values), self.split.batch_size)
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
        parts = self._parts(len(rows), sum(len(points) for _, points in varied))
        features = (self.features(schema, rows[part]) for part in parts)
        curves = [
            self.outputs(profile_margins(self.ensemble, X, varied, workers)) for X in features
        ]
        return curves[0] if len(curves) == 1 else np.concatenate(curves)

    def _parts(self, n_rows: int, n_versions: int) -> list[slice]:
        """Batches of rows whose features fit in memory, and the margins of their versions too."""
        n_cells = n_versions * len(self.ensemble.base)
        return batches(n_rows, max(1, min(self.split.batch_size, 2**22 // n_cells)))
