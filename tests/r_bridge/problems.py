"""Explainers that several of these test files share."""

import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import r_bridge
import xaikit as xk
from r_bridge import installation
from r_bridge.session import call
from tests.support import mixed_data, mixed_model


def run_r(code, **arguments):
    """Call the R function whose source is `code`."""
    return call("run_function", code=code, arguments=arguments)


def rscript(code, folder):
    """Run `code` in a new R session in `folder`, where reticulate finds this Python."""
    (folder / "script.R").write_text(code, encoding="utf-8")
    environment = installation.find().environment | {"RETICULATE_PYTHON": sys.executable}
    done = subprocess.run(
        [shutil.which("Rscript", path=environment["PATH"]), "--vanilla", "script.R"],
        cwd=folder,
        env=environment | {"LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr


def with_gaps(X):
    rng = np.random.default_rng(1)
    return X.assign(**{name: X[name].mask(rng.random(len(X)) < 0.15) for name in ("size", "area")})


def target(task, X):
    y = mixed_model(X) + np.random.default_rng(2).normal(0, 0.3, len(X))
    labels = {"regression": None, "binary": ["no", "yes"], "multi-class": ["b", "c", "a"]}[task]
    y = y if labels is None else np.array(labels)[pd.qcut(y, len(labels), labels=False)]
    return pd.Series(y, X.index, name="y")


@cache
def table(task, kind):
    """X and y, where `kind` is numeric, mixed or missing."""
    X = mixed_data(80).astype({"area": "category"})
    y = target(task, X)
    return {"numeric": X[["size", "share", "rooms"]], "mixed": X, "missing": with_gaps(X)}[kind], y


@cache
def python_explainer(task, kind):
    X, y = table(task, kind)
    make = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    return xk.Explainer(make(max_iter=5, min_samples_leaf=4, learning_rate=0.3).fit(X, y), X, y)


def function_explainer(model=mixed_model, n=60):
    X = mixed_data(n)
    return xk.Explainer(model, X, target("regression", X))


def assert_all_pass(agreement):
    assert set(agreement.to_frame().status) == {"pass"}, agreement
    assert agreement.passed


@cache
def r_model(code, task, kind):
    X, y = table(task, kind)
    return r_bridge.fit(code, data=X.assign(y=y), seed=1)


def r_explainer(code, task, kind, **options):
    return xk.Explainer(r_model(code, task, kind), *table(task, kind), **options)
