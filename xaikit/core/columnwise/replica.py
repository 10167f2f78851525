"""The steps' output without calling them, which takes milliseconds however few the rows.

A number that is only imputed and scaled goes through the same operations in the same order, and
so comes out the same to the last bit. Any other column is looked up among the data's own values.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.columns import storage
from xaikit.core.columnwise.steps import NOBODY, Operation, Output, impute
from xaikit.core.schema import Table

#: Past this many outputs to look up, or values of one column, dense tables cost more than calls.
MAX_WIDTH = MAX_VALUES = 1000


@dataclass(frozen=True, eq=False)
class Replica:
    width: int
    #: Outputs that share a sequence of operations: their places, owners, and those operations
    #: with each output's constant.
    computed: list[tuple[Array, Array, list[tuple[Operation, Array]]]]
    #: For each other column: its position, its values' bits in order, its outputs' places, and
    #: values × outputs.
    tabulated: list[tuple[int, Array, Any, Array]]

    @classmethod
    def of(cls, outputs: Sequence[Output], rows: Array, transformed: Array) -> Replica | None:
        """From rows that hold :func:`values_to_try`; None unless it gives all that they gave."""
        owner, looked_up = np.array([output.owner for output in outputs]), _looked_up(outputs)
        alike = defaultdict(list)
        for k, output in enumerate(outputs):
            if output.owner not in looked_up and output.arithmetic is not None:
                alike[tuple(operation for operation, _ in output.arithmetic)].append(k)
        computed = []
        for operations, at in alike.items():
            constants = np.array([[c for _, c in outputs[k].arithmetic or ()] for k in at], float)
            steps = list(zip(operations, constants.T, strict=True))
            computed.append((_run(at), owner[at], steps))
        tabulated = []
        for j in looked_up:
            keys, first = np.unique(rows[:, j].view(np.int64), return_index=True)
            places = np.flatnonzero(owner == j)
            tabulated.append((j, keys, _run(places), transformed[first][:, places]))
        replica = cls(len(outputs), computed, tabulated)
        again = replica(rows)
        same = again is not None and np.array_equal(again, transformed, equal_nan=True)
        return replica if same else None

    def __call__(self, values: Array) -> Array | None:
        """Rows × outputs. None if they hold a value that the steps may refuse or treat apart."""
        out = np.empty((len(values), self.width))
        for places, owners, steps in self.computed:
            x = values.take(owners, axis=1)
            if np.isinf(x).any():
                return None
            for operation, constants in steps:
                x = operation(x, constants)
            out[:, places] = x
        for j, keys, places, table in self.tabulated:
            if (at := _find(keys, values[:, j].copy())) is None:
                return None
            out[:, places] = table.take(at, axis=0)
        return out


def values_to_try(outputs: Sequence[Output], data: Table) -> dict[int, Array] | None:
    """By column, the codes that a replica must have seen transformed. None if there can be none."""
    dtypes = map(storage, {column.dtype for column in data.schema.columns})
    narrow = any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in dtypes)
    width = sum(output.arithmetic is None for output in outputs)
    if narrow or width > MAX_WIDTH or any(output.owner == NOBODY for output in outputs):
        return None
    imputed = {
        o.owner for o in outputs for operation, _ in o.arithmetic or () if operation is impute
    }
    codes = dict.fromkeys(imputed, np.array([np.nan]))
    for j in _looked_up(outputs):
        bits = data.values[:, j].view(np.int64)
        for some in (bits[: 4 * MAX_VALUES], bits):  # the first rows mostly show an excess
            codes[j] = pd.unique(some).view(float)
            if len(codes[j]) > MAX_VALUES:
                return None
    return codes


def _find(keys: Array, codes: Array) -> Array | None:
    """Where each code's bits stand among the keys; None if one is not there."""
    bits = codes.view(np.int64)
    at = np.fmax(np.fmin(codes, len(keys) - 1), 0).astype(np.intp)  # as a label's code mostly does
    if (keys[at] != bits).any():
        at = keys[:-1].searchsorted(bits)
    return np.asarray(at) if (keys[at] == bits).all() else None


def _looked_up(outputs: Sequence[Output]) -> set[int]:
    return {output.owner for output in outputs if output.arithmetic is None}


def _run(places: Any) -> Any:
    """Ascending positions as a slice where they can be, which is far quicker to write to."""
    unbroken = places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if unbroken else np.asarray(places)
