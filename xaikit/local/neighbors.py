"""The rows of the data that lie nearest to a row, by Gower's distance."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, plain
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.result import Result, label_index
from xaikit.core.schema import Table
from xaikit.local.gower import Gower
from xaikit.plots.curves import Curve, Panel, plot_curves
from xaikit.plots.style import row_name

#: Distances that agree to this relative precision differ only by rounding, and are tied.
TIE = 1e-12
#: This many neighbours take 2.4 GB, with their labels and distances.
MAX_NEIGHBORS = 10**8


def neighbors(
    ex: Explainer,
    rows: Any,
    *,
    k: int = 50,
    weights: Any = None,
    ordinal: bool = False,
    n_jobs: int | None = None,
) -> Neighbors:
    """The ``k`` rows of the explainer's data nearest to each row, or all if there are fewer.

    Ranges span the data and that one row, so its neighbours do not depend on the other rows
    asked about. A row of the data is its own neighbour, and ties keep the data's order.
    ``weights`` and ``ordinal`` are as in :func:`gower_distance`.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"u": [0, 1, 4]}, index=["a", "b", "c"])
    >>> xk.neighbors(xk.Explainer(lambda d: d.u, X), {"u": 8}, k=2).to_frame().iloc[:, :3]
       row neighbor  distance
    0    0        c     0.500
    1    0        b     0.875
    """
    run = Evaluator(ex)
    return neighbors_of(run, run.encode(rows), k, weights, ordinal, n_jobs)


def neighbors_of(
    run: Evaluator, table: Table, k: int, weights: Any, ordinal: bool, n_jobs: int | None
) -> Neighbors:
    ex = run.ex
    k = min(check_count("k", k), len(ex.data))
    if len(table) * k > MAX_NEIGHBORS:
        raise ValueError(
            f"{k:,} neighbours for each of {len(table):,} rows pass the limit of "
            f"{MAX_NEIGHBORS:,}. Pass a smaller k, or fewer rows at a time."
        )
    gower = Gower.of(run.schema, ex.data.values, weights, ordinal)
    parts = batches(len(table), gower.queries_per_batch)
    positions, distances = np.empty((len(table), k), np.intp), np.empty((len(table), k))
    answers = run.map(partial(_nearest, gower, table.values, k), parts, n_jobs=n_jobs)
    for part, answer in zip(parts, answers, strict=True):
        positions[part], distances[part] = answer
    if (alone := np.isnan(distances[:, 0])).any():
        raise ValueError(
            f"Row {plain(table.labels[alone.argmax()])!r} has no feature that can be compared with "
            "the data: each is missing, constant or without weight."
        )
    arguments = {
        "k": k,
        "weights": None if weights is None else gower.weights.tolist(),
        "ordinal": ordinal,
    }
    return Neighbors(
        subject=run.subject,
        provenance=run.provenance("neighbors", "nearest rows by Gower distance", arguments),
        table=table,
        positions=positions,
        labels=ex.data.labels[positions.ravel()],
        distances=distances,
    )


def _nearest(
    gower: Gower, queries: Array, k: int, run: Evaluator, part: slice
) -> tuple[Array, Array]:
    """Positions and distances of each query's ``k`` nearest rows. Incomparable rows come last."""
    distances = gower.distances(queries[part])
    n_queries, n_rows = distances.shape
    # The k-th smallest of some rows bounds the k-th smallest of all, and is far cheaper to find.
    some = distances[:, :: max(1, int((n_rows / (16 * k)) ** 0.5))]
    bound = np.partition(some, k - 1, axis=1)[:, k - 1] * (1 + TIE)
    positions = np.empty((n_queries, k), np.intp)
    for q, row in enumerate(distances):
        near = np.arange(n_rows) if np.isnan(bound[q]) else np.flatnonzero(row <= bound[q])
        near = near[np.argsort(row[near])]
        ranked = np.nan_to_num(row[near], nan=2.0) if np.isnan(bound[q]) else row[near]
        rank = np.cumsum(ranked[1:] > ranked[:-1] * (1 + TIE))
        near[1:] += rank * n_rows  # sorts by rank, then by position
        near.sort()
        positions[q] = near[:k] % n_rows
    return positions, np.take_along_axis(distances, positions, axis=1)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Neighbors(Result):
    """Each row's nearest rows of the data, nearest first."""

    table: Table
    #: Rows × k: where the neighbours stand in the explainer's data, and how far away they are.
    positions: Array
    distances: Array
    labels: pd.Index

    def to_frame(self) -> pd.DataFrame:
        """One line per row and neighbour. ``output`` is empty if the explainer has several."""
        rows = self.table.labels.repeat(self.positions.shape[1])
        found = {"row": rows, "neighbor": self.labels, "distance": self.distances.ravel()}
        output = label_index(self.outputs if len(self.outputs) == 1 else [None])
        return pd.DataFrame(
            {**found, "model": self.subject.model, "output": output.repeat(len(rows))}
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Distance by rank, a line for each row; returns the figure."""
        ranks = list(range(1, self.distances.shape[1] + 1))
        curves = [
            Curve(ranks, distances, series=row_name(label) if len(self.table) <= 8 else "")
            for label, distances in zip(self.table.labels, self.distances, strict=True)
        ]
        panel = Panel("rank of the neighbour", False, curves)
        return plot_curves([panel], title=self._heading()[0], axis="Gower distance", ax=ax)

    def _heading(self) -> list[str]:
        return [f"The {self.positions.shape[1]} nearest rows by Gower distance"]

    def _display(self) -> pd.DataFrame:
        return self.to_frame().drop(columns=["model", "output"])
