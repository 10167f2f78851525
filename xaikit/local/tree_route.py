"""Exact Shapley values and interactions of a model that is a sum of trees."""

from collections.abc import Callable
from functools import partial

import numpy as np

from xaikit.core.adapters.estimators import unwrap
from xaikit.core.checks import Array
from xaikit.core.evaluator import batches
from xaikit.core.explainer import Explainer
from xaikit.core.model import UnreadableError, model_name
from xaikit.core.workers import n_workers
from xaikit.games.spread import NO_GAMES, Spread
from xaikit.games.widening import widened
from xaikit.local.request import Answer, Request
from xaikit.trees.cells import n_cells
from xaikit.trees.model import ROUTE, TreeModel
from xaikit.trees.prediction import margins
from xaikit.trees.reading import read_trees
from xaikit.trees.shapley import TreeGames

#: A sampled background's error comes from the spread between this many parts of it.
N_REPLICATES = 16
#: Bounds on what is held at a time: explained rows, background rows, and the kernels' sums.
_ROWS, _BACKGROUND_ROWS, _SUMS = 16_000, 64_000, 2**25


def shapley(request: Request) -> Answer:
    """Shapley values, or :class:`UnreadableError` with the reason why the trees give none."""
    return _answer(request, pairs=False)


def interactions(request: Request) -> Answer:
    """Pairwise Shapley interaction values, on the same terms."""
    return _answer(request, pairs=True)


def link_is_exact(ex: Explainer) -> bool:
    """Whether ``scale="link"`` would take this route, though the explainer's scale cannot."""
    try:
        return read_trees(ex, ex.schema).link is not None
    except UnreadableError:
        return False


def _answer(request: Request, pairs: bool) -> Answer:
    run, rows, reference = request.run, request.rows.values, request.reference
    by_path = request.value_function == "tree_path"
    model = read_trees(run.ex, run.schema, rows, *([] if by_path else [reference.table.values]))
    if model.link is not None:
        what = "probability" if run.ex.task == "classification" else "prediction"
        raise UnreadableError(
            f"The {what} of this {model_name(unwrap(run.ex.model)[1])} is not a sum of trees. "
            "Its margin is: use Explainer(..., scale='link')."
        )
    # No tree splits on a constant column, so it may belong to anyone.
    player = request.players.owner[np.maximum(model.owner, 0)].astype(np.int64)
    games = TreeGames(model.ensemble, player, pairs, n_workers(request.n_jobs))
    n_players, n_outputs = len(request.players), len(run.ex.outputs)
    phi = np.zeros((len(rows), *[n_players] * (1 + pairs), n_outputs))
    stderr, predictions = np.zeros(phi.shape), np.empty((len(rows), n_outputs))
    size = min(_ROWS, 2 * model.batch_size)
    if not by_path:  # each worker has sums of its own
        size = min(size, _SUMS // (games.workers * n_outputs * n_cells(n_players, pairs)))
    with run.progress(len(rows)) as advance:
        for part in batches(len(rows), max(1, size)):
            X = model.features(run.schema, rows[part])
            predictions[part] = model.outputs(margins(model.ensemble, X, games.workers))
            report = partial(_scaled, advance, len(X))
            if by_path:
                games.path_dependent(X, phi[part], report)
                base = games.mean_by_cover
            else:
                base = _marginal(request, model, games, X, phi[part], stderr[part], report)
    return Answer(phi, stderr, base, predictions, ROUTE)


def _marginal(
    request: Request,
    model: TreeModel,
    games: TreeGames,
    X: Array,
    phi: Array,
    stderr: Array,
    report: Callable[[float], None],
) -> Array:
    """Fill ``phi`` and ``stderr`` for these features, and return the background's mean."""
    reference = request.reference
    at = np.flatnonzero(reference.weights)
    sampled, n = reference.fraction < 1, len(at)
    if sampled:  # the sample is in the data's order, which the parts must not follow
        at = np.random.default_rng(0).permutation(at)
    base, n_parts, spread = np.zeros(phi.shape[-1]), 0, NO_GAMES
    for chunk in np.array_split(at, -(-n // min(_BACKGROUND_ROWS, 2 * model.batch_size))):
        background = model.features(request.run.schema, reference.table.values[chunk])
        weights = reference.weights[chunk]
        base += weights @ margins(model.ensemble, background, games.workers)
        count = min(len(chunk), -(-N_REPLICATES * len(chunk) // n)) if sampled else 1
        for k in range(count):
            part = slice(k, None, count)
            values = np.empty(phi.shape) if sampled or n_parts else phi
            progress = partial(_scaled, report, len(weights[part]) / n)
            games.marginal(X, background[part], weights[part], values, progress)
            if sampled:  # each part's mean counts as one game
                share = weights[part].sum(keepdims=True)
                spread += Spread.of(values.reshape(1, len(X), -1, len(base)) / share, share, True)
            elif values is not phi:
                phi += values
        n_parts += count
    if sampled:
        split_on = model.owner[model.ensemble.nodes["feature"][model.ensemble.splits]]
        possible = request.players.any_of(
            np.isin(np.arange(len(request.run.schema.names)), split_on)
        )
        found = widened(spread.estimate(reference.fraction), possible, reference.fraction)
        phi[:], stderr[:] = found.values.reshape(phi.shape), found.stderr.reshape(phi.shape)
    return base


def _scaled(report: Callable[[float], None], factor: float, share: float) -> None:
    report(factor * share)
