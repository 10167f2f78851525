"""Exact solutions of a cooperative game beside shapiq's, from one vectorised worth function."""

import numpy as np
import shapiq

import xaikit as xk
from benchmarks.harness import Line, timed


def run(quick):
    for n in (6, 12) if quick else (6, 12, 16):
        yield from _solutions(n)


def _solutions(n):
    weights = np.arange(1.0, n + 1)

    def worth(coalitions):
        return np.sqrt(coalitions @ weights)

    for solution, index in {"shapley": "SV", "banzhaf": "BV"}.items():

        def ours(solution=solution):
            options = {"method": "exact"} if solution == "shapley" else {}
            return getattr(xk.Game(n, worth, vectorized=True), solution)(**options).contributions

        def theirs(index=index):
            return shapiq.ExactComputer(worth, n)(index, 1).get_n_order_values(1)

        (our_time, values), (their_time, expected) = timed(ours), timed(theirs)
        np.testing.assert_allclose(values, expected, atol=1e-9)
        yield Line(f"{solution}, {n} players", our_time, their_time, "shapiq", 1)
