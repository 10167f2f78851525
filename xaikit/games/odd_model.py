"""A ridge regression for each game's odd part, and the unbiased Shapley values that it leads to.

The model is y ≈ Σ β_i (z_i − mean z) + Σ γ_T t_T(z). The terms t_T have no Shapley value of their
own: they only soak up what would otherwise be noise. So the model's values are 2 (β − mean β).
What the model misses is then estimated from its leave-one-out residuals. That removes the bias of
regression and shrinkage alike, and the same residuals give the standard errors: a poor model
costs accuracy, but not honesty.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.core.evaluator import batches
from xaikit.games.pairs import Pairs

#: Numbers in one block of the design: small enough for the processor's cache.
_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Fit:
    #: Games × players × outputs: Shapley values, their variances, and about their largest terms.
    values: Array
    variance: Array
    largest: Array
    #: Games × columns: squared coefficients, and how far the data (not the ridge) fixes each.
    squares: Array
    determined: Array
    #: Pairs × outputs, scaled to the size of the noise itself.
    residuals: Array


def _blocks(pairs: Pairs, width: int) -> Iterator[tuple[Array, list[tuple[Array, Array]]]]:
    """Games of like size together; then, in parts, their pairs' positions and which are real."""
    counts = pairs.counts
    starts = np.cumsum(counts) - counts
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    while len(order):
        most = int(counts[order[0]])
        alike = int((counts[order] * 1.25 >= most).sum())
        games, order = np.split(order, [min(alike, _CELLS // (max(most, width) * width) + 1)])
        parts = []
        for part in batches(most, 32 * _CELLS // width):
            k = np.arange(part.start, part.stop)
            real = k < counts[games, None]
            parts.append((starts[games, None] + k * real, real))
        yield games, parts


def design(pairs: Pairs, triples: Array, games: Array, at: Array) -> Array:
    """Games × columns × pairs: the players, a curve in the coalition's size, and the triples.

    A triple's term is z_a z_b z_c less its Shapley values, which is a multiple of z_a + z_b + z_c
    where the three are not all alike, and zero where they are.
    """
    active, mean = pairs.active[games], pairs.mean[at]
    z = np.ascontiguousarray(pairs.z[at].swapaxes(1, 2))
    n = z.shape[1]
    columns = np.empty((len(games), n + 1 + len(triples), at.shape[1]))
    columns[:, :n] = z
    columns[:, :n] -= mean[:, None]
    columns[:, :n][~active] = 0
    columns[:, n] = 3 * mean * (1 - mean**2)
    total = z[:, triples[:, 0]] + z[:, triples[:, 1]] + z[:, triples[:, 2]]
    present = np.all(active[:, triples], axis=2)
    columns[:, n + 1 :] = total * ((total * total == 1) & present[..., None])
    return columns


def fit(pairs: Pairs, triples: Array, ridge: Array) -> Fit:
    """``ridge`` is the penalty for each game and column."""
    n, width, y = pairs.z.shape[1], ridge.shape[1], pairs.y
    values = pairs.equal_shares.copy()
    variance, largest = np.zeros((2, *values.shape))
    squares, determined, residuals = np.zeros(ridge.shape), np.zeros(ridge.shape), np.zeros(y.shape)
    for games, parts in _blocks(pairs, width):
        gram, moments = np.zeros((len(games), width, width)), 0.0
        gram[:, range(width), range(width)] = ridge[games]
        for at, real in parts:
            X = design(pairs, triples, games, at)
            weighted = X * (pairs.weights[at] * real)[:, None]
            gram += weighted @ X.swapaxes(1, 2)
            moments += weighted @ y[at]
        root = np.linalg.cholesky(gram)
        _invert_lower(root)  # the inverse of `gram` is now rootᵀ root
        beta = root.swapaxes(1, 2) @ (root @ moments)
        # A second step wins back the digits that inverting lost.
        beta += root.swapaxes(1, 2) @ (root @ (moments - gram @ beta))
        squares[games] = (beta**2).sum(axis=2)
        determined[games] = 1 - ridge[games] * _column_squares(root)
        active = pairs.active[games, :, None]
        centre = beta[:, :n].sum(axis=1, keepdims=True) / active.sum(axis=1, keepdims=True)
        values[games] += 2 * (beta[:, :n] - centre) * active

        for at, real in parts:
            X = X if len(parts) == 1 else design(pairs, triples, games, at)
            w, seen = (pairs.weights[at] * real)[..., None], pairs.inclusion[at][..., None]
            hat = _column_squares(root @ X)[..., None] * w
            free = np.maximum(1 - hat, 1e-10)
            error = y[at] - X.swapaxes(1, 2) @ beta
            # A drawn pair counts for itself as it is, and for those not drawn as if left out.
            values[games] += X[:, :n] @ (w * error * (seen + (1 - seen) / free))
            terms = (1 - seen) * (w * error / free) ** 2
            variance[games] += X[:, :n] ** 2 @ terms
            largest[games] = np.maximum(largest[games], terms.max(axis=1)[:, None] * active)
            residuals[at[real]] = (error / np.sqrt(free))[real]
    return Fit(values, variance, largest, squares, determined, residuals)


def _column_squares(matrices: Array) -> Array:
    return np.asarray(np.einsum("gij,gij->gj", matrices, matrices))


@inner_kernel
def _invert_lower(matrices: Array) -> None:
    """Invert triangular matrices in place. NumPy's general inverse takes several times as long."""
    for lower in matrices:
        for i in range(len(lower)):
            row, scale = lower[i], 1 / lower[i, i]
            for k in range(i):
                factor, done = -row[k] * scale, lower[k]
                row[k] = 0
                for j in range(k + 1):
                    row[j] += factor * done[j]
            row[i] = scale
