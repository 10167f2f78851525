"""Path-dependent Tree SHAP by quadrature, for many rows side by side.

The game is Lundberg, Erion and Lee's (2018): at a split on an absent player, a row goes both ways
in proportion to the cover. Let each player be present with chance t. The expected worth M is a
tree that routes at random, and the Shapley value is the integral over t of ∂M/∂t_j (Owen 1972).
With k players on a path the integrand has degree k − 1, so ⌈k/2⌉ Gauss–Legendre points are exact
(Wettenstein et al. 2026, Quadrature-TreeSHAP).

Take a split on player j. Let p be the share of its cover that goes left, z the product of j's
shares above it, and f = z (1 − t) + t. Let u be 1 − p for a row that goes left, −p for one that
goes right, and 0 for one that has already failed a test on j. Then

    the chance of going left is    r = p + u t / f,
    the chance of arriving is      P_left = P r  and  P_right = P (1 − r),
    the expected leaf is           H = H_right + r (H_left − H_right),
    and the split adds to φ_j      ∫ P (H_left − H_right) u z / f² dt.

P and r are probabilities, H is a mean, and f ≥ t, so nothing grows with depth or with empty leaves.
A pair's index has the further factor ∂ log P / ∂t_i for the other player i above.
"""

import functools
from typing import Any

import numpy as np
from scipy.special import roots_sh_legendre

from xaikit.core.checks import Array
from xaikit.core.compiled import ordered_kernel
from xaikit.trees.cells import cell
from xaikit.trees.ensemble import Ensemble, at_most, goes_left
from xaikit.trees.plan import Plan

#: Rows that walk a tree together.
BLOCK = 128


def costs(plan: Plan, pairs: bool) -> Array:
    """Rough nanoseconds for each tree and row."""
    k = plan.trees["n_slots"]
    cost: Array = plan.lengths * (1 + k / 4) * (k / 3 if pairs else 1)
    return cost


def add_values(e: Ensemble, plan: Plan, trees: slice, X: Array, pairs: bool, out: Array) -> None:
    """Add what these trees give to ``out``, cells × rows. ``X`` is features × a block of rows."""
    some, n_rows = plan.trees[trees], X.shape[1]
    depth, n_points = int(some["depth"].max()) + 1, (int(some["n_slots"].max()) + 1) // 2
    _walk(
        e.nodes,
        e.words,
        plan.steps,
        some,
        *_gauss_legendre(1 << n_points.bit_length()),
        X,
        n_rows if n_rows > 1 else None,
        pairs,
        _aligned(2 * depth, n_points, n_rows),
        _aligned(depth + 1, 2, n_rows),
        _aligned(1, n_points + 2, n_rows)[0],
        np.empty((depth, 2), np.int64),
        out,
    )


@functools.cache
def _gauss_legendre(most: int) -> tuple[Array, Array]:
    """Line n has the n points on [0, 1], and their weights."""
    points, weights = np.zeros((2, most + 1, most))
    for n in range(1, most + 1):
        points[n, :n], weights[n, :n] = roots_sh_legendre(n)
    return points, weights


def _aligned(*shape: int) -> Array:
    """Scratch space that starts at a cache line, so that no vector straddles two."""
    size = shape[0] * shape[1] * shape[2]
    space = np.empty(size + 8)
    start = -space.ctypes.data % 64 // 8
    return space[start : start + size].reshape(shape)


@ordered_kernel
def _walk(
    nodes: Array,
    words: Array,
    steps: Array,
    trees: Array,
    points: Array,
    weights: Array,
    X: Array,
    several: int | None,
    pairs: bool,
    state: Array,
    turns: Array,
    terms: Array,
    path: Array,
    out: Array,
) -> None:
    """``state`` holds, by edge, P on the way down and H on the way up.

    ``turns`` holds, one past each split's depth, where rows went (1, −1, or 0 if failed) and u.
    ``several`` counts the rows, or is None for one: numba then compiles this without their loops.
    """
    n_rows = 1 if several is None else several
    for r in range(n_rows):
        turns[0, 0, r] = -1.0  # so that all rows pass the test of edge 0, which is none
    for tree in range(len(trees)):
        n_points = (trees[tree].n_slots + 1) // 2
        t, w, stop = points[n_points], weights[n_points], trees[tree].stop
        for q in range(n_points):
            for r in range(n_rows):
                state[0, q, r] = 1.0
        for s in range(trees[tree].start, stop):
            step = steps[s]
            depth = np.int64(step.edge >> 1)
            path[depth, 0] = s
            _turn(nodes[step.node], words, step, X, n_rows, turns)
            if not (step.ends[0] & step.ends[1]):
                _descend(step, t, n_points, n_rows, turns[depth + 1, 1], state)
                continue
            # Go back up to the parent of the next step, or at the end through the root.
            for level in range(depth, (steps[s + 1].edge >> 1) - 1 if s + 1 < stop else -1, -1):
                closing, u = steps[path[level, 0]], turns[level + 1, 1]
                if pairs:
                    _credit_pairs(
                        steps, path, level, t, w, n_points, n_rows, turns, state, terms, out
                    )
                phi = out[cell(closing.player, closing.player, pairs)]
                _ascend(closing, t, w, n_points, n_rows, u, state, phi)


