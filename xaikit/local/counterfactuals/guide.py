"""A stand-in for the model during the search, without the fixed cost of calling it.

A search makes a few small calls, and a Pipeline or a forest takes milliseconds for each, however
few its rows. The guide is read once for each explainer. It need not be trusted: the model itself
predicts the answers, and if the two disagree the search is done again without the guide.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from xaikit.core.adapters import adapt
from xaikit.core.checks import Array
from xaikit.core.columnwise import Split, split
from xaikit.core.evaluator import batches
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, libraries_of
from xaikit.core.scores import call_model
from xaikit.trees.model import ROUTE as TREES
from xaikit.trees.model import TreeModel
from xaikit.trees.prediction import margins
from xaikit.trees.reading import is_tree_model, read_trees

#: The route in provenance, where the last estimator itself is called.
TABULATED = "tabulated steps"
#: Past this many transformed columns, building dense rows costs more than the calls do.
MAX_WIDTH = 1000
#: A number's outputs must lie on a line at this many quantiles, and as many even steps.
N_POINTS = 65

_GUIDES: WeakKeyDictionary[Explainer, Guide | None] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class _Column:
    """What the steps make of one column: a table for a category, and a line for a number."""

    outputs: Array
    #: Outputs × levels, or for a number the outputs at ``origin``. The last is for a missing value.
    table: Array
    origin: float = 0.0
    slope: Array | None = None

    def __call__(self, codes: Array) -> Array:
        missing = np.isnan(codes)
        if self.slope is None:
            return self.table.take(np.where(missing, -1, codes).astype(np.intp), axis=1)
        line = self.table[:, :1] + self.slope * (codes - self.origin)
        return np.where(missing, self.table[:, -1:], line)


@dataclass(frozen=True, eq=False)
class Guide:
    route: str
    found: Split
    columns: tuple[_Column, ...]
    #: From transformed rows to the explained outputs, or to all outputs if it is no tree.
    finish: Callable[[Array], Array]
    #: Which columns the data has missing values in.
    gaps: Array
    #: For each category, which codes the data has. The last entry, for any later code, is False.
    levels: dict[int, Array]

    def predict(self, ex: Explainer, values: Array) -> Array:
        """Rows × outputs. Whether the model takes a new level or gap is for the model to say."""
        missing = np.isnan(values)
        known = (
            seen.take(values[~missing[:, j], j].astype(np.intp), mode="clip").all()
            for j, seen in self.levels.items()
        )
        if (missing & ~self.gaps).any() or not all(known):
            raise UnreadableError("These rows have a level or a gap that the data lacks.")
        parts = batches(len(values), min(self.found.batch_size, ex.batch_size))
        scores = np.vstack([self.finish(self._transform(values[part])) for part in parts])
        return scores if self.route == TREES else ex.pick_outputs(scores)

    def _transform(self, values: Array) -> Array:
        if not self.columns:
            return values
        out = np.empty((len(self.found.owner), len(values)))
        for column, codes in zip(self.columns, values.T, strict=True):
            out[column.outputs] = column(codes)
        return out.T


def guide_for(ex: Explainer) -> Guide | None:
    if ex not in _GUIDES:
        try:
            _GUIDES[ex] = _read(ex)
        except (UnreadableError, ValueError):  # the steps may refuse a value between the data's
            _GUIDES[ex] = None
    return _GUIDES[ex]


def _read(ex: Explainer) -> Guide | None:
    found, gaps = split(ex), np.asarray(np.isnan(ex.data.values).any(axis=0))
    if len(found.owner) > MAX_WIDTH or (found.owner < 0).any():
        return None
    values = [np.unique(codes[~np.isnan(codes)]) for codes in ex.data.values.T]
    levels = {
        j: np.append(np.bincount(values[j].astype(np.intp)) > 0, False)
        for j, column in enumerate(ex.schema.columns)
        if column.categorical
    }
    # XGBoost and CatBoost are as quick to call as their trees are to walk.
    walk = is_tree_model(ex) and not libraries_of(found.final) & {"xgboost", "catboost"}
    columns = _columns(ex, found, values, gaps) if found.steps else ()
    if walk:
        return Guide(TREES, found, columns, partial(_walk, read_trees(ex, ex.schema)), gaps, levels)
    if not found.steps:
        return None
    names = list(found.schema.names) if found.schema.named else None
    last = partial(call_model, adapt(found.final, None, ex.scale, names), found.schema)
    return Guide(TABULATED, found, columns, lambda rows: last(rows)[0], gaps, levels)


def _walk(trees: TreeModel, transformed: Array) -> Array:
    features = trees.coding.features(trees.split.schema, transformed)
    return trees.outputs(margins(trees.ensemble, features))


def _columns(ex: Explainer, found: Split, values: list[Array], gaps: Array) -> tuple[_Column, ...]:
    grids = {}
    for j, (column, seen) in enumerate(zip(ex.schema.columns, values, strict=True)):
        if not len(seen) or (j in found.slow and not column.categorical):
            raise UnreadableError("A column has no values, or numbers are encoded as labels.")
        if not column.categorical:
            even = column.snap(np.linspace(seen[0], seen[-1], N_POINTS))
            seen = np.union1d(seen[np.linspace(0, len(seen) - 1, N_POINTS).astype(int)], even)
        grids[j] = np.append(seen, np.nan if gaps[j] else seen[0])

    columns = []
    for j, block in found.transform_columns(ex.schema, grids).items():
        codes, at, outputs = grids[j][:-1], found.outputs_of(j), block.T
        if ex.schema.columns[j].categorical:
            table = np.zeros((len(at), int(codes[-1]) + 2))
            table[:, np.append(codes, -1).astype(np.intp)] = outputs
            columns.append(_Column(at, table))
            continue
        slope = (outputs[:, -2:-1] - outputs[:, :1]) / ((codes[-1] - codes[0]) or 1)
        columns.append(line := _Column(at, outputs[:, [0, -1]], codes[0], slope))
        error = np.abs(line(codes) - outputs[:, :-1])
        if not (error <= 1e-12 * np.abs(outputs[:, :-1]).max(axis=1, keepdims=True)).all():
            raise UnreadableError("The steps are not linear in a number.")
    return tuple(columns)
