"""From encoded rows to the numbers that a library compares with its thresholds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column, Integer, Real, Time
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema

#: Turns a column's distinct values into the model's codes for them.
Coder = Callable[[list[Any]], Any]


@dataclass(frozen=True, eq=False)
class Coding:
    """What a library does to a table before it walks its trees."""

    #: The precision to which it rounds.
    dtype: Any
    #: By feature, where it does not take values as the numbers that they are.
    coders: Mapping[int, Coder] = field(default_factory=dict)
    #: Values no larger than this in size count as zero.
    tiny: float = 0.0
    #: Values that count as missing: one for all features or one for each, with NaN for none.
    markers: tuple[Any, ...] = ()

    def features(self, schema: Schema, values: Array, at: Array | None = None) -> Array:
        """A new matrix of the model's features. ``values`` may hold only the columns ``at``."""
        out = np.array(values, dtype=float, order="C")
        if self.coders or not schema.all_float:
            for k, j in enumerate(range(out.shape[1]) if at is None else at.tolist()):
                column = schema.columns[j]
                if j in self.coders or not is_number(column):
                    out[:, k] = _recoded(column, out[:, k], self.coders.get(j, _as_numbers))
        if self.dtype != np.float64:
            with np.errstate(over="ignore"):
                np.copyto(out, out.astype(self.dtype))
        if self.tiny:
            out[np.abs(out) <= self.tiny] = 0
        for marker in self.markers:
            out[out == (marker if at is None or not np.ndim(marker) else marker[at])] = np.nan
        return out


def is_number(column: Column) -> bool:
    """Whether a column's codes are its values."""
    if type(column) is Integer:
        return not column.origin and not len(column.far_codes)
    return type(column) is Real or column.boolean


def category_columns(schema: Schema) -> list[int]:
    """The columns that reach the model with a category dtype."""
    if schema.all_float or schema.container.kind not in ("pandas", "polars"):
        return []
    kinds = [column.dtype for column in schema.columns]
    if schema.container.kind == "polars":
        kinds = [schema.container.detail[name][0] for name in schema.names]
    names = ("CategoricalDtype", "Categorical", "Enum")
    return [j for j, kind in enumerate(kinds) if type(kind).__name__ in names]


def by_position(categories: Iterable[Any]) -> Coder:
    """Codes are positions in this list, and any other value is missing."""
    return partial(_look_up, {label: i for i, label in enumerate(categories) if label == label})


def _look_up(codes: dict[Any, int], labels: list[Any]) -> list[float]:
    return [codes.get(label, np.nan) for label in labels]


def _as_numbers(labels: list[Any]) -> list[float]:
    return [np.nan if pd.isna(label) else float(label) for label in labels]


def _recoded(column: Column, codes: Array, coder: Coder) -> Array:
    if isinstance(column, Time):
        raise UnreadableError(f"The trees split on times (column {column.name!r}).")
    # By their bits, since None and NaN can be different categories.
    inverse, distinct = pd.factorize(codes.view(np.int64))
    try:
        recoded: Array = np.array(coder(column.values(distinct.view(float))), float)[inverse]
    except (TypeError, ValueError) as error:
        raise UnreadableError(f"The trees cannot take column {column.name!r}: {error}") from error
    return recoded
