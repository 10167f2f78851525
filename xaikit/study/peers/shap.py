"""The shap package's explainers."""

from typing import Any

import numpy as np

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.columnwise.splitting import split
from xaikit.core.explainer import Explainer
from xaikit.games.estimators import default_budget
from xaikit.local.attribution import Attribution
from xaikit.study.peers.job import MARGINAL, MaskingJob

METHODS = ("permutation", "kernel", "sampling", "exact", "tree", "tree_path")
#: Below this many coalitions per feature, a regression on them is close to singular.
COALITIONS_PER_FEATURE = 4
#: shap's exact explainer lists all 2^d coalitions at once.
MAX_EXACT = 16


def run_shap(
    ex: Explainer,
    rows: Any,
    *,
    method: str = "permutation",
    budget: int | None = None,
    background: Any = None,
    l1_reg: Any = False,
    random_state: Any = None,
) -> Attribution:
    """Shapley values from the shap package, for any explainer.

    Parameters
    ----------
    method
        ``"permutation"``, ``"kernel"``, ``"sampling"`` or ``"exact"`` call the model.
        ``"tree"`` and ``"tree_path"`` are ``TreeExplainer`` with and without a background.
    budget, background, random_state
        As in :func:`shapley`. shap plays each coalition on the whole background, so by default
        that is a sample of the data if the budget is too small for all of it.
    l1_reg
        For ``"kernel"``. shap's own default, ``"num_features(10)"``, zeroes all but ten values.
    """
    check_option("method", method, METHODS)
    job = MaskingJob(ex, rows, "shap", random_state)
    d = job.n_features
    budget = default_budget(d) if budget is None else check_count("budget", budget)
    if method == "exact" and d > MAX_EXACT:
        raise ValueError(f"shap's exact method takes up to {MAX_EXACT} features, not {d}.")
    least = {"permutation": 2 * d, "kernel": min(COALITIONS_PER_FEATURE * d, 2**d)}.get(method)
    job.choose_background(background, budget if least else None, least or 1)
    if method.startswith("tree"):
        return _from_trees(job, method)
    phi = [_from_calls(job, i, method, budget, l1_reg) for i in range(len(job.table))]
    stderr = 0.0 if method == "exact" else np.nan
    return job.result(method, MARGINAL, {"budget": budget, "l1_reg": l1_reg}, phi, stderr)


def _from_calls(job: MaskingJob, i: int, method: str, budget: int, l1_reg: Any) -> Any:
    shap, (row, background, predict) = job.library, job.masked(i)
    n_outputs, varying = job.predictions.shape[1], int(background.any(axis=0).sum())
    if not varying:  # the permutation explainer would divide by zero
        return np.zeros((job.n_features, n_outputs))

    def model(table: Array) -> Array:
        return predict(table)[:, 0] if n_outputs == 1 else predict(table)

    with job.seeded(i) as seed:
        if method == "kernel":
            n = max(budget // len(background), 2)
            explainer = shap.KernelExplainer(model, background)
            values = explainer.shap_values(row, nsamples=n, l1_reg=l1_reg, silent=True)
        elif method == "sampling":
            n = max(budget // 2, 2 * varying)
            values = shap.SamplingExplainer(model, background).shap_values(
                row, nsamples=n, silent=True
            )
        else:
            masker = shap.maskers.Independent(background, max_samples=len(background))
            if method == "exact":
                explainer, n = shap.ExactExplainer(model, masker), 2**varying
            else:
                # An order is walked both ways, and only the rows that a step changes are predicted.
                cost = len(background) + 2 * int(np.count_nonzero(background))
                explainer = shap.PermutationExplainer(model, masker, seed=seed)
                n = max(budget // cost, 1) * (2 * varying + 1)
            values = explainer(row, max_evals=n, silent=True).values
    return np.reshape(values, (job.n_features, n_outputs))


def _from_trees(job: MaskingJob, method: str) -> Attribution:
    """shap explains a Pipeline's last step, whose columns are then summed by their source."""
    run, parts = job.run, split(job.run.ex)

    def inputs(values: Array) -> Any:
        return parts.schema_for(run.schema).decode(parts.transform(run.schema, values))

    with job.seeded(0):
        data = None
        if method == "tree":
            data = job.library.maskers.Independent(inputs(job.background), len(job.background))
        explainer = job.library.TreeExplainer(parts.final, data)
        found = explainer.shap_values(inputs(job.table.values), check_additivity=False)
    found = np.reshape(found, (len(job.table), len(parts.owner), -1))
    by_source = np.stack([found[:, parts.outputs_of(j)].sum(1) for j in range(job.n_features)], 1)
    base = np.reshape(explainer.expected_value, (1, -1))
    if found.shape[2] != run.ex.n_scores:
        raise _does_not_add_up()
    pick = run.ex.pick_outputs
    phi = pick(by_source.reshape(-1, base.size)) - pick(np.zeros(base.shape))
    phi, base = phi.reshape(len(job.table), job.n_features, -1), pick(base)[0]
    size = np.abs(job.background_predictions).max()
    if not np.allclose(base + phi.sum(axis=1), job.predictions, rtol=0, atol=1e-3 * size):
        raise _does_not_add_up()

    quantity = MARGINAL if method == "tree" else "path-dependent Shapley values"
    if np.bincount(parts.owner[parts.owner >= 0]).max() > 1:
        quantity += " of transformed columns, summed"
    arguments = {"method": method, "background": job.reference.recorded}
    sampled = method == "tree" and job.reference.fraction < 1
    fields = job.fields(method, quantity, arguments, route="trees")
    return job.attribution(phi, np.nan if sampled else 0.0, base, **fields)


def _does_not_add_up() -> ValueError:
    return ValueError(
        "shap's tree values do not add up to this model's predictions. If the trees add up to a "
        "margin, use Explainer(..., scale='link'). Otherwise shap has misread the model."
    )
