"""Gower's distance between rows of mixed data.

J. C. Gower (1971), "A general coefficient of similarity and some of its properties",
*Biometrics* 27. With a weight w_k for each feature,

    d(x, y) = Σ_k w_k δ_k d_k / Σ_k w_k δ_k.

For a number, d_k is |x_k − y_k| over the feature's range; for a category, 0 if equal and else 1.
δ_k is 0, which drops the feature from this pair, if either value is missing, if the feature is a
constant number, or if it is a boolean that is false in both.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_weights
from xaikit.core.compiled import kernel
from xaikit.core.evaluator import batches
from xaikit.core.schema import Schema, Table, transposed

#: A matrix of this many distances takes 8 GB.
MAX_DISTANCES = 10**9


def gower_distance(A: Any, B: Any = None, *, weights: Any = None, ordinal: bool = False) -> Array:
    """Distances in [0, 1] from each row of ``A`` to each row of ``B`` (by default, of ``A``).

    Ranges span both tables, and columns are matched by name. A pair with no feature to compare
    has distance NaN.

    Parameters
    ----------
    weights
        One per column, or ``{feature: weight}`` with 1 for those not named.
    ordinal
        Treat ordered categories as numbers (their rank), as R's ``daisy`` does.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"age": [20, 30, 60], "job": ["cook", "cook", None]})
    >>> xk.gower_distance(X)[0]
    array([0.   , 0.125, 1.   ])
    """
    first = Table.of(A, "A")
    first, second = (first, first) if B is None else _encode_together(first, A, B)
    if len(first) * len(second) > MAX_DISTANCES:
        raise ValueError(
            f"A {len(first):,} × {len(second):,} matrix passes the limit of {MAX_DISTANCES:,} "
            "distances. Pass fewer rows, or use neighbors(), which keeps only the nearest."
        )
    gower = Gower.of(second.schema, second.values, weights, ordinal)
    span = np.vstack([np.fmin.reduce(first.values), np.fmax.reduce(first.values)])
    distances = np.empty((len(first), len(second)))
    for part in batches(len(first), gower.queries_per_batch):
        gower.distances(first.values[part], span, out=distances[part])
    return distances


def _encode_together(first: Table, A: Any, B: Any) -> tuple[Table, Table]:
    """Both tables under one schema. Where A has no values or only objects, B gives the type."""
    alone = Table.of(B, "B")
    if len(alone.schema.names) > len(first.schema.names) and first.schema.named:
        alone.schema.encode(A, "A")  # names what A lacks
    schema = first.schema
    for j, column in enumerate(schema.columns):
        vague = column.boxed or np.isnan(first.values[:, j]).all()
        if vague and column.name in alone.schema.names:
            other = alone.schema.position(column.name)
            if not np.isnan(alone.values[:, other]).all():
                schema = schema.with_column(j, alone.schema.columns[other])
    if schema is not first.schema:
        first = schema.encode(A, "A")
    return first, first.schema.encode(B, "B")


@dataclass(frozen=True, eq=False)
class Gower:
    """Encoded data, laid out to measure distances to it."""

    schema: Schema
    #: Features × rows, each feature multiplied by 2 to the power ``shift``.
    data: Array
    shift: Array
    low: Array
    high: Array
    weights: Array
    numeric: Array
    boolean: Array
    has_missing: Array

    @classmethod
    def of(cls, schema: Schema, values: Array, weights: Any = None, ordinal: bool = False) -> Gower:
        columns = schema.columns
        numeric = np.array(
            [not c.categorical or (ordinal and getattr(c, "ordered", False)) for c in columns]
        )
        data = transposed(values)
        low, high = np.fmin.reduce(data, axis=1), np.fmax.reduce(data, axis=1)
        _check_finite(schema, np.vstack([low, high]))
        # Scaling by a power of two is exact, and keeps huge and tiny ranges from overflowing.
        exponent = np.frexp(np.fmax(np.abs(low), np.abs(high)))[1]
        shift = np.where(np.abs(exponent) > 500, -np.sign(exponent) * 600, 0)
        if shift.any():
            data, low, high = (
                np.ldexp(data, shift[:, None]),
                np.ldexp(low, shift),
                np.ldexp(high, shift),
            )
        boolean = np.array([column.boolean for column in columns])
        weights = feature_weights(schema, weights)
        has_missing = np.asarray(np.isnan(data).any(axis=1))
        return cls(schema, data, shift, low, high, weights, numeric, boolean, has_missing)

    @property
    def queries_per_batch(self) -> int:
        return max(1, 2**18 // int(self.data.shape[1]))

    def distances(
        self, queries: Array, span: Array | None = None, out: Array | None = None
    ) -> Array:
        """Queries × rows. Ranges cover the data and ``span``: by default, each query by itself."""
        _check_finite(self.schema, queries)
        queries = np.ldexp(queries, self.shift)
        lowest, highest = (queries, queries) if span is None else np.ldexp(span, self.shift)
        ranges = np.broadcast_to(
            np.fmax(self.high, highest) - np.fmin(self.low, lowest), queries.shape
        )
        weights = self.weights * (~np.isnan(queries) & (~self.numeric | (ranges > 0)))
        # Category codes differ by at least 1, so with a range of 1 they cap at a distance of 1.
        ranges = np.where(self.numeric & (weights > 0), ranges, 1.0)
        out = np.empty((len(queries), self.data.shape[1])) if out is None else out
        _gower(queries, 1 / ranges, weights, self.data, self.boolean, self.has_missing, out)
        return out


@kernel
def _gower(
    queries: Array,
    per_range: Array,
    weights: Array,
    data: Array,
    boolean: Array,
    has_missing: Array,
    out: Array,
) -> None:
    n_features, n_rows = data.shape
    block = 1024  # rows at a time, so that the sums stay in the processor's cache
    numerator, denominator = np.empty(block), np.empty(block)
    for start in range(0, n_rows, block):
        n = min(block, n_rows - start)
        for q in range(len(queries)):
            numerator[:], denominator[:], always_compared = 0.0, 0.0, 0.0
            for k in range(n_features):
                x, w, scale, y = queries[q, k], weights[q, k], per_range[q, k], data[k, start:]
                if w == 0:
                    continue
                both_false_drops = boolean[k] and x == 0
                if has_missing[k] or both_false_drops:
                    for i in range(n):
                        d = abs(x - y[i]) * scale
                        compared = d > 0 if both_false_drops else d >= 0  # NaN is neither
                        numerator[i] += w * min(d, 1.0) if compared else 0.0
                        denominator[i] += w if compared else 0.0
                else:
                    always_compared += w
                    for i in range(n):
                        numerator[i] += w * min(abs(x - y[i]) * scale, 1.0)
            distances = out[q, start:]
            for i in range(n):
                distance = numerator[i] / (denominator[i] + always_compared)
                distances[i] = 1.0 if distance > 1 else distance  # rounding can pass 1


def feature_weights(schema: Schema, weights: Any) -> Array:
    if isinstance(weights, Mapping | pd.Series):
        named, weights = weights, [1.0] * len(schema.columns)
        for name, weight in named.items():
            weights[schema.position(name)] = weight
    if weights is None:
        return np.ones(len(schema.columns))
    return check_weights("weights", weights, len(schema.columns), per="feature")


def _check_finite(schema: Schema, values: Array) -> None:
    for j in np.flatnonzero(np.isinf(values).any(axis=0)):
        raise ValueError(
            f"Column {schema.names[j]!r} holds infinity, so it has no range for Gower's distance. "
            "Replace those values, or mark them as missing."
        )
