"""Partial dependence, importance, ALE and Friedman's H beside scikit-learn, dalex, effector,
Woodelf and iml.

Every time runs from the fitted model to the result, so ours includes making the Explainer and
reading the model. Each peer's answer is compared with ours.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from xgboost import XGBRegressor

import xaikit as xk
from benchmarks import overall_peers as peers
from benchmarks.harness import Line, against, clock, peak_megabytes, timed
from benchmarks.problems import adult, pipeline
from r_bridge.errors import RBridgeError
from r_bridge.python_model import model_for_r
from r_bridge.session import call

#: The least ratios wanted: PDP against scikit-learn and against others, importance, and ALE.
TARGETS = {"trees": (20, 2, 3, 2), "linear": (3, 3, 3, 2), "black box": (1, 1, 1, 1)}


@dataclass(frozen=True)
class Problem:
    name: str
    kind: str
    model: Any
    X: pd.DataFrame
    y: pd.Series

    def explainer(self, n_rows: int, wrap=lambda predict: predict) -> xk.Explainer:
        model = wrap(peers.response(self.model)) if self.kind == "black box" else self.model
        return xk.Explainer(model, self.X[:n_rows], self.y[:n_rows], progress=False)


def run(quick: bool) -> Iterator[Line]:
    problems = list(_problems(quick))
    warnings.filterwarnings("ignore", module="dalex")
    for problem in problems:
        yield from _dependence(problem, *((100, 21) if quick else (1000, 41)))
        yield from _importance(problem, 500 if quick else 2000)
        yield from _accumulated(problem, 2000 if quick else 10_000)
    for problem in () if quick else problems[2:5]:  # where reading the model counts most
        yield from _importance(problem, 400)
        yield from _accumulated(problem, 400)
    yield from _time_outside(problems[-1], quick)
    for problem in problems[:2]:
        yield from _interactions(problem, 100 if quick else 1000)
    yield from _memory(50_000 if quick else 1_000_000)


def _problems(quick: bool) -> Iterator[Problem]:
    n_trees, depth = (20, 8) if quick else (100, 12)
    numbers, target = _numbers(20_000)
    census, rich = adult(20_000)
    census = census.astype(dict.fromkeys(census.select_dtypes("number"), float))  # for scikit-learn

    def fitted(name, kind, model, X, y):
        return Problem(name, kind, model.fit(X[-5000:], y[-5000:]), X, y)

    forest = RandomForestRegressor(n_trees, max_depth=depth, max_features=4, random_state=0)
    yield fitted("forest", "trees", forest, numbers, target)
    steps = pipeline(RandomForestClassifier(n_trees, max_depth=depth, random_state=0))
    yield fitted("forest Pipeline on Adult", "trees", steps, census, rich)
    if not quick:
        yield fitted("XGBoost", "trees", XGBRegressor(n_jobs=1), numbers, target)
        yield fitted("LightGBM", "trees", LGBMRegressor(n_jobs=1, verbose=-1), numbers, target)
        symmetric = CatBoostRegressor(200, thread_count=1, verbose=0, allow_writing_files=False)
        yield fitted("CatBoost", "trees", symmetric, numbers, target)
    steps = pipeline(LogisticRegression(max_iter=1000))
    yield fitted("logistic Pipeline on Adult", "linear", steps, census, rich)
    yield Problem("forest as a black box", "black box", forest, numbers, target)


def _numbers(n_rows: int) -> tuple[pd.DataFrame, pd.Series]:
    X, y = make_friedman1(n_rows, 12, noise=1, random_state=0)
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y)


#: The peers' times and answers. A forest is a black box to them, so one run serves twice.
_PEERS: dict[Any, tuple[float, Any]] = {}


def _race(p: Problem, ours, theirs, tolerance, n_rows) -> tuple[float, dict[str, float]]:
    """Our time and each peer's, once their answers agree. ``tolerance`` is a share of the range."""
    if p.kind != "black box":
        ours()  # loads the compiled code
    our_time, answer = timed(ours, 0.3)
    times = {}
    for name, job in theirs.items():
        if (key := (job.func, id(p.model), n_rows)) not in _PEERS:
            _PEERS[key] = timed(job, 0.3)
        times[name], other = _PEERS[key]
        gap = np.abs(other - answer).max() / np.ptp(answer)
        assert gap <= tolerance, f"{name} differs by {gap:.3g}"
    return our_time, times


def _dependence(p: Problem, n_rows: int, size: int) -> Iterator[Line]:
    X, labels = p.X[:n_rows], peers.labels_of(p.X)
    grids = {
        name: X[name].unique()
        if name in labels
        else np.linspace(X[name].min(), X[name].max(), size)
        for name in X
        if X[name].nunique() > 1
    }

    def ours():
        return xk.partial_dependence(p.explainer(n_rows), grid=grids, max_rows=None).effect.ravel()

    theirs = {
        "scikit-learn": peers.sklearn_dependence,
        "dalex": peers.dalex_dependence,
        "effector": peers.effector_dependence,
    }
    # Left out where another peer proved faster: effector on forests, and Woodelf
    # on those and on CatBoost.
    if "forest" in p.name:
        del theirs["effector"]
    if isinstance(p.model, XGBRegressor | LGBMRegressor):
        shallow = isinstance(p.model, XGBRegressor)
        theirs["Woodelf, without ICE"] = partial(peers.woodelf_dependence, high_depth=shallow)
    jobs = {name: partial(job, p.model, X, grids) for name, job in theirs.items()}
    our_time, times = _race(p, ours, jobs, 1e-3, n_rows)
    job = f"PDP with ICE, {p.name}, {n_rows:,} rows × {size} points"
    if p.kind == "trees":
        yield Line(job, our_time, times.pop("scikit-learn"), "scikit-learn", TARGETS[p.kind][0])
    yield against(job, our_time, times, TARGETS[p.kind][1])


