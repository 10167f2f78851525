"""scikit-learn's trees, forests, gradient boosting and histogram boosting."""

from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.model import UnreadableError, model_name
from xaikit.core.schema import Schema
from xaikit.trees import links
from xaikit.trees.coding import Coder, Coding, by_position
from xaikit.trees.ensemble import Ensemble, as_words, assemble
from xaikit.trees.readers.parts import Parts

_LINKS: dict[str, links.Link | None] = {
    "IdentityLink": None,
    "LogLink": np.exp,
    "LogitLink": links.logistic,
    "HalfLogitLink": partial(links.logistic, slope=2.0),
    "MultinomialLogit": links.softmax,
}
_BITSET, _HASH = 1, 2


def read_forest(model: Any, schema: Schema, margin: bool) -> Parts:
    """A forest is the mean of its trees, and a single tree is a forest of one."""
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    value = np.concatenate([tree.value for tree in trees])
    if value.shape[1] > 1 and hasattr(model, "classes_"):
        # Several targets: each class of each, or the second of two.
        by_target = zip(value.swapaxes(0, 1), model.n_classes_, strict=True)
        value = np.hstack([part[:, int(n == 2) : n] for part, n in by_target])
    value = value.reshape(len(value), -1)
    value /= len(trees)
    ensemble = _assemble(model, trees, value, np.zeros(value.shape[1]), 0)
    return Parts(
        Coding(np.float32, _coders(model, "categorical")),
        ensemble,
        None,
        hasattr(model, "classes_"),
    )


def read_boosting(model: Any, schema: Schema, margin: bool) -> Parts:
    start = model.init_
    constant = model_name(start).startswith("Dummy") and start.strategy not in (
        "stratified",
        "uniform",
    )
    if not (constant or isinstance(start, str)):
        raise UnreadableError(f"The boosting starts from a {model_name(start)}, not a constant.")
    trees = [member.tree_ for member in model.estimators_.flat]
    value = model.learning_rate * np.concatenate([tree.value for tree in trees])[:, 0]
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))
    ensemble = _assemble(model, trees, value, base, np.arange(len(trees)) % base.size)
    return Parts(Coding(np.float32), ensemble, _link(model, margin))


def read_histogram_boosting(model: Any, schema: Schema, margin: bool) -> Parts:
    trees = [tree for iteration in model._predictors for tree in iteration]
    sizes = [len(tree.nodes) for tree in trees]
    nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), trees[0].nodes.dtype)
    feature, leaf = nodes["feature_idx"], nodes["is_leaf"] == 1
    if model.is_categorical_ is not None:  # nodes count the categorical columns first
        feature = np.argsort(~model.is_categorical_, kind="stable")[feature]
    categorical = np.flatnonzero((nodes["is_categorical"] == 1) & ~leaf)
    owners = np.searchsorted(np.cumsum(sizes), categorical, side="right")
    places = zip(categorical.tolist(), owners, nodes["bitset_idx"][categorical], strict=True)
    ensemble = assemble(
        sizes=sizes,
        feature=feature,
        threshold=nodes["num_threshold"],
        left=np.where(leaf, -1, nodes["left"].astype(np.int32)),
        right=nodes["right"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        value=nodes["value"],
        base=model._baseline_prediction,
        margin=np.arange(len(trees)) % model.n_trees_per_iteration_,
        sets={at: trees[tree].raw_left_cat_bitsets[k] for at, tree, k in places},
    )
    return Parts(Coding(np.float64, _coders(model, "encoder")), ensemble, _link(model, margin))


def _assemble(model: Any, trees: list[Any], value: Array, base: Any, margin: Any) -> Ensemble:
    by_tree = [tree.__getstate__()["nodes"] for tree in trees]

    def field(name: str, dtype: Any = None) -> Array:
        return np.concatenate([nodes[name] for nodes in by_tree], dtype=dtype)

    feature, sets = field("feature", np.int32), {}
    if getattr(model, "is_categorical_", None) is not None:
        kind, words = field("split_kind"), field("left_cat_bitset")
        sets = {at: words[at] for at in np.flatnonzero(kind == _BITSET).tolist()}
        for at in np.flatnonzero(kind == _HASH).tolist():
            sets[at] = _hashed_set(words[at, 0], model._categorical_counts[feature[at]])
    return assemble(
        sizes=[len(nodes) for nodes in by_tree],
        feature=feature,
        threshold=field("threshold"),
        left=field("left_child", np.int32),
        right=field("right_child", np.int32),
        missing_left=field("missing_go_to_left"),
        cover=field("weighted_n_node_samples"),
        value=value,
        base=base,
        margin=margin,
        sets=sets,
    )


def _hashed_set(seed: Any, n_categories: int) -> Array:
    """Extra trees send a category left if Wellons's lowbias32 hash of code ^ seed is odd."""
    mixed = np.arange(n_categories, dtype=np.uint32) ^ seed
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    return as_words(np.flatnonzero(mixed & 1))


def _coders(model: Any, encoder: str) -> dict[int, Coder]:
    if getattr(model, "is_categorical_", None) is None:
        return {}
    categories = model._preprocessor.named_transformers_[encoder].categories_
    features = np.flatnonzero(model.is_categorical_).tolist()
    return {j: by_position(c.tolist()) for j, c in zip(features, categories, strict=True)}


def _link(model: Any, margin: bool) -> links.Link | None:
    return None if margin else _LINKS[model_name(model._loss.link)]


READERS = {
    "BaseDecisionTree": read_forest,
    "ForestClassifier": read_forest,
    "ForestRegressor": read_forest,
    "BaseGradientBoosting": read_boosting,
    "BaseHistGradientBoosting": read_histogram_boosting,
}
