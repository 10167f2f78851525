"""Tree SHAP and profiles beside the fastest of shap, shapiq, Woodelf, dalex and the libraries.

Every time runs from the fitted model to the result, so ours includes making the Explainer, reading
the trees and checking them.
"""

import gc
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial

import dalex
import numpy as np
from sklearn.ensemble import RandomForestRegressor

import xaikit as xk
from benchmarks import tree_cases as cases
from benchmarks.harness import Line, against, peak_megabytes, timed
from benchmarks.problems import pipeline
from benchmarks.tree_peers import Peers

N_ROWS = 10_000
#: Woodelf gets at least this many seconds, unless another peer has finished sooner.
WOODELF_SECONDS = 3.0
_, MEDIUM, _, _, WIDE, DEEP = cases.MODELS
#: By name: the background's size or None, the order, the most rows, and the models.
JOBS = {
    "Path-dependent": (None, 1, N_ROWS, cases.MODELS),
    "Against 100 rows": (100, 1, N_ROWS, cases.MODELS),
    "Against 5,000 rows": (5_000, 1, 100, [DEEP]),
    "Path-dependent interactions": (None, 2, N_ROWS, [MEDIUM, WIDE, DEEP]),
    "Interactions against 100 rows": (100, 2, N_ROWS, [MEDIUM, WIDE, DEEP]),
}


def run(quick: bool) -> Iterator[Line]:
    models = {name: cases.fit(name) for name in ([MEDIUM] if quick else cases.MODELS)}
    for job in list(JOBS)[: 2 if quick else None]:
        for name in filter(models.__contains__, JOBS[job][-1]):
            yield from _shapley(job, name, models[name])
    yield from _profiles(models, quick)
    if not quick:
        yield from _memory(models)
        yield from _first_waits()


def explain(model, rows, data, marginal, order, threads=1):
    method = xk.shapley if order == 1 else xk.shapley_interactions
    game = "marginal" if marginal else "tree_path"
    return method(xk.Explainer(model, data), rows, value_function=game, n_jobs=threads).phi[..., 0]


def _target(marginal, order, depth, n_rows):
    if n_rows <= 100:
        return 1
    if order == 2:
        return 3
    if not marginal:
        return 5
    return 2 if depth is None else 8 if depth <= 6 else 4


