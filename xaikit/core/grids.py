"""The values at which a feature is tried."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.columns import Column
from xaikit.core.evaluator import Evaluator

SPACINGS = ("uniform", "quantile")
GRID_SIZE, MAX_GRID = 101, 10**7


def automatic_grid(column: Column, data: Array, size: int, spacing: str) -> Array:
    """Up to ``size`` valid values over the data's range; for a category, its observed levels."""
    observed = np.ascontiguousarray(data)
    if not (finite := np.isfinite(observed)).all():
        observed = observed[finite]
    if not len(observed):
        return np.array([np.nan])
    if column.categorical or column.integer:
        distinct = np.sort(pd.unique(observed))
        if column.categorical or len(distinct) <= size:
            return distinct
    if spacing == "uniform":
        points = 2 * np.linspace(observed.min() / 2, observed.max() / 2, size)  # cannot overflow
    else:
        points = np.quantile(observed, np.linspace(0, 1, size))
    return np.unique(column.snap(points))


def make_grids(run: Evaluator, features: Any, grid: Any, spacing: str) -> dict[int, Array]:
    """Encoded grids by column position. ``grid`` is a size, or ``{feature: values}``."""
    check_option("spacing", spacing, SPACINGS)
    given: dict[int, Array] = {}
    if isinstance(grid, Mapping):
        for name, values in grid.items():
            if not pd.api.types.is_list_like(values) or np.ndim(values) != 1 or not len(values):
                raise ValueError(f"The grid for {name!r} must be a list of one or more values.")
            j = run.schema.position(name)
            given[j] = run.encode_column(j, values)
        features, grid = list(grid) if features is None else features, GRID_SIZE
    elif pd.api.types.is_list_like(grid):
        raise ValueError("grid is a size or {feature: values}; name the feature of these values.")
    size, data = check_count("grid", grid, 2), run.ex.data.values
    chosen = run.schema.positions(features)
    if size * len(chosen) > MAX_GRID:
        raise ValueError(
            f"grid={size:,} for {len(chosen):,} features passes the limit of {MAX_GRID:,} points. "
            "Pass a smaller grid, or fewer features."
        )
    return {
        j: given[j]
        if j in given
        else automatic_grid(run.schema.columns[j], data[:, j], size, spacing)
        for j in chosen
    }


def recorded_grid(run: Evaluator, grid: Any, grids: dict[int, Array]) -> Any:
    """``grid`` as plain values, for provenance."""
    if not isinstance(grid, Mapping):
        return int(grid)
    named = [j for j in map(run.schema.position, grid) if j in grids]
    return {run.schema.names[j]: run.schema.columns[j].values(grids[j]) for j in named}
