"""CatBoost's models, symmetric or not, with numeric and one-hot splits."""

import json
import sys
import tempfile
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.adapters.boosters import is_catboost_classifier
from xaikit.core.checks import Array
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema
from xaikit.trees import links
from xaikit.trees.coding import Coder, Coding
from xaikit.trees.ensemble import as_words, assemble
from xaikit.trees.readers.parts import Parts

#: Splits, and for each node: its split's number (-1 at a leaf), children, cover and value.
Shape = tuple[list[dict[str, Any]], Any, Array, Array, Array, Array, Array]


def read(model: Any, schema: Schema, margin: bool) -> Parts:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise UnreadableError("This CatBoost model has text or embedding features.")
    dump = _export(model)
    features = dump["features_info"]
    if features.get("ctrs"):
        raise UnreadableError(
            "This CatBoost model codes categories by target statistics, which can combine columns. "
            "Fitted with one_hot_max_size above the number of levels, it can be read."
        )
    scale, bias = dump["scale_and_bias"]
    shape = _symmetric(dump["oblivious_trees"]) if "oblivious_trees" in dump else _nested(dump)
    splits, sizes, number, left, right, cover, value = shape

    floats, labels = features.get("float_features", []), features.get("categorical_features", [])
    rules = [_rule(split, floats, labels) for split in splits] + [(0, 0.0, False, -1)]
    feature, threshold, missing_left, code = (np.array(c)[number] for c in zip(*rules, strict=True))
    at = np.flatnonzero(code >= 0)
    left[at], right[at] = right[at], left[at]  # the one category goes right
    words = {k: as_words([k]) for k in np.unique(code[at]).tolist()}
    ensemble = assemble(
        sizes=sizes,
        feature=feature,
        threshold=threshold.astype(np.float32),
        left=left,
        right=right,
        missing_left=missing_left,
        cover=cover,
        value=scale * value,
        base=np.broadcast_to(bias or 0, value.shape[1]),
        sets={node: words[k] for node, k in zip(at.tolist(), code[at].tolist(), strict=True)},
    )
    hashes = _Hashes(model, "oblivious_trees" in dump)
    coders: dict[int, Coder] = {
        label["flat_feature_index"]: _OneHot(hashes, label.get("values", [])) for label in labels
    }
    # All at once, since each export takes milliseconds.
    hashes.of([level for j in coders for level in getattr(schema.columns[j], "levels", ())])
    ensemble = replace(ensemble, symmetric="oblivious_trees" in dump)
    return Parts(Coding(np.float32, coders), ensemble, None if margin else _link(model))


def _export(model: Any, pool: Any = None) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _rule(split: dict[str, Any], floats: Any, labels: Any) -> tuple[int, float, bool, int]:
    """A split's column, its threshold, where missing values go, and its category or -1."""
    if split["split_type"] == "FloatFeature":
        about = floats[split["float_feature_index"]]
        missing_left = about["nan_value_treatment"] != "AsTrue"
        return about["flat_feature_index"], split["border"], missing_left, -1
    about = labels[split["cat_feature_index"]]
    return about["flat_feature_index"], 0.0, False, about["values"].index(split["value"])


def _symmetric(trees: list[dict[str, Any]]) -> Shape:
    """Each level shares one split. The last split is the root, so the leaves keep their order."""
    splits: list[dict[str, Any]] = []
    parts = []
    for depth in sorted({len(tree["splits"] or ()) for tree in trees}):
        alike = [tree for tree in trees if len(tree["splits"] or ()) == depth]
        n_splits, n_trees = 2**depth - 1, len(alike)
        level = np.repeat(np.arange(depth), 2 ** np.arange(depth))
        number, left = np.full((2, n_trees, 2 * n_splits + 1), -1)
        number[:, :n_splits] = len(splits) + depth * np.arange(n_trees)[:, None] + level
        left[:, :n_splits] = 2 * np.arange(n_splits) + 1
        splits += [split for tree in alike for split in reversed(tree["splits"] or ())]
        weights = np.array([tree["leaf_weights"] for tree in alike], float)
        cover = np.hstack([weights.reshape(n_trees, 2**d, -1).sum(2) for d in range(depth + 1)])
        leaves = np.array([tree["leaf_values"] for tree in alike], float)
        value = np.pad(leaves.reshape(n_trees, 2**depth, -1), ((0, 0), (n_splits, 0), (0, 0)))
        sizes = np.full(n_trees, 2 * n_splits + 1)
        parts.append((sizes, number.ravel(), left.ravel(), cover.ravel(), np.concatenate(value)))
    sizes, number, left, cover, value = map(np.concatenate, zip(*parts, strict=True))
    return splits, sizes, number, left, left + 1, cover, value


def _nested(dump: dict[str, Any]) -> Shape:
    splits, sizes, nodes = [], [], list[dict[str, Any]]()
    number, left = [], []
    for tree in dump["trees"]:
        root, waiting = len(nodes), deque([tree])
        while waiting:
            nodes.append(node := waiting.popleft())
            number.append(len(splits) if "split" in node else -1)
            left.append(len(nodes) + len(waiting) - root if "split" in node else -1)
            if "split" in node:
                splits.append(node["split"])
                waiting += node["left"], node["right"]
        sizes.append(len(nodes) - root)
    for node in reversed(nodes):
        if "split" in node:
            node["weight"] = node["left"]["weight"] + node["right"]["weight"]
            node["value"] = node["left"]["value"]
    cover, value = (np.array([node[key] for node in nodes], float) for key in ("weight", "value"))
    first = np.array(left)
    return splits, sizes, np.array(number), first, first + 1, cover, value.reshape(len(nodes), -1)


@dataclass(frozen=True, eq=False)
class _Hashes:
    """CatBoost knows a category by a hash of its text, which only an export with data reveals."""

    model: Any
    symmetric: bool
    known: dict[str, int] = field(default_factory=dict)

    def of(self, labels: list[Any]) -> list[int]:
        texts = [str(label) for label in labels]
        if new := sorted(set(texts) - self.known.keys()):
            columns, stump = self.model.get_cat_feature_indices(), self.model.copy()
            if self.symmetric:  # other models cannot be cut short
                stump.shrink(1)
            table = pd.DataFrame(0.0, range(len(new)), self.model.feature_names_)
            for j in columns:
                table.isetitem(j, pd.Series(new, dtype=object))
            pool = sys.modules["catboost"].Pool(table, cat_features=columns, thread_count=1)
            for entry in _export(stump, pool)["features_info"]["cat_features_hash"]:
                self.known[entry["value"]] = entry["hash"] % 2**32
        return [self.known[text] for text in texts]


@dataclass(frozen=True, eq=False)
class _OneHot:
    """Codes are positions among the hashes that the trees test."""

    hashes: _Hashes
    tested: list[int]

    def __call__(self, labels: list[Any]) -> list[float]:
        if any(isinstance(label, float) or pd.isna(label) for label in labels):
            raise ValueError("CatBoost's categories are text or integers, and never missing.")
        codes = {value % 2**32: k for k, value in enumerate(self.tested)}
        return [codes.get(value, np.nan) for value in self.hashes.of(labels)]


def _link(model: Any) -> links.Link | None:
    loss = model.get_all_params()["loss_function"].partition(":")[0]
    if is_catboost_classifier(model):
        return links.softmax if loss == "MultiClass" else links.logistic
    return np.exp if loss in ("Poisson", "Tweedie") else None
