"""The values that a study's errors are measured against."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError
from xaikit.core.result import Result
from xaikit.core.schema import Table
from xaikit.local import enumeration
from xaikit.local.background import resolve_background
from xaikit.local.marginal import MarginalGames
from xaikit.local.players import resolve_players
from xaikit.local.shapley import shapley
from xaikit.study.answers import Answer, quantity_of, read_answer, row_positions
from xaikit.study.design import Design
from xaikit.study.methods import Method
from xaikit.study.peers.job import MARGINAL

#: Unasked, a model is enumerated for this many model rows in all, or for this many for each row.
IN_ALL, PER_ROW = 2 * 10**7, 10**6


def exact_sources(design: Design, exact: Any) -> list[Method | Answer | None]:
    """By model: a method that computes the exact values, the values as given, or neither."""
    models = list(zip(design.explainers, design.tables, strict=True))
    if exact is None or exact is False:
        return [None] * len(models)
    if exact is True or (isinstance(exact, str) and exact == "auto"):
        return [_exact_method(ex, table, exact is True) for ex, table in models]
    labels = [ex.label for ex in design.explainers]
    by_model = isinstance(exact, Mapping) and set(exact) == set(labels)
    if isinstance(exact, str) or (len(models) > 1 and not by_model):
        raise ValueError(
            "exact must be 'auto', True, False or the values themselves; "
            "for several models, {name of the model: values}."
        )
    return [
        _given(design, ex, table, exact[ex.label] if by_model else exact) for ex, table in models
    ]


def _exact_method(ex: Explainer, table: Table, insist: bool) -> Method | None:
    for name in ("linear", "tree"):
        with suppress(UnreadableError):
            shapley(ex, table.take([0]), method=name)
            return Method(partial(shapley, method=name), name)
    run = Evaluator(ex)
    run.schema = table.schema
    players, data = resolve_players(table.schema, None), resolve_background(run, None, 0)
    games = MarginalGames.of(run, players, table, data).merged()
    limit = max(IN_ALL, PER_ROW * len(table))
    if insist:
        enumeration.checked_costs(games, None)
    elif enumeration.costs(games, limit).sum() > limit:
        return None
    return Method(partial(shapley, method="exact"), "exact")


def _given(design: Design, ex: Explainer, table: Table, values: Any) -> Answer:
    answer = read_answer(values, design.features, design.outputs, len(table))
    at = row_positions("exact", values, table)
    quantity = quantity_of(values, ex, None if isinstance(values, Result) else MARGINAL)
    return replace(answer, values=answer.values[at], quantity=quantity)