def _importance(p: Problem, n_rows: int) -> Iterator[Line]:
    repeats = 10

    def ours():
        ex = p.explainer(n_rows)
        found = xk.permutation_importance(ex, repeats=repeats, max_rows=None, random_state=0)
        return found.to_frame().set_index("feature").importance[list(p.X)].to_numpy()

    theirs = {"scikit-learn": peers.sklearn_importance, "dalex": peers.dalex_importance}
    data = p.model, p.X[:n_rows], p.y[:n_rows], repeats
    # Each draws its own shuffles, so the answers agree only as estimates do.
    jobs = {name: partial(job, *data) for name, job in theirs.items()}
    our_time, times = _race(p, ours, jobs, 0.25, n_rows)
    job = f"Permutation importance, {p.name}, {n_rows:,} rows × {repeats}"
    yield against(job, our_time, times, TARGETS[p.kind][2])


def _accumulated(p: Problem, n_rows: int) -> Iterator[Line]:
    """The numeric features. Tools fill empty bins differently, so there are few enough for none."""
    X = p.X[:n_rows]
    edges = {name: _filled_edges(X[name]) for name in X.select_dtypes("number")}

    def ours():
        found = xk.accumulated_effects(p.explainer(n_rows), grid=edges, max_rows=None)
        curves = np.split(found.effect.ravel(), np.cumsum([*map(len, edges.values())])[:-1])
        return np.concatenate([curve - curve[0] for curve in curves])

    theirs = {"effector": partial(peers.effector_accumulated, p.model, X, edges)}
    our_time, times = _race(p, ours, theirs, 1e-6, n_rows)
    yield against(f"ALE, {p.name}, {n_rows:,} rows", our_time, times, TARGETS[p.kind][3])


def _filled_edges(values: pd.Series) -> np.ndarray:
    """Up to 20 equal bins, none empty, and with no value on an inner edge."""
    for n_bins in range(20, 0, -1):
        counts, edges = np.histogram(values, n_bins)
        if counts.all() and not np.isclose(values.to_numpy()[:, None], edges[1:-1]).any():
            break
    return edges


def _time_outside(p: Problem, quick: bool) -> Iterator[Line]:
    """Default calls, with the time in the forest's own ``predict`` taken apart."""
    inside = []

    def watched(predict):
        def call(table):
            start = clock()
            scores = predict(table)
            inside.append(clock() - start)
            return scores

        return call

    for method in (
        xk.partial_dependence,
        xk.permutation_importance,
        xk.accumulated_effects,
        xk.interaction_strength,
    ):
        inside.clear()
        start = clock()
        method(p.explainer(200 if quick else 20_000, watched))
        share = 100 * (1 - sum(inside) / (clock() - start))
        yield Line(f"{method.__name__}, time outside the forest", share, 20, "limit", 1, "%")


def _interactions(p: Problem, n_rows: int) -> Iterator[Line]:
    """By the wall clock, since R works in another process. iml calls the same model back."""

    def by_iml(n_rows):
        ex = p.explainer(n_rows)
        model = model_for_r(xk.Evaluator(ex), 0)
        return call(
            "iml_interaction", model=model, data=ex.data.values, other=None, size=30, seed=0
        )

    try:
        by_iml(100)
        xk.interaction_strength(p.explainer(100))  # loads the compiled code
    except RBridgeError as error:
        print(f"| Friedman's H: skipped. {error} |")
        return
    start = perf_counter()
    theirs = by_iml(n_rows)
    their_time, start = perf_counter() - start, perf_counter()
    # iml draws 30 rows anew for each feature. Ours are its first, for all features.
    ours = xk.interaction_strength(p.explainer(n_rows), draws=theirs["rows"][0]).to_frame().h
    our_time = perf_counter() - start
    np.testing.assert_allclose(ours[0], theirs["h"][0], atol=1e-9)
    yield Line(f"Friedman's H, {p.name}, 30 × {n_rows:,} rows", our_time, their_time, "iml", 10)


def _memory(n_rows: int) -> Iterator[Line]:
    """Every row is used. The table itself takes 92 MB for each million."""
    X, y = _numbers(n_rows)
    model = LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(X[:5000], y[:5000])
    jobs = {
        "PDP": partial(xk.partial_dependence, grid=11, max_rows=None),
        "ALE": partial(xk.accumulated_effects, max_rows=None),
        "Permutation importance": partial(xk.permutation_importance, repeats=1, max_rows=None),
    }
    for kind, explained in [("LightGBM", model), ("a function", lambda d: d.x0 * d.x1 + d.x2)]:
        ex = xk.Explainer(explained, X, y, progress=False)
        for name, job in jobs.items():
            peak = peak_megabytes(partial(job, ex))
            yield Line(f"{name}, memory, {kind}, all {n_rows:,} rows", peak, 512, "limit", 1, "MB")
