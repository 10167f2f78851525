"""DALEX's own methods, at its own defaults, on any explainer. Each returns an xaikit result.

Options have DALEX's names. A random method's draws are in ``provenance.arguments["draws"]``, in
the form that xaikit's method of the same name replays. R ignores sample weights.
"""

from typing import Any

import numpy as np

from r_bridge.job import Job, dalex_shuffles, stacked
from xaikit.core.checks import Array, check_count, check_option
from xaikit.core.explainer import Explainer
from xaikit.games.draws import Draws
from xaikit.local.attribution import Attribution
from xaikit.local.profiles import Profiles
from xaikit.overall.effects import Effects
from xaikit.overall.importance import Importance
from xaikit.overall.losses import is_multiclass, resolve_losses
from xaikit.overall.losses import one_minus_auc as exact_one_minus_auc
from xaikit.overall.sampling import rows_note

#: The width of DALEX's kernel, as a share of the grid's range.
SPAN = 0.25
_TYPES = {"accumulated": "kernel", "conditional": "conditional"}


def shapley(
    ex: Explainer,
    rows: Any,
    *,
    B: int | None = None,
    budget: int | None = None,
    random_state: Any = None,
) -> Attribution:
    """``predict_parts(type = "shap")``: the mean of ``B`` break-downs in random orders.

    ``B`` is 25, or the most that fits a ``budget`` of model rows, and at least 2.
    """
    job = Job(ex, "DALEX", "shapley", random_state)
    n, p = ex.data.values.shape
    B = job.size("B", B, 25, budget, (2 * n + 3, (p + 1) * n + 1))
    table = job.run.encode(rows)
    request = {"background": ex.data.values, "n_orders": B, "seed": job.r_seed}
    found = [job.each_output("dalex_shap", row=row[None], **request) for row in table.values]
    return Attribution(
        **job.fields(
            "marginal Shapley values", "permutation", B=B, draws=Draws(found[0][0]["orders"])
        ),
        **job.players(table),
        phi=stacked(found, "values"),
        phi_stderr=stacked(found, "stderr"),
        base_values=stacked(found, "base")[:, 0],
    )


def break_down(ex: Explainer, rows: Any, *, interactions: bool = False) -> Attribution:
    """``predict_parts(type = "break_down")``, in which all outputs share one order.

    With ``interactions``, each output is run alone: DALEX's form for several is faulty.
    """
    job = Job(ex, "DALEX", "break_down")
    table = job.run.encode(rows)
    kind = "break_down_interactions" if interactions else "break_down"
    n_outputs = len(ex.outputs)
    outputs: Any = range(n_outputs) if interactions or n_outputs == 1 else [slice(None)]
    request: dict[str, Any] = {"background": ex.data.values, "type": kind}
    found = [
        [own for k in outputs for own in job.call("dalex_break_down", k, row=row, **request)]
        for row in table.values[:, None]
    ]
    paths = [[[tuple(sorted(s.tolist())) for s in own["steps"]] for own in row] for row in found]
    steps = sorted({s for row in paths for path in row for s in path}, key=lambda s: (len(s), s))
    phi = np.zeros((len(table), len(steps), n_outputs))
    places = np.full(phi.shape, -1)
    for i, k in np.ndindex(len(table), n_outputs):
        at = i, [steps.index(step) for step in paths[i][k]], k
        phi[at], places[at] = found[i][k]["values"], range(len(paths[i][k]))
    names = [job.names(step) for step in steps]
    players: dict[str, Any] = job.players(table) | {
        "features": tuple(
            name[0] if len(name) == 1 else ":".join(map(str, name)) for name in names
        ),
        "members": tuple(steps),
    }
    quantity = "break-down" + " with interactions" * bool(interactions)
    return Attribution(
        **job.fields(quantity, interactions=bool(interactions)),
        **players,
        phi=phi,
        phi_stderr=np.zeros_like(phi),
        base_values=stacked(found, "base")[:, 0],
        steps=places,
    )


