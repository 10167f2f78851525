"""What a study adds to its methods' own time, and how it scales over workers.

Workers are timed by the wall clock, so those lines need two idle cores.
"""

import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from distributed import Client
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

import xaikit as xk
from benchmarks.harness import Line, timed
from benchmarks.problems import german_credit, pipeline

#: At most a tenth more than the methods take in a plain loop.
OVERHEAD = 1 / 1.1
METHODS = {
    "leverage": partial(xk.shapley, method="leverage"),
    "strumbelj": partial(xk.shapley, method="strumbelj"),
    "lime": xk.lime,
}


def run(quick):
    X, y = german_credit()
    booster = pipeline(HistGradientBoostingClassifier(max_iter=50, random_state=0)).fit(X, y)
    credit = xk.Explainer(booster, X, y)
    formula = xk.simulate("interactions", n_features=12, n_rows=100, random_state=0).explainer
    with threadpool_limits(1):
        yield from overhead("a formula", formula, 4 if quick else 12)
        yield from overhead("German credit Pipeline", credit, 1 if quick else 3)
        yield from measures(credit, 5 if quick else 50)
        yield from scaling(quick)


def overhead(name, ex, n_rows):
    rows = ex.X[:n_rows]
    compare = partial(xk.compare, ex, rows, methods=list(METHODS), budgets=[1500, 5000], seeds=2)
    study = compare(exact=False)
    runs = list(study.runs().itertuples())

    def loop():
        return [
            METHODS[r.method](ex, rows.loc[[r.row]], budget=r.budget, random_state=r.random_state)
            for r in runs
        ]

    def with_checkpoint():
        with tempfile.TemporaryDirectory() as folder:
            return compare(exact=False, checkpoint=Path(folder) / "study")

    plain, results = timed(loop, 2)
    values = [r.phi if hasattr(r, "phi") else r.coefficients for r in results]
    np.testing.assert_array_equal(np.concatenate(values), study.phi)
    job = f"Study of {len(runs)} runs on {name}"
    yield Line(job, timed(partial(compare, exact=False), 2)[0], plain, "a plain loop", OVERHEAD)
    yield Line(
        f"{job}, checkpointed", timed(with_checkpoint, 2)[0], plain, "a plain loop", OVERHEAD
    )


def measures(ex, n_rows):
    values = xk.shapley(ex, ex.X[:n_rows], budget=1500, random_state=0)
    for measure in (xk.deletion, xk.pgi, xk.infidelity):
        seconds = timed(partial(measure, ex, values, random_state=0))[0]
        yield Line(f"{measure.__name__}, {n_rows} rows of German credit", seconds)
    tables = {f"m{i}": np.random.default_rng(i).normal(size=(20 * n_rows, 50)) for i in range(6)}
    seconds = timed(partial(xk.disagreement, tables))[0]
    yield Line(f"disagreement, 6 methods on {20 * n_rows:,} rows of 50 features", seconds)


def scaling(quick):
    problem = xk.simulate("interactions", n_features=12, n_rows=400, random_state=0)
    X = problem.X
    ex = xk.Explainer(SVR().fit(X, problem.model(X)), X)
    settings = {"methods": ["leverage", "strumbelj"], "budgets": 5000, "seeds": 2, "exact": False}
    n_study, n_rows, n_idle = (4, 16, 100) if quick else (24, 96, 400)
    jobs = {
        f"Study of {4 * n_study} runs": lambda **o: xk.compare(ex, X[:n_study], **settings, **o),
        f"Shapley values of {n_rows} rows": partial(
            xk.shapley, ex, X[:n_rows], budget=5000, random_state=0
        ),
    }
    idle = partial(xk.compare, ex, X[:n_idle], methods=nothing, exact=False)
    alone = {job: wall(call) for job, call in jobs.items()}
    yield Line("Cost of a run, in one process", 1e3 * wall(idle)[0] / n_idle, unit="ms")
    for backend in ("loky", "dask"):
        start = time.perf_counter()
        with two_workers(backend):
            xk.compare(ex, X[:8], **settings)
            yield Line(f"Starting two {backend} workers", time.perf_counter() - start)
            for job, call in jobs.items():
                (seconds, result), (serial, expected) = wall(call), alone[job]
                np.testing.assert_allclose(result.phi, expected.phi, rtol=0, atol=1e-10)
                name = f"{job} of an SVR, two {backend} workers"
                yield Line(name, seconds, serial, "one process", 1.7)
            # What the calling process and the scheduler spend on a run bounds any cluster's rate.
            start = time.process_time()
            idle()
            spent = 1e3 * (time.process_time() - start) / n_idle
            yield Line(
                f"Cost of a run to the process that hands it out, {backend}", spent, unit="ms"
            )
            yield Line(
                f"Workers that it keeps busy with runs of 1 s, {backend}", 1e3 / spent, unit=""
            )


def nothing(ex, row):
    return np.zeros(row.shape)


def wall(job):
    start = time.perf_counter()
    answer = job()
    return time.perf_counter() - start, answer


@contextmanager
def two_workers(backend):
    if backend == "loky":
        with joblib.parallel_config("loky", n_jobs=2, inner_max_num_threads=1):
            yield
        return
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": "ERROR"}
    with Client(n_workers=2, threads_per_worker=1, **local), joblib.parallel_config("dask"):
        yield
