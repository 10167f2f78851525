"""Long jobs as short calls of a kernel, so that threads can share them and Ctrl-C can end them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from xaikit.core.checks import Array

Piece = TypeVar("Piece")

#: About how long one call of a kernel runs, in nanoseconds.
PIECE_COST = 3e7
#: Less work than this is not worth handing to a thread.
THREAD_COST = 5e5


def run_tasks(tasks: Sequence[Iterator[Any]], workers: int) -> None:
    """Exhaust generators that yield after each call of a kernel. Each stays in one thread."""
    stopped = threading.Event()

    def exhaust(task: Iterator[Any]) -> None:
        for _ in task:
            if stopped.is_set():
                return

    if workers == 1 or len(tasks) <= 1:
        for task in tasks:
            exhaust(task)
        return
    with ThreadPoolExecutor(workers) as pool:
        try:
            list(pool.map(exhaust, tasks))
        finally:
            stopped.set()


def run_pieces(work: Callable[[Piece], None], pieces: Sequence[Piece], workers: int) -> None:
    """Do every piece, in any order."""
    run_tasks([map(work, [piece]) for piece in pieces], workers)


def piece_cost(total: float, workers: int) -> float:
    """What one call should cost: little, and little enough that every worker gets several."""
    return min(PIECE_COST, max(total / (4 * workers), THREAD_COST)) if workers > 1 else PIECE_COST


def rows_per_piece(n_rows: int, row_cost: float, workers: int, least: int = 1) -> int:
    return max(least, int(piece_cost(n_rows * row_cost, workers) / row_cost))


def by_cost(costs: Array, limit: float) -> list[slice]:
    """Consecutive items in groups that each cost about ``limit``."""
    group = (np.cumsum(costs) - costs) // limit
    edges = [0, *(np.flatnonzero(np.diff(group)) + 1).tolist(), len(costs)]
    return list(map(slice, edges[:-1], edges[1:])) if len(costs) else []
