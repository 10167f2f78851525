"""Error per model row beside shap's and shapiq's estimators, and the coverage of intervals.

Rows are counted at the model and nothing is timed, so the figures do not depend on the machine.
"""

import contextlib
import warnings
from collections.abc import Iterator

import numpy as np

import xaikit as xk
from benchmarks.harness import Line, against, geometric_mean
from benchmarks.shapley_cases import N_BACKGROUND, cases
from benchmarks.shapley_peers import PEERS, ours, squared_error

#: Coalitions per feature, each played against every background row.
BUDGETS = (4, 10, 25)


class Metered:
    def __init__(self, predict):
        self.predict, self.rows = predict, 0

    def __call__(self, table):
        self.rows += len(table)
        return self.predict(table)


def run(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore")
    yield from _accuracy(cases()[3:6] if quick else cases(), 1 if quick else 3)
    yield from _coverage(cases()[2], 10 if quick else 40)


def _accuracy(chosen, n_rows) -> Iterator[Line]:
    """Relative squared error, as a geometric mean over the budgets that cannot enumerate."""
    everything, wide = [], []
    for case in chosen:
        rows, background = case.split(n_rows)
        truth, n, lines = case.truth(rows, background), rows.shape[1], []
        for budget in (k * n * N_BACKGROUND for k in BUDGETS):
            errors = {}
            for name, estimate in {"xaikit": ours, **PEERS}.items():
                model = Metered(case.predict)
                with contextlib.suppress(ValueError):  # below the peer's least budget
                    errors[name] = squared_error(
                        estimate(model, rows, background, budget, 0), truth
                    )
                if name == "xaikit":
                    assert model.rows <= n_rows * (budget + 1) + 2 * N_BACKGROUND
                    if errors[name] < 1e-20:
                        break
            else:
                lines.append(against(case.name, errors.pop("xaikit"), errors))
        everything += lines
        wide += lines * (n >= 30)
        yield _pooled(f"Squared error: {case.name}", lines)
    yield _pooled(f"Squared error, all {len(everything)} cases and budgets", everything, 10)
    yield _pooled("Squared error, 30 features or more", wide, 5)
    yield _pooled("Squared error, worst", [max(everything, key=lambda x: x.ours / x.theirs)], 1)


def _pooled(job, lines, target=None) -> Line:
    peers = {line.peer for line in lines}
    mean = [geometric_mean(getattr(line, side) for line in lines) for side in ("ours", "theirs")]
    return Line(job, *mean, peers.pop() if len(peers) == 1 else "best of each", target, "")


def _coverage(case, n_seeds) -> Iterator[Line]:
    """How often 95% intervals hold the exact value over 300 rows, all used or a third drawn."""
    data, rows = case.data[:300], case.data[300:304]
    ex, truth = xk.Explainer(case.predict, data), case.truth(rows, data)
    for method in ("leverage", "kernel", "permutation", "strumbelj"):
        for size in (None, N_BACKGROUND):
            options = {"method": method, "background": size, "budget": 8000}
            found = [xk.shapley(ex, rows, random_state=s, **options) for s in range(n_seeds)]
            gaps = np.abs([f.contributions - truth for f in found])
            covered = gaps <= 1.96 * np.array([f.stderr for f in found])
            share = 100 * covered[:, gaps.max(axis=0) > 1e-9].mean()
            which = "sampled" if size else "whole"
            yield Line(f"Coverage, 92–98% wanted: {method}, {which} background", share, unit="%")
