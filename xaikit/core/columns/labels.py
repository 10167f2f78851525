"""Codings of text, categories and booleans."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns.base import Column, in_family, is_boxed, nullable

# Past this many values, finding the distinct ones first is quicker than looking each one up.
_FEW = 100


def as_labels(values: Any) -> pd.Index:
    return pd.Index(list(values), dtype=object, tupleize_cols=False)


@dataclass(frozen=True, eq=False)
class Category(Column):
    """Text, categories and any other labels, coded by their position in ``levels``."""

    levels: pd.Index = field(default_factory=lambda: as_labels([]))

    categorical = True

    @property
    def ordered(self) -> bool:
        return bool(getattr(self.dtype, "ordered", False))

    @cached_property
    def _pool(self) -> Any:
        """The levels in the column's dtype, and then a missing value."""
        boxed = np.append(self.levels.to_numpy(), np.array([None]))
        return boxed if isinstance(self.dtype, np.dtype) else pd.array(boxed, dtype=self.dtype)

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {level: code for code, level in enumerate(self.levels.tolist())}

    def encode(self, series: pd.Series) -> tuple[Self, Array]:
        # Rows are mostly cut from the data, and then need none of the general steps.
        array = series.array
        if isinstance(array, pd.Categorical):
            if array.categories is getattr(self.dtype, "categories", None):
                return self, np.where(array.codes < 0, np.nan, array.codes.astype(float))
        elif len(array) == 1 and type(item := array[0]) is str and item in self._codes:
            return self, np.array([float(self._codes[item])])
        elif len(array) > _FEW and is_boxed(series.dtype):
            # A long column mostly repeats a few objects, which their addresses tell apart.
            items = series.to_numpy()
            inverse, distinct = pd.factorize(np.frombuffer(items.tobytes(), np.intp))
            where = np.empty(len(distinct), np.intp)
            where[inverse] = np.arange(len(items))
            column, codes = super().encode(pd.Series(items[where], dtype=object))
            return column, codes[inverse]
        return super().encode(series)

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        if len(present) <= _FEW or is_boxed(present.dtype):
            return self._look_up(present.tolist())
        inverse, distinct = present.array.factorize()
        column, codes = self._look_up(distinct.tolist())
        return column, codes[inverse]

    def _look_up(self, items: list[Any]) -> tuple[Self, Array]:
        try:
            codes = np.fromiter(map(self._codes.get, items, repeat(-1)), float, len(items))
        except TypeError:
            raise holds_containers(self.name) from None
        if codes.min() >= 0:
            return self, codes
        unseen = list(dict.fromkeys(items[i] for i in np.flatnonzero(codes < 0)))
        # A number among text, or text among numbers, is a misread column and not a new level.
        kinds = {isinstance(level, str) for level in self._codes}
        for item in unseen:
            if kinds and isinstance(item, str) not in kinds:
                like = f"labels such as {self.levels[0]!r}"
                raise self._refuse(item, "text" if True in kinds else like)
        return replace(self, levels=as_labels([*self.levels, *unseen]))._look_up(items)

    def _decode(self, codes: Array, missing: Array) -> Any:
        if not isinstance(self.dtype, pd.CategoricalDtype):
            return self._pool.take(np.fmin(codes, len(self.levels)).astype(np.intp))
        at = np.fmax(codes, -1).astype(np.int8 if len(self.levels) < 127 else np.int64)
        known = len(self.dtype.categories)
        if known == len(self.levels) or at.max(initial=-1) < known:
            return pd.Categorical.from_codes(at, dtype=self.dtype, validate=False)
        levels = pd.Index(self.levels.tolist(), tupleize_cols=False)
        return pd.Categorical.from_codes(at, levels, ordered=self.ordered)


@dataclass(frozen=True, eq=False)
class Boolean(Category):
    levels: pd.Index = field(default_factory=lambda: as_labels([False, True]))

    boolean = True

    def _encode(self, present: pd.Series) -> tuple[Self, Array]:
        numbers = self._numbers(present, "booleans")
        if numbers.dtype.kind != "b" and len(others := numbers[(numbers != 0) & (numbers != 1)]):
            raise self._refuse(others[0], "booleans")
        return self, (numbers == 1).astype(float)

    def _decode(self, codes: Array, missing: Array) -> Any:
        if isinstance(self.dtype, np.dtype) and not self.boxed and missing.any():
            return nullable(codes == 1, missing)
        return in_family(codes == 1, missing, self.dtype)


def holds_containers(name: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} holds lists or other containers. Give each cell a single value."
    )
