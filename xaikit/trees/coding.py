"""From encoded rows to the numbers that a library compares with its thresholds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import Column, Time
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema

#: Turns a column's distinct values into the model's codes for them.
Coder = Callable[[list[Any]], Any]
_NOTHING: Any = None, pd.Index([], np.int64), np.empty(0)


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
    #: By feature: its column of labels, the codes met in it so far, and what they become.
    _met: dict[int, tuple[Column, pd.Index, Array]] = field(default_factory=dict)

    def features(self, schema: Schema, values: Array, at: Array) -> Array:
        """What the nodes see of the columns ``at``. Their ``values`` may be overwritten."""
        out = np.ascontiguousarray(values)
        if self.coders or not schema.all_float:
            for k, j in enumerate(at.tolist()):
                column = schema.columns[j]
                if j in self.coders or not (column.is_number or column.boolean):
                    out[:, k] = self._recoded(j, column, out[:, k])
        if self.dtype != np.float64:
            with np.errstate(over="ignore"):
                np.copyto(out, out.astype(self.dtype))
        if self.tiny:
            out[np.abs(out) <= self.tiny] = 0
        for marker in self.markers:
            out[out == (marker[at] if np.ndim(marker) else marker)] = np.nan
        return out

    def _recoded(self, j: int, column: Column, codes: Array) -> Array:
        if isinstance(column, Time):
            raise UnreadableError(f"The trees split on times (column {column.name!r}).")
        bits = codes.view(np.int64)  # None and NaN can be different categories
        last, met, recoded = self._met.get(j, _NOTHING)
        if last is not column:  # beyond the data's levels, a code means something else in each call
            _, met, recoded = _NOTHING
        if ((at := met.get_indexer(bits)) < 0).any():
            new, coder = pd.unique(bits[at < 0]), self.coders.get(j, _as_numbers)
            try:
                recoded = np.append(recoded, coder(column.values(new.view(float))))
            except (TypeError, ValueError) as error:
                raise UnreadableError(
                    f"The trees cannot take column {column.name!r}: {error}"
                ) from error
            met = pd.Index(np.append(met, new))
            at = met.get_indexer(bits)
            if column.categorical:
                self._met[j] = column, met, recoded
        return np.asarray(recoded[at])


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
