"""Shapley values against a background, a leaf at a time: for many rows.

All that matters of a row at a leaf is its pattern: which of the path's players it fails. One walk
of a tree carries the patterns of all rows, and of the background's. Each leaf then takes a table
if its path is short, and otherwise finds the pairs of patterns that match.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.trees import background_matching as matching
from xaikit.trees import background_tables as tables
from xaikit.trees.background_matching import add_leaf
from xaikit.trees.background_tables import add_leaves
from xaikit.trees.background_walk import shapley_weights
from xaikit.trees.ensemble import Ensemble, at_most, goes_left
from xaikit.trees.plan import Plan

#: The most players on a path: the bits in a pattern.
MAX_SLOTS = 32


@dataclass(frozen=True, eq=False)
class Choice:
    """For each step of a plan, whether it takes a table, and its rough nanoseconds."""

    plan: Plan
    tabled: Array
    costs: Array

    @property
    def tree_costs(self) -> Array:
        return np.where(
            self.plan.trees["n_slots"] > MAX_SLOTS, np.inf, self.plan.by_tree(self.costs)
        )


def choose(plan: Plan, n_rows: int, n_background: int, pairs: bool) -> Choice:
    sizes = (plan.steps, n_rows, n_background, pairs)
    by_table, by_matching = tables.costs(*sizes), matching.costs(*sizes)
    dividing = 20 + (n_rows + n_background) / 3
    return Choice(plan, by_table < by_matching, dividing + np.minimum(by_table, by_matching))


def add_values(
    e: Ensemble,
    choice: Choice,
    chosen: Array,
    both: Array,
    weights: Array,
    pairs: bool,
    margin: int,
    out: Array,
) -> None:
    """Add what the chosen steps give to the plan's margin of ``out``, margins × cells × rows.

    The steps may begin and end within a tree, so that a tree of any size goes in short pieces.
    ``both`` is features × rows, where the background's rows follow those that are explained.
    """
    above, n_rows = choice.plan.above(chosen[0]), out.shape[2]
    steps = choice.plan.steps.take(np.concatenate([above, chosen]))
    steps["value"][: len(above)] = 0  # their leaves belong to an earlier piece
    k, depth = int(steps["n_slots"].max()), int(steps["edge"].max()) // 2 + 1
    _walk(
        e.nodes,
        e.words,
        steps,
        np.concatenate([np.zeros(len(above), bool), choice.tabled[chosen]]),
        both,
        weights,
        shapley_weights(MAX_SLOTS),
        pairs,
        np.zeros((2 * depth + 2, both.shape[1]), np.uint32),
        np.empty(depth, np.int64),
        np.empty(depth, np.int64),
        tables.space(k, n_rows, pairs),
        matching.space(k, n_rows, len(weights)),
        out[margin],
    )


@inner_kernel
def _walk(
    nodes: Array,
    words: Array,
    steps: Array,
    tabled: Array,
    both: Array,
    weights: Array,
    shares: Array,
    pairs: bool,
    patterns: Array,
    players: Array,
    slots: Array,
    for_tables: tables.Space,
    for_matching: matching.Space,
    out: Array,
) -> None:
    """``patterns`` is by edge, ``players`` by slot, and ``slots`` by depth."""
    depth = stale = np.int64(-1)
    for s in range(len(steps)):
        step = steps[s]
        last, depth = depth, np.int64(step.edge >> 1)
        for level in range(depth - 1 if depth else 0, last + 1):
            stale |= 1 << slots[level]
        players[step.slot], slots[depth], below = step.player, step.slot, (step.edge | 1) + 1
        _divide(nodes[step.node], words, step, both[nodes[step.node].feature], patterns)
        path, children = players[: step.n_slots], patterns[below : below + 2]
        if tabled[s]:
            add_leaves(step, children, weights, path, shares, pairs, for_tables, out)
            continue
        for side in range(2):
            v = step.value[side]
            if v:
                stale |= 1 << slots[depth]
                add_leaf(v, children[side], weights, path, stale, shares, pairs, for_matching, out)
                stale = np.int64(-1 << len(path))


@inner_kernel
def _divide(node: Any, words: Array, step: Any, x: Array, patterns: Array) -> None:
    below, bit = (step.edge | 1) + 1, np.uint32(1 << step.slot)
    here, right, left = patterns[step.edge], patterns[below], patterns[below + 1]
    if node.n_words:
        for r in range(len(x)):
            fails = bit * goes_left(node, words, x[r])
            right[r], left[r] = here[r] | fails, here[r] | (fails ^ bit)
        return
    threshold, missing_left = node.threshold, node.missing_left == 1
    for r in range(len(x)):
        fails = bit if at_most(x[r], threshold, missing_left) else np.uint32(0)
        pattern = here[r]
        right[r], left[r] = pattern | fails, pattern | (fails ^ bit)
