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


def write_by_player(sums: Array, out: Array) -> None:
    """Margins × cells × rows as rows × players × margins, or as the same by pairs of players.

    A pair's index is halved between its two places, and each line sums to the Shapley value.
    """
    if out.ndim == 3:
        out[:] = sums.T
    else:
        _write_pairs(sums, np.empty((min(8, len(out)), sums.shape[1])), out)


@inner_kernel
def _write_pairs(sums: Array, strip: Array, out: Array) -> None:
    """``strip`` takes a cache line of rows at a time, so that ``out`` is written in order."""
    n = out.shape[1]
    for m in range(len(sums)):
        for first in range(0, len(out), len(strip)):
            n_rows = min(len(strip), len(out) - first)
            for c in range(sums.shape[1]):
                for r in range(n_rows):
                    strip[r, c] = sums[m, c, np.uint64(first + r)]
            for r in range(n_rows):
                index, matrix = strip[r], out[first + r]
                for i in range(n):
                    total, below = 0.0, index[cell(i, 0, True) :]
                    for j in range(i):
                        matrix[i, j, m] = half = below[j] / 2
                        total += half
                    at = cell(i, i, True)
                    for j in range(np.uint64(i + 1), np.uint64(n)):
                        at += j
                        matrix[i, j, m] = half = index[at] / 2
                        total += half
                    matrix[i, i, m] = below[i] - total
