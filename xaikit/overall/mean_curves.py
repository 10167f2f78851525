"""The mean of many rows' profiles, in blocks of features and parts of rows that fit in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.core.schema import Table
from xaikit.core.workers import n_workers
from xaikit.overall.alterations import Alterer
from xaikit.overall.sampling import CHUNK_CELLS, Sample
from xaikit.overall.terms import Term
from xaikit.trees.pieces import by_cost

Grids = Mapping[Term, list[Array]]


@dataclass(frozen=True, eq=False)
class _Block:
    """Terms that are predicted together."""

    #: Points × features for each term, and for centring the point at which its curve is zero.
    points: dict[Term, Array]
    anchors: dict[Term, Array]
    #: Among those points, the one that stands for each grid point; and the same without pairs.
    places: Array
    singles: Array

    @property
    def n_points(self) -> int:
        return sum(map(len, self.points.values()))


def mean_curves(
    run: Alterer,
    table: Table,
    samples: Sequence[Sample],
    kept: Sequence[Array],
    grids: Grids,
    anchors: Grids,
    n_jobs: int | None,
) -> tuple[Array, Array, Array]:
    """Samples × points × outputs of the means, and of their standard errors.

    Last come the curves of the rows that ``kept`` marks in each sample, for single features.
    """
    n_rows, n_outputs = sum(map(len, samples)), len(run.ex.outputs)
    blocks, tasks = _blocks(run, grids, anchors, n_rows), []
    for block in blocks:
        size = CHUNK_CELLS // max(block.n_points * n_outputs, table.values.shape[1])
        size = max(1, min(size, -(-n_rows // n_workers(n_jobs))))
        tasks.append(
            [[(block, g, at) for at in batches(len(s), size)] for g, s in enumerate(samples)]
        )
    answers = run.map(
        partial(_part, table.values, samples, kept),
        [task for of_block in tasks for of_sample in of_block for task in of_sample],
        n_jobs=n_jobs,
        model_rows=n_rows * sum(block.n_points for block in blocks),
    )
    n_kept, n_singles = sum(map(np.count_nonzero, kept)), sum(len(b.singles) for b in blocks)
    individual, point = np.empty((n_kept, n_singles, n_outputs)), 0
    found: list[list[Array]] = [[] for _ in samples]
    for block, of_block in zip(blocks, tasks, strict=True):
        own, point = individual[:, point : point + len(block.singles)], point + len(block.singles)
        for sample, of_sample, effects in zip(samples, of_block, found, strict=True):
            totals = np.zeros((sample.n_folds, block.n_points, n_outputs))
            for _ in of_sample:
                sums, curves = next(answers)
                totals += sums
                own[: len(curves)], own = curves, own[len(curves) :]
            means = sample.means(totals)
            effects.append(np.array([means[0], sample.stderr(means)])[:, block.places])
    next(answers, None)  # ends the progress bar
    effect, stderr = np.stack([np.concatenate(own, axis=1) for own in found], axis=1)
    return effect, stderr, individual


def _part(
    values: Array,
    samples: Sequence[Sample],
    kept: Sequence[Array],
    run: Alterer,
    task: tuple[_Block, int, slice],
) -> tuple[Array, Array]:
    """Some rows' totals by fold, and the curves of those that are kept."""
    block, g, part = task
    rows = values[samples[g].positions[part]]
    curves = run.curves(rows, block.points)
    if block.anchors:
        curves -= run.curves(rows, block.anchors).repeat([*map(len, block.points.values())], axis=1)
    own = curves if kept[g][part].all() else curves[kept[g][part]]
    if not np.array_equal(block.singles, np.arange(block.n_points)):
        own = own.take(block.singles, axis=1)
    return samples[g].fold_totals(curves, part), own


def _blocks(run: Alterer, grids: Grids, anchors: Grids, n_rows: int) -> list[_Block]:
    singles = run.merged(
        {term[0]: axes[0] for term, axes in grids.items() if len(term) == 1}, n_rows
    )
    points, which = {}, {}
    for term, axes in grids.items():
        points[term] = _every_point(axes if len(term) > 1 else [singles[term[0]][0]])
        which[term] = np.arange(len(points[term])) if len(term) > 1 else singles[term[0]][1]
    # A part of the rows should outnumber the folds, each of which has a total at every point.
    sizes, blocks = [len(own) for own in points.values()], []
    for part in by_cost(np.array(sizes), CHUNK_CELLS / (64 * len(run.ex.outputs))):
        terms, starts = list(grids)[part], np.cumsum([0, *sizes[part]])
        places = np.concatenate([which[t] + at for t, at in zip(terms, starts[:-1], strict=True)])
        single = np.repeat([len(t) == 1 for t in terms], [len(which[t]) for t in terms])
        zeros = {term: _every_point(anchors[term]) for term in terms if anchors}
        blocks.append(_Block({term: points[term] for term in terms}, zeros, places, places[single]))
    return blocks


def _every_point(axes: list[Array]) -> Array:
    """Points × features, with the last feature varying fastest."""
    if len(axes) == 1:
        return axes[0][:, None]
    return np.column_stack([axes[0].repeat(len(axes[1])), np.tile(axes[1], len(axes[0]))])
