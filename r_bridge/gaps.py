"""How far apart two results of one method are, even on different grids."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.local.attribution import Attribution
from xaikit.local.profiles import Profiles
from xaikit.overall.effects import Effects
from xaikit.overall.importance import Importance, compared

#: By feature: its encoded points in ascending order, and points × outputs.
Numbers = dict[Hashable, tuple[Array, Array]]


def numbers_of(result: Any, reading: str = "") -> Numbers:
    """The first row's numbers. ``reading`` picks an importance's "altered" loss or "median"."""
    if isinstance(result, Profiles):
        return _curves(result, [grid.values[:, 0] for grid in result.grids], result.curves[0])
    if isinstance(result, Effects):
        return _curves(result, [grid.values[:, 0] for (grid,) in result.grids], result.effect[0])
    if not isinstance(result, Importance):
        array = (result.phi if isinstance(result, Attribution) else result.coefficients)[0]
    elif reading == "altered":
        array = result.altered.mean(axis=1)
    elif reading == "median":
        array = np.median(compared(result.altered, result.full, result.compare), axis=1)
    else:
        array = compared(result.altered.mean(axis=1), result.full.mean(axis=0), result.compare)
    return {name: (np.zeros(1), y[None]) for name, y in zip(result.features, array, strict=True)}


def gaps(ours: Numbers, theirs: Numbers, *, exactly: bool = False) -> Array:
    """By output, the largest difference at their points, to which our curves are interpolated.

    Measured ``exactly``, curves on different points are infinitely far apart.
    """
    largest = np.zeros(1)
    for name, (x, expected) in theirs.items():
        own, found = ours[name]
        slack = 1e-12 * np.abs(np.nan_to_num(x)).max()
        if len(x) != len(own) or not np.allclose(x, own, 0, slack, equal_nan=True):
            if exactly:
                return np.array([np.inf])
            x, expected = x[~np.isnan(x)], expected[~np.isnan(x)]
            own, found = own[~np.isnan(own)], found[~np.isnan(own)]
            found = np.column_stack([np.interp(x, own, y) for y in found.T])
        apart = np.nan_to_num(np.abs(found - expected), nan=np.inf if exactly else 0, posinf=np.inf)
        apart[np.isnan(found) & np.isnan(expected)] = 0
        largest = np.maximum(largest, apart.max(axis=0))
    return largest


def _curves(result: Any, grids: list[Array], curves: Array) -> Numbers:
    parts = np.split(curves, np.cumsum([len(grid) for grid in grids])[:-1])
    each = zip(result.features, grids, parts, strict=True)
    return {name: (np.sort(x), y[np.argsort(x)]) for name, x, y in each}
