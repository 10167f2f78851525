"""The groups of rows that ``by=`` names."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column
from xaikit.core.evaluator import Evaluator
from xaikit.core.schema import Schema
from xaikit.overall.bins import Ordered, bin_of
from xaikit.overall.sampling import Sample
from xaikit.overall.terms import is_name
from xaikit.plots.style import value_text

MAX_GROUPS = 20


def split_rows(run: Evaluator, rows: Sample, by: Any) -> dict[Hashable, Sample]:
    """``rows`` by group. ``by`` is a feature, or one label for each row of the data."""
    if by is None:
        return {None: rows}
    data = run.ex.data
    if pd.api.types.is_list_like(by) and not is_name(run.schema, by):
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
    several = pd.api.types.is_list_like(by) and not is_name(schema, by)
    return list(by) if several else by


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
    edges = Ordered.of(codes, np.ones(len(codes))).quantiles(np.linspace(0, 1, 5))
    edges = np.append(edges[0], np.unique(edges[1:]))
    ends = [value_text(value) for value in column.values(edges)]
    if len(set(ends[1:])) < len(ends) - 1:
        ends = [str(value) for value in column.values(edges)]
    labels = [f"{'(' if k else '['}{ends[k]}, {ends[k + 1]}]" for k in range(len(ends) - 1)]
    return bin_of(codes, edges), [*labels, "missing"]
