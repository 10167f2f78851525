"""Every method at its defaults on untuned shapes, and through an R model, worst ratio first.

There is no peer for most of these, so the yardstick is the model's own time for the rows that the
job needs, and for one prediction of the data. Each time includes making the explainer.
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import joblib
import matplotlib.pyplot as plt

import r_bridge
import xaikit as xk
from benchmarks.harness import Line, timed
from benchmarks.survey_cases import METHODS, SHAPES, fitted, table


def run(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore")
    lines, after = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X, y = table(*SHAPES["many missing"])
        list(_methods("", fitted(X, y), X, y))  # loads the kernels
        for shape in ["tiny"] if quick else SHAPES:
            X, y = table(*SHAPES[shape])
            for line, result in _methods(shape, fitted(X, y), X, y):
                lines.append(line)
                after += _showing(line.job, result, folder)

        X, y = table(500, 5, 2, 4, 2, 0)
        X.columns = X.columns.str.replace(" ", "_")  # for ranger's formula
        data = X.assign(y=y.astype("category"))
        forest = r_bridge.fit("ranger(y ~ ., data, 20, probability = TRUE)", data=data, seed=0)
        lines += (line for line, _ in _methods("ranger in R", forest, X, y))
        yield from sorted(lines, key=lambda line: line.theirs / line.ours)
        yield from sorted(after, key=lambda line: -line.ours)[:8]
        yield from _commands(folder, fitted(X, y), X.assign(y=y))


def _methods(shape, model, X, y):
    ex, many = xk.Explainer(model, X, y), X.sample(20_000 // (1 + X.shape[1] // 100), replace=True)
    per_row = timed(lambda: ex.predict(many), 0.3)[0] / len(many)
    for name, method in METHODS.items():
        try:
            seconds, result = timed(lambda f=method: f(xk.Explainer(model, X, y), X.iloc[[3]]), 0.3)
        except ValueError as error:  # a stated limit
            print(f"{name}, {shape}: {error}", file=sys.stderr)
            continue
        own = per_row * (result.provenance.model_rows + len(X))
        yield Line(f"{name}, {shape}", seconds, own, "the model"), result


def _showing(job, result, folder) -> Iterator[Line]:
    one = (
        result.select(result.outputs[0])
        if job.startswith(("local", "lime", "shapley_"))
        else result
    )
    yield Line(f"Saving {job}", timed(lambda: result.save(folder / "result.json"), 0.01)[0])
    yield Line(f"Plotting {job}", timed(lambda: one.plot().figure.canvas.draw(), 0.01)[0])
    plt.close("all")


def _commands(folder, model, data) -> Iterator[Line]:
    """In a new process, beside one that only loads the model and the table, and predicts."""
    joblib.dump(model, folder / "model.joblib")
    data.to_parquet(folder / "data.parquet")

    def seconds(*arguments):
        command = [sys.executable, *arguments]
        return timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))[
            0
        ]

    bare = seconds(
        "-c",
        "import joblib, pandas; table = pandas.read_parquet('data.parquet').drop(columns='y'); "
        "joblib.load('model.joblib').predict(table)",
    )
    files = ["model.joblib", "data.parquet", "--target", "y"]
    for command in (["explain", *files], ["report", *files, "-o", "report.html"]):
        job = f"xaikit {command[0]}, in a new process"
        yield Line(job, seconds("-m", "xaikit", *command), bare, "loading and predicting")
    yield Line("xaikit --help", seconds("-m", "xaikit", "--help"))