def _shapley(job, name, model) -> Iterator[Line]:
    (n_background, order, most, _), (_, depth, _, n_features) = JOBS[job], cases.MODELS[name]
    if order == 2:  # fewer where the result would pass 128 MB, or the run take too long
        most = min(most if depth else 500, 2**24 // n_features**2 // 100 * 100)
    X, marginal = (
        cases.data(n_features, most + (n_background or 100), seed=1)[0],
        bool(n_background),
    )
    rows, data = X[:most], X[most:]
    explain(model, rows[: 600 if depth == 6 else 100], data[:100], marginal, order)
    gc.freeze()  # each timing begins with a collection, which the peers' modules make slow
    times, expected = {}, None
    for n_rows, threads in dict.fromkeys([(most, 1), (most, 2), (100, 1), (1, 1)]):
        ours = partial(explain, model, rows[:n_rows], data, marginal, order, threads)
        # The first large results also wait for memory that the process has never touched.
        times[n_rows, threads], answer = timed(ours, 0.7 if order == 2 and not times else 0.2)
        expected = answer if expected is None else expected
        assert np.abs(answer - expected[:n_rows]).max() < 1e-10

    peers = Peers(model, rows, data if marginal else None, order, expected)
    target = partial(_target, marginal, order, depth)
    # Woodelf has one thread, and spends longer on reading a model than others on a few rows.
    fastest = min(peers.row_by_row(most, 1).values())
    limit = max(WOODELF_SECONDS, 1.2 * target(most) * times[most, 1])
    woodelf = peers.woodelf(most, min(limit, 1.01 * fastest))
    for (n_rows, threads), ours in sorted(times.items()):
        theirs = peers.row_by_row(n_rows, threads) | (woodelf if n_rows == most else {})
        size = f"{n_rows:,} row{'s' * (n_rows > 1)}{', 2 threads' * (threads == 2)}"
        yield against(f"{job}: {name}; {size}", ours, theirs, target(n_rows))
    if not any(peers.agrees.values()):
        # No peer that finished is right here. The lines must sum to values that one confirms.
        assert order == 2
        values = explain(model, rows[:100], data, marginal, 1)
        np.testing.assert_allclose(expected[:100].sum(axis=2), values, atol=1e-10)


def _profiles(models, quick) -> Iterator[Line]:
    problems = {
        name: (m, cases.data(cases.MODELS[name][3], 1_000)[0]) for name, m in models.items()
    }
    problems = {name: pair for name, pair in problems.items() if pair[1].shape[1] <= 50}
    if not quick:
        X, y = xk.datasets.bike_sharing()
        forest = pipeline(RandomForestRegressor(100, max_depth=12, random_state=0))
        problems["Pipeline of 100 trees of depth 12, bike sharing"] = forest.fit(X, y), X
    for name, (model, X) in problems.items():
        rows = X.sample(100, random_state=0)
        found = xk.ceteris_paribus(xk.Explainer(model, X), rows[:1]).to_frame()
        grids = {
            f: np.array(part.value.tolist()) for f, part in found.groupby("feature", sort=False)
        }
        our_time, ours = timed(partial(_our_profiles, model, X, rows, grids))
        their_time, theirs = timed(partial(_dalex_profiles, model, X, rows, grids), 0.3)
        curves = theirs.groupby("_vname_")._yhat_
        theirs = np.hstack([curves.get_group(f).to_numpy().reshape(len(rows), -1) for f in grids])
        np.testing.assert_allclose(ours, theirs, atol=2e-5)
        yield Line(f"Profiles: {name}; 100 rows", our_time, their_time, "dalex", 10)


def _our_profiles(model, X, rows, grids):
    return xk.ceteris_paribus(xk.Explainer(model, X), rows, grid=grids).curves[..., 0]


def _dalex_profiles(model, X, rows, grids):
    explainer = dalex.Explainer(model, X, precalculate=False, verbose=False)
    with warnings.catch_warnings(action="ignore"):
        return explainer.predict_profile(
            rows, variable_splits=grids, variable_splits_with_obs=False, verbose=False
        ).result


def _memory(models) -> Iterator[Line]:

    for name, n_rows in [(MEDIUM, 10_000), (DEEP, 1_000)]:
        X = cases.data(cases.MODELS[name][3], n_rows)[0]
        peak = peak_megabytes(partial(explain, models[name], X, X, True, 1))
        yield Line(f"Memory: {name}; {n_rows:,} rows against as many", peak, unit="MB")


_FIRST_CALLS = """
import time, numpy as np, xaikit as xk
from sklearn.tree import DecisionTreeRegressor
X = np.random.default_rng(0).random((300, 5))
ex = xk.Explainer(DecisionTreeRegressor(max_depth=5).fit(X, X.sum(axis=1)), X)
shapley, profiles = xk.shapley, xk.ceteris_paribus
for call in {calls}:
    start = time.perf_counter()
    eval(call)
    print(time.perf_counter() - start)
"""


def _first_waits() -> Iterator[Line]:
    """Each call in turn in a new process: with an empty cache of kernels, then with a full one."""
    calls = {
        "one row against a background": "shapley(ex, X[:1])",
        "then many rows": "shapley(ex, X)",
        "then path-dependent": "shapley(ex, X, value_function='tree_path')",
        "then profiles": "profiles(ex, X[:1])",
    }
    command = [sys.executable, "-c", _FIRST_CALLS.format(calls=list(calls.values()))]
    with tempfile.TemporaryDirectory() as folder:
        start = partial(
            subprocess.check_output, command, env=os.environ | {"NUMBA_CACHE_DIR": folder}
        )
        compiling, loading = (list(map(float, start().split())) for _ in range(2))
    for name, seconds in zip(calls, compiling, strict=True):
        yield Line(f"Compiling, once per installation: {name}", seconds)
    yield Line("Loading all those kernels, once per process", sum(loading))
