"""How time and memory grow at ten times the usual size, and how long Ctrl-C could wait.

The need is the growth of the cells that the job must read or predict: tenfold, or a hundredfold
for features where each has a table of its own. Sorting and processor caches are allowed half again.
"""

import gc
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import xaikit as xk
from benchmarks.harness import Line, clock, longest_wait, peak_megabytes, wanted


@dataclass(frozen=True)
class Size:
    data: int = 10_000
    features: int = 20
    rows: int = 10
    background: int = 100
    trees: int = 100


def local(function, **options):
    return lambda ex, s: function(ex, ex.X[: s.rows], **options)


def against_background(function, **options):
    return lambda ex, s: function(ex, ex.X[: s.rows], background=ex.X[-s.background :], **options)


def whole(function, **options):
    return lambda ex, s: function(ex, **options)


def _counterfactual(ex, s):
    return xk.counterfactual(ex, ex.X[: s.rows], target=(1.5, None), random_state=0)


ALL = {"max_rows": None}
#: By name: the call, and what it needs at ten times each size that it depends on.
JOBS = {
    "shapley": (against_background(xk.shapley), {"rows": 10, "background": 10, "features": 100}),
    "shapley, all the data": (local(xk.shapley), {"data": 10}),
    "shapley_interactions": (
        against_background(xk.shapley_interactions),
        {"rows": 10, "background": 10, "features": 1000},
    ),
    "break_down": (
        against_background(xk.break_down),
        {"rows": 10, "background": 10, "features": 100},
    ),
    "ceteris_paribus": (local(xk.ceteris_paribus), {"data": 10, "rows": 10, "features": 100}),
    "neighbors": (local(xk.neighbors), {"data": 10, "rows": 10, "features": 10}),
    "local_fidelity": (
        lambda ex, s: xk.local_fidelity(ex, ex.X[:1], grid=21),
        {"data": 10, "features": 100},
    ),
    "lime": (local(xk.lime), {"data": 10, "rows": 10, "features": 100}),
    "counterfactual": (_counterfactual, {"data": 10, "rows": 10, "features": 100}),
    "partial_dependence": (
        whole(xk.partial_dependence, grid=3, **ALL),
        {"data": 10, "features": 100},
    ),
    "accumulated_effects": (whole(xk.accumulated_effects, **ALL), {"data": 10, "features": 100}),
    "observed_effects": (whole(xk.observed_effects), {"data": 10, "features": 10}),
    "permutation_importance": (
        whole(xk.permutation_importance, repeats=2, **ALL),
        {"data": 10, "features": 100},
    ),
    "interaction_strength": (
        whole(xk.interaction_strength, max_rows=100),
        {"data": 10, "features": 100},
    ),
    "feature_associations": (whole(xk.feature_associations, **ALL), {"data": 10, "features": 100}),
    "surrogate_tree": (whole(xk.surrogate_tree, **ALL), {"data": 10, "features": 10}),
    "performance": (whole(xk.performance), {"data": 10, "features": 10}),
}


def run(quick: bool) -> Iterator[Line]:
    usual = Size(data=1000, features=5, trees=10) if quick else Size()
    times, memories, waits = [], [], []
    for name, (call, needs) in JOBS.items():
        for kind in ("function", "trees"):
            if not wanted(f"{name}, {kind}"):
                continue
            _measure(call, kind, usual)  # loads the kernels
            seconds, megabytes, _ = _measure(call, kind, usual)
            for axis, need in (needs | ({"trees": 10} if kind == "trees" else {})).items():
                larger = _measure(call, kind, replace(usual, **{axis: 10 * getattr(usual, axis)}))
                job = f"{name}, {kind}, 10 × {axis}"
                times.append(
                    _growth(f"Time of {job}, {larger[0]:.2g} s", larger[0] / seconds, need)
                )
                memory = f"Memory of {job}, {larger[1]:.0f} MB"
                memories.append(_growth(memory, larger[1] / megabytes, need))
                waits.append(Line(f"Ctrl-C in {job}", larger[2], 1, "limit", 1))
                print(times[-1], memories[-1], waits[-1], sep="\n", file=sys.stderr)
    for lines in (times, memories, waits):
        yield from sorted(lines, key=lambda line: line.theirs / line.ours)[:12]


def _growth(job, factor, need):
    return Line(job, factor, need, "the need", round(1 / 1.5, 2), "times")


def _measure(call, kind, size):
    """Seconds, megabytes and the longest wait, from the fitted model to the result."""
    X, y = _table(size.data, size.features)
    model = _function if kind == "function" else _trees(size.features, size.trees)

    def job():
        call(xk.Explainer(model, X, y, progress=False), size)

    gc.collect()
    gc.freeze()
    start = clock()
    wait = longest_wait(job)
    return clock() - start, peak_megabytes(job), wait


def _function(table):
    return table.x0 * table.x1 + np.sin(table.x2) + table.x3


@cache
def _table(n_rows, n_features):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_features))).add_prefix("x")
    return X, _function(X) + X.mean(axis=1) + rng.normal(size=n_rows)


@cache
def _trees(n_features, n_trees):
    options = {"num_leaves": 16, "max_bin": 31, "n_jobs": 1, "verbose": -1}
    return LGBMRegressor(n_estimators=n_trees, **options).fit(*_table(3000, n_features))
