"""The nodes that ``R/structure.R`` reads, as functions from the model's inputs to predictions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from r_bridge.tables import Parts
from xaikit.core.checks import Array
from xaikit.trees.ensemble import Ensemble, as_words, assemble
from xaikit.trees.prediction import margins


def forest(found: Parts) -> Callable[[Array], Array]:
    left, leaves = found["left"], found["leaves"].reshape(len(found["leaves"]), -1)
    value = np.zeros((len(left), leaves.shape[1]))
    value[left < 0] = leaves
    by_bits = np.flatnonzero(found.get("by_bits", ()))
    words = found["threshold"][by_bits].astype("<u8").view("<u4").reshape(-1, 2)
    ensemble = assemble(
        **{name: found[name] for name in ("sizes", "feature", "threshold", "left", "right")},
        missing_left=found.get("missing_left", np.zeros(len(left))),
        cover=(),
        value=value,
        base=np.zeros(value.shape[1]),
        sets=dict(zip(by_bits.tolist(), words, strict=True)),
    )
    return partial(_mean_of_trees, ensemble)


def rpart(found: Parts) -> Callable[[Array], Array]:
    """NaN for a row that needs a surrogate split: it lacks a node's feature, or has a new level.

    The tree is walked twice, with such rows sent left and sent right. Only they reach two leaves.
    """
    n = len(found["left"])
    sets = {
        copy * n + node: as_words(np.flatnonzero((sides >= 1) & (sides <= 2 - copy)))
        for copy in (0, 1)
        for node, sides in zip(found["by_level"].tolist(), found["sides"], strict=True)
    }
    ensemble = assemble(
        sizes=[n, n],
        **{name: np.tile(found[name], 2) for name in ("feature", "left", "right")},
        threshold=np.tile(np.nextafter(found["threshold"], -np.inf), 2),
        missing_left=np.repeat([True, False], n),
        cover=(),
        value=np.tile(np.arange(n), 2),
        base=[0, 0],
        margin=[0, 1],
        sets=sets,
    )
    values = np.vstack([found["values"], np.full(found["values"].shape[1], np.nan)])
    return partial(_leaf_of_both, ensemble, values)


def _mean_of_trees(ensemble: Ensemble, X: Array) -> Array:
    return margins(ensemble, X) / len(ensemble.trees)  # last, so that a share of votes is exact


def _leaf_of_both(ensemble: Ensemble, values: Array, X: Array) -> Array:
    first, second = margins(ensemble, X).astype(np.intp).T
    return values.take(np.where(first == second, first, -1), axis=0)