@ordered_kernel
def _turn(node: Any, words: Array, step: Any, X: Array, n_rows: int, turns: Array) -> None:
    x, before = X[node.feature], turns[step.earlier >> 1, 0]
    went, u = turns[(step.edge >> 1) + 1, 0], turns[(step.edge >> 1) + 1, 1]
    wanted, p = 1.0 if step.earlier & 1 else -1.0, step.share
    if node.n_words:
        for r in range(n_rows):
            left, passed = goes_left(node, words, x[r]), before[r] == wanted
            went[r], u[r] = passed * (2.0 * left - 1.0), passed * (left - p)
        return
    threshold, missing_left = node.threshold, node.missing_left != 0
    for r in range(n_rows):
        left = 1.0 if at_most(x[r], threshold, missing_left) else 0.0
        passed = before[r] == wanted
        went[r], u[r] = 2.0 * left - 1.0 if passed else 0.0, left - p if passed else 0.0


@ordered_kernel
def _descend(step: Any, t: Array, n_points: int, n_rows: int, u: Array, state: Array) -> None:
    """Give each child its P, or if it is a leaf, its H."""
    p, below = step.share, (step.edge | 1) + 1
    open_right, open_left = 1.0 - step.ends[0], 1.0 - step.ends[1]
    right_value, left_value = step.value[0], step.value[1]
    for q in range(n_points):
        slope = t[q] / (step.z * (1 - t[q]) + t[q])
        here, right, left = state[step.edge, q], state[below, q], state[below + 1, q]
        for r in range(n_rows):
            chance = here[r]
            leftward = chance * (p + slope * u[r])
            left[r] = open_left * leftward + left_value
            right[r] = open_right * (chance - leftward) + right_value


@ordered_kernel
def _ascend(
    step: Any, t: Array, w: Array, n_points: int, n_rows: int, u: Array, state: Array, phi: Array
) -> None:
    """Credit the split's player, and replace the split's P by its H."""
    p, below = step.share, (step.edge | 1) + 1
    for q in range(n_points):
        inverse = 1 / (step.z * (1 - t[q]) + t[q])
        slope, weight = t[q] * inverse, w[q] * step.z * inverse * inverse
        here, right, left = state[step.edge, q], state[below, q], state[below + 1, q]
        if step.ends[0] & step.ends[1]:
            gap = step.value[1] - step.value[0]
            mean = step.value[0] + p * gap
            for r in range(n_rows):
                change = u[r] * gap
                phi[r] += weight * here[r] * change
                here[r] = mean + slope * change
        else:
            for r in range(n_rows):
                gap, turn, low = left[r] - right[r], u[r], right[r]
                phi[r] += weight * here[r] * turn * gap
                here[r] = low + (p + slope * turn) * gap


@ordered_kernel
def _credit_pairs(
    steps: Array,
    path: Array,
    depth: int,
    t: Array,
    w: Array,
    n_points: int,
    n_rows: int,
    turns: Array,
    state: Array,
    terms: Array,
    out: Array,
) -> None:
    """Credit the pairs of the split's player with each other player i above it.

    ∂ log P / ∂t_i is (1 − z_i) / f_i for a row that passed all of i's tests, else −1 / (1 − t).
    """
    step, u = steps[path[depth, 0]], turns[depth + 1, 1]
    below, failed = (step.edge | 1) + 1, terms[n_points]
    leaves = 1.0 * (step.ends[0] & step.ends[1])
    for r in range(n_rows):
        failed[r] = 0.0
    for q in range(n_points):
        f = step.z * (1 - t[q]) + t[q]
        weight, loss = w[q] * step.z / (f * f), -1 / (1 - t[q])
        here, right, left = state[step.edge, q], state[below, q], state[below + 1, q]
        term, gap = terms[q], step.value[1] - step.value[0]
        for r in range(n_rows):
            term[r] = value = weight * here[r] * u[r] * (gap if leaves else left[r] - right[r])
            failed[r] += loss * value
    for slot in range(step.n_slots):
        path[slot, 1] = slot == step.slot  # each player counts once, at its last split
    for level in range(depth - 1, -1, -1):
        above, is_left = steps[path[level, 0]], steps[path[level + 1, 0]].edge & 1
        if path[above.slot, 1]:
            continue
        path[above.slot, 1] = True
        z, wanted = above.z * (above.share if is_left else 1 - above.share), 2.0 * is_left - 1.0
        went, index = turns[level + 1, 0], out[cell(step.player, above.player, True)]
        for q in range(0, n_points, 3):  # three points for each pass over the index
            q1, q2, first = min(q + 1, n_points - 1), min(q + 2, n_points - 1), 1.0 * (q == 0)
            gain0, term0 = _gain(z, t[q]), terms[q]
            gain1, term1 = _gain(z, t[q1]) * (q1 > q), terms[q1]
            gain2, term2 = _gain(z, t[q2]) * (q2 > q1), terms[q2]
            for r in range(n_rows):
                passed = gain0 * term0[r] + gain1 * term1[r] + gain2 * term2[r]
                other = first * failed[r]
                index[r] += passed if went[r] == wanted else other


@ordered_kernel
def _gain(z: float, t: float) -> float:
    return (1 - z) / (z * (1 - t) + t)
