"""The coefficients and design matrix of statsmodels' linear and generalised linear models."""

import ast
import re
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, listing
from xaikit.core.columnwise.linear_models import LinearForm, as_numbers
from xaikit.core.model import UnreadableError
from xaikit.core.schema import Schema
from xaikit.local.players import Players

_WITHOUT_LINK = {"OLS", "WLS", "GLS", "GLSAR", "QuantReg", "RLM", "MixedLM"}
_WITH_FAMILY = {"GLM", "GEE"}
_WITH_LINK = {
    "GeneralizedPoisson",
    "Logit",
    "MNLogit",
    "NegativeBinomial",
    "NegativeBinomialP",
    "Poisson",
    "Probit",
}


def read_results(results: Any) -> LinearForm:
    """Weights for the columns of the design matrix, its constant among them."""
    model = results.model
    name = type(model).__name__
    known = name in _WITHOUT_LINK | _WITH_FAMILY | _WITH_LINK
    if not known or not type(model).__module__.startswith("statsmodels."):
        raise UnreadableError(f"{name} is not a known linear model.")
    # Dispersions and variances follow the coefficients.
    width = model.exog.shape[1]
    weights = np.asarray(results.params, dtype=float)[:width].reshape(width, -1)
    if name == "MNLogit":
        weights = np.insert(weights, 0, 0.0, axis=1)
    has_link = name in _WITH_LINK
    if name in _WITH_FAMILY:
        has_link = type(model.family.link).__name__.lower() != "identity"
    return LinearForm(weights, np.zeros(weights.shape[1]), has_link)


def read_design(
    results: Any, schema: Schema, players: Players
) -> tuple[Callable[[Array], Array], Array]:
    """The function from encoded rows to the design matrix, and its columns' players (or -1)."""
    model = results.model
    if getattr(model, "formula", None) is not None:
        return partial(_from_formula, results, schema), _formula_owners(model, schema, players)
    if len(schema.columns) == model.exog.shape[1]:
        return partial(as_numbers, schema), players.owner
    at = model.data.const_idx
    design = partial(_with_constant, schema, at, model.exog[0, at])
    return design, np.insert(players.owner, at, -1)


def _with_constant(schema: Schema, at: int, constant: float, values: Array) -> Array:
    return np.insert(as_numbers(schema, values), at, constant, axis=1)


def _from_formula(results: Any, schema: Schema, values: Array) -> Array:
    return np.asarray(results._transform_predict_exog(schema.decode(values))[0], dtype=float)


def _formula_owners(model: Any, schema: Schema, players: Players) -> Array:
    spec = getattr(model.data, "model_spec", None) or model.data.design_info
    owner = np.full(model.exog.shape[1], -1)
    for term, columns in spec.term_slices.items():
        # patsy calls a factor's source its code, and formulaic its expression.
        sources = [getattr(factor, "code", None) or factor.expr for factor in term.factors]
        used = set().union(*(_names_in(source, schema) for source in sources))
        names = [name for name in schema.names if name in used]
        owners = {players.owner[schema.position(name)] for name in names}
        if len(owners) > 1:
            raise UnreadableError(
                f"The formula's term {':'.join(sources)} joins {listing(names)}, so the model is "
                "not a sum over columns. With groups= they can be one player."
            )
        owner[columns] = owners.pop() if owners else -1
    return owner


def _names_in(source: str, schema: Schema) -> set[Hashable]:
    """The variables that a factor reads: plain, in Q("...") or in backticks."""
    if source in schema.names:
        return {source}
    try:
        nodes = list(ast.walk(ast.parse(re.sub(r"`([^`]*)`", lambda m: f"Q({m[1]!r})", source))))
    except SyntaxError:
        raise UnreadableError(f"The formula's factor {source} cannot be read.") from None
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    names: set[Hashable] = {n.id for n in nodes if isinstance(n, ast.Name) and n not in functions}
    quoted = [arg for call in calls if getattr(call.func, "id", "") == "Q" for arg in call.args]
    return names | {arg.value for arg in quoted if isinstance(arg, ast.Constant)}
