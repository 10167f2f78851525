"""One run of a study: a method on one row, counted, timed and measured."""

import time
import traceback
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.extras import require
from xaikit.core.metering import Metered
from xaikit.core.randomness import generator
from xaikit.core.result import Result, label_index
from xaikit.local.background import resolve_background
from xaikit.study import measures
from xaikit.study.answers import quantity_of, read_answer
from xaikit.study.design import EXACT, NONE, Design, Run, row_seed
from xaikit.study.faithfulness import STREAM, explained_by
from xaikit.study.methods import Method


@dataclass(frozen=True, eq=False)
class Outcome:
    #: Features × outputs, and metrics × outputs. None where the run did not get that far.
    values: Array | None = None
    stderr: Array | None = None
    scores: Array | None = None
    quantity: str = ""
    model_rows: int = 0
    seconds: float = float("nan")
    #: Model rows that the metrics took, which are no part of the method's cost.
    measuring_rows: int = 0
    versions: dict[str, str] = field(default_factory=dict)
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Runner:
    """All that a worker needs. Its answer to a run depends on nothing else."""

    design: Design
    #: By model, the method that computes exact values.
    exact: tuple[Method | None, ...]
    _frames: dict[tuple[int, int], pd.DataFrame] = field(default_factory=dict)
    _seeds: dict[tuple[int, int], int] = field(default_factory=dict)

    def __call__(self, run: Run) -> Outcome:
        try:
            outcome = self._explain(run)
        except Exception as error:  # one method's fault must not end the others' runs
            return Outcome(failure=describe(error))
        if run.method == EXACT or not self.design.metrics:
            return outcome
        try:
            return self._measure(run, outcome)
        except Exception as error:
            return replace(outcome, failure=f"In the metrics: {describe(error)}")

    def method(self, run: Run) -> Method:
        method = self.exact[run.model] if run.method == EXACT else self.design.methods[run.method]
        assert method is not None
        return method

    def _settings(self, run: Run) -> tuple[int | None, int | None]:
        budget = None if run.budget == NONE else self.design.budgets[run.budget]
        if run.seed != NONE and (run.seed, run.row) not in self._seeds:
            self._seeds[run.seed, run.row] = row_seed(self.design.seeds[run.seed], run.row)
        return budget, self._seeds.get((run.seed, run.row))

    def _explain(self, run: Run) -> Outcome:
        ex, table = self.design.explainers[run.model], self.design.tables[run.model]
        method, settings = self.method(run), self._settings(run)
        if method.package:
            require(method.package, "This method")
        if (run.model, run.row) not in self._frames:
            self._frames[run.model, run.row] = table.take([run.row]).to_frame()
        row = self._frames[run.model, run.row].copy()
        metered = Metered(ex, table.values[run.row, None])

        start = time.perf_counter()
        found = method(metered, row, *settings)
        seconds = time.perf_counter() - start

        answer = read_answer(found, ex.features, ex.outputs, 1)
        return Outcome(
            values=answer.values[0],
            stderr=answer.stderr[0],
            quantity=quantity_of(found, ex, method.quantity),
            model_rows=metered.model_rows,
            seconds=seconds,
            versions=dict(found.provenance.versions) if isinstance(found, Result) else {},
        )

    def _measure(self, run: Run, outcome: Outcome) -> Outcome:
        """Every method meets the same perturbations of a row, which pairs their scores."""
        design, table = self.design, self.design.tables[run.model]
        evaluator = Evaluator(Metered(design.explainers[run.model], table.values[run.row, None]))
        seed = design.seeds[0]
        evaluator.schema = table.schema
        prediction = evaluator.predict_unaltered(table.take([run.row]))[0]
        reference = resolve_background(evaluator, measures.BACKGROUND_ROWS, seed)
        explain = partial(explained_by, self.method(run), evaluator, *self._settings(run))
        by_name: dict[str, Any] = {
            "deletion": partial(measures.removal, reference=reference, inserting=False),
            "insertion": partial(measures.removal, reference=reference, inserting=True),
            "pgi": partial(measures.prediction_gap, important=True),
            "pgu": partial(measures.prediction_gap, important=False),
            "infidelity": measures.infidelity,
            "max_sensitivity": partial(measures.max_sensitivity, explain=explain),
        }
        assert outcome.values is not None
        case = partial(measures.Case, evaluator, table.values[run.row], prediction, outcome.values)
        scores = [by_name[m](case(generator(seed, STREAM, run.row))).score for m in design.metrics]
        return replace(outcome, scores=np.array(scores), measuring_rows=evaluator.model_rows)


def stacked(design: Design, runs: list[Run], outcomes: list[Outcome], name: str) -> Array:
    """Runs × features (or metrics) × outputs, in the first model's order, with NaN for failures."""
    per_feature = name != "scores"
    size = len(design.features if per_feature else design.metrics)
    array = np.full((len(runs), size, len(design.outputs)), np.nan)
    wanted = label_index(design.features)
    orders = [label_index(ex.features).get_indexer(wanted) for ex in design.explainers]
    for i, (run, outcome) in enumerate(zip(runs, outcomes, strict=True)):
        if (found := getattr(outcome, name)) is not None:
            array[i] = found[orders[run.model]] if per_feature else found
    return array


def describe(error: BaseException) -> str:
    """The error, with the place in the user's or another library's code where it arose."""
    frames = traceback.extract_tb(error.__traceback__)
    text = f"{type(error).__name__}: {error}"
    if not frames or Path(frames[-1].filename).is_relative_to(Path(__file__).parents[1]):
        return text
    return f"{text} (in {frames[-1].name}, line {frames[-1].lineno})"
