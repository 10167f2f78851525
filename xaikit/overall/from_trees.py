"""Curves and swaps from a model's trees, with few runs of any Pipeline steps before them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.core.explainer import BATCH_CELLS, Explainer
from xaikit.core.model import libraries_of
from xaikit.core.schema import Schema
from xaikit.overall.terms import Term
from xaikit.trees.model import TreeModel
from xaikit.trees.swaps import swapped_margins

# Rough costs, in rows predicted by the model itself: reading it, and one walk of a row's swaps.
_COSTS = {"catboost": (20_000, 4), "xgboost": (8000, 4)}
_USUAL_COSTS, _STEPS_COST = (4000, 2), 12_000
_ROUNDING = 1e-13


class Swap(NamedTuple):
    columns: Sequence[int]
    #: Rows × columns of new codes. With no columns, the rows stay as they are.
    values: Array


def trees_pay(ex: Explainer, n_predictions: int, n_walks: int) -> bool:
    """Whether a tree model's own ``predict`` would be slower. Counts decide, and never a clock."""
    steps, final = unwrap(ex.model)
    start, walk = next((_COSTS[n] for n in _COSTS if n in libraries_of(final)), _USUAL_COSTS)
    return n_predictions >= start + _STEPS_COST * bool(steps) + walk * n_walks


def tree_curves(
    trees: TreeModel, schema: Schema, rows: Array, grids: Mapping[Term, Array], workers: int
) -> Array:
    """Rows × points × outputs, for all the grids end to end."""
    if all(len(term) == 1 for term in grids):  # then one walk serves them all
        singles = {j: grid[:, 0] for (j,), grid in grids.items()}
        return trees.profiles(schema, rows, singles, workers)
    # Pairs may share a column, so each takes a walk. The rows and values are transformed once.
    # Values go by their bits, which tell the kinds of missing value apart.
    bits = {
        term: dict(zip(term, grid.view(np.int64).T, strict=True)) for term, grid in grids.items()
    }
    tried = {
        j: np.unique(np.concatenate([own[j] for own in bits.values() if j in own]))
        for j in {j for term in grids for j in term}
    }
    found = trees.grid_features(schema, {j: own.view(float) for j, own in tried.items()})
    features, values = (dict(zip(tried, side, strict=True)) for side in zip(*found, strict=True))
    walks = []
    for term, own in bits.items():
        points = [values[j][tried[j].searchsorted(own[j])] for j in term]
        walks.append([(np.hstack([features[j] for j in term]), np.hstack(points))])
    return trees.curves(schema, rows, walks, workers)


def tree_swaps(
    trees: TreeModel, schema: Schema, rows: Array, swaps: Sequence[Swap], workers: int = 1
) -> Array:
    """Swaps × rows × outputs: the predictions with one swap at a time made in every row."""
    layers, n_margins = _layers(swaps, rows.shape[1]), len(trees.ensemble.base)
    cells = max(len(swaps) * n_margins, (len(layers) + 1) * rows.shape[1])
    scores = []
    for part in batches(len(rows), max(1, min(trees.batch_size, BATCH_CELLS // cells))):
        tables = np.tile(rows[part], (len(layers) + 1, 1, 1))
        for table, (_, members) in zip(tables[1:], layers, strict=True):
            for s in members:
                table[:, list(swaps[s].columns)] = swaps[s].values[part]
        features = _features(trees, schema, tables)
        X = next(features)
        margin = np.empty((len(swaps), len(X), n_margins))
        for replaced, (swap_of, members) in zip(features, layers, strict=True):
            group = swap_of[trees.owner] % (len(members) + 1)
            found = swapped_margins(trees.ensemble, X, replaced, group, len(members), workers)
            margin[members] = found[:, :-1].swapaxes(0, 1)
        scores.append(trees.outputs(margin))
    return scores[0] if len(scores) == 1 else np.concatenate(scores, axis=1)


def _layers(swaps: Sequence[Swap], n_columns: int) -> list[tuple[Array, list[int]]]:
    """Sets of swaps that share no column, and so can share a walk.

    Each has the place among its members of every column's swap, or −1, and then its members.
    """
    layers: list[tuple[Array, list[int]]] = []
    for s, (columns, _) in enumerate(swaps):
        layer = next((layer for layer in layers if (layer[0][list(columns)] < 0).all()), None)
        if layer is None:
            layers.append(layer := (np.full(n_columns + 1, -1), []))
        layer[0][list(columns)] = len(layer[1])
        layer[1].append(s)
    return layers


def _features(trees: TreeModel, schema: Schema, tables: Array) -> Iterator[Array]:
    """Each table's features. The steps run once, on the distinct values of every column."""
    if not trees.split.steps:
        yield from (trees.features(schema, table) for table in tables)
        return
    found = [pd.factorize(column.ravel()) for column in np.moveaxis(tables.view(np.int64), 2, 0)]
    longest = max(len(distinct) for _, distinct in found)
    compact = np.column_stack([np.resize(distinct, longest) for _, distinct in found])
    known = trees.features(schema, compact.view(float))
    # A feature of no column has owner −1, and is the same in every row.
    places = np.column_stack([which for which, _ in found]) * known.shape[1]
    for own in np.split(places, len(tables)):
        yield known.take(own.take(trees.owner, axis=1) + np.arange(known.shape[1]))


def with_ties_restored(scores: Array, summed: bool) -> Array:
    """Class scores from the trees, made equal again where they differ only by rounding.

    A swap's score is the row's own plus some changes, so two equal votes can part in the last
    digit. Ranks and thresholds would notice. ``summed`` scores have no link applied to them.
    """
    flat = scores.ravel()
    order = np.argsort(flat)
    ordered = flat[order]
    tolerance = _ROUNDING * np.maximum(np.abs(ordered), summed)
    for anchor in (0.0, 0.5, 1.0):
        ordered[np.abs(ordered - anchor) <= tolerance] = anchor
    first = np.diff(ordered, prepend=-np.inf) > tolerance
    restored = np.empty(len(flat))
    restored[order] = ordered[first][first.cumsum() - 1]
    return restored.reshape(scores.shape)
