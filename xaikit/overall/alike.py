"""Values of a feature that a model's trees cannot tell apart, and that so need one prediction."""

from collections.abc import Mapping

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.schema import Schema
from xaikit.trees.ensemble import goes_left
from xaikit.trees.model import TreeModel


def alike(
    trees: TreeModel, schema: Schema, grids: Mapping[int, Array], max_tests: int
) -> dict[int, Array]:
    """For each column's codes, numbers from zero that are equal where every node treats them alike.

    Numbers come in the order of first use. A column that more than ``max_tests`` nodes test is
    left out, since finding its groups would take longer than predicting all its codes.
    """
    e, owner = trees.ensemble, trees.owner
    splits = np.flatnonzero(e.splits)
    tested = owner[e.nodes["feature"][splits]] % (len(schema.columns) + 1)  # −1 is no column's
    counts = np.bincount(tested, minlength=len(schema.columns))
    grids = {j: codes for j, codes in grids.items() if counts[j] <= max_tests}
    found = {j: np.zeros(len(codes), np.intp) for j, codes in grids.items()}
    used = {j: codes for j, codes in grids.items() if counts[j]}
    if not used:
        return found
    splits, ends, place = splits[np.argsort(tested)], counts.cumsum(), np.zeros(len(owner), np.intp)
    for j, (features, points) in zip(used, trees.grid_features(schema, used), strict=True):
        place[features] = np.arange(len(features))
        own, scratch = splits[ends[j] - counts[j] : ends[j]], np.empty(2 * len(points), np.intp)
        _refine(e.nodes, e.words, own, place, np.ascontiguousarray(points), scratch, found[j])
    return found


@inner_kernel
def _refine(
    nodes: Array, words: Array, tests: Array, place: Array, points: Array, new: Array, groups: Array
) -> None:
    """Divide the ``groups`` of points by each test in turn. ``place`` is each feature's column."""
    n_groups = 1
    for test in tests:
        node = nodes[test]
        for side in range(2 * n_groups):
            new[side] = -1
        n_groups = 0
        for p in range(len(points)):
            side = 2 * groups[p] + np.int64(goes_left(node, words, points[p, place[node.feature]]))
            if new[side] < 0:
                new[side] = n_groups
                n_groups += 1
            groups[p] = new[side]
        if n_groups == len(points):
            return
