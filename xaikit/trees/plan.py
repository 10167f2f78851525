"""The splits of each tree in the order of a depth-first walk, with what the players make of them.

A player may own several features, and may be met several times on one path.
"""

from dataclasses import dataclass

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel
from xaikit.trees.ensemble import Ensemble

STEP = np.dtype(
    [
        ("node", "u4"),
        ("player", "u4"),
        # The step above, and the edge that leads here: 2 × depth, plus 1 for a left child.
        ("parent", "u4"),
        ("edge", "u4"),
        # The last edge above that left a split on the same player, or 0 if there is none.
        ("earlier", "u4"),
        # The player's number among those on the path, and how many those are.
        ("slot", "u4"),
        ("n_slots", "u4"),
        # Right, then left: whether the child ends the walk, and its value if so.
        ("ends", "2u2"),
        ("value", "2f8"),
        # The share of the cover that goes left, and the product of the player's shares above.
        ("share", "f8"),
        ("z", "f8"),
        # Roughly the chance that a mix of two training rows can reach this node.
        ("mixed", "f8"),
    ],
    align=True,
)
_SUMMARY = np.dtype(
    [("start", "i8"), ("stop", "i8"), ("n_slots", "i8"), ("depth", "i8"), ("mean", "f8")]
)


@dataclass(frozen=True, eq=False)
class Plan:
    """The walks for one margin. A subtree whose leaves agree on that margin counts as a leaf."""

    steps: Array
    #: For each tree: where its steps start and stop, the most players on a path, the most splits
    #: on a path, and the mean of its leaves by cover.
    trees: Array

    def by_tree(self, by_step: Array) -> Array:
        """Each tree's sum."""
        running = np.concatenate([[0], np.cumsum(by_step)])
        return np.asarray(running[self.trees["stop"]] - running[self.trees["start"]])

    @property
    def lengths(self) -> Array:
        """Each tree's number of steps."""
        return np.asarray(self.trees["stop"] - self.trees["start"])

    def above(self, step: int) -> Array:
        """The steps on the way to this one, from the root."""
        path = []
        while self.steps[step]["edge"]:
            path.append(step := self.steps[step]["parent"])
        return np.array(path[::-1], np.int64)


def make_plan(e: Ensemble, player: Array, margin: int) -> Plan:
    """``player`` is each feature's. The trees of other margins get no steps."""
    own = (e.trees[:, 2] <= margin) & (margin < e.trees[:, 2] + e.value.shape[1])
    steps, trees = np.empty(e.sizes[own].sum() // 2, STEP), np.zeros(len(e.trees), _SUMMARY)
    stack, path = np.empty((e.depth + 2, 2), np.int64), np.empty(e.depth, np.int64)
    scratch = (np.empty(e.sizes.max(initial=0)), stack, path, np.empty((e.depth + 2, 2)))
    latest = np.zeros(player.max() + 1, np.int64)
    n = _plan(e.nodes, e.cover, e.value, e.trees, player, margin, latest, *scratch, steps, trees)
    steps.resize(n, refcheck=False)  # one class of many takes few of a tree's steps
    return Plan(steps, trees)


@inner_kernel
def _plan(
    nodes: Array,
    cover: Array,
    value: Array,
    trees: Array,
    player: Array,
    margin: int,
    latest: Array,
    constant: Array,
    stack: Array,
    path: Array,
    reach: Array,
    steps: Array,
    summaries: Array,
) -> int:
    """``latest`` is each player's last edge on the path; ``path`` has the step at each depth."""
    n = 0
    for tree in range(len(trees)):
        root, m, summary = trees[tree, 0], margin - trees[tree, 2], summaries[tree]
        summary.start = summary.stop = n
        if not 0 <= m < value.shape[1]:
            continue
        for at in range(trees[tree, 1] - 1, root - 1, -1):
            left, right = constant[nodes[at].left - root], constant[nodes[at].right - root]
            shared = left if left == right else np.nan
            constant[at - root] = value[at, m] if nodes[at].left == at else shared
        if constant[0] == constant[0]:
            summary.mean = constant[0]
            continue

        top, n_open = 1, 0
        stack[0, 0], stack[0, 1], reach[0, 0] = root, 0, 1.0
        while top or n_open:
            # Close the splits that the walk has left; after the last step, all of them.
            depth = stack[top - 1, 1] >> 1 if top else 0
            while n_open > depth:
                n_open -= 1
                closed = steps[path[n_open]]
                latest[closed.player] = closed.earlier
            if not top:
                break
            top -= 1
            at, edge, chance = stack[top, 0], stack[top, 1], reach[top, 0]
            node, step = nodes[at], steps[n]
            step.node, step.edge, step.player = at, edge, player[node.feature]
            step.slot, step.n_slots, step.z, step.mixed = 0, 0, 1.0, 1.0
            if depth:
                step.parent, parent = path[depth - 1], steps[path[depth - 1]]
                z = parent.z * (parent.share if edge & 1 else 1 - parent.share)
                latest[parent.player], reach[depth, 1] = edge, z
                step.slot = step.n_slots = parent.n_slots
                if z > 0:
                    step.mixed = parent.mixed * z * (2 - z) / (parent.z * (2 - parent.z))
            step.earlier = earlier = latest[step.player]
            if earlier:
                step.slot, step.z = steps[path[(earlier >> 1) - 1]].slot, reach[earlier >> 1, 1]
            else:
                step.n_slots += 1
            total = cover[node.left] + cover[node.right]
            step.share = cover[node.left] / total if total > 0 else 0.5
            for side in range(2):
                child = node.children[side]
                below = chance * (step.share if side else 1 - step.share)
                leaf = constant[child - root]
                step.ends[side], step.value[side] = leaf == leaf, leaf if leaf == leaf else 0.0
                summary.mean += below * step.value[side]
                stack[top, 0], stack[top, 1], reach[top, 0] = child, 2 * depth + 2 + side, below
                top += leaf != leaf
            summary.n_slots = max(summary.n_slots, np.int64(step.n_slots))
            summary.depth = max(summary.depth, depth + 1)
            path[depth], n_open, n = n, depth + 1, n + 1
        summary.stop = n
    return n
