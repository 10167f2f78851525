"""The two ways in which whole-model methods alter rows, each by the fastest route.

A *curve* gives every row each value of a grid. A *swap* gives each row a value of its own.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Provenance
from xaikit.core.schema import same_cells
from xaikit.core.workers import n_workers
from xaikit.overall.alike import alike
from xaikit.overall.from_trees import Swap, tree_curves, tree_swaps, trees_pay
from xaikit.overall.sampling import CHUNK_CELLS
from xaikit.overall.terms import Term
from xaikit.trees.evaluator import trees_for
from xaikit.trees.model import ROUTE, TreeModel

#: Predictions that one call of :meth:`Alterer.swapped` should return at most (64 MB).
SWAP_CELLS = 2**23
#: Fewer predictions than this take less time than looking for values that the trees treat alike.
MERGED_FROM = 2**20


class Alterer(Evaluator):
    """An evaluator that reads curves and swaps from the model's trees, where it has them.

    ``n_jobs`` workers share each call's predictions.
    """

    def __init__(self, ex: Explainer, n_jobs: int | None = 1) -> None:
        super().__init__(ex)
        self.n_jobs, self.workers = n_jobs, n_workers(n_jobs)
        self.trees: TreeModel | None = None

    def choose_route(
        self, n_predictions: int, grids: Mapping[int, Array] | None = None, n_walks: int = 0
    ) -> None:
        """Call once, before the work. ``grids`` has any values to be tried beyond the data's.

        Swaps take a row through the trees once for each set of them that shares no column.
        """
        if trees_pay(self.ex, n_predictions, n_walks):
            self.trees = trees_for(self, self.ex.data.values, grids=grids)

    def provenance(self, *args: Any, **options: Any) -> Provenance:
        record = super().provenance(*args, **options)
        return replace(record, route=ROUTE) if self.trees else record

    def predict_built(self, n_rows: int, build: Callable[[slice], Array]) -> Array:
        if self.workers == 1 or not n_rows:
            return super().predict_built(n_rows, build)
        parts = batches(n_rows, min(self.ex.batch_size, -(-n_rows // self.workers)))
        work = partial(_predict_part, build)
        return np.concatenate(list(self.map(work, parts, n_jobs=self.n_jobs, model_rows=n_rows)))

    def merged(self, grids: Mapping[int, Array], n_rows: int) -> dict[int, tuple[Array, Array]]:
        """Each column's codes less those known to predict alike, and which stands for each code."""
        found = {j: (codes, np.arange(len(codes))) for j, codes in grids.items()}
        if self.trees and n_rows * sum(map(len, grids.values())) >= MERGED_FROM:
            for j, which in alike(self.trees, self.schema, grids, n_rows).items():
                found[j] = grids[j][np.unique(which, return_index=True)[1]], which
        return found

    def curves(self, rows: Array, grids: Mapping[Term, Array]) -> Array:
        """Rows × points × outputs, for all the grids end to end. A grid is points × its columns."""
        if self.trees:
            self.count(len(rows) * sum(map(len, grids.values())))
            return tree_curves(self.trees, self.schema, rows, grids, self.workers)
        # A single feature is written twice where there are pairs, so that all points look alike.
        width = max(map(len, grids))
        columns = np.repeat([t * (width // len(t)) for t in grids], [*map(len, grids.values())], 0)
        values = np.vstack([np.tile(grid, width // len(t)) for t, grid in grids.items()])

        def build(batch: slice) -> Array:
            row, point = np.divmod(np.arange(batch.start, batch.stop), len(values))
            altered, starts = rows.take(row, axis=0), np.arange(len(row)) * rows.shape[1]
            for own_columns, own_values in zip(columns.T, values.T, strict=True):
                altered.ravel()[starts + own_columns[point]] = own_values[point]
            return altered

        scores = self.predict_built(len(rows) * len(values), build)
        return scores.reshape(len(rows), len(values), -1)

    def swapped(self, positions: Array, swaps: Sequence[Swap], calls: int = 1) -> Array:
        """Swaps × rows × outputs, for the rows of the data at these positions.

        A row that swaps leave as it was is predicted only once. If ``calls`` such calls would
        between them predict as many unaltered rows as the data has, its cached predictions serve.
        """
        out = np.empty((len(swaps), len(positions), len(self.ex.outputs)))
        cells = max(sum(len(swap.columns) for swap in swaps), len(self.schema.columns))
        for part in batches(len(positions), max(1, CHUNK_CELLS // cells)):
            rows = self.ex.data.values.take(positions[part], axis=0)
            own = [Swap(columns, values[part]) for columns, values in swaps]
            if self.trees:
                self.count(len(rows) * len(swaps))
                out[:, part] = tree_swaps(self.trees, self.schema, rows, own, self.workers)
            else:
                n_parts = len(positions) / len(rows)
                out[:, part] = _model_swaps(self, positions[part], rows, own, calls * n_parts)
        return out


def predict_unaltered(run: Evaluator, positions: Array) -> Array:
    """Rows × outputs for rows of the data, from the cache unless they are a small part of it."""
    if 2 * len(positions) >= len(run.ex.data):
        return np.asarray(run.ex.predictions[positions])
    return run.predict_unaltered(run.ex.data.take(positions))


def _predict_part(build: Callable[[slice], Array], run: Evaluator, part: slice) -> Array:
    return run.predict(build(part), scratch=True)


def _model_swaps(
    run: Evaluator, positions: Array, rows: Array, swaps: list[Swap], calls: float
) -> Array:
    changed = np.column_stack([~same_cells(rows[:, list(c)], v).all(axis=1) for c, v in swaps])
    unaltered = ~changed.all(axis=1)
    cached = np.count_nonzero(unaltered) * calls >= len(run.ex.data)
    # A row's versions go to the model one after another, which trees predict much faster.
    wanted = np.column_stack([changed, unaltered & (not cached)])
    flat = np.flatnonzero(wanted)
    # The swaps side by side, and after them one that leaves the row as it is.
    columns = np.array([j for swap in swaps for j in swap.columns])
    values = np.hstack([swap.values for swap in swaps])
    widths = np.array([len(swap.columns) for swap in swaps] + [0])
    starts = widths.cumsum() - widths

    def build(batch: slice) -> Array:
        row, swap = np.divmod(flat[batch], len(widths))
        altered, width, start = rows.take(row, axis=0), widths[swap], starts[swap]
        for k in range(widths.max()):
            at = np.flatnonzero(width > k)
            cell = start[at] + k
            altered.ravel()[at * rows.shape[1] + columns[cell]] = values[row[at], cell]
        return altered

    scores = np.zeros((wanted.size, len(run.ex.outputs)))
    scores[flat] = run.predict_built(len(flat), build)
    scores = scores.reshape(*wanted.shape, -1)
    own = run.ex.predictions[positions] if cached else scores[:, -1]
    return np.where(changed[..., None], scores[:, :-1], own[:, None]).swapaxes(0, 1)
