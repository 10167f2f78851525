"""The shapiq package's approximators of Shapley values."""

from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, unknown
from xaikit.core.evaluator import batches
from xaikit.core.explainer import Explainer
from xaikit.games.estimators import default_budget
from xaikit.local.attribution import Attribution
from xaikit.study.peers.job import MARGINAL, MaskingJob
from xaikit.study.peers.shap import COALITIONS_PER_FEATURE

APPROXIMATORS = {
    "kernel": "KernelSHAP",
    "leverage": "LeverageSHAP",
    "odd": "OddSHAP",
    "permutation": "PermutationSamplingSV",
    "stratified": "StratifiedSamplingSV",
    "owen": "OwenSamplingSV",
    "svarm": "SVARM",
    "unbiased_kernel": "UnbiasedKernelSHAP",
}


def run_shapiq(
    ex: Explainer,
    rows: Any,
    *,
    method: Any = "kernel",
    budget: int | None = None,
    background: Any = None,
    random_state: Any = None,
) -> Attribution:
    """Shapley values from one of shapiq's approximators, on the marginal game of any explainer.

    ``method`` is ``"kernel"``, ``"leverage"``, ``"odd"``, ``"permutation"``, ``"stratified"``,
    ``"owen"``, ``"svarm"`` or ``"unbiased_kernel"``; or a function of the number of players and
    ``random_state`` that makes an approximator. The rest is as in :func:`run_shap`.
    """
    if not callable(method) and method not in APPROXIMATORS:
        raise unknown("method", method, APPROXIMATORS)
    job = MaskingJob(ex, rows, "shapiq", random_state)
    make = method if callable(method) else getattr(job.library.approximator, APPROXIMATORS[method])
    d = job.n_features
    budget = default_budget(d) if budget is None else check_count("budget", budget)
    job.choose_background(background, budget, min(COALITIONS_PER_FEATURE * d, 2**d))
    # shapiq counts the empty and the full coalition, which are known.
    coalitions = budget // len(job.background) + 2
    phi = [_explain_row(job, i, make, coalitions) for i in range(len(job.table))]
    name = method if isinstance(method, str) else getattr(method, "__name__", "approximator")
    arguments = {"method": method, "budget": budget}
    return job.result(name, MARGINAL, arguments, phi, weights=job.reference.weights)


def _explain_row(job: MaskingJob, i: int, make: Any, budget: int) -> Array:
    d, row, weights = job.n_features, job.table.values[i], job.reference.weights
    ends = {0: weights @ job.background_predictions, d: job.predictions[i]}
    # shapiq takes one output at a time. The others ask for the same coalitions, and pay nothing.
    played: dict[bytes, Array] = {}

    def worths(coalitions: Array) -> Array:
        coalitions = np.asarray(coalitions, dtype=bool).reshape(-1, d)
        if (key := coalitions.tobytes()) not in played:
            sizes = coalitions.sum(axis=1)
            found = played[key] = np.where(sizes[:, None] == d, ends[d], ends[0])
            mixed = np.flatnonzero((sizes > 0) & (sizes < d))
            for part in batches(len(mixed), max(1, job.run.ex.batch_size // len(weights))):
                altered = np.where(coalitions[mixed[part], None], row, job.background)
                scores = job.predict(altered.reshape(-1, d)).reshape(*altered.shape[:2], -1)
                found[mixed[part]] = weights @ scores
        return played[key]

    phi = np.empty((d, len(ends[d])))
    for k in range(phi.shape[1]):
        with job.seeded(i) as seed:
            approximator = make(d, random_state=seed)
            values = approximator.approximate(budget, lambda s, k=k: worths(s)[:, k].copy())
        if values.index != "SV" and values.max_order != 1:
            raise ValueError(f"The approximator gives {values.index} values. Make it index='SV'.")
        phi[:, k] = [values[(j,)] for j in range(d)]
    return phi
