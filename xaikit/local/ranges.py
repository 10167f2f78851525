"""Which values a numeric column can take, for methods that make up new ones."""

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import Column


def observed_values(column: Column, codes: Array) -> Array:
    """The codes that are not missing. Infinity has no spread or range, and is refused."""
    if np.isinf(codes).any():
        raise ValueError(
            f"Column {column.name!r} holds infinity, so it has no range to draw values from. "
            "Replace those values, or mark them as missing."
        )
    return np.asarray(codes[~np.isnan(codes)])


def lattice_step(column: Column, values: Array) -> float:
    """The distance between valid codes, or 0 for real numbers.

    Floats that are all whole count as integers: arrays and missing values make them floats.
    Past 2⁵³ every float is whole, which then says nothing.
    """
    if column.integer:
        return float(getattr(column, "step", 1))
    whole = (values == np.rint(values)) & (np.abs(values) <= 2**53)
    return float(len(values) > 0 and whole.all())
