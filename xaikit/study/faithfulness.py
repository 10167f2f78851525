"""Whether attributions say what the model does, and whether they hold still."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_option, check_positive
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.metering import Metered
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import Result
from xaikit.core.schema import Table
from xaikit.local.background import resolve_background
from xaikit.study import measures
from xaikit.study.answers import read_answer, row_positions
from xaikit.study.measures import Case, Measured
from xaikit.study.methods import Method, resolve_method
from xaikit.study.scores import METRICS, Faithfulness

#: The stream of a seed that perturbs rows. Methods and backgrounds use others.
STREAM = 2


def deletion(
    ex: Explainer,
    attributions: Any,
    *,
    rows: Any = None,
    background: Any = measures.BACKGROUND_ROWS,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Faithfulness:
    """Remove features from the highest attribution down: the area under the prediction's curve.

    Lower is better. A removed feature takes its value from each background row in turn, and the
    predictions are averaged, so the measure needs no zero and suits any type of column.

    Parameters
    ----------
    ex
        The explainer.
    attributions, rows
        Shapley values, a break-down or LIME's weights; or a table of rows × features, together
        with the ``rows`` that it explains.
    background
        As in :func:`shapley`; by default a sample of 100 rows. One row is a fixed baseline.
    random_state, n_jobs
        The seed, and the number of joblib workers. Give rival attributions the same seed.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> ex = xk.Explainer(lambda d: 3.0 * d.u + d.w, pd.DataFrame({"u": [0], "w": [0]}))
    >>> xk.deletion(ex, xk.shapley(ex, {"u": 1, "w": 1})).scores.item()  # under 4, 1, 0
    1.5
    """
    return _removal("deletion", ex, attributions, rows, background, random_state, n_jobs)


def insertion(
    ex: Explainer,
    attributions: Any,
    *,
    rows: Any = None,
    background: Any = measures.BACKGROUND_ROWS,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Faithfulness:
    """As :func:`deletion`, but the features arrive on the background. Higher is better."""
    return _removal("insertion", ex, attributions, rows, background, random_state, n_jobs)


def pgi(
    ex: Explainer,
    attributions: Any,
    *,
    rows: Any = None,
    k: int | None = None,
    sigma: float = measures.SIGMA,
    samples: int = measures.SAMPLES,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Faithfulness:
    """The mean change in the prediction when only the ``k`` largest attributions' features move.

    Higher is better. Without ``k``, it is the mean height of the curve over k, up to a quarter of
    the features. A number gets Gaussian noise of ``sigma`` times its range; any other value is
    switched with probability σ√(2/π). The rest is as in :func:`deletion`.
    """
    return _gap("pgi", ex, attributions, rows, k, sigma, samples, random_state, n_jobs)


def pgu(
    ex: Explainer,
    attributions: Any,
    *,
    rows: Any = None,
    k: int | None = None,
    sigma: float = measures.SIGMA,
    samples: int = measures.SAMPLES,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Faithfulness:
    """As :func:`pgi`, but all the other features move. Lower is better."""
    return _gap("pgu", ex, attributions, rows, k, sigma, samples, random_state, n_jobs)


def infidelity(
    ex: Explainer,
    attributions: Any,
    *,
    rows: Any = None,
    perturbation: str = "removal",
    rescale: bool = True,
    sigma: float = measures.SIGMA,
    samples: int = measures.INFIDELITY_SAMPLES,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Faithfulness:
    """The mean squared gap between a change in the prediction and what the attributions claim.

    Lower is better. ``perturbation="removal"`` suits contributions: each feature is, with
    probability ½, replaced from a row of the data. ``"noise"``, as in :func:`pgi`, suits slopes.
    ``rescale`` first multiplies the attributions by the positive factor that fits best. The rest
    is as in :func:`deletion`.
    """
    check_option("perturbation", perturbation, ("removal", "noise"))
    options = {"perturbation": perturbation, "rescale": bool(rescale), **_noise(sigma, samples)}
    job = _Job.of("infidelity", ex, attributions, rows, random_state)
    return job.result(partial(measures.infidelity, **options), options, n_jobs)


def max_sensitivity(
    ex: Explainer,
    rows: Any,
    *,
    method: Any = "shapley",
    budget: int | None = None,
    radius: float = measures.RADIUS,
    samples: int = measures.NEARBY_ROWS,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Faithfulness:
    """The largest relative change in a method's attributions, among ``samples`` nearby rows.

    Lower is better. Each number moves by up to ``radius`` times its range, and labels stay.
    ``method`` and ``budget`` are as in :func:`compare`. Nearby rows are explained with the row's
    own seed, so that fresh draws do not count as sensitivity.
    """
    run, seed, resolved = Evaluator(ex), resolve_seed(random_state), resolve_method(method)
    options = {
        "radius": check_positive("radius", radius),
        "samples": check_count("samples", samples),
    }
    job = _Job("max_sensitivity", run, run.encode(rows), None, seed)
    measure = partial(_sensitivity, resolved, budget, options)
    return job.result(measure, {"method": method, "budget": budget, **options}, n_jobs)


def explained_by(
    method: Method, run: Evaluator, budget: int | None, seed: int | None, row: Any
) -> Array:
    """Features × outputs for one row. The method's model rows join the evaluator's count."""
    ex = Metered(run.ex, run.schema.encode(row).values)
    found = method(ex, row, budget, seed)
    run.count(ex.model_rows)
    return np.asarray(read_answer(found, ex.features, ex.outputs, 1).values[0])


def _sensitivity(method: Method, budget: int | None, options: Any, case: Case) -> Measured:
    seed = int(case.rng.spawn(1)[0].integers(2**31))
    explain = partial(explained_by, method, case.run, budget, seed)
    phi = explain(case.run.schema.frame(case.row[None]))
    own = Case(case.run, case.row, case.prediction, phi, case.rng)
    return measures.max_sensitivity(own, explain, **options)


def _removal(
    metric: str, ex: Explainer, found: Any, rows: Any, background: Any, seed: Any, n_jobs: Any
) -> Faithfulness:
    job = _Job.of(metric, ex, found, rows, seed)
    reference = resolve_background(job.run, background, job.seed)
    measure = partial(measures.removal, reference=reference, inserting=metric == "insertion")
    steps = np.arange(len(ex.features) + 1)
    return job.result(measure, {"background": reference.recorded}, n_jobs, steps)


def _gap(
    metric: str,
    ex: Explainer,
    found: Any,
    rows: Any,
    k: int | None,
    sigma: float,
    samples: int,
    seed: Any,
    n_jobs: int | None,
) -> Faithfulness:
    job = _Job.of(metric, ex, found, rows, seed)
    if k is not None and (k := check_count("k", k)) > len(ex.features):
        raise ValueError(f"k={k} is more than the {len(ex.features)} features.")
    options = {"k": k, **_noise(sigma, samples)}
    measure = partial(measures.prediction_gap, important=metric == "pgi", **options)
    return job.result(measure, options, n_jobs, measures.top_counts(len(ex.features), k))


def _noise(sigma: float, samples: int) -> dict[str, Any]:
    return {"sigma": check_positive("sigma", sigma), "samples": check_count("samples", samples, 2)}


@dataclass(frozen=True, eq=False)
class _Job:
    metric: str
    run: Evaluator
    table: Table
    phi: Array | None
    seed: int

    @classmethod
    def of(cls, metric: str, ex: Explainer, found: Any, rows: Any, random_state: Any) -> "_Job":
        run = Evaluator(ex)
        if isinstance(found, Result):
            theirs = found.subject
            if theirs.scale != ex.scale or not set(ex.outputs) <= set(theirs.outputs):
                raise ValueError(
                    f"The attributions explain the {theirs.describe()}, and the explainer the "
                    f"{run.subject.describe()}. Give it the same output= and scale=."
                )
            if rows is not None:
                raise ValueError("A result holds its own rows. Leave rows= out.")
            rows = getattr(found, "table", ex.data)  # other results are refused below
        elif rows is None:
            raise ValueError("Bare attributions need the rows that they explain: pass rows=.")
        table = run.encode(rows)
        phi = read_answer(found, ex.features, ex.outputs, len(table)).values
        phi = phi[row_positions("this table", found, table)]
        return cls(metric, run, table, phi, resolve_seed(random_state))

    def result(
        self,
        measure: Callable[[Case], Measured],
        arguments: dict[str, Any],
        n_jobs: int | None,
        steps: Array | None = None,
    ) -> Faithfulness:
        run, table = self.run, self.table
        phi = np.empty((len(table), 0)) if self.phi is None else self.phi
        work = partial(_measure_row, measure, self.seed)
        tasks = list(
            zip(range(len(table)), table.values, run.predict_unaltered(table), phi, strict=True)
        )
        found = list(run.map(work, tasks, n_jobs=n_jobs))
        if self.phi is not None:
            arguments = {"attributions": self.phi, **arguments}
        return Faithfulness(
            subject=run.subject,
            provenance=run.provenance(
                self.metric, METRICS[self.metric][0], arguments, seed=self.seed
            ),
            table=table,
            values=np.array([one.score for one in found]),
            value_stderr=np.array([one.stderr for one in found]),
            steps=steps,
            heights=None if steps is None else np.array([one.curve for one in found]),
        )


def _measure_row(
    measure: Callable[[Case], Measured], seed: int, run: Evaluator, task: Any
) -> Measured:
    i, row, prediction, phi = task
    return measure(Case(run, row, prediction, phi, generator(seed, STREAM, i)))
