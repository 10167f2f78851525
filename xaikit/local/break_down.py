"""Break-down attributions of a model's predictions."""

from functools import partial
from typing import Any

import numpy as np

from xaikit.core.evaluator import Evaluator
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import resolve_seed
from xaikit.games.break_down import (
    Step,
    along,
    given_steps,
    greedy_steps,
    recorded_steps,
    step_name,
)
from xaikit.games.estimate import MAX_MODEL_ROWS
from xaikit.local.attribution import Attribution
from xaikit.local.background import resolve_background
from xaikit.local.marginal import MarginalGames
from xaikit.local.players import resolve_players


def break_down(
    ex: Explainer,
    rows: Any,
    *,
    order: Any = None,
    interactions: bool = False,
    background: Any = None,
    groups: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Attribution:
    """Fix the row's values one after another, and record how the mean prediction moves.

    The contributions add up, but where features interact they depend on the order. Shapley values
    are their mean over all orders.

    Parameters
    ----------
    ex, rows
        The explainer, and a table of rows to explain.
    order
        The features that come first; a pair of names makes one step. The others follow, the one
        that moves the mean prediction most on its own first.
    interactions
        Let pairs compete with single features for each step. A pair is named ``"a:b"``.
    background, groups, random_state, n_jobs
        As in :func:`shapley`. Only a sampled background is random.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> ex = xk.Explainer(lambda d: d.u * d.w, pd.DataFrame({"u": [1], "w": [1]}))
    >>> xk.break_down(ex, {"u": -3, "w": 2}).contributions.iloc[0].to_dict()
    {'u': -4.0, 'w': -3.0}
    >>> xk.break_down(ex, {"u": -3, "w": 2}, order=["w"]).contributions.iloc[0].to_dict()
    {'u': -8.0, 'w': 1.0}
    """
    run = Evaluator(ex)
    seed, table = resolve_seed(random_state), run.encode(rows)
    players = resolve_players(run.schema, groups)
    given, reference = given_steps(players.names, order), resolve_background(run, background, seed)
    free = len(players) - sum(map(len, given))
    n_orders = len(ex.outputs) if free > 1 else 1  # each output may rank the features its own way
    coalitions = n_orders * len(players) + free + bool(interactions) * free * (free - 1) // 2
    cost = len(table) * len(reference.table) * coalitions
    if cost > MAX_MODEL_ROWS:
        raise ValueError(
            f"This break-down would take up to {cost:,} model rows, over the limit of "
            f"{MAX_MODEL_ROWS:,}. Pass fewer rows, a smaller background=, or groups=."
        )
    games = MarginalGames.of(run, players, table, reference)
    work = partial(_explain_row, games, given, bool(interactions))
    answers = list(run.map(work, range(len(table)), n_jobs=n_jobs, model_rows=cost))

    used = {step for answer in answers for lines in answer for step in lines}
    steps = sorted(used, key=lambda step: (len(step), step))
    column = {step: j for j, step in enumerate(steps)}
    shape = (len(table), len(steps), len(ex.outputs))
    phi, stderr, places = np.zeros(shape), np.zeros(shape), np.full(shape, -1)
    for i, answer in enumerate(answers):
        for k, lines in enumerate(answer):
            at = i, [column[step] for step in lines], k
            phi[at], stderr[at] = np.array(list(lines.values())).T
            places[at] = range(len(lines))

    arguments = {
        "order": None if order is None else recorded_steps(players.names, given),
        "interactions": bool(interactions),
        "background": reference.recorded,
        "groups": players.recorded(run.schema),
    }
    quantity = "break-down" + " with interactions" * bool(interactions)
    members = players.members
    return Attribution(
        subject=run.subject,
        provenance=run.provenance(
            "break_down", quantity, arguments, seed=seed if reference.fraction < 1 else None
        ),
        table=table,
        features=tuple(step_name(players.names, step) for step in steps),
        members=tuple(sum((members[i] for i in step), ()) for step in steps),
        phi=phi,
        phi_stderr=stderr,
        base_values=np.tile(games.base, (len(table), 1)),
        predictions=games.predictions,
        steps=places,
    )


def _explain_row(
    games: MarginalGames, given: list[Step], interactions: bool, run: Evaluator, i: int
) -> list[dict[Step, tuple[float, float]]]:
    """For each output, the steps in order with their contributions and standard errors."""
    family = games.family(run, slice(i, i + 1))
    orders = list(map(tuple, greedy_steps(family, given, interactions)))
    walked = {order: along(family, order) for order in dict.fromkeys(orders)}
    return [
        {
            step: (walked[order].values[j, k], walked[order].stderr[j, k])
            for j, step in enumerate(order)
        }
        for k, order in enumerate(orders)
    ]