def ceteris_paribus(ex: Explainer, rows: Any, *, features: Any = None) -> Profiles:
    """``predict_profile``: 101 equally spaced points, or every value of an integer column."""
    job = Job(ex, "DALEX", "ceteris_paribus")
    table, at = job.run.encode(rows), job.columns(features)
    request = {"data": ex.data.values, "rows": table.values, "features": at + 1}
    return job.profiles(table, at, job.each_output("dalex_own_profiles", **request))


def partial_dependence(
    ex: Explainer, *, features: Any = None, N: int | None = 100, random_state: Any = None
) -> Effects:
    """``model_profile``: the mean profile of ``N`` random rows, at 101 quantiles."""
    job = Job(ex, "DALEX", "partial_dependence", random_state)
    return _model_profile(job, "partial", "partial dependence", job.columns(features), N)


def accumulated_effects(
    ex: Explainer,
    *,
    features: Any = None,
    type: str = "accumulated",
    N: int | None = 100,
    random_state: Any = None,
) -> Effects:
    """``model_profile`` of ``type`` "accumulated" or "conditional": kernels in place of bins."""
    job = Job(ex, "DALEX", "accumulated_effects", random_state)
    check_option("type", type, _TYPES)
    at = job.complete_columns(features)
    return _model_profile(job, type, f"kernel-smoothed {type} profiles", at, N)


def permutation_importance(
    ex: Explainer, *, B: int = 10, N: int | None = 1000, random_state: Any = None
) -> Importance:
    """``model_parts``: ``B`` rounds on ``N`` rows, by RMSE, 1 − AUC or :func:`cross_entropy`.

    DALEX's ``dropout_loss`` is the frame's ``altered``, and its ``_full_model_`` the ``baseline``.
    """
    job = Job(ex, "DALEX", "permutation_importance", random_state)
    B, losses = check_count("B", B), resolve_losses(ex, None, "permutation_importance")
    measures = losses.measures
    request: dict[str, Any] = {"data": ex.data.values, "B": B, "N": _rows(N), "seed": job.r_seed}
    if is_multiclass(ex) and ex.scale == "response":
        y, measures = losses.targets.argmax(axis=1) + 1, (("cross_entropy", None),)
        found = [job.call("dalex_importance", slice(None), task="multiclass", y=y, **request)]
    else:
        task = ex.task or "regression"
        by_output = enumerate(losses.targets.T.astype(float))
        found = [job.call("dalex_importance", k, task=task, y=y, **request) for k, y in by_output]
    raw, shuffles = np.stack([own["losses"] for own in found], axis=-1), dalex_shuffles(found[0])
    return Importance(
        **job.fields("change in loss when a feature is shuffled", B=B, N=N, draws=shuffles),
        features=ex.features,
        measures=measures,
        full=raw[0],
        altered=raw[1:],
        note=f"{B} repeats on {rows_note(len(found[0]['draws']), len(ex.data))}",
    )


def cross_entropy(y: Array, p: Array) -> float:
    """DALEX's loss for several classes: a sum over rows, with probabilities of at least 1e-4."""
    return float(-np.log(np.maximum((y * p).sum(axis=1), 1e-4)).sum())


def one_minus_auc(y: Array, p: Array) -> float:
    """DALEX's loss for one class, in which scores that agree to 15 digits are tied."""
    distinct, at = np.unique(p, return_inverse=True)
    return exact_one_minus_auc(y, np.char.mod("%.15g", distinct).astype(float)[at], None)


def _model_profile(job: Job, kind: str, quantity: str, at: Array, N: int | None) -> Effects:
    data = job.run.ex.data.values
    request = {"data": data, "features": at + 1, "type": kind, "N": _rows(N), "seed": job.r_seed}
    found = job.each_output("dalex_own_effects", **request)
    return job.effects(_TYPES.get(kind, kind), quantity, at, found, N=N, draws=found[0]["rows"])


def _rows(N: int | None) -> int | None:
    return None if N is None else check_count("N", N, 2)
