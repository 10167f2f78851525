"""The sampling estimators by name, and the checks of their shared options."""

import warnings
from functools import partial
from typing import Any

from xaikit.core.checks import Array, check_count, check_option, check_positive
from xaikit.games.draws import Draws
from xaikit.games.estimate import Sampling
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
    return Sampling(
        default_budget(n_players) if budget is None else check_count("budget", budget),
        None if tolerance is None else check_positive("tolerance", tolerance),
        allocation,
        draws,
        binding=budget is not None,
    )


def warn_if_short(sampling: Sampling, stderr: Array, stacklevel: int = 3) -> None:
    if sampling.tolerance is not None and not sampling.reached(stderr):
        warnings.warn(
            f"The budget of {sampling.budget:,} ran out at a standard error of {stderr.max():.3g}, "
            f"above tolerance={sampling.tolerance:g}. Raise budget to go further.",
            stacklevel=stacklevel,
        )
