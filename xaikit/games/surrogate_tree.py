"""A shallow regression tree as a surrogate, held as one plain table of nodes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

from xaikit.core.checks import Array

#: The table's columns. A leaf has term −1, and ``SHARE`` is a node's part of the total weight.
TERM, THRESHOLD, LEFT, RIGHT, MEAN, SHARE = range(6)

#: ``{term: (low, high)}``, which holds where low < term ≤ high.
Box = dict[int, tuple[float, float]]


def grow(
    surrogate: Any, terms: Array, target: Array, weights: Array, positions: Array
) -> tuple[Array, Array]:
    """The nodes, naming each term by its entry in ``positions``, and the fitted values."""
    mean = np.average(target, weights=weights)
    if not len(positions):
        return np.array([[-1, 0, -1, -1, mean, 1.0]]), np.full(len(target), mean)
    origin, unit = 0.0, 1.0
    if isinstance(surrogate, str):
        # scikit-learn's test for a pure node is absolute: it would stop early on tiny targets,
        # and split on the rounding errors of large ones.
        origin, unit = mean, np.ptp(target) or 1.0
        surrogate = DecisionTreeRegressor(
            max_depth=3, min_weight_fraction_leaf=0.01, min_impurity_decrease=1e-12
        )
    model = clone(surrogate).set_params(random_state=surrogate.random_state or 0)
    tree = model.fit(terms, (target - origin) / unit, sample_weight=weights).tree_
    columns = (
        np.where(tree.feature >= 0, positions[np.maximum(tree.feature, 0)], -1),
        tree.threshold,
        tree.children_left,
        tree.children_right,
        origin + unit * tree.value[:, 0, 0],
        tree.weighted_n_node_samples / tree.weighted_n_node_samples[0],
    )
    return np.column_stack(columns), origin + unit * model.predict(terms)


def descend(tree: Array, nodes: Array, points: Array) -> Array:
    """Each point's next node; a leaf is its own. Terms are rounded as in fitting."""
    term = tree[nodes, TERM].astype(np.intp)
    left = points[np.arange(len(points)), term].astype(np.float32) <= tree[nodes, THRESHOLD]
    return np.where(term < 0, nodes, tree[nodes, np.where(left, LEFT, RIGHT)]).astype(np.intp)


def leaves_of(tree: Array, points: Array) -> Array:
    nodes = np.zeros(len(points), np.intp)
    while (tree[nodes, TERM] >= 0).any():
        nodes = descend(tree, nodes, points)
    return nodes


def steps(tree: Array, point: Array) -> tuple[float, Array]:
    """The root's mean, and how much each term's splits change it on the way to the point's leaf."""
    changes, node = np.zeros(len(point)), 0
    while tree[node, TERM] >= 0:
        child = descend(tree, np.array([node]), point[None])[0]
        changes[int(tree[node, TERM])] += tree[child, MEAN] - tree[node, MEAN]
        node = child
    return float(tree[0, MEAN]), changes


def boxes(tree: Array, node: int = 0, box: Box | None = None) -> Iterator[tuple[int, Box]]:
    """Each leaf with the region that leads to it."""
    box, term, threshold = box or {}, int(tree[node, TERM]), tree[node, THRESHOLD]
    if term < 0:
        yield node, box
        return
    low, high = box.get(term, (-np.inf, np.inf))
    yield from boxes(tree, int(tree[node, LEFT]), {**box, term: (low, threshold)})
    yield from boxes(tree, int(tree[node, RIGHT]), {**box, term: (threshold, high)})
