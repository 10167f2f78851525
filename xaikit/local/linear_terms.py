"""A linear model as a sum of one term for each player."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.columnwise import split
from xaikit.core.columnwise.linear_models import LinearForm, as_numbers, read_linear
from xaikit.core.columnwise.memo import TermMemo
from xaikit.core.columnwise.steps import take_apart
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import BATCH_CELLS, Explainer
from xaikit.core.model import UnreadableError, libraries_of, model_name
from xaikit.core.schema import Schema
from xaikit.local.linear_statsmodels import read_design, read_results
from xaikit.local.players import Players

#: Cells in a batch that stays in the processor's cache.
_CACHE_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class Terms:
    """``prediction = intercept + of(rows).sum(axis=1)``."""

    #: Takes encoded rows. Returns rows × players × outputs.
    of: Callable[[Array], Array]
    intercept: Array
    batch_size: int
    #: Whether each term is a multiple of the encoded value itself.
    proportional: bool = False


def read_terms(run: Evaluator, players: Players) -> Terms:
    ex, source = run.ex, run.ex.adapter.source
    if source is not None and "statsmodels" in libraries_of(source):
        return _statsmodels_terms(run, players)
    if source is None:
        raise UnreadableError(
            "The model is given as a function, so it has no coefficients to read."
        )
    final = take_apart(source)[1]  # read before the steps, since refusing it costs nothing
    form = _explained(ex, read_linear(final), final)
    found = split(ex)
    if found.steps:
        memo = TermMemo(found, form)
        of = partial(_looked_up, memo, run.schema, players.owner[memo.columns], len(players))
        size = memo.batch_size
    else:
        inputs = partial(as_numbers, run.schema)
        of = partial(_multiplied, inputs, form.weights, players.owner, len(players))
        size = (_CACHE_CELLS if run.schema.all_float else BATCH_CELLS // 8) // form.weights.size
    proportional = not found.steps and run.schema.all_float
    return Terms(of, form.intercept, max(1, size), proportional)


def _statsmodels_terms(run: Evaluator, players: Players) -> Terms:
    results = run.ex.adapter.source
    form = _explained(run.ex, read_results(results), results.model)
    design, owner = read_design(results, run.schema, players)
    # Columns that belong to no player are constant.
    own = owner >= 0
    intercept = design(run.ex.data.values[:1])[0, ~own] @ form.weights[~own]
    of = partial(
        _multiplied, lambda rows: design(rows)[:, own], form.weights[own], owner[own], len(players)
    )
    size = max(1, BATCH_CELLS // form.weights.size)
    return Terms(of, intercept, size)


def _explained(ex: Explainer, form: LinearForm, model: object) -> LinearForm:
    """The form of the outputs that are explained."""
    if form.has_link and ex.scale == "response":
        what = "probability" if ex.task == "classification" else "prediction"
        raise UnreadableError(
            f"The {what} of {model_name(model)} is not linear, but its margin is. "
            "Pass scale='link' to the Explainer."
        )
    if len(form.intercept) != ex.n_scores:
        raise UnreadableError(f"The coefficients of {model_name(model)} do not fit its outputs.")
    # Picking outputs takes columns, or 1 − p or −m for the first of two classes: it is linear too.
    picks = ex.pick_outputs(np.eye(ex.n_scores)) - ex.pick_outputs(np.zeros((1, ex.n_scores)))
    return LinearForm(form.weights @ picks, ex.pick_outputs(form.intercept[None])[0], False)


def _looked_up(memo: TermMemo, schema: Schema, owner: Array, n: int, values: Array) -> Array:
    entries = memo.find(values)
    memo.fill(schema)
    return _by_player(memo.terms.take(entries, axis=0), owner, n)


def _multiplied(
    inputs: Callable[[Array], Array], weights: Array, owner: Array, n: int, values: Array
) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        return _by_player(inputs(values)[:, :, None] * weights, owner, n)


def _by_player(terms: Array, owner: Array, n: int) -> Array:
    """Rows × columns × outputs, summed over each of ``n`` players' columns."""
    if np.array_equal(owner, np.arange(n)):
        return terms
    order = np.argsort(owner, kind="stable")
    present, starts = np.unique(owner[order], return_index=True)
    terms = terms.take(order, axis=1)
    if len(present) < len(owner):
        terms = np.add.reduceat(terms, starts, axis=1)
    if len(present) == n:
        return terms
    padded = np.zeros((len(terms), n, terms.shape[2]))
    padded[:, present] = terms
    return padded
