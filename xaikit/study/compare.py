"""Methods × rows × budgets × seeds, in one call."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.provenance import Provenance
from xaikit.core.workers import WorkerDiedError, n_workers, spread
from xaikit.study.answers import Answer
from xaikit.study.checkpoint import open_checkpoint
from xaikit.study.design import EXACT, NONE, Design, Run, named_explainers, settled
from xaikit.study.exact import exact_sources
from xaikit.study.methods import DEFAULT, Method
from xaikit.study.peers.job import MARGINAL
from xaikit.study.result import Study
from xaikit.study.running import Outcome, Runner, describe, stacked


def compare(
    ex: Explainer | list[Explainer] | Mapping[str, Explainer],
    rows: Any,
    *,
    methods: Any = DEFAULT,
    budgets: Any = None,
    seeds: Any = 5,
    background: Any = None,
    exact: Any = "auto",
    metrics: Any = (),
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
) -> Study:
    """Run each method on each row, at each budget and with each seed, and compare the answers.

    Parameters
    ----------
    ex, rows
        An explainer, a list of them or ``{name: explainer}``; and a table of rows to explain.
    methods
        A list, or ``{name: method}``. A method is a name, such as ``"leverage"``, ``"lime"``,
        ``"shap.kernel"``, ``"shapiq.svarm"``, ``"lime.tabular"`` or ``"dalex.shap"``; a function,
        such as ``r_bridge.iml.shapley`` or your own; or a :class:`Method`. One that fails is
        recorded as failed, and the others finish.
    budgets
        Model rows for each explained row. By default, a sixteenth, a quarter and all of
        :func:`shapley`'s. Tables show the rows that each method really took.
    seeds
        Their number, or a list of them. They fix everything that the study draws.
    background
        As in :func:`shapley`. It is drawn once, and is the data that every method sees.
    exact
        ``"auto"`` computes exact marginal Shapley values if the model can be read, or enumerated
        in a million model rows for each row or twenty million in all. True enumerates up to 10⁹,
        and False not at all. Or pass the values, such as a :class:`Problem`'s ``truth``.
    metrics
        Any of ``"deletion"``, ``"insertion"``, ``"pgi"``, ``"pgu"``, ``"infidelity"`` and
        ``"max_sensitivity"``, or ``"all"``: measured for every run, at their defaults.
    checkpoint
        A file that keeps each run as it finishes. The same call resumes from it.
    n_jobs
        The number of joblib workers, which changes nothing but the times.

    Examples
    --------
    >>> import xaikit as xk
    >>> problem = xk.simulate("interactions", n_features=6, n_rows=30, random_state=0)
    >>> study = xk.compare(
    ...     problem.explainer, problem.X[:2], methods=["strumbelj", "lime"], budgets=500, seeds=2
    ... )
    >>> study.errors().set_index("method").rmse.notna().to_dict()  # LIME estimates other things
    {'strumbelj': True, 'lime': False}
    """
    n_workers(n_jobs)
    models = named_explainers(ex)
    design = Design.of(models, rows, methods, budgets, seeds, metrics, background)
    runs, explainers = design.runs(), list(map(settled, models.values()))
    with open_checkpoint(checkpoint, design) as (outcomes, keep):
        sources = exact_sources(design, exact)
        runner = Runner(design, tuple(s if isinstance(s, Method) else None for s in sources))
        exact_runs = [
            Run(model, EXACT, NONE, NONE, row)
            for model, method in enumerate(runner.exact)
            for row in range(len(design.tables[0]) if method else 0)
        ]
        # The longest go first, so that no worker is left alone with one at the end.
        left = [*exact_runs, *sorted(runs, key=lambda run: -run.budget)]
        left = [run for run in left if run not in outcomes]
        with (
            Evaluator(explainers[0]).progress(len(left), " runs") as advance,
            closing(spread(runner, left, n_jobs)) as answers,
        ):
            for i, answer in answers:
                died = isinstance(answer, WorkerDiedError)
                outcomes[left[i]] = Outcome(failure=describe(answer)) if died else answer
                keep(left[i], outcomes[left[i]])
                advance(1)

    arguments = {
        "methods": {method.name: method.key or method for method in design.methods},
        "budgets": design.budgets,
        "seeds": design.seeds,
        "background": design.background,
        "exact": exact,
        "metrics": design.metrics,
    }
    found, everything = [outcomes[r] for r in runs], [outcomes[r] for r in exact_runs + runs]
    return Study(
        subject=replace(
            Evaluator(explainers[0]).subject, model=", ".join(e.label for e in design.explainers)
        ),
        provenance=_provenance(explainers, arguments, everything),
        table=design.tables[0],
        models=tuple(own.label for own in design.explainers),
        methods=tuple(method.name for method in design.methods),
        cells=np.array(runs),
        phi=stacked(design, runs, found, "values"),
        phi_stderr=stacked(design, runs, found, "stderr"),
        scores=stacked(design, runs, found, "scores"),
        model_rows=np.array([outcome.model_rows for outcome in found]),
        seconds=np.array([outcome.seconds for outcome in found]),
        quantities=tuple(outcome.quantity for outcome in found),
        faults=tuple(outcome.failure for outcome in found),
        exact=_exact_values(design, sources, exact_runs, outcomes),
        exact_quantities=tuple(
            s.quantity if isinstance(s, Answer) else MARGINAL if s else "" for s in sources
        ),
        exact_fault=next(filter(None, (outcomes[run].failure for run in exact_runs)), ""),
        rounding=max(own.precision for own in explainers),
        scale=max(float(np.abs(own.predictions).max()) for own in design.explainers),
    )


def identity_of(explainers: list[Explainer], arguments: dict[str, Any]) -> Provenance:
    """A study's record of one or several models and their data."""
    records = [Evaluator(own).provenance("compare", "comparison", arguments) for own in explainers]
    return replace(
        records[0],
        versions={name: version for r in records for name, version in r.versions.items()},
        fingerprint=" ".join(own.fingerprint for own in explainers),
        probes=tuple(probe for record in records for probe in record.probes),
    )


def _provenance(
    explainers: list[Explainer], arguments: dict[str, Any], outcomes: list[Outcome]
) -> Provenance:
    record = identity_of(explainers, arguments)
    versions = dict(record.versions)
    for outcome in outcomes:
        versions |= outcome.versions
    model_rows = sum(outcome.model_rows + outcome.measuring_rows for outcome in outcomes)
    return replace(record, seed=arguments["seeds"][0], versions=versions, model_rows=model_rows)


def _exact_values(
    design: Design, sources: list[Any], runs: list[Run], outcomes: dict[Run, Outcome]
) -> Array:
    shape = (len(sources), len(design.tables[0]), len(design.features), len(design.outputs))
    values = np.full(shape, np.nan)
    computed = stacked(design, runs, [outcomes[run] for run in runs], "values")
    values[[run.model for run in runs], [run.row for run in runs]] = computed
    for model, source in enumerate(sources):
        if isinstance(source, Answer):
            values[model] = source.values
    return values
