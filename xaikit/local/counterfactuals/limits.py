"""The values that each feature may take: the data's, narrowed or widened by the user."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from xaikit.core.checks import Array, check_option, unknown
from xaikit.core.columns import Column, Real, storage
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.readings import read_once
from xaikit.local.ranges import lattice_step, observed_values

_DIRECTIONS = {"increase": 1, "decrease": -1}
_PERCENTS = np.array([0, 5, 25, 50, 75, 95, 100])


@dataclass(frozen=True, eq=False)
class Limit:
    """One feature's permitted values, as codes."""

    column: Column
    #: A category's levels, commonest first, or some quantiles of a number.
    typical: Array
    #: The data's range, and the spacing of valid numbers (0 for any).
    least: float = np.nan
    most: float = np.nan
    step: float = 0.0
    #: The interquartile range, or a wider one if that is zero.
    spread: float = 0.0
    #: The user's bounds on a number, NaN where open. For a category, ``typical`` are the bounds.
    low: float = np.nan
    high: float = np.nan
    bounded: bool = False
    fixed: bool = False
    direction: int = 0

    def permits(self, own: float) -> bool:
        """Whether the row may keep its value. A missing one breaks no bound."""
        if self.column.categorical:
            return not self.bounded or bool(np.isnan(own)) or own in self.typical
        return not (own < self.low or own > self.high)

    def levels(self, own: float) -> Array:
        """The levels that a category may change to."""
        if self.fixed:
            return self.typical[:0]
        onward = (self.typical - own) * self.direction > 0 if self.direction else True
        return np.asarray(self.typical[(self.typical != own) & onward])

    def interval(self, own: float) -> tuple[float, float, float]:
        """The least and greatest valid new number, and their spacing. It may be empty."""
        ends = [e for e in (self.least, self.most, own, self.low, self.high) if e == e]
        if self.fixed or not ends or (self.direction and np.isnan(own)):
            return np.inf, -np.inf, 0.0
        low = min(ends) if np.isnan(self.low) else self.low
        high = max(ends) if np.isnan(self.high) else self.high
        low = max(low, own) if self.direction > 0 else low
        high = min(high, own) if self.direction < 0 else high
        # A fraction in the row shows that a float column only happens to be whole in the data.
        step = 0.0 if not self.column.integer and own % 1 > 0 else self.step
        if step:
            return np.ceil(low / step) * step, np.floor(high / step) * step, step
        if isinstance(self.column, Real) and not self.column.boxed:
            inner = np.array([low, high]).astype(storage(self.column.dtype))
            outside = np.array([float(inner[0]) < low, float(inner[1]) > high])
            inward = np.array([np.inf, -np.inf], inner.dtype)
            low, high = np.where(outside, np.nextafter(inner, inward), inner).tolist()
        return low, high, 0.0


def read_limits(run: Evaluator, fixed: Any, bounds: Any, directions: Any) -> list[Limit]:
    limits = list(_in_the_data(run.ex))
    for name, value in _items("bounds", bounds):
        j = run.schema.position(name)
        limits[j] = _bounded(run, j, limits[j], value)
    for name, value in _items("directions", directions):
        j = run.schema.position(name)
        check_option("direction", value, _DIRECTIONS)
        column = limits[j].column
        if column.categorical and not (column.boolean or getattr(column, "ordered", False)):
            raise ValueError(
                f"The levels of {name!r} have no order, so it cannot {value}. Make it an ordered "
                "category, or list the permitted levels in bounds."
            )
        limits[j] = replace(limits[j], direction=_DIRECTIONS[value])
    nothing_fixed = fixed is None or (is_list_like(fixed) and not len(fixed))
    for j in [] if nothing_fixed else run.schema.positions(fixed):
        limits[j] = replace(limits[j], fixed=True)
    return limits


def _items(what: str, given: Any) -> Any:
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"{what} must be a dict by feature, not {given!r}.")
    return (given or {}).items()


@read_once
def _in_the_data(ex: Explainer) -> tuple[Limit, ...]:
    return tuple(map(_observed, ex.schema.columns, ex.data.values.T))


def _observed(column: Column, codes: Array) -> Limit:
    values = observed_values(column, np.ascontiguousarray(codes))
    if column.categorical:
        counts = np.bincount(values.astype(np.intp))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        return Limit(column, order.astype(float))
    if not len(values):
        return Limit(column, values, step=lattice_step(column, values))
    values.sort()
    marks = values[np.maximum(-(-len(values) * _PERCENTS // 100) - 1, 0)]
    spread = next(filter(None, (marks[::-1] - marks)[2::-1].tolist()), 0.0)
    return Limit(column, marks[1:-1], marks[0], marks[-1], lattice_step(column, values), spread)


def listed_bounds(run: Evaluator, name: Any, value: Any) -> list[Any]:
    """One feature's bounds as a list. A pair of an ordered category's levels is a range."""
    j = run.schema.position(name)
    column, given = run.ex.schema.columns[j], list(value) if is_list_like(value) else []
    if not (getattr(column, "ordered", False) and isinstance(value, tuple) and len(value) == 2):
        return given
    levels = list(getattr(column, "levels", ()))
    low, high = (levels[at] if value[at] is None else value[at] for at in (0, -1))
    if low not in levels or high not in levels:
        return [low, high]  # refused by name, like any list with an unknown level
    if levels.index(low) > levels.index(high):
        raise ValueError(f"The bounds of {name!r} must be low, then high, not {value!r}.")
    return levels[levels.index(low) : levels.index(high) + 1]


def _bounded(run: Evaluator, j: int, limit: Limit, value: Any) -> Limit:
    column = limit.column
    given = listed_bounds(run, column.name, value)
    if column.categorical:
        if not given:
            raise ValueError(f"The bounds of {column.name!r} must list its permitted levels.")
        known = list(getattr(run.schema.columns[j], "levels", ()))
        for level in given:
            if level not in known:
                raise unknown(f"level of {column.name!r},", level, known)
        return replace(limit, typical=np.unique(run.encode_column(j, given)), bounded=True)
    if len(given) != 2 or isinstance(value, set | frozenset):
        raise ValueError(f"The bounds of {column.name!r} must be (low, high), not {value!r}.")
    low, high = run.encode_column(j, given)
    if low > high or low == np.inf or high == -np.inf:
        raise ValueError(f"The bounds of {column.name!r} must be low, then high, not {value!r}.")
    low, high = (end if np.isfinite(end) else np.nan for end in (low, high))
    return replace(limit, low=low, high=high, bounded=True)
