"""The fastest peer's time for a job on trees, without waiting for the slow ones to finish."""

from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from benchmarks import tree_cases as cases
from benchmarks.harness import Stopped, stopped_after, timed

#: Seconds that a row-by-row peer may spend on rows before its time is scaled from fewer.
PATIENCE = 0.4


class Peers:
    """One model and one quantity. A peer whose answer is not ``expected`` is timed, and marked."""

    def __init__(self, model, rows, background, order, expected):
        self.model, self.rows, self.background, self.order = model, rows, background, order
        self.expected, self.run = expected, cache(self._run)
        self.agrees = {}

    def _run(self, peer, n_rows, threads, patience=0.05):
        job = partial(peer, self.model, self.rows[:n_rows], self.background, self.order, threads)
        with _pools().limit(limits=threads):
            seconds, answer = timed(job, patience)
        if answer is None:
            return None
        answer = answer() if callable(answer) else answer
        same = np.allclose(answer, self.expected[:n_rows], atol=2e-4)
        self.agrees[peer] = same and self.agrees.get(peer, True)
        return seconds

    def row_by_row(self, n_rows, threads):
        """Seconds by peer."""
        times = {}
        for name, peer in cases.ROW_BY_ROW.items():
            threaded = peer is cases.own or (peer is cases.shapiq and self.background is not None)
            run = partial(self.run, peer, threads=threads if threaded else 1)
            if (first := run(1)) is None:
                continue
            n = min(n_rows, 4)
            for more in (20, 100, 500, 2_500, n_rows):
                patience = PATIENCE * (2 if more == n_rows else 1)  # best not to scale at all
                if n < more <= n_rows and (run(n) - first) * more / n < patience:
                    n = more
            if peer is cases.own and type(self.model).__name__.startswith("CatBoost"):
                n = n_rows  # it builds tables for many rows, so its time is no line
            seconds = run(n)
            if n < n_rows:
                name += f", scaled from {n:,} rows"
                seconds = first + (seconds - first) * (n_rows - 1) / (n - 1)
            times[name + self._mark(peer)] = seconds
        return times

    def woodelf(self, n_rows, limit):
        """Its seconds, or the limit if it was stopped there, which makes the ratio a floor."""
        try:
            with stopped_after(limit):
                seconds = self._run(cases.woodelf, n_rows, 1, patience=1e-9)
        except Stopped:
            return {"Woodelf, stopped unfinished": limit}
        return {"Woodelf" + self._mark(cases.woodelf): seconds}

    def _mark(self, peer):
        return "" if self.agrees[peer] else ", with other values"


@cache
def _pools():
    import shapiq.tree.interventional.cext  # noqa: F401  (so that its OpenMP is among them)

    return ThreadpoolController()
