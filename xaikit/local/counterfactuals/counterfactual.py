"""Counterfactual explanations of any model, on mixed data.

The question is that of S. Wachter, B. Mittelstadt and C. Russell (2018), "Counterfactual
explanations without opening the black box". The search is not theirs, which needs gradients.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from xaikit.core.checks import check_count, check_positive
from xaikit.core.evaluator import Evaluator, batches
from xaikit.core.explainer import Explainer
from xaikit.core.randomness import resolve_seed
from xaikit.core.schema import Table, same_cells
from xaikit.core.workers import n_workers
from xaikit.games.estimators import default_budget
from xaikit.local.counterfactuals.goal import read_target
from xaikit.local.counterfactuals.limits import listed_bounds, read_limits
from xaikit.local.counterfactuals.problem import Problem
from xaikit.local.counterfactuals.result import Counterfactuals
from xaikit.local.counterfactuals.search import ROUND_CELLS, round_size
from xaikit.local.gower import feature_weights
from xaikit.local.ranges import observed_values

#: A search remembers every candidate that it has tried, and holds each against every answer.
MAX_BUDGET, MAX_ANSWERS = 10**7, 1000


def counterfactual(
    ex: Explainer,
    rows: Any,
    *,
    target: Any = None,
    fixed: Any = None,
    bounds: Any = None,
    directions: Any = None,
    constraint: Callable[[pd.DataFrame], Any] | None = None,
    n: int = 1,
    sparsity: float = 0.1,
    weights: Any = None,
    budget: int | None = None,
    tolerance: float = 0.01,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Counterfactuals:
    """Search for the smallest, sparsest change to each row that reaches ``target``.

    The search minimises the Gower distance plus ``sparsity`` × the share of features changed.
    Every answer is predicted again before it is returned. A smaller one may still exist.

    Parameters
    ----------
    ex, rows
        The explainer, and a table of rows to change.
    target
        A class, or an interval ``(low, high)`` of the explained output, with None for an open
        end. By default, any class but the row's own.
    fixed
        Features that must not change.
    bounds
        ``{feature: (low, high)}`` for a number, in place of the data's range, or for an
        ordered category; or ``{feature: [levels]}``. A row that starts outside is moved inside.
    directions
        ``{feature: "increase"}`` or ``"decrease"``, for numbers, booleans and ordered categories.
    constraint
        A function of a DataFrame of candidates, indexed by the label of the row that they come
        from, that returns True for each one that is allowed. The model sees no others.
    n
        The answers wanted for each row. None changes all the features of a cheaper one.
    sparsity
        What it costs to change a feature at all, as a share of its range.
    weights
        How hard each feature is to change, as in :func:`gower_distance`.
    budget
        The most model rows for each row: by default 20,000, or 200 per feature if that is more.
        A larger budget also makes each round of the search larger.
    tolerance
        The search stops early once a round shortens no answer by more than this share.
        New numbers are also rounded to short decimals within it, where the answer still holds.
        A change too small to see grows to about this share of the feature's interquartile range.
    random_state, n_jobs
        The seed, and the number of joblib workers.

    Examples
    --------
    >>> import pandas as pd, xaikit as xk
    >>> X = pd.DataFrame({"rooms": [1, 3, 9], "area": ["east", "west", "west"]})
    >>> ex = xk.Explainer(lambda d: 100.0 * d.rooms + 250 * (d.area == "west"), X)
    >>> xk.counterfactual(ex, X.iloc[[0]], target=(350, None), n=2, random_state=0).rows
       rooms  area
    0      4  east
    0      1  west
    """
    run, seed = Evaluator(ex), resolve_seed(random_state)
    table, n_features = run.encode(rows), len(ex.features)
    for j in np.flatnonzero(np.isinf(table.values).any(axis=0)):
        observed_values(run.schema.columns[j], table.values[:, j])
    if constraint is not None and not callable(constraint):
        raise TypeError("constraint must be a function of a table of candidates.")
    n = check_count("n", n)
    budget = check_count("budget", default_budget(n_features) if budget is None else budget, 3)
    if n > min(MAX_ANSWERS, budget - 2):
        raise ValueError(
            f"n={n:,} passes the limit of {MAX_ANSWERS:,} answers for one row, or what a budget of "
            f"{budget:,} can check. Ask for fewer, or give a larger budget."
        )
    if budget > MAX_BUDGET:
        raise ValueError(
            f"A budget of {budget:,} passes the limit of {MAX_BUDGET:,} model rows for one row. "
            "Use a smaller one, and search again with other seeds."
        )
    problem = Problem(
        table=table,
        goal=read_target(ex, target),
        limits=read_limits(run, fixed, bounds, directions),
        constraint=constraint,
        weights=feature_weights(run.schema, weights),
        sparsity=0.0 if sparsity == 0 else check_positive("sparsity, unless 0,", sparsity),
        n=n,
        budget=budget,
        tolerance=0.0 if tolerance == 0 else check_positive("tolerance, unless 0,", tolerance),
        seed=seed,
    )
    # Rows search side by side, so that they share the model's calls.
    together = max(1, 2 * ROUND_CELLS // (n_features * 8 * round_size(problem.budget, n_features)))
    groups = batches(len(table), min(together, -(-len(table) // n_workers(n_jobs))))
    outcomes = [one for group in run.map(problem.solve, groups, n_jobs=n_jobs) for one in group]

    arguments = {
        "target": list(target) if isinstance(target, np.ndarray) else target,
        "fixed": [limit.column.name for limit in problem.limits if limit.fixed],
        "bounds": bounds and {name: listed_bounds(run, name, bounds[name]) for name in bounds},
        "directions": directions,
        "constraint": constraint,
        "weights": None if weights is None else problem.weights.tolist(),
    } | {name: getattr(problem, name) for name in ("n", "sparsity", "budget", "tolerance")}
    route = next((one.route for one in outcomes if one.route != "general"), "general")
    owners = np.repeat(np.arange(len(table)), [len(outcome.answers) for outcome in outcomes])
    answers = np.vstack([outcome.answers for outcome in outcomes])
    return Counterfactuals(
        subject=run.subject,
        provenance=run.provenance(
            "counterfactual", "counterfactuals", arguments, seed=seed, route=route
        ),
        goal=problem.goal.describe(),
        table=table,
        originals=np.array([outcome.original for outcome in outcomes]),
        statuses=tuple(outcome.status for outcome in outcomes),
        answers=Table(run.schema, answers, pd.RangeIndex(len(answers))) if len(answers) else None,
        owners=owners,
        changed=~same_cells(answers, table.values[owners]),
        predictions=np.vstack([outcome.predictions for outcome in outcomes]),
        distances=np.concatenate([outcome.distances for outcome in outcomes]),
    )
