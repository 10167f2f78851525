"""Check a request for Shapley or interaction values, and choose the route that answers it."""

import warnings
from collections.abc import Callable
from typing import Any

from xaikit.core.checks import check_option
from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError
from xaikit.core.randomness import resolve_seed
from xaikit.games.estimate import Sampling
from xaikit.games.estimators import ESTIMATORS, check_sampling, warn_if_short
from xaikit.local import general_route, linear, tree_route
from xaikit.local.background import resolve_background
from xaikit.local.players import resolve_players
from xaikit.local.request import Answer, Request

#: Exact routes that read the model's structure, for values and for interactions.
_STRUCTURAL: dict[bool, dict[str, Callable[[Request], Answer]]] = {
    False: {"linear": linear.shapley, "tree": tree_route.shapley},
    True: {"linear": linear.interactions, "tree": tree_route.interactions},
}
_SAMPLED = {False: tuple(ESTIMATORS), True: ("sampling",)}
_QUANTITIES = {"marginal": "marginal", "tree_path": "path-dependent"}
#: From this many model rows on, a job is long enough to mention a faster one.
LONG_JOB = 10**6
#: Numbers in a result, which with their errors take 16 bytes each.
MAX_VALUES = {False: 10**9, True: 2**28}


def explain(
    ex: Explainer,
    rows: Any,
    arguments: dict[str, Any],
    random_state: Any,
    n_jobs: int | None,
    *,
    pairwise: bool,
) -> tuple[Answer, dict[str, Any]]:
    """The answer, and the fields that results of both kinds have."""
    run = Evaluator(ex)
    method, value_function = arguments["method"], arguments["value_function"]
    check_option("method", method, ("auto", "exact", *_SAMPLED[pairwise], *_STRUCTURAL[pairwise]))
    check_option("value_function", value_function, _QUANTITIES)
    if value_function == "tree_path":
        if method not in ("auto", "tree") or arguments["background"] is not None:
            raise ValueError(
                "value_function='tree_path' averages over the trees' own training counts, so it "
                "takes no background, and only method='tree'."
            )
        method = "tree"
    seed, table = resolve_seed(random_state), run.encode(rows)
    players = resolve_players(run.schema, arguments["groups"])
    size = len(table) * len(players) ** (1 + pairwise) * len(ex.outputs)
    if size > MAX_VALUES[pairwise]:
        raise ValueError(
            f"These {'interactions' if pairwise else 'values'} are {size:,} numbers, over the "
            f"limit of {MAX_VALUES[pairwise]:,}. Explain fewer rows at a time, or join columns "
            "with groups=."
        )
    reference = resolve_background(run, arguments["background"], seed)
    sampling = check_sampling(
        method,
        len(players),
        len(reference.table),
        arguments["budget"],
        arguments["tolerance"],
        arguments.get("allocation", "equal"),
        arguments.get("draws"),
    )
    request = Request(run, table, players, reference, value_function, n_jobs)
    answer, used = _answer(request, method, sampling, seed, pairwise)

    sampled = used in _SAMPLED[pairwise] and sampling.draws is None
    warn_if_short(sampling, answer.stderr, budgeted=sampled, drawn=reference.fraction < 1)
    provenance = run.provenance(
        "shapley_interactions" if pairwise else "shapley",
        f"{_QUANTITIES[value_function]} Shapley {'interaction ' * pairwise}values",
        {**arguments, "background": reference.recorded, "groups": players.recorded(run.schema)},
        method=used,
        seed=seed if sampled or reference.fraction < 1 else None,
        route=answer.route,
    )
    return answer, {
        "subject": run.subject,
        "provenance": provenance,
        "table": table,
        "features": players.names,
        "members": players.members,
        "phi": answer.phi,
        "phi_stderr": answer.stderr,
        "base_values": answer.base[None].repeat(len(table), axis=0),
        "predictions": answer.predictions,
        "background_rows": answer.background_rows,
    }


def _answer(
    request: Request, method: str, sampling: Sampling, seed: int, pairwise: bool
) -> tuple[Answer, str]:
    if method in _STRUCTURAL[pairwise]:
        return _STRUCTURAL[pairwise][method](request), method
    if method == "auto":
        for name, route in _STRUCTURAL[pairwise].items():
            try:
                return route(request), name
            except UnreadableError:
                continue
        enumerated = len(request.reference.table) * 2 ** len(request.players)
        long_job = len(request.rows) * min(sampling.budget, enumerated) >= LONG_JOB
        if long_job and tree_route.link_is_exact(request.run.ex):
            warnings.warn(
                "This model's prediction is not a sum of its trees, so its Shapley values take "
                "many model calls. With Explainer(..., scale='link') they are exact, and far "
                "faster.",
                stacklevel=4,
            )
    return general_route.solve(request, method, sampling, seed, pairwise=pairwise)
