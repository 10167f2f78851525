"""Predict from the coefficients or trees of an R model, without a trip to R.

``R/structure.R`` reads them, and they are used only if they give R's own predictions for its trial
rows. Rows that R would convert, refuse or predict as NA still go to R.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from r_bridge.tables import Parts, recipes_of, texts
from xaikit.core.checks import Array
from xaikit.core.schema import Schema

_INVERSE_LINKS: dict[str, Callable[[Any], Any]] = {
    "identity": np.asarray,
    "logit": expit,
    "probit": ndtr,
    "log": np.exp,
    "inverse": np.reciprocal,
}
_LABELS = {"factor", "ordered", "character"}


@dataclass(frozen=True, eq=False)
class Inputs:
    """The model's columns: their names, their kinds as in a recipe, and each factor's levels."""

    names: list[str]
    kinds: list[str]
    levels: dict[int, list[str]]


@dataclass(frozen=True, eq=False)
class Structure:
    inputs: Inputs
    #: From the inputs as numbers to rows × outputs, on the link scale.
    margins: Callable[[Array], Array]
    link: str = "identity"
    takes_missing: bool = False
    #: Whether some coefficients are NA, as the columns are collinear.
    aliased: bool = False
    n_nodes: int = 0

    def predict(self, schema: Schema, values: Array, scale: str) -> Array | None:
        """None if these encoded rows are for R."""
        if (positions := _positions(self.inputs, schema)) is None:
            return None
        X = np.array(values, order="C")
        for j, own in positions.items():
            X[:, j] = own.take(np.fmin(X[:, j], len(own) - 1).astype(np.intp))
        odd = np.isinf(X).any() if self.takes_missing else not np.isfinite(X).all()
        return None if odd else self.scores(X, scale)

    def scores(self, X: Array, scale: str) -> Array:
        with np.errstate(all="ignore"):
            margins = self.margins(X)
            return margins if scale == "link" else np.asarray(_INVERSE_LINKS[self.link](margins))


def read_structure(found: Parts | None) -> Structure | None:
    """From what ``model_structure`` says in R."""
    if found is None or (link := texts(found.get("link", "identity"))[0]) not in _INVERSE_LINKS:
        return None
    columns = found["trials"]["columns"]
    kinds = [texts(column["kind"])[0] for column in columns]
    levels = {j: texts(columns[j]["levels"]) for j, kind in enumerate(kinds) if kind in _LABELS}
    inputs = Inputs(texts(found["trials"]["names"]), kinds, levels)
    structure = Structure(
        inputs,
        _linear(found["weights"], inputs) if "weights" in found else _forest(found),
        link,
        bool(np.any(found.get("takes_missing"))),
        bool(np.any(found.get("aliased"))),
        len(found.get("left", ())),
    )
    X = np.column_stack([column["values"] for column in columns]).astype(float, order="C")
    for scale, theirs in found["scores"].items():
        ours, size = structure.scores(X, scale), np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, 1e-12, 1e-12 * size):
            return None
    return structure


@lru_cache(4)
def _positions(inputs: Inputs, schema: Schema) -> dict[int, Array] | None:
    """For each factor, its codes' positions among the model's levels, and then NaN for missing.

    A label that is not among them gets infinity. None if a column needs more than that.
    """
    names, recipes = recipes_of(schema)
    if list(names) != inputs.names:
        return None
    positions = {}
    for j, (kind, recipe) in enumerate(zip(inputs.kinds, recipes, strict=True)):
        numbers = {"logical"} if kind == "logical" else {"logical", "integer", "double"}
        if recipe["kind"] not in (_LABELS if kind in _LABELS else numbers):
            return None
        if kind in _LABELS and list(recipe["levels"]) != inputs.levels[j]:
            at = {label: k for k, label in enumerate(inputs.levels[j])}
            positions[j] = np.array([*(at.get(x, np.inf) for x in recipe["levels"]), np.nan])
    return positions


def _linear(weights: Array, inputs: Inputs) -> Callable[[Array], Array]:
    steps = [max(len(inputs.levels.get(j, ())) - 1, 1) for j in range(len(inputs.names))]
    intercept, *terms = np.split(np.asarray(weights), np.cumsum([1, *steps[:-1]]))
    zero = np.zeros_like(intercept)
    slopes = np.vstack([zero if j in inputs.levels else own for j, own in enumerate(terms)])
    tables = {j: np.vstack([zero, terms[j]]) for j in inputs.levels}
    return partial(_sum_of_terms, intercept, slopes, tables)


def _sum_of_terms(intercept: Array, slopes: Array, tables: dict[int, Array], X: Array) -> Array:
    margins: Array = intercept + np.einsum("ij,jk->ik", X, slopes)  # equal rows round alike
    for j, table in tables.items():
        margins += table.take(X[:, j].astype(np.intp), axis=0)
    return margins


def _forest(found: Parts) -> Callable[[Array], Array]:
    from xaikit.trees.ensemble import assemble  # numba, which other models do without
    from xaikit.trees.prediction import margins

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
    return partial(_mean_of_trees, partial(margins, ensemble), len(ensemble.trees))


def _mean_of_trees(total: Callable[[Array], Array], n_trees: int, X: Array) -> Array:
    return total(X) / n_trees  # last, so that a share of the votes is exact
