"""Jobs past a size limit. As a script, it tries each under a cap on memory and processor time."""

import json
import resource
import signal
import sys
from functools import partial

import numpy as np
import pandas as pd
import psutil
from scipy import sparse

import r_bridge
import xaikit as xk

MEGABYTES, SECONDS = 1000, 10
HUGE = 10**12


def explainer(n_rows, n_features):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, n_features))).add_prefix("x")
    return xk.Explainer(lambda d: d.x0 * d.x1, X, X.x0, progress=False)


def game(n_players):
    return xk.Game(range(n_players), len)


def refit(X, y):
    return lambda table: table.x0


EX, LONG, WIDE = explainer(100, 40), explainer(200_000, 2), explainer(300, 1000)
ROW = EX.X[:1]
SCORES = {"attributions": np.ones((1, 40)), "rows": ROW}

JOBS = {
    "exact Shapley values": partial(xk.shapley, EX, ROW, method="exact"),
    "exact interactions": partial(xk.shapley_interactions, EX, ROW, method="exact"),
    "interactions of many rows": partial(xk.shapley_interactions, WIDE, WIDE.X),
    **{
        f"a budget for {method}": partial(xk.shapley, EX, ROW, method=method, budget=HUGE)
        for method in ("strumbelj", "permutation", "kernel", "leverage")
    },
    "break-down": partial(xk.break_down, LONG, LONG.X),
    "enumerating a game": partial(game(40).shapley, method="exact"),
    "a game in fractions": partial(game(24).shapley, fractions=True),
    "a game's orders": game(12).orders,
    "a game's table": game(40).table,
    "a game's Banzhaf values": game(40).banzhaf,
    "a game's axioms": game(40).check_axioms,
    "a game's players": partial(xk.Game, HUGE, len),
    "Kernel SHAP's players": partial(game(5001).shapley, method="kernel"),
    "pairs of players": game(2001).interactions,
    "Štrumbelj's samples": partial(game(3).shapley, method="strumbelj", budget=10**9),
    "a profile's grid": partial(xk.ceteris_paribus, EX, ROW, grid=HUGE),
    "profiles of many rows": partial(xk.ceteris_paribus, LONG, LONG.X, grid=10_000),
    "fidelity of many neighbours": partial(
        xk.local_fidelity, LONG, LONG.X[:1], k=199_999, grid=10_000
    ),
    "Gower distances": partial(xk.gower_distance, LONG.X),
    "neighbours": partial(xk.neighbors, LONG, LONG.X, k=100_000),
    "a summary": partial(xk.summarize, LONG, 100_000),
    "LIME": partial(xk.lime, EX, ROW, budget=HUGE),
    "LIME's repeats": partial(xk.lime_stability, EX, ROW, repeats=HUGE),
    "counterfactuals": partial(xk.counterfactual, EX, ROW, target=(1, 2), n=HUGE),
    "a counterfactual's budget": partial(xk.counterfactual, EX, ROW, target=(1, 2), budget=HUGE),
    "ICE curves": partial(xk.partial_dependence, LONG, grid=2000, max_rows=None, max_curves=HUGE),
    "associations": partial(xk.feature_associations, explainer(3, 5001)),
    "partial dependence": partial(xk.partial_dependence, LONG, grid=10_000, max_rows=None),
    "a grid for partial dependence": partial(xk.partial_dependence, EX, grid=HUGE),
    "a grid for a pair": partial(xk.partial_dependence, EX, features=[("x0", "x1")], grid=100_000),
    "a grid for ALE": partial(xk.accumulated_effects, EX, grid=HUGE, spacing="uniform"),
    "a grid for observed effects": partial(xk.observed_effects, EX, grid=HUGE, spacing="uniform"),
    "importance": partial(xk.permutation_importance, EX, repeats=HUGE),
    "Friedman's H": partial(xk.interaction_strength, LONG, max_rows=None),
    "H of every pair": partial(xk.interaction_strength, WIDE, pairs=True),
    "influential rows": partial(
        xk.influential_rows, LONG, train=(LONG.X, LONG.y), fit=refit, candidates=50_000
    ),
    "a sparse table": partial(xk.Explainer, np.sum, sparse.eye_array(10**5).tocsr()),
    "a study": partial(xk.compare, EX, ROW, seeds=HUGE),
    "PGI's samples": partial(xk.pgi, EX, samples=HUGE, **SCORES),
    "infidelity's samples": partial(xk.infidelity, EX, samples=HUGE, **SCORES),
    "sensitivity's samples": partial(xk.max_sensitivity, EX, ROW, samples=HUGE),
    "a simulation": partial(xk.simulate, n_rows=HUGE),
    "cross-validation": partial(r_bridge.cross_validate, LONG, LONG.X),
    "a report": partial(xk.report, LONG, LONG.X),
    "LIME of a text": partial(xk.text_game(lambda t: [0] * len(t), "a b").lime, budget=HUGE),
}


def outcome(job):
    def stop(*_):
        raise TimeoutError(f"still running after {SECONDS} s")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, SECONDS)
    try:
        job()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "It ran."


if __name__ == "__main__":
    cap = psutil.Process().memory_info().vms + MEGABYTES * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    json.dump({name: outcome(job) for name, job in JOBS.items()}, sys.stdout)
