"""What a study consists of, checked, and the list of its runs."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.core.checks import check_count, check_option, listing
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import generator
from xaikit.core.schema import Table
from xaikit.games.estimators import default_budget
from xaikit.local.background import resolve_background
from xaikit.study.methods import Method, resolve_methods
from xaikit.study.scores import METRICS

MAX_RUNS, MAX_NUMBERS = 10**6, 10**8
#: In a run: the method that computes the exact values, or a budget or seed that does not apply.
EXACT = NONE = -1


class Run(NamedTuple):
    """Positions in the design's lists."""

    model: int
    method: int
    budget: int
    seed: int
    row: int


@dataclass(frozen=True, eq=False)
class Design:
    #: By model: an explainer whose data is the study's background, and the rows in its coding.
    explainers: tuple[Explainer, ...]
    tables: tuple[Table, ...]
    methods: tuple[Method, ...]
    budgets: tuple[int, ...]
    seeds: tuple[int, ...]
    metrics: tuple[str, ...]
    #: The ``background`` argument, as provenance keeps it.
    background: Any

    @classmethod
    def of(
        cls,
        models: dict[str, Explainer],
        rows: Any,
        methods: Any,
        budgets: Any,
        seeds: Any,
        metrics: Any,
        background: Any,
    ) -> Design:
        if budgets is None:
            most = default_budget(len(next(iter(models.values())).features))
            budgets = (most // 16, most // 4, most)
        if not np.iterable(seeds):
            seeds = range(check_count("seeds", seeds))
        if isinstance(seeds, range):
            _check_size(len(seeds), 1)
        seeds = _distinct("seeds", [check_count("Each seed", seed, 0) for seed in seeds])
        budgets = budgets if np.iterable(budgets) and not isinstance(budgets, str) else [budgets]
        budgets = _distinct("budgets", sorted(check_count("Each budget", b) for b in budgets))
        if isinstance(metrics, str):
            metrics = METRICS if metrics == "all" else [metrics]
        metrics = tuple(dict.fromkeys(metrics or ()))
        for metric in metrics:
            check_option("metric", metric, METRICS)
        narrowed = [_narrowed(own, label, background, seeds[0]) for label, own in models.items()]
        explainers = tuple(own for own, _ in narrowed)
        tables = tuple(Evaluator(own).encode(rows) for own in explainers)
        # Positions in one model's data would name other rows in another's.
        by_rows = len(models) > 1 and not isinstance(background, Integral | None)
        recorded = background if by_rows else narrowed[0][1]
        return cls(explainers, tables, resolve_methods(methods), budgets, seeds, metrics, recorded)

    @property
    def features(self) -> tuple[Hashable, ...]:
        return self.explainers[0].features

    @property
    def outputs(self) -> tuple[Hashable, ...]:
        return self.explainers[0].outputs

    def runs(self) -> list[Run]:
        """Every combination, but once only over a budget or a seed that a method does not take."""
        models, rows = range(len(self.explainers)), range(len(self.tables[0]))
        choices = [
            (
                [m],
                range(len(self.budgets)) if "budget" in method.options else [NONE],
                range(len(self.seeds)) if "random_state" in method.options else [NONE],
            )
            for m, method in enumerate(self.methods)
        ]
        n_settings = sum(math.prod(map(len, own)) for own in choices)
        _check_size(len(models) * n_settings * len(rows), len(self.features) * len(self.outputs))
        settings = [setting for own in choices for setting in itertools.product(*own)]
        cells = itertools.product(models, settings, rows)
        return [Run(model, *setting, row) for model, setting, row in cells]


def _check_size(n_runs: int, per_run: int) -> None:
    if n_runs > MAX_RUNS or n_runs * per_run > MAX_NUMBERS:
        raise ValueError(
            f"This study has {n_runs:,} runs. The limit is {MAX_RUNS:,} runs, and {MAX_NUMBERS:,} "
            "attributions in all. Use fewer rows, seeds or budgets."
        )


def row_seed(seed: int, row: int) -> int:
    """The ``random_state`` of a run. Rows get their own, so that their errors are independent."""
    return int(generator(seed, 0, row).integers(2**31))


def named_explainers(ex: Any) -> dict[str, Explainer]:
    """From one explainer, a list of them, or ``{name: explainer}``."""
    if isinstance(ex, Mapping):
        named = {str(name): Evaluator(own).ex for name, own in ex.items()}
    else:
        listed = [Evaluator(own).ex for own in (ex if isinstance(ex, list | tuple) else [ex])]
        named = {own.label: own for own in listed}
        if len(named) < len(listed):
            raise ValueError(
                f"The models are called {listing(own.label for own in listed)}. "
                "Give each its own label=, or pass {name: explainer}."
            )
    if not named:
        raise ValueError("There is no explainer to study. Pass one, or a list of them.")
    (label, first), *others = named.items()
    for name, own in others:
        if set(own.features) != set(first.features):
            odd = set(own.features) ^ set(first.features)
            raise ValueError(
                f"Only one of {label!r} and {name!r} has the features {listing(odd)}. "
                "Models in one study need the same features."
            )
        if (own.outputs, own.scale) != (first.outputs, first.scale):
            one, other = (Evaluator(e).subject.describe() for e in (first, own))
            raise ValueError(
                f"{label!r} explains the {one}, and {name!r} the {other}. "
                "Models in one study need the same y, output= and scale=."
            )
    return named


def settled(ex: Explainer) -> Explainer:
    """A copy that does not ask again whether its model has changed."""
    own = copy.copy(ex)
    own.adapter = replace(own.adapter, immutable=True)
    return own


def _narrowed(ex: Explainer, label: str, background: Any, seed: int) -> tuple[Explainer, Any]:
    """A quiet copy whose data is the background, which any method then uses without being told."""
    reference = resolve_background(Evaluator(settled(ex)), background, seed)
    table, weights = reference.table, reference.weights
    if table is ex.data:
        own = ex
    else:
        at = ex.data.labels.get_indexer(table.labels)
        y = ex.y.iloc[at] if ex.y is not None and isinstance(background, Integral) else None
        table = (
            table if table.labels.is_unique else replace(table, labels=pd.RangeIndex(len(table)))
        )
        own = ex.with_data(table, y, weights if np.ptp(weights) else None)
    _ = own.predictions, own.fingerprint  # cached, so that no worker computes them again
    own = settled(own)
    own.label, own.progress = label, False
    return own, reference.recorded


def _distinct(name: str, numbers: list[int]) -> tuple[int, ...]:
    if not numbers or len(set(numbers)) < len(numbers):
        raise ValueError(f"{name} must be one or more different numbers, not [{listing(numbers)}].")
    return tuple(numbers)
