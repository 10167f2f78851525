"""LightGBM's boosters and their scikit-learn wrappers."""

import re
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columns import storage
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema
from xaikit.trees import links
from xaikit.trees.coding import Coder, Coding, by_position, category_columns
from xaikit.trees.ensemble import assemble
from xaikit.trees.readers.parts import Parts

_LINKS: dict[str, links.Link] = {
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    "multiclass": links.softmax,
    "cross_entropy": links.logistic,
    "cross_entropy_lambda": links.softplus,
}
# A node's decision type: two flags, then two bits for what counts as missing.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING, _ZERO, _NAN = 0, 1, 2
_TINY = float(np.float32(1e-35))
#: The text comes in parts, since LightGBM writes one of over a megabyte twice.
_FIRST_TREES, _CHARACTERS = 128, 800_000


def read(model: Any, schema: Schema, margin: bool) -> Parts:
    booster = getattr(model, "booster_", model)
    lines = _lines(booster)
    if "num_leaves" not in lines:
        raise UnreadableError("This LightGBM model has no trees.")
    if "1" in lines.get("is_linear", ()):
        raise UnreadableError("This LightGBM model has linear leaves, not constant ones.")

    def field(name: str, dtype: Any = np.int64) -> Array:
        numbers = " ".join(lines.get(name, ())).strip()
        return np.fromstring(numbers, dtype, sep=" ")

    # Each tree's splits come first, and its leaves follow.
    n_splits = field("num_leaves") - 1
    split = np.repeat(np.tile([True, False], len(n_splits)), np.c_[n_splits, n_splits + 1].ravel())

    def spread(at_splits: Any, at_leaves: Any = 0) -> Array:
        nodes = np.empty(len(split), np.result_type(at_splits, at_leaves))
        nodes[split], nodes[~split] = at_splits, at_leaves
        return nodes

    def children(name: str) -> Array:
        child = field(name)
        return spread(np.where(child < 0, np.repeat(n_splits, n_splits) + ~child, child), -1)

    feature, threshold = field("split_feature"), field("threshold", float)
    kind = field("decision_type")
    categorical, missing = kind & _CATEGORICAL > 0, kind >> 2 & 3
    missing_left = np.where(missing == _NOTHING, threshold >= 0, kind & _DEFAULT_LEFT > 0)
    # A node's threshold numbers its set within the tree, and each tree's bounds restart at zero.
    n_sets, words = field("num_cat"), field("cat_threshold", np.uint32)
    lengths = np.diff(field("cat_boundaries"))
    bounds = np.cumsum([0, *lengths[lengths > 0].tolist()]).tolist()
    first = np.repeat(np.cumsum(n_sets) - n_sets, n_splits)[categorical]
    numbers = (first + threshold[categorical]).astype(int).tolist()
    places = zip(np.flatnonzero(split)[categorical].tolist(), numbers, strict=True)
    sets = {at: words[bounds[k] : bounds[k + 1]] for at, k in places}

    n_margins, value = booster.num_model_per_iteration(), field("leaf_value", float)
    if "average_output" in lines and not margin:  # a forest's raw score is the sum
        value /= len(n_splits) // n_margins
    # A tree that is one leaf may not state its count.
    lines["leaf_count"] = [line or "1" for line in lines["leaf_count"]]
    ensemble = assemble(
        sizes=2 * n_splits + 1,
        feature=spread(feature),
        threshold=spread(threshold),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=spread(missing_left & ~categorical, False),
        cover=spread(field("internal_count"), field("leaf_count")),
        value=spread(0, value),
        base=np.zeros(n_margins),
        margin=np.arange(len(n_splits)) % n_margins,
        sets=sets,
    )
    markers = np.full(len(schema.columns), np.nan)
    markers[feature[~categorical & (missing == _ZERO)]] = 0
    if (markers[feature[categorical | (missing == _NAN)]] == 0).any():
        raise UnreadableError("Only some of these LightGBM trees take zero as missing.")
    coders: dict[int, Coder] = dict.fromkeys(np.unique(feature[categorical]).tolist(), _truncated)
    columns = category_columns(schema) if schema.container.kind == "pandas" else []
    known = booster.pandas_categorical or [
        getattr(schema.columns[j], "levels", ()) for j in columns
    ]
    coders |= {j: by_position(levels) for j, levels in zip(columns, known, strict=False)}
    coding = Coding(np.float64, coders, _TINY, (markers,) if (markers == 0).any() else ())
    if schema.container.kind == "numpy" and not schema.all_float:
        whole = [j for j, c in enumerate(schema.columns) if storage(c.dtype).kind in "iu"]
        coders |= {j: _through_float32 for j in whole if j not in coders}
    return Parts(coding, ensemble, None if margin else _link(lines.get("objective", [""])[0]))


def _lines(booster: Any) -> dict[str, list[str]]:
    """What follows each name in the model's text. Like predict, it stops at the best iteration."""
    n = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
    lines: dict[str, list[str]] = defaultdict(list)
    start, count = 0, -(-_FIRST_TREES // booster.num_model_per_iteration())
    while start < n:
        text = booster.model_to_string(num_iteration=min(count, n - start), start_iteration=start)
        for line in text.partition("\nend of trees")[0].split("\n"):
            name, _, numbers = line.partition("=")
            lines[name].append(numbers)
        start, count = start + count, -(-count * _CHARACTERS // len(text))
    return lines


def _truncated(codes: list[Any]) -> Array:
    return np.asarray(np.trunc(np.array(codes, float)))


def _through_float32(numbers: list[Any]) -> list[Any]:
    """LightGBM rounds an array of integers, though not one of floats."""
    return [np.float32(x) if float(x).is_integer() else x for x in numbers]


def _link(objective: str) -> links.Link | None:
    name, *options = objective.split() or [""]
    if name in ("binary", "multiclassova"):
        return partial(links.logistic, slope=float(re.findall(r"sigmoid:(\S+)", objective)[0]))
    return links.signed_square if "sqrt" in options else _LINKS.get(name)
