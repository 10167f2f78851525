"""What effect methods are asked for: features and pairs, their bins, and groups of rows."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.columns import Column
from xaikit.core.evaluator import Evaluator
from xaikit.core.grids import SPACINGS, make_grids
from xaikit.core.schema import Schema
from xaikit.overall.sampling import Sample
from xaikit.plots.style import value_text

#: The column positions of one feature, or of a pair.
Term = tuple[int, ...]
MAX_GROUPS = 20


def resolve_terms(schema: Schema, features: Any, grid: Any = None) -> list[Term]:
    """A name is a feature, a tuple of two is a pair, and a list holds any of these."""
    if features is None and isinstance(grid, Mapping):
        features = list(grid)
    if features is None:
        return [(j,) for j in range(len(schema.names))]
    one = isinstance(features, str) or not isinstance(features, Iterable)
    pair = isinstance(features, tuple) and len(features) == 2
    if (
        one
        or _is_name(schema, features)
        or (pair and not any(_is_several(schema, f) for f in features))
    ):
        features = [features]
    terms = [
        resolve_pair(schema, item) if _is_several(schema, item) else (schema.position(item),)
        for item in features
    ]
    if not terms:
        raise ValueError("No features were named. Name at least one, or leave the list out.")
    return list(dict.fromkeys(terms))


def resolve_pair(schema: Schema, pair: Any) -> Term:
    term = tuple(map(schema.position, pair)) if _is_several(schema, pair) else ()
    if len(term) != 2 or term[0] == term[1]:
        raise ValueError(f"A pair is two different features, such as ('a', 'b'), not {pair!r}.")
    return term


def _is_several(schema: Schema, item: Any) -> bool:
    return isinstance(item, list | tuple) and item not in schema.names


def recorded_terms(schema: Schema, terms: list[Term]) -> list[Any]:
    names = [tuple(schema.names[j] for j in term) for term in terms]
    return [name if len(name) > 1 else name[0] for name in names]


def given_grids(
    run: Evaluator, grid: Any, spacing: str, default: int
) -> tuple[int, dict[int, Array]]:
    """The size of automatic grids, and the codes of those that ``grid`` spells out."""
    check_option("spacing", spacing, SPACINGS)
    if pd.api.types.is_list_like(grid):
        return default, make_grids(run, None, grid, spacing)
    return default if grid is None else check_count("grid", grid, 2), {}


def tried_values(*grids: Mapping[Term, list[Array]]) -> dict[int, Array]:
    """Each column's codes in any of these grids."""
    tried: dict[int, Array] = {}
    for term, axes in (item for grid in grids for item in grid.items()):
        for j, codes in zip(term, axes, strict=True):
            tried[j] = pd.unique(np.append(tried.get(j, []), codes))
    return tried


def bin_edges(column: Column, codes: Array, weights: Array, size: int, spacing: str) -> Array:
    """``size`` edges from the least value to the greatest; some may repeat."""
    known = np.isfinite(codes)
    if not known.any():
        return np.array([np.nan])
    codes, weights = codes[known], weights[known]
    if spacing == "uniform":
        edges = column.snap(np.linspace(codes.min(), codes.max(), size))
        edges[[0, -1]] = codes.min(), codes.max()
        return edges
    even = weights.min() == weights.max()
    shares = np.linspace(0, 1, size)
    if even:  # sorting first is much faster than selecting many quantiles
        return np.asarray(np.quantile(np.sort(codes), shares, method="inverted_cdf"))
    return np.asarray(np.quantile(codes, shares, weights=weights, method="inverted_cdf"))


def bin_of(codes: Array, edges: Array) -> Array:
    """Each value's bin, or −1 outside them. Bins are closed on the right; the first is closed."""
    bins = np.searchsorted(edges[1:-1], codes)
    return np.where((codes >= edges[0]) & (codes <= edges[-1]), bins, -1)


def level_of(codes: Array, levels: Array) -> Array:
    """Each value's position among ``levels``, or −1."""
    first = np.flatnonzero(~pd.Index(levels).duplicated())
    return np.asarray(np.append(first, -1)[pd.Index(levels[first]).get_indexer(codes)])


def nearest_point(column: Column, codes: Array, grid: Array) -> Array:
    """The position of the grid point nearest to each value, or −1 if there is none."""
    order = np.argsort(grid, kind="stable")[: np.count_nonzero(~np.isnan(grid))]
    if column.categorical or not len(order):
        return level_of(codes, grid)
    at = order[np.searchsorted(grid[order][:-1] / 2 + grid[order][1:] / 2, codes)]
    at[np.isnan(codes)] = level_of(np.array([np.nan]), grid)[0]
    return np.asarray(at)


def cell_of(positions: list[Array], sizes: list[int]) -> Array:
    """One index for a position along each feature of a term; −1 if either is."""
    if len(sizes) == 1:
        return positions[0]
    first, second = positions
    return np.where((first < 0) | (second < 0), -1, first * sizes[1] + second)


def split_rows(run: Evaluator, rows: Sample, by: Any) -> dict[Hashable, Sample]:
    """``rows`` by group. ``by`` is a feature, or one label for each row of the data."""
    if by is None:
        return {None: rows}
    data = run.ex.data
    if pd.api.types.is_list_like(by) and not _is_name(run.schema, by):
        codes, labels = _labelled(by, data.labels)
    else:
        j = run.schema.position(by)
        codes, labels = _by_feature(run.schema.columns[j], data.values[:, j])
    present = np.unique(codes[rows.positions]).tolist()
    if len(present) > MAX_GROUPS:
        raise ValueError(
            f"by= gives {len(present):,} groups, over the limit of {MAX_GROUPS}. "
            "Merge the rare ones, and pass one label per row."
        )
    return {labels[code]: rows.take(codes[rows.positions] == code) for code in present}


def recorded_groups(schema: Schema, by: Any) -> Any:
    several = pd.api.types.is_list_like(by) and not _is_name(schema, by)
    return list(by) if several else by


def _is_name(schema: Schema, by: Any) -> bool:
    return isinstance(by, tuple) and by in schema.names


def _labelled(by: Any, index: pd.Index) -> tuple[Array, list[Any]]:
    if isinstance(by, Mapping) or np.ndim(by) != 1 or len(by) != len(index):
        raise ValueError(
            f"by must be one feature, or one label for each of the {len(index):,} rows."
        )
    labels = pd.Series(by)
    moved = isinstance(by, pd.Series) and not labels.index.equals(index)
    if moved and labels.index.is_unique and index.isin(labels.index).all():
        raise ValueError("by has the index labels of X in another order. Pass by.loc[X.index].")
    codes, distinct = pd.factorize(labels, sort=True, use_na_sentinel=False)
    return codes, distinct.tolist()


def _by_feature(column: Column, codes: Array) -> tuple[Array, list[Any]]:
    """A feature's levels, or the quartiles of a number with many values."""
    distinct, at = np.unique(codes, return_inverse=True)
    if column.categorical or len(distinct) <= 8:
        return at, column.values(distinct)
    edges = bin_edges(column, codes, np.ones(len(codes)), 5, "quantile")
    edges = np.append(edges[0], np.unique(edges[1:]))
    ends = [value_text(value) for value in column.values(edges)]
    if len(set(ends[1:])) < len(ends) - 1:
        ends = [str(value) for value in column.values(edges)]
    labels = [f"{'(' if k else '['}{ends[k]}, {ends[k + 1]}]" for k in range(len(ends) - 1)]
    return bin_of(codes, edges), [*labels, "missing"]
