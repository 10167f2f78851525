"""XGBoost's boosters and their scikit-learn wrappers."""

import itertools
import json
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.adapters.boosters import xgboost_booster
from xaikit.core.checks import Array
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema
from xaikit.trees import links
from xaikit.trees.coding import Coder, Coding, by_position, category_columns
from xaikit.trees.ensemble import as_words, assemble
from xaikit.trees.readers import ubjson
from xaikit.trees.readers.parts import Parts

_LOGISTIC = ("binary:logistic", "reg:logistic")
_LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
_LINKS: dict[str, links.Link] = {
    **dict.fromkeys(_LOGISTIC, links.logistic),
    **dict.fromkeys(_LOGARITHMIC, np.exp),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), links.softmax),
    "binary:hinge": links.step,
}
_FIELDS = (
    "default_left",
    "left_children",
    "right_children",
    "split_conditions",
    "split_indices",
    "sum_hessian",
)
_CATEGORY_FIELDS = ("categories", "categories_nodes", "categories_sizes")


def read(model: Any, schema: Schema, margin: bool) -> Parts:
    booster = xgboost_booster(model)
    wrapped = booster is not model
    fields = _FIELDS + (_CATEGORY_FIELDS if "c" in (booster.feature_types or ()) else ())
    data = bytes(booster.save_raw("ubj"))
    learner = ubjson.parse(data, 0, {"trees": partial(_parse_trees, fields)})[0]["learner"]
    outer = learner["gradient_booster"]
    if outer["name"] == "gblinear":
        raise UnreadableError("This XGBoost model is linear: it has no trees.")
    forest = outer.get("gbtree", outer)["model"]
    n_trees = len(forest["tree_info"])
    if wrapped and "best_iteration" in learner["attributes"]:  # a bare booster uses every tree
        n_trees = forest["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    if not n_trees:
        raise UnreadableError("This XGBoost model has no trees.")
    chunks, dtypes = forest["trees"]

    def field(name: str) -> Array:
        array: Array = np.frombuffer(b"".join(chunks[name][:n_trees]), dtypes[name])
        return array.astype(array.dtype.newbyteorder("="))

    def lengths(name: str) -> Array:
        return np.array([len(chunk) // dtypes[name].itemsize for chunk in chunks[name][:n_trees]])

    sizes, left, right = lengths("left_children"), field("left_children"), field("right_children")
    condition, missing_left = field("split_conditions"), field("default_left") == 1
    objective = learner["objective"]["name"]
    base = _base_margin(learner["learner_model_param"], objective)
    value = condition.astype(float)[:, None]
    if "leaf_weights" in chunks:  # a leaf's right child numbers its vector within the tree
        n_leaves = lengths("leaf_weights") // len(base)
        at = np.repeat(np.cumsum(n_leaves) - n_leaves, sizes) + np.where(left < 0, right, 0)
        value = field("leaf_weights").reshape(-1, len(base))[at].astype(float)
    if len(dropout := outer.get("weight_drop", forest.get("weight_drop", ()))):
        value *= np.repeat(dropout[:n_trees], sizes)[:, None]

    sets = {}
    if "categories" in chunks:
        roots = np.cumsum(sizes) - sizes
        at = field("categories_nodes") + np.repeat(roots, lengths("categories_nodes"))
        codes = np.split(field("categories"), np.cumsum(field("categories_sizes")))
        sets = dict(zip(at.tolist(), map(as_words, codes), strict=False))
        at = at[left[at] >= 0]
        left[at], right[at] = right[at], left[at]  # listed categories go right
        missing_left[at] ^= True
    ensemble = assemble(
        sizes=sizes,
        feature=field("split_indices"),
        threshold=np.nextafter(condition, -np.inf),  # x < t
        left=left,
        right=right,
        missing_left=missing_left,
        cover=field("sum_hessian"),
        value=value,
        base=base,
        margin=forest["tree_info"][:n_trees],
        sets=sets,
    )
    marker = model.missing if wrapped and model.missing is not None else np.nan
    markers = [np.float32(marker)] * (marker == marker) + [0] * (schema.container.kind == "sparse")
    coding = Coding(np.float32, _coders(forest, schema), markers=tuple(markers))
    return Parts(coding, ensemble, None if margin else _LINKS.get(objective))


def _parse_trees(fields: tuple[str, ...], data: bytes, at: int) -> tuple[Any, int]:
    """Each field's bytes for every tree, and its dtype.

    Trees share their keys and the keys' order, so the first is parsed and shows what to look for.
    """
    n_trees, at = ubjson.parse(data, at + 2, {})
    first = ubjson.parse(data, at, {})[0] if n_trees else {}
    dtypes = {name: first[name].dtype for name in first if name in (*fields, "leaf_weights")}
    chunks: dict[str, list[bytes]] = {name: [] for name in dtypes}
    wanted = [(f"{name}[$".encode(), dtypes[name].itemsize, chunks[name]) for name in dtypes]
    for _ in range(n_trees):
        for key, itemsize, found in wanted:
            start = data.index(key, at) + len(key) + 11  # the type, "#L" and the length
            at = start + itemsize * int.from_bytes(data[start - 8 : start])
            found.append(data[start:at])
    if n_trees:
        at = data.index(b"tree_param{", at) + len("tree_param")
        at = ubjson.parse(data, at, {})[1] + 1
    return (chunks, dtypes), at


def _base_margin(parameters: dict[str, str], objective: str) -> Array:
    score = np.array(json.loads(parameters["base_score"]), np.float32).astype(float)
    if objective in _LOGISTIC:
        score = np.log(score / (1 - score))
    elif objective in _LOGARITHMIC:
        score = np.log(score)
    return np.broadcast_to(score, max(int(parameters["num_class"]), int(parameters["num_target"])))


def _coders(forest: dict[str, Any], schema: Schema) -> dict[int, Coder]:
    """Category columns go by value if the model remembers its categories, else by their codes."""
    remembered, coders = forest.get("cats", {}).get("enc"), {}
    for j in category_columns(schema):
        levels = list(getattr(schema.columns[j], "levels", ()))
        if not remembered:
            coders[j] = _only(levels)
        elif "offsets" in remembered[j]:
            coders[j] = _only(_text_categories(remembered[j], levels))
        else:
            coders[j] = _only(remembered[j]["values"].tolist())
    return coders


def _only(categories: list[Any]) -> Coder:
    return partial(_all_known, by_position(categories))


def _all_known(coder: Coder, labels: list[Any]) -> Any:
    """XGBoost refuses a category that it was not fitted on, or in some releases takes another's."""
    codes = coder(labels)
    if new := [labels[k] for k in np.flatnonzero(np.isnan(codes)) if not pd.isna(labels[k])]:
        raise ValueError(f"XGBoost was not fitted on the category {new[0]!r}.")
    return codes


def _text_categories(stored: dict[str, Array], levels: list[Any]) -> list[Any]:
    def cut(text: bytes, offsets: Array) -> list[bytes]:
        return [text[a:b] for a, b in itertools.pairwise(offsets.tolist())]

    names = cut(
        stored["utf8_bytes" if "utf8_bytes" in stored else "values"].tobytes(), stored["offsets"]
    )
    texts = list(map(str, levels))
    if {text.encode() for text in texts} <= set(names) or "".join(texts).isascii():
        return [name.decode(errors="replace") for name in names]
    # Older releases cut the bytes where the characters end, in fitting and predicting alike.
    if len(set(names)) < len(names):
        raise UnreadableError("This XGBoost release confuses some categories that are not ASCII.")
    spelt = cut("".join(texts).encode(), np.cumsum([0, *map(len, texts)]))
    meant = dict(zip(spelt, levels, strict=True))
    return [meant.get(name, np.nan) for name in names]
