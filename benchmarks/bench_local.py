"""Neighbours, exact Shapley values and profiles of black boxes; and the time to import."""

import subprocess
import sys
import warnings
from collections.abc import Iterator

import dalex
import numpy as np
import pandas as pd
import shap
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import r_bridge
import xaikit as xk
from benchmarks.harness import Line, against, peak_megabytes, timed
from benchmarks.problems import adult, german_credit, pipeline
from r_bridge.python_model import layout, model_for_r
from r_bridge.session import call

TOP_N = """function(rows, data, layout, k) {
  rows <- as_frame(rows, layout); data <- as_frame(data, layout)
  start <- Sys.time()
  found <- gower::gower_topn(rows, data, n = k, nthread = 1)
  list(seconds = as.double(Sys.time() - start, units = "secs"), distances = t(found$distance))
}"""
PERMSHAP = """function(model, rows, background) {
  predict <- predictor_of(model)
  rows <- as_frame(rows, model$layout); background <- as_frame(background, model$layout)
  loadNamespace("kernelshap")
  start <- Sys.time()
  found <- kernelshap::permshap(list(), rows, background, function(object, X) predict(X),
                                exact = TRUE, verbose = FALSE)
  list(seconds = as.double(Sys.time() - start, units = "secs"), values = unname(found$S))
}"""


def run(quick: bool) -> Iterator[Line]:
    warnings.simplefilter("ignore")
    yield _importing()
    census, rich = adult()
    for n_rows, n_data in [(1, 1000), (100, len(census)), (1000, len(census))][: 3 - quick]:
        yield _neighbours(census[:n_data], n_rows)
    ex = xk.Explainer(lambda d: d.age, census)
    peak = peak_megabytes(lambda: xk.neighbors(ex, census[:5000], k=10))
    job = f"Neighbours, memory for 5,000 rows among {len(census):,}"
    yield Line(job, peak, 5000 * len(census) * 8 / 2**20, "the whole matrix", None, "MB")

    credit, bad = german_credit()
    network = MLPClassifier((32,), max_iter=20, random_state=0)
    for name, X, y in [("credit", credit.iloc[:, :8], bad), ("Adult", census.iloc[:, :11], rich)]:
        model = pipeline(network).fit(X[:2000], y[:2000])
        yield _exact(f"network Pipeline, {name}", model, X, 2 if quick else 5)
    X = credit.iloc[:, :8]
    forest = r_bridge.fit("ranger(y ~ ., data, num.trees = 50)", data=X.assign(y=bad), seed=1)
    yield _exact("ranger in R, credit", forest, X, 3)

    for estimator in (LogisticRegression(max_iter=300), network):
        model = pipeline(estimator).fit(census[:2000], rich[:2000])
        for n_rows in (1, 100):
            yield _profiles(model, census[:5000], n_rows)


def _importing() -> Line:
    def seconds(code):
        return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True), 8)[0]

    job = "Start Python and import"
    return Line(job, seconds("import xaikit"), seconds("import shap"), "shap", 5)


def _neighbours(X, n_rows) -> Line:
    ex = xk.Explainer(lambda d: d.age, X)
    xk.neighbors(ex, X[:1])
    ours, found = timed(lambda: xk.neighbors(ex, X[:n_rows]))
    table = {"rows": ex.data.values[:n_rows], "data": ex.data.values}
    arguments = {**table, "layout": layout(ex.schema.columns), "k": 50}
    theirs = call("run_function", code=TOP_N, arguments=arguments)
    np.testing.assert_allclose(found.distances, theirs["distances"], atol=1e-12)
    job = f"50 neighbours of {n_rows:,} rows among {len(X):,} of Adult"
    return Line(job, ours, theirs["seconds"][0], "gower_topn", 10 if n_rows > 1 else None)


def _exact(name, model, X, n_rows) -> Line:
    rows, background = X[100:][:n_rows], X[:100]

    def ours():
        return xk.shapley(xk.Explainer(model, background), rows, method="exact").phi[..., 0]

    ours()
    seconds, values = timed(ours)
    ex = xk.Explainer(model, pd.concat([rows, background]))
    codes = {"rows": ex.data.values[:n_rows], "background": ex.data.values[n_rows:]}
    # permshap gets the model as a plain function, as shap does; an R model stays in R.
    plain = (
        xk.Explainer(model.predict_proba, ex.data.to_frame(), output=1) if "R" not in name else ex
    )
    arguments = {"model": model_for_r(xk.Evaluator(plain), 0), **codes}
    in_r = call("run_function", code=PERMSHAP, arguments=arguments)
    np.testing.assert_allclose(values, in_r["values"], atol=1e-9)

    def predict(table):  # shap takes numbers only
        if isinstance(model, r_bridge.RModel):  # R's own predict, and not our reading of it
            return model.predict(ex.schema.decode(np.array(table, float)))
        return plain.predict_encoded(plain.schema, np.array(table, float))[:, 0]

    def by_shap(some):
        masker = shap.maskers.Independent(codes["background"], max_samples=100)
        return shap.ExactExplainer(predict, masker)(some, silent=True).values

    by_shap(codes["rows"][:1])
    shap_seconds, shap_values = timed(lambda: by_shap(codes["rows"]))
    np.testing.assert_allclose(values, shap_values, atol=1e-9)
    peers = {"permshap": in_r["seconds"][0], "shap": shap_seconds}
    job = f"Exact Shapley, {name}, {X.shape[1]} features, {n_rows} rows against 100"
    return against(job, seconds, peers, 2)


def _profiles(model, X, n_rows) -> Line:
    ex, explainer = xk.Explainer(model, X), dalex.Explainer(model, X, verbose=False)
    grid = {
        name: np.linspace(column.min(), column.max(), 101)
        if column.dtype.kind in "if"
        else np.array(sorted(set(column)), object)
        for name, column in X.items()
    }
    options = {"variable_splits": grid, "variable_splits_with_obs": False, "verbose": False}
    xk.ceteris_paribus(ex, X[:n_rows], grid=grid)
    ours, found = timed(lambda: xk.ceteris_paribus(ex, X[:n_rows], grid=grid))
    theirs, table = timed(lambda: explainer.predict_profile(X[:n_rows], **options).result)
    np.testing.assert_allclose(np.sort(found.curves, None), np.sort(table["_yhat_"]), atol=1e-9)
    job = f"Profiles, {type(model[-1]).__name__} Pipeline on Adult, {n_rows} rows"
    return Line(job, ours, theirs, "dalex", 1)
