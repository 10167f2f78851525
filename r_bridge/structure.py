"""Predict from the coefficients or trees of an R model, without a trip to R.

``R/structure.R`` reads them, and they are used only if they give R's own predictions for its trial
rows. A row that they do not cover, such as one with a new level, comes out as NaN and is for R.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from r_bridge.tables import Parts, recipes_of, texts
from xaikit.core.checks import Array
from xaikit.core.model import UnreadableError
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

    def predict(self, schema: Schema, values: Array, scale: str) -> Array | None:
        """Rows × outputs. None if R would have to convert a column."""
        if (positions := _positions(self.inputs, schema)) is None:
            return None
        X = np.array(values, order="C")
        for j, own in positions.items():
            X[:, j] = own.take(np.fmin(X[:, j], len(own) - 1).astype(np.intp))
        odd = np.isinf(X) if self.takes_missing else ~np.isfinite(X)
        if not odd.any():
            return self.scores(X, scale)
        X[odd] = 0
        return np.where(odd.any(axis=1)[:, None], np.nan, self.scores(X, scale))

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
    try:
        margins = _linear(found, inputs) if "weights" in found else _trees(found)
    except UnreadableError:
        return None
    structure = Structure(
        inputs,
        margins,
        link,
        bool(np.any(found.get("takes_missing"))),
        bool(np.any(found.get("aliased"))),
    )
    X = np.column_stack([column["values"] for column in columns]).astype(float, order="C")
    for scale, theirs in found["scores"].items():
        ours, size = structure.scores(X, scale), np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        covered = ~np.isnan(ours[:, 0])
        if ours.shape != theirs.shape or covered.mean() < 0.1:
            return None
        if not np.allclose(ours[covered], theirs[covered], 1e-12, 1e-12 * size):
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


def _linear(found: Parts, inputs: Inputs) -> Callable[[Array], Array]:
    n_levels = {j: 2 for j, kind in enumerate(inputs.kinds) if kind == "logical"}
    n_levels |= {j: len(levels) for j, levels in inputs.levels.items()}
    weights, terms = found["weights"], []
    slopes = np.zeros((len(inputs.names), weights.shape[1]))
    for members in found["members"]:
        factors = {j: n_levels[j] for j in members.tolist() if j in n_levels}
        numbers = [j for j in members.tolist() if j not in factors]
        own, weights = np.split(weights, [math.prod(factors.values())])
        if len(numbers) == len(members) == 1:  # these are added in one step
            slopes[numbers] = own
        else:
            terms.append((factors, numbers, own))
    return partial(_sum_of_terms, slopes, terms)


def _sum_of_terms(slopes: Array, terms: list[Any], X: Array) -> Array:
    margins: Array = np.einsum("ij,jk->ik", X, slopes)  # in which equal rows round alike
    for factors, numbers, weights in terms:
        cell: Any = 0
        for j in reversed(factors):
            cell = cell * factors[j] + X[:, j].astype(np.intp)
        margins += math.prod((X[:, [j]] for j in numbers), start=weights.take(cell, axis=0))
    return margins


def _trees(found: Parts) -> Callable[[Array], Array]:
    from r_bridge import trees  # and with it numba, which other models do without

    return trees.rpart(found) if "sides" in found else trees.forest(found)
