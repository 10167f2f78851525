"""Whether two results hold the same numbers, to the precision of their model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.schema import Table

#: Sums in another order, as from other batches or threads, differ by a few roundings.
_ROUNDINGS, _FLOAT64 = 32, 1e-12
#: The relative difference that solving for many numbers can make of float64's rounding.
_SOLVED = 1e-9


def precision_of(epsilons: Iterable[float]) -> float:
    """The relative difference within which two predictions of these models count as equal."""
    return max([_FLOAT64, *(_ROUNDINGS * epsilon for epsilon in epsilons)])


@dataclass
class Gaps:
    """Walks through two results, and keeps where they differ."""

    #: The predictions' size, and their relative precision.
    scale: float
    precision: float
    compared: int = 0
    #: Of the array that is furthest from agreeing: its largest difference, and what was allowed.
    largest: float = 0.0
    tolerance: float = 0.0
    differing: tuple[str, ...] = ()

    def walk(self, a: Any, b: Any, name: str = "") -> None:
        if isinstance(a, Table) and isinstance(b, Table):
            # Codes depend on the levels that a table has met, and a loaded one has met fewer.
            a, b = ([t.labels, t.to_frame()] for t in (a, b))
        if is_dataclass(a) and type(a) is type(b):
            for field in fields(a):
                if field.name not in ("provenance", "subject") and "varies" not in field.metadata:
                    inner = f"{name}.{field.name}".lstrip(".")
                    self.walk(getattr(a, field.name), getattr(b, field.name), inner)
        elif isinstance(a, pd.DataFrame) and isinstance(b, pd.DataFrame):
            a, b = ([list(f), *(column.to_numpy() for _, column in f.items())] for f in (a, b))
            self.walk(a, b, name)
        elif isinstance(a, Mapping) and isinstance(b, Mapping):
            self.walk(list(a.items()), list(b.items()), name)
        elif _is_real(a) and _is_real(b):
            self._numbers(np.asarray(a, float), np.asarray(b, float), name)
        elif all(isinstance(x, np.ndarray) and x.dtype.kind in "biu" for x in (a, b)):
            self._note(np.array_equal(a, b), name)
        elif isinstance(a, _LISTS) and isinstance(b, _LISTS):
            self._note(len(a) == len(b), name)
            for pair in () if _same_labels(a, b) else zip(a, b, strict=False):
                self.walk(*pair, name)
        else:
            both_missing = pd.isna(a) is True and pd.isna(b) is True
            self._note(both_missing or (a == b) is True or (a == b) is np.True_, name)

    def _numbers(self, a: Array, b: Array, name: str) -> None:
        if a.shape != b.shape:
            return self._note(False, name)
        finite = np.isfinite(a) & np.isfinite(b)
        self._note(np.array_equal(a[~finite], b[~finite], equal_nan=True), name)
        size, gap = np.abs(a[finite]).max(initial=0), np.abs(a[finite] - b[finite]).max(initial=0)
        noise = self.precision * self.scale
        # A share or a p-value is not in the predictions' units, and must not hide in their noise.
        if self.scale > 1 >= size:
            noise = max(min(noise, 1e-3 * size), _FLOAT64 * self.scale)
        tolerance = max(max(self.precision, _SOLVED) * size, noise)
        self.compared += a.size
        if gap * self.tolerance >= self.largest * tolerance:
            self.largest, self.tolerance = float(gap), float(tolerance)
        return self._note(gap <= tolerance, name)

    def _note(self, same: Any, name: str) -> None:
        if not same and name not in self.differing:
            self.differing += (name,)


_LISTS = (list, tuple, np.ndarray, pd.Index, pd.Series)


def _same_labels(a: Any, b: Any) -> bool:
    """At once, for long columns of text or times."""
    flat = all(isinstance(x, np.ndarray | pd.Index) and x.ndim == 1 for x in (a, b))
    flat = flat and a.dtype.kind in "OMmiu" and b.dtype.kind == a.dtype.kind
    return flat and bool(pd.Index(a, tupleize_cols=False).equals(pd.Index(b, tupleize_cols=False)))


def _is_real(value: Any) -> bool:
    return isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype.kind == "f")
