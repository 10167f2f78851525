"""The dalex package's ``predict_parts``."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.explainer import Explainer
from xaikit.local.attribution import Attribution
from xaikit.study.peers.job import MARGINAL, MaskingJob

#: dalex's own number of orders, and the fewest that have a spread.
ORDERS, FEWEST_ORDERS = 25, 2


def run_dalex(
    ex: Explainer,
    rows: Any,
    *,
    method: str = "shap",
    budget: int | None = None,
    background: Any = None,
    random_state: Any = None,
) -> Attribution:
    """Attributions from the dalex package, for any explainer.

    ``method`` is ``"shap"``, the mean of break-downs in random orders, or ``"break_down"``,
    which dalex orders by the features' signed effects, where xaikit and DALEX go by their size.
    Without a ``budget`` there are 25 orders, as in dalex. The standard errors come from the
    orders' spread. The rest is as in :func:`run_shap`.
    """
    check_option("method", method, ("shap", "break_down"))
    job = MaskingJob(ex, rows, "dalex", random_state)
    per_order = job.n_features * job.predictions.shape[1]  # dalex takes one output at a time
    spare = None
    if budget is not None and method == "shap":  # its explainer first tries the model on a row
        spare = max(check_count("budget", budget) - job.predictions.shape[1], 1)
    job.choose_background(background, spare, FEWEST_ORDERS * per_order)
    orders = ORDERS if spare is None else spare // (per_order * len(job.background))
    options = {"B": max(orders, FEWEST_ORDERS)} if method == "shap" else {}

    paths = np.array([_paths(job, i, method, options) for i in range(len(job.table))])
    if method == "break_down":
        return job.result(method, "break-down", {}, paths[:, 0], 0.0)
    stderr = paths.std(axis=1, ddof=1) / np.sqrt(paths.shape[1])
    return job.result(method, MARGINAL, {"budget": budget}, paths.mean(axis=1), stderr)


def _paths(job: MaskingJob, i: int, method: str, options: dict[str, int]) -> Array:
    """Orders × features × outputs."""
    row, background, predict = job.masked(i)
    names = [f"x{j}" for j in range(job.n_features)]

    def of_output(k: int) -> Callable[[Any, Any], Array]:
        return lambda _, table: predict(table)[:, k]

    found = []
    for k in range(job.predictions.shape[1]):
        with job.seeded(i):
            explainer = job.library.Explainer(
                job,  # as the model, which dalex only describes
                pd.DataFrame(background, columns=names),
                predict_function=of_output(k),
                model_type="regression",
                precalculate=False,
                verbose=False,
            )
            parts = explainer.predict_parts(pd.DataFrame(row, columns=names), method, **options)
        lines = parts.result[parts.result.variable_name.isin(names)]
        lines = lines[lines.B > 0] if method == "shap" else lines.assign(B=1)  # 0 is the mean
        found.append(lines.pivot(index="B", columns="variable_name", values="contribution")[names])
    return np.stack(found, axis=-1).astype(float)
