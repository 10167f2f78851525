"""CatBoost's models, symmetric or not, with numeric and one-hot splits."""

import json
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.adapters.boosters import catboost_loss, is_catboost_classifier
from xaikit.core.checks import Array
from xaikit.core.model import UnreadableError, model_name
from xaikit.core.schema import Schema
from xaikit.trees import links
from xaikit.trees.coding import Coder, Coding
from xaikit.trees.ensemble import as_words, assemble
from xaikit.trees.readers.flatbuffers import Table
from xaikit.trees.readers.parts import Parts

#: Fields of the trees' table, in CatBoost's model.fbs.
_WIDTH, _SPLITS, _SIZES, _, _LABELS, _FLOATS, _ONE_HOT, _STATISTICS = range(8)
_VALUES, _WEIGHTS, _STEPS, _LEAVES = range(8, 12)
#: Fields of a feature, and of a one-hot feature, in its features.fbs.
_FLOAT_COLUMN, _BORDERS, _MISSING, _LABEL_COLUMN, _LABEL, _HASHES = 2, 3, 5, 1, 0, 1
_MISSING_RIGHT = 2
#: A leaf takes CatBoost 16 bytes, and ten times that as nodes. This is 4,096 trees of depth 12.
MAX_LEAVES = 2**24

#: Each tree's size, and for each node: its split's number (-1 at a leaf), children, cover, value.
Shape = tuple[Array, Array, Array, Array, Array, Array]


def read(model: Any, schema: Schema, margin: bool) -> Parts:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise UnreadableError("This CatBoost model has text or embedding features.")
    # A pickle holds the model's file: four letters, a length, and a root with trees in field 1.
    trees = Table.pointed_to(model.__getstate__()["__model"], 8).table(1)
    if trees.tables(_STATISTICS):
        raise UnreadableError(
            "This CatBoost model codes categories by target statistics, which can combine columns. "
            "Fitted with one_hot_max_size above the number of levels, it can be read."
        )
    if (n_leaves := len(trees.array(_WEIGHTS, "<f8"))) > MAX_LEAVES:
        raise UnreadableError(
            f"This CatBoost model has {n_leaves:,} leaves, over the limit of {MAX_LEAVES:,}. "
            "Fit it with less depth or fewer iterations, or leave method='auto'."
        )
    scale, bias = model.get_scale_and_bias()
    leaves = scale * trees.array(_VALUES, "<f8").reshape(-1, trees.number(_WIDTH, "i", 0))
    symmetric = not len(trees.array(_LEAVES, "<u4"))
    sizes, number, left, right, cover, value = (_symmetric if symmetric else _nested)(trees, leaves)

    labels = [label.number(_LABEL_COLUMN, "i", -1) for label in trees.tables(_LABELS)]
    tested = {
        labels[one_hot.number(_LABEL, "i", -1)]: one_hot.array(_HASHES, "<u4").tolist()
        for one_hot in trees.tables(_ONE_HOT)
    }
    feature, threshold, missing_left, code = (rule[number] for rule in _rules(trees, tested))
    at = np.flatnonzero(code >= 0)
    left[at], right[at] = right[at], left[at]  # the one category goes right
    words = {k: as_words([k]) for k in set(code[at].tolist())}
    ensemble = assemble(
        sizes=sizes,
        feature=feature,
        threshold=threshold,
        left=left,
        right=right,
        missing_left=missing_left,
        cover=cover,
        value=value,
        base=np.broadcast_to(bias or 0, value.shape[1]),
        sets={node: words[k] for node, k in zip(at.tolist(), code[at].tolist(), strict=True)},
    )
    hashes = _Hashes(model, symmetric)
    coders: dict[int, Coder] = {j: _OneHot(hashes, tested.get(j, [])) for j in labels}
    # All at once, since each export takes milliseconds.
    hashes.of([level for j in coders for level in getattr(schema.columns[j], "levels", ())])
    return Parts(Coding(np.float32, coders), ensemble, None if margin else _link(model))


