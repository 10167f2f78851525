"""A hash that tells whether two explainers hold the same data."""

import numpy as np
import pandas as pd
import xxhash

from xaikit.core.checks import Array
from xaikit.core.columns import Category, Column, Integer
from xaikit.core.schema import Table


def fingerprint(data: Table, y: pd.DataFrame | None, weights: Array | None) -> str:
    """128 bits of XXH3 over names and values. It notices accidents, and is not a signature."""
    digest = xxhash.xxh3_128()
    for table in (data,) if y is None else (data, Table.of(y.set_axis(range(y.shape[1]), axis=1))):
        digest.update(np.ascontiguousarray(table.values).data)
        digest.update(repr([(c.name, _coding(c)) for c in table.schema.columns]).encode())
    if weights is not None:
        digest.update(weights.tobytes())
    return digest.hexdigest()


def _coding(column: Column) -> object:
    """What is needed, beside the codes, to know the values."""
    if isinstance(column, Category):
        return column.levels.tolist()
    if isinstance(column, Integer) and (column.origin or len(column.far_values)):
        return column.origin, column.far_values.tolist()
    return None
