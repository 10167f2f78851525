"""Run a solution or an estimator on one game, and record how."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from xaikit.core.checks import Array, check_option
from xaikit.core.provenance import Provenance
from xaikit.core.randomness import generator, resolve_seed
from xaikit.core.result import Subject
from xaikit.games.break_down import along, given_steps, greedy_steps, recorded_steps, step_name
from xaikit.games.estimate import Estimate
from xaikit.games.estimators import BEST_ESTIMATOR, ESTIMATORS, check_sampling, warn_if_short
from xaikit.games.exact import MAX_TABLE, banzhaf_values, shapley_values
from xaikit.games.interaction_sampling import sampled_interactions
from xaikit.games.interactions import check_pairs, interaction_values
from xaikit.games.values import GameValues

if TYPE_CHECKING:
    from xaikit.games.game import Game

SOLUTIONS = {"shapley": shapley_values, "banzhaf": banzhaf_values}


def shapley(game: Game, arguments: dict[str, Any], random_state: Any, pairwise: bool) -> GameValues:
    n, method, budget = len(game.players), arguments["method"], arguments["budget"]
    estimators = {"sampling": sampled_interactions} if pairwise else ESTIMATORS
    check_option("method", method, ("auto", "exact", *estimators))
    if pairwise:
        check_pairs(n, len(game.outputs))
    options = arguments["tolerance"], arguments.get("allocation", "equal"), arguments.get("draws")
    sampling = check_sampling(method, n, 1, budget, *options)
    if method == "auto":
        fits = 2**n - 2 <= (game.enumerates if budget is None else budget)
        fits &= 2**n * len(game.outputs) <= MAX_TABLE
        best = "sampling" if pairwise else BEST_ESTIMATOR
        method = "exact" if fits or arguments["fractions"] else best

    seed = None
    if method == "exact":
        if budget is not None:
            sampling.require(2**n - 2, "exact", f"the coalitions of {n} players")
        worths = game.table(fractions=arguments["fractions"])
        values = (interaction_values if pairwise else shapley_values)(worths)
        estimate = Estimate(values, np.zeros(values.shape))
        ends, played = worths[[0, -1]], [len(worths) - 2]
    elif arguments["fractions"]:
        raise ValueError("fractions=True needs method='exact'.")
    else:
        seed, played = resolve_seed(random_state), []
        family = game.family(played.append)
        estimate = estimators[method](family, sampling, generator(seed, 0, 0))
        warn_if_short(sampling, estimate.stderr, budgeted=True, drawn=False)
        ends = np.concatenate([family.empty, family.full])

    names = game.players
    if pairwise:
        names, estimate = _by_pair(names, estimate)
    function = "Game.interactions" if pairwise else "Game.shapley"
    quantity = f"Shapley {'interaction ' * pairwise}values"
    provenance = Provenance(function, method, quantity, arguments, seed, model_rows=sum(played))
    return _result(game, provenance, names, estimate, ends)


def banzhaf(game: Game, fractions: bool, normalize: bool) -> GameValues:
    worths = game.table(fractions=fractions)
    values = banzhaf_values(worths)
    if normalize:
        if not values.sum(axis=0).all():
            raise ValueError("The values sum to zero, so they cannot be normalized.")
        values = values / values.sum(axis=0)
    arguments = {"fractions": fractions, "normalize": normalize}
    provenance = Provenance(
        "Game.banzhaf", "exact", "Banzhaf values", arguments, model_rows=len(worths) - 2
    )
    estimate = Estimate(values, np.zeros(values.shape))
    return _result(game, provenance, game.players, estimate, worths[[0, -1]])


def break_down(game: Game, order: Any, interactions: bool) -> GameValues:
    played: list[int] = []
    family, given = game.family(played.append), given_steps(game.players, order)
    steps = greedy_steps(family, given, interactions)[0]
    estimate = along(family, steps)
    recorded = None if order is None else recorded_steps(game.players, given)
    arguments = {"order": recorded, "interactions": interactions}
    provenance = Provenance(
        "Game.break_down", "exact", "Break-down", arguments, model_rows=sum(played)
    )
    names = [step_name(game.players, step) for step in steps]
    return _result(game, provenance, names, estimate, np.concatenate([family.empty, family.full]))


def _by_pair(players: Sequence[Hashable], cells: Estimate) -> tuple[tuple[Hashable, ...], Estimate]:
    """The main effects, then each pair's whole interaction, which is its two cells together."""
    n = len(players)
    i, j = np.hstack([np.diag_indices(n), np.triu_indices(n, 1)])
    count = np.where(i == j, 1, 2)[:, None]
    values, stderr = (a.reshape(n, n, -1)[i, j] * count for a in (cells.values, cells.stderr))
    names = (step_name(players, (a,) if a == b else (a, b)) for a, b in zip(i, j, strict=True))
    return tuple(names), Estimate(values, stderr)


def _result(
    game: Game, provenance: Provenance, names: Sequence[Hashable], found: Estimate, ends: Array
) -> GameValues:
    samples, phi, stderr = found.samples.history() if found.samples else (None, None, None)
    return GameValues(
        subject=Subject("game", game.outputs, task="game"),
        provenance=provenance,
        players=tuple(names),
        phi=found.values,
        phi_stderr=found.stderr,
        ends=ends,
        history_samples=samples,
        history_phi=phi,
        history_stderr=stderr,
    )