def _as_json(model: Any, pool: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save_model(str(path), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _rules(trees: Table, tested: dict[int, list[int]]) -> tuple[Array, Array, Array, Array]:
    """By split: its column, its threshold, where missing values go, and its category or -1.

    Splits are numbered through every border, then every category. One more stands for leaves.
    """
    floats = trees.tables(_FLOATS)
    borders = [about.array(_BORDERS, "<f4") for about in floats]
    codes = [k for hashes in tested.values() for k in range(len(hashes))]
    counts = [*map(len, borders), *map(len, tested.values()), 1]
    columns = [about.number(_FLOAT_COLUMN, "i", -1) for about in floats]
    missing_left = [about.number(_MISSING, "b", 0) != _MISSING_RIGHT for about in floats]
    return (
        np.repeat([*columns, *tested, 0], counts).astype(np.int32),
        np.concatenate([*borders, np.zeros(len(codes) + 1)]),
        np.repeat(missing_left + [False] * (len(tested) + 1), counts),
        np.concatenate([np.full(sum(map(len, borders)), -1), [*codes, -1]]),
    )


def _symmetric(trees: Table, leaves: Array) -> Shape:
    """Each level shares one split. The last split is the root, so the leaves keep their order."""
    depths, splits = trees.array(_SIZES, "<i4").astype(np.int64), trees.array(_SPLITS, "<i4")
    roots, first_leaves = np.cumsum(depths) - 1, np.cumsum(2**depths) - 2**depths
    parts = []
    for depth in np.unique(depths).tolist():
        alike = np.flatnonzero(depths == depth)
        n_splits, n_trees = 2**depth - 1, len(alike)
        level = np.repeat(np.arange(depth), 2 ** np.arange(depth))
        number, left = np.full((2, n_trees, 2 * n_splits + 1), -1, np.int32)
        number[:, :n_splits] = splits[roots[alike, None] - level]
        left[:, :n_splits] = 2 * np.arange(n_splits) + 1
        at = first_leaves[alike, None] + np.arange(2**depth)
        covers = [trees.array(_WEIGHTS, "<f8")[at]]
        for _ in range(depth):
            covers.insert(0, covers[0][:, ::2] + covers[0][:, 1::2])
        value = np.zeros((*number.shape, leaves.shape[1]))
        value[:, n_splits:] = leaves[at]
        sizes, cover = np.full(n_trees, 2 * n_splits + 1), np.hstack(covers).ravel()
        parts.append((sizes, number.ravel(), left.ravel(), cover, value.reshape(number.size, -1)))
    sizes, number, left, cover, value = map(np.concatenate, zip(*parts, strict=True))
    return sizes, number, left, left + 1, cover, value


def _nested(trees: Table, leaves: Array) -> Shape:
    """A node has the distance to each child. Where that is zero, the node is itself the leaf."""
    steps, n_nodes = trees.array(_STEPS, "(2,)<u2"), trees.array(_SIZES, "<i4")
    # A node that is a leaf on just one side becomes a split followed by that leaf.
    n_copies = 1 + ((steps[:, 0] == 0) != (steps[:, 1] == 0))
    place, source = np.cumsum(n_copies) - n_copies, np.repeat(np.arange(len(steps)), n_copies)
    splits = np.flatnonzero(steps.any(axis=1))
    at = place[splits]
    below = np.where(steps[splits], place[splits[:, None] + steps[splits]], at[:, None] + 1)
    number, children = np.full(len(source), -1), np.full((len(source), 2), -1)
    sizes = np.add.reduceat(n_copies, np.cumsum(n_nodes) - n_nodes)
    number[at] = trees.array(_SPLITS, "<i4")[splits]
    children[at] = below - np.repeat(np.cumsum(sizes) - sizes, sizes)[at, None]
    leaf = np.where(number < 0, trees.array(_LEAVES, "<u4")[source] // leaves.shape[1], 0)
    cover = trees.array(_WEIGHTS, "<f8")[leaf]
    while (cover[at] != (sums := cover[below[:, 0]] + cover[below[:, 1]])).any():
        cover[at] = sums  # each round settles one more level
    return sizes, number, children[:, 0], children[:, 1], cover, leaves[leaf]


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
            for entry in _as_json(stump, pool)["features_info"]["cat_features_hash"]:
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
        codes = {value: k for k, value in enumerate(self.tested)}
        return [codes.get(value, np.nan) for value in self.hashes.of(labels)]


def _link(model: Any) -> links.Link | None:
    loss = catboost_loss(model).partition(":")[0]
    if is_catboost_classifier(model):
        return links.softmax if loss == "MultiClass" else links.logistic
    if loss == "RMSEWithUncertainty" and model_name(model) != "CatBoost":  # bare, it stays raw
        return links.mean_and_variance
    return np.exp if loss in ("Poisson", "Tweedie") else None
