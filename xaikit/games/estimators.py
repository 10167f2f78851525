"""The sampling estimators by name, and the checks of their shared options."""

import warnings
from functools import partial
from typing import Any

from xaikit.core.checks import Array, check_count, check_option, check_positive
from xaikit.games.draws import Draws
from xaikit.games.estimate import MAX_MODEL_ROWS, Sampling
from xaikit.games.kernel import kernel
from xaikit.games.leverage import leverage
from xaikit.games.permutation import permutation
from xaikit.games.stopping import Estimator, in_stages
from xaikit.games.strumbelj import strumbelj

ESTIMATORS: dict[str, Estimator] = {
    "leverage": partial(in_stages, leverage),
    "kernel": partial(in_stages, kernel),
    "permutation": partial(in_stages, permutation),
    "strumbelj": strumbelj,
}
#: What ``auto`` takes when it cannot enumerate.
BEST_ESTIMATOR = "leverage"
_REPLAYABLE = ("strumbelj", "permutation")


def default_budget(n_players: int) -> int:
    return max(20_000, 200 * n_players)


def check_sampling(
    method: str,
    n_players: int,
    n_games: int,
    budget: Any,
    tolerance: Any,
    allocation: str,
    draws: Any,
) -> Sampling:
    check_option("allocation", allocation, ("equal", "variance"))
    if allocation != "equal" and method != "strumbelj":
        raise ValueError("allocation= belongs to method='strumbelj'.")
    if draws is not None:
        if not isinstance(draws, Draws):
            raise TypeError("draws must be an xk.Draws(orders, rows).")
        if method not in _REPLAYABLE:
            raise ValueError(f"draws= needs method={' or '.join(map(repr, _REPLAYABLE))}.")
        if budget is not None or tolerance is not None or allocation != "equal":
            raise ValueError(
                "draws= fixes the samples: leave out budget, tolerance and allocation."
            )
        draws.check(n_players, n_games)
    if budget is not None and check_count("budget", budget) > MAX_MODEL_ROWS:
        raise ValueError(
            f"budget={budget:,} is over the limit of {MAX_MODEL_ROWS:,}. Use a smaller one."
        )
    return Sampling(
        default_budget(n_players) if budget is None else int(budget),
        None if tolerance is None else check_positive("tolerance", tolerance),
        allocation,
        draws,
        binding=budget is not None,
    )


def warn_if_short(sampling: Sampling, stderr: Array, *, budgeted: bool, drawn: bool) -> None:
    """Say what kept the errors above the tolerance: a budget, a drawn background, or both."""
    if sampling.tolerance is None or sampling.reached(stderr):
        return
    cause = f"The budget of {sampling.budget:,} ran out at" if budgeted else "The background leaves"
    remedy = " and ".join(["budget"] * budgeted + ["background"] * drawn)
    warnings.warn(
        f"{cause} a standard error of {stderr.max():.3g}, above "
        f"tolerance={sampling.tolerance:g}. Raise {remedy} to go further.",
        stacklevel=4,
    )
