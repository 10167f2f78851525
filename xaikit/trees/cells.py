"""Where the kernels put their sums: a cell for each player, or for each pair of players."""

from typing import Any

import numpy as np

from xaikit.core.checks import Array
from xaikit.core.compiled import inner_kernel


def n_cells(n_players: int, pairs: bool) -> int:
    return n_players * (n_players + 1) // 2 if pairs else n_players


@inner_kernel
def cell(i: Any, j: Any, pairs: bool) -> Any:
    """The cell of a pair's index, or with i = j of a player's Shapley value."""
    low, high = np.int64(min(i, j)), np.int64(max(i, j))
    return np.uint64(high * (high + 1) // 2 + low if pairs else low)


def add_by_player(sums: Array, out: Array) -> None:
    """Add margins × cells × rows to rows × players × margins, or to the same by pairs of players.

    A pair's index is halved between its two places, and each line sums to the Shapley value.
    """
    if out.ndim == 3:
        out += sums.T
    else:
        _add_pairs(sums, out)


@inner_kernel
def _add_pairs(sums: Array, out: Array) -> None:
    for m in range(len(sums)):
        for first in range(0, len(out), 8):  # a cache line of rows at a time
            for i in range(out.shape[1]):
                for j in range(out.shape[1]):
                    index = sums[m, cell(i, j, True)]
                    for r in range(first, min(first + 8, len(out))):
                        if index[r]:
                            out[r, i, j, m] += index[r] if i == j else index[r] / 2
                            out[r, i, i, m] -= 0.0 if i == j else index[r] / 2
