"""The survey's jobs through the command line and on R models, and the first call in a process.

A command runs in a new process, beside a new process that loads the same files and runs the peer.
An R model is explained beside iml and DALEX, which run in R on that model. All by the wall clock.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import joblib

import r_bridge
import xaikit as xk
from benchmarks.harness import Line, against, wall_time, wanted
from benchmarks.survey_cases import Case, fitted, table
from benchmarks.survey_jobs import JOBS
from r_bridge import dalex, iml
from r_bridge.python_model import model_for_r
from r_bridge.session import call
from xaikit.cli.explaining import FOR_MODEL, FOR_ROWS

ROOT = Path(__file__).parents[1]
LOAD = """import sys, joblib, pandas
from benchmarks import survey_cases, survey_peers
data = pandas.read_parquet("data.parquet")
c = survey_cases.Case("", joblib.load("model.joblib"), data.drop(columns="y"), data.y)
"""
FILES = ["model.joblib", "data.parquet", "--target", "y"]


def run(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore")
    for lines in (_in_r(quick), _commands(quick)):
        yield from sorted(lines, key=lambda line: (line.target is None, line.theirs / line.ours))


def _seconds(job, repeats=1):
    return min(wall_time(job)[0] for _ in range(repeats))


def _commands(quick):
    for package in ("xaikit", "r_bridge"):  # as installing does
        compileall.compile_dir(ROOT / package, quiet=1)
    X, y = table(5000, 12, 0, 1, 2, 0)
    case = Case("", fitted(X, y), X, y)
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(case.model, Path(folder, "model.joblib"))

        def process(*arguments, **variables):
            options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(ROOT)} | variables}
            command = [sys.executable, *arguments]
            return _seconds(
                lambda: subprocess.run(command, check=True, capture_output=True, **options)
            )

        def command(*arguments, **variables):
            return process("-m", "xaikit", *arguments, **variables)

        def write(c):
            c.X.assign(y=c.y).to_parquet(Path(folder, "data.parquet"))

        write(case)
        bare = {"loading and predicting": process("-c", LOAD + "c.model.predict_proba(c.X)")}
        for job in JOBS[:3] if quick else JOBS:
            method = job.function.replace("_", "-")
            if method not in FOR_ROWS + FOR_MODEL or not wanted(f"xaikit explain, {job.name}"):
                continue
            write(c := job.case(case))
            settings = [
                f"--set={name}={json.dumps(value)}" for name, value in job.options(c).items()
            ]
            if method in FOR_ROWS:
                settings += ["--rows", "4" if job.rows == 1 else f"1-{job.rows}"]
            if job.needs_trees:
                settings += ["--scale", "link"]
            ours = command("explain", *FILES, "-m", method, *settings)
            times = {
                library: process("-c", f"{LOAD}survey_peers.{peer.__name__}(c)")
                for library, peer in job.peers.items()
            }
            yield against(f"xaikit explain, {job.name}", ours, times or bare, 1 if times else None)

        write(case)
        command("explain", *FILES, "-o", "shapley.json")
        others = [
            ["report", *FILES, "--no-r"],
            ["compare", *FILES, "--background", "10", "--rows", "4"],
            ["crosscheck", *FILES],
            ["verify", "shapley.json", *FILES],
        ]
        for arguments in [] if quick else others:
            if wanted(name := f"xaikit {arguments[0]}"):
                yield against(name, command(*arguments), bare)
        Path(folder, "worths.csv").write_text("coalition,worth\na,1\nb,2\na+b,4\n")
        for arguments in (["--help"], ["game", "worths.csv"]):
            if wanted(name := f"xaikit {arguments[0]}"):
                yield against(
                    name, command(*arguments), {"importing shap": process("-c", "import shap")}
                )
        if wanted(name := "xaikit explain, trees, the first after installing") and not quick:
            ours = command(
                "explain", *FILES, "--scale", "link", NUMBA_CACHE_DIR=f"{folder}/kernels"
            )
            yield against(name, ours, bare)


R_MODELS = {
    "glm": ("glm(y ~ ., binomial, data)", (5000, 8, 2, 5, 2, 0)),
    "glm with a function": ("glm(y ~ . + sin(number_0), binomial, data)", (1000, 5, 2, 4, 2, 0)),
    "ranger": ("ranger(factor(y) ~ ., data, 30, probability = TRUE)", (500, 5, 2, 4, 2, 0)),
    "rpart, 100 columns": ("rpart(factor(y) ~ ., data, xval = 0)", (200, 98, 2, 4, 2, 0)),
    "rpart, 5 classes": ("rpart(factor(y) ~ ., data, xval = 0)", (300, 4, 1, 3, 5, 0)),
}


def _iml_interaction(ex, row):
    for k in range(len(ex.outputs)):
        model = model_for_r(xk.Evaluator(ex), k)
        call("iml_interaction", model=model, data=ex.data.values, other=None, size=10, seed=0)


#: By name: ours, and peers that do as much work, as functions of an explainer and a row.
R_JOBS = {
    "shapley": (
        lambda ex, row: xk.shapley(ex, row, method="strumbelj", budget=20_000),
        {"iml": lambda ex, row: iml.shapley(ex, row, budget=20_000)},
    ),
    "break_down": (xk.break_down, {"DALEX": dalex.break_down}),
    "ceteris_paribus": (xk.ceteris_paribus, {"DALEX": dalex.ceteris_paribus}),
    "lime": (
        lambda ex, row: xk.lime(
            ex, row, n_features=3, neighborhood="nearest", k=len(ex.X), surrogate="lasso"
        ),
        {"iml": iml.local_model},
    ),
    "partial_dependence": (
        lambda ex, row: xk.partial_dependence(ex, features=ex.features[:8], max_rows=100),
        {"DALEX": lambda ex, row: dalex.partial_dependence(ex, features=ex.features[:8])},
    ),
    "accumulated_effects": (
        lambda ex, row: xk.accumulated_effects(ex, grid=21, max_rows=None),
        {"iml": lambda ex, row: iml.accumulated_effects(ex)},
    ),
    "permutation_importance": (
        lambda ex, row: xk.permutation_importance(ex, repeats=3, max_rows=None),
        {
            "DALEX": lambda ex, row: dalex.permutation_importance(ex, B=3, N=None),
            "iml": lambda ex, row: iml.permutation_importance(ex, n_repetitions=3),
        },
    ),
    "interaction_strength": (
        lambda ex, row: xk.interaction_strength(ex, draws=range(10)),
        {"iml": _iml_interaction},
    ),
    "local_fidelity": (xk.local_fidelity, {}),
    "counterfactual": (lambda ex, row: xk.counterfactual(ex, row, target=1, random_state=0), {}),
    "shapley_interactions": (xk.shapley_interactions, {}),
    "observed_effects": (lambda ex, row: xk.observed_effects(ex), {}),
    "surrogate_tree": (lambda ex, row: xk.surrogate_tree(ex), {}),
    "performance": (lambda ex, row: xk.performance(ex), {}),
}


def _in_r(quick):
    call("run_function", code="function() options(ranger.num.threads = 1)", arguments={})
    for kind, (code, shape) in list(R_MODELS.items())[: 1 if quick else None]:
        X, y = table(*shape)
        model = r_bridge.fit(code, data=X.assign(y=y), seed=0)
        for name, (ours, peers) in R_JOBS.items():
            if wanted(job := f"{name}: {kind} in R"):
                yield _r_job(job, model, X, y, ours, peers)


def _r_job(job, model, X, y, ours, peers):
    def best(function):
        def once():
            function(xk.Explainer(model, X, y, progress=False), X[3:4])

        first = _seconds(once)  # which may load code, on either side
        return min(first, _seconds(once, 1 if first > 0.3 else 3))

    if peers:
        return against(job, best(ours), {name: best(peer) for name, peer in peers.items()}, 1)
    ex = xk.Explainer(model, X, y, progress=False)
    needed = ours(ex, X[3:4]).provenance.model_rows + len(X) * ("predictions" in vars(ex))
    rows = X.sample(needed, replace=True, random_state=0)
    return Line(job, best(ours), _seconds(lambda: ex.predict(rows)), "the model alone")
